/* The verbs. Each may leave a new JSON object in `result`, which starts as NULL:
 * the caller prints it under --json, and releases it even after a failure. Without --json, a verb
 * writes its result for people itself, as KEEL_EVENT_OUTPUT; `predict` does so in both cases. */
#ifndef KEEL_TRAIN_VERBS_VERBS_H
#define KEEL_TRAIN_VERBS_VERBS_H

#include <jansson.h>

#include "base/report.h"
#include "run/cluster.h"
#include "train/options/options.h"

/* All ranks of a cluster share these two. */
keel_status verb_train(const options *o, cluster *c, reporter *report, json_t **result,
                       keel_error *error);
keel_status verb_plan(const options *o, cluster *c, reporter *report, json_t **result,
                      keel_error *error);

keel_status verb_check(const options *o, reporter *report, json_t **result, keel_error *error);
keel_status verb_eval(const options *o, reporter *report, json_t **result, keel_error *error);
keel_status verb_predict(const options *o, reporter *report, json_t **result, keel_error *error);
keel_status verb_export(const options *o, reporter *report, json_t **result, keel_error *error);
keel_status verb_recipe(const options *o, reporter *report, json_t **result, keel_error *error);
keel_status verb_devices(const options *o, reporter *report, json_t **result, keel_error *error);
/* A difference is KEEL_ESYSTEM, and still has a result. */
keel_status verb_verify(const options *o, reporter *report, json_t **result, keel_error *error);

#endif
