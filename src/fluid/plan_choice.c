/* A plan leaves the batch open if it can, so that it serves every size and can be cut into groups.
 * A program that will not have that, say because it reshapes to a literal batch size, gets a plan
 * for its feeds' very shapes. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "fluid/run.h"

static bool is_declared_open(const fluid_run *r, const keel_array *feed) {
    const paddle_var *var = paddle_find_var(&r->program->description, feed->name);
    return feed->offset_count > 0 || (var && var->shape.rank > 0 && var->shape.dim[0] < 0);
}

/* Those of the first feed that is declared with an open batch, or else that looks like samples. */
static int64_t count_samples(const fluid_run *r) {
    for (int by_looks = 0; by_looks <= 1; by_looks++)
        for (size_t i = 0; i < r->feed_count; i++)
            if (by_looks ? r->feeds[i].shape.rank > 1 : is_declared_open(r, &r->feeds[i]))
                return array_samples(&r->feeds[i]);
    return 1;
}

/* The feeds as a plan sees them. The first of another length is noted in `odd`. */
static void outline_feeds(const fluid_run *r, bool is_fixed, keel_array *feeds, keel_error *odd) {
    for (size_t i = r->feed_count; i-- > 0;) {
        keel_array *feed = &feeds[i];
        *feed = r->feeds[i];
        int64_t samples = array_samples(feed);
        bool is_open = is_declared_open(r, feed);
        if (is_open && samples != r->samples)
            error_set(odd, KEEL_EINPUT,
                      "the feed \"%s\" has %" PRId64 " samples, and another has %" PRId64,
                      feed->name, samples, r->samples);
        if (feed->offset_count > 0)
            feed->shape.dim[0] = ANY_ROWS;
        else if (!is_fixed && samples == r->samples && feed->shape.rank > (is_open ? 0 : 1))
            feed->shape.dim[0] = KEEL_BATCH;
    }
}

static void append_name(strbuf *key, const char *name) {
    strbuf_append(key, name, strlen(name));
    strbuf_append(key, "\n", 1);
}

static void write_key(const fluid_run *r, const keel_array *feeds, strbuf *key) {
    strbuf_format(key, "%" PRIu64 " %" PRId64 " %zu\n", r->program->serial, r->options.group,
                  r->feed_count);
    for (size_t i = 0; i < r->feed_count; i++) {
        append_name(key, feeds[i].name);
        append_name(key, dtype_name(feeds[i].dtype));
        append_name(key, show_shape(feeds[i].shape).text);
    }
    for (size_t i = 0; i < r->fetch_count; i++) append_name(key, r->fetches[i].name);
}

/* Whatever was at `at` must have been seen to. */
static void put_first(fluid_run *r, size_t at, cached_plan *c) {
    cached_plan **plans = r->scope->plans;
    for (; at > 0; at--) plans[at] = plans[at - 1];
    r->chosen = plans[0] = c;
}

typedef struct candidate {
    keel_array *feeds;
    strbuf key;
} candidate;

static bool take_cached(fluid_run *r, const candidate *wanted) {
    for (size_t at = 0; at < CACHED_PLANS && r->scope->plans[at]; at++)
        if (strcmp(r->scope->plans[at]->key, strbuf_text(&wanted->key)) == 0) {
            put_first(r, at, r->scope->plans[at]);
            return true;
        }
    return false;
}

static keel_status build(fluid_run *r, const candidate *wanted, keel_error *error) {
    cached_plan *c = calloc(1, sizeof *c);
    if (!c) return fail_memory(error);
    plan_request request = {&r->program->description, wanted->feeds,  r->feed_count, r->fetches,
                            r->fetch_count,           r->scope->store};
    c->key = strdup(strbuf_text(&wanted->key));
    keel_status status = c->key ? plan_build(&c->plan, &request, error) : fail_memory(error);
    cached_plan_destroy(status == KEEL_OK ? r->scope->plans[CACHED_PLANS - 1] : c);
    if (status == KEEL_OK) put_first(r, CACHED_PLANS - 1, c);
    return status;
}

static keel_status choose(fluid_run *r, candidate *open, candidate *fixed, keel_error *error) {
    keel_error why_fixed;
    why_fixed.status = KEEL_OK;
    outline_feeds(r, false, open->feeds, &why_fixed);
    write_key(r, open->feeds, &open->key);
    if (open->key.failed) return fail_memory(error);
    if (why_fixed.status == KEEL_OK && take_cached(r, open)) return KEEL_OK;

    outline_feeds(r, true, fixed->feeds, NULL);
    write_key(r, fixed->feeds, &fixed->key);
    append_name(&fixed->key, "");
    if (fixed->key.failed) return fail_memory(error);
    bool is_one_group = r->options.group == 0 || r->samples <= r->options.group;
    r->is_fixed = is_one_group && take_cached(r, fixed);
    if (r->is_fixed || (why_fixed.status == KEEL_OK && build(r, open, &why_fixed) == KEEL_OK))
        return KEEL_OK;
    TRY(build(r, fixed, error));
    r->is_fixed = true;
    if (is_one_group) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "a batch of %" PRId64 " cannot be cut into groups of %" PRId64
                ", so the group must hold it all: %s",
                r->samples, r->options.group, why_fixed.message);
}

keel_status choose_plan(fluid_run *r, keel_error *error) {
    r->samples = count_samples(r);
    if (r->samples < 1) return fail(error, KEEL_EINPUT, "the feeds hold no samples");
    arena *memory = &r->scope->results;
    candidate open = {.feeds = ARENA_NEW(memory, keel_array, r->feed_count)};
    candidate fixed = {.feeds = ARENA_NEW(memory, keel_array, r->feed_count)};
    keel_status status = memory->failed ? fail_memory(error) : choose(r, &open, &fixed, error);
    strbuf_free(&open.key);
    strbuf_free(&fixed.key);
    if (r->is_fixed) r->samples = 1;
    return status;
}
