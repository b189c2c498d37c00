/* The steps that bring one file into a dataset, in their order:
 *
 *     scan -> settle the labels -> (split) -> learn from the training rows -> prepare
 *
 * A scan stores raw values, the same ones whether the schema is given or being learned. So a run
 * that is resumed with its saved schema gets the split, and the bits, that it had before. */
#ifndef KEEL_DATA_LOADING_LOADING_H
#define KEEL_DATA_LOADING_LOADING_H

#include "base/problems.h"
#include "base/report.h"
#include "base/text_source.h"
#include "data/dictionary.h"
#include "data/loading/samples.h"
#include "data/options.h"

typedef struct loader {
    const data_options *options;
    arena *memory; /* the dataset's */
    data_schema *schema;
    bool learning; /* the schema is still being made */
    /* The schema of starting weights, or NULL, and what the one being made takes from it. */
    const data_schema *prior;
    bool inherits_inputs, inherits_label, inherits_classes;
    const char *classes;     /* the file that names them, or NULL */
    uint64_t checking_bytes; /* as in a dataset */
    reporter *reporter;
    problem_list problems; /* they do not end a step, so that all are found in one go */
} loader;

static inline bool learns_inputs(const loader *l) {
    return l->learning && !l->inherits_inputs;
}

/* A column that gives features. */
typedef struct scanned_column {
    size_t index;     /* in the schema */
    size_t place;     /* in the file's rows */
    bool undecided;   /* all its cells so far were missing */
    bool guessed;     /* that it holds categories; it may yet turn out to hold ids */
    size_t missing;   /* cells */
    dictionary names; /* a raw category is a number in here */
} scanned_column;

/* Start from {0} with `rows` set; needs scan_free(). */
typedef struct scan {
    sample_rows *rows;
    scanned_column *columns;
    size_t column_count;
    /* Labels are `label_numbers`, or else a target's class_index is a number in `label_names`. */
    double *label_numbers;
    dictionary label_names;
    dictionary listed_classes;          /* of --classes, or of a given schema */
    struct annotation_set *annotations; /* while photos with boxes are scanned, else NULL */
    bool has_masks;
    bool is_scored;       /* of a path that stands for both parts, read validation */
    size_t scratch_bytes; /* that the scan took beyond the samples */
} scan;

/* Reports progress now and then, and is KEEL_ESTOPPED if the listener wants that. */
keel_status scan_progress(loader *l, const scan *s, keel_error *error);
void scan_free(scan *s);

/* `content` says what the samples are instead. */
keel_status refuse_table_options(const loader *l, const scan *s, const char *content,
                                 keel_error *error);

/* Reads s->rows->path, whatever it holds, with one of the three that follow. */
keel_status scan_source(loader *l, scan *s, keel_error *error);
keel_status scan_table(loader *l, byte_source *source, scan *s, keel_error *error);
keel_status scan_images(loader *l, byte_source *source, scan *s, keel_error *error);
/* `find` names the photos. `list` is what it reads them from, or NULL if it looks in folders. */
struct photo_scan;
typedef keel_status (*photo_finder)(struct photo_scan *p, byte_source *list, keel_error *error);
keel_status scan_photos(loader *l, photo_finder find, byte_source *list, scan *s,
                        keel_error *error);

/* Scans photos with masks, and gives the masks their classes. */
keel_status scan_masks(loader *l, photo_finder find, byte_source *list, scan *s, keel_error *error);

/* Looks beside a file for the names of the classes, if they are still needed. */
keel_status find_classes_beside(loader *l, const char *file, keel_error *error);
/* Fills `listed_classes`; before the scan. */
keel_status labels_read_classes(loader *l, scan *s, keel_error *error);
/* These two make names the schema's classes: as they come, or sorted. `path` is for messages. */
keel_status labels_take_classes(loader *l, const dictionary *names, const char *path,
                                keel_error *error);
keel_status labels_take_sorted(loader *l, const dictionary *names, const char *path,
                               keel_error *error);
/* Decides the task and the classes if they are not known, and gives each sample its class. */
keel_status labels_settle(loader *l, scan *s, keel_error *error);

/* Completes the schema from the listed samples. */
keel_status learn_preprocessing(loader *l, const scan *s, const uint32_t *members, size_t count,
                                keel_error *error);
/* Standardises, fills and codes all samples in place, as the schema says. */
keel_status prepare_samples(loader *l, const scan *s, keel_error *error);

#endif
