/* Values on the host. Elements of every type are read and written as doubles. */
#ifndef KEEL_FLUID_ARRAY_H
#define KEEL_FLUID_ARRAY_H

#include "base/arena.h"
#include "base/error.h"
#include "keel/fluid.h"

/* 0 if it is no keel_dtype. */
size_t dtype_bytes(keel_dtype dtype);
/* NumPy's name for it. */
const char *dtype_name(keel_dtype dtype);
bool dtype_is_float(keel_dtype dtype);

int64_t array_count(const keel_array *a);
size_t array_bytes(const keel_array *a);
/* The offsets' count of them if it is ragged, else its first dimension. */
int64_t array_samples(const keel_array *a);
double array_get(const keel_array *a, int64_t index);
/* Converts as a cast in C does, except that it saturates. */
void array_set(keel_array *a, int64_t index, double value);

/* A declared size below 0 fits any. */
bool fits_declared_shape(keel_shape shape, keel_shape declared);
/* Checks an array that a caller has filled in. `what` is like "the feed". */
keel_status array_check(const keel_array *a, const char *what, keel_error *error);
/* Gives `a` zeroed data for its type and shape. */
keel_status array_allocate(arena *memory, keel_array *a, keel_error *error);
/* Replaces the data of `a` by a copy of another type, unless it has that type. */
keel_status array_convert(arena *memory, keel_array *a, keel_dtype dtype, keel_error *error);

#endif
