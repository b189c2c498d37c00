/* Shows the library's events: results on stdout, and all else on stderr. Progress is a bar on a
 * terminal, and an occasional plain line elsewhere. A terminal also gets the labels of errors and
 * warnings in colour, unless NO_COLOR is set. */
#ifndef KEEL_CLI_CONSOLE_H
#define KEEL_CLI_CONSOLE_H

#include "keel/command.h"

typedef struct console {
    bool draws_bar, bar_is_shown;
    bool has_colour;
    bool output_is_terminal;
    bool output_is_mid_line;
    int64_t last_done;   /* of the last progress event */
    double progress_due; /* when progress may next be shown, in seconds */
    int output_error;    /* errno of the first failed write to stdout */
} console;

console console_open(void);
void console_show(console *c, const keel_event *event);
/* Says why the command failed, with control characters made harmless. */
void console_fail(console *c, const char *text);
/* Removes the bar and flushes stdout. */
void console_close(console *c);

#endif
