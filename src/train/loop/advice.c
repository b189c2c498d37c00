#include "train/loop/advice.h"

#include <inttypes.h>
#include <math.h>

#include "base/paths.h"

static void append_path(keel_error *error, const char *path) {
    strbuf word = {0};
    append_shell_path(&word, path);
    error_append(error, " %s", word.failed ? path : strbuf_text(&word));
    strbuf_free(&word);
}

void advise_resuming(const run_folder *folder, keel_error *error) {
    error_append(error, "\nto go on:\n  keel train --resume --out");
    append_path(error, folder->path);
}

/* A tenth of an absurd rate is still absurd, so it is capped at a usual one. */
static double lower_rate(const recipe *r) {
    keel_method method = r->optimizer.method;
    bool is_adaptive = method != KEEL_SGD && method != KEEL_MOMENTUM && method != KEEL_NESTEROV;
    return fmin(r->schedule.rate / 10, is_adaptive ? 0.001 : 0.01);
}

void advise_after_fault(const job *j, run_folder *folder, const progress *done, keel_error *error) {
    if (j->recipe.engine == ENGINE_VENDOR)
        error_append(error, "\nthe run uses a vendor's kernels; --engine own would rule them out");
    if (done->steps == 0 && store_check_sound(j->net.store, NULL) == KEEL_OK) {
        error_append(error, "\nno update had been made, so the rate is not the cause: check the "
                            "input, the layers and any --weights");
        return;
    }
    const char *path;
    if (run_folder_file(folder, RUN_RECIPE, &path, NULL) != KEEL_OK) return;
    error_append(error,
                 "\nthe weights on disk are finite; to go on from the last good ones "
                 "(step %" PRId64 ") at a lower rate:\n  keel train",
                 done->good_step);
    append_path(error, path);
    if (run_folder_checkpoint(folder, done->good_step, &path, NULL) != KEEL_OK) return;
    error_append(error, " --weights");
    append_path(error, path);
    error_append(error, " --lr %g", lower_rate(&j->recipe));
}
