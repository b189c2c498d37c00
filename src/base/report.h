/* Telling the caller's listener what is going on: the library itself never prints. */
#ifndef KEEL_BASE_REPORT_H
#define KEEL_BASE_REPORT_H

#include "base/common.h"
#include "keel/command.h"

/* {0} reports to nobody. */
typedef struct reporter {
    keel_listener listener;
    void *context;
    bool stop_wanted; /* set for good once the listener has returned false */
} reporter;

/* Passes on nothing that `to` would show, and still hears from it when to stop. */
reporter reporter_muting(reporter *to);

void report_event(reporter *r, const keel_event *event);
/* Asks the listener, and shows nothing. */
bool report_wants_stop(reporter *r);
/* One line each, with no newline. Bytes that are not UTF-8 become escapes. */
void report_notice(reporter *r, const char *format, ...) PRINTF_LIKE(2, 3);
void report_warning(reporter *r, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
