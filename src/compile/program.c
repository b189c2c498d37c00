#include "compile/program.h"

#include <string.h>

#include "compile/fuse.h"
#include "compile/offsets.h"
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

static keel_status assemble(program *p, const lowering *l, const int *outputs,
                            size_t output_count) {
    p->launch_count = l->primitives.count;
    p->launches = ARENA_NEW(&p->memory, launch, p->launch_count);
    p->notes = ARENA_NEW(&p->memory, launch_note, p->launch_count);
    p->labels = ARENA_NEW(&p->memory, const char *, p->launch_count);
    p->outputs = ARENA_NEW(&p->memory, address, output_count);
    p->buffer_bytes = ARENA_NEW(&p->memory, int64_t, AREA_STATE + l->values.count);
    bool *completed = ARENA_NEW(l->memory, bool, l->values.count);
    if (p->memory.failed || !completed) return fail_memory(l->error);
    for (size_t i = p->launch_count; i-- > 0;) {
        const primitive *from = l->primitives.items[i];
        TRY(assemble_launch(p, l, from, &p->launches[i]));
        const value *result = &l->values.items[from->values[0]];
        p->notes[i] = (launch_note){from->origin, completed[from->values[0]] ? 0 : result->bytes,
                                    result->sample_bytes};
        p->labels[i] = label_of(&p->memory, from->origin);
        completed[from->values[0]] = true;
    }
    for (size_t i = 0; i < output_count; i++)
        p->outputs[i] = address_of(p, &l->values.items[outputs[i]]);
    return p->memory.failed ? fail_memory(l->error) : KEEL_OK;
}

static keel_status compile(program *p, lowering *l, const program_request *request) {
    TRY(lowering_start(l, request->graph));
    TRY(lower_ancestors(l, request));
    int *outputs = ARENA_NEW(l->memory, int, request->output_count);
    for (size_t i = 0; outputs && i < request->output_count; i++)
        outputs[i] = deliver(l, &request->outputs[i]);
    if (!outputs || l->memory->failed) return fail_memory(l->error);
    if (!request->no_fusion) TRY(fuse(l));
    TRY(plan_offsets(l));
    return assemble(p, l, outputs, request->output_count);
}

keel_status program_compile(program *p, const program_request *request, keel_error *error) {
    *p = (program){0};
    arena scratch = {0};
    lowering l = {
        .memory = &scratch, .samples = request->samples, .seed = request->seed, .error = error};
    keel_status status = compile(p, &l, request);
    arena_free(&scratch);
    return status;
}

void program_free(program *p) {
    arena_free(&p->memory);
}
