/* Whether a recipe, data and starting files are those of a checkpoint's run. */
#include <string.h>
#include <xxhash.h>

#include "base/json_text.h"
#include "base/paths.h"
#include "train/loop/checkpoint.h"
#include "train/recipe/keys.h"

/* ---- The recipe ---- */

static int64_t integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* The length that a run had when it took `step`. `until` is the first step that had another. */
static int64_t epochs_at(const json_t *settings, int64_t step, int64_t *until) {
    const json_t *extensions = json_object_get(settings, "extensions");
    for (size_t i = 0; i < json_array_size(extensions); i++) {
        *until = integer_at(json_array_get(extensions, i), "step");
        if (step < *until) return integer_at(json_array_get(extensions, i), "epochs");
    }
    *until = INT64_MAX;
    return integer_at(settings, "epochs");
}

static bool steps_taken_keep_their_rates(const checkpoint *saved, const json_t *now) {
    for (int64_t step = 0, a, b; step < saved->done.steps; step = min_i64(a, b))
        if (epochs_at(saved->settings, step, &a) != epochs_at(now, step, &b)) return false;
    return true;
}

static bool still_holds(const checkpoint *saved, const char *key, const json_t *now) {
    if (json_equal(json_object_get(saved->settings, key), json_object_get(now, key))) return true;
    if (strcmp(key, "patience") == 0)
        return patience_outlasts(integer_at(now, key), integer_at(saved->settings, key));
    bool is_length = strcmp(key, "epochs") == 0 || strcmp(key, "extensions") == 0;
    return is_length && steps_taken_keep_their_rates(saved, now);
}

/* NULL if there is none. Keys that a later release added do not count. */
static const char *first_changed_key(const checkpoint *saved, const json_t *now) {
    const char *key;
    json_t *value;
    json_object_foreach(saved->settings, key, value) {
        if (!still_holds(saved, key, now)) return key;
    }
    return NULL;
}

keel_status checkpoint_check_recipe(const checkpoint *saved, const recipe *r, keel_error *error) {
    json_t *now = NULL;
    TRY(checkpoint_settings(r, &now, error));
    const char *key = first_changed_key(saved, now);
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

/* ---- The data ---- */

keel_status checkpoint_check_data(const checkpoint *saved, const dataset *data, keel_error *error) {
    const data_record *before = &saved->data;
    if (data->hash == before->hash) return KEEL_OK;
    bool in_val = data->train_hash == before->train_hash;
    const char *path = in_val && data->val.count > 0 ? data->val.path : data->train.path;
    error_set(error, KEEL_EINPUT, "the data has changed, in %s: ", path);
    if (data->train.count != before->train_count || data->val.count != before->val_count)
        error_append(error,
                     "there are %zu training and %zu validation samples, and the run began with "
                     "%zu and %zu",
                     data->train.count, data->val.count, before->train_count, before->val_count);
    else
        error_append(error, "the %s samples are as many, but differ in content, labels or order",
                     in_val ? "validation" : "training");
    error_append(error,
                 "\ngive the original with --data and --val, or start a new run with --weights");
    return KEEL_EINPUT;
}

/* ---- The starting files ---- */

keel_status checkpoint_hash_start(const job *j, uint64_t *hash, keel_error *error) {
    uint64_t weights = 0;
    if (j->recipe.weights) TRY(store_fingerprint(j->net.store, &weights, error));
    *hash = XXH3_64bits_withSeed(&weights, sizeof weights, j->data->hash);
    const data_schema *schema = &j->data->schema;
    for (size_t i = 0; i < schema->class_count; i++)
        *hash = XXH3_64bits_withSeed(schema->classes[i], strlen(schema->classes[i]), *hash);
    return KEEL_OK;
}

keel_status checkpoint_hash_start_paths(const recipe *r, uint64_t *hash, keel_error *error) {
    const char *paths[] = {recipe_key_path(recipe_key_find("weights"), r), r->data.classes};
    arena scratch = {0};
    *hash = 0;
    for (size_t i = 0; i < COUNT(paths); i++) {
        const char *whole = paths[i] ? path_absolute(&scratch, paths[i]) : NULL;
        if (whole) *hash = XXH3_64bits_withSeed(whole, strlen(whole), *hash);
    }
    bool failed = scratch.failed;
    arena_free(&scratch);
    return failed ? fail_memory(error) : KEEL_OK;
}

keel_status checkpoint_check_start(const checkpoint *saved, const job *j, keel_error *error) {
    uint64_t hash;
    TRY(checkpoint_hash_start(j, &hash, error));
    if (hash == saved->done.start_hash) return KEEL_OK;
    const recipe *r = &j->recipe;
    bool in_classes =
        !r->weights || (r->data.classes && !same_answers(&saved->file.schema, &j->data->schema));
    const char *key = in_classes ? "classes" : "weights";
    return fail(error, KEEL_EINPUT,
                "cannot resume with another %s: %s does not give the start that the run had\n"
                "to go on, leave out --%s and keep the path that " RUN_RECIPE
                " had; that file need not exist",
                key, in_classes ? r->data.classes : r->weights, key);
}
