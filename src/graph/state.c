#include "graph/state.h"

#include "graph/shape.h"
#include "kernels/random.h"

keel_shape state_device_shape(const state_spec *spec) {
    const int64_t *dim = spec->shape.dim;
    switch (spec->layout) {
    case LAYOUT_DENSE: return KEEL_SHAPE(dim[1], dim[0]);
    case LAYOUT_FILTER: return KEEL_SHAPE(dim[2], dim[3], dim[1], dim[0]);
    case LAYOUT_PLAIN: break;
    }
    return spec->shape;
}

int64_t state_bytes(const state_spec *spec) {
    return shape_elements(spec->shape) * (int64_t)sizeof(float);
}

bool state_same_kind(const state_spec *a, const state_spec *b) {
    return a->role == b->role && a->layout == b->layout && shape_equal(a->shape, b->shape);
}

void state_file_indices(const state_spec *spec, int64_t first, int64_t count, int32_t *indices) {
    /* A dense weight is a filter with one tap, and a plain tensor one with one input too. */
    bool plain = spec->layout == LAYOUT_PLAIN;
    int64_t outputs = plain ? shape_elements(spec->shape) : spec->shape.dim[0];
    int64_t inputs = plain ? 1 : spec->shape.dim[1];
    int64_t taps = plain ? 1 : shape_span(spec->shape, 2, spec->shape.rank);
    for (int64_t row = first / outputs, output = first % outputs; count > 0; row++, output = 0) {
        int64_t within = row % inputs * taps + row / inputs;
        for (; output < outputs && count > 0; output++, count--)
            *indices++ = (int32_t)(output * inputs * taps + within);
    }
}

void state_initial_values(const state_spec *spec, uint64_t seed, const int32_t *indices,
                          int64_t count, float *values) {
    random_stream stream = random_stream_for(seed, spec->name);
    for (int64_t i = 0; i < count; i++) {
        uint64_t index = (uint64_t)indices[i];
        double unit = 1;
        if (spec->init.distribution == KEEL_UNIFORM)
            unit = 2 * random_uniform(stream, 0, index) - 1;
        if (spec->init.distribution == KEEL_NORMAL) unit = random_normal(stream, 0, index);
        values[i] = (float)(unit * spec->init.scale);
    }
}
