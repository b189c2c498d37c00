#include "fluid/array.h"

#include <inttypes.h>
#include <math.h>

#include "formats/paddle/program.h"
#include "graph/shape.h"

size_t dtype_bytes(keel_dtype dtype) {
    switch (dtype) {
    case KEEL_BOOL:
    case KEEL_UINT8: return 1;
    case KEEL_INT32:
    case KEEL_FLOAT32: return 4;
    case KEEL_INT64:
    case KEEL_FLOAT64: return 8;
    }
    return 0;
}

const char *dtype_name(keel_dtype dtype) {
    return paddle_type_name((paddle_type)dtype);
}

bool dtype_is_float(keel_dtype dtype) {
    return dtype == KEEL_FLOAT32 || dtype == KEEL_FLOAT64;
}

int64_t array_count(const keel_array *a) {
    return shape_elements(a->shape);
}

size_t array_bytes(const keel_array *a) {
    return (size_t)array_count(a) * dtype_bytes(a->dtype);
}

int64_t array_samples(const keel_array *a) {
    if (a->offset_count > 0) return (int64_t)a->offset_count - 1;
    return a->shape.rank > 0 ? a->shape.dim[0] : 1;
}

double array_get(const keel_array *a, int64_t index) {
    switch (a->dtype) {
    case KEEL_BOOL:
    case KEEL_UINT8: return ((const uint8_t *)a->data)[index];
    case KEEL_INT32: return ((const int32_t *)a->data)[index];
    case KEEL_INT64: return (double)((const int64_t *)a->data)[index];
    case KEEL_FLOAT32: return ((const float *)a->data)[index];
    case KEEL_FLOAT64: break;
    }
    return ((const double *)a->data)[index];
}

static double saturated(double x, double least, double most) {
    return isnan(x) ? 0 : x < least ? least : x > most ? most : x;
}

void array_set(keel_array *a, int64_t index, double value) {
    switch (a->dtype) {
    case KEEL_BOOL: ((uint8_t *)a->data)[index] = value != 0; break;
    case KEEL_UINT8: ((uint8_t *)a->data)[index] = (uint8_t)saturated(value, 0, UINT8_MAX); break;
    case KEEL_INT32:
        ((int32_t *)a->data)[index] = (int32_t)saturated(value, INT32_MIN, INT32_MAX);
        break;
    case KEEL_INT64:
        ((int64_t *)a->data)[index] = (int64_t)saturated(value, -0x1p63, 0x1p63 - 1024);
        break;
    case KEEL_FLOAT32: ((float *)a->data)[index] = (float)value; break;
    case KEEL_FLOAT64: ((double *)a->data)[index] = value; break;
    }
}

bool fits_declared_shape(keel_shape shape, keel_shape declared) {
    for (int axis = 0; axis < declared.rank; axis++)
        if (declared.dim[axis] < 0) declared.dim[axis] = shape.dim[axis];
    return shape_equal(shape, declared);
}

/* Unlike a tensor, an array may be empty. */
static bool is_array_shape(keel_shape shape) {
    for (int axis = 0; axis < shape.rank && axis < KEEL_MAX_RANK; axis++) {
        if (shape.dim[axis] < 0) return false;
        if (shape.dim[axis] == 0) shape.dim[axis] = 1;
    }
    return !shape_problem(shape);
}

static bool offsets_fit(const keel_array *a) {
    if (!a->offsets || a->shape.rank == 0 || a->offsets[0] != 0) return false;
    for (size_t i = 1; i < a->offset_count; i++)
        if (a->offsets[i] < a->offsets[i - 1]) return false;
    return a->offsets[a->offset_count - 1] == a->shape.dim[0];
}

keel_status array_check(const keel_array *a, const char *what, keel_error *error) {
    if (!a->name || !*a->name) return fail(error, KEEL_EINPUT, "%s needs a name", what);
    if (dtype_bytes(a->dtype) == 0)
        return fail(error, KEEL_EINPUT, "%s \"%s\" is of the type %s, which is not supported", what,
                    a->name, dtype_name(a->dtype));
    if (!is_array_shape(a->shape))
        return fail(error, KEEL_EINPUT,
                    "%s \"%s\" must have at most 6 axes and 2^31 - 1 elements, and no size below 0",
                    what, a->name);
    if (!a->data && array_count(a) > 0)
        return fail(error, KEEL_EINPUT, "the data of %s \"%s\" is NULL", what, a->name);
    if (a->offset_count > 0 && !offsets_fit(a))
        return fail(error, KEEL_EINPUT,
                    "the offsets (LoD) of %s \"%s\" must rise from 0 to its %" PRId64 " rows", what,
                    a->name, a->shape.rank > 0 ? a->shape.dim[0] : 0);
    return KEEL_OK;
}

keel_status array_allocate(arena *memory, keel_array *a, keel_error *error) {
    if (!is_array_shape(a->shape))
        return fail(error, KEEL_EMEMORY, "a result would have over 2^31 - 1 elements");
    a->data = arena_array(memory, (size_t)array_count(a), dtype_bytes(a->dtype));
    return a->data ? KEEL_OK : fail_memory(error);
}

keel_status array_convert(arena *memory, keel_array *a, keel_dtype dtype, keel_error *error) {
    if (a->dtype == dtype) return KEEL_OK;
    const keel_array from = *a;
    a->dtype = dtype;
    TRY(array_allocate(memory, a, error));
    for (int64_t i = 0, count = array_count(a); i < count; i++)
        array_set(a, i, array_get(&from, i));
    return KEEL_OK;
}
