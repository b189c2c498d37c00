/* Evaluates an expression a block at a time: each term runs as a vector loop over a block that
 * stays in the first-level cache. So a fused chain costs one pass over memory, and needs no
 * compiler at run time. */
#ifndef KEEL_DEVICE_CPU_BLOCKS_H
#define KEEL_DEVICE_CPU_BLOCKS_H

#include "device/cpu/driver.h"

enum {
    BLOCK_FLOATS = 512,
    /* An odd number of cache lines, so that registers fall into different cache sets. */
    REGISTER_FLOATS = BLOCK_FLOATS + 16,
};

/* A rectangle of one plane of the expression's space. */
typedef struct block {
    int row, rows, column, columns;
} block;

typedef struct evaluator {
    const cpu_isa *isa;
    const expression *body;
    const operands *operands;
    float *registers;
    int point[SPACE_RANK]; /* the start of the plane */
    int plane_start[MAX_LOADS];
    int64_t floats_in[MAX_LOADS]; /* the whole operand */
    /* What each load last gathered. A per-channel operand is thus gathered once a task. */
    struct {
        int start, rows, columns;
    } gathered[MAX_LOADS];
    /* Blocks to prefetch. Each term takes one along, so that the misses overlap its arithmetic. */
    const float *wanted[MAX_LOADS];
    int wanted_count;
    bool is_in_cache; /* so that nothing is wanted */
    /* If they have data: an epilogue's sums, and the block whose corner they start at. */
    matrix sums;
    block summed;
    float *values[MAX_TERMS]; /* dense, after evaluate_block() */
} evaluator;

int64_t evaluator_scratch_bytes(int terms);
void evaluator_start(evaluator *e, const cpu_task *task, const expression *body, void *scratch);
/* For an epilogue whose sums are not in its output. */
void evaluator_take_sums(evaluator *e, matrix sums, block region);
void evaluator_seek(evaluator *e, int plane);
void evaluate_block(evaluator *e, block b);
/* Evaluates a rectangle of any size, and stores the result. */
void evaluate_into(evaluator *e, const view *output, block region);

/* Runs a strided reduction over a rectangle of whole chains in its first plane. */
void reduce_region(const cpu_task *task, void *scratch, block region);

/* The largest block with rows of `columns`, or as much of such a row as fits. */
static inline block block_shape(int columns) {
    int width = min_int(columns, BLOCK_FLOATS);
    return (block){.rows = BLOCK_FLOATS / width, .columns = width};
}

#endif
