#include "export/export.h"

#include "graph/outliner.h"

static const scaling unscaled = {0, 1};

/* ---- Scaling moves from the schema into the outline ---- */

/* One pair for each position along axis 1: a feature, or a channel. */
typedef struct input_scaling {
    float *means, *scales;
    size_t count;
} input_scaling;

static void append_scaling(input_scaling *s, scaling by) {
    s->means[s->count] = (float)by.mean;
    s->scales[s->count++] = (float)by.scale;
}

static void take_from_columns(arena *a, data_schema *left, input_scaling *s) {
    left->columns = arena_copy(a, left->columns, left->column_count * sizeof *left->columns);
    for (size_t i = 0; left->columns && i < left->column_count; i++) {
        schema_column *c = &left->columns[i];
        if (c->role != COLUMN_NUMBER) {
            for (size_t k = 0; k < column_features(c); k++) append_scaling(s, unscaled);
            continue;
        }
        append_scaling(s, c->scaling);
        c->missing = c->missing * c->scaling.scale + c->scaling.mean;
        c->scaling = unscaled;
    }
}

static void take_from_channels(arena *a, data_schema *left, input_scaling *s) {
    size_t count = (size_t)left->shape.dim[2];
    left->channels = arena_copy(a, left->channels, count * sizeof *left->channels);
    for (size_t i = 0; left->channels && i < count; i++) {
        append_scaling(s, left->channels[i]);
        left->channels[i] = unscaled;
    }
}

static void take_from_photo(arena *a, data_schema *left, input_scaling *s) {
    image_preparation p = *left->photo;
    for (int i = 0; i < IMAGE_CHANNELS; i++) {
        append_scaling(s, (scaling){255.0 * p.mean[i], 255.0 * p.deviation[i]});
        p.mean[i] = 0;
        p.deviation[i] = 1.0F / 255;
    }
    p.order = CHANNELS_RGB;
    left->photo = arena_copy(a, &p, sizeof p);
}

static outline_value *standardised(exported_model *e, outline_value *x) {
    outline *o = &e->outline;
    if (!x) return NULL;
    int64_t count = x->shape.dim[1];
    input_scaling s = {ARENA_NEW(&o->memory, float, (size_t)count),
                       .scales = ARENA_NEW(&o->memory, float, (size_t)count)};
    if (!s.means || !s.scales) return NULL;
    if (e->schema.photo)
        take_from_photo(&o->memory, &e->schema, &s);
    else if (e->schema.channels)
        take_from_channels(&o->memory, &e->schema, &s);
    else
        take_from_columns(&o->memory, &e->schema, &s);
    keel_shape shape = x->shape.rank == 2 ? KEEL_SHAPE(count) : KEEL_SHAPE(count, 1, 1);
    x = outline_combine(o, STEP_SUBTRACT, x, outline_constant(o, "mean", shape, s.means));
    return outline_combine(o, STEP_DIVIDE, x, outline_constant(o, "scale", shape, s.scales));
}

/* ---- The whole model ---- */

static outline_value *raw_input(outline *o, const data_schema *schema) {
    const int64_t *dim = schema->shape.dim;
    if (schema->shape.rank == 1)
        return outline_input(o, "features", KEEL_SHAPE(KEEL_BATCH, dim[0]),
                             "a row's numbers as they are, and its categories coded one-hot");
    outline_value *x = outline_input(o, "image", KEEL_SHAPE(KEEL_BATCH, dim[2], dim[0], dim[1]),
                                     schema->photo ? "RGB, from 0 to 255" : "from 0 to 255");
    if (!schema->photo || schema->photo->order == CHANNELS_RGB) return x;
    outline_value *reversed[IMAGE_CHANNELS];
    for (int i = 0; i < IMAGE_CHANNELS; i++)
        reversed[IMAGE_CHANNELS - 1 - i] = outline_slice(o, x, 1, i, i + 1);
    return outline_concat(o, reversed, IMAGE_CHANNELS, 1);
}

keel_status export_outline(exported_model *e, const model *m, const data_schema *schema,
                           keel_error *error) {
    *e = (exported_model){.name = m->name, .schema = *schema, .graph = keel_graph_create()};
    outline *o = &e->outline;
    const task *t = task_for(schema);
    keel_shape batch = {.rank = schema->shape.rank + 1, .dim = {KEEL_BATCH}};
    for (int axis = 1; axis < batch.rank; axis++) batch.dim[axis] = schema->shape.dim[axis - 1];
    keel_tensor *features = keel_input(e->graph, "input", KEEL_F32, batch), *outputs = NULL;
    TRY(model_build(m, e->graph, features, t->output_count(schema), &outputs, error));
    prior_set priors;
    TRY(model_lay_out_priors(&o->memory, m, schema->shape, &priors, error));

    o->scope = "input";
    outline_value *x = outline_graph(o, features, standardised(e, raw_input(o, schema)), outputs);
    o->scope = "answer";
    if (x) t->prediction.outline(o, &(task_setup){.schema = schema, .priors = &priors}, x);
    e->schema.target = unscaled;
    return outline_check(o, error);
}

void exported_model_free(exported_model *e) {
    arena_free(&e->outline.memory);
    keel_graph_destroy(e->graph);
    *e = (exported_model){0};
}
