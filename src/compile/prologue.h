/* Turning a norm and its activation into the prologue of a convolution or a pool. */
#ifndef KEEL_COMPILE_PROLOGUE_H
#define KEEL_COMPILE_PROLOGUE_H

#include "graph/primitive.h"

/* A map that a prologue can stand for. */
typedef struct norm {
    prologue prologue;
    int image, scale, shift; /* values */
    int channels;
    bool rounded; /* at its end, which a contraction in bf16 does anyway */
} norm;

bool match_norm(const primitive *map, norm *n);
/* Whether `reader`, which may be NULL, can apply the norm in place of reading its result, `id`. */
bool takes_norm(primitive *reader, int id, const norm *n);
primitive with_norm(const primitive *reader, const norm *n);

#endif
