#include "train/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_text.h"

#define PROGRESS_KEY "keel.progress"
#define SETTINGS_KEY "keel.settings"

/* Jansson writes 17 digits, so each double comes back exactly. */
#define PROGRESS_FORMAT "{s:I, s:I, s:[fff], s:o, s:o, s:I, s:f, s:I, s:s, s:s"
#define SCORE_FORMAT "{s:I, s:f, s:f}"

/* The recipe, less the paths, which a resume may change, and the history of its length. */
static keel_status settings_of(const recipe *r, json_t **settings, keel_error *error) {
    TRY(recipe_to_json_without_paths(r, settings, error));
    (void)json_object_del(*settings, "extensions");
    return KEEL_OK;
}

static json_t *score_to_json(score s) {
    return json_pack(SCORE_FORMAT, "samples", (json_int_t)s.samples, "loss", s.loss, "metric",
                     s.metric);
}

/* Older checkpoints have a score as the totals that it follows from. */
static bool score_from_json(json_t *json, const data_schema *schema, score *s) {
    const task_training *t = &task_for(schema)->training;
    totals sums;
    json_int_t samples;
    if (t->metric && json_unpack(json, "[fff]", &sums.loss, &sums.tally, &sums.count) == 0) {
        if (sums.count >= 1 && sums.count <= UINT32_MAX)
            *s = (score){(int64_t)sums.count, mean_loss(sums), t->metric(schema, sums)};
        return true;
    }
    if (json_unpack(json, SCORE_FORMAT, "samples", &samples, "loss", &s->loss, "metric",
                    &s->metric))
        return false;
    s->samples = samples;
    return true;
}

static json_t *progress_to_json(const job *j, const progress *p) {
    // clang-format off
    return json_pack(PROGRESS_FORMAT ", s:I}",
                     "steps", (json_int_t)p->steps,
                     "epochs", (json_int_t)p->epochs,
                     "train", p->train.loss, p->train.tally, p->train.count,
                     "val", score_to_json(p->val),
                     "best", score_to_json(p->best),
                     "best_epoch", (json_int_t)p->best_epoch,
                     "first_loss", p->first_loss,
                     "good_step", (json_int_t)p->good_step,
                     "batches_hash", show_hash(p->batches_hash).text,
                     "data_hash", show_hash(j->data->hash).text,
                     "goals_met", (json_int_t)p->goals_met);
    // clang-format on
}

static bool progress_from_json(json_t *json, checkpoint *saved) {
    progress *p = &saved->done;
    json_int_t steps, epochs, best_epoch, good_step, goals_met = 0;
    json_t *val, *best;
    const char *batches_hash, *data_hash;
    // clang-format off
    int failed = json_unpack(json, PROGRESS_FORMAT ", s?I}",
                             "steps", &steps,
                             "epochs", &epochs,
                             "train", &p->train.loss, &p->train.tally, &p->train.count,
                             "val", &val,
                             "best", &best,
                             "best_epoch", &best_epoch,
                             "first_loss", &p->first_loss,
                             "good_step", &good_step,
                             "batches_hash", &batches_hash,
                             "data_hash", &data_hash,
                             "goals_met", &goals_met);
    // clang-format on
    if (failed) return false;
    p->steps = steps;
    p->epochs = epochs;
    p->goals_met = goals_met;
    p->best_epoch = best_epoch;
    p->good_step = good_step;
    p->batches_hash = strtoull(batches_hash, NULL, 16);
    saved->data_hash = strtoull(data_hash, NULL, 16);
    const data_schema *schema = &saved->file.schema;
    return epochs >= 0 && steps >= epochs && score_from_json(val, schema, &p->val) &&
           score_from_json(best, schema, &p->best);
}

keel_status checkpoint_write(const job *j, const progress *done, const char *path,
                             keel_error *error) {
    json_t *settings = NULL;
    TRY(settings_of(&j->recipe, &settings, error));
    arena scratch = {0};
    metadata_entry notes[2 + MOST_DESCRIPTION_NOTES] = {
        {SETTINGS_KEY, note_from_json(&scratch, settings)},
        {PROGRESS_KEY, note_from_json(&scratch, progress_to_json(j, done))}};
    memcpy(notes + 2, j->description.notes, sizeof j->description.notes);
    keel_status status = notes[0].value && notes[1].value
                             ? state_file_save(j->net.store, SCOPE_TRAINING, path, notes,
                                               2 + j->description.count, error)
                             : fail_memory(error);
    arena_free(&scratch);
    return status;
}

