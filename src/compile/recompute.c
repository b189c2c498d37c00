#include "compile/recompute.h"

#include <stdlib.h>
#include <string.h>

#include "compile/segments.h"

enum {
    /* Ways to cut the forward pass that are compared. */
    CUTTINGS = 8,
    /* Times that a search aims lower, because offsets left gaps. */
    RETRIES = 6,
};

/* A value that the backward pass reads, and that may be dropped. */
typedef struct offer {
    int value;
    double price; /* the time to remake it, for each byte */
} offer;

typedef struct search {
    const flow *flow;
    scratch_plan *plan;
    cutter cutter;
    int64_t least_demand;
    /* By value: */
    bool *dropped, *chosen;
    double *costs;
    offer *offers; /* of the present cuts, cheapest first */
    int offer_count;
} search;

static int64_t measure(const search *s, const bool *dropped) {
    agenda_fill(&s->plan->agenda, dropped);
    return layout_measure(&s->plan->layout, &s->plan->agenda);
}

static int64_t place_chosen(const search *s) {
    measure(s, s->chosen);
    return s->plan->bytes = layout_place(&s->plan->layout);
}

static void choose(const search *s) {
    memcpy(s->chosen, s->dropped, (size_t)s->flow->value_count * sizeof *s->chosen);
}

/* ---- Prices ---- */

/* With the inputs that only the forward pass reads, which have to be remade for it. */
static double cost_to_remake(const search *s, const flow_value *v) {
    const flow_node *n = &s->flow->nodes[v->first_writer];
    double cost = (double)n->cost;
    for (int slot = 0; slot < n->slot_count; slot++) {
        int id = n->values[slot];
        if (flow_reads(n, slot) && s->dropped[id] && !s->flow->values[id].read_backward)
            cost += s->costs[id];
    }
    return cost;
}

static int cheaper_first(const void *left, const void *right) {
    const offer *a = left, *b = right;
    if (a->price != b->price) return a->price < b->price ? -1 : 1;
    return a->value - b->value;
}

/* Cuts the forward pass, and drops all that is inside the segments. */
static void cut(search *s, int64_t limit) {
    cutter_cut(&s->cutter, limit, s->dropped);
    s->offer_count = 0;
    for (int id = 0; id < s->flow->value_count; id++) {
        const flow_value *v = &s->flow->values[id];
        if (!s->dropped[id]) continue;
        s->costs[id] = cost_to_remake(s, v);
        if (v->read_backward)
            s->offers[s->offer_count++] = (offer){id, s->costs[id] / (double)v->bytes};
    }
    qsort(s->offers, (size_t)s->offer_count, sizeof *s->offers, cheaper_first);
}

/* ---- The quickest within a limit on the bytes in use ---- */

static int64_t take_offers(const search *s, int count) {
    for (int i = 0; i < s->offer_count; i++) s->dropped[s->offers[i].value] = i < count;
    return measure(s, s->dropped);
}

/* Takes as few of the cheapest offers as will do. False if all together will not. */
static bool take_enough(const search *s, int64_t limit) {
    if (take_offers(s, s->offer_count) > limit) return false;
    int too_few = -1, enough = s->offer_count;
    while (enough - too_few > 1) {
        int middle = (too_few + enough) / 2;
        *(take_offers(s, middle) <= limit ? &enough : &too_few) = middle;
    }
    take_offers(s, enough);
    return true;
}

/* A value may be cheap to remake, and yet be of no help where memory is short. */
static void return_spare_offers(const search *s, int64_t limit) {
    for (int i = s->offer_count; i-- > 0;) {
        bool *dropped = &s->dropped[s->offers[i].value];
        if (!*dropped) continue;
        *dropped = false;
        *dropped = measure(s, s->dropped) > limit;
    }
}

/* Short segments leave more to choose from, and long ones keep less at their ends. */
static bool choose_quickest(search *s, int64_t limit) {
    int64_t best_cost = INT64_MAX, best_demand = 0;
    int64_t spare = max_i64(limit - s->least_demand, s->least_demand / 4);
    for (int i = 0; i < CUTTINGS; i++) {
        int64_t demand = s->least_demand + spare * i / CUTTINGS;
        cut(s, demand);
        if (!take_enough(s, limit) || s->plan->agenda.cost >= best_cost) continue;
        best_cost = s->plan->agenda.cost;
        best_demand = demand;
    }
    if (best_cost == INT64_MAX) return false;
    cut(s, best_demand);
    take_enough(s, limit);
    return_spare_offers(s, limit);
    choose(s);
    return true;
}

static bool fit_quickest(search *s, int64_t room) {
    int64_t limit = room;
    for (int i = 0; i <= RETRIES && choose_quickest(s, limit); i++) {
        int64_t in_use = measure(s, s->chosen), excess = place_chosen(s) - room;
        if (excess <= 0) return true;
        limit = in_use - max_i64(excess / 2, (room >> 8) << i);
    }
    return false;
}

/* ---- The smallest ---- */

/* `best` is the size with nothing dropped. The cutter's demands are estimates, so a few above
 * the least are tried too. */
static void fit_smallest(search *s, int64_t best) {
    memset(s->chosen, 0, (size_t)s->flow->value_count * sizeof *s->chosen);
    for (int i = 0; i < CUTTINGS; i++) {
        cut(s, s->least_demand + s->least_demand / 4 * i / CUTTINGS);
        if (measure(s, s->dropped) >= best) continue;
        int64_t bytes = layout_place(&s->plan->layout);
        if (bytes < best) choose(s);
        best = min_i64(best, bytes);
    }
    place_chosen(s);
}

keel_status plan_scratch(scratch_plan *plan, arena *a, const flow *f, int64_t room,
                         keel_error *error) {
    *plan = (scratch_plan){.agenda = agenda_create(a, f), .layout = layout_create(a, f)};
    size_t values = (size_t)f->value_count;
    search s = {.flow = f,
                .plan = plan,
                .cutter = cutter_create(a, f),
                .dropped = ARENA_NEW(a, bool, values),
                .chosen = ARENA_NEW(a, bool, values),
                .costs = ARENA_NEW(a, double, values),
                .offers = ARENA_NEW(a, offer, values)};
    if (a->failed) return fail_memory(error);
    int64_t undropped = place_chosen(&s);
    if (undropped <= room || f->turn == 0) return KEEL_OK;
    s.least_demand = cutter_least_demand(&s.cutter);
    if (room == 0 || !fit_quickest(&s, room)) fit_smallest(&s, undropped);
    return KEEL_OK;
}
