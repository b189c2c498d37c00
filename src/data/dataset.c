#include "data/dataset.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/files.h"
#include "base/text.h"
#include "base/text_number.h"
#include "data/loading/loading.h"
#include "data/loading/split.h"
#include "data/mask/tally.h"
#include "data/sources.h"

#define DEFAULT_SHARE 0.1

enum {
    READER_BYTES = 512 << 10, /* the buffers of open files */
    USUAL_CLASS_SAMPLES = 10,
};

typedef struct dataset_storage {
    dataset shown; /* first, so that each converts to the other */
    arena memory;
    sample_rows files[2];
    size_t file_count;
    size_t scratch_bytes; /* the most that a file took while it was loaded */
} dataset_storage;

/* Where the validation samples come from; from nowhere if both are zero. */
typedef struct validation {
    const char *path;
    double share;
} validation;

static keel_status read_share(const char *text, double *share, keel_error *error) {
    size_t length = strlen(text);
    bool percent = length > 0 && text[length - 1] == '%';
    if (!parse_number(text, length - percent, '.', share) &&
        !parse_number(text, length - percent, ',', share))
        return fail(
            error, KEEL_EINPUT,
            "--val: there is no file or folder %s; give a path, a share such as 0.2, or none",
            text);
    if (percent) *share /= 100;
    if (*share > 0 && *share < 1) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "--val %s: a share lies between 0 and 1, like 0.2 or 20%%; none skips validation",
                text);
}

static keel_status choose_validation(loader *l, data_paths data, validation *val,
                                     keel_error *error) {
    const char *text = l->options->val;
    *val = (validation){0};
    if (!text && data.val) {
        val->path = data.val;
        report_notice(l->reporter, "validating on %s (--val)", data.val);
    } else if (!text) {
        val->share = DEFAULT_SHARE;
    } else if (strcmp(text, "none") != 0) {
        if (path_kind_of(text) == PATH_MISSING) return read_share(text, &val->share, error);
        data_paths paths;
        TRY(data_paths_find(l->memory, text, &paths, error));
        val->path = data_paths_scored(paths);
    }
    return KEEL_OK;
}

static void count_marks(const photo *p, sample_set *set, int64_t *class_counts) {
    for (size_t t = 0; t < p->truth_count; t++) class_counts[p->truths[t].label]++;
    for (size_t i = 0; p->mask && i < p->mask->tally_count; i++) {
        const value_tally *t = &p->mask->tallies[i];
        if (t->label != NO_LABEL) class_counts[t->label] += t->pixels;
    }
    if (p->truth_count > set->most_boxes) set->most_boxes = p->truth_count;
    if (image_area(p->facts.size) > image_area(set->largest)) set->largest = p->facts.size;
}

static keel_status make_set(loader *l, const sample_rows *rows, const uint32_t *members,
                            size_t count, sample_set *set, keel_error *error) {
    int64_t *class_counts = ARENA_NEW(l->memory, int64_t, l->schema->class_count);
    if (!class_counts) return fail_memory(error);
    *set = (sample_set){count, rows->path, class_counts, .rows = rows, .members = members};
    for (size_t i = 0; i < count; i++) {
        if (l->schema->task == DATA_TASK_CLASSIFY)
            class_counts[rows->targets[members[i]].class_index]++;
        if (l->schema->photo) count_marks(photo_at(rows, members[i]), set, class_counts);
    }
    return KEEL_OK;
}

static keel_status hold_out(loader *l, scan *s, double share, uint32_t *members, size_t *held,
                            keel_error *error) {
    static const char cause[] = "too few different samples to hold any out";
    const sample_rows *rows = s->rows;
    TRY(split_samples(rows, share, members, held, error));
    s->scratch_bytes += rows->count * SPLIT_SAMPLE_BYTES;
    if (*held == 0 && l->options->val)
        return fail(error, KEEL_EINPUT, "%s has %s; pass --val none, or a file", rows->path, cause);
    if (*held == 0)
        report_warning(l->reporter, "no validation: %s has %s", rows->path, cause);
    else if (!l->options->val)
        report_notice(l->reporter, "holding out %zu of the %zu samples for validation (--val)",
                      *held, rows->count);
    return KEEL_OK;
}

/* Puts the file's samples in `set`, but for a `share` that goes to `held_out`. */
static keel_status load_samples(loader *l, scan *s, double share, sample_set *set,
                                sample_set *held_out, keel_error *error) {
    TRY(scan_source(l, s, error));
    samples_shrink(s->rows);
    TRY(labels_settle(l, s, error));
    size_t count = s->rows->count, held = 0;
    uint32_t *members = ARENA_NEW(l->memory, uint32_t, count);
    if (!members) return fail_memory(error);
    for (uint32_t i = 0; i < count; i++) members[i] = i;
    if (share > 0 && l->problems.count == 0) TRY(hold_out(l, s, share, members, &held, error));
    if (l->learning) TRY(learn_preprocessing(l, s, members, count - held, error));
    TRY(prepare_samples(l, s, error));
    l->learning = false;
    TRY(make_set(l, s->rows, members + count - held, held, held_out, error));
    return make_set(l, s->rows, members, count - held, set, error);
}

