/* A test of ops is a row. Checking it means, on every target:
 *   - the result, in evaluation and in training, is within the oracle's bounds;
 *   - so are the loss (the mean of the result times a random tensor), the gradient of every
 *     parameter, and the running statistics after the step;
 *   - all of these have the same bits as on `ref`.
 * The oracle's gradients are in turn checked by finite differences. */
#ifndef KEEL_TESTS_ORACLE_OP_CASE_H
#define KEEL_TESTS_ORACLE_OP_CASE_H

#include "support/oracle/twin.h"

enum { MAX_STEPS = 8 };

typedef struct op_case {
    const char *name;                    /* also seeds the random values */
    const char *operands[CASE_OPERANDS]; /* see twin_operand() */
    op_step steps[MAX_STEPS];
    const char *out;   /* the result's shape; NULL trusts the oracle alone */
    const char *error; /* instead: words of the builder's refusal */
    int samples;       /* default 1 */
    bool forward_only; /* there is no gradient, or no finite one */
    bool at_kinks;     /* values sit on ties or corners, where finite differences mean nothing */
    bool bf16;         /* training is in that precision; an emulated vdpbf16ps is one more target */
} op_case;

void check_case(const op_case *row);
void check_cases(const op_case *cases, size_t count);
#define CHECK_CASES(table) check_cases(table, COUNT(table))

/* For generated rows: the text of a shape, followed by `range`. */
const char *shape_text(arena *a, keel_shape shape, const char *range);

#endif
