/* The inside of a builder, which plan.c and infer.c drive. */
#ifndef KEEL_FLUID_BUILDER_PARTS_H
#define KEEL_FLUID_BUILDER_PARTS_H

#include "fluid/names.h"
#include "fluid/plan.h"

struct builder {
    const plan_request *request;
    fluid_plan *plan;
    arena scratch;        /* for what the plan does not keep */
    name_table variables; /* the value that each has now */
    name_table trained;   /* the names of the parameters that have an update */
    name_table updated;   /* those that updated_input() has given so far */

    /* The op in hand: */
    const paddle_op *op;
    const fluid_op *row;
    bool *asked_attributes, *asked_slots;
};

/* Makes the plan's graph and binds the feeds. Unless it fails, builder_finish() must follow. */
keel_status builder_start(builder *b, fluid_plan *plan, const plan_request *request,
                          keel_error *error);
void build_op(builder *b, const paddle_op *op);
/* Fails if the op has an attribute or an input that matters, and that its rule never read. */
void reject_what_was_not_asked(builder *b);
/* Gives the first failure. */
keel_status builder_finish(builder *b, keel_error *error);

fluid_value *bind_feed(builder *b, const keel_array *feed);
/* What a variable holds now. Fails if nothing gives it a value. */
fluid_value *variable_value(builder *b, const char *name);
fluid_value *new_value(builder *b, stage when, keel_dtype dtype, keel_shape shape);
/* Has a run bring the value to the host. */
void need_on_host(builder *b, fluid_value *v);

/* NULL if the type is not supported. */
const fluid_op *find_op(const char *type);
/* The feed and fetch ops of a saved model, which only name variables. */
bool op_is_marker(const paddle_op *op);
bool op_is_update(const paddle_op *op);
bool is_persistable(const paddle_program *p, const char *name);

#endif
