/* A network, less the sizes that come from the data. The built-in models and a recipe's own
 * `layers` are the same thing here. All memory belongs to the arena that made the model. */
#ifndef KEEL_MODELS_MODEL_H
#define KEEL_MODELS_MODEL_H

#include <jansson.h>

#include "base/arena.h"
#include "base/error.h"
#include "boxes/priors.h"
#include "keel/graph.h"
#include "models/layers.h"

typedef struct model {
    const char *name;  /* that of a built-in model, or "custom" */
    layer_list layers; /* all named; the last is the head, and the others are the body */
} model;

/* Builds the network on `input`, [N, features] or [N, H, W, C]. The result has no softmax, and is
 * [N, outputs], or a detector's [N, priors, outputs], or a segmenter's [N, H, W, outputs]. If
 * shapes do not fit, the error names the layer. */
keel_status model_build(const model *m, keel_graph *g, keel_tensor *input, int64_t outputs,
                        keel_tensor **result, keel_error *error);
/* The priors that a detector's outputs belong to, for samples of [H, W, C]. Other models have none.
 */
keel_status model_lay_out_priors(arena *a, const model *m, keel_shape sample, prior_set *priors,
                                 keel_error *error);

layer *model_head(const model *m);
/* Like "fc3". */
const char *model_head_name(const model *m);
/* Like "fc3" or "head.out": the only parameters whose shapes depend on `outputs` and on the priors.
 * NULL when memory runs out. */
const char *model_output_name(arena *a, const model *m);
/* Detection or segmentation; DATA_TASK_AUTO for a dense head, which classifies or regresses. */
data_task model_task(const model *m);

/* Equal models give equal JSON. A new reference, or NULL when memory runs out. */
json_t *model_to_json(const model *m);
/* Checks everything, as `json` comes from a file; `source` names that file in messages. */
keel_status model_from_json(arena *a, const json_t *json, const char *source, model *m,
                            keel_error *error);

#endif
