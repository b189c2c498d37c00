#include "fluid/values.h"

#include <inttypes.h>
#include <string.h>

#include "fluid/builder_parts.h"
#include "ops/ops.h"

fluid_value *new_value(builder *b, stage when, keel_dtype dtype, keel_shape shape) {
    fluid_value *v = has_failed(b) ? NULL : ARENA_NEW(memory_of(b), fluid_value, 1);
    if (!v) return NULL;
    *v = (fluid_value){.stage = when,
                       .dtype = dtype,
                       .shape = shape,
                       .id = b->plan->value_count++,
                       .order = PLAIN_ORDER};
    return v;
}

static const char *name_of(const fluid_value *v) {
    return v->name ? v->name : "a result";
}

bool has_any_rows(const fluid_value *v) {
    return v->shape.rank > 0 && v->shape.dim[0] == ANY_ROWS;
}

keel_shape open_shape(const fluid_value *v) {
    keel_shape shape = v->shape;
    if (has_any_rows(v)) shape.dim[0] = KEEL_BATCH;
    return shape;
}

fluid_value *source_of(fluid_value *v) {
    return v->stage == STAGE_DEVICE ? v->source : v;
}

void run_as_training(builder *b) {
    b->plan->trains = true;
}

/* ---- Orders of axes ---- */

axis_order order_with_last(int rank, int axis) {
    axis_order order = PLAIN_ORDER;
    for (int i = axis; i < rank; i++) order.axis[i] = i + 1 < rank ? i + 1 : axis;
    return order;
}

int place_in(axis_order order, int axis) {
    int at = 0;
    while (at + 1 < KEEL_MAX_RANK && order.axis[at] != axis) at++;
    return at;
}

keel_tensor *reorder(keel_graph *g, keel_tensor *x, axis_order from, axis_order to) {
    if (!x) return NULL;
    keel_shape shape = x->shape;
    int picks[KEEL_MAX_RANK], last = -1;
    bool moves = false;
    for (int i = 0; i < shape.rank; i++) {
        picks[i] = place_in(from, to.axis[i]);
        shape.dim[i] = x->shape.dim[picks[i]];
        if (shape.dim[i] == 1) continue;
        moves |= picks[i] < last;
        last = picks[i];
    }
    if (moves) return keel_transpose(g, x, picks, (size_t)shape.rank);
    return shape_equal(shape, x->shape) ? x : op_reshape(g, x, shape);
}

/* ---- To the device ---- */

static bool mentions_batch(const fluid_value *v) {
    if (v->stage != STAGE_CONSTANT || dtype_is_float(v->dtype)) return false;
    for (int64_t i = 0; i < array_count(&v->constant); i++)
        if (array_get(&v->constant, i) == BATCH_SIZE) return true;
    return false;
}

static void reject_batch_size(builder *b, const fluid_value *v) {
    if (mentions_batch(v)) reject(b, "%s depends on the size of the batch", name_of(v));
}

static bool is_uniform(const keel_array *a) {
    size_t size = dtype_bytes(a->dtype);
    return memcmp(a->data, (const char *)a->data + size, array_bytes(a) - size) == 0;
}

static bool can_be_state(const fluid_value *v) {
    return v->is_stored && v->dtype == KEEL_FLOAT32 && !has_any_rows(v);
}

/* The shape alone decides the layout, so that all programs agree on it. */
keel_tensor *stored_tensor(builder *b, fluid_value *v, state_role role) {
    if (!v) return NULL;
    if (!can_be_state(v))
        return reject(b, "%s must be a persistable float32 variable that no earlier op writes",
                      name_of(v));
    if (v->tensor) return v->tensor;
    const state_spec *held = b->request->store ? store_find(b->request->store, v->name) : NULL;
    bool is_filter = v->shape.rank == 4;
    v->order = is_filter ? FILTER_ORDER : PLAIN_ORDER;
    v->tensor =
        op_state(graph_of(b), (state_spec){.name = v->name,
                                           .role = held ? held->role : role,
                                           .layout = is_filter ? LAYOUT_FILTER : LAYOUT_PLAIN,
                                           .shape = v->shape});
    return v->tensor;
}

