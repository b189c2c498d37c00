#include "base/problems.h"

#include <inttypes.h>

enum { PROBLEMS_SHOWN = 20 };

void problem_add_list(problem_list *p, const char *source, int64_t line, const char *format,
                      va_list arguments) {
    if (++p->count > PROBLEMS_SHOWN) return;
    if (p->count > 1) strbuf_append(&p->text, "\n", 1);
    if (source && line > 0)
        strbuf_format(&p->text, "%s:%" PRId64 ": ", source, line);
    else if (source)
        strbuf_format(&p->text, "%s: ", source);
    strbuf_format_list(&p->text, format, arguments);
}

void problem_add(problem_list *p, const char *source, int64_t line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    problem_add_list(p, source, line, format, arguments);
    va_end(arguments);
}

/* The count comes first, where a message that is cut short keeps it. */
static keel_status describe(const problem_list *p, keel_error *error) {
    if (p->text.failed) return fail_memory(error);
    const char *text = strbuf_text(&p->text);
    if (p->count == 1) return fail(error, KEEL_EINPUT, "%s", text);
    if (p->count <= PROBLEMS_SHOWN)
        return fail(error, KEEL_EINPUT, "%" PRId64 " problems:\n%s", p->count, text);
    return fail(error, KEEL_EINPUT, "%" PRId64 " problems; the first %d:\n%s", p->count,
                PROBLEMS_SHOWN, text);
}

keel_status problems_finish(problem_list *p, keel_status status, keel_error *error) {
    if (p->count > 0 && (status == KEEL_OK || status == KEEL_EINPUT)) {
        if (status == KEEL_EINPUT && error) problem_add(p, NULL, 0, "%s", error->message);
        status = describe(p, error);
    }
    strbuf_free(&p->text);
    *p = (problem_list){0};
    return status;
}
