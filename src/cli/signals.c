#include "signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <time.h>

/* `timeout` and the like signal a process and then its group. That is one request, not two. */
enum { ECHO_MILLISECONDS = 200 };

/* Atomic, since any thread may run the handler. */
static atomic_int caught;
static atomic_llong caught_at;

static void set_action(int number, void (*handler)(int)) {
    /* No SA_RESTART: a read from an idle pipe must give way. */
    struct sigaction action = {.sa_handler = handler};
    (void)sigemptyset(&action.sa_mask);
    (void)sigaction(number, &action, NULL);
}

static void end_by(int number) {
    set_action(number, SIG_DFL);
    (void)raise(number);
}

static void on_signal(int number) {
    struct timespec clock = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &clock);
    long long now = (long long)clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
    long long first = 0;
    if (atomic_compare_exchange_strong(&caught_at, &first, now))
        atomic_store(&caught, number);
    else if (number != SIGHUP && now - first > ECHO_MILLISECONDS)
        end_by(number);
}

void signals_catch(void) {
    set_action(SIGINT, on_signal);
    set_action(SIGTERM, on_signal);
    struct sigaction hangup;
    bool under_nohup = sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN;
    if (!under_nohup) set_action(SIGHUP, on_signal);
    /* These become failed writes. Ctrl-C also ends the `tee` behind a run, for one. */
    set_action(SIGPIPE, SIG_IGN);
    set_action(SIGXFSZ, SIG_IGN);
}

bool signals_stop_wanted(void) {
    return atomic_load(&caught) != 0;
}

void signals_pass_on(void) {
    if (signals_stop_wanted()) end_by(atomic_load(&caught));
}
