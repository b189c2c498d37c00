/* The models that can be asked for by name, with the settings that train them well. */
#ifndef KEEL_MODELS_BUILTIN_H
#define KEEL_MODELS_BUILTIN_H

#include "image/settings.h"
#include "keel/run.h"
#include "models/model.h"

/* Where a number is 0, the recipe's general default holds. */
typedef struct training_defaults {
    int64_t epochs, batch, group;
    keel_method method;
    double rate, weight_decay; /* for that method alone */
    double head_factor;        /* scales the head's rate, likewise */
    double warmup;             /* in epochs, before a cosine schedule */
    double label_smoothing;
    bool augments;                          /* photos are varied at random */
    const image_augmentation *augmentation; /* how, unless as the recipe's keys have it */
} training_defaults;

typedef struct builtin_model {
    const char *name;
    const char *body;       /* its first layers, as items of a YAML list */
    const char *activation; /* after each hidden dense layer; NULL if there can be none */
    const char *hidden;     /* their default widths, or NULL for none */
    const char *head;       /* the last item of the list */
    const char *classifier; /* the model that has the same body, if this is none itself */
    int64_t photo_size;     /* the side that photos are resized to */
    const char *pretrained; /* the hub repository that `--weights pretrained` means, or NULL */
    const training_defaults *from_scratch, *fine_tuning;
} builtin_model;

/* Ends with {0}. */
extern const builtin_model builtin_models[];

/* NULL if there is none of that name. */
const builtin_model *builtin_find(const char *name);
/* The smallest with published weights for photos with boxes, with masks, or else with classes. */
const builtin_model *builtin_pretrained_for(data_task task);
/* For a recipe's own layers, by the task of their head. */
const training_defaults *training_for_layers(data_task task, bool has_weights);
/* A `const builtin_model *`, written as its name. */
extern const field_type field_builtin;

/* Makes the model with hidden dense layers of the given widths. */
bool builtin_describe(setting_reader *r, const builtin_model *b, integer_list hidden, model *m);
/* The reverse: the widths of a model's hidden dense layers. False when memory runs out. */
bool model_hidden_widths(arena *a, const model *m, integer_list *hidden);

#endif
