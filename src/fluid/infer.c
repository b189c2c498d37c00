/* The rules that build a program are the only ones there are, and they need numbers. So it is built
 * twice, with different numbers for the open sizes, and a size that then differs is open too. */
#include "fluid/infer.h"

#include "base/json_build.h"
#include "fluid/builder_parts.h"
#include "fluid/values.h"

typedef struct guess {
    int64_t first_axis, other_axes;
} guess;

/* They have many factors, so that what divides in a run is likely to divide here. */
static const guess usual_guesses[2] = {{12, 64}, {24, 96}};

static json_t *describe(const fluid_value *v) {
    json_t *shape = json_array();
    keel_shape open = open_shape(v);
    for (int axis = 0; axis < open.rank; axis++)
        shape = with_item(shape, json_integer(open.dim[axis]));
    return json_pack("{ss so si}", "dtype", dtype_name(v->dtype), "shape", shape, "lod_level",
                     (int)v->ragged);
}

static keel_status describe_outputs(const builder *b, const paddle_op *op, json_t *variables,
                                    keel_error *error) {
    for (size_t s = 0; s < op->outputs.count; s++)
        for (size_t i = 0; i < op->outputs.items[s].vars.count; i++) {
            const char *name = op->outputs.items[s].vars.items[i];
            const fluid_value *v = names_find(&b->variables, name);
            if (v && json_object_set_new_nocheck(variables, name, describe(v)) != 0)
                return fail_memory(error);
        }
    return KEEL_OK;
}

/* Whatever an op reads before any writes it is taken to be fed. */
static void feed_inputs(builder *b, const paddle_op *op, guess sizes) {
    for (size_t s = 0; s < op->inputs.count; s++)
        for (size_t i = 0; i < op->inputs.items[s].vars.count; i++) {
            const char *name = op->inputs.items[s].vars.items[i];
            const paddle_var *var = paddle_find_var(b->request->program, name);
            if (!var || var->persistable || names_find(&b->variables, name)) continue;
            keel_array feed = {name, (keel_dtype)var->element, var->shape,
                               .offset_count = var->lod_level > 0 && var->shape.rank > 0};
            for (int axis = 0; axis < feed.shape.rank; axis++)
                if (feed.shape.dim[axis] < 0)
                    feed.shape.dim[axis] = axis == 0 ? sizes.first_axis : sizes.other_axes;
            if (feed.offset_count > 0) feed.shape.dim[0] = ANY_ROWS;
            (void)bind_feed(b, &feed);
        }
}

static keel_status infer_with(const paddle_program *p, guess sizes, json_t *variables,
                              keel_error *error) {
    fluid_plan plan = {0};
    const plan_request request = {.program = p};
    builder b;
    TRY(builder_start(&b, &plan, &request, error));
    keel_status described = KEEL_OK;
    json_object_clear(variables);
    for (size_t i = 0; i < p->ops.count && described == KEEL_OK && !has_failed(&b); i++) {
        if (op_is_marker(p->ops.items[i])) continue;
        feed_inputs(&b, p->ops.items[i], sizes);
        build_op(&b, p->ops.items[i]);
        described = describe_outputs(&b, p->ops.items[i], variables, error);
    }
    keel_status built = builder_finish(&b, error);
    plan_free(&plan);
    return built != KEEL_OK ? built : described;
}

static void open_what_differs(json_t *variables, const json_t *others) {
    const char *name;
    json_t *variable;
    json_object_foreach(variables, name, variable) {
        json_t *shape = json_object_get(variable, "shape");
        const json_t *other = json_object_get(json_object_get(others, name), "shape");
        for (size_t axis = 0; axis < json_array_size(shape); axis++)
            if (!json_equal(json_array_get(shape, axis), json_array_get(other, axis)))
                json_integer_set(json_array_get(shape, axis), -1);
    }
}

static bool fits_size(const paddle_program *p, int64_t size, json_t *variables) {
    if (size < 1 || size > MAX_ELEMENTS) return false;
    return infer_with(p, (guess){size, usual_guesses[0].other_axes}, variables, NULL) == KEEL_OK ||
           infer_with(p, (guess){usual_guesses[0].first_axis, size}, variables, NULL) == KEEL_OK ||
           infer_with(p, (guess){size, size}, variables, NULL) == KEEL_OK;
}

/* An op may pin an open size down, as adding [-1,10] to [32,10] does. The size is then one that
 * the last op mentions. */
static bool fits_a_mentioned_size(const paddle_program *p, json_t *variables) {
    const paddle_op *op = p->ops.items[p->ops.count - 1];
    for (size_t s = 0; s < op->inputs.count; s++)
        for (size_t i = 0; i < op->inputs.items[s].vars.count; i++) {
            const paddle_var *var = paddle_find_var(p, op->inputs.items[s].vars.items[i]);
            for (int axis = 0; var && axis < var->shape.rank; axis++)
                if (var->shape.dim[axis] > 1 && fits_size(p, var->shape.dim[axis], variables))
                    return true;
        }
    static const char *const sizes[] = {"shape", "ends", "ksize"};
    for (size_t a = 0; a < COUNT(sizes); a++) {
        paddle_attr list = paddle_numbers(op, sizes[a]);
        for (size_t i = 0; i < list.count && i < KEEL_MAX_RANK; i++)
            if (fits_size(p, list.ints[i], variables)) return true;
    }
    return false;
}

static keel_status infer(const paddle_program *p, json_t *variables, json_t *others,
                         keel_error *error) {
    keel_error failure;
    keel_status status = infer_with(p, usual_guesses[0], variables, &failure);
    if (status == KEEL_OK && infer_with(p, usual_guesses[1], others, NULL) == KEEL_OK)
        open_what_differs(variables, others);
    if (status == KEEL_OK || (status == KEEL_EINPUT && fits_a_mentioned_size(p, variables)))
        return KEEL_OK;
    /* Where only the batch is open, a message can call it N and need not quote the guess. */
    keel_error plainer;
    guess open_batch = {KEEL_BATCH, usual_guesses[0].other_axes};
    if (infer_with(p, open_batch, others, &plainer) == status) failure = plainer;
    if (error) *error = failure;
    return status;
}

keel_status infer_variables(const paddle_program *p, json_t **variables, keel_error *error) {
    json_t *found = json_object(), *others = json_object();
    keel_status status = found && others ? infer(p, found, others, error) : fail_memory(error);
    json_decref(others);
    if (status == KEEL_OK)
        *variables = found;
    else
        json_decref(found);
    return status;
}
