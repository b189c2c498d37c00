#include "train/loop/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_build.h"
#include "base/json_read.h"
#include "base/text.h"
#include "train/recipe/keys.h"

#define RELEASE_KEY "keel.release"
#define SETTINGS_KEY "keel.settings"
#define SAMPLES_KEY "keel.samples"
#define PROGRESS_KEY "keel.progress"

/* Jansson writes 17 digits, so each double comes back exactly. */
#define PROGRESS_FORMAT "{s:I, s:I, s:{s:f, s:f, s:f}, s:o, s:o, s:I, s:I, s:f, s:I, s:s, s:s}"
#define PATHS_MEMBER "start_paths_hash" /* left out for 0 */
#define SCORE_FORMAT "{s:I, s:f, s:f}"
#define SAMPLES_FORMAT "{s:I, s:I, s:s, s:s}"

enum { OWN_NOTES = 4 };

/* ---- Writing ---- */

/* Where the samples lie is of no account. For the other keys, it matters that there was a file. */
static bool blank_path(json_t *settings, const recipe_key *key, const recipe *r) {
    const char *name = key->field.name;
    if (strcmp(name, "data") == 0 || strcmp(name, "root") == 0)
        return json_object_del(settings, name) == 0;
    return !recipe_key_path(key, r) ||
           json_object_set_new(settings, name, json_string("a path")) == 0;
}

keel_status checkpoint_settings(const recipe *r, json_t **settings, keel_error *error) {
    TRY(recipe_to_json(r, settings, error));
    for (const recipe_key *key = recipe_keys; key->field.name; key++) {
        if (blank_path(*settings, key, r)) continue;
        json_decref(*settings);
        return fail_memory(error);
    }
    return KEEL_OK;
}

static json_t *score_to_json(score s) {
    return json_pack(SCORE_FORMAT, "samples", (json_int_t)s.samples, "loss", s.loss, "metric",
                     s.metric);
}

static json_t *progress_to_json(const progress *p) {
    // clang-format off
    json_t *json = json_pack(PROGRESS_FORMAT,
                             "steps", (json_int_t)p->steps,
                             "epochs", (json_int_t)p->epochs,
                             "train_sums", "loss", p->train.loss,
                                           "tally", p->train.tally,
                                           "count", p->train.count,
                             "val", score_to_json(p->val),
                             "best", score_to_json(p->best),
                             "best_epoch", (json_int_t)p->best_epoch,
                             "goals_met", (json_int_t)p->goals_met,
                             "first_loss", p->first_loss,
                             "good_step", (json_int_t)p->good_step,
                             "start_hash", show_hash(p->start_hash).text,
                             "batches_hash", show_hash(p->batches_hash).text);
    // clang-format on
    if (p->paths_hash == 0) return json;
    return with_member(json, PATHS_MEMBER, json_string(show_hash(p->paths_hash).text));
}

static json_t *samples_to_json(const dataset *data) {
    return json_pack(SAMPLES_FORMAT, "train", (json_int_t)data->train.count, "val",
                     (json_int_t)data->val.count, "train_hash", show_hash(data->train_hash).text,
                     "hash", show_hash(data->hash).text);
}

keel_status checkpoint_write(const job *j, const progress *done, const char *path,
                             keel_error *error) {
    json_t *settings = NULL;
    TRY(checkpoint_settings(&j->recipe, &settings, error));
    arena scratch = {0};
    metadata_entry notes[OWN_NOTES + MOST_DESCRIPTION_NOTES] = {
        {RELEASE_KEY, KEEL_VERSION},
        {SETTINGS_KEY, note_from_json(&scratch, settings)},
        {SAMPLES_KEY, note_from_json(&scratch, samples_to_json(j->data))},
        {PROGRESS_KEY, note_from_json(&scratch, progress_to_json(done))}};
    memcpy(notes + OWN_NOTES, j->description.notes, sizeof j->description.notes);
    keel_status status = KEEL_OK;
    for (size_t i = 0; i < OWN_NOTES; i++)
        if (!notes[i].value) status = fail_memory(error);
    if (status == KEEL_OK)
        status = state_file_save(j->net.store, SCOPE_TRAINING, path, notes,
                                 OWN_NOTES + j->description.count, error);
    arena_free(&scratch);
    return status;
}

