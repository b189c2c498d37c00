/* What stages and heads are made of. Inner layers are named STAGE.BLOCK.PART. */
#ifndef KEEL_MODELS_BLOCK_H
#define KEEL_MODELS_BLOCK_H

#include "keel/graph.h"

typedef struct block {
    keel_graph *graph;
    const char *stage; /* NULL after memory has run out */
    int index, filters, stride[2];
} block;

/* A convolution that keeps the size but for its stride, and the batch norm after it. */
typedef struct unit {
    const char *conv, *norm;
    int filters, size, groups;
    bool is_strided;
} unit;

int channels_of(const keel_tensor *x);
/* A square window of odd size, padded so that it keeps the size of an image. */
keel_window centred_window(int size);

const char *part_name(const block *b, const char *part);
keel_tensor *normalized(const block *b, keel_tensor *x, unit u);
/* The same, then a ReLU. */
keel_tensor *rectified(const block *b, keel_tensor *x, unit u);

#endif
