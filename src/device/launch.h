/* One run of one kernel: the unit that programs are made of, and all that a device knows. */
#ifndef KEEL_DEVICE_LAUNCH_H
#define KEEL_DEVICE_LAUNCH_H

#include "base/common.h"
#include "kernels/arguments.h"

/* X(id, the function less its _kernel, its member of kernel_arguments) */
#define LANE_KERNELS(X)                                                                            \
    X(KERNEL_MERGE, merge, merge)                                                                  \
    X(KERNEL_WINOGRAD, winograd, winograd)                                                         \
    X(KERNEL_GUARD, guard, guard)
/* Lane kernels that take a bunch of vectors: see kernels/lane.h. */
#define BUNCH_KERNELS(X)                                                                           \
    X(KERNEL_MAX_POOL, max_pool, pool)                                                             \
    X(KERNEL_MAX_POOL_GRADIENT, max_pool_gradient, pool)                                           \
    X(KERNEL_AVERAGE_POOL, average_pool, pool)                                                     \
    X(KERNEL_AVERAGE_POOL_GRADIENT, average_pool_gradient, pool)                                   \
    X(KERNEL_RESIZE, resize, resize)                                                               \
    X(KERNEL_RESIZE_GRADIENT, resize_gradient, resize)                                             \
    X(KERNEL_GATHER, gather, gather)                                                               \
    X(KERNEL_GATHER_GRADIENT, gather_gradient, gather)                                             \
    X(KERNEL_UPDATE, update, update)
#define ITEM_KERNELS(X) X(KERNEL_DROPOUT, dropout, dropout) X(KERNEL_SELECT, select, select)
/* A fast device has a blocked version of each of these; kernels/reference.h defines them. */
#define BLOCKED_KERNELS(X)                                                                         \
    X(KERNEL_MAP, map, map)                                                                        \
    X(KERNEL_REDUCE, reduce, reduce)                                                               \
    X(KERNEL_CONTRACT, contract, contract)
#define ALL_KERNELS(X) LANE_KERNELS(X) BUNCH_KERNELS(X) ITEM_KERNELS(X) BLOCKED_KERNELS(X)

#define KERNEL_ID(id, function, member) id,
typedef enum kernel_id { ALL_KERNELS(KERNEL_ID) } kernel_id;
#undef KERNEL_ID

/* Like "max_pool". */
const char *kernel_name(kernel_id kernel);

typedef union kernel_arguments {
    map_arguments map;
    reduce_arguments reduce;
    contract_arguments contract;
    merge_arguments merge;
    pool_arguments pool;
    resize_arguments resize;
    winograd_arguments winograd;
    select_arguments select;
    gather_arguments gather;
    dropout_arguments dropout;
    guard_arguments guard;
    update_arguments update;
} kernel_arguments;

typedef struct launch_grid {
    int lines, columns, channels;
} launch_grid;

/* What a kernel does to memory, derived from its arguments alone. */
typedef struct footprint {
    launch_grid grid;
    int operand_count;
    int64_t bytes[MAX_OPERANDS]; /* how far into each operand it reaches */
    unsigned written;            /* a bit for each slot, like the next */
    unsigned narrow;             /* kept as bf16 */
} footprint;

footprint kernel_footprint(kernel_id kernel, const kernel_arguments *arguments);

/* Of a slot that holds floats. */
static inline view_kind stored_kind(const footprint *f, int slot) {
    return (f->narrow >> slot & 1) != 0 ? VIEW_BF16 : VIEW_F32;
}

/* The multiplications and additions of a contraction; 0 for other kernels. */
int64_t kernel_flops(kernel_id kernel, const kernel_arguments *arguments);

/* For launches that no graph makes. These append a term, make it the result, and return it. */
int push_term(expression *e, term t);
int push_load(expression *e, view v);

/* A position in one of the buffers that a program is run with. */
typedef struct address {
    int buffer;
    int64_t offset;
} address;

typedef struct launch {
    kernel_id kernel;
    kernel_arguments arguments;
    footprint footprint;
    address operands[MAX_OPERANDS];
} launch;

#endif