/* ---- Reading ---- */

/* A note's reader gives a status, and read_note() words it. */
static keel_status valid_if(bool is_valid) {
    return is_valid ? KEEL_OK : KEEL_EINPUT;
}

static keel_status score_from_json(json_t *json, score *s) {
    json_int_t samples;
    TRY(unpack_json(json, SCORE_FORMAT, "samples", &samples, "loss", &s->loss, "metric",
                    &s->metric));
    s->samples = samples;
    return valid_if(samples >= 0);
}

static keel_status progress_from_json(json_t *json, checkpoint *saved) {
    progress *p = &saved->done;
    json_int_t steps, epochs, best_epoch, goals_met, good_step;
    json_t *val, *best;
    const char *start_hash, *batches_hash;
    // clang-format off
    TRY(unpack_json(json, PROGRESS_FORMAT,
                    "steps", &steps,
                    "epochs", &epochs,
                    "train_sums", "loss", &p->train.loss,
                                  "tally", &p->train.tally,
                                  "count", &p->train.count,
                    "val", &val,
                    "best", &best,
                    "best_epoch", &best_epoch,
                    "goals_met", &goals_met,
                    "first_loss", &p->first_loss,
                    "good_step", &good_step,
                    "start_hash", &start_hash,
                    "batches_hash", &batches_hash));
    // clang-format on
    p->steps = steps;
    p->epochs = epochs;
    p->best_epoch = best_epoch;
    p->goals_met = goals_met;
    p->good_step = good_step;
    p->start_hash = strtoull(start_hash, NULL, 16);
    p->batches_hash = strtoull(batches_hash, NULL, 16);
    const char *paths_hash = json_string_value(json_object_get(json, PATHS_MEMBER));
    p->paths_hash = paths_hash ? strtoull(paths_hash, NULL, 16) : 0;
    TRY(score_from_json(val, &p->val));
    TRY(score_from_json(best, &p->best));
    return valid_if(min_i64(best_epoch, goals_met) >= 0 &&
                    epochs >= max_i64(best_epoch, goals_met) && steps >= epochs);
}

static keel_status samples_from_json(json_t *json, checkpoint *saved) {
    json_int_t train, val;
    const char *train_hash, *hash;
    TRY(unpack_json(json, SAMPLES_FORMAT, "train", &train, "val", &val, "train_hash", &train_hash,
                    "hash", &hash));
    saved->data = (data_record){(size_t)train, (size_t)val, strtoull(train_hash, NULL, 16),
                                strtoull(hash, NULL, 16)};
    return valid_if(train > 0 && val >= 0);
}

static keel_status read_note(checkpoint *saved, const char *key,
                             keel_status (*take)(json_t *json, checkpoint *saved),
                             keel_error *error) {
    const safetensors *file = &saved->file.tensors;
    json_t *json = NULL;
    TRY(note_to_json(file, key, &json, error));
    keel_status status = take(json, saved);
    json_decref(json);
    if (status == KEEL_OK) return KEEL_OK;
    if (status == KEEL_EMEMORY) return fail_memory(error);
    return fail(error, KEEL_EINPUT, "%s is damaged: %s is not valid", file->path, key);
}

static keel_status settings_from_json(json_t *json, checkpoint *saved) {
    saved->settings = json_incref(json);
    return valid_if(json_is_object(json));
}

