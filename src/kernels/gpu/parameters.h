/* What a GPU's kernels are told at run time. The host and the device both compile this, so every
 * field has four bytes. The rest of a launch is compiled in: see device/gpu/specialise.h. */
#ifndef KEEL_KERNELS_GPU_PARAMETERS_H
#define KEEL_KERNELS_GPU_PARAMETERS_H

#include "kernels/arguments.h"

enum {
    GROUP_THREADS = 256,
    /* A contraction's threads form a square of this side, and take this many terms at a time. */
    TILE_SIDE = 16,
};

/* GPUs have no integer division, so a size comes with its reciprocal, after Granlund and
 * Montgomery. */
typedef struct divisor {
    int value;
    uint32_t multiplier, shift;
} divisor;

INLINE divisor divisor_of(int value) {
    divisor d = {value, 0, 0};
    while ((1U << d.shift) < (uint32_t)value) d.shift++;
    uint64_t excess = (1U << d.shift) - (uint32_t)value;
    d.multiplier = (uint32_t)((excess << 32) / (uint32_t)max_int(value, 1) + 1);
    return d;
}

/* Takes the fastest axis off an index that is not negative, and returns the place along it. */
INLINE int peel(int *index, divisor size) {
    uint32_t whole = (uint32_t)*index;
    uint32_t high = (uint32_t)((uint64_t)whole * size.multiplier >> 32);
    *index = (int)((high + whole) >> size.shift);
    return (int)whole - *index * size.value;
}

/* A grid with a thread for each item, channels fastest. */
typedef struct item_grid {
    int items;
    divisor columns, channels;
} item_grid;

INLINE work_item item_at(const item_grid *grid, int index) {
    work_item at;
    at.channel = peel(&index, grid->channels);
    at.column = peel(&index, grid->columns);
    at.line = index;
    at.lanes = 1;
    return at;
}

/* The part of an expression that is not compiled in. */
typedef struct expression_data {
    view loads[MAX_LOADS];
    float constants[MAX_TERMS]; /* by term */
} expression_data;

typedef struct expression_results {
    float value[2];
} expression_results;

typedef struct map_parameters {
    expression_data body;
    view output;
    divisor dim[SPACE_RANK];
} map_parameters;

typedef struct reduce_parameters {
    expression_data body;
    int outer, length, inner;
} reduce_parameters;

typedef struct merge_parameters {
    merge_arguments merge;
    /* A group's threads are `parts` rows of `width`. Each row takes a subtree of `part_chains`. */
    int parts, part_chains;
    divisor width;
} merge_parameters;

/* A contraction is a number of matrix products, [rows, depth] by [depth, columns]: one for each
 * group of channels, and for each chain of a filter's gradient or phase of a data gradient. */
typedef struct contract_parameters {
    expression_data epilogue;
    prologue prologue;
    window_geometry window;
    int outputs, rows, columns;
    image_layout left, right, result; /* `right` is of a filter's gradient */
    divisor column_tiles, row_tiles, groups;
    divisor height, width; /* of the pixels that one product goes through, for each sample */
    int channels;          /* that it reads at each tap */
    divisor tap_terms;     /* as many, or with the zero that completes their last pair */
    /* Of a data gradient: the distance between the taps that reach one input, in y and x. */
    int tap_step[2];
} contract_parameters;

#endif