static keel_status load_file(loader *l, dataset_storage *d, const char *path, double share,
                             sample_set *set, sample_set *held_out, keel_error *error) {
    sample_rows *rows = &d->files[d->file_count++];
    *rows = (sample_rows){.schema = l->schema, .path = arena_text(l->memory, path)};
    if (!rows->path) return fail_memory(error);
    scan s = {.rows = rows, .is_scored = set == &d->shown.val};
    keel_status status = load_samples(l, &s, share, set, held_out, error);
    if (s.scratch_bytes > d->scratch_bytes) d->scratch_bytes = s.scratch_bytes;
    scan_free(&s);
    return status;
}

static int32_t class_at(const sample_set *set, size_t sample) {
    return set->rows->targets[set->members[sample]].class_index;
}

/* Among classes of many samples, a class of one is usually a typing mistake. */
static void warn_of_lone_class(loader *l, const sample_set *train) {
    if (train->count < USUAL_CLASS_SAMPLES * l->schema->class_count) return;
    for (uint32_t i = 0; l->schema->task == DATA_TASK_CLASSIFY && i < train->count; i++) {
        int32_t c = class_at(train, i);
        if (train->class_counts[c] != 1) continue;
        short_text name = show_text(l->schema->classes[c]);
        int64_t line = samples_line(train, i);
        if (line > 0)
            report_warning(l->reporter,
                           "%s:%" PRId64 ": no other training sample has the class \"%s\"",
                           train->path, line, name.text);
        else
            report_warning(l->reporter, "%s: the class \"%s\" has one training photo", train->path,
                           name.text);
        return;
    }
}

/* A class that --classes or a given schema names need not occur in the training data. */
static void check_classes(loader *l, const dataset *d, bool learned) {
    size_t unseen = 0, first = 0;
    for (size_t c = 0; c < d->schema.class_count; c++)
        if (d->train.class_counts[c] == 0 && ++unseen == 1) first = c;
    if (unseen == 0 || l->problems.count > 0) return;
    report_warning(l->reporter, "no training sample has the class \"%s\"%s",
                   show_text(d->schema.classes[first]).text, unseen > 1 ? ", among others" : "");
    for (size_t i = 0; learned && i < d->val.count; i++) {
        int32_t c = class_at(&d->val, i);
        if (d->train.class_counts[c] == 0)
            problem_add(&l->problems, d->val.path, samples_line(&d->val, (uint32_t)i),
                        "the class \"%s\" is not in the training data",
                        show_text(d->schema.classes[c]).text);
    }
}

static keel_status warn_of_shared_photos(loader *l, const dataset *d, keel_error *error) {
    size_t count;
    uint32_t first;
    TRY(count_shared_samples(&d->train, &d->val, &count, &first, error));
    if (count > 0)
        report_warning(l->reporter,
                       "%zu of the %zu validation photos %s also in the training data, such as %s",
                       count, d->val.count, count > 1 ? "are" : "is",
                       photo_at(d->val.rows, d->val.members[first])->path);
    return KEEL_OK;
}

static keel_status load_for_training(loader *l, dataset_storage *d, keel_error *error) {
    data_paths paths;
    validation val;
    TRY(data_paths_find(l->memory, l->options->data, &paths, error));
    if (!paths.train)
        return fail(error, KEEL_EINPUT, "the folder %s has no training images", l->options->data);
    if (strcmp(paths.train, l->options->data) != 0 && !paths.val)
        report_notice(l->reporter, "training on %s", paths.train);
    TRY(choose_validation(l, paths, &val, error));
    bool learned = l->learning;
    TRY(load_file(l, d, paths.train, val.share, &d->shown.train, &d->shown.val, error));
    if (val.path) TRY(load_file(l, d, val.path, 0, &d->shown.val, &(sample_set){0}, error));
    check_classes(l, &d->shown,
                  learned && !l->inherits_classes && l->schema->task == DATA_TASK_CLASSIFY);
    if (l->problems.count > 0) return KEEL_OK;
    warn_of_lone_class(l, &d->shown.train);
    return val.path && l->schema->photo ? warn_of_shared_photos(l, &d->shown, error) : KEEL_OK;
}

static keel_status load_for_scoring(loader *l, dataset_storage *d, keel_error *error) {
    data_paths paths;
    TRY(data_paths_find(l->memory, l->options->data, &paths, error));
    const char *path = data_paths_scored(paths);
    if (strcmp(path, l->options->data) != 0)
        report_notice(l->reporter, "scoring %s (--data)", path);
    return load_file(l, d, path, 0, &d->shown.val, &d->shown.train, error);
}

