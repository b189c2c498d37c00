/* Finding what a mistyped word was meant to be. */
#ifndef KEEL_BASE_SUGGEST_H
#define KEEL_BASE_SUGGEST_H

#include "base/common.h"

/* Start from {.word = ...}. `best` stays NULL while nothing offered is close. */
typedef struct suggestion {
    const char *word;
    const char *best;
    size_t distance;
} suggestion;

/* Proposes `answer` if the word is nearer to `spelling` than to all offered before. */
void suggestion_offer(suggestion *s, const char *spelling, const char *answer);

#endif
