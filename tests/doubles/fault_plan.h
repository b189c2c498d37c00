/* Where a double is to fail: at the Nth occasion of some kind, written as "KIND N". */
#ifndef KEEL_TESTS_DOUBLES_FAULT_PLAN_H
#define KEEL_TESTS_DOUBLES_FAULT_PLAN_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct fault_plan {
    char kind[64];
    long at, counted;
} fault_plan;

static inline fault_plan fault_plan_read(const char *variable) {
    fault_plan plan = {0};
    const char *text = getenv(variable);
    if (!text) return plan;
    int length = (int)strcspn(text, " ");
    (void)snprintf(plan.kind, sizeof plan.kind, "%.*s", length, text);
    plan.at = strtol(text + length, NULL, 10);
    return plan;
}

/* Counts an occasion, and tells whether it is the one. */
static inline bool fault_plan_strikes(fault_plan *plan, const char *kind) {
    return strcmp(plan->kind, kind) == 0 &&
           __atomic_add_fetch(&plan->counted, 1, __ATOMIC_RELAXED) == plan->at;
}

/* A plan for occasion 0 asks how many there are. */
static inline void fault_plan_report(const fault_plan *plan) {
    if (*plan->kind && plan->at == 0 && plan->counted > 0)
        (void)fprintf(stderr, "test double: %ld occasions\n", plan->counted);
}

#endif
