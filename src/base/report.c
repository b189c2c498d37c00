#include "base/report.h"

#include "base/text.h"

void report_event(reporter *r, const keel_event *event) {
    if (r->listener && !r->listener(r->context, event)) r->stop_wanted = true;
}

bool report_wants_stop(reporter *r) {
    report_event(r, &(keel_event){.kind = KEEL_EVENT_OUTPUT, .text = ""});
    return r->stop_wanted;
}

static bool ask_whether_to_go_on(void *context, const keel_event *event) {
    (void)event;
    return !report_wants_stop(context);
}

reporter reporter_muting(reporter *to) {
    return (reporter){.listener = ask_whether_to_go_on, .context = to};
}

PRINTF_LIKE(3, 0)
static void report_line(reporter *r, keel_event_kind kind, const char *format, va_list arguments) {
    strbuf line = {0};
    strbuf_format_list(&line, format, arguments);
    strbuf valid = {0};
    text_append_utf8(&valid, strbuf_text(&line));
    const char *text =
        line.failed || valid.failed ? "a message was lost for lack of memory" : strbuf_text(&valid);
    report_event(r, &(keel_event){.kind = kind, .text = text});
    strbuf_free(&valid);
    strbuf_free(&line);
}

void report_notice(reporter *r, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_line(r, KEEL_EVENT_NOTICE, format, arguments);
    va_end(arguments);
}

void report_warning(reporter *r, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_line(r, KEEL_EVENT_WARNING, format, arguments);
    va_end(arguments);
}
