/* All that is wrong with the data, gathered into one error: the first few problems and a count. */
#ifndef KEEL_DATA_PROBLEMS_H
#define KEEL_DATA_PROBLEMS_H

#include "base/error.h"
#include "base/strbuf.h"

enum { PROBLEMS_SHOWN = 20 };

/* Start from {0}. */
typedef struct problem_list {
    strbuf text;
    int64_t count;
} problem_list;

/* `line` is 0 for a problem of the whole file. */
void problem_add(problem_list *p, const char *path, int64_t line, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Frees the list and gives the outcome of a job that ended with `status`. Problems come before
 * another complaint about the input, which may only follow from them. */
keel_status problems_finish(problem_list *p, keel_status status, keel_error *error);

#endif
