#include "console.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "progress.h"

static const double bar_interval = 0.1, line_interval = 10;

/* What starts a message. */
typedef struct label {
    const char *plain, *coloured;
} label;

static const label no_label = {"", ""};
static const label warning_label = {"warning: ", "\033[1;33mwarning:\033[0m "};
static const label error_label = {"keel: ", "\033[1;31mkeel:\033[0m "};

static double seconds(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void postpone_progress(console *c) {
    c->progress_due = seconds() + (c->draws_bar ? bar_interval : line_interval);
}

console console_open(void) {
    const char *terminal = getenv("TERM"), *no_colour = getenv("NO_COLOR");
    console c = {.draws_bar = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
                 .output_is_terminal = isatty(STDOUT_FILENO)};
    c.has_colour = c.draws_bar && !(no_colour && no_colour[0]);
    /* So that each line, and each drawing of the bar, is one write. */
    (void)setvbuf(stderr, NULL, _IOFBF, BUFSIZ);
    postpone_progress(&c);
    return c;
}

/* The length of the control character or direction override that starts here, else 0. */
static size_t control_length(const unsigned char *at) {
    if ((at[0] < 0x20 && at[0] != '\n' && at[0] != '\t') || at[0] == 0x7F) return 1;
    if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F) return 2;
    if (at[0] == 0xE2 && at[1] == 0x80 && at[2] >= 0xAA && at[2] <= 0xAE) return 3;
    if (at[0] == 0xE2 && at[1] == 0x81 && at[2] >= 0xA6 && at[2] <= 0xA9) return 3;
    return 0;
}

/* A file's name or a cell must not be able to drive the terminal. Failures stay on the stream. */
static void put_harmless(const char *text, FILE *stream) {
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = control_length(at);
        if (length == 0) (void)fputc(*at++, stream);
        for (; length > 0; length--) (void)fprintf(stream, "\\x%02x", *at++);
    }
}

static void check_output(console *c) {
    if (ferror(stdout) && c->output_error == 0) c->output_error = errno != 0 ? errno : EIO;
}

/* Keeps the two streams in order when they go to one place. */
static void flush_output(console *c) {
    (void)fflush(stdout);
    check_output(c);
}

static void erase_bar(console *c) {
    if (!c->bar_is_shown) return;
    (void)fputs("\r\033[K", stderr);
    (void)fflush(stderr);
    c->bar_is_shown = false;
}

static void say(console *c, label start, const char *text) {
    flush_output(c);
    erase_bar(c);
    (void)fputs(c->has_colour ? start.coloured : start.plain, stderr);
    put_harmless(text, stderr);
    (void)fputc('\n', stderr);
    (void)fflush(stderr);
    if (!c->draws_bar) postpone_progress(c);
}

static void show_output(console *c, const char *text) {
    if (c->output_error != 0 || text[0] == '\0') return;
    if (c->output_is_terminal) {
        erase_bar(c);
        put_harmless(text, stdout);
        c->output_is_mid_line = text[strlen(text) - 1] != '\n';
    } else {
        (void)fputs(text, stdout);
    }
    check_output(c);
}

static int terminal_columns(void) {
    struct winsize size = {0};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

static void show_progress(console *c, const keel_event *event) {
    /* The next event may be long in coming, so the bar shows the start of an activity at once. */
    bool is_start = c->draws_bar && event->done == 0 && (c->last_done > 0 || !c->bar_is_shown);
    c->last_done = event->done;
    if ((!is_start && seconds() < c->progress_due) || c->output_is_mid_line) return;
    if (!c->draws_bar) {
        say(c, no_label, progress_plain(event).text);
        return;
    }
    flush_output(c);
    /* Wrapping is off while it is drawn, so that a narrow terminal cuts the line instead. */
    (void)fputs("\r\033[?7l", stderr);
    put_harmless(progress_bar(event, terminal_columns() - 1).text, stderr);
    (void)fputs("\033[K\033[?7h", stderr);
    (void)fflush(stderr);
    c->bar_is_shown = true;
    postpone_progress(c);
}

void console_show(console *c, const keel_event *event) {
    switch (event->kind) {
    case KEEL_EVENT_NOTICE: say(c, no_label, event->text); break;
    case KEEL_EVENT_WARNING: say(c, warning_label, event->text); break;
    case KEEL_EVENT_PROGRESS: show_progress(c, event); break;
    case KEEL_EVENT_OUTPUT: show_output(c, event->text); break;
    }
}

void console_fail(console *c, const char *text) {
    say(c, error_label, text);
}

void console_close(console *c) {
    erase_bar(c);
    flush_output(c);
}
