/* The functions of a cpu_isa, on lanes. Define the lane type and PANEL_VECTORS, include this, and
 * write ISA_TABLE(name). */
#ifndef KEEL_DEVICE_CPU_ISA_LOOPS_H
#define KEEL_DEVICE_CPU_ISA_LOOPS_H

#include "base/pages.h"
#include "device/cpu/micro_kernel.h"
#include "kernels/dropout.h"
#include "kernels/expression.h"
#include "kernels/merge.h"
#include "kernels/pool.h"
#include "kernels/resize.h"
#include "kernels/select.h"
#include "kernels/update.h"
#include "kernels/winograd.h"

/* Runs the statement for each vector of [first, end), with `i` at its start and `lanes` in it.
 * The statement is compiled twice, so that whole vectors pay for no mask. */
#define FOR_VECTORS(width, first, end, ...)                                                        \
    do {                                                                                           \
        int i = (first);                                                                           \
        for (const int lanes = (width); (end)-i >= lanes; i += lanes) __VA_ARGS__;                 \
        const int lanes = (end)-i;                                                                 \
        if ((width) > 1 && lanes > 0) __VA_ARGS__;                                                 \
    } while (0)

/* The same, but `lanes` is a whole bunch for as long as there is one. */
#define FOR_BUNCHES(width, first, end, ...)                                                        \
    do {                                                                                           \
        int rest = (first);                                                                        \
        for (const int lanes = BUNCH * (width); BUNCH > 1 && (end)-rest >= lanes; rest += lanes) { \
            const int i = rest;                                                                    \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        FOR_VECTORS(width, rest, end, __VA_ARGS__);                                                \
    } while (0)

/* Arguments and operands are copied, so that the compiler knows that stores leave them alone. */
#define GRID_LOOP(FOR_CHANNELS, width, function, member)                                           \
    static void function##_grid(const launch *l, const operands *shared, range lines,              \
                                range channels) {                                                  \
        const member##_arguments a = l->arguments.member;                                          \
        const operands p = *shared;                                                                \
        const int columns = l->footprint.grid.columns;                                             \
        for (int line = lines.first; line < lines.end; line++)                                     \
            for (int column = 0; column < columns; column++)                                       \
                FOR_CHANNELS(width, channels.first, channels.end,                                  \
                             function##_kernel(&a, &p, (work_item){line, column, i, lanes}));      \
    }
#define LANE_LOOP(id, function, member) GRID_LOOP(FOR_VECTORS, LANES, function, member)
#define BUNCH_LOOP(id, function, member) GRID_LOOP(FOR_BUNCHES, LANES, function, member)
#define ITEM_LOOP(id, function, member) GRID_LOOP(FOR_VECTORS, 1, function, member)
LANE_KERNELS(LANE_LOOP)
BUNCH_KERNELS(BUNCH_LOOP)
ITEM_KERNELS(ITEM_LOOP)

static void run_grid(const launch *l, const operands *p, range lines, range channels) {
#define CALL(id, function, member)                                                                 \
    case id: function##_grid(l, p, lines, channels); break;
    switch (l->kernel) {
        LANE_KERNELS(CALL)
        BUNCH_KERNELS(CALL)
        ITEM_KERNELS(CALL)
    default: break;
    }
#undef CALL
}

INLINE void apply_bunch(opcode code, float *out, const float *const in[4], work_item at){
    FOR_BUNCH(at,
              {
                  int k = at.channel + i;
                  lane result =
                      apply_opcode(code, lane_load(in[0] + k, lanes), lane_load(in[1] + k, lanes),
                                   lane_load(in[2] + k, lanes), lane_load(in[3] + k, lanes));
                  lane_store(out + k, result, lanes);
              })}

INLINE void apply_known(opcode code, int arity, bool cheap, float *out, const float *const given[4],
                        int count, const float *wanted) {
    const float *in[] = {given[0], given[arity > 1 ? 1 : 0], given[arity > 2 ? 2 : 0],
                         given[arity - 1]};
    int bunched = cheap ? count - count % (BUNCH * LANES) : 0;
    for (int i = 0; i < bunched; i += BUNCH * LANES) {
        UNROLL for (int k = 0; k < BUNCH * LANES; k += CACHE_LINE / 4) PREFETCH(wanted + i + k, 0);
        apply_bunch(code, out, in, (work_item){.channel = i, .lanes = BUNCH * LANES});
    }
    FOR_VECTORS(LANES, bunched, count, {
        PREFETCH(wanted + i, 0);
        apply_bunch(code, out, in, (work_item){.channel = i, .lanes = min_int(lanes, LANES)});
    });
}

static void apply(opcode code, float *out, const float *const in[4], int count,
                  const float *wanted) {
#define APPLY(name, arity, cheap)                                                                  \
    case name: apply_known(name, arity, cheap, out, in, count, wanted); break;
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
    UNROLL for (int r = 0; r < LANES; r++) square[r] =
        r < rows ? lane_load(from.data + r * from.pitch, columns) : lane_splat(0);
    UNROLL for (int done = 1; done < LANES; done *= 2) {
        UNROLL for (int r = 0; r < LANES; r++) {
            lane a = square[r / 2], b = square[r / 2 + LANES / 2];
            zipped[r] = r % 2 == 0 ? lane_zip_low(a, b) : lane_zip_high(a, b);
        }
        UNROLL for (int r = 0; r < LANES; r++) square[r] = zipped[r];
    }
    UNROLL for (int c = 0; c < LANES; c++) if (c < columns)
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

/* The chains of a bunch go side by side, so that none waits for its own last step. */
INLINE void fold_bunch(reduce_kind kind, float *chains, const float *means, const float *values,
                       int rows, int columns, work_item at) {
    lane chain[BUNCH] = {0}, mean[BUNCH] = {0};
    FOR_BUNCH(at, {
        chain[v] = lane_load(chains + at.channel + i, lanes);
        if (kind == REDUCE_MOMENTS) mean[v] = lane_load(means + at.channel + i, lanes);
    })
    for (const float *row = values + at.channel; rows > 0; rows--, row += columns)
        FOR_BUNCH(at, {
            lane x = lane_load(row + i, lanes), distance = x - mean[v];
            chain[v] = kind == REDUCE_MOMENTS ? lane_fma(distance, distance, chain[v])
                                              : reduce_step(kind, chain[v], x);
        })
    store_bunch(chains + at.channel, chain, at);
}

INLINE void fold_known(reduce_kind kind, float *chains, const float *means, const float *values,
                       int rows, int columns) {
    FOR_BUNCHES(LANES, 0, columns,
                fold_bunch(kind, chains, means, values, rows, columns,
                           (work_item){.channel = i, .lanes = lanes}));
}

static void fold(reduce_kind kind, float *chains, const float *values, int rows, int columns) {
    if (kind == REDUCE_MAX)
        fold_known(REDUCE_MAX, chains, NULL, values, rows, columns);
    else
        fold_known(REDUCE_SUM, chains, NULL, values, rows, columns);
}

static void fold_spread(float *chains, const float *means, const float *values, int rows,
                        int columns) {
    fold_known(REDUCE_MOMENTS, chains, means, values, rows, columns);
}

static void burn(int passes) {
    enum { CHAINS = TILE_ROWS * PANEL_VECTORS };
    lane chain[CHAINS], half = lane_splat(0.5F);
    UNROLL for (int i = 0; i < CHAINS; i++) chain[i] = lane_splat((float)i);
    for (; passes > 0; passes--)
        UNROLL for (int i = 0; i < CHAINS; i++) chain[i] = lane_fma(chain[i], half, half);
    UNROLL for (int i = 0; i < CHAINS; i++) {
        volatile lane kept = chain[i];
        (void)kept;
    }
}

#define ISA_TABLE(isa_name)                                                                        \
    {                                                                                              \
        .name = (isa_name), .lanes = LANES, .panel_columns = PANEL_VECTORS * LANES,                \
        .run_grid = run_grid, .multiply = multiply, .apply = apply, .fill = fill, .copy = copy,    \
        .normalize = normalize, .transpose = transpose, .fold = fold, .fold_spread = fold_spread,  \
        .burn = burn,                                                                              \
    }

#endif
