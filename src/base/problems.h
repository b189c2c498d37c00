/* All that is wrong with an input, gathered into one error: the first 20 problems and a count. */
#ifndef KEEL_BASE_PROBLEMS_H
#define KEEL_BASE_PROBLEMS_H

#include "base/error.h"
#include "base/strbuf.h"

/* Start from {0}. */
typedef struct problem_list {
    strbuf text;
    int64_t count;
} problem_list;

/* `source` is a file or an option, or NULL. `line` is 0 for a problem of the whole source. */
void problem_add(problem_list *p, const char *source, int64_t line, const char *format, ...)
    PRINTF_LIKE(4, 5);
void problem_add_list(problem_list *p, const char *source, int64_t line, const char *format,
                      va_list arguments) PRINTF_LIKE(4, 0);
/* Frees the list and gives the outcome of a job that ended with `status`. Problems come before
 * another complaint about the input, which may only follow from them. */
keel_status problems_finish(problem_list *p, keel_status status, keel_error *error);

#endif
