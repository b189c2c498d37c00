/* Building ops one at a time, and following the variables that they read and write. */
#include <string.h>

#include "fluid/builder_parts.h"
#include "fluid/values.h"

keel_graph *graph_of(builder *b) {
    return b->plan->graph;
}

arena *memory_of(builder *b) {
    return &b->plan->graph->memory;
}

int variant_of(const builder *b) {
    return b->row->variant;
}

bool has_failed(const builder *b) {
    return b->scratch.failed || !graph_usable(b->plan->graph);
}

void *reject(builder *b, const char *format, ...) {
    keel_error cause;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(&cause, KEEL_EINPUT, format, arguments);
    va_end(arguments);
    return graph_reject(graph_of(b), "%s", cause.message);
}

/* ---- Variables ---- */

bool is_persistable(const paddle_program *p, const char *name) {
    const paddle_var *var = paddle_find_var(p, name);
    return var && var->persistable;
}

static fluid_value *stored_value(builder *b, const paddle_var *var) {
    keel_dtype dtype = (keel_dtype)var->element;
    if (var->kind != PADDLE_LOD_TENSOR || dtype_bytes(dtype) == 0)
        return reject(b, "the variable \"%s\" is of the type %s, which is not supported", var->name,
                      paddle_type_name(var->kind == PADDLE_LOD_TENSOR ? var->element : var->kind));
    keel_shape shape = var->shape;
    bool is_open = shape_batch_axis(shape) >= 0;
    if (shape_problem(shape) || shape_batch_axis(shape) > 0)
        return reject(b, "the persistable variable \"%s\" cannot have the shape %s", var->name,
                      show_shape(shape).text);
    if (is_open) shape.dim[0] = ANY_ROWS;
    fluid_value *v = new_value(b, STAGE_BEFORE, dtype, shape);
    if (!v) return NULL;
    v->name = arena_text(memory_of(b), var->name);
    v->is_stored = true;
    v->is_bulk = !is_open && (shape_elements(shape) > 1 || names_find(&b->trained, var->name));
    return names_put(&b->scratch, &b->variables, var->name, v) ? v : NULL;
}

static void *reject_unknown(builder *b, const char *name) {
    const paddle_program *p = b->request->program;
    for (size_t i = 0; i < p->ops.count && p->ops.items[i] != b->op; i++) {
        const paddle_op *op = p->ops.items[i];
        for (size_t s = 0; s < op->outputs.count && !op_is_marker(op); s++) {
            const paddle_slot *slot = &op->outputs.items[s];
            if (slot->vars.count > 0 && strcmp(slot->vars.items[0], name) == 0)
                return reject(b, "\"%s\" is the output %s of %s, which is not supported", name,
                              slot->name, op->type);
        }
    }
    if (paddle_find_var(p, name)) return reject(b, "the variable \"%s\" needs a feed", name);
    return reject(b, "the program has no variable \"%s\"", name);
}

fluid_value *variable_value(builder *b, const char *name) {
    if (has_failed(b)) return NULL;
    fluid_value *v = names_find(&b->variables, name);
    if (v) return v;
    const paddle_var *var = paddle_find_var(b->request->program, name);
    return var && var->persistable ? stored_value(b, var) : reject_unknown(b, name);
}

size_t input_count(const builder *b, const char *slot) {
    const paddle_slot *found = paddle_find_slot(&b->op->inputs, slot);
    return found ? found->vars.count : 0;
}

size_t output_count(const builder *b, const char *slot) {
    const paddle_slot *found = paddle_find_slot(&b->op->outputs, slot);
    return found ? found->vars.count : 0;
}

static const char *input_name(builder *b, const char *slot, size_t index) {
    const paddle_slot *found = paddle_find_slot(&b->op->inputs, slot);
    if (!found || index >= found->vars.count) return reject(b, "the input %s is missing", slot);
    b->asked_slots[found - b->op->inputs.items] = true;
    return found->vars.items[index];
}

fluid_value *input_at(builder *b, const char *slot, size_t index) {
    const char *name = input_name(b, slot, index);
    /* The update runs last, so this op would see the old value where Paddle shows it the new. */
    if (name && names_find(&b->updated, name))
        return reject(b, "it reads %s after its update, which is not supported", name);
    return name ? variable_value(b, name) : NULL;
}

fluid_value *updated_input(builder *b, const char *slot) {
    const char *name = input_name(b, slot, 0);
    fluid_value *v = name ? variable_value(b, name) : NULL;
    if (!v) return NULL;
    if (!v->is_stored || strcmp(v->name, name) != 0)
        return reject(
            b, "it changes %s, which must be persistable, and not written by an earlier op", name);
    return names_put(&b->scratch, &b->updated, name, v) ? v : NULL;
}

fluid_value *input(builder *b, const char *slot) {
    return input_at(b, slot, 0);
}

fluid_value *optional_input(builder *b, const char *slot) {
    return input_count(b, slot) > 0 ? input(b, slot) : NULL;
}

