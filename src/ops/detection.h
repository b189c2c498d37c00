/* The loss of a single-shot detector (SSD). */
#ifndef KEEL_OPS_DETECTION_H
#define KEEL_OPS_DETECTION_H

#include "keel/graph.h"

/* A class and four offsets for each prior. Class 0 is the background. */
typedef struct prior_tensors {
    keel_tensor *classes; /* logits [N, priors, classes], or i32 targets [N, priors] */
    keel_tensor *offsets; /* [N, priors, 4] */
} prior_tensors;

typedef struct ssd_options {
    float negative_ratio;  /* background priors that count, for each matched one */
    float least_negatives; /* for each picture. With 0, one with no objects teaches nothing. */
    float class_weight, offset_weight;
    float label_smoothing;
} ssd_options;

#define USUAL_SSD                                                                                  \
    ((ssd_options){                                                                                \
        .negative_ratio = 3, .least_negatives = 3, .class_weight = 1, .offset_weight = 1})

/* Each is [N]. A batch's loss is the total of `sum` over the total of `matched`. */
typedef struct ssd_loss {
    keel_tensor *sum, *matched;
} ssd_loss;

/* Cross-entropy over the matched priors and those of the background where it is highest, plus
 * smooth L1 over the offsets of the matched. Both tensors are NULL once the graph has failed. */
ssd_loss op_ssd_loss(keel_graph *g, prior_tensors answers, prior_tensors targets,
                     ssd_options options);

typedef struct prior_errors {
    keel_tensor *is_matched; /* [N, priors]: 1 or 0 */
    keel_tensor *entropy;    /* [N, priors] */
    keel_tensor *miss;       /* [N, priors, 4]: the offsets less their targets */
} prior_errors;

/* The same, for a caller that has its own idea of the background. It smooths nothing. */
ssd_loss op_mined_loss(keel_graph *g, prior_errors errors, ssd_options options);

#endif
