/* What the files of Fluid's detection ops share. */
#ifndef KEEL_FLUID_DETECTION_H
#define KEEL_FLUID_DETECTION_H

#include "boxes/priors.h"
#include "fluid/builder.h"

/* A row of detections is a label, a score and a box. */
enum { DETECTION_COLUMNS = 2 + BOX_OFFSETS };

void build_prior_box(builder *b);
void build_box_coder(builder *b);
void build_ssd_loss(builder *b);
void build_multiclass_nms(builder *b);
void build_detection_map(builder *b);

/* The input, if it is float32 of that rank and ends in an axis of 4 edges or offsets. */
fluid_value *boxes_input(builder *b, const char *slot, int rank);
/* The input "PriorBox": [M,4], with no LoD. */
fluid_value *priors_input(builder *b);
/* Reads an attribute's numbers, and gives their count. */
size_t read_positives(builder *b, const char *name, float *into, size_t most);
/* False if the op has no such attribute. */
bool read_variances(builder *b, const char *name, float into[BOX_OFFSETS]);
/* Each prior's own variances, or NULL. `shared` gets those that all have, which default to 1. */
fluid_value *variances_input(builder *b, const fluid_value *priors, float shared[BOX_OFFSETS]);
/* Fails the build unless the value is ragged, with so many columns. */
bool check_ragged(builder *b, const fluid_value *value, int64_t columns);

/* Fails unless the array has offsets for so many pictures. */
keel_status check_pictures(const keel_array *a, const char *what, int64_t pictures,
                           keel_error *error);
/* `row` is its place among those of the batch. */
keel_status check_finite(box truth, int64_t row, keel_error *error);
/* Fails unless `number` is one of so many classes. */
keel_status read_class(double number, const char *what, int64_t classes, int32_t *label,
                       keel_error *error);

#endif
