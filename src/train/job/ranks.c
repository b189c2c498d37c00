#include "train/job/ranks.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/json_text.h"
#include "train/options/table.h"

/* ---- Sharing ---- */

keel_status ranks_share_text(job *j, const char **text, keel_error *error) {
    if (!j->cluster) return KEEL_OK;
    const char *own = job_leads(j) ? *text : NULL;
    int64_t bytes = own ? (int64_t)strlen(own) + 1 : 0;
    TRY(cluster_broadcast(j->cluster, 0, &bytes, sizeof bytes, error));
    char *copy = bytes > 0 ? ARENA_NEW(&j->memory, char, (size_t)bytes) : NULL;
    if (bytes > 0 && !copy) return fail_memory(error);
    if (copy && own) memcpy(copy, own, (size_t)bytes);
    *text = copy;
    return cluster_broadcast(j->cluster, 0, copy, bytes, error);
}

/* Gives every rank a new reference to rank 0's value, or NULL if that is NULL. */
static keel_status share_json(job *j, json_t *own, json_t **shared, keel_error *error) {
    const char *text = own ? note_from_json(&j->memory, json_incref(own)) : NULL;
    if (own && !text) return fail_memory(error);
    TRY(ranks_share_text(j, &text, error));
    *shared = text ? json_loads(text, 0, NULL) : NULL;
    return text && !*shared ? fail_memory(error) : KEEL_OK;
}

keel_status ranks_share_schema(job *j, const data_schema **schema, keel_error *error) {
    if (!j->cluster) return KEEL_OK;
    json_t *own = *schema ? schema_to_json(*schema) : NULL, *shared = NULL;
    keel_status status = *schema && !own ? fail_memory(error) : share_json(j, own, &shared, error);
    if (shared && !job_leads(j)) {
        data_schema *copy = ARENA_NEW(&j->memory, data_schema, 1);
        status = copy ? schema_from_json(&j->memory, shared, copy, error) : fail_memory(error);
        *schema = copy;
    }
    json_decref(own);
    json_decref(shared);
    return status;
}

static keel_status share_tensors(job *j, float *values, keel_error *error) {
    keel_store *store = j->net.store;
    for (size_t i = 0; i < store_count(store); i++) {
        const state_spec *spec = store_at(store, i);
        if (job_leads(j)) TRY(store_read(store, spec, values, error));
        TRY(cluster_broadcast(j->cluster, 0, values, state_bytes(spec), error));
        if (!job_leads(j)) TRY(store_write(store, spec, values, error));
    }
    int64_t steps = store_steps(store);
    TRY(cluster_broadcast(j->cluster, 0, &steps, sizeof steps, error));
    store_restart_at(store, steps);
    return KEEL_OK;
}

keel_status ranks_share_state(job *j, keel_error *error) {
    if (!j->cluster) return KEEL_OK;
    float *values = malloc(state_file_buffer_bytes(j->net.store));
    keel_status status = values ? share_tensors(j, values, error) : fail_memory(error);
    free(values);
    return status;
}

keel_status ranks_agree_on_stopping(cluster *c, reporter *report, keel_error *error) {
    unsigned wanted = report->stop_wanted;
    TRY(cluster_any(c, &wanted, error));
    report->stop_wanted = wanted != 0;
    return KEEL_OK;
}

/* ---- Comparing ---- */

static keel_status find_difference(json_t *own, const json_t *leaders, const char *advice,
                                   keel_error *error) {
    const char *key;
    json_t *value;
    json_object_foreach(own, key, value) {
        const json_t *wanted = json_object_get(leaders, key);
        if (!json_equal(value, wanted))
            return fail(error, KEEL_EINPUT, "its %s is %s, and rank 0's is %s; %s", key,
                        show_json(value).text, show_json(wanted).text, advice);
    }
    return KEEL_OK;
}

/* Releases `own`, an object. Nobody goes on before all have compared. */
static keel_status compare(job *j, json_t *own, const char *advice, keel_error *error) {
    json_t *leaders = NULL;
    keel_status status = own ? share_json(j, own, &leaders, error) : fail_memory(error);
    if (status == KEEL_OK) status = find_difference(own, leaders, advice, error);
    json_decref(own);
    json_decref(leaders);
    return status == KEEL_OK ? ranks_agree_on_stopping(j->cluster, j->report, error) : status;
}

keel_status ranks_compare_commands(job *j, keel_error *error) {
    if (!j->cluster) return KEEL_OK;
    const options *o = j->options;
    json_t *own = json_pack("{s:s, s:b, s:o}", "verb", verb_specs[o->verb].name, "--resume",
                            o->resume, "--steps", o->steps ? json_integer(o->steps) : json_null());
    return compare(j, own, "all ranks need the same", error);
}

keel_status ranks_compare_recipes(job *j, keel_error *error) {
    if (!j->cluster) return KEEL_OK;
    json_t *own = NULL;
    TRY(recipe_to_json_without_paths(&j->recipe, &own, error));
    return compare(j, own, "all ranks need the same recipe", error);
}

keel_status ranks_compare_data(job *j, keel_error *error) {
    if (!j->cluster) return KEEL_OK;
    const dataset *data = j->data;
    const char *schema = note_from_json(&j->memory, schema_to_json(&data->schema));
    const char *advice = arena_format(
        &j->memory, "all ranks need the same data, and this one read %s", data->train.path);
    if (!schema || !advice) return fail_memory(error);
    uint64_t hash = XXH64(schema, strlen(schema), data->hash);
    // clang-format off
    json_t *own = json_pack("{s:I, s:I, s:s}",
                            "number of training samples", (json_int_t)data->train.count,
                            "number of validation samples", (json_int_t)data->val.count,
                            "checksum of the data", show_hash(hash).text);
    // clang-format on
    return compare(j, own, advice, error);
}

keel_status ranks_compare_weights(job *j, keel_error *error) {
    if (!j->cluster) return KEEL_OK;
    uint64_t hash;
    TRY(store_fingerprint(j->net.store, &hash, error));
    return compare(j, json_pack("{s:s}", "fingerprint before the first step", show_hash(hash).text),
                   "all ranks need the same --weights", error);
}
