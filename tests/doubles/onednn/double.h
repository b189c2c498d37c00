/* A stand-in for libdnnl.so.3 and its OpenMP runtime, in plain loops that add one by one. It needs
 * no header of oneDNN's. It lays filters out unlike Keel, wants scratch, and has no threads.
 *
 *   DOUBLE_ONEDNN_RELEASE  the major version, by default 3
 *   DOUBLE_THREADS         how many threads every primitive and parallel region must be offered
 *   OMP_THREAD_LIMIT, OMP_DYNAMIC    grant so many threads, and only one
 *   DOUBLE_FAULT           "KIND N" spoils the Nth contraction that is made, or with -1 each:
 *       refusal, reference    when it is described; always each
 *       error, wrong, nan, skip, overrun, spill, dirty    whenever it runs
 *       late-error, late-nan    from its second run on
 */
#ifndef KEEL_TESTS_DOUBLES_ONEDNN_DOUBLE_H
#define KEEL_TESTS_DOUBLES_ONEDNN_DOUBLE_H

#include "device/vendor/onednn_api.h"
#include "doubles/complain.h"
#include "doubles/fault_plan.h"

#define EXPORT(result, name, ...) __attribute__((visibility("default"))) result name(__VA_ARGS__);
ONEDNN_FUNCTIONS(EXPORT)
OPENMP_FUNCTIONS(EXPORT)

enum { SCRATCH_FLOATS = 100, DEFAULT_THREADS = 77 };

struct dnnl_memory_desc {
    int rank;
    onednn_axes sizes, strides;
};

struct dnnl_memory {
    onednn_layout layout;
    float *data;
};

typedef enum operation { MAKES_X, MAKES_FILTER, MAKES_Y, MULTIPLIES, REORDERS } operation;
enum { X, FILTER, Y, SCRATCH, TENSORS };

struct dnnl_primitive_desc {
    operation does;
    onednn_layout layouts[TENSORS];
    int64_t strides[2], gaps[2], before[2];
    fault_plan fault; /* with no kind for a sound one */
};

struct dnnl_primitive {
    onednn_description description;
    int runs;
};

#define COPY(value) memcpy(allocated(malloc(sizeof(value))), &(value), sizeof(value))

static inline onednn_enum valid_if(bool condition) {
    return condition ? ONEDNN_SUCCESS : ONEDNN_INVALID;
}

static inline int64_t elements(const onednn_layout *layout) {
    int64_t count = 1;
    for (int axis = 0; axis < layout->rank; axis++) count *= layout->sizes[axis];
    return count;
}

/* Of threads, to a primitive. */
void check_offer(void);

#endif