static uint64_t hash_photo(uint64_t hash, const photo *p) {
    hash = XXH3_64bits_withSeed(&p->likeness, sizeof p->likeness, hash);
    FOR_EACH (const truth_box, t, p->truths, p->truth_count)
        hash = XXH3_64bits_withSeed(&t->box, sizeof t->box,
                                    hash + 2 * (uint64_t)t->label + t->difficult);
    return p->mask ? hash + mask_hash(p->mask) : hash;
}

static uint64_t hash_set(uint64_t hash, const sample_set *set) {
    hash = XXH3_64bits_withSeed(&(uint64_t){set->count}, sizeof(uint64_t), hash);
    for (size_t i = 0; i < set->count; i++) {
        const sample_rows *rows = set->rows;
        const void *sample = sample_at(rows, set->members[i]);
        if (rows->schema->photo)
            hash = hash_photo(hash, sample);
        else
            hash = XXH3_64bits_withSeed(sample, rows->row_bytes, hash);
        hash = XXH3_64bits_withSeed(&rows->targets[set->members[i]], sizeof(sample_target), hash);
    }
    return hash;
}

/* The stored samples, and the numbers that give them their meaning; no names. */
static uint64_t hash_training(const dataset *d) {
    const data_schema *s = &d->schema;
    uint64_t hash = XXH3_64bits_withSeed(&s->target, sizeof s->target, s->class_count);
    hash = XXH3_64bits_withSeed(s->shape.dim, (size_t)s->shape.rank * sizeof(int64_t), hash);
    if (s->channels)
        hash = XXH3_64bits_withSeed(s->channels, (size_t)s->shape.dim[2] * sizeof(scaling), hash);
    for (size_t i = 0; i < s->column_count; i++) {
        const schema_column *c = &s->columns[i];
        if (column_features(c) > 0)
            hash = XXH3_64bits_withSeed(&c->scaling, sizeof c->scaling, hash + c->value_count);
    }
    return hash_set(hash, &d->train);
}

static keel_status copy_schema(arena *a, const data_schema *schema, data_schema *copy,
                               keel_error *error) {
    json_t *json = schema_to_json(schema);
    if (!json) return fail_memory(error);
    keel_status status = schema_from_json(a, json, copy, error);
    json_decref(json);
    return status;
}

typedef keel_status (*load_function)(loader *l, dataset_storage *d, keel_error *error);

static keel_status load(load_function fill, const data_options *options, const data_schema *schema,
                        const data_schema *prior, reporter *r, dataset **loaded,
                        keel_error *error) {
    *loaded = NULL;
    if (!options->data) return fail(error, KEEL_EINPUT, "no data was named; pass --data PATH");
    dataset_storage *d = calloc(1, sizeof *d);
    if (!d) return fail_memory(error);
    d->shown.schema.task = options->task;
    data_schema own_prior;
    loader l = {.options = options,
                .memory = &d->memory,
                .schema = &d->shown.schema,
                .learning = !schema,
                .prior = prior ? &own_prior : NULL,
                .classes = options->classes,
                .reporter = r};
    keel_status status = schema ? copy_schema(l.memory, schema, l.schema, error) : KEEL_OK;
    if (status == KEEL_OK && prior) status = copy_schema(l.memory, prior, &own_prior, error);
    if (status == KEEL_OK) status = fill(&l, d, error);
    status = problems_finish(&l.problems, status, error);
    if (status != KEEL_OK) {
        dataset_destroy(&d->shown);
        return status;
    }
    *loaded = &d->shown;
    d->shown.inherits_inputs = l.inherits_inputs;
    d->shown.checking_bytes = l.checking_bytes;
    d->shown.train_hash = hash_training(&d->shown);
    d->shown.hash = hash_set(d->shown.train_hash, &d->shown.val);
    d->shown.bytes = d->memory.bytes + samples_bytes(&d->files[0]) + samples_bytes(&d->files[1]);
    d->shown.peak_bytes = d->shown.bytes + d->scratch_bytes + READER_BYTES;
    return KEEL_OK;
}

keel_status dataset_load(const data_options *options, const data_schema *schema, reporter *r,
                         dataset **loaded, keel_error *error) {
    return load(load_for_training, options, schema, NULL, r, loaded, error);
}

keel_status dataset_load_for_weights(const data_options *options, const data_schema *prior,
                                     reporter *r, dataset **loaded, keel_error *error) {
    return load(load_for_training, options, NULL, prior, r, loaded, error);
}

keel_status dataset_load_for_scoring(const data_options *options, const data_schema *schema,
                                     reporter *r, dataset **loaded, keel_error *error) {
    return load(load_for_scoring, options, schema, NULL, r, loaded, error);
}

void dataset_destroy(dataset *d) {
    if (!d) return;
    dataset_storage *storage = (dataset_storage *)d;
    for (size_t i = 0; i < storage->file_count; i++) samples_free(&storage->files[i]);
    arena_free(&storage->memory);
    free(storage);
}