static keel_tensor *sent_tensor(builder *b, fluid_value *v) {
    keel_graph *g = graph_of(b);
    reject_batch_size(b, v);
    if (v->stage == STAGE_CONSTANT && is_uniform(&v->constant)) {
        keel_tensor *number = keel_constant(g, (float)array_get(&v->constant, 0));
        if (shape_elements(v->shape) > 1) return op_broadcast(g, number, v->shape);
        return v->shape.rank == 0 ? number : op_reshape(g, number, v->shape);
    }
    need_on_host(b, v);
    keel_tensor *x = op_input(g, v->name ? v->name : g->scope.layer, v->shape);
    (void)LIST_PUSH(memory_of(b), &b->plan->sent, (crossing){v, x});
    return x;
}

bool move_to_device(builder *b, fluid_value *v) {
    if (!v || has_failed(b)) return false;
    if (v->tensor) return true;
    if (has_any_rows(v))
        reject(b, "%s is ragged (it has a LoD), which this op does not support", name_of(v));
    else if (v->stage == STAGE_AFTER)
        reject(b, "%s is worked out after the network, so this op cannot read it", name_of(v));
    else
        v->tensor = can_be_state(v) ? stored_tensor(b, v, STATE_WEIGHT) : sent_tensor(b, v);
    return !has_failed(b);
}

keel_tensor *tensor_in(builder *b, fluid_value *v, axis_order order) {
    return move_to_device(b, v) ? reorder(graph_of(b), v->tensor, v->order, order) : NULL;
}

keel_tensor *tensor_of(builder *b, fluid_value *v) {
    return tensor_in(b, v, PLAIN_ORDER);
}

fluid_value *value_in(builder *b, keel_tensor *x, axis_order order, keel_dtype dtype) {
    fluid_value *v = x ? new_value(b, STAGE_DEVICE, dtype, x->shape) : NULL;
    if (!v) return NULL;
    for (int i = 0; i < x->shape.rank; i++) {
        v->shape.dim[order.axis[i]] = x->shape.dim[i];
        v->order.axis[i] = order.axis[i];
    }
    v->tensor = x;
    return v;
}

fluid_value *value_of_tensor(builder *b, keel_tensor *x) {
    return value_in(b, x, PLAIN_ORDER, KEEL_FLOAT32);
}

fluid_value *without_gradient(builder *b, fluid_value *v) {
    if (!v) return NULL;
    if (v->stage != STAGE_DEVICE && !(v->is_stored && v->is_bulk && can_be_state(v))) return v;
    if (!move_to_device(b, v)) return NULL;
    fluid_value *held = value_in(b, op_stop_gradient(graph_of(b), v->tensor), v->order, v->dtype);
    if (held) held->source = v->source;
    return held;
}

/* ---- To the host ---- */

static void receive(builder *b, fluid_value *v) {
    for (size_t i = 0; i < b->plan->received.count; i++)
        if (b->plan->received.items[i].value == v) return;
    if (shape_batch_axis(v->shape) > 0)
        reject(b, "%s is %s, and its batch axis must come first", name_of(v),
               show_shape(v->shape).text);
    (void)LIST_PUSH(memory_of(b), &b->plan->received, (crossing){v, tensor_of(b, v)});
}

void need_on_host(builder *b, fluid_value *v) {
    if (!v) return;
    reject_batch_size(b, v);
    if (v->stage == STAGE_DEVICE) receive(b, v);
    if (v->is_stored) (void)LIST_PUSH(memory_of(b), &b->plan->loaded, v);
}

