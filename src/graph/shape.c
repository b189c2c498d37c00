#include "graph/shape.h"

#include <inttypes.h>
#include <stdio.h>

int64_t shape_span(keel_shape shape, int first, int end) {
    int64_t product = 1;
    for (int axis = first; axis < end; axis++) product *= shape.dim[axis];
    return product;
}

int64_t shape_elements(keel_shape shape) {
    return shape_span(shape, 0, shape.rank);
}

bool shape_equal(keel_shape a, keel_shape b) {
    if (a.rank != b.rank) return false;
    for (int axis = 0; axis < a.rank; axis++)
        if (a.dim[axis] != b.dim[axis]) return false;
    return true;
}

int shape_batch_axis(keel_shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dim[axis] < 0) return axis;
    return -1;
}

const char *shape_problem(keel_shape shape) {
    if (shape.rank < 0 || shape.rank > KEEL_MAX_RANK) return "has a rank outside 0 to 6";
    int64_t elements = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t dim = shape.dim[axis];
        if (dim == 0) return "is empty";
        if (dim < 0 && axis != shape_batch_axis(shape)) return "has two batch axes";
        int64_t most = MAX_ELEMENTS / elements;
        if (dim > most || dim < -most) return "has over 2^31 - 1 elements";
        elements *= resolve_count(dim, 1);
    }
    return NULL;
}

int64_t resolve_count(int64_t count, int64_t samples) {
    return count < 0 ? -count * samples : count;
}

keel_shape resolve_shape(keel_shape shape, int64_t samples) {
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = resolve_count(shape.dim[axis], samples);
    return shape;
}

short_text show_shape(keel_shape shape) {
    short_text shown = {"["};
    size_t at = 1;
    for (int axis = 0; axis < shape.rank && axis < KEEL_MAX_RANK; axis++) {
        int64_t dim = shape.dim[axis];
        char size[24] = "";
        if (dim != KEEL_BATCH)
            (void)snprintf(size, sizeof size, "%" PRIu64,
                           dim < 0 ? 0 - (uint64_t)dim : (uint64_t)dim);
        at += (size_t)snprintf(shown.text + at, sizeof shown.text - at, "%s%s%s",
                               axis > 0 ? "," : "", size, dim < 0 ? "N" : "");
    }
    shown.text[at] = ']';
    return shown;
}

size_t type_bytes(keel_type type) {
    return type == KEEL_U8 ? 1 : 4;
}

const char *type_name(keel_type type) {
    static const char *const names[] = {[KEEL_F32] = "f32", [KEEL_I32] = "i32", [KEEL_U8] = "u8"};
    return names[type];
}
