#include "formats/paddle/messages.h"

#include <inttypes.h>

/* Unpacking a sound message takes up to 32 bytes for each of its own. One that repeats a field
 * which it should have once is merged again and again, and runs into these limits. */
enum { LEAST_BUDGET = 1 << 16, BUDGET_PER_BYTE = 48, MOST_BUDGET = 256 << 20 };

typedef struct budget {
    arena *memory;
    size_t left;
    bool spent;
} budget;

static void *take(void *context, size_t size) {
    budget *b = context;
    b->spent |= size > b->left;
    if (b->spent) return NULL;
    b->left -= size;
    return arena_array(b->memory, size, 1);
}

static void leave_to_arena(void *context, void *memory) {
    (void)context;
    (void)memory;
}

keel_status message_unpack(arena *a, const ProtobufCMessageDescriptor *kind, const void *bytes,
                           size_t size, ProtobufCMessage **message, keel_error *error) {
    budget b = {.memory = a, .left = MOST_BUDGET};
    if (size < MOST_BUDGET / BUDGET_PER_BYTE) b.left = LEAST_BUDGET + BUDGET_PER_BYTE * size;
    ProtobufCAllocator allocator = {.alloc = take, .free = leave_to_arena, .allocator_data = &b};
    *message = protobuf_c_message_unpack(kind, &allocator, size, bytes);
    if (*message) return KEEL_OK;
    if (a->failed) return fail_memory(error);
    return fail(error, KEEL_EINPUT,
                b.spent ? "it has far more fields than any real one" : "its fields are malformed");
}

keel_status shape_from_message(const PaddlePb__Tensor *tensor, keel_shape *shape,
                               keel_error *error) {
    if (tensor->n_dims > KEEL_MAX_RANK)
        return fail(error, KEEL_EINPUT, "has %zu dimensions, and Keel supports %d", tensor->n_dims,
                    KEEL_MAX_RANK);
    *shape = (keel_shape){.rank = (int)tensor->n_dims};
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        /* Paddle's arithmetic on an unknown size can leave any negative number. */
        shape->dim[axis] = max_i64(tensor->dims[axis], -1);
        if (shape->dim[axis] > INT32_MAX / count)
            return fail(error, KEEL_EINPUT,
                        "has a dimension of %" PRId64
                        ", which takes it past the limit of %d elements",
                        shape->dim[axis], INT32_MAX);
        count *= max_i64(shape->dim[axis], 1);
    }
    return KEEL_OK;
}

PaddlePb__Tensor shape_to_message(paddle_type element, keel_shape *shape) {
    PaddlePb__Tensor tensor = PADDLE_PB__TENSOR__INIT;
    tensor.element = (int32_t)element;
    tensor.dims = shape->dim;
    tensor.n_dims = (size_t)shape->rank;
    return tensor;
}
