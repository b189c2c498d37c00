/* Models for other frameworks. A model is outlined once, from raw inputs to its task's answers, and
 * each format writes that outline. */
#ifndef KEEL_EXPORT_EXPORT_H
#define KEEL_EXPORT_EXPORT_H

#include "formats/safetensors.h"
#include "graph/outline.h"
#include "models/model.h"
#include "tasks/task.h"

/* Start from {0}. */
typedef struct exported_model {
    const char *name;
    outline outline;
    data_schema schema; /* what the outline leaves to its user: no value needs scaling any more */
    keel_graph *graph;

    /* These, and the data of the outline's state, are for the caller to fill in. */
    const nms_options *nms;      /* a detector's */
    const metadata_entry *notes; /* whose values are JSON */
    size_t note_count;
} exported_model;

/* The model and the schema must outlive `e`. Free it after a failure too. */
keel_status export_outline(exported_model *e, const model *m, const data_schema *schema,
                           keel_error *error);
void exported_model_free(exported_model *e);

/* One writes a file, and one a folder's files. Neither leaves a part of a model behind. */
keel_status export_onnx(const exported_model *e, const char *path, keel_error *error);
keel_status export_paddle(const exported_model *e, const char *folder, keel_error *error);

#endif
