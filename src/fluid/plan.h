/* What a program comes to, for one set of feeds and fetches: a graph, and the host's steps around
 * it. A plan refers to nothing of its program. */
#ifndef KEEL_FLUID_PLAN_H
#define KEEL_FLUID_PLAN_H

#include "fluid/builder.h"
#include "formats/paddle/program.h"
#include "run/executor.h"

typedef struct planned_step {
    host_step step;
    stage stage;
    origin origin;
} planned_step;

/* A value that passes between the host and the device, as a tensor in Paddle's order. */
typedef struct crossing {
    fluid_value *value;
    keel_tensor *tensor;
} crossing;

/* A variable and what it holds in the end. */
typedef struct named_value {
    const char *name;
    fluid_value *value;
} named_value;

typedef enum fetch_kind { FETCH_VALUE, FETCH_STORED, FETCH_GRADIENT } fetch_kind;

typedef struct planned_fetch {
    fetch_kind kind;
    const char *name; /* of the parameter, for a gradient */
    fluid_value *value;
} planned_fetch;

/* The variables in which the Adam family keeps the powers of its betas; NULL for those it lacks. */
typedef struct beta_powers {
    const char *names[2];
} beta_powers;

typedef struct planned_update {
    keel_tensor *loss; /* NULL unless the plan trains */
    fluid_value *rate; /* NULL if there is no update */
    keel_optimizer optimizer;
    LIST(weight_rule) rules;
    LIST(beta_powers) powers; /* one for each rule */
} planned_update;

typedef struct fluid_plan {
    keel_graph *graph; /* all else is in its arena */
    size_t value_count;
    fluid_value **feeds;        /* as in the request */
    LIST(fluid_value *) loaded; /* what the host reads from the scope */
    LIST(planned_step) steps;
    LIST(crossing) sent, received;
    LIST(named_value) writes; /* to the scope */
    planned_fetch *fetches;
    planned_update update;
    bool trains; /* it has an update, or running statistics, or dropout */
} fluid_plan;

typedef struct plan_request {
    const paddle_program *program;
    /* Their data is not read. A first dimension may be KEEL_BATCH, or ANY_ROWS with offsets. */
    const keel_array *feeds;
    size_t feed_count;
    const keel_array *fetches; /* only their names are read */
    size_t fetch_count;
    const keel_store *store; /* may be NULL; what it holds keeps its role */
} plan_request;

/* Start from {0}, and free it even after a failure. */
keel_status plan_build(fluid_plan *plan, const plan_request *request, keel_error *error);
void plan_free(fluid_plan *plan);

#endif
