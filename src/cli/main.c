/* The `keel` command: one call of the library, a console for its events, and an exit code. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "console.h"
#include "keel/command.h"
#include "signals.h"

static bool on_event(void *context, const keel_event *event) {
    console *c = context;
    console_show(c, event);
    return c->output_error == 0 && !signals_stop_wanted();
}

int main(int argc, char **argv) {
    signals_catch();
    console c = console_open();
    keel_error error = {0};
    size_t count = argc > 1 ? (size_t)argc - 1 : 0;
    keel_status status =
        keel_perform((const char *const *)argv + 1, count, on_event, &c, NULL, &error);
    console_close(&c);

    /* Under mpirun, one rank has the message for all. */
    bool is_explained = !error.message[0] || (status == KEEL_ESTOPPED && c.output_error != 0);
    if (status != KEEL_OK && !is_explained) console_fail(&c, error.message);
    /* A reader that leaves early, as `head` does, is no news. */
    if (c.output_error != 0 && c.output_error != EPIPE) {
        (void)snprintf(error.message, sizeof error.message, "cannot write to stdout: %s",
                       strerror(c.output_error));
        console_fail(&c, error.message);
    }
    signals_pass_on();
    if (c.output_error != 0 || status == KEEL_ESTOPPED) return KEEL_ESYSTEM;
    return (int)status;
}
