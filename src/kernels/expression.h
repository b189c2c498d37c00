/* The meaning of each opcode, and of a whole expression at one point. */
#ifndef KEEL_KERNELS_EXPRESSION_H
#define KEEL_KERNELS_EXPRESSION_H

#include "kernels/arguments.h"
#include "kernels/storage.h"

INLINE lane apply_opcode(opcode code, lane a, lane b, lane c, lane d) {
    switch (code) {
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_FMA: return lane_fma(a, b, c);
    case OP_NEGATE: return -a;
    case OP_MAXIMUM: return lane_maximum(a, b);
    case OP_MINIMUM: return lane_minimum(a, b);
    case OP_IF_LESS: return lane_select(lane_less(a, b), c, d);
    case OP_IF_EQUAL: return lane_select(lane_equal(a, b), c, d);
    case OP_RELU: return lane_greater(lane_splat(0), a);
    case OP_RELU6: return lane_clamp(a, 0, 6);
    case OP_LEAKY_RELU: return lane_if_greater(a, 0, a, a * b);
    case OP_ROUND: return lane_round(a);
    case OP_DIVIDE: return a / b;
    case OP_SQRT: return lane_sqrt(a);
    case OP_EXP: return lane_exp(a);
    case OP_LOG: return lane_log(a);
    case OP_SIGMOID: return lane_sigmoid(a);
    case OP_TANH: return lane_tanh(a);
    case OP_ELU: return lane_elu(a, b);
    case OP_LOAD:
    case OP_CONSTANT: break;
    }
    return a;
}

INLINE int view_index(const view *v, const int *point) {
    int index = v->start;
    for (int axis = 0; axis < SPACE_RANK; axis++) index += point[axis] * v->stride[axis];
    return index;
}

INLINE float view_element(view_kind kind, GLOBAL const float *data, int index) {
    switch (kind) {
    case VIEW_F32: return data[index];
    case VIEW_BF16: return float_from_bf16(((GLOBAL const uint16_t *)data)[index]);
    case VIEW_I32: return (float)((GLOBAL const int32_t *)data)[index];
    case VIEW_U8: return (float)((GLOBAL const uint8_t *)data)[index];
    case VIEW_POSITION: break;
    }
    return (float)index;
}

/* Sets the axes of `point` before ROW_AXIS from their combined index. */
INLINE void place_plane(const expression *e, int plane, int *point) {
    for (int axis = ROW_AXIS - 1; axis >= 0; axis--) {
        point[axis] = plane % e->dim[axis];
        plane /= e->dim[axis];
    }
}

#endif
