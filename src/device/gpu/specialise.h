/* From a launch to a GPU kernel and its parameters. Only structure is compiled in: an expression's
 * opcodes and kinds of view, a reduction's kind, a contraction's direction, precision and tile.
 * Shapes, strides and constants are parameters, so that few kernels serve many launches. */
#ifndef KEEL_DEVICE_GPU_SPECIALISE_H
#define KEEL_DEVICE_GPU_SPECIALISE_H

#include "base/strbuf.h"
#include "device/launch.h"
#include "kernels/gpu/parameters.h"

/* Laid out like `parameters` in kernels/gpu/entry.h, which has one member of the union. */
typedef struct kernel_parameters {
    uint64_t offsets[MAX_OPERANDS];
    item_grid grid;
    union {
        map_parameters map;
        reduce_parameters reduce;
        contract_parameters contract;
        merge_parameters merge;
        pool_arguments pool;
        dropout_arguments dropout;
        guard_arguments guard;
        update_arguments update;
    } arguments;
} kernel_parameters;

typedef struct specialised {
    kernel_parameters parameters;
    size_t parameter_bytes;
    int groups; /* of GROUP_THREADS */
} specialised;

/* Appends a short text for source_assemble(). Launches with equal texts share a kernel. */
void specialise(const launch *l, strbuf *text, specialised *s);

#endif
