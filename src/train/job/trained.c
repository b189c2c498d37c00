#include "train/job/trained.h"

#include "train/weights/weights_source.h"

keel_status trained_open(trained *t, const options *o, reporter *report, keel_error *error) {
    bool is_paddle;
    TRY(means_paddle(o->run, &is_paddle, error));
    if (is_paddle)
        return fail(error, KEEL_EINPUT,
                    "%s is Paddle's; `keel predict` runs it, and `keel train --weights` can start "
                    "from it",
                    o->run);
    TRY(weights_file_open(&t->file, o->run, error));
    const char *path = t->file.tensors.path;
    if (!t->file.described)
        return fail(error, KEEL_EINPUT,
                    "%s does not say which model and data it is for, so Keel did not write it; "
                    "`keel train --weights` can start from it",
                    path);
    if (path_kind_of(o->run) == PATH_FOLDER) report_notice(report, "using %s", path);
    return KEEL_OK;
}

keel_status trained_build(trained *t, const options *o, reporter *report, keel_error *error) {
    network_place place = {.options = o, .report = report};
    TRY(network_create(&t->net, &t->file.model, &t->file.schema, NULL, place, error));
    t->net.setup.nms = t->file.nms;
    return KEEL_OK;
}

keel_status trained_load(trained *t, const options *o, keel_error *error) {
    network *n = &t->net;
    const dataset *data = n->feed.data;
    t->plan = plan_memory(n, data, (uint64_t)t->file.tensors.data_start);
    TRY(memory_plan_fit(&t->plan, o->memory, error));
    TRY(memory_plan_check(&t->plan, error));
    TRY(network_reserve(n, error));
    return state_file_load(n->store, &t->file.tensors, error);
}

void trained_close(trained *t) {
    network_destroy(&t->net);
    weights_file_close(&t->file);
}
