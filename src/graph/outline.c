#include "graph/outline.h"

#include "graph/shape.h"

keel_status outline_check(const outline *o, keel_error *error) {
    if (o->memory.failed) return fail_memory(error);
    if (o->error.status != KEEL_OK && error) *error = o->error;
    return o->error.status;
}

static bool is_usable(const outline *o) {
    return outline_check(o, NULL) == KEEL_OK;
}

outline_value *outline_reject(outline *o, const char *format, ...) {
    if (!is_usable(o)) return NULL;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(&o->error, KEEL_EINPUT, format, arguments);
    va_end(arguments);
    return NULL;
}

/* ---- Values ---- */

static outline_value *new_value(outline *o, outline_value value) {
    return is_usable(o) ? arena_copy(&o->memory, &value, sizeof value) : NULL;
}

static outline_value *new_stored(outline *o, outline_value value) {
    outline_value *stored = new_value(o, value);
    return stored && LIST_PUSH(&o->memory, &o->stored, stored) ? stored : NULL;
}

outline_value *outline_input(outline *o, const char *name, keel_shape shape, const char *meaning) {
    return o->input = new_value(o, (outline_value){name, shape, .meaning = meaning});
}

void outline_output(outline *o, outline_value *x, const char *name, const char *meaning) {
    if (!x || !LIST_PUSH(&o->memory, &o->outputs, x)) return;
    x->name = name;
    x->meaning = meaning;
}

outline_value *outline_constant(outline *o, const char *name, keel_shape shape, const float *data) {
    name = arena_format(&o->memory, "%s.%s", o->scope, name);
    return new_stored(o, (outline_value){name, shape, .data = data});
}

outline_value *outline_number(outline *o, const char *name, float number) {
    return outline_constant(o, name, KEEL_SHAPE(1), arena_copy(&o->memory, &number, sizeof number));
}

outline_value *outline_state(outline *o, const state_spec *state) {
    return new_stored(o, (outline_value){state->name, state->shape, .state = state});
}

/* ---- Steps ---- */

outline_value *outline_add(outline *o, outline_step step, outline_value *const *inputs,
                           size_t count, keel_shape shape) {
    for (size_t i = 0; i < count; i++) (void)LIST_PUSH(&o->memory, &step.in, inputs[i]);
    /* No stored value's name ends in a digit, so the step's number makes this one unique. */
    const char *name = arena_format(&o->memory, "%s.out%zu", o->scope, o->steps.count + 1);
    step.out = new_value(o, (outline_value){name, .shape = shape});
    return step.out && LIST_PUSH(&o->memory, &o->steps, step) ? step.out : NULL;
}

outline_value *outline_apply(outline *o, outline_step step, outline_value *x) {
    return x ? outline_add(o, step, &x, 1, x->shape) : NULL;
}

outline_value *outline_combine(outline *o, step_kind kind, outline_value *a, outline_value *b) {
    outline_value *inputs[] = {a, b};
    return a ? outline_add(o, (outline_step){.kind = kind}, inputs, 2, a->shape) : NULL;
}

outline_value *outline_reshape(outline *o, outline_value *x, keel_shape shape) {
    if (!x || shape_equal(x->shape, shape)) return x;
    if (shape.rank == 0 || shape.dim[0] != KEEL_BATCH)
        return outline_reject(o, "%s: the shape %s does not start with the batch", o->scope,
                              show_shape(shape).text);
    return outline_add(o, (outline_step){.kind = STEP_RESHAPE}, &x, 1, shape);
}

outline_value *outline_transpose(outline *o, outline_value *x, const int *order) {
    if (!x) return NULL;
    outline_step step = {.kind = STEP_TRANSPOSE};
    keel_shape shape = x->shape;
    bool moves = false;
    for (int axis = 0; axis < shape.rank; axis++) {
        step.order[axis] = order[axis];
        shape.dim[axis] = x->shape.dim[order[axis]];
        moves |= order[axis] != axis;
    }
    return moves ? outline_add(o, step, &x, 1, shape) : x;
}

outline_value *outline_concat(outline *o, outline_value *const *parts, size_t count, int axis) {
    if (!is_usable(o)) return NULL;
    if (count == 1) return parts[0];
    keel_shape shape = parts[0]->shape;
    for (size_t i = 1; i < count; i++) shape.dim[axis] += parts[i]->shape.dim[axis];
    return outline_add(o, (outline_step){STEP_CONCAT, .axis = axis}, parts, count, shape);
}

outline_value *outline_slice(outline *o, outline_value *x, int axis, int64_t first, int64_t end) {
    if (!x) return NULL;
    keel_shape shape = x->shape;
    shape.dim[axis] = end - first;
    return outline_add(o, (outline_step){STEP_SLICE, .axis = axis, .start = first}, &x, 1, shape);
}

/* ---- Resizing ---- */

static outline_value *resize(outline *o, step_kind kind, outline_value *x, int64_t height,
                             int64_t width) {
    if (!x || (x->shape.dim[2] == height && x->shape.dim[3] == width)) return x;
    keel_shape shape = KEEL_SHAPE(KEEL_BATCH, x->shape.dim[1], height, width);
    return outline_add(o, (outline_step){.kind = kind}, &x, 1, shape);
}

/* Paddle takes a lone row or column from the edge, so this takes it from the middle of three. */
static outline_value *resize_bilinear(outline *o, outline_value *x, int64_t height, int64_t width) {
    bool one_row = height == 1 && x->shape.dim[2] > 1,
         one_column = width == 1 && x->shape.dim[3] > 1;
    x = resize(o, STEP_BILINEAR, x, one_row ? 3 : height, one_column ? 3 : width);
    if (one_row) x = outline_slice(o, x, 2, 1, 2);
    return one_column ? outline_slice(o, x, 3, 1, 2) : x;
}

/* Others find floor(i * from / to) in floats, and may fall short where the quotient is whole. Cut
 * into so many equal runs, an axis has that only at each run's start, where i is 0. */
static int64_t exact_runs(int64_t from, int64_t to) {
    int64_t divisor = from;
    for (int64_t rest = to; rest > 0;) {
        int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    int64_t factor = to / divisor;
    bool is_exact_in_floats = divisor == from && (factor & (factor - 1)) == 0;
    return is_exact_in_floats ? 1 : divisor;
}

static outline_value *resize_nearest(outline *o, outline_value *x, int64_t height, int64_t width) {
    int64_t channels = x->shape.dim[1], rows = x->shape.dim[2], columns = x->shape.dim[3];
    int64_t down = exact_runs(rows, height), across = exact_runs(columns, width);
    if (down == 1 && across == 1) return resize(o, STEP_NEAREST, x, height, width);
    x = outline_reshape(o, x, KEEL_SHAPE(KEEL_BATCH, channels * down, rows / down, columns));
    x = resize(o, STEP_NEAREST, x, height / down, columns);
    x = outline_reshape(o, x, KEEL_SHAPE(KEEL_BATCH, channels * height, across, columns / across));
    x = resize(o, STEP_NEAREST, x, across, width / across);
    return outline_reshape(o, x, KEEL_SHAPE(KEEL_BATCH, channels, height, width));
}

outline_value *outline_resize(outline *o, outline_value *x, int64_t height, int64_t width,
                              keel_interpolation interpolation) {
    if (!x) return NULL;
    return (interpolation == KEEL_NEAREST ? resize_nearest : resize_bilinear)(o, x, height, width);
}