static keel_status read_notes(checkpoint *saved, reporter *report, keel_error *error) {
    const safetensors *file = &saved->file.tensors;
    TRY(state_file_check_version(file, error));
    TRY(weights_file_read_description(&saved->file, error));
    const char *release = safetensors_metadata(file, RELEASE_KEY);
    if (!release || !saved->file.described)
        return fail(error, KEEL_EINPUT, "%s is not a checkpoint", file->path);
    TRY(read_note(saved, SETTINGS_KEY, settings_from_json, error));
    TRY(read_note(saved, SAMPLES_KEY, samples_from_json, error));
    TRY(read_note(saved, PROGRESS_KEY, progress_from_json, error));
    if (strcmp(release, KEEL_VERSION) != 0)
        report_notice(report,
                      "%s is from Keel %s, and this is " KEEL_VERSION
                      ": the run goes on, but only one release promises the same bits",
                      file->path, show_text(release).text);
    return KEEL_OK;
}

/* ---- Finding the newest ---- */

/* KEEL_EINPUT means damage. */
static keel_status open_whole(safetensors *file, const char *path, keel_error *error) {
    TRY(safetensors_open(file, path, error));
    if (file->checksummed) return KEEL_OK;
    safetensors_close(file);
    return fail(error, KEEL_EINPUT, "%s is damaged: it has no checksum", path);
}

static keel_status find_whole(safetensors *file, run_folder *folder, size_t *damaged,
                              keel_error *error) {
    keel_error damage;
    const step_list *steps = &folder->checkpoints;
    for (*damaged = 0; *damaged < steps->count; ++*damaged) {
        const char *path;
        TRY(run_folder_checkpoint(folder, steps->items[*damaged], &path, error));
        keel_status status = open_whole(file, path, &damage);
        if (status == KEEL_OK) return KEEL_OK;
        bool is_last = *damaged + 1 == steps->count;
        /* Such a failure may pass, and going on would remove a checkpoint that is whole. */
        if (status != KEEL_EINPUT)
            return fail(error, status, "%s%s", damage.message,
                        status == KEEL_ESYSTEM && !is_last
                            ? "\nto go on from the checkpoint before it, move this one away"
                            : "");
        report_notice(&folder->report, "%s%s", damage.message,
                      is_last ? "" : "; using the checkpoint before it");
    }
    return fail(error, KEEL_EINPUT,
                "every checkpoint in %s is damaged; a new run can still start from its weights, "
                "with --weights and another --out",
                folder->path);
}

/* The latest weights are saved just before their checkpoint, so they tell of one that is gone. If
 * they cannot be read they tell nothing, and are about to be written again. */
static keel_status notice_missing(checkpoint *saved, run_folder *folder, keel_error *error) {
    const char *path;
    TRY(run_folder_file(folder, LATEST_WEIGHTS, &path, error));
    safetensors latest;
    bool are_same = true;
    keel_status status = safetensors_open(&latest, path, NULL);
    if (status == KEEL_OK)
        status = safetensors_holds(&saved->file.tensors, &latest, &are_same, NULL);
    safetensors_close(&latest);
    if (status == KEEL_OK && !are_same)
        report_notice(&folder->report,
                      "the checkpoint of %s is missing; using the one before it, %s", path,
                      saved->file.tensors.path);
    return status == KEEL_EMEMORY ? fail_memory(error) : KEEL_OK;
}

keel_status checkpoint_open_newest(checkpoint *saved, run_folder *folder, keel_error *error) {
    *saved = (checkpoint){0};
    size_t damaged;
    TRY(find_whole(&saved->file.tensors, folder, &damaged, error));
    TRY(read_notes(saved, &folder->report, error));
    return damaged == 0 ? notice_missing(saved, folder, error) : KEEL_OK;
}

keel_status checkpoint_load(checkpoint *saved, keel_store *store, keel_error *error) {
    TRY(state_file_load(store, &saved->file.tensors, error));
    if (store_steps(store) == saved->done.steps) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s lacks the optimizer's state for its step",
                saved->file.tensors.path);
}

void checkpoint_close(checkpoint *saved) {
    weights_file_close(&saved->file);
    json_decref(saved->settings);
    saved->settings = NULL;
}