bool belongs_on_host(fluid_value *const *values, size_t count) {
    bool is_small = true;
    for (size_t i = 0; i < count; i++) {
        if (values[i]->stage == STAGE_AFTER || has_any_rows(values[i])) return true;
        is_small &= values[i]->stage != STAGE_DEVICE && !values[i]->is_bulk;
    }
    return is_small;
}

fluid_value *host_value(builder *b, keel_dtype dtype, keel_shape shape) {
    fluid_value *v = new_value(b, STAGE_BEFORE, dtype, shape);
    const char *problem = v ? shape_problem(open_shape(v)) : NULL;
    return problem ? reject(b, "the shape %s %s", show_shape(open_shape(v)).text, problem) : v;
}

fluid_value *ragged_value(builder *b, keel_dtype dtype, int64_t columns) {
    fluid_value *v = host_value(b, dtype, KEEL_SHAPE(ANY_ROWS, columns));
    if (v) v->ragged = true;
    return v;
}

fluid_value *host_result(builder *b, fluid_value *const *values, size_t count, keel_dtype dtype,
                         keel_shape shape) {
    for (size_t i = 0; i < count; i++) {
        if (!has_any_rows(values[i])) continue;
        if (shape.rank == 0 || shape.dim[0] != KEEL_BATCH)
            return reject(b, "%s is ragged (it has a LoD), so its rows must stay as they are",
                          name_of(values[i]));
        shape.dim[0] = ANY_ROWS;
        fluid_value *v = host_value(b, dtype, shape);
        if (v) v->ragged = values[i]->ragged;
        return v;
    }
    return host_value(b, dtype, shape);
}

keel_status take_rows(host_call *call, keel_error *error) {
    keel_array *out = call->out;
    if (out->data) return KEEL_OK;
    const keel_array *like = call->in;
    for (size_t i = call->in_count; i-- > 0;)
        if (call->in[i].offset_count > 0) like = &call->in[i];
    out->shape.dim[0] = like->shape.dim[0];
    out->offsets = like->offsets;
    out->offset_count = like->offset_count;
    return array_allocate(call->memory, out, error);
}

fluid_value *constant_value(builder *b, keel_dtype dtype, keel_shape shape) {
    fluid_value *v = host_value(b, dtype, shape);
    if (!v) return NULL;
    if (shape_batch_axis(shape) >= 0) return reject(b, "a constant cannot have a batch axis");
    v->stage = STAGE_CONSTANT;
    v->constant = (keel_array){.dtype = dtype, .shape = shape};
    return array_allocate(memory_of(b), &v->constant, NULL) == KEEL_OK ? v : NULL;
}

fluid_value *number_value(builder *b, double number) {
    fluid_value *v = constant_value(b, KEEL_FLOAT32, (keel_shape){0});
    if (v) array_set(&v->constant, 0, number);
    return v;
}

/* ---- Indices ---- */

typedef struct index_check {
    const char *name;
    int64_t limit;
    double spared;
} index_check;

static keel_status check_indices(host_call *call, keel_error *error) {
    const index_check *c = call->settings;
    const keel_array *a = call->in;
    for (int64_t i = 0, count = array_count(a); i < count; i++) {
        double index = array_get(a, i);
        if (!(index >= 0 && index < (double)c->limit) && index != c->spared)
            return fail(error, KEEL_EINPUT,
                        "%s holds %.0f in row %" PRId64 ", and 0 to %" PRId64 " are allowed",
                        c->name, index, i / shape_span(a->shape, 1, a->shape.rank), c->limit - 1);
    }
    return KEEL_OK;
}

void expect_indices(builder *b, fluid_value *v, int64_t limit, double spared) {
    if (!v) return;
    if (dtype_is_float(v->dtype))
        reject(b, "%s is %s, and must hold integers", name_of(v), dtype_name(v->dtype));
    v = source_of(v);
    if (!v) return;
    index_check check = {name_of(v), limit, spared};
    add_host_step(b, (host_step){check_indices, &check, sizeof check, .in = &v, .in_count = 1});
}
