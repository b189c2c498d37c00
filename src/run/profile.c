#include "run/profile.h"

#include <string.h>

#include "base/machine.h"

keel_status profile_start(profile *p, keel_error *error) {
    p->events = ARENA_NEW(&p->memory, profile_event, PROFILE_EVENTS);
    return p->events ? KEEL_OK : fail_memory(error);
}

void profile_free(profile *p) {
    arena_free(&p->memory);
}

static void add_to_sum(profile_sum *sum, double seconds, const launch_work *work) {
    sum->seconds += seconds;
    sum->flops += work->flops;
    sum->bytes += work->bytes;
}

/* Steps repeat themselves, so the search starts where the last one ended. */
static profile_sum *find_sum(profile_table *t, const char *name, const char *pass_name) {
    for (size_t i = 0; i < t->sums.count; i++) {
        size_t at = (t->last_used + i) % t->sums.count;
        profile_sum *sum = &t->sums.items[at];
        if (sum->pass != pass_name || strcmp(sum->name, name) != 0) continue;
        t->last_used = at;
        return sum;
    }
    return NULL;
}

/* A lack of memory shows in the arena. */
static void add_to_table(profile *p, profile_table *t, const char *name, const char *pass_name,
                         double seconds, const launch_work *work) {
    profile_sum *sum = find_sum(t, name, pass_name);
    if (!sum && LIST_PUSH(&p->memory, &t->sums, (profile_sum){.name = name, .pass = pass_name}))
        sum = &t->sums.items[t->sums.count - 1];
    if (sum) add_to_sum(sum, seconds, work);
}

static void keep_event(profile *p, const profile_event *event) {
    size_t at = p->event_count + p->step_events++;
    if (p->traced_steps == p->steps && at < PROFILE_EVENTS) p->events[at] = *event;
}

/* Ends an event. Its sums get the time that no event within it took. */
static void account(profile *p, profile_event *event, profile_mark start) {
    event->start = start.time;
    event->seconds = machine_seconds() - start.time;
    double own = event->seconds - (p->accounted - start.accounted);
    p->accounted += own;
    add_to_sum(&p->total, own, &event->work);
    add_to_table(p, &p->layers, event->name, event->pass, own, &event->work);
    if (event->work.kind) add_to_table(p, &p->kernels, event->work.kind, NULL, own, &event->work);
}

profile_mark profile_begin(const profile *p) {
    return p ? (profile_mark){machine_seconds(), p->accounted} : (profile_mark){0};
}

void profile_end(profile *p, const char *name, profile_mark start) {
    if (!p) return;
    profile_event event = {.name = name};
    account(p, &event, start);
    keep_event(p, &event);
}

profile_mark profile_begin_step(profile *p, workspace *w) {
    if (!p) return (profile_mark){0};
    if (p->steps == 1 && !p->is_warm)
        *p = (profile){.memory = p->memory, .events = p->events, .is_warm = true};
    p->accounted = 0;
    p->step_events = 0;
    w->profile = p;
    return profile_begin(p);
}

/* A step too long for all the room keeps its start, and no event of its own. */
void profile_end_step(profile *p, workspace *w, profile_mark start) {
    if (!p) return;
    w->profile = NULL;
    profile_event event = {.name = "other"};
    account(p, &event, start);
    event.name = "step";
    keep_event(p, &event);
    bool fits = p->event_count + p->step_events <= PROFILE_EVENTS;
    if (p->traced_steps == p->steps && (fits || p->steps == 0)) {
        p->event_count = fits ? p->event_count + p->step_events : PROFILE_EVENTS;
        p->traced_steps++;
    }
    p->steps++;
}

/* All layers share one sum for the tree, and one for the update. */
static profile_event event_from(origin from) {
    static const char *const passes[] = {[PASS_FORWARD] = "forward", [PASS_BACKWARD] = "backward"};
    if (from.pass == PASS_UPDATE) return (profile_event){.name = from.op};
    return (profile_event){.name = from.layer ? from.layer : from.op, .pass = passes[from.pass]};
}

keel_status profile_launches(profile *p, device *d, device_job *job, origin from,
                             keel_error *error) {
    job->count = d->calls->run_as_one ? d->calls->run_as_one(d, job) : 1;
    profile_event event = event_from(from);
    event.work = work_of(&job->program->launches[job->first], job->count);
    profile_mark start = profile_begin(p);
    TRY(d->calls->run(d, job, error));
    TRY(d->calls->wait(d, error));
    account(p, &event, start);
    keep_event(p, &event);
    return p->memory.failed ? fail_memory(error) : KEEL_OK;
}
