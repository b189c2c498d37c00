#include "run/executor.h"

#include <inttypes.h>
#include <stdlib.h>

#include "run/checks.h"
#include "run/fault.h"
#include "run/group.h"
#include "run/optimizer.h"

enum {
    DEFAULT_GROUP = 128,
    /* Batches of ever new sizes must not grow the process for ever. */
    CACHED_PROGRAMS = 32,
};

struct keel_run {
    keel_store *store;
    const keel_graph *source;
    keel_optimizer optimizer;
    int64_t group;
    bool trains;
    group_graph graphs[2]; /* by run_mode */
    totals totals;
    update_graph update_graph;
    bound_program update, join;
    group_program *programs[CACHED_PROGRAMS]; /* the most recently used first */
};

/* A batch with its programs, whose needs are planned. */
typedef struct planned_batch {
    const batch_source *source;
    int groups;
    group_program *larger, *smaller;
} planned_batch;

/* ---- Making and unmaking ---- */

static keel_status build_training(executor *e, const executor_options *options, keel_error *error) {
    group_graph *graph = &e->graphs[RUN_TRAIN];
    rate_factors factors = {options->run.rate_factors, options->run.rate_factor_count};
    graph->rewrite = (rewrite){.training = true, .factors = factors};
    TRY(graph_rewrite(&graph->rewrite, e->source, error));
    TRY(totals_build(&e->totals, &graph->rewrite, options, error));
    graph->outputs = e->totals.outputs.items;
    graph->output_count = e->totals.outputs.count;
    return update_graph_build(&e->update_graph, &e->totals, &e->optimizer, factors, error);
}

/* All of it, or on a clash none. */
static keel_status declare_state(executor *e, keel_error *error) {
    const keel_graph *graphs[] = {e->source, e->update_graph.graph};
    for (int checked = 0; checked <= 1; checked++)
        for (size_t g = 0; g < COUNT(graphs) && graphs[g]; g++)
            for (size_t i = 0; i < graphs[g]->nodes.count; i++) {
                const state_spec *spec = graphs[g]->nodes.items[i]->state;
                if (spec)
                    TRY(checked ? store_declare(e->store, spec, error)
                                : store_check_fit(e->store, spec, error));
            }
    return KEEL_OK;
}

static keel_status build(executor *e, const executor_options *options, keel_error *error) {
    TRY(graph_rewrite(&e->graphs[RUN_EVALUATE].rewrite, e->source, error));
    if (e->trains) TRY(build_training(e, options, error));
    TRY(declare_state(e, error));
    if (!e->trains) return KEEL_OK;
    const update_graph *u = &e->update_graph;
    program_request request = {.graph = u->graph,
                               .samples = 1,
                               .no_fusion = options->no_fusion,
                               .outputs = u->updates.items,
                               .output_count = u->updates.count};
    TRY(bound_program_compile(&e->update, e->store, request, error));
    request.outputs = &u->joined;
    request.output_count = 1;
    return bound_program_compile(&e->join, e->store, request, error);
}

keel_status executor_create(keel_store *store, const keel_graph *g, const executor_options *options,
                            executor **e, keel_error *error) {
    TRY(check_options(g, options, error));
    executor *made = calloc(1, sizeof *made);
    if (!made) return fail_memory(error);
    made->store = store;
    made->source = g;
    made->optimizer = options->run.optimizer;
    made->group = options->run.group > 0 ? options->run.group : DEFAULT_GROUP;
    made->trains = options->run.loss != NULL;
    made->graphs[RUN_EVALUATE].no_fusion = made->graphs[RUN_TRAIN].no_fusion = options->no_fusion;
    keel_status status = build(made, options, error);
    if (status == KEEL_OK)
        *e = made;
    else
        executor_destroy(made);
    return status;
}

static void destroy_program(group_program *p) {
    if (p) group_program_free(p);
    free(p);
}

