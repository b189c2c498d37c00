/* One kind of work is hasty and the other waits until something needs it, so that a missing event
 * gives wrong numbers every time. */
#include <string.h>

#include "doubles/cuda/double.h"

void task_append(object *list, const task *t) {
    task *copy = allocated(malloc(sizeof *copy));
    *copy = *t;
    copy->next = NULL;
    if (t->kind == TASK_KERNEL)
        copy->launch.parameters =
            memcpy(allocated(malloc(t->bytes + 1)), t->launch.parameters, t->bytes);
    *(list->first ? &list->last->next : &list->first) = copy;
    list->last = copy;
    list->added++;
}

static void drop_first(object *list) {
    task *t = list->first;
    list->first = t->next;
    list->done++;
    free(t->launch.parameters);
    free(t);
}

void tasks_free(object *list) {
    while (list->first) drop_first(list);
}

static void run_first(object *stream) {
    const task *t = stream->first;
    bool runs = !stream->context->lost_work;
    if (t->kind == TASK_WAIT) run_until(t->awaited);
    if (t->kind == TASK_COPY && runs) memcpy(t->to, t->from, t->bytes);
    if (t->kind == TASK_KERNEL && runs) ptx_run(&t->launch);
    drop_first(stream);
}

bool moment_has_come(moment m) {
    const object *stream = object_find(m.stream);
    return !stream || stream->done >= m.count;
}

void run_until(moment m) {
    while (!moment_has_come(m)) run_first(object_find(m.stream));
}

static bool is_hasty(const task *t) {
    const char *hasty = getenv("DOUBLE_CUDA_HASTY");
    if (t->kind == TASK_WAIT) return moment_has_come(t->awaited);
    return (t->kind == TASK_COPY) == (hasty && strcmp(hasty, "copies") == 0);
}

void stream_add(object *stream, const task *t) {
    task_append(stream, t);
    while (stream->first && is_hasty(stream->first)) run_first(stream);
}

static bool has_task_that_uses(const object *stream, object_id id) {
    for (const task *t = stream->first; t; t = t->next)
        for (int i = 0; i < t->use_count; i++)
            if (t->uses[i] == id) return true;
    return false;
}

void check_unused(const object *o) {
    for (const object *s = object_next(NULL); s; s = object_next(s)) {
        if (s->kind != STREAM || !has_task_that_uses(s, o->id)) continue;
        REQUIRE(fault_was_injected(), "%s was freed while in use", object_kind_name(o->kind));
        run_until((moment){s->id, s->added});
    }
}
