#include "compile/program.h"

#include <string.h>

#include "compile/fuse.h"
#include "compile/narrow.h"
#include "compile/recompute.h"
#include "compile/space.h"

static keel_status lower_ancestors(lowering *l, const program_request *request) {
    const keel_graph *g = request->graph;
    keel_tensor **roots = ARENA_NEW(l->memory, keel_tensor *, request->output_count);
    if (!roots) return fail_memory(l->error);
    for (size_t i = 0; i < request->output_count; i++) roots[i] = request->outputs[i].tensor;
    const bool *needed = graph_ancestors(l->memory, g, roots, request->output_count);
    if (!needed) return fail_memory(l->error);
    for (size_t i = 0; i < request->input_count; i++)
        define_value(l, request->inputs[i].tensor, request->inputs[i].place);
    for (size_t i = 0; i < g->nodes.count; i++)
        if (needed[g->nodes.items[i]->out->id]) TRY(lower_node(l, g->nodes.items[i]));
    return KEEL_OK;
}

/* Returns the value that holds an output. It is computed in place unless it has a place already. */
static int deliver(lowering *l, const placed_tensor *output) {
    int id = value_of(l, output->tensor);
    if (output->place.area == AREA_SCRATCH) {
        l->values.items[id].kept = true;
        return id;
    }
    if (l->values.items[id].place.area == AREA_SCRATCH) {
        l->values.items[id].place = output->place;
        return id;
    }
    l->origin = output->tensor->node->origin;
    int copy = temporary_value(l, lowered_count(l, output->tensor));
    l->values.items[copy].place = output->place;
    primitive *p = emit_map(l, output->tensor, copy);
    finish_map(p, load_tensor(l, p, output->tensor));
    return copy;
}

static int buffer_of(program *p, place at) {
    if (at.area != AREA_STATE) return (int)at.area;
    size_t index = 0;
    while (index < p->states.count && strcmp(p->states.items[index], at.state) != 0) index++;
    if (index == p->states.count && !LIST_PUSH(&p->memory, &p->states, at.state))
        return AREA_SCRATCH;
    return AREA_STATE + (int)index;
}

static address address_of(program *p, const value *v) {
    address at = {buffer_of(p, v->place), v->place.offset};
    p->buffer_bytes[at.buffer] = max_i64(p->buffer_bytes[at.buffer], at.offset + v->bytes);
    return at;
}

/* A mistake in an op or a pass is caught here, before any device can write out of bounds. */
static keel_status assemble_launch(program *p, const lowering *l, const primitive *from,
                                   launch *to) {
    to->kernel = from->kernel;
    to->arguments = from->arguments;
    if (to->kernel == KERNEL_MAP) collapse_space(&to->arguments.map);
    to->footprint = kernel_footprint(to->kernel, &to->arguments);
    for (int slot = 0; slot < to->footprint.operand_count; slot++) {
        const value *v = &l->values.items[slot < from->slot_count ? from->values[slot] : 0];
        if (to->footprint.bytes[slot] > v->bytes)
            return fail(l->error, KEEL_EDEVICE,
                        "internal error: a kernel for %s would reach past its operand %d",
                        from->origin.op, slot);
        to->operands[slot] = address_of(p, v);
    }
    return KEEL_OK;
}

static const char *label_of(arena *a, origin from) {
    if (from.pass == PASS_UPDATE) return arena_format(a, "the update of %s", from.layer);
    return arena_format(a, "layer %s (%s), %s pass", from.layer ? from.layer : "without a name",
                        from.op, from.pass == PASS_FORWARD ? "forward" : "backward");
}

/* One launch for each primitive, with room for repeats, and with no offsets in scratch yet. */
static keel_status assemble(program *p, const lowering *l) {
    size_t most = (size_t)p->flow.most_steps;
    p->launch_count = l->primitives.count;
    p->launches = ARENA_NEW(&p->memory, launch, most);
    p->notes = ARENA_NEW(&p->memory, launch_note, most);
    p->labels = ARENA_NEW(&p->memory, const char *, most);
    p->buffer_bytes = ARENA_NEW(&p->memory, int64_t, AREA_STATE + l->values.count);
    bool *completed = ARENA_NEW(l->memory, bool, l->values.count);
    if (p->memory.failed || !completed) return fail_memory(l->error);
    for (size_t i = p->launch_count; i-- > 0;) {
        const primitive *from = l->primitives.items[i];
        TRY(assemble_launch(p, l, from, &p->launches[i]));
        const value *result = &l->values.items[from->values[0]];
        p->notes[i] = (launch_note){from->origin, completed[from->values[0]] ? 0 : result->bytes,
                                    result->sample_bytes, .repeats = false};
        p->labels[i] = label_of(&p->memory, from->origin);
        completed[from->values[0]] = true;
    }
    return KEEL_OK;
}

