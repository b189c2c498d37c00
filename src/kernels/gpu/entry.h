/* The entry point of every GPU kernel. The text before it defines the type ARGUMENTS, its size on
 * the host as ARGUMENT_BYTES, and one of these:
 *   RUN_ITEM        a lane kernel or an item kernel, which gets a thread for each item
 *   run_thread()    for threads that work together, through SHARED_FLOATS of shared memory */
#include "kernels/gpu/parameters.h"

typedef struct parameters {
    uint64_t offsets[MAX_OPERANDS];
    item_grid grid;
    ARGUMENTS arguments;
} parameters;

/* Does not compile if the device lays the arguments out differently. */
typedef char same_layout[sizeof(ARGUMENTS) == ARGUMENT_BYTES ? 1 : -1];

#define BUFFER(slot) GLOBAL char *b##slot
#define OPERAND(slot) (GLOBAL float *)(b##slot + given.offsets[slot])
#define EACH_SLOT(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11)

KERNEL(GROUP_THREADS) void keel_kernel(parameters given, EACH_SLOT(BUFFER)) {
    operands p = {{EACH_SLOT(OPERAND)}};
#ifdef SHARED_FLOATS
    SHARED float shared[SHARED_FLOATS] __attribute__((aligned(16)));
    run_thread(&given.arguments, &given.grid, &p, shared);
#else
    uint32_t index = (uint32_t)GROUP_INDEX * GROUP_THREADS + (uint32_t)THREAD_INDEX;
    if (index < (uint32_t)given.grid.items)
        RUN_ITEM(&given.arguments, &p, item_at(&given.grid, (int)index));
#endif
}
