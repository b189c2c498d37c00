/* Reading back a file of the report. No run depends on one, so a file that is missing or is no
 * longer text just has fewer lines. */
#ifndef KEEL_TRAIN_REPORT_SAVED_LINES_H
#define KEEL_TRAIN_REPORT_SAVED_LINES_H

#include "base/error.h"

/* The line has no ending. */
typedef keel_status (*line_visitor)(void *context, const char *line, keel_error *error);

keel_status visit_saved_lines(const char *path, line_visitor visit, void *context,
                              keel_error *error);

#endif
