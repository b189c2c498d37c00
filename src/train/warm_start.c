#include "train/warm_start.h"

#include <string.h>

#include "base/text.h"
#include "graph/shape.h"

enum { MAX_NAMES_LISTED = 8 };

/* ---- Preprocessing ---- */

static bool is_input(const schema_column *column) {
    return column->role == COLUMN_NUMBER || column->role == COLUMN_CATEGORY;
}

static size_t count_inputs(const data_schema *schema) {
    size_t count = 0;
    for (size_t i = 0; i < schema->column_count; i++) count += is_input(&schema->columns[i]);
    return count;
}

static bool inputs_correspond(const data_schema *old, const data_schema *fresh) {
    if (old->column_count > 0) return count_inputs(old) == count_inputs(fresh);
    return fresh->column_count == 0 && old->shape.dim[2] == fresh->shape.dim[2];
}

/* The old input columns take the places of the fresh ones, in their old order. Where both tables
 * have a header, the loader then finds each by its name. */
static void adopt_inputs(const data_schema *old, data_schema *fresh) {
    fresh->channels = old->channels;
    if (old->column_count == 0) return;
    fresh->shape = old->shape;
    const schema_column *next = old->columns;
    for (size_t i = 0; i < fresh->column_count; i++) {
        schema_column *column = &fresh->columns[i];
        if (!is_input(column)) continue;
        while (!is_input(next)) next++;
        const char *name = *column->name && *next->name ? next->name : column->name;
        *column = *next++;
        column->name = name;
    }
}

/* The search starts where the last one ended, since both lists tend to be in one order. */
static bool knows_answers(const data_schema *old, const data_schema *fresh) {
    if (old->task != fresh->task) return false;
    size_t at = 0;
    for (size_t i = 0; i < fresh->class_count; i++) {
        size_t tried = 0;
        for (; strcmp(old->classes[at], fresh->classes[i]) != 0; at = (at + 1) % old->class_count)
            if (++tried == old->class_count) return false;
    }
    return true;
}

static const char *label_name(const data_schema *schema) {
    return schema->column_count > 0 ? schema->columns[schema_label_column(schema)].name : "";
}

static void adopt_answers(const data_schema *old, data_schema *fresh) {
    if (!knows_answers(old, fresh)) return;
    fresh->classes = old->classes;
    fresh->class_count = old->class_count;
    fresh->numbering = old->numbering;
    /* Another quantity has other units. */
    if (strcmp(label_name(old), label_name(fresh)) == 0) fresh->target = old->target;
}

/* `differs` tells whether the merged schema is another than the one learned from the data. */
static keel_status merge_schemas(arena *a, const data_schema *old, const data_schema *learned,
                                 const data_options *source, data_schema *merged, bool *differs,
                                 keel_error *error) {
    json_t *before = schema_to_json(learned);
    keel_status status = before ? schema_from_json(a, before, merged, error) : fail_memory(error);
    if (status == KEEL_OK) {
        adopt_inputs(old, merged);
        if (!source->classes) adopt_answers(old, merged);
        json_t *after = schema_to_json(merged);
        if (!after) status = fail_memory(error);
        *differs = !json_equal(before, after);
        json_decref(after);
    }
    json_decref(before);
    return status;
}

static void warn_of_other_inputs(const weights_file *start, reporter *report) {
    report_warning(report,
                   "the data does not have the inputs that %s was trained on, so its "
                   "preprocessing is learned anew",
                   start->tensors.path);
}

/* The first load has reported all that there is to say about the files. */
static keel_status reload(const weights_file *start, const data_options *source,
                          const data_schema *merged, reporter *report, dataset **data,
                          keel_error *error) {
    reporter nobody = {0};
    dataset_destroy(*data);
    *data = NULL;
    keel_status status = dataset_load(source, merged, &nobody, data, error);
    if (status == KEEL_OK)
        report_notice(report, "inputs are prepared as in %s", start->tensors.path);
    if (status != KEEL_EINPUT) return status;
    warn_of_other_inputs(start, report);
    return dataset_load(source, NULL, &nobody, data, error);
}

keel_status warm_start_load_data(const weights_file *start, const data_options *source,
                                 reporter *report, dataset **data, keel_error *error) {
    TRY(dataset_load(source, NULL, report, data, error));
    if (!start->described) return KEEL_OK;
    if (!inputs_correspond(&start->schema, &(*data)->schema)) {
        warn_of_other_inputs(start, report);
        return KEEL_OK;
    }
    arena scratch = {0};
    data_schema merged;
    bool differs = false;
    keel_status status =
        merge_schemas(&scratch, &start->schema, &(*data)->schema, source, &merged, &differs, error);
    if (status == KEEL_OK && differs) status = reload(start, source, &merged, report, data, error);
    arena_free(&scratch);
    return status;
}