void executor_destroy(executor *e) {
    if (!e) return;
    for (size_t i = 0; i < CACHED_PROGRAMS; i++) destroy_program(e->programs[i]);
    bound_program_free(&e->update);
    bound_program_free(&e->join);
    keel_graph_destroy(e->update_graph.graph);
    for (size_t mode = 0; mode < COUNT(e->graphs); mode++)
        keel_graph_destroy(e->graphs[mode].rewrite.target);
    free(e);
}

/* ---- Planning ---- */

static keel_status find_program(executor *e, run_mode mode, const batch_source *batch,
                                int64_t samples, group_program **found, keel_error *error) {
    const group_graph *graph = &e->graphs[mode];
    size_t at = 0;
    while (at + 1 < CACHED_PROGRAMS && e->programs[at] &&
           !group_program_serves(e->programs[at], graph, batch, samples))
        at++;
    group_program *p = e->programs[at];
    if (!p || !group_program_serves(p, graph, batch, samples)) {
        p = calloc(1, sizeof *p);
        keel_status status = p ? group_program_compile(p, e->store, graph, batch, samples, error)
                               : fail_memory(error);
        destroy_program(status == KEEL_OK ? e->programs[at] : p);
        TRY(status);
    }
    for (; at > 0; at--) e->programs[at] = e->programs[at - 1];
    *found = e->programs[0] = p;
    return KEEL_OK;
}

static keel_status plan(executor *e, run_mode mode, const batch_source *batch,
                        planned_batch *planned, keel_error *error) {
    if (mode == RUN_TRAIN && !e->trains)
        return fail(error, KEEL_EINPUT, "this run has no loss, so it cannot train");
    TRY(check_batch(e->source, e->graphs[mode].rewrite.image_count, batch, error));
    *planned = (planned_batch){.source = batch, .groups = group_count(batch->samples, e->group)};
    TRY(find_program(e, mode, batch, group_at(batch->samples, e->group, 0).count, &planned->larger,
                     error));
    TRY(find_program(e, mode, batch, smallest_group(batch->samples, e->group), &planned->smaller,
                     error));
    group_program_plan(planned->larger);
    group_program_plan(planned->smaller);
    if (mode != RUN_TRAIN) return KEEL_OK;
    bound_program_plan(&e->update);
    bound_program_plan(&e->join);
    for (int level = 0; planned->groups >> level != 0; level++)
        workspace_need(store_workspace(e->store), (work_buffer)(WORK_TREE + level),
                       e->totals.bytes);
    return KEEL_OK;
}

keel_status executor_plan(executor *e, run_mode mode, const batch_source *batch,
                          keel_error *error) {
    planned_batch planned;
    return plan(e, mode, batch, &planned, error);
}

engine_memory executor_memory(const executor *e) {
    return store_memory(e->store);
}

keel_status executor_reserve(executor *e, keel_error *error) {
    return store_reserve(e->store, error);
}

/* ---- Running ---- */

static keel_status prepare(executor *e, run_mode mode, const batch_source *batch,
                           planned_batch *planned, keel_error *error) {
    TRY(plan(e, mode, batch, planned, error));
    TRY(check_fetch_room(batch, error));
    return store_reserve(e->store, error);
}

static group_program *program_for(const planned_batch *batch, group samples) {
    return samples.count == batch->larger->samples ? batch->larger : batch->smaller;
}

/* The group's totals, if it has any, go to a level of the tree's stack. */
static keel_status run_group(const executor *e, const planned_batch *batch, int index, int level,
                             step_control control, keel_error *error) {
    group samples = group_at(batch->source->samples, e->group, index);
    group_program *p = program_for(batch, samples);
    bound_program_bind(&p->bound, level);
    TRY(group_feed(p, batch->source, samples, control, error));
    TRY(bound_program_run(&p->bound, error));
    return group_fetch(p, batch->source, samples, error);
}

