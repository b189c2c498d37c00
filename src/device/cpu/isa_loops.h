/* The functions of a cpu_isa, on lanes. Define the lane type and PANEL_VECTORS, include this, and
 * write ISA_TABLE(name). */
#ifndef KEEL_DEVICE_CPU_ISA_LOOPS_H
#define KEEL_DEVICE_CPU_ISA_LOOPS_H

#include "device/cpu/micro_kernel.h"
#include "kernels/dropout.h"
#include "kernels/expression.h"
#include "kernels/merge.h"
#include "kernels/pool.h"
#include "kernels/resize.h"
#include "kernels/select.h"
#include "kernels/update.h"

/* Runs the statement for each vector of [first, end), with `i` at its start and `lanes` in it.
 * The statement is compiled twice, so that whole vectors pay for no mask. */
#define FOR_VECTORS(width, first, end, ...)                                                        \
    do {                                                                                           \
        int i = (first);                                                                           \
        for (const int lanes = (width); (end)-i >= lanes; i += lanes) __VA_ARGS__;                 \
        const int lanes = (end)-i;                                                                 \
        if ((width) > 1 && lanes > 0) __VA_ARGS__;                                                 \
    } while (0)

/* Arguments and operands are copied, so that the compiler knows that stores leave them alone. */
#define GRID_LOOP(width, function, member)                                                         \
    static void function##_grid(const launch *l, const operands *shared, range lines,              \
                                range channels) {                                                  \
        const member##_arguments a = l->arguments.member;                                          \
        const operands p = *shared;                                                                \
        const int columns = l->footprint.grid.columns;                                             \
        for (int line = lines.first; line < lines.end; line++)                                     \
            for (int column = 0; column < columns; column++)                                       \
                FOR_VECTORS(width, channels.first, channels.end,                                   \
                            function##_kernel(&a, &p, (work_item){line, column, i, lanes}));       \
    }
#define LANE_LOOP(id, function, member) GRID_LOOP(LANES, function, member)
#define ITEM_LOOP(id, function, member) GRID_LOOP(1, function, member)
LANE_KERNELS(LANE_LOOP)
ITEM_KERNELS(ITEM_LOOP)

static void run_grid(const launch *l, const operands *p, range lines, range channels) {
#define CALL(id, function, member)                                                                 \
    case id: function##_grid(l, p, lines, channels); break;
    switch (l->kernel) {
        LANE_KERNELS(CALL)
        ITEM_KERNELS(CALL)
    default: break;
    }
#undef CALL
}

INLINE void apply_known(opcode code, int arity, float *out, const float *const in[4], int count,
                        const float *wanted) {
    const float *a = in[0], *b = in[arity > 1 ? 1 : 0], *c = in[arity > 2 ? 2 : 0],
                *d = in[arity - 1];
    FOR_VECTORS(LANES, 0, count, {
        PREFETCH(wanted + i, 0);
        lane result = apply_opcode(code, lane_load(a + i, lanes), lane_load(b + i, lanes),
                                   lane_load(c + i, lanes), lane_load(d + i, lanes));
        lane_store(out + i, result, lanes);
    });
}

static void apply(opcode code, float *out, const float *const in[4], int count,
                  const float *wanted) {
#define APPLY(name, arity, cheap)                                                                  \
    case name: apply_known(name, arity, out, in, count, wanted); break;
    switch (code) {
        ARITHMETIC_OPCODES(APPLY)
    default: break;
    }
#undef APPLY
}

static void fill(float *to, float value, int count) {
    FOR_VECTORS(LANES, 0, count, lane_store(to + i, lane_splat(value), lanes));
}

/* How far a copy's prefetches run ahead of it. */
enum { AHEAD_FLOATS = 1024 };

static void copy(matrix to, matrix from, int rows, int columns) {
    ptrdiff_t ahead = (rows > 1 ? pieces_of(AHEAD_FLOATS, columns) * from.pitch : AHEAD_FLOATS) *
                      (ptrdiff_t)sizeof(float);
    for (; rows > 0; rows--, to.data += to.pitch, from.data += from.pitch)
        FOR_VECTORS(LANES, 0, columns, {
            PREFETCH(from.data + i, ahead);
            lane x = lane_load(from.data + i, lanes);
            PIN(x); /* or the loop becomes a call to memcpy(), which is slower on short rows */
            lane_store(to.data + i, x, lanes);
        });
}

static void normalize(matrix to, matrix from, int rows, int columns, const prologue *first,
                      const operands *shared) {
    const prologue known = {true, first->low, first->high};
    const operands p = *shared;
    ptrdiff_t ahead = pieces_of(AHEAD_FLOATS, columns) * from.pitch * (ptrdiff_t)sizeof(float);
    for (; rows > 0; rows--, to.data += to.pitch, from.data += from.pitch)
        FOR_VECTORS(LANES, 0, columns, {
            PREFETCH(from.data + i, ahead);
            lane x = lane_load(from.data + i, lanes);
            lane_store(to.data + i, apply_prologue(&known, &p, x, i, lanes), lanes);
        });
}

/* At most LANES by LANES. Zipping the halves log2(LANES) times transposes a square. */
INLINE void transpose_square(matrix to, matrix from, int rows, int columns) {
    lane square[LANES], zipped[LANES];
    UNROLLED for (int r = 0; r < LANES; r++) square[r] =
        r < rows ? lane_load(from.data + r * from.pitch, columns) : lane_splat(0);
    UNROLLED for (int done = 1; done < LANES; done *= 2) {
        UNROLLED for (int r = 0; r < LANES; r++) {
            lane a = square[r / 2], b = square[r / 2 + LANES / 2];
            zipped[r] = r % 2 == 0 ? lane_zip_low(a, b) : lane_zip_high(a, b);
        }
        UNROLLED for (int r = 0; r < LANES; r++) square[r] = zipped[r];
    }
    UNROLLED for (int c = 0; c < LANES; c++) if (c < columns)
        lane_store(to.data + c * to.pitch, square[c], rows);
}

static void transpose(matrix to, matrix from, int rows, int columns) {
    for (int r = 0; r < rows; r += LANES)
        for (int c = 0; c < columns; c += LANES) {
            matrix target = {to.data + c * to.pitch + r, to.pitch};
            matrix source = {from.data + r * from.pitch + c, from.pitch};
            if (rows - r >= LANES && columns - c >= LANES)
                transpose_square(target, source, LANES, LANES);
            else
                transpose_square(target, source, min_int(rows - r, LANES),
                                 min_int(columns - c, LANES));
        }
}

INLINE void fold_known(reduce_kind kind, float *chains, const float *values, int rows,
                       int columns) {
    FOR_VECTORS(LANES, 0, columns, {
        lane chain = lane_load(chains + i, lanes);
        for (int r = 0; r < rows; r++)
            chain = reduce_step(kind, chain, lane_load(values + r * columns + i, lanes));
        lane_store(chains + i, chain, lanes);
    });
}

static void fold(reduce_kind kind, float *chains, const float *values, int rows, int columns) {
    if (kind == REDUCE_MAX)
        fold_known(REDUCE_MAX, chains, values, rows, columns);
    else
        fold_known(REDUCE_SUM, chains, values, rows, columns);
}

static void fold_spread(float *chains, const float *means, const float *values, int rows,
                        int columns) {
    FOR_VECTORS(LANES, 0, columns, {
        lane chain = lane_load(chains + i, lanes), mean = lane_load(means + i, lanes);
        for (int r = 0; r < rows; r++) {
            lane distance = lane_load(values + r * columns + i, lanes) - mean;
            chain = lane_fma(distance, distance, chain);
        }
        lane_store(chains + i, chain, lanes);
    });
}

#define ISA_TABLE(isa_name)                                                                        \
    {                                                                                              \
        .name = (isa_name), .lanes = LANES, .panel_columns = PANEL_VECTORS * LANES,                \
        .run_grid = run_grid, .multiply = multiply, .apply = apply, .fill = fill, .copy = copy,    \
        .normalize = normalize, .transpose = transpose, .fold = fold, .fold_spread = fold_spread,  \
    }

#endif
