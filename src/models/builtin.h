/* The models that can be asked for by name, with the settings that train them well. */
#ifndef KEEL_MODELS_BUILTIN_H
#define KEEL_MODELS_BUILTIN_H

#include "keel/run.h"
#include "models/model.h"

typedef struct builtin_model {
    const char *name;
    const char *stem;       /* the layers before the dense ones, as items of a YAML list */
    const char *activation; /* after each hidden dense layer */
    const char *hidden;     /* their default widths */
    keel_method method;
    int64_t epochs;
} builtin_model;

/* NULL if there is none of that name. */
const builtin_model *builtin_find(const char *name);
/* A `const builtin_model *`, written as its name. */
extern const field_type field_builtin;

/* Makes the model with hidden dense layers of the given widths. */
bool builtin_describe(setting_reader *r, const builtin_model *b, integer_list hidden, model *m);
/* The reverse: the widths of a model's hidden dense layers. False when memory runs out. */
bool model_hidden_widths(arena *a, const model *m, integer_list *hidden);

#endif
