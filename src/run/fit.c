#include "run/fit.h"

#include <inttypes.h>

#include "base/pages.h"
#include "run/bound_program.h"

/* What is free changes as other processes work, so a plan leaves this share of it if it can. */
enum { MARGIN_SHARE = 16 };

#define EACH_PROGRAM(b, store)                                                                     \
    for (bound_program * (b) = store_contents_of(store)->programs; b; (b) = (b)->next)

/* ---- Limits ---- */

static uint64_t budget_at(memory_limits limits, int where) {
    uint64_t bytes = where == ON_HOST ? limits.budget.host : limits.budget.each_gpu;
    return bytes > 0 ? bytes : UINT64_MAX;
}

static uint64_t free_at(keel_store *store, memory_limits limits, int where) {
    if (where == ON_HOST) return limits.free_on_host;
    uint64_t bytes = store_team(store)->work[where].device->free_bytes;
    return bytes > 0 ? bytes : UINT64_MAX;
}

memory_limit fit_limit(keel_store *store, memory_limits limits, int where) {
    uint64_t budget = budget_at(limits, where), free_bytes = free_at(store, limits, where);
    return budget <= free_bytes ? (memory_limit){budget, true} : (memory_limit){free_bytes, false};
}

static uint64_t aim_at(keel_store *store, memory_limits limits, int where) {
    uint64_t budget = budget_at(limits, where), free_bytes = free_at(store, limits, where);
    free_bytes -= free_bytes / MARGIN_SHARE;
    return budget < free_bytes ? budget : free_bytes;
}

/* ---- What the programs need, if each is given so much room ---- */

static int64_t scratch_in(keel_store *store, int replica, int64_t room) {
    int64_t bytes = CACHE_LINE;
    EACH_PROGRAM(b, store) {
        if (!bound_program_is_planned(b, replica)) continue;
        int64_t needed = min_i64(max_i64(room, b->code.least_scratch), b->code.ample_scratch);
        bytes = max_i64(bytes, needed);
    }
    return bytes;
}

static uint64_t total_in(keel_store *store, int where, int64_t room) {
    const team *t = store_team(store);
    engine_memory now = store_memory(store, where);
    uint64_t total = now.total - now.activations;
    for (int replica = 0; replica < t->replicas; replica++)
        if (place_of(t, replica) == where && t->work[replica].planned[WORK_SCRATCH] > 0)
            total += (uint64_t)scratch_in(store, replica, room);
    return total;
}

uint64_t fit_least_bytes(keel_store *store, int where) {
    return total_in(store, where, 0);
}

keel_status fit_check(keel_store *store, memory_limits limits, keel_error *error) {
    const team *t = store_team(store);
    for (int where = ON_HOST; where < t->replicas; where++) {
        uint64_t needed = fit_least_bytes(store, where);
        memory_limit limit = fit_limit(store, limits, where);
        if (needed <= limit.bytes) continue;
        return fail(error, KEEL_EMEMORY,
                    "this needs at least %s (%" PRIu64
                    " bytes) on %s, and %s %s; a smaller group needs less",
                    show_bytes(needed).text, needed,
                    where == ON_HOST ? "the host" : t->work[where].device->name.text,
                    limit.is_budget ? "the budget is" : "what is free there is",
                    show_bytes(limit.bytes).text);
    }
    return KEEL_OK;
}

/* ---- Fitting ---- */

/* The most that keeps a place within `aim`, or else within the least that it can do with. */
static int64_t room_at(keel_store *store, int where, uint64_t aim) {
    uint64_t least = fit_least_bytes(store, where), most = aim > least ? aim : least;
    if (total_in(store, where, INT64_MAX) <= most) return INT64_MAX;
    int64_t fits = 0, too_much = (int64_t)most;
    while (too_much - fits > 1) {
        int64_t middle = fits + (too_much - fits) / 2;
        *(total_in(store, where, middle) <= most ? &fits : &too_much) = middle;
    }
    return fits;
}

static keel_status shrink_scratch(keel_store *store, int64_t room, keel_error *error) {
    EACH_PROGRAM(b, store) {
        if (b->code.buffer_bytes[AREA_SCRATCH] > max_i64(room, b->code.least_scratch))
            TRY(bound_program_fit(b, room, error));
    }
    team *t = store_team(store);
    for (int replica = 0; replica < t->replicas; replica++) {
        int64_t bytes = 0;
        EACH_PROGRAM(b, store) {
            if (bound_program_is_planned(b, replica))
                bytes = max_i64(bytes, b->code.buffer_bytes[AREA_SCRATCH]);
        }
        workspace_set_scratch(&t->work[replica], bytes);
    }
    return KEEL_OK;
}

keel_status fit_programs(keel_store *store, memory_limits limits, uint64_t others_on_host,
                         keel_error *error) {
    int64_t room = INT64_MAX;
    bool is_over = false;
    for (int where = ON_HOST; where < store_team(store)->replicas; where++) {
        uint64_t aim = aim_at(store, limits, where);
        if (where == ON_HOST) aim = aim > others_on_host ? aim - others_on_host : 0;
        is_over |= store_memory(store, where).total > aim;
        room = min_i64(room, room_at(store, where, aim));
    }
    return is_over ? shrink_scratch(store, room, error) : KEEL_OK;
}

double fit_recomputation(keel_store *store) {
    double most = 0;
    EACH_PROGRAM(b, store) {
        if (b->code.recomputation > most) most = b->code.recomputation;
    }
    return most;
}
