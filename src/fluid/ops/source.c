/* Constants, shapes and random numbers; a startup program's initialisers are these. */
#include <math.h>
#include <stdlib.h>

#include "fluid/movement.h"
#include "fluid/ops/families.h"
#include "fluid/ops/settings.h"
#include "kernels/random.h"

/* Joins a variant: one size is copied from the input. */
enum { LIKE_BATCH = 4 };

static keel_shape read_shape(builder *b) {
    integers sizes = overridable_integers(b, "shape", "ShapeTensor", "ShapeTensorList");
    if (!(variant_of(b) & LIKE_BATCH)) return shape_from(b, sizes);
    fluid_value *like = input(b, "Input");
    int from = axis_attribute(b, "input_dim_idx", 0, like);
    int to = checked_axis(b, int_attribute(b, "output_dim_idx", 0), sizes.count);
    if (like && has_any_rows(like)) reject(b, "%s is ragged, which is not supported", like->name);
    sizes.items[to] = 1;
    keel_shape shape = shape_from(b, sizes);
    if (like && !has_failed(b)) shape.dim[to] = like->shape.dim[from];
    return shape;
}

/* ---- Constants ---- */

static keel_status fill(host_call *call, keel_error *error) {
    (void)error;
    double filling = *(const double *)call->settings;
    for (int64_t i = 0, count = array_count(call->out); filling != 0 && i < count; i++)
        array_set(call->out, i, filling);
    return KEEL_OK;
}

static void build_fill(builder *b) {
    keel_shape shape = read_shape(b);
    keel_dtype dtype = dtype_attribute(b, "dtype", KEEL_FLOAT32);
    double filling = overridable_number(b, "value", 0, "ValueTensor");
    const char *exact = text_attribute(b, "str_value", "");
    if (*exact && input_count(b, "ValueTensor") == 0) filling = strtod(exact, NULL);
    if (!output_is_persistable(b, "Out")) {
        output(b, "Out", filled(b, dtype, shape, filling));
        return;
    }
    /* As a constant, a copy of it would stay in the plan. */
    fluid_value *y = host_value(b, dtype, shape);
    add_host_step(b, (host_step){fill, &filling, sizeof filling, .out = &y, 1, .each_run = true});
    output(b, "Out", y);
}

static void build_fill_like(builder *b) {
    fluid_value *like = input(b, "X");
    if (like && has_any_rows(like)) reject(b, "%s is ragged, which is not supported", like->name);
    if (!like || has_failed(b)) return;
    keel_dtype dtype = dtype_attribute(b, "dtype", like->dtype);
    output(b, "Out", filled(b, dtype, like->shape, number_attribute(b, "value", 0)));
}

static void build_values(builder *b) {
    static const char *const lists[] = {"fp32_values", "fp64_values", "int32_values",
                                        "int64_values", "bool_values"};
    numbers values = {0};
    for (size_t i = 0; i < COUNT(lists); i++) {
        numbers list = list_attribute(b, lists[i]);
        if (list.count > 0) values = list;
    }
    fluid_value *y = constant_value(b, dtype_attribute(b, "dtype", KEEL_FLOAT32), read_shape(b));
    if (y && (size_t)array_count(&y->constant) != values.count)
        reject(b, "%zu values do not fill %s", values.count, show_shape(y->shape).text);
    for (size_t i = 0; y && i < values.count && !has_failed(b); i++)
        array_set(&y->constant, (int64_t)i, values.items[i]);
    output(b, "Out", y);
}

static void build_shape(builder *b) {
    fluid_value *x = input(b, "Input");
    fluid_value *y = x ? constant_value(b, KEEL_INT32, KEEL_SHAPE(x->shape.rank)) : NULL;
    for (int axis = 0; y && axis < x->shape.rank; axis++) {
        int64_t size = x->shape.dim[axis];
        if (size < KEEL_BATCH) reject(b, "the size of %s is known only in a run", x->name);
        array_set(&y->constant, axis, size < 0 ? BATCH_SIZE : (double)size);
    }
    output(b, "Out", y);
}

/* ---- Random numbers ---- */

typedef enum distribution { UNIFORM, NORMAL, TRUNCATED_NORMAL } distribution;

typedef struct draw_settings {
    distribution kind;
    double start, scale;
    const char *key;
    bool is_initial; /* so the same whenever it runs */
} draw_settings;

/* A draw is cut off at two deviations by drawing again, so each run has a range of rounds. */
enum { ROUNDS_OF_A_RUN = 64 };

static double draw(distribution kind, random_stream stream, uint64_t round, uint64_t index) {
    if (kind == UNIFORM) return random_uniform(stream, round, index);
    double x = random_normal(stream, round, index);
    while (kind == TRUNCATED_NORMAL && fabs(x) > 2) x = random_normal(stream, ++round, index);
    return x;
}

static keel_status draw_all(host_call *call, keel_error *error) {
    (void)error;
    const draw_settings *s = call->settings;
    random_stream stream = random_stream_for(call->seed, s->key);
    uint64_t round = s->is_initial ? 0 : call->earlier_runs * ROUNDS_OF_A_RUN;
    for (int64_t i = 0, count = array_count(call->out); i < count; i++)
        array_set(call->out, i, s->start + s->scale * draw(s->kind, stream, round, (uint64_t)i));
    return KEEL_OK;
}

static void build_random(builder *b) {
    draw_settings s = {.kind = (distribution)(variant_of(b) & ~LIKE_BATCH),
                       .is_initial = output_is_persistable(b, "Out")};
    s.start = s.kind == UNIFORM ? number_attribute(b, "min", -1) : number_attribute(b, "mean", 0);
    s.scale =
        s.kind == UNIFORM ? number_attribute(b, "max", 1) - s.start : number_attribute(b, "std", 1);
    if (!isfinite(s.start + s.scale)) reject(b, "the distribution's numbers must be finite");
    (void)number_attribute(b, "diag_val", 1); /* it counts only with a diag_num */
    const char *name = output_name(b, "Out");
    s.key = arena_format(memory_of(b), "%s %.0f", name ? name : "", number_attribute(b, "seed", 0));
    fluid_value *y = host_value(b, dtype_attribute(b, "dtype", KEEL_FLOAT32), read_shape(b));
    add_host_step(b, (host_step){draw_all, &s, sizeof s, .out = &y, 1, .each_run = true});
    if (y) y->is_bulk = shape_elements(y->shape) != 1;
    output(b, "Out", y);
}

const fluid_op source_ops[] = {
    {"fill_constant", build_fill, 0},
    {"fill_constant_batch_size_like", build_fill, LIKE_BATCH},
    {"fill_zeros_like", build_fill_like, 0},
    {"fill_any_like", build_fill_like, 0},
    {"assign_value", build_values, 0},
    {"shape", build_shape, 0},
    {"uniform_random", build_random, UNIFORM},
    {"uniform_random_batch_size_like", build_random, UNIFORM | LIKE_BATCH},
    {"gaussian_random", build_random, NORMAL},
    {"gaussian_random_batch_size_like", build_random, NORMAL | LIKE_BATCH},
    {"truncated_gaussian_random", build_random, TRUNCATED_NORMAL},
    {0},
};
