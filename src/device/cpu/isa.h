/* The innermost loops, which are all that differs between instruction sets. isa_loops.h writes
 * them once, on lanes, and each isa_*.c compiles that for one set. */
#ifndef KEEL_DEVICE_CPU_ISA_H
#define KEEL_DEVICE_CPU_ISA_H

#include "base/error.h"
#include "device/cpu/errands.h"
#include "device/launch.h"

typedef struct range {
    int first, end;
} range;

/* Part `index` of `count` things in `parts` nearly equal parts. */
static inline range part_of(int count, int parts, int index) {
    return (range){(int)((int64_t)count * index / parts),
                   (int)((int64_t)count * (index + 1) / parts)};
}

/* The same, cut only at multiples of `unit`. */
static inline range units_of_part(int count, int unit, int parts, int index) {
    range units = part_of(pieces_of(count, unit), parts, index);
    return (range){units.first * unit, (int)min_i64((int64_t)units.end * unit, count)};
}

/* No such part is larger. */
static inline int largest_part(int count, int unit, int parts) {
    return (int)min_i64((int64_t)pieces_of(pieces_of(count, unit), parts) * unit, count);
}

static inline range shifted(range r, int by) {
    return (range){r.first + by, r.end + by};
}

/* Floats, row by row. */
typedef struct matrix {
    float *data;
    ptrdiff_t pitch;
} matrix;

/* The same, of either kind: see kernels/storage.h. */
typedef struct typed_matrix {
    void *data;
    int pitch;
    view_kind kind;
} typed_matrix;

/* The part from element `index` on. */
static inline typed_matrix from_element(typed_matrix m, ptrdiff_t index) {
    m.data = (char *)m.data + index * element_bytes(m.kind);
    return m;
}

static inline errand errand_for(typed_matrix m, int rows, int columns) {
    ptrdiff_t size = element_bytes(m.kind);
    return (errand){m.data, m.pitch * size, columns * size, .rows = rows};
}

/* What the micro-kernel's operands hold. */
typedef enum term_form {
    TERMS_EXACT,   /* fp32 */
    TERMS_ROUNDED, /* bf16 with no pairs, as floats */
    TERMS_SWAPPED, /* bf16 as floats, with each pair in the order in which a chain takes it */
    TERMS_PAIRED,  /* bf16, each pair in the place of one float, for vdpbf16ps */
} term_form;

/* What is known of a product's `left_depths`. */
typedef enum depth_pattern {
    DEPTHS_ORDERLY,     /* the hardware's prefetcher follows them */
    DEPTHS_HOPPING,     /* it does not */
    DEPTHS_CONSECUTIVE, /* they go up by one within each CONSECUTIVE_DEPTHS, from the first on */
} depth_pattern;

/* out[out_rows[r] + c] = the chain over k of left[left_rows[r] + left_depths[k]] * panel[k][c].
 * The two tables hide strides, windows and transposition, so one kernel serves every direction. */
typedef struct product {
    const void *left;
    const int *left_rows, *left_depths;
    const float *panel; /* each row is whole vectors, padded with zeros */
    float *out;
    const int *out_rows;
    int rows, depth, columns, panel_pitch;
    errands *errands;
    depth_pattern pattern;
    bool resume;    /* go on from the chains in `out` */
    bool depthwise; /* column c reads `left` c floats further on */
    bool paired;    /* `left` is bf16, and a row of the panel is two terms: see TERMS_PAIRED */
} product;

enum {
    TILE_ROWS = 6,
    CONSECUTIVE_DEPTHS = 8,
    DEPTHS_AHEAD = 10, /* of `left_depths` are read past its end, for prefetching */
};

typedef struct cpu_isa {
    const char *name;
    int lanes;
    int panel_columns; /* the most that a product may have, unless it is depthwise */
    /* Set if it multiplies pairs: the same without that, should the instruction prove inexact. */
    const struct cpu_isa *without_pairs;
    /* A lane or item kernel, on part of its grid. */
    void (*run_grid)(const launch *l, const operands *p, range lines, range channels);
    void (*multiply)(const product *job);
    /* On the way, it prefetches as many floats from `wanted`. */
    void (*apply)(opcode code, float *out, const float *const in[4], int count,
                  const float *wanted);
    void (*fill)(float *to, float value, int count);
    void (*copy)(matrix to, matrix from, int rows, int columns);
    /* A copy through a prologue, whose operands start at the first column's channel. */
    void (*normalize)(matrix to, matrix from, int rows, int columns, const prologue *first,
                      const operands *p);
    /* The same, with or without a prologue, into bf16's values, kept as either kind. */
    void (*round)(typed_matrix to, typed_matrix from, int rows, int columns, const prologue *first,
                  const operands *p);
    /* Rounds, and makes each two rows TERMS_SWAPPED or TERMS_PAIRED. It may work in place. */
    void (*pair_rows)(term_form form, matrix to, typed_matrix from, int rows, int columns);
    /* `rows` and `columns` are those of `from`. */
    void (*transpose)(matrix to, matrix from, int rows, int columns);
    /* Go on with a chain for each column, through dense rows. */
    void (*fold)(reduce_kind kind, float *chains, const float *values, int rows, int columns);
    void (*fold_spread)(float *chains, const float *means, const float *values, int rows,
                        int columns);
    /* Takes a tile's chains so many steps on, in registers alone. */
    void (*burn)(int passes);
} cpu_isa;

extern const cpu_isa isa_avx512_bf16, isa_avx512, isa_avx2, isa_neon, isa_generic;

/* `cap` is the value of KEEL_ISA, or NULL. */
keel_status isa_choose(const char *cap, const cpu_isa **isa, keel_error *error);

#endif
