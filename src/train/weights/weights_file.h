/* A weights file describes its own network and preprocessing, so it is enough to predict with.
 * It holds nothing about where, when or how it was made: equal runs give equal files. */
#ifndef KEEL_TRAIN_WEIGHTS_WEIGHTS_FILE_H
#define KEEL_TRAIN_WEIGHTS_WEIGHTS_FILE_H

#include "boxes/nms.h"
#include "data/schema.h"
#include "formats/timm_config.h"
#include "models/model.h"
#include "train/paddle/weights.h"
#include "train/weights/state_file.h"

#define LATEST_WEIGHTS "weights.safetensors"
#define BEST_WEIGHTS "best.safetensors"
#define SCHEMA_KEY "keel.data"

enum { MOST_DESCRIPTION_NOTES = 3 };

/* The metadata that describes a network and its data. */
typedef struct description {
    metadata_entry notes[MOST_DESCRIPTION_NOTES];
    size_t count;
} description;

/* `nms` is saved for a detector only. The texts live in the arena. */
keel_status describe_weights(arena *a, const model *m, const data_schema *schema, nms_options nms,
                             description *d, keel_error *error);

/* Turns JSON, which it releases, into a metadata text. NULL when memory runs out. */
const char *note_from_json(arena *a, json_t *json);
/* The reverse: a new reference. Fails if the file lacks the entry. */
keel_status note_to_json(const safetensors *file, const char *key, json_t **json,
                         keel_error *error);

/* {0} is a closed file. */
typedef struct weights_file {
    safetensors tensors;
    bool described; /* false for another program's file, which has no schema */
    model model;
    data_schema schema;
    nms_options nms;       /* a detector's */
    timm_config config;    /* of another program's file, if weights_source_open() opened it */
    paddle_weights paddle; /* in place of `tensors`, if it opened Paddle's files */
    arena memory;
} weights_file;

/* `source` is a file, or a run's folder, which means its best weights, else its latest. Close the
 * file after a failure too. */
keel_status weights_file_open(weights_file *file, const char *source, keel_error *error);
/* Reads the description of a file whose `tensors` are open. */
keel_status weights_file_read_description(weights_file *file, keel_error *error);
void weights_file_close(weights_file *file);

#endif