static keel_status compile(program *p, lowering *l, const program_request *request) {
    TRY(lowering_start(l, request->graph));
    TRY(lower_ancestors(l, request));
    p->output_count = request->output_count;
    p->outputs = ARENA_NEW(&p->memory, address, p->output_count);
    p->output_values = ARENA_NEW(&p->memory, int, p->output_count);
    int *outputs = ARENA_NEW(l->memory, int, p->output_count);
    for (size_t i = 0; outputs && i < p->output_count; i++)
        outputs[i] = deliver(l, &request->outputs[i]);
    int *numbers = ARENA_NEW(l->memory, int, l->values.count);
    if (!outputs || !numbers || l->memory->failed) return fail_memory(l->error);
    if (!request->no_fusion) TRY(fuse(l));
    TRY(narrow_values(l));
    TRY(flow_build(&p->flow, &p->memory, l, numbers));
    TRY(assemble(p, l));
    for (size_t i = 0; i < p->output_count; i++) {
        p->outputs[i] = address_of(p, &l->values.items[outputs[i]]);
        p->output_values[i] = numbers[outputs[i]];
    }
    return p->memory.failed ? fail_memory(l->error) : KEEL_OK;
}

/* ---- Arranging the launches ---- */

static void copy_launch(program *p, size_t to, size_t from) {
    if (to == from) return;
    p->launches[to] = p->launches[from];
    p->notes[to] = p->notes[from];
    p->labels[to] = p->labels[from];
}

static void remove_repeats(program *p) {
    size_t count = 0;
    for (size_t i = 0; i < p->launch_count; i++)
        if (!p->notes[i].repeats) copy_launch(p, count++, i);
    p->launch_count = count;
}

/* No step comes before its node's own place, so working from the end spoils none still to copy. */
static void insert_repeats(program *p, const agenda *order) {
    p->launch_count = (size_t)order->step_count;
    for (size_t step = p->launch_count; step-- > 0;)
        copy_launch(p, step, (size_t)order->steps[step]);
    for (int step = 0, next_node = 0; step < order->step_count; step++) {
        p->notes[step].repeats = order->steps[step] < next_node;
        next_node += !p->notes[step].repeats;
    }
}

static void adopt(program *p, const scratch_plan *plan) {
    remove_repeats(p);
    insert_repeats(p, &plan->agenda);
    for (int step = 0; step < plan->agenda.step_count; step++) {
        const flow_node *n = &p->flow.nodes[plan->agenda.steps[step]];
        for (int slot = 0; slot < n->slot_count; slot++)
            if (n->values[slot] != NOT_IN_SCRATCH)
                p->launches[step].operands[slot].offset = layout_operand(&plan->layout, step, slot);
    }
    for (size_t i = 0; i < p->output_count; i++)
        if (p->output_values[i] != NOT_IN_SCRATCH)
            p->outputs[i].offset = layout_output(&plan->layout, p->output_values[i]);
    /* A lucky plan must not make the least that was promised look wrong. */
    p->buffer_bytes[AREA_SCRATCH] = max_i64(plan->bytes, p->least_scratch);
    p->recomputation = (double)(plan->agenda.cost - p->ample_cost) / (double)p->ample_cost;
}

static keel_status fit_first(program *p, arena *scratch, keel_error *error) {
    scratch_plan ample, least;
    TRY(plan_scratch(&ample, scratch, &p->flow, INT64_MAX, error));
    least = ample;
    if (p->flow.turn > 0) TRY(plan_scratch(&least, scratch, &p->flow, 0, error));
    p->ample_scratch = ample.bytes;
    p->least_scratch = least.bytes;
    p->ample_cost = max_i64(ample.agenda.cost, 1);
    adopt(p, &ample);
    return KEEL_OK;
}

keel_status program_compile(program *p, const program_request *request, keel_error *error) {
    *p = (program){0};
    arena scratch = {0};
    lowering l = {
        .memory = &scratch, .samples = request->samples, .seed = request->seed, .error = error};
    keel_status status = compile(p, &l, request);
    if (status == KEEL_OK) status = fit_first(p, &scratch, error);
    p->compiling_bytes = scratch.bytes;
    arena_free(&scratch);
    return status;
}

keel_status program_fit(program *p, int64_t room, keel_error *error) {
    arena scratch = {0};
    scratch_plan plan;
    keel_status status = plan_scratch(&plan, &scratch, &p->flow, room, error);
    if (status == KEEL_OK) adopt(p, &plan);
    arena_free(&scratch);
    return status;
}

void program_free(program *p) {
    arena_free(&p->memory);
}
