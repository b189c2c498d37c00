#include "fluid/run.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "fluid/values.h"

/* ---- Feeds ---- */

static keel_status check_whole(const keel_array *feed, keel_dtype declared, keel_error *error) {
    if (dtype_is_float(declared) || !dtype_is_float(feed->dtype)) return KEEL_OK;
    for (int64_t i = 0, count = array_count(feed); i < count; i++) {
        double x = array_get(feed, i);
        if (!isfinite(x) || x != trunc(x))
            return fail(error, KEEL_EINPUT, "the feed \"%s\" holds %g, and the program declares %s",
                        feed->name, x, dtype_name(declared));
    }
    return KEEL_OK;
}

static keel_status take_feed(fluid_run *r, keel_array *feed, keel_error *error) {
    TRY(array_check(feed, "the feed", error));
    const paddle_var *var = paddle_find_var(&r->program->description, feed->name);
    if (!var)
        return fail(error, KEEL_EINPUT, "the program has no variable \"%s\" to feed", feed->name);
    if (var->need_check_feed && !fits_declared_shape(feed->shape, var->shape))
        return fail(error, KEEL_EINPUT, "the feed \"%s\" is %s, and the program declares %s",
                    feed->name, show_shape(feed->shape).text, show_shape(var->shape).text);
    if (var->lod_level == 0) feed->offset_count = 0;
    if (array_count(feed) == 0 && feed->offset_count == 0)
        return fail(error, KEEL_EINPUT, "the feed \"%s\" is empty", feed->name);
    keel_dtype declared = (keel_dtype)var->element;
    if (dtype_bytes(declared) == 0)
        return fail(error, KEEL_EINPUT,
                    "the variable \"%s\" is of the type %s, which is not supported", feed->name,
                    dtype_name(declared));
    TRY(check_whole(feed, declared, error));
    return array_convert(&r->scope->results, feed, declared, error);
}

/* ---- The host's stages ---- */

static keel_status load_value(fluid_run *r, const fluid_value *v, keel_error *error) {
    keel_array *a = &r->arrays[v->id];
    bool has_no_shape = has_any_rows(v) || v->shape.rank == 0;
    if (a->data || (has_no_shape && !scope_has(r->scope, v->name))) return KEEL_OK;
    TRY(scope_read(r->scope, v->name, &r->scope->results, a, error));
    if (v->shape.rank > 0 && !fits_declared_shape(a->shape, v->shape))
        return fail(error, KEEL_EINPUT, "%s is %s in the scope, and the program needs %s", v->name,
                    show_shape(a->shape).text, show_shape(open_shape(v)).text);
    return array_convert(&r->scope->results, a, v->dtype, error);
}

/* A variable of no declared shape need not be in the scope; but then only a step may read it. */
static keel_status present_array(const fluid_run *r, const fluid_value *v, keel_array *a,
                                 keel_error *error) {
    *a = *array_of(r, v);
    if (a->data || !v->is_stored) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "the scope has no variable \"%s\"", v->name);
}

static keel_status run_step(fluid_run *r, const host_step *step, keel_error *error) {
    arena *memory = &r->scope->results;
    keel_array *in = ARENA_NEW(memory, keel_array, step->in_count);
    keel_array *out = ARENA_NEW(memory, keel_array, step->out_count);
    if (!in || !out) return fail_memory(error);
    for (size_t i = 0; i < step->in_count; i++)
        if (step->in[i]) in[i] = *array_of(r, step->in[i]);
    for (size_t i = 0; i < step->out_count; i++) {
        const fluid_value *v = step->out[i];
        out[i] = (keel_array){.dtype = v->dtype, .shape = v->shape};
        if (has_any_rows(v)) continue;
        out[i].shape = resolve_shape(v->shape, r->samples);
        TRY(array_allocate(memory, &out[i], error));
    }
    host_call call = {step->settings, in, step->in_count, out, memory, r->options.store.seed,
                      r->scope->runs};
    TRY(step->run(&call, error));
    for (size_t i = 0; i < step->out_count; i++) r->arrays[step->out[i]->id] = out[i];
    return KEEL_OK;
}

static keel_status run_steps(fluid_run *r, stage when, keel_error *error) {
    const fluid_plan *plan = &r->chosen->plan;
    for (size_t i = 0; i < plan->steps.count; i++) {
        const planned_step *s = &plan->steps.items[i];
        keel_status status = s->stage == when ? run_step(r, &s->step, error) : KEEL_OK;
        if (status != KEEL_OK) error_prepend(error, "%s (%s): ", s->origin.layer, s->origin.op);
        TRY(status);
    }
    return KEEL_OK;
}

/* Of the values that are ready after the device's stage, or of the rest. */
static keel_status write_variables(fluid_run *r, bool the_rest, keel_error *error) {
    const fluid_plan *plan = &r->chosen->plan;
    for (size_t i = 0; i < plan->writes.count; i++) {
        const named_value *write = &plan->writes.items[i];
        if ((write->value->stage == STAGE_AFTER) != the_rest) continue;
        keel_array a;
        TRY(present_array(r, write->value, &a, error));
        a.name = write->name;
        TRY(scope_write(r->scope, &a, error));
    }
    return KEEL_OK;
}

