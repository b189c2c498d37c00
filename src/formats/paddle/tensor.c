#include "formats/paddle/tensor.h"

#include <inttypes.h>

#include "base/file_control.h"
#include "base/text.h"
#include "formats/paddle/messages.h"
#include "formats/stored_float.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tensor records are little-endian, and their bytes are used as they are"
#endif

/* A type and six dimensions take at most 77. */
enum { MOST_DESCRIPTION_BYTES = 256 };

size_t paddle_tensor_count(const paddle_tensor *t) {
    size_t count = 1;
    for (int axis = 0; axis < t->shape.rank; axis++) count *= (size_t)t->shape.dim[axis];
    return count;
}

float paddle_tensor_at(const paddle_tensor *t, size_t i) {
    const unsigned char *bytes = t->data;
    switch (t->element) {
    case PADDLE_FP32: return from_f32(bytes + 4 * i);
    case PADDLE_FP64: return from_f64(bytes + 8 * i);
    case PADDLE_FP16: return from_f16(bytes + 2 * i);
    case PADDLE_BF16: return from_bf16(bytes + 2 * i);
    case PADDLE_INT64: return (float)((const int64_t *)t->data)[i];
    case PADDLE_INT32: return (float)((const int32_t *)t->data)[i];
    case PADDLE_INT16: return ((const int16_t *)t->data)[i];
    case PADDLE_INT8: return ((const int8_t *)t->data)[i];
    default: return bytes[i];
    }
}

void paddle_tensor_floats(const paddle_tensor *t, float *values) {
    for (size_t i = 0, count = paddle_tensor_count(t); i < count; i++)
        values[i] = paddle_tensor_at(t, i);
}

/* ---- Reading ---- */

typedef struct record_reader {
    arena *memory;
    FILE *stream;
    int64_t left;
    keel_error *error;
} record_reader;

static keel_status check_room(const record_reader *r, uint64_t bytes) {
    if (bytes <= (uint64_t)r->left) return KEEL_OK;
    return fail(r->error, KEEL_EINPUT,
                "is truncated: it needs %" PRIu64 " more bytes, and %" PRId64 " are left", bytes,
                r->left);
}

static keel_status read_bytes(record_reader *r, void *data, size_t bytes) {
    TRY(check_room(r, bytes));
    r->left -= (int64_t)bytes;
    return file_read_on(r->stream, data, bytes, r->error);
}

static keel_status read_new(record_reader *r, uint64_t bytes, const void **data) {
    TRY(check_room(r, bytes));
    void *memory = arena_array(r->memory, bytes, 1);
    if (!memory) return fail(r->error, KEEL_EMEMORY, "does not fit in memory");
    *data = memory;
    return read_bytes(r, memory, bytes);
}

static keel_status read_version(record_reader *r) {
    uint32_t version = 0;
    TRY(read_bytes(r, &version, sizeof version));
    return version == 0 ? KEEL_OK : fail(r->error, KEEL_EINPUT, "is not in Paddle's format");
}

static keel_status read_lod(record_reader *r, paddle_tensor *t) {
    uint64_t levels = 0;
    TRY(read_bytes(r, &levels, sizeof levels));
    if (levels > PADDLE_MAX_LOD_LEVELS)
        return fail(r->error, KEEL_EINPUT, "claims %" PRIu64 " levels of LoD, and the limit is %d",
                    levels, PADDLE_MAX_LOD_LEVELS);
    t->lod_level = (int)levels;
    for (int level = 0; level < t->lod_level; level++) {
        uint64_t bytes = 0;
        const void *offsets = NULL;
        TRY(read_bytes(r, &bytes, sizeof bytes));
        if (bytes % sizeof(uint64_t) != 0)
            return fail(r->error, KEEL_EINPUT, "has a LoD of %" PRIu64 " bytes", bytes);
        TRY(read_new(r, bytes, &offsets));
        t->lod[level] = (paddle_lod){offsets, bytes / sizeof(uint64_t)};
    }
    return KEEL_OK;
}