/* Leaves the batch's totals at the bottom of the stack. */
static keel_status run_gradient_tree(executor *e, const planned_batch *batch, step_control control,
                                     keel_error *error) {
    for (int index = 0, depth = 0; index < batch->groups; index++) {
        TRY(run_group(e, batch, index, depth++, control, error));
        for (int joins = joins_after(index, batch->groups); joins > 0; joins--) {
            bound_program_bind(&e->join, --depth - 1);
            TRY(bound_program_run(&e->join, error));
        }
    }
    return KEEL_OK;
}

static keel_status replay(const executor *e, const planned_batch *batch, step_control control,
                          step_result *result, keel_error *error) {
    for (int index = 0; index < batch->groups; index++) {
        group samples = group_at(batch->source->samples, e->group, index);
        group_program *p = program_for(batch, samples);
        bound_program_bind(&p->bound, 0);
        TRY(group_feed(p, batch->source, samples, control, error));
        keel_status status = find_fault_in_group(p, &samples, error);
        if (status == KEEL_OK) continue;
        result->fault_first = samples.first;
        result->fault_count = samples.count;
        return status;
    }
    return KEEL_OK;
}

/* Runs the update, unless the guard stops it, and reads back its flags and the scalar totals. */
static keel_status run_update(executor *e, step_control *control, step_result *result,
                              keel_error *error) {
    float scalars[MAX_SCALAR_TOTALS] = {0};
    address at = {AREA_TOTALS, e->totals.scalars_offset};
    bound_program_bind(&e->update, 0);
    TRY(bound_program_run(&e->update, error));
    TRY(bound_program_read(&e->update, (address){AREA_CONTROL, 0}, control, sizeof *control,
                           error));
    TRY(bound_program_read(&e->update, at, scalars, e->totals.bytes - at.offset, error));
    result->loss_sum = scalars[TOTAL_LOSS];
    result->loss_divisor = scalars[TOTAL_DIVISOR];
    for (size_t i = 0; i < MAX_TALLIES; i++) result->tallies[i] = scalars[TOTAL_TALLIES + i];
    return KEEL_OK;
}

keel_status executor_train(executor *e, const batch_source *batch, double learning_rate,
                           step_result *result, keel_error *error) {
    *result = (step_result){0};
    if (!(learning_rate >= 0 && isfinite(learning_rate)))
        return fail(error, KEEL_EINPUT, "the learning rate is %g, and must be finite and 0 or more",
                    learning_rate);
    TRY(store_check_sound(e->store, error));
    planned_batch planned;
    TRY(prepare(e, RUN_TRAIN, batch, &planned, error));
    int64_t steps = store_steps(e->store);
    step_control control = control_for_step(&e->optimizer, learning_rate, steps), outcome;
    TRY(run_gradient_tree(e, &planned, control, error));
    TRY(run_update(e, &outcome, result, error));
    if (!outcome.bad_totals) store_note_update(e->store, !outcome.bad_update);
    if (!outcome.bad_totals && !outcome.bad_update) return KEEL_OK;

    keel_status status = outcome.bad_totals ? replay(e, &planned, control, result, error)
                                            : find_fault_in_state(&e->update, error);
    if (status == KEEL_OK)
        status = fail(error, KEEL_ENONFINITE,
                      "each group's gradients are finite, but their sum or its norm is not");
    error_prepend(error, "step %" PRId64 ": ", steps + 1);
    return status;
}

keel_status executor_evaluate(executor *e, const batch_source *batch, keel_error *error) {
    planned_batch planned;
    TRY(prepare(e, RUN_EVALUATE, batch, &planned, error));
    for (int index = 0; index < planned.groups; index++)
        TRY(run_group(e, &planned, index, 0, (step_control){0}, error));
    return KEEL_OK;
}

keel_status executor_find_fault(executor *e, const batch_source *batch, step_result *result,
                                keel_error *error) {
    *result = (step_result){0};
    planned_batch planned;
    TRY(prepare(e, RUN_EVALUATE, batch, &planned, error));
    return replay(e, &planned, (step_control){0}, result, error);
}
