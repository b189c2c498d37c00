#include "support/oracle/twin.h"

#include <stdlib.h>
#include <string.h>

#include "support/testing.h"

typedef struct value_range {
    const char *name;
    keel_type type;
    bool whole;
    double low, high;
} value_range;

static const value_range ranges[] = {
    {"", KEEL_F32, false, -1, 1},
    {"positive", KEEL_F32, false, 0.25, 2},
    {"negative", KEEL_F32, false, -2, -0.25},
    {"wide", KEEL_F32, false, -10, 10},
    {"huge", KEEL_F32, false, -1e4, 1e4},
    {"offset", KEEL_F32, false, 999, 1001},
    {"ties", KEEL_F32, true, -2, 2},
    {"u8", KEEL_U8, true, 0, 255},
    {"i32", KEEL_I32, true, -2e9, 2e9},
    {"labels", KEEL_I32, true, 0, 0}, /* below the first operand's last dimension */
};

static void *allocate(arena *a, size_t count, size_t size) {
    void *memory = arena_array(a, count, size);
    if (!memory) FAIL_TEST("no memory for the oracle");
    return memory;
}

void twin_graph_begin_pass(twin_graph *t, bool training) {
    keel_graph_destroy(t->g);
    arena_free(&t->passing);
    tape_clear();
    t->g = keel_graph_create();
    t->training = training;
    t->operand_count = 0;
}

void twin_graph_free(twin_graph *t) {
    keel_graph_destroy(t->g);
    arena_free(&t->passing);
    arena_free(&t->lasting);
}

keel_shape parse_shape(const char *text) {
    keel_shape shape = {0};
    for (char *end = NULL; *text && strchr("N?-0123456789", *text); text = end + (*end == 'x')) {
        int64_t size = strtol(text, &end, 10);
        if (*end == '?') {
            size = KEEL_REST;
            end++;
        } else if (*end == 'N') {
            size = end == text ? KEEL_BATCH : -size;
            end++;
        }
        assert_true(shape.rank < KEEL_MAX_RANK);
        shape.dim[shape.rank++] = size;
    }
    return shape;
}

keel_shape with_samples(keel_shape shape, int64_t samples) {
    for (int i = 0; i < shape.rank; i++)
        if (shape.dim[i] < 0) shape.dim[i] *= -samples;
    return shape;
}

real *new_reals(twin_graph *t, size_t count) {
    return allocate(&t->passing, count, sizeof(real));
}

twin twin_result(twin_graph *t, keel_tensor *tensor, keel_shape shape) {
    size_t count = 1;
    for (int i = 0; i < shape.rank; i++) count *= (size_t)shape.dim[i];
    return (twin){tensor, shape, count, .at = new_reals(t, count)};
}

twin permuted(twin_graph *t, twin x, const int *order) {
    keel_shape shape = x.shape;
    size_t strides[KEEL_MAX_RANK] = {0}, stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        shape.dim[axis] = x.shape.dim[order[axis]];
        strides[axis] = stride;
        stride *= (size_t)x.shape.dim[axis];
    }
    twin y = twin_result(t, NULL, shape);
    for (size_t i = 0; i < y.count; i++) {
        size_t rest = i, source = 0;
        for (int axis = shape.rank - 1; axis >= 0; axis--) {
            source += rest % (size_t)shape.dim[axis] * strides[order[axis]];
            rest /= (size_t)shape.dim[axis];
        }
        y.at[i] = x.at[source];
    }
    return y;
}

twin second_operand(const twin_graph *t, const op_step *s, twin first) {
    return s->twice ? first : t->operands[s->with_first ? 0 : 1];
}

static value_range find_range(const twin_graph *t, const char *description) {
    value_range range = ranges[0];
    for (size_t i = 1; i < COUNT(ranges); i++)
        if (strstr(description, ranges[i].name)) range = ranges[i];
    const keel_shape *scores = &t->operands[0].shape;
    if (strcmp(range.name, "labels") == 0 && scores->rank > 0)
        range.high = (double)scores->dim[scores->rank - 1] - 1;
    return range;
}

static void choose_values(twin_graph *t, variable *v, const char *description) {
    value_range range = find_range(t, description);
    const char *listed = strchr(description, '='), *next = "";
    v->type = range.type;
    v->values = allocate(&t->lasting, v->leaves.count, sizeof(double));
    for (size_t i = 0; i < v->leaves.count; i++) {
        if (listed) {
            char *end = NULL;
            v->values[i] = strtof(*next ? next : listed + 1, &end);
            next = end;
        } else if (range.whole) {
            v->values[i] = roll_int(&t->dice, (int)range.low, (int)range.high);
        } else {
            v->values[i] = roll_float(&t->dice, range.low, range.high);
        }
    }
}

static variable *find_or_add(twin_graph *t, const char *name) {
    for (size_t i = 0; i < t->variable_count; i++)
        if (strcmp(t->variables[i].name, name) == 0) return &t->variables[i];
    assert_true(t->variable_count < MAX_VARIABLES);
    variable *v = &t->variables[t->variable_count++];
    v->name = arena_text(&t->lasting, name);
    return v;
}

static variable *declare(twin_graph *t, const char *name, variable_kind kind, keel_shape shape,
                         const char *description) {
    variable *v = find_or_add(t, name);
    v->kind = kind;
    v->leaves = twin_result(t, NULL, with_samples(shape, t->samples));
    if (!v->values) choose_values(t, v, description);
    /* Integers are rounded to binary32 on their way in. */
    for (size_t i = 0; i < v->leaves.count; i++)
        v->leaves.at[i] = real_exact(v->type == KEEL_F32 ? v->values[i] : (float)v->values[i]);
    return v;
}

twin twin_operand(twin_graph *t, const char *name, const char *description) {
    keel_shape shape = parse_shape(description);
    variable_kind kind = strstr(description, "constant") ? VARIABLE_CONSTANT
                         : shape.dim[0] < 0              ? VARIABLE_INPUT
                                                         : VARIABLE_PARAMETER;
    variable *v = declare(t, name, kind, shape, description);
    v->leaves.tensor = kind == VARIABLE_CONSTANT ? keel_constant(t->g, (float)v->values[0])
                       : kind == VARIABLE_INPUT  ? keel_input(t->g, name, v->type, shape)
                                                : keel_parameter(t->g, name, shape, (keel_init){0});
    return v->leaves;
}

variable *twin_state(twin_graph *t, const char *suffix, variable_kind kind, keel_shape shape,
                     const char *range) {
    return declare(t, arena_format(&t->passing, "%s.%s", t->layer, suffix), kind, shape, range);
}