/* ---- Tensors ---- */

/* Names for a message: the first few, and how many there are. */
typedef struct name_sample {
    strbuf text;
    size_t count;
} name_sample;

static void sample_name(name_sample *names, const char *name) {
    if (names->count < MAX_NAMES_LISTED)
        strbuf_format(&names->text, "%s%s", names->count ? ", " : "", show_text(name).text);
    if (names->count++ == MAX_NAMES_LISTED) strbuf_format(&names->text, "...");
}

static bool is_in_layer(const char *tensor, const char *layer_name) {
    size_t length = strlen(layer_name);
    return strncmp(tensor, layer_name, length) == 0 && tensor[length] == '.';
}

static bool same_answers(const data_schema *a, const data_schema *b) {
    if (a->task != b->task || a->class_count != b->class_count) return false;
    for (size_t i = 0; i < a->class_count; i++)
        if (strcmp(a->classes[i], b->classes[i]) != 0) return false;
    return true;
}

static bool keeps_head(const weights_file *start, const keel_store *store, const char *head,
                       const data_schema *schema, reporter *report) {
    const char *path = start->tensors.path;
    for (size_t i = 0; i < store_count(store); i++) {
        const state_spec *spec = store_at(store, i);
        const stored_tensor *tensor = safetensors_find(&start->tensors, spec->name);
        if (!tensor || !is_in_layer(spec->name, head) || shape_equal(tensor->shape, spec->shape))
            continue;
        report_notice(report, "the head, %s, starts anew: %s is %s in %s, and %s here", head,
                      spec->name, show_shape(tensor->shape).text, path,
                      show_shape(spec->shape).text);
        return false;
    }
    if (!start->described || same_answers(&start->schema, schema)) return true;
    report_notice(report, "the head, %s, starts anew: %s has other classes", head, path);
    return false;
}

typedef struct matching {
    const safetensors *file;
    const keel_store *store;
    const char *fresh_head; /* NULL if the head is loaded */
    name_sample lacking, unused;
} matching;

static keel_status match_store(arena *a, matching *m, spec_list *matched, keel_error *error) {
    for (size_t i = 0; i < store_count(m->store); i++) {
        const state_spec *spec = store_at(m->store, i);
        if (spec->role == STATE_SLOT || (m->fresh_head && is_in_layer(spec->name, m->fresh_head)))
            continue;
        const stored_tensor *tensor = safetensors_find(m->file, spec->name);
        if (!tensor) {
            sample_name(&m->lacking, spec->name);
            continue;
        }
        TRY(state_file_check_shape(m->file, tensor, spec, error));
        if (!LIST_PUSH(a, matched, spec)) return fail_memory(error);
    }
    return KEEL_OK;
}

/* An optimizer's slots and PyTorch's batch counters are not weights, so nobody misses them. */
static void find_unused(matching *m) {
    for (size_t i = 0; i < m->file->count; i++) {
        const char *name = m->file->tensors[i].name;
        if (!store_find(m->store, name) && !strchr(name, '/') &&
            !strstr(name, ".num_batches_tracked"))
            sample_name(&m->unused, name);
    }
}

static keel_status report_matching(const matching *m, size_t matched, reporter *report,
                                   keel_error *error) {
    const char *path = m->file->path;
    const char *lacking = strbuf_text(&m->lacking.text), *unused = strbuf_text(&m->unused.text);
    if (matched == 0) {
        error_set(error, KEEL_EINPUT, "nothing in %s matches the model", path);
        if (m->unused.count > 0) error_append(error, "\nthe file has: %s", unused);
        if (m->lacking.count > 0) error_append(error, "\nthe model has: %s", lacking);
        return KEEL_EINPUT;
    }
    report_notice(report, "starting from %zu tensors of %s", matched, path);
    if (m->lacking.count > 0)
        report_warning(report, "%zu tensors start anew, as %s lacks them: %s", m->lacking.count,
                       path, lacking);
    if (m->unused.count > 0)
        report_notice(report, "%zu tensors of %s are not in the model: %s", m->unused.count, path,
                      unused);
    return KEEL_OK;
}

keel_status warm_start_match(arena *a, const weights_file *start, const keel_store *store,
                             const model *m, const data_schema *schema, reporter *report,
                             spec_list *matched, keel_error *error) {
    const char *head = model_head_name(m);
    matching state = {.file = &start->tensors,
                      .store = store,
                      .fresh_head = keeps_head(start, store, head, schema, report) ? NULL : head};
    find_unused(&state);
    keel_status status = match_store(a, &state, matched, error);
    if (status == KEEL_OK) status = report_matching(&state, matched->count, report, error);
    strbuf_free(&state.lacking.text);
    strbuf_free(&state.unused.text);
    return status;
}