static keel_status read_notes(checkpoint *saved, keel_error *error) {
    const safetensors *file = &saved->file.tensors;
    json_t *json = NULL;
    TRY(note_to_json(file, SETTINGS_KEY, &saved->settings, error));
    TRY(note_to_json(file, PROGRESS_KEY, &json, error));
    bool is_whole = progress_from_json(json, saved) && saved->file.described;
    json_decref(json);
    return is_whole ? KEEL_OK : fail(error, KEEL_EINPUT, "%s is not a checkpoint", file->path);
}

/* KEEL_EINPUT means damage. */
static keel_status open_whole(safetensors *file, const char *path, keel_error *error) {
    TRY(safetensors_open(file, path, error));
    if (file->checksummed) return KEEL_OK;
    safetensors_close(file);
    return fail(error, KEEL_EINPUT, "%s is damaged: it has no checksum", path);
}

static keel_status find_whole(safetensors *file, run_folder *folder, keel_error *error) {
    keel_error damage;
    const step_list *steps = &folder->checkpoints;
    for (size_t i = 0; i < steps->count; i++) {
        const char *path;
        TRY(run_folder_checkpoint(folder, steps->items[i], &path, error));
        keel_status status = open_whole(file, path, &damage);
        if (status == KEEL_OK) return KEEL_OK;
        if (status != KEEL_EINPUT) return fail(error, status, "%s", damage.message);
        report_notice(&folder->report, "%s%s", damage.message,
                      i + 1 < steps->count ? "; using the checkpoint before it" : "");
    }
    return fail(error, KEEL_EINPUT,
                "every checkpoint in %s is damaged; a new run can still start from its weights, "
                "with --weights",
                folder->path);
}

keel_status checkpoint_open_newest(checkpoint *saved, run_folder *folder, keel_error *error) {
    *saved = (checkpoint){0};
    TRY(find_whole(&saved->file.tensors, folder, error));
    TRY(state_file_check_version(&saved->file.tensors, error));
    TRY(weights_file_read_description(&saved->file, error));
    return read_notes(saved, error);
}

void checkpoint_close(checkpoint *saved) {
    weights_file_close(&saved->file);
    json_decref(saved->settings);
    saved->settings = NULL;
}

static bool was_planned_for(const schedule *s, int64_t epochs) {
    for (size_t i = 0; i < s->extensions.count; i++)
        if (s->extensions.items[i].epochs == epochs) return true;
    return s->epochs == epochs;
}

static bool still_holds(const checkpoint *saved, const char *key, const json_t *before,
                        const recipe *r, const json_t *now) {
    if (strcmp(key, "epochs") == 0)
        return saved->done.steps == 0 || was_planned_for(&r->schedule, json_integer_value(before));
    if (strcmp(key, "patience") == 0)
        return patience_outlasts(r->patience, json_integer_value(before));
    return json_equal(before, json_object_get(now, key));
}

/* NULL if there is none. Keys that a later release added do not count. */
static const char *first_changed_key(const checkpoint *saved, const recipe *r, const json_t *now) {
    const char *key;
    json_t *value;
    json_object_foreach(saved->settings, key, value) {
        if (!still_holds(saved, key, value, r, now)) return key;
    }
    return NULL;
}

keel_status checkpoint_check_recipe(const checkpoint *saved, const recipe *r, keel_error *error) {
    json_t *now = NULL;
    TRY(settings_of(r, &now, error));
    const char *key = first_changed_key(saved, r, now);
    if (key)
        error_set(
            error, KEEL_EINPUT,
            "cannot resume with another %s: the run's is %s, and its " RUN_RECIPE " now says %s\n"
            "restore that; --epochs makes a run longer, and --weights starts a new one from it",
            key, show_json(json_object_get(saved->settings, key)).text,
            show_json(json_object_get(now, key)).text);
    json_decref(now);
    return key ? KEEL_EINPUT : KEEL_OK;
}

keel_status checkpoint_check_data(const checkpoint *saved, const dataset *data, keel_error *error) {
    if (data->hash == saved->data_hash) return KEEL_OK;
    bool two_files = data->val.count > 0 && strcmp(data->val.path, data->train.path) != 0;
    return fail(error, KEEL_EINPUT,
                "the data has changed: the samples in %s%s%s, or their split, are not those that "
                "the run began with\n"
                "give the original with --data and --val, or start a new run with --weights",
                data->train.path, two_files ? " and " : "", two_files ? data->val.path : "");
}
