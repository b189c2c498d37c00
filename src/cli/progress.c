#include "progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The figures get a fixed room, so that the bar keeps its length as they change. */
enum { LONGEST_ACTIVITY = 100, FIGURES_ROOM = 30, SHORTEST_BAR = 10, LONGEST_BAR = 40 };

__attribute__((format(printf, 2, 3))) static void append(progress_line *line, const char *format,
                                                         ...) {
    size_t length = strlen(line->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line->text + length, sizeof line->text - length, format, arguments);
    va_end(arguments);
}

/* The first line of the event's text, cut between characters. */
static progress_line activity(const keel_event *event) {
    size_t length = strcspn(event->text, "\n");
    if (length > LONGEST_ACTIVITY) length = LONGEST_ACTIVITY;
    while (length > 0 && ((unsigned char)event->text[length] & 0xC0U) == 0x80) length--;
    progress_line line = {{0}};
    append(&line, "%.*s", (int)length, event->text);
    return line;
}

/* How many of `parts` are done. */
static int share(const keel_event *event, int parts) {
    if (event->done >= event->total) return parts;
    return (int)((double)event->done * parts / (double)event->total);
}

static void append_rate(progress_line *line, double rate) {
    if (rate >= 1e6)
        append(line, ", %.1fM/s", rate / 1e6);
    else if (rate >= 1e3)
        append(line, ", %.1fk/s", rate / 1e3);
    else if (rate > 0)
        append(line, ", %.*f/s", rate < 100 ? 1 : 0, rate);
}

static void append_time_left(progress_line *line, double seconds) {
    if (!(seconds >= 0 && seconds < 1e9)) return;
    long whole = (long)seconds + 1; /* never "0:00 left" while there is work */
    if (whole >= 3600)
        append(line, ", %ld:%02ld:%02ld left", whole / 3600, whole / 60 % 60, whole % 60);
    else
        append(line, ", %ld:%02ld left", whole / 60, whole % 60);
}

static void append_figures(progress_line *line, const keel_event *event) {
    if (event->total > 0)
        append(line, "%d%%", share(event, 100));
    else
        append(line, "%lld", (long long)event->done);
    append_rate(line, event->per_second);
    append_time_left(line, event->seconds_left);
}

progress_line progress_plain(const keel_event *event) {
    progress_line line = activity(event);
    append(&line, ": ");
    append_figures(&line, event);
    return line;
}

progress_line progress_bar(const keel_event *event, int columns) {
    progress_line line = activity(event);
    int width = columns - (int)strlen(line.text) - (int)strlen(" [] ") - FIGURES_ROOM;
    if (event->total <= 0 || width < SHORTEST_BAR) return progress_plain(event);
    if (width > LONGEST_BAR) width = LONGEST_BAR;
    int filled = share(event, width);
    append(&line, " [");
    for (int i = 0; i < filled; i++) append(&line, "=");
    append(&line, "%-*s] ", width - filled, filled < width ? ">" : "");
    append_figures(&line, event);
    return line;
}
