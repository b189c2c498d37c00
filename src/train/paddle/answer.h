/* What a Paddle model's result means, as far as its last ops and its shape tell, and how it becomes
 * the outputs that Keel's tasks read. */
#ifndef KEEL_TRAIN_PADDLE_ANSWER_H
#define KEEL_TRAIN_PADDLE_ANSWER_H

#include "data/schema.h"
#include "formats/paddle/model.h"
#include "keel/fluid.h"

typedef struct paddle_answer {
    /* What to fetch. Tasks read logits, so this is from before a last softmax, sigmoid or argmax.
     */
    const char *var;
    bool before_sigmoid;
    int class_axis; /* 0 if the ops do not tell */

    /* A detector's. */
    const char *scores; /* [N, classes, boxes]; NULL in other models */
    int64_t background; /* the label that no box has, or -1 */
    int64_t most_boxes;
    bool in_pixels;

    /* Valid after paddle_answer_settle(). */
    data_task task;
    int64_t channels, classes;
    image_size map;      /* a segmenter's; 1x1 in the others */
    size_t output_count; /* of one sample */
} paddle_answer;

/* Reads the ops that lead to `fetch`, and changes them where the answer needs it: a detector's then
 * list the boxes above `threshold`. The names are copied into `a`. */
paddle_answer paddle_answer_of(arena *a, paddle_program *p, const char *fetch, double threshold);
/* Takes the shape that a run on `samples` gave for `scores`, or else for `var`. A failure's message
 * follows the model's name. */
keel_status paddle_answer_settle(paddle_answer *answer, keel_shape shape, int64_t samples,
                                 image_size input, keel_error *error);
/* Whether a value of `var` answers for so many samples. */
bool paddle_answer_fits(const paddle_answer *answer, const keel_array *value, int64_t samples);
/* Writes one sample's outputs, from a value that fits and is float32. */
void paddle_answer_read(const paddle_answer *answer, const keel_array *value, int64_t sample,
                        image_size input, float *outputs);

#endif
