/* Making an executor, and planning its batches. */
#include <stdlib.h>

#include "run/checks.h"
#include "run/fetch.h"

enum { DEFAULT_GROUP = 128 };

/* ---- Making and unmaking ---- */

static keel_status build_training(executor *e, const executor_options *options, keel_error *error) {
    group_graph *graph = &e->graphs[RUN_TRAIN];
    rate_factors factors = {options->run.rate_factors, options->run.rate_factor_count};
    graph->rewrite = (rewrite){.training = true,
                               .for_vendor = team_vendor(e->team),
                               .precision = options->precision,
                               .factors = factors};
    TRY(graph_rewrite(&graph->rewrite, e->source, error));
    TRY(totals_build(&e->totals, &graph->rewrite, options, error));
    graph->outputs = e->totals.outputs.items;
    graph->output_count = e->totals.outputs.count;
    return update_graph_build(&e->update_graph, &e->totals, largest_shard(e->team, e->totals.bytes),
                              &e->optimizer, error);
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

static void count_graphs(executor *e) {
    const keel_graph *graphs[] = {e->graphs[RUN_EVALUATE].rewrite.target,
                                  e->graphs[RUN_TRAIN].rewrite.target, e->update_graph.graph};
    for (size_t g = 0; g < COUNT(graphs); g++)
        if (graphs[g]) e->graph_bytes += (int64_t)graphs[g]->memory.bytes;
    store_note_graphs(e->store, e->graph_bytes);
}

static keel_status build(executor *e, const executor_options *options, keel_error *error) {
    e->graphs[RUN_EVALUATE].rewrite.for_vendor = team_vendor(e->team);
    TRY(graph_rewrite(&e->graphs[RUN_EVALUATE].rewrite, e->source, error));
    if (e->trains) TRY(build_training(e, options, error));
    TRY(declare_state(e, error));
    count_graphs(e);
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
    TRY(bound_program_compile(&e->join, e->store, request, error));
    request.outputs = &u->joined_shards;
    return bound_program_compile(&e->join_shards, e->store, request, error);
}

keel_status executor_create(keel_store *store, const keel_graph *g, const executor_options *options,
                            executor **e, keel_error *error) {
    TRY(check_options(g, options, error));
    executor *made = calloc(1, sizeof *made);
    if (!made) return fail_memory(error);
    made->store = store;
    made->team = store_team(store);
    made->watch = options->watch;
    made->source = g;
    made->optimizer = options->run.optimizer;
    made->group = options->run.group > 0 ? options->run.group : DEFAULT_GROUP;
    made->corrects_bias = !options->rules;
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
    bound_program_free(&e->join_shards);
    store_note_graphs(e->store, -e->graph_bytes);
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

int64_t group_count(int64_t samples, int64_t most) {
    return (samples - 1) / most + 1;
}

int64_t smallest_group(int64_t samples, int64_t most) {
    return samples / group_count(samples, most);
}

static void plan_replica(const planned_batch *batch, run_mode mode, int replica) {
    const executor *e = batch->executor;
    share groups = replica_share(e->team, replica, batch->groups);
    if (share_size(groups) > 0) {
        group_program_plan(program_for(batch, groups.first), replica);
        group_program_plan(program_for(batch, groups.end - 1), replica);
    }
    if (mode != RUN_TRAIN) return;
    bound_program_plan(&e->update, replica);
    bound_program_plan(&e->join, replica);
    bound_program_plan(&e->join_shards, replica);
    /* The upper levels of the stack only ever hold shards. */
    for (int level = 0; level < tree_depth(batch->groups); level++) {
        bool is_whole = level == 0 || level < tree_depth(share_size(groups));
        workspace_need(&e->team->work[replica], WORK_TREE + level,
                       is_whole ? e->totals.bytes : largest_shard(e->team, e->totals.bytes));
    }
}

keel_status plan_batch(executor *e, run_mode mode, const batch_source *batch,
                       planned_batch *planned, keel_error *error) {
    if (mode == RUN_TRAIN && !e->trains)
        return fail(error, KEEL_EINPUT, "this run has no loss, so it cannot train");
    TRY(check_batch(e->source, e->graphs[mode].rewrite.image_count, batch, error));
    int64_t groups = group_count(batch->samples, e->group);
    *planned = (planned_batch){.executor = e,
                               .source = batch,
                               .groups = groups,
                               .exchange = {e->team, groups, e->totals.bytes, &e->join_shards}};
    TRY(find_program(e, mode, batch, ceil_div(batch->samples, groups), &planned->larger, error));
    TRY(find_program(e, mode, batch, batch->samples / groups, &planned->smaller, error));
    for (int replica = 0; replica < e->team->replicas; replica++)
        plan_replica(planned, mode, replica);
    fetches_plan(planned);
    if (mode == RUN_TRAIN && e->team->members > 1) exchange_plan(&planned->exchange);
    return KEEL_OK;
}

keel_status executor_plan(executor *e, run_mode mode, const batch_source *batch,
                          keel_error *error) {
    planned_batch planned;
    return plan_batch(e, mode, batch, &planned, error);
}

engine_memory executor_memory(const executor *e) {
    return store_memory(e->store, ON_HOST);
}

/* Those of a batch that was refused would count against the next. */
static void forget_unused_programs(executor *e) {
    size_t kept = 0;
    for (size_t i = 0; i < CACHED_PROGRAMS && e->programs[i]; i++) {
        group_program *p = e->programs[i];
        e->programs[i] = NULL;
        if (bound_program_has_run(&p->bound))
            e->programs[kept++] = p;
        else
            destroy_program(p);
    }
}

keel_status executor_reserve(executor *e, keel_error *error) {
    keel_status status = store_reserve(e->store, error);
    if (status != KEEL_OK) forget_unused_programs(e);
    return status;
}
