/* Labelled samples: a table or IDX images, held in memory, or photos, checked and left on disk.
 * Everything that was guessed goes to the reporter, and all that is wrong with the files comes back
 * in one error. data/feeder.h turns samples of any kind into features. */
#ifndef KEEL_DATA_DATASET_H
#define KEEL_DATA_DATASET_H

#include "base/report.h"
#include "base/strbuf.h"
#include "boxes/box.h"
#include "data/options.h"

typedef struct sample_set {
    size_t count;
    const char *path;
    const int64_t *class_counts; /* of samples, boxes or pixels, for each class of the schema */
    size_t most_boxes;           /* in one photo */
    image_size largest;          /* of the photo with the most pixels */
    /* The rest is for the functions below. */
    const struct sample_rows *rows;
    const uint32_t *members; /* which rows, in file order */
} sample_set;

typedef struct dataset {
    data_schema schema;
    sample_set train, val; /* val.count is 0 when there is no validation */
    /* Of the samples' content and their split: not of paths, spelling or metadata. */
    uint64_t hash, train_hash;  /* the second leaves out the validation samples */
    uint64_t bytes, peak_bytes; /* held now, and at most while loading */
    uint64_t checking_bytes;    /* beside that, to check photos; a feeder takes its place */
    bool inherits_inputs;       /* they are prepared as for the starting weights */
} dataset;

/* Loads for training. With `schema` NULL, it is learned from the training rows; otherwise the data
 * must fit that one, which is copied. KEEL_ESTOPPED if the reporter's listener asks to stop. */
keel_status dataset_load(const data_options *options, const data_schema *schema, reporter *r,
                         dataset **loaded, keel_error *error);
/* The same for a run that starts from weights, whose schema is `prior`. The label, the task, the
 * inputs' preprocessing and the classes are each theirs if the data and the options allow, and are
 * learned otherwise. */
keel_status dataset_load_for_weights(const data_options *options, const data_schema *prior,
                                     reporter *r, dataset **loaded, keel_error *error);
/* Loads for scoring: all samples go to `val`. Of a folder with a split of its own, that is the
 * validation part. */
keel_status dataset_load_for_scoring(const data_options *options, const data_schema *schema,
                                     reporter *r, dataset **loaded, keel_error *error);
void dataset_destroy(dataset *d);

/* Where a sample is in set->path, from 1: a line, or an IDX image's position. 0 in class
 * folders. */
int64_t samples_line(const sample_set *set, uint32_t sample);
/* Writes one int32_t class or one float for each of the listed samples. */
void samples_targets(const sample_set *set, const uint32_t *samples, size_t count, void *targets);
/* The boxes of a photo as it is. */
const truth_box *samples_boxes(const sample_set *set, uint32_t sample, size_t *count);
/* Appends where the first few are, like "t.csv, lines 3, 7" or "cats/1.jpg, cats/2.jpg". */
void samples_name(const sample_set *set, const uint32_t *samples, size_t count, strbuf *text);

#endif
