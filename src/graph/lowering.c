#include "graph/lowering.h"

#include <inttypes.h>
#include <string.h>

void lowering_reject(lowering *l, keel_status status, const char *format, ...) {
    if (l->status != KEEL_OK) return;
    l->status = status;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(l->error, status, format, arguments);
    va_end(arguments);
}

static void reject_size(lowering *l, int64_t elements) {
    lowering_reject(l, KEEL_EMEMORY,
                    "%s (%s) needs a tensor of %" PRId64 " elements for a group of %" PRId64
                    " samples, and the most is 2^31 - 1; use a smaller group",
                    l->origin.layer ? l->origin.layer : "the graph", l->origin.op, elements,
                    l->samples);
}

keel_status lowering_start(lowering *l, const keel_graph *g) {
    l->value_ids = ARENA_NEW(l->memory, int, tensor_count(g));
    if (!l->value_ids || !LIST_PUSH(l->memory, &l->values, (value){0}))
        return fail_memory(l->error);
    return KEEL_OK;
}

/* Gives the tensor a new value. Fusion will move this into what makes the old one. */
static void round_result(lowering *l, const keel_tensor *x) {
    int exact = value_of(l, x);
    if (l->values.items[exact].fits_bf16) return;
    int rounded = define_value(l, x, (place){0});
    l->values.items[rounded].fits_bf16 = true;
    primitive *p = emit_map(l, x, rounded);
    term t = {OP_ROUND, .argument = {add_load(p, p->arguments.map.output, exact)}};
    finish_map(p, add_term(expression_of(p), t));
}

keel_status lower_node(lowering *l, const node *n) {
    l->origin = n->origin;
    int64_t elements = resolve_count(shape_elements(n->out->shape), l->samples);
    if (elements > MAX_ELEMENTS)
        reject_size(l, elements);
    else if (value_of(l, n->out) == 0)
        n->op->lower(l, n);
    if (n->out->rounded && l->status == KEEL_OK) round_result(l, n->out);
    return l->memory->failed ? fail_memory(l->error) : l->status;
}

keel_shape lowered_shape(const lowering *l, const keel_tensor *x) {
    return resolve_shape(x->shape, l->samples);
}

int lowered_span(const lowering *l, const keel_tensor *x, int first, int end) {
    return (int)shape_span(lowered_shape(l, x), first, end);
}

int lowered_count(const lowering *l, const keel_tensor *x) {
    return lowered_span(l, x, 0, x->shape.rank);
}

static int add_value(lowering *l, value v) {
    return LIST_PUSH(l->memory, &l->values, v) ? (int)l->values.count - 1 : 0;
}

int value_of(const lowering *l, const keel_tensor *x) {
    return l->value_ids[x->id];
}

int define_value(lowering *l, const keel_tensor *x, place at) {
    value v = {.bytes = shape_elements(lowered_shape(l, x)) * (int64_t)type_bytes(x->type),
               .place = at};
    if (shape_batch_axis(x->shape) == 0) v.sample_bytes = v.bytes / l->samples;
    return l->value_ids[x->id] = add_value(l, v);
}

void share_value(lowering *l, const keel_tensor *x, int existing) {
    l->value_ids[x->id] = existing;
}

int temporary_value(lowering *l, int64_t floats) {
    if (floats > MAX_ELEMENTS) reject_size(l, floats);
    return add_value(l, (value){.bytes = floats * (int64_t)sizeof(float)});
}

int control_value(lowering *l) {
    return add_value(l, (value){.bytes = sizeof(step_control), .place.area = AREA_CONTROL});
}

primitive *emit(lowering *l, kernel_id kernel, const int *values, int count) {
    primitive *p = ARENA_NEW(l->memory, primitive, 1);
    if (!p || !LIST_PUSH(l->memory, &l->primitives, p)) p = &l->stand_in;
    memset(p, 0, sizeof *p);
    p->kernel = kernel;
    p->origin = l->origin;
    p->slot_count = count;
    memcpy(p->values, values, (size_t)count * sizeof *values);
    return p;
}

primitive *emit_map(lowering *l, const keel_tensor *x, int output) {
    primitive *p = emit(l, KERNEL_MAP, &output, 1);
    set_space(&p->arguments.map.body, lowered_shape(l, x));
    p->arguments.map.output = whole_view(&p->arguments.map.body);
    return p;
}

int load_tensor(const lowering *l, primitive *p, const keel_tensor *x) {
    return add_load(p, dense_view(x->type, lowered_shape(l, x)), value_of(l, x));
}

void finish_map(primitive *p, int result) {
    p->arguments.map.body.results[0] = result;
    p->arguments.map.body.result_count = 1;
}

int chain_value(lowering *l, merge_arguments merge, int output) {
    if (merge.chains == 1) return output;
    return temporary_value(l, (int64_t)merge.chains * merge.width *
                                  (merge.kind == REDUCE_MOMENTS ? 2 : 1));
}

void emit_merge(lowering *l, merge_arguments merge, int chains, int output) {
    if (merge.chains > 1)
        emit(l, KERNEL_MERGE, (int[]){output, chains}, 2)->arguments.merge = merge;
}
