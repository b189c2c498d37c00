/* Tables, lists, IDX files and annotations: each is loaded for training, and then again. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "data/inputs.h"
#include "data/loading/samples.h"
#include "data/photo/list.h"
#include "fuzz/fuzzer.h"

/* The letters that a part holds turn options on. */
static data_options options_for(const char *path, part letters) {
    static const char *const first_column[] = {"1"}, *const second_column[] = {"2"};
    data_options o = {.data = path, .threads = 1};
    for (size_t i = 0; i < letters.size; i++) {
        switch (letters.data[i]) {
        case 'H': o.spelling.header = DATA_HEADER_YES; break;
        case 'N': o.spelling.header = DATA_HEADER_NO; break;
        case ',': o.spelling.decimal = DATA_DECIMAL_COMMA; break;
        case '.': o.spelling.decimal = DATA_DECIMAL_POINT; break;
        case 'C': o.task = DATA_TASK_CLASSIFY; break;
        case 'R': o.task = DATA_TASK_REGRESS; break;
        case 'L': o.label = "label"; break;
        case 'D': o.drop = (column_list){first_column, 1}; break;
        case 'K': o.categorical = (column_list){second_column, 1}; break;
        case 'F': o.classes = "labels.txt"; break;
        case 'V': o.val = "none"; break;
        case 'S': o.skip_bad = true; break;
        default: break;
        }
    }
    return o;
}

static void check_features(const float *features, size_t count) {
    for (size_t i = 0; i < count; i++) REQUIRE(isfinite(features[i]));
}

static void check_boxes(const data_schema *schema, const sample_set *set, uint32_t sample) {
    size_t count;
    const truth_box *boxes = samples_boxes(set, sample, &count);
    for (size_t i = 0; i < count; i++) {
        box b = boxes[i].box;
        REQUIRE(!box_is_empty(b) && b.xmin >= 0 && b.ymin >= 0 && b.xmax <= 1 && b.ymax <= 1);
        REQUIRE((size_t)boxes[i].label < schema->class_count);
    }
}

static void check_samples(const data_schema *schema, const sample_set *set, float *features) {
    for (uint32_t i = 0; i < set->count; i++) {
        sample_target target;
        samples_targets(set, &i, 1, &target);
        if (schema->task == DATA_TASK_CLASSIFY)
            REQUIRE((size_t)target.class_index < schema->class_count);
        if (schema->task == DATA_TASK_REGRESS) REQUIRE(isfinite(target.value));
        if (schema->task == DATA_TASK_DETECT) check_boxes(schema, set, i);
        if (schema->photo) continue;
        samples_features(set, &i, 1, features);
        check_features(features, schema_features(schema));
    }
}

/* As --resume does, which must find the very same samples. */
static void load_again(const data_options *o, const dataset *first) {
    dataset *again;
    REQUIRE(accepted(dataset_load(o, &first->schema, &checked_reporter, &again, &last_error)));
    REQUIRE(again->hash == first->hash);
    dataset_destroy(again);
}

/* As `predict` does. */
static void stream(const char *path, const data_options *o, const data_schema *schema,
                   float *features) {
    input_request request = {&path, 1, .schema = schema, .spelling = o->spelling, .keep = o->label};
    input_stream *inputs;
    REQUIRE(accepted(inputs_open(&request, &checked_reporter, &inputs, &last_error)));
    input_record record;
    while (accepted(inputs_next(inputs, features, &record, &last_error)) && !record.end)
        check_features(features, schema_features(schema));
    inputs_close(inputs);
}

/* As `eval` and `train --weights` do. */
static void load_other(data_options o, const char *path, const data_schema *schema) {
    dataset *d;
    o.data = path;
    if (accepted(dataset_load_for_scoring(&o, schema, &checked_reporter, &d, &last_error)))
        dataset_destroy(d);
    if (accepted(dataset_load_for_weights(&o, schema, &checked_reporter, &d, &last_error)))
        dataset_destroy(d);
}

/* `other` is NULL, or a file for the model that would come of the first. */
static void load(data_options o, const char *other) {
    dataset *d;
    if (!accepted(dataset_load(&o, NULL, &checked_reporter, &d, &last_error))) return;
    const data_schema *schema = &d->schema;
    float *features = calloc(schema->photo ? 1 : schema_features(schema), sizeof *features);
    REQUIRE(features && d->train.count > 0);
    check_samples(schema, &d->train, features);
    check_samples(schema, &d->val, features);
    load_again(&o, d);
    if (!schema->photo) stream(other ? other : o.data, &o, schema, features);
    if (other) load_other(o, other, schema);
    free(features);
    dataset_destroy(d);
}

/* The parts are a file, its options, another file for the same model, and the classes. */
static void load_text(const char *name, const part parts[PARTS]) {
    lay("labels.txt", parts[3]);
    load(options_for(lay(name, parts[0]), parts[1]),
         parts[2].size > 0 ? lay("other.txt", parts[2]) : NULL);
}

void fuzz_tables(const part parts[PARTS]) {
    load_text("table.csv", parts);
}

/* As `predict` does. */
static void walk_list(const char *path, part letters) {
    list_walk *walk;
    data_header header = options_for(path, letters).spelling.header;
    REQUIRE(accepted(list_walk_open(path, NULL, header, &walk, &last_error)));
    for (listed_photo next = {.path = path}; walk && next.path;)
        REQUIRE(accepted(list_walk_next(walk, &next, &last_error)));
    list_walk_close(walk);
}

void fuzz_lists(const part parts[PARTS]) {
    load_text("list.txt", parts);
    walk_list("list.txt", parts[1]);
}

/* The parts are images, labels, options and other images. */
void fuzz_idx(const part parts[PARTS]) {
    lay("train-labels-idx1-ubyte", parts[1]);
    lay("t10k-labels-idx1-ubyte", parts[1]);
    lay("train-images-idx3-ubyte", parts[0]);
    const char *other = lay("t10k-images-idx3-ubyte", parts[3]);
    load(options_for(".", parts[2]), parts[3].size > 0 ? other : NULL);
}

/* The first part is VOC's XML, COCO's JSON or YOLO's data.yaml. Then come the options, another XML
 * or label file, and the classes or a list of photos. */
void fuzz_annotations(const part parts[PARTS]) {
    const char *path;
    if (memchr(parts[0].data, '<', parts[0].size)) {
        lay("voc/Annotations/a.xml", parts[0]);
        lay("voc/Annotations/b.xml", parts[2]);
        lay("voc/ImageSets/Main/train.txt", parts[3]);
        path = "voc";
    } else if (memmem(parts[0].data, parts[0].size, "\"images\"", strlen("\"images\""))) {
        path = lay("coco.json", parts[0]);
    } else {
        lay("labels/a.txt", parts[2]);
        path = lay("data.yaml", parts[0]);
    }
    lay("labels.txt", parts[3]);
    load(options_for(path, parts[1]), NULL);
}
