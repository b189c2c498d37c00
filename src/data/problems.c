#include "data/problems.h"

#include <inttypes.h>

void problem_add(problem_list *p, const char *path, int64_t line, const char *format, ...) {
    if (++p->count > PROBLEMS_SHOWN) return;
    strbuf_format(&p->text, "%s%s", p->count > 1 ? "\n" : "", path);
    if (line > 0) strbuf_format(&p->text, ":%" PRId64, line);
    strbuf_append(&p->text, ": ", 2);
    va_list arguments;
    va_start(arguments, format);
    strbuf_format_list(&p->text, format, arguments);
    va_end(arguments);
}

static keel_status describe(const problem_list *p, keel_error *error) {
    if (p->text.failed) return fail_memory(error);
    const char *text = strbuf_text(&p->text);
    if (p->count == 1) return fail(error, KEEL_EINPUT, "%s", text);
    if (p->count <= PROBLEMS_SHOWN)
        return fail(error, KEEL_EINPUT, "%" PRId64 " problems in the data:\n%s", p->count, text);
    return fail(error, KEEL_EINPUT, "%" PRId64 " problems in the data; the first %d:\n%s", p->count,
                PROBLEMS_SHOWN, text);
}

keel_status problems_finish(problem_list *p, keel_status status, keel_error *error) {
    if (p->count > 0 && (status == KEEL_OK || status == KEEL_EINPUT)) {
        if (status == KEEL_EINPUT && error && ++p->count <= PROBLEMS_SHOWN)
            strbuf_format(&p->text, "\n%s", error->message);
        status = describe(p, error);
    }
    strbuf_free(&p->text);
    *p = (problem_list){0};
    return status;
}
