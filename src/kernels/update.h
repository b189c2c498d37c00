/* The guard and the optimizers, with Fluid's formulas. Grid: 1, 1, elements. */
#ifndef KEEL_KERNELS_UPDATE_H
#define KEEL_KERNELS_UPDATE_H

#include "kernels/bunch.h"
#include "kernels/storage.h"

/* Averages of vanishing gradients would decay into subnormals, which some CPUs are very slow on
 * and others flush. So state below TINY, and what would square to less, is written as zero. */
#define TINY 1e-30F
#define TINY_ROOT 1e-15F

INLINE lane flush_below(lane x, float least) {
    return lane_if_less(lane_abs(x), least, lane_splat(0), x);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the atomic store writes it */
INLINE void flag_if_faulty(lane x, GLOBAL uint32_t *flag) {
    if (!lane_all(lane_less(lane_abs(x), lane_splat(INFINITY)))) RAISE_FLAG(flag);
}

INLINE void guard_kernel(const guard_arguments *a, const operands *p, work_item at) {
    (void)a;
    GLOBAL step_control *control = (GLOBAL step_control *)p->at[0];
    flag_if_faulty(lane_stream(VIEW_F32, p->at[1], at.channel, at.lanes), &control->bad_totals);
}

/* State that is about to be replaced. */
INLINE lane load_slot(const operands *p, int slot, work_item at) {
    if (LANES > 1) PREFETCH_TO_WRITE(p->at[slot] + at.channel, 2048);
    return lane_load(p->at[slot] + at.channel, at.lanes);
}

/* Stores new state, checks it, and returns it as stored. */
INLINE lane keep(const operands *p, int slot, work_item at, lane x) {
    x = flush_below(x, TINY);
    lane_store(p->at[slot] + at.channel, x, at.lanes);
    /* Lanes past the end hold 0 / 0 at times, so only those that were stored are checked. */
    lane stored = at.lanes == LANES ? x : load_slot(p, slot, at);
    flag_if_faulty(stored, &((GLOBAL step_control *)p->at[UPDATE_CONTROL])->bad_update);
    return x;
}

/* slot = beta * slot + fresh */
INLINE lane blend(const operands *p, int slot, work_item at, float beta, lane fresh) {
    return keep(p, UPDATE_SLOTS + slot, at,
                lane_fma(lane_splat(beta), load_slot(p, UPDATE_SLOTS + slot, at), fresh));
}

INLINE lane mean_square(const update_arguments *a, const operands *p, work_item at, lane g) {
    g = flush_below(g, TINY_ROOT);
    return blend(p, 1, at, a->beta2, lane_splat(a->rest2) * g * g);
}

INLINE lane rmsprop_step(const update_arguments *a, const operands *p, work_item at, lane g,
                         lane rate) {
    lane square = mean_square(a, p, at, g);
    if (a->rule == RULE_CENTERED_RMSPROP) {
        lane mean = flush_below(blend(p, 2, at, a->beta2, lane_splat(a->rest2) * g), TINY_ROOT);
        /* Under a steady gradient, rounding can leave the variance below zero. */
        square = lane_maximum(lane_fma(-mean, mean, square), lane_splat(0));
    }
    return blend(p, 0, at, a->beta1, rate * g / lane_sqrt(square + lane_splat(a->epsilon)));
}

/* Moves the slots on, and returns what to take from the weight. */
INLINE lane optimizer_step(const update_arguments *a, const operands *p, work_item at, lane g,
                           lane rate) {
    lane epsilon = lane_splat(a->epsilon);
    switch (a->rule) {
    case RULE_MOMENTUM: return rate * blend(p, 0, at, a->beta1, g);
    case RULE_NESTEROV:
        return rate * lane_fma(lane_splat(a->beta1), blend(p, 0, at, a->beta1, g), g);
    case RULE_ADAM: {
        lane moment = blend(p, 0, at, a->beta1, lane_splat(a->rest1) * g);
        return rate * moment / (lane_sqrt(mean_square(a, p, at, g)) + epsilon);
    }
    case RULE_ADAMAX: {
        lane moment = blend(p, 0, at, a->beta1, lane_splat(a->rest1) * g);
        lane faded = lane_fma(lane_splat(a->beta2), load_slot(p, UPDATE_SLOTS + 1, at), epsilon);
        return rate * moment / keep(p, UPDATE_SLOTS + 1, at, lane_maximum(lane_abs(g), faded));
    }
    case RULE_RMSPROP:
    case RULE_CENTERED_RMSPROP: return rmsprop_step(a, p, at, g, rate);
    case RULE_ADAGRAD: {
        lane kept = flush_below(g, TINY_ROOT);
        return rate * g / (lane_sqrt(blend(p, 0, at, 1, kept * kept)) + epsilon);
    }
    case RULE_SGD:
    case RULE_AVERAGE: break;
    }
    return rate * g;
}

INLINE lane mean_gradient(const operands *p, work_item at) {
    lane total = lane_stream(VIEW_F32, p->at[UPDATE_GRADIENT], at.channel, at.lanes);
    return total / lane_splat(*p->at[UPDATE_DIVISOR]);
}

INLINE lane adjusted_gradient(const update_arguments *a, const operands *p, work_item at) {
    lane g = lane_clamp(mean_gradient(p, at), -a->clip, a->clip) * lane_splat(*p->at[UPDATE_SCALE]);
    return flush_below(lane_fma(lane_splat(a->decay), load_slot(p, UPDATE_WEIGHT, at), g), TINY);
}

/* It goes through a bunch in stages, as one vector's operations form a chain that is too long for a
 * CPU to overlap with the next. */
INLINE void update_kernel(const update_arguments *a, const operands *p, work_item at) {
    GLOBAL const step_control *control = (GLOBAL const step_control *)p->at[UPDATE_CONTROL];
    if (control->bad_totals) return;
    GLOBAL const float *weights = p->at[UPDATE_WEIGHT] + at.channel;
    if (a->rule == RULE_AVERAGE) {
        FOR_BUNCH(at, {
            lane fresh = lane_splat(a->rest1) * mean_gradient(p, vector_of(at, v));
            keep(p, UPDATE_WEIGHT, vector_of(at, v),
                 lane_fma(lane_splat(a->beta1), lane_load(weights + i, lanes), fresh));
        })
        return;
    }
    lane rate = lane_splat(control->corrected_rate * *p->at[UPDATE_PACE] * a->rate_factor);
    lane shrink = lane_splat(-control->rate * a->rate_factor * a->shrink), change[BUNCH];
    fill_bunch(change, lane_splat(0));
    FOR_BUNCH(at, change[v] = adjusted_gradient(a, p, vector_of(at, v)))
    FOR_BUNCH(at, change[v] = optimizer_step(a, p, vector_of(at, v), change[v], rate))
    FOR_BUNCH(at, {
        lane weight = lane_load(weights + i, lanes);
        keep(p, UPDATE_WEIGHT, vector_of(at, v), lane_fma(shrink, weight, weight) - change[v]);
    })
}

#endif
