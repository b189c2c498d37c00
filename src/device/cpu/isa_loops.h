/* The functions of a cpu_isa, on lanes. Define the lane type and PANEL_VECTORS, include this, and
 * start the table with ISA_LOOPS. */
#ifndef KEEL_DEVICE_CPU_ISA_LOOPS_H
#define KEEL_DEVICE_CPU_ISA_LOOPS_H

#include "base/pages.h"
#include "device/cpu/micro_kernel.h"
#include "kernels/dropout.h"
#include "kernels/expression.h"
#include "kernels/gather.h"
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

INLINE void apply_bunch(opcode code, float *out, const float *const in[4], work_item at) {
    FOR_BUNCH(at, {
        int k = at.channel + i;
        lane result = apply_opcode(code, lane_load(in[0] + k, lanes), lane_load(in[1] + k, lanes),
                                   lane_load(in[2] + k, lanes), lane_load(in[3] + k, lanes));
        lane_store(out + k, result, lanes);
    });
}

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
enum { AHEAD_FLOATS = 1024, AHEAD_ROWS = 32 };

static void copy(matrix to, matrix from, int rows, int columns) {
    ptrdiff_t ahead = (rows > 1 ? pieces_of(AHEAD_FLOATS, columns) * from.pitch : AHEAD_FLOATS) *
                      (ptrdiff_t)sizeof(float);
    for (; rows > 0; rows--, to.data += to.pitch, from.data += from.pitch)
        FOR_VECTORS(LANES, 0, columns, {
            PREFETCH(from.data + i, ahead);
            lane x = lane_load(from.data + i, lanes);
            __asm__ volatile(
                ""); /* or the loop becomes a memcpy(), which is slower on short rows */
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

/* ---- Into bf16 ---- */

/* What is kept as bf16 needs no rounding. */
INLINE lane load_rounded(view_kind kind, const void *row, int index, int lanes) {
    lane x = lane_read(kind, row, index, lanes);
    return kind == VIEW_BF16 ? x : lane_round(x);
}

INLINE void round_known(typed_matrix to, typed_matrix from, int rows, int columns, prologue first,
                        operands p) {
    ptrdiff_t ahead =
        rows > 1 ? (ptrdiff_t)pieces_of(AHEAD_FLOATS, columns) * from.pitch : AHEAD_FLOATS;
    for (; rows > 0; rows--, to = from_element(to, to.pitch), from = from_element(from, from.pitch))
        FOR_VECTORS(LANES, 0, columns, {
            PREFETCH(from.data, (ahead + i) * element_bytes(from.kind));
            lane x =
                apply_prologue(&first, &p, lane_read(from.kind, from.data, i, lanes), i, lanes);
            bool is_done = to.kind == VIEW_BF16 || (from.kind == VIEW_BF16 && !first.present);
            lane_write(to.kind, to.data, i, is_done ? x : lane_round(x), lanes);
        });
}

/* Runs the statement with the kind of a typed_matrix known to the compiler. */
#define WITH_KIND_OF(m, ...)                                                                       \
    do {                                                                                           \
        if ((m).kind == VIEW_BF16) {                                                               \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            (m).kind = VIEW_F32;                                                                   \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

static void round_matrix(typed_matrix to, typed_matrix from, int rows, int columns,
                         const prologue *first, const operands *p) {
    WITH_KIND_OF(
        to, WITH_KIND_OF(from, {
            if (first && first->present)
                round_known(to, from, rows, columns, (prologue){true, first->low, first->high}, *p);
            else
                round_known(to, from, rows, columns, (prologue){0}, (operands){0});
        }));
}

/* The second row of the pair is zeros unless it is `whole`. */
INLINE void pair_two_rows(term_form form, matrix to, typed_matrix from, bool whole, int columns) {
    const void *next = from_element(from, whole ? from.pitch : 0).data;
    ptrdiff_t ahead = (ptrdiff_t)AHEAD_ROWS * from.pitch * element_bytes(from.kind);
    FOR_VECTORS(LANES, 0, columns, {
        PREFETCH(from_element(from, i).data, ahead);
        PREFETCH(next, ahead + i * element_bytes(from.kind));
        lane even = load_rounded(from.kind, from.data, i, lanes);
        lane odd = whole ? load_rounded(from.kind, next, i, lanes) : lane_splat(0);
        if (form == TERMS_PAIRED) {
            lane_store(to.data + i, lane_from_bits(lane_to_bits(odd) | lane_to_bits(even) >> 16),
                       lanes);
        } else {
            lane_store(to.data + i, odd, lanes);
            lane_store(to.data + to.pitch + i, even, lanes);
        }
    });
}

static void pair_rows(term_form form, matrix to, typed_matrix from, int rows, int columns) {
    for (int row = 0; row < rows; row += 2) {
        matrix pair = {to.data + (form == TERMS_PAIRED ? row / 2 : row) * to.pitch, to.pitch};
        typed_matrix two = from_element(from, (ptrdiff_t)row * from.pitch);
        WITH_KIND_OF(two, pair_two_rows(form, pair, two, row + 1 < rows, columns));
    }
}

/* ---- Transposing and folding ---- */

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

#define ISA_LOOPS                                                                                  \
    .lanes = LANES, .panel_columns = PANEL_VECTORS * LANES, .run_grid = run_grid,                  \
    .multiply = multiply, .apply = apply, .fill = fill, .copy = copy, .normalize = normalize,      \
    .round = round_matrix, .pair_rows = pair_rows, .transpose = transpose, .fold = fold,           \
    .fold_spread = fold_spread, .burn = burn

#endif
