/* Compiling: from some tensors of a graph to a flat list of launches, for one size of group. The
 * result is the same for every device. */
#ifndef KEEL_COMPILE_PROGRAM_H
#define KEEL_COMPILE_PROGRAM_H

#include "compile/flow.h"

typedef struct placed_tensor {
    keel_tensor *tensor;
    place place;
} placed_tensor;

typedef struct program_request {
    const keel_graph *graph;
    int64_t samples;
    uint64_t seed;
    bool no_fusion;
    const placed_tensor *inputs;
    size_t input_count;
    /* Each is left at its place; or, if that is in scratch, wherever suits. */
    const placed_tensor *outputs;
    size_t output_count;
} program_request;

/* What a search for a fault needs to know of a launch. */
typedef struct launch_note {
    origin origin;
    int64_t result_bytes; /* of its first operand, if this launch completes that; else 0 */
    int64_t sample_bytes; /* of that too, if it is laid out by sample */
    bool repeats;         /* an earlier launch, to remake what that wrote */
} launch_note;

/* An address's buffer is its area, or AREA_STATE plus an index into `states`. */
typedef struct program {
    arena memory;
    launch *launches;
    launch_note *notes;
    const char **labels; /* for a device's faults */
    size_t launch_count;
    address *outputs; /* as requested */
    LIST(const char *) states;
    int64_t *buffer_bytes; /* how far the launches reach into each buffer */

    /* The scratch that it needs with all the room that it can use, and the least that will do. */
    int64_t ample_scratch, least_scratch;
    double recomputation;   /* the time that a smaller room adds, as a share; an estimate */
    size_t compiling_bytes; /* of the host, which compiling took for a while */

    /* For program_fit(): */
    flow flow;
    int *output_values; /* the flow's */
    size_t output_count;
    int64_t ample_cost;
} program;

/* Compiles for ample room. The graph must outlive the program. Free it even after a failure. */
keel_status program_compile(program *p, const program_request *request, keel_error *error);
/* Arranges the launches anew, to need at most `room` bytes of scratch, or else least_scratch. The
 * program's own memory does not grow, and a failure leaves it as it was. */
keel_status program_fit(program *p, int64_t room, keel_error *error);
void program_free(program *p);

#endif