const char *output_name(const builder *b, const char *slot) {
    return paddle_output(b->op, slot);
}

bool output_is_persistable(const builder *b, const char *slot) {
    const char *name = output_name(b, slot);
    return name && is_persistable(b->request->program, name);
}

static void note_write(builder *b, const char *name, fluid_value *v) {
    fluid_plan *plan = b->plan;
    size_t at = 0;
    while (at < plan->writes.count && strcmp(plan->writes.items[at].name, name) != 0) at++;
    if (at < plan->writes.count)
        plan->writes.items[at].value = v;
    else
        (void)LIST_PUSH(memory_of(b), &plan->writes,
                        (named_value){arena_text(memory_of(b), name), v});
}

void output_at(builder *b, const char *slot, size_t index, fluid_value *value) {
    const paddle_slot *found = paddle_find_slot(&b->op->outputs, slot);
    if (!value || has_failed(b) || !found || index >= found->vars.count) return;
    const char *name = found->vars.items[index];
    const paddle_var *var = paddle_find_var(b->request->program, name);
    if (var && var->stop_gradient && !var->persistable) value = without_gradient(b, value);
    if (!value) return;
    if (!value->name) value->name = arena_text(memory_of(b), name);
    if (var && var->persistable) note_write(b, name, value);
    (void)names_put(&b->scratch, &b->variables, name, value);
}

void output(builder *b, const char *slot, fluid_value *value) {
    output_at(b, slot, 0, value);
}

/* ---- Ops ---- */

/* Fluid names a layer's results LAYER.tmp_0, and so on. */
static const char *layer_of(builder *b, const paddle_op *op) {
    const char *name = op->outputs.count > 0 ? paddle_output(op, op->outputs.items[0].name) : NULL;
    static const char *const main_slots[] = {"Param", "Loss", "Output", "Out", "Y"};
    for (size_t i = 0; i < COUNT(main_slots); i++) {
        const char *found = (i == 0 ? paddle_input : paddle_output)(op, main_slots[i]);
        if (found) name = found;
    }
    if (!name) name = op->type;
    const char *end = strstr(name, ".tmp_"), *line = paddle_string(op, "origin", "");
    return arena_format(memory_of(b), "%.*s%s%s", (int)(end ? (size_t)(end - name) : strlen(name)),
                        name, *line ? " at " : "", line);
}

void build_op(builder *b, const paddle_op *op) {
    if (has_failed(b) || op_is_marker(op)) return;
    keel_graph *g = graph_of(b);
    g->scope = (origin){layer_of(b, op), arena_text(memory_of(b), op->type), PASS_FORWARD};
    b->op = op;
    b->row = find_op(op->type);
    b->asked_attributes = ARENA_NEW(&b->scratch, bool, op->attrs.count);
    b->asked_slots = ARENA_NEW(&b->scratch, bool, op->inputs.count);
    if (!b->row)
        reject(b, "the op %s is not supported", op->type);
    else if (!has_failed(b))
        b->row->build(b);
    if (!has_failed(b)) reject_what_was_not_asked(b);
    b->op = NULL;
    g->scope = (origin){0};
}

fluid_value *bind_feed(builder *b, const keel_array *feed) {
    if (dtype_bytes(feed->dtype) == 0)
        return reject(b, "the variable \"%s\" is of the type %s, which is not supported",
                      feed->name, dtype_name(feed->dtype));
    fluid_value *v = host_value(b, feed->dtype, feed->shape);
    if (!v) return NULL;
    if (names_find(&b->variables, feed->name)) reject(b, "\"%s\" is fed twice", feed->name);
    v->name = arena_text(memory_of(b), feed->name);
    v->ragged = feed->offset_count > 0;
    v->is_bulk = !has_any_rows(v) && shape_elements(v->shape) != 1;
    return names_put(&b->scratch, &b->variables, feed->name, v) ? v : NULL;
}

keel_status builder_start(builder *b, fluid_plan *plan, const plan_request *request,
                          keel_error *error) {
    *b = (builder){.request = request, .plan = plan};
    plan->graph = keel_graph_create();
    if (!plan->graph) return fail_memory(error);
    plan->feeds = ARENA_NEW(memory_of(b), fluid_value *, request->feed_count);
    for (size_t i = 0; plan->feeds && i < request->feed_count; i++)
        plan->feeds[i] = bind_feed(b, &request->feeds[i]);
    for (size_t i = 0; i < request->program->ops.count; i++) {
        paddle_op *op = request->program->ops.items[i];
        if (op_is_update(op))
            (void)names_put(&b->scratch, &b->trained, paddle_input(op, "Param"), op);
    }
    return KEEL_OK;
}

keel_status builder_finish(builder *b, keel_error *error) {
    bool lacked_memory = b->scratch.failed;
    arena_free(&b->scratch);
    return lacked_memory ? fail_memory(error) : keel_graph_check(b->plan->graph, error);
}
