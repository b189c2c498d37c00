#include "train/recipe/schedule.h"

#include <math.h>

#include "kernels/portable_math.h"

/* The length of the run as it was planned when `step` was taken. */
static int64_t planned_epochs(const schedule *s, int64_t step) {
    for (size_t i = 0; i < s->extensions.count; i++)
        if (step < s->extensions.items[i].step) return s->extensions.items[i].epochs;
    return s->epochs;
}

static double piecewise_share(const schedule *s, double epoch) {
    double share = 1;
    for (size_t i = 0; i < s->milestones.count && epoch >= s->milestones.items[i]; i++)
        share = s->factors.count > 0 ? s->factors.items[i] : share * s->decay;
    return share;
}

/* The margin is for quotients like 0.3 / 0.1, which come out just below their whole number. */
static double stepped(const schedule *s, double x) {
    return s->staircase ? floor(x * (1 + 1e-14)) : x;
}

double schedule_rate(const schedule *s, int64_t step, int64_t steps_per_epoch) {
    /* The ramp starts one step above zero, so that no update is wasted. */
    double warmup_steps = floor(s->warmup * (double)steps_per_epoch + 0.5);
    if ((double)step < warmup_steps) return s->rate * (double)(step + 1) / (warmup_steps + 1);

    double epoch = (double)step / (double)steps_per_epoch;
    switch (s->kind) {
    case SCHEDULE_PIECEWISE: return s->rate * piecewise_share(s, epoch);
    case SCHEDULE_EXPONENTIAL:
        return s->rate * portable_pow(s->decay, stepped(s, epoch / s->decay_every));
    case SCHEDULE_COSINE: {
        double progress = stepped(s, epoch) / (double)planned_epochs(s, step);
        return s->rate * (1 + portable_cos_pi(progress)) / 2;
    }
    case SCHEDULE_CONSTANT: break;
    }
    return s->rate;
}
