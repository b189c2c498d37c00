#include "train/loop/stopping.h"

#include <inttypes.h>

bool is_check(const recipe *r, int64_t epochs_done) {
    /* A run that was made longer has its former ends too, so that its recipe reproduces it. */
    const extension_list *former = &r->schedule.extensions;
    for (size_t i = 0; i < former->count; i++)
        if (epochs_done == former->items[i].epochs) return true;
    return epochs_done % r->val_every == 0 || epochs_done >= r->schedule.epochs;
}

static bool meets_loss_goal(const recipe *r, const progress *done) {
    return r->stop.loss > 0 && mean_loss(done->train) <= r->stop.loss;
}

bool meets_goal(const recipe *r, const task *t, const progress *done) {
    double goal = r->stop.metric, reached = done->val.metric;
    if (meets_loss_goal(r, done)) return true;
    return goal > 0 && (t->scoring.higher_is_better ? reached >= goal : reached <= goal);
}

ending ending_of(const recipe *r, const progress *done) {
    if (done->epochs >= r->schedule.epochs) return ENDED_AS_PLANNED;
    if (done->goals_met >= r->stop.checks) return ENDED_BY_GOAL;
    bool is_stale = r->patience > 0 && done->epochs - done->best_epoch >= r->patience;
    return is_stale && is_check(r, done->epochs) ? ENDED_BY_PATIENCE : NOT_ENDED;
}

void report_ending(const job *j, const progress *done) {
    const recipe *r = &j->recipe;
    ending why = ending_of(r, done);
    if (why == ENDED_BY_PATIENCE)
        report_notice(j->report,
                      "stopped early, after epoch %" PRId64 ": the best is still epoch %" PRId64
                      " (--patience %" PRId64 ")",
                      done->epochs, done->best_epoch, r->patience);
    if (why != ENDED_BY_GOAL) return;
    bool by_loss = meets_loss_goal(r, done);
    report_notice(j->report,
                  "stopped early, after epoch %" PRId64 ": the %s has reached %g (stop_%s, with "
                  "stop_checks %" PRId64 ")",
                  done->epochs, by_loss ? "training loss" : j->net.task->scoring.metric_name,
                  by_loss ? r->stop.loss : r->stop.metric, by_loss ? "loss" : "metric",
                  r->stop.checks);
}
