/* A Paddle model says nothing of how its inputs were prepared. These are the habits of Paddle's own
 * scripts, which `predict` and --weights fall back on. */
#ifndef KEEL_TRAIN_PADDLE_HABITS_H
#define KEEL_TRAIN_PADDLE_HABITS_H

#include "formats/paddle/model.h"
#include "image/settings.h"

/* What a model's input says of its pictures. */
typedef struct picture_form {
    image_size size; /* {0} if it is free */
    int channels;    /* 1 or 3; 0 if the input cannot be a picture */
    bool channels_last;
} picture_form;

/* A flat input may be a square picture. */
picture_form picture_form_of(const paddle_var *input);
/* The size stays {0} if it is free. */
image_preparation paddle_preparation(picture_form form, bool marks_photos);

#endif