/* ---- Fetches ---- */

static keel_status read_gradient(fluid_run *r, const char *name, keel_array *a, keel_error *error) {
    TRY(scope_describe(r->scope, name, a, error));
    TRY(array_allocate(&r->scope->results, a, error));
    return executor_read_gradient(r->chosen->executor, name, &r->result, a->data, error);
}

/* As Fluid joins what its places give. A fixed plan does not show which values have the batch. */
static bool is_of_one_place(const fluid_run *r, const planned_fetch *f) {
    if (f->kind != FETCH_VALUE) return true;
    if (shape_batch_axis(f->value->shape) >= 0) return false;
    return !r->is_fixed || shape_elements(f->value->shape) == 1;
}

static keel_status repeat(arena *memory, keel_array *a, int times, keel_error *error) {
    const keel_array one = *a;
    if (one.shape.rank == 0) a->shape = KEEL_SHAPE(1);
    a->shape.dim[0] *= times;
    TRY(array_allocate(memory, a, error));
    size_t bytes = array_bytes(&one);
    for (size_t i = 0; i < (size_t)times; i++) memcpy((char *)a->data + i * bytes, one.data, bytes);
    return KEEL_OK;
}

/* Scripts add up the places' counts. The last place takes the remainder. */
static void share_out(keel_array *repeated, int places) {
    int32_t *counts = repeated->data;
    for (int64_t i = 0, all = array_count(repeated); i < all; i++)
        counts[i] = counts[i] / places + (i >= all - all / places ? counts[i] % places : 0);
}

static keel_status fetch(fluid_run *r, const planned_fetch *f, keel_array *a, keel_error *error) {
    const char *name = a->name;
    switch (f->kind) {
    case FETCH_VALUE: TRY(present_array(r, f->value, a, error)); break;
    case FETCH_STORED: TRY(scope_read(r->scope, f->name, &r->scope->results, a, error)); break;
    case FETCH_GRADIENT: TRY(read_gradient(r, f->name, a, error)); break;
    }
    a->name = name;
    if (r->options.places <= 1 || a->offset_count > 0 || !is_of_one_place(r, f)) return KEEL_OK;
    TRY(repeat(&r->scope->results, a, r->options.places, error));
    if (f->kind == FETCH_VALUE && f->value->is_count) share_out(a, r->options.places);
    return KEEL_OK;
}

/* Gradients are read first, since a write may close the store that has them. */
static keel_status fetch_all(fluid_run *r, bool gradients, keel_error *error) {
    for (size_t i = 0; i < r->fetch_count; i++) {
        const planned_fetch *f = &r->chosen->plan.fetches[i];
        if ((f->kind == FETCH_GRADIENT) == gradients) TRY(fetch(r, f, &r->fetches[i], error));
    }
    return KEEL_OK;
}

/* ---- A run ---- */

static keel_status run_plan(fluid_run *r, keel_error *error) {
    const fluid_plan *plan = &r->chosen->plan;
    r->arrays = ARENA_NEW(&r->scope->results, keel_array, plan->value_count);
    if (!r->arrays) return fail_memory(error);
    for (size_t i = 0; i < r->feed_count; i++) r->arrays[plan->feeds[i]->id] = r->feeds[i];
    for (size_t i = 0; i < plan->loaded.count; i++)
        TRY(load_value(r, plan->loaded.items[i], error));
    TRY(run_steps(r, STAGE_BEFORE, error));
    TRY(run_device(r, error));
    TRY(fetch_all(r, true, error));
    TRY(write_variables(r, false, error));
    TRY(run_steps(r, STAGE_AFTER, error));
    TRY(write_variables(r, true, error));
    r->scope->runs++;
    return fetch_all(r, false, error);
}

keel_status scope_run(keel_scope *s, const keel_program *p, keel_scope_options options,
                      const keel_array *feeds, size_t feed_count, keel_array *fetches,
                      size_t fetch_count, keel_error *error) {
    if (options.group < 0 || options.places < 0)
        return fail(error, KEEL_EINPUT,
                    "the group is %" PRId64 " and the places are %d; neither may be below 0",
                    options.group, options.places);
    fluid_run r = {s,
                   p,
                   options,
                   arena_copy(&s->results, feeds, feed_count * sizeof *feeds),
                   feed_count,
                   fetches,
                   .fetch_count = fetch_count};
    if (!r.feeds) return fail_memory(error);
    for (size_t i = 0; i < feed_count; i++) TRY(take_feed(&r, &r.feeds[i], error));
    for (size_t i = 0; i < fetch_count; i++)
        if (!fetches[i].name) return fail(error, KEEL_EINPUT, "fetch %zu needs a name", i);
    TRY(choose_plan(&r, error));
    return run_plan(&r, error);
}
