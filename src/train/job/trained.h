/* What `eval` and `predict` share: a network made from a weights file alone. */
#ifndef KEEL_TRAIN_JOB_TRAINED_H
#define KEEL_TRAIN_JOB_TRAINED_H

#include "train/job/memory_plan.h"
#include "train/weights/weights_file.h"

/* {0} is a closed one. */
typedef struct trained {
    weights_file file;
    network net;
    memory_plan plan; /* once it is loaded */
} trained;

/* Reads the description of the weights that `o` names. Close it after a failure too. */
keel_status trained_open(trained *t, const options *o, reporter *report, keel_error *error);
/* Builds the network, for the caller to plan its scoring or streaming. */
keel_status trained_build(trained *t, const options *o, reporter *report, keel_error *error);
/* Allocates that plan within the budget, and loads the weights. */
keel_status trained_load(trained *t, const options *o, keel_error *error);
void trained_close(trained *t);

#endif