/* Each level rises from 0 to the length of what it divides: the next level, or the rows. */
static bool lod_is_sound(const paddle_tensor *t) {
    uint64_t length = t->shape.rank > 0 ? (uint64_t)t->shape.dim[0] : 0;
    for (int level = t->lod_level - 1; level >= 0; level--) {
        paddle_lod lod = t->lod[level];
        if (lod.count == 0 || lod.offsets[0] != 0 || lod.offsets[lod.count - 1] != length)
            return false;
        for (size_t i = 1; i < lod.count; i++)
            if (lod.offsets[i] < lod.offsets[i - 1]) return false;
        length = lod.count - 1;
    }
    return true;
}

static keel_status decode_description(arena *scratch, const uint8_t *bytes, size_t size,
                                      paddle_tensor *t, keel_error *error) {
    ProtobufCMessage *message = NULL;
    keel_status status =
        message_unpack(scratch, &paddle_pb__tensor__descriptor, bytes, size, &message, error);
    if (status != KEEL_OK) {
        error_prepend(error, "has a description that cannot be read: ");
        return status;
    }
    const PaddlePb__Tensor *tensor = (const PaddlePb__Tensor *)message;
    t->element = (paddle_type)tensor->element;
    if (paddle_type_size(t->element) == 0)
        return fail(error, KEEL_EINPUT,
                    "has elements of type %" PRId32 ", which Keel does not read", tensor->element);
    TRY(shape_from_message(tensor, &t->shape, error));
    for (int axis = 0; axis < t->shape.rank; axis++)
        if (t->shape.dim[axis] < 0) return fail(error, KEEL_EINPUT, "has a negative dimension");
    return KEEL_OK;
}

static keel_status read_description(record_reader *r, paddle_tensor *t) {
    uint8_t bytes[MOST_DESCRIPTION_BYTES];
    uint32_t size = 0;
    TRY(read_bytes(r, &size, sizeof size));
    if (size > sizeof bytes)
        return fail(r->error, KEEL_EINPUT, "claims a description of %" PRIu32 " bytes", size);
    TRY(read_bytes(r, bytes, size));
    arena scratch = {0};
    keel_status status = decode_description(&scratch, bytes, size, t, r->error);
    arena_free(&scratch);
    return status;
}

static keel_status read_record(record_reader *r, paddle_tensor *t) {
    TRY(read_version(r));
    TRY(read_lod(r, t));
    TRY(read_version(r));
    TRY(read_description(r, t));
    if (!lod_is_sound(t))
        return fail(r->error, KEEL_EINPUT, "has a LoD that does not fit its rows");
    return read_new(r, paddle_tensor_count(t) * paddle_type_size(t->element), &t->data);
}

keel_status paddle_tensor_read(arena *a, FILE *stream, const char *path, int64_t *left,
                               paddle_tensor *t, keel_error *error) {
    record_reader r = {.memory = a, .stream = stream, .left = *left, .error = error};
    *t = (paddle_tensor){.name = t->name};
    keel_status status = read_record(&r, t);
    *left = r.left;
    if (status != KEEL_OK)
        error_prepend(error, "%s: the tensor %s%s", path, t->name ? show_text(t->name).text : "",
                      t->name ? " " : "");
    return status;
}

/* ---- Writing ---- */

keel_status paddle_tensor_write(atomic_file *file, const paddle_tensor *t, keel_error *error) {
    const uint32_t version = 0;
    const uint64_t levels = (uint64_t)t->lod_level;
    TRY(atomic_file_write(file, &version, sizeof version, error));
    TRY(atomic_file_write(file, &levels, sizeof levels, error));
    for (int level = 0; level < t->lod_level; level++) {
        uint64_t bytes = t->lod[level].count * sizeof(uint64_t);
        TRY(atomic_file_write(file, &bytes, sizeof bytes, error));
        TRY(atomic_file_write(file, t->lod[level].offsets, bytes, error));
    }
    keel_shape shape = t->shape;
    PaddlePb__Tensor message = shape_to_message(t->element, &shape);
    uint8_t description[MOST_DESCRIPTION_BYTES];
    uint32_t size = (uint32_t)paddle_pb__tensor__pack(&message, description);
    TRY(atomic_file_write(file, &version, sizeof version, error));
    TRY(atomic_file_write(file, &size, sizeof size, error));
    TRY(atomic_file_write(file, description, size, error));
    return atomic_file_write(file, t->data, paddle_tensor_count(t) * paddle_type_size(t->element),
                             error);
}
