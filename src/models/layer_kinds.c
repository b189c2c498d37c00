/* Each kind of layer: its settings, and how it joins a graph. */
#include <string.h>

#include "models/heads.h"
#include "models/layers.h"
#include "models/stages.h"

enum { MAX_EXTENT = 4096, MAX_ANSWER_SIZE = 15, PADDING_SAME = -1 };

/* ---- Settings of a window ---- */

/* One number for both axes, or [height, width]. */
static bool read_pair(setting_reader *r, const field *f, const setting *s, void *value) {
    integer_list list;
    if (!field_integers.read(r, f, s, &list)) return false;
    if (list.count != 1 && list.count != 2)
        return setting_reject(r, s, "%s must be one number or [height, width]", f->name);
    int64_t *pair = value;
    pair[0] = list.items[0];
    pair[1] = list.items[list.count - 1];
    return true;
}

static bool read_padding(setting_reader *r, const field *f, const setting *s, void *value) {
    int64_t *sides = value;
    if (s->kind == SETTING_TEXT && strcmp(s->text, "same") == 0) {
        sides[0] = PADDING_SAME;
        return true;
    }
    integer_list list;
    if (!field_integers.read(r, f, s, &list)) return false;
    if (list.count != 1 && list.count != 2 && list.count != 4)
        return setting_reject(r, s,
                              "padding must be one number, [height, width], "
                              "[top, bottom, left, right] or same");
    for (size_t i = 0; i < 4; i++) sides[i] = list.items[i * list.count / 4];
    return true;
}

/* As briefly as it can be read back. */
static json_t *sides_to_json(const field *f, const void *value) {
    const int64_t *sides = value;
    size_t count = f->type->size / sizeof *sides;
    for (size_t i = 1; i < count; i++)
        if (sides[i] != sides[0]) return field_items_to_json(f, &field_integer, sides, count);
    return json_integer(sides[0]);
}

static const field_type field_pair = {2 * sizeof(int64_t), read_pair, sides_to_json};
static const field_type field_padding = {4 * sizeof(int64_t), read_padding, sides_to_json};

static void settle_padding(layer *l) {
    if (l->padding[0] != PADDING_SAME) return;
    for (size_t axis = 0; axis < 2; axis++) {
        int64_t total = max_i64(l->dilation[axis], 1) * (l->size[axis] - 1);
        l->padding[2 * axis] = total / 2;
        l->padding[2 * axis + 1] = total - total / 2;
    }
}

static const char *require_filters(layer *l) {
    return l->units > 0 ? NULL : "its number of filters";
}

static const char *complete_conv(layer *l) {
    settle_padding(l);
    return require_filters(l);
}

static const char *complete_pool(layer *l) {
    settle_padding(l);
    if (l->stride[0] == 0) memcpy(l->stride, l->size, sizeof l->stride);
    return NULL;
}

static const char *complete_norm(layer *l) {
    l->bias = true; /* the shift */
    return NULL;
}

static const char *complete_ssd(layer *l) {
    if (l->size[0] % 2 == 0) return "an odd size";
    return l->priors.count > 0 ? NULL : "its priors";
}

static keel_window window_of(const layer *l) {
    keel_window window = {0};
    for (size_t i = 0; i < 2; i++) {
        window.size[i] = (int)l->size[i];
        window.stride[i] = (int)l->stride[i];
        window.dilation[i] = (int)l->dilation[i];
    }
    for (size_t i = 0; i < 4; i++) window.padding[i] = (int)l->padding[i];
    return window;
}

/* ---- Building ---- */

static keel_tensor *build_dense(keel_graph *g, const layer *l, keel_tensor *x) {
    if (keel_shape_of(x).rank > 2) x = keel_flatten(g, x);
    keel_dense_options options = {.units = (int)l->units, .no_bias = !l->bias};
    return keel_dense(g, l->name, x, options);
}

static keel_tensor *build_conv(keel_graph *g, const layer *l, keel_tensor *x) {
    keel_conv_options options = {.filters = (int)l->units,
                                 .window = window_of(l),
                                 .groups = (int)l->groups,
                                 .no_bias = !l->bias};
    return keel_conv(g, l->name, x, options);
}

static keel_tensor *build_batch_norm(keel_graph *g, const layer *l, keel_tensor *x) {
    keel_norm_options options = {.momentum = (float)l->momentum, .epsilon = (float)l->epsilon};
    return keel_batch_norm(g, l->name, x, options);
}

static keel_tensor *build_dropout(keel_graph *g, const layer *l, keel_tensor *x) {
    return keel_dropout(g, l->name, x, (float)l->rate);
}

static keel_tensor *build_max_pool(keel_graph *g, const layer *l, keel_tensor *x) {
    return keel_max_pool(g, x, window_of(l));
}

static keel_tensor *build_average_pool(keel_graph *g, const layer *l, keel_tensor *x) {
    return keel_average_pool(g, x, window_of(l));
}

static keel_tensor *build_leaky_relu(keel_graph *g, const layer *l, keel_tensor *x) {
    return keel_leaky_relu(g, x, (float)l->slope);
}

static keel_tensor *build_elu(keel_graph *g, const layer *l, keel_tensor *x) {
    return keel_elu(g, x, (float)l->alpha);
}

/* ---- The tables ---- */

/* Units of 0 mark the head, and are written as null. */
static json_t *units_to_json(const field *f, const void *value) {
    return *(const int64_t *)value == 0 ? json_null() : field_integer.to_json(f, value);
}

static bool read_units(setting_reader *r, const field *f, const setting *s, void *value) {
    return field_integer.read(r, f, s, value);
}

static const field_type field_units = {sizeof(int64_t), read_units, units_to_json};

#define KEY(key, kind, member) .name = (key), .type = &(kind), .offset = offsetof(layer, member)
#define FROM_TO(low, high) .range = {.min = (low), .max = (high)}

static const field dense_fields[] = {
    {KEY("units", field_units, units), FROM_TO(1, MAX_UNITS), .also_known_as = "out_features"},
    {KEY("bias", field_bool, bias), .preset = "true"},
    {KEY("name", field_text, name)},
    {0},
};

static const field conv_fields[] = {
    {KEY("filters", field_integer, units), FROM_TO(1, MAX_UNITS), .also_known_as = "channels"},
    {KEY("size", field_pair, size), .preset = "3", FROM_TO(1, MAX_EXTENT),
     .also_known_as = "kernel"},
    {KEY("stride", field_pair, stride), .preset = "1", FROM_TO(1, MAX_EXTENT)},
    {KEY("padding", field_padding, padding), FROM_TO(0, MAX_EXTENT)},
    {KEY("dilation", field_pair, dilation), .preset = "1", FROM_TO(1, MAX_EXTENT)},
    {KEY("groups", field_integer, groups), .preset = "1", FROM_TO(1, MAX_UNITS)},
    {KEY("bias", field_bool, bias), .preset = "true"},
    {KEY("name", field_text, name)},
    {0},
};

static const field stage_fields[] = {
    {KEY("filters", field_integer, units), FROM_TO(1, MAX_EXTENT), .also_known_as = "channels"},
    {KEY("blocks", field_integer, blocks), .preset = "1", FROM_TO(1, MAX_BLOCKS),
     .also_known_as = "repeat"},
    {KEY("stride", field_pair, stride), .preset = "1", FROM_TO(1, MAX_EXTENT)},
    {KEY("name", field_text, name)},
    {0},
};

static const field ssd_fields[] = {
    {KEY("priors", field_priors, priors), .also_known_as = "anchors"},
    {KEY("extras", field_integers, widths), FROM_TO(1, MAX_EXTENT)},
    {KEY("pyramid", field_integer, pyramid), FROM_TO(0, MAX_EXTENT), .also_known_as = "fpn"},
    {KEY("size", field_integer, size), .preset = "3", FROM_TO(1, MAX_ANSWER_SIZE),
     .also_known_as = "kernel"},
    {KEY("name", field_text, name)},
    {0},
};

/* In the order of the enum. */
static const char *const upsampling_names[] = {"bilinear", "nearest", "transposed", NULL};

static const field decoder_fields[] = {
    {KEY("filters", field_integers, widths), FROM_TO(1, MAX_EXTENT), .also_known_as = "channels"},
    {KEY("blocks", field_integer, blocks), .preset = "1", FROM_TO(1, MAX_BLOCKS),
     .also_known_as = "repeat"},
    {KEY("upsample", field_choice, upsample), .choices = upsampling_names},
    {KEY("project", field_bool, project)},
    {KEY("name", field_text, name)},
    {0},
};

static const field norm_fields[] = {
    {KEY("momentum", field_real, momentum), .preset = "0.9",
     .range = {.min = 1e-6, .max = 1, .below_max = true}},
    {KEY("epsilon", field_real, epsilon), .preset = "1e-5", FROM_TO(1e-30, 1),
     .also_known_as = "eps"},
    {KEY("name", field_text, name)},
    {0},
};

static const field dropout_fields[] = {
    {KEY("rate", field_real, rate), .preset = "0.5", .range = {.max = 1, .below_max = true},
     .also_known_as = "p"},
    {KEY("name", field_text, name)},
    {0},
};

static const field pool_fields[] = {
    {KEY("size", field_pair, size), .preset = "2", FROM_TO(1, MAX_EXTENT),
     .also_known_as = "kernel"},
    {KEY("stride", field_pair, stride), FROM_TO(1, MAX_EXTENT)},
    {KEY("padding", field_padding, padding), FROM_TO(0, MAX_EXTENT)},
    {0},
};

static const field leaky_relu_fields[] = {
    {KEY("slope", field_real, slope), .preset = "0.01", FROM_TO(0, 1)},
    {0},
};

static const field elu_fields[] = {
    {KEY("alpha", field_real, alpha), .preset = "1", FROM_TO(0, 100)},
    {0},
};

static const field no_fields[] = {{0}};

#define IN_PARTS .has_weights = true, .needs_images = true, .has_parts = true
#define STAGE(builder)                                                                             \
    "layer", stage_fields, IN_PARTS, .complete = require_filters, .build = (builder)

const layer_kind layer_kinds[] = {
    {"dense", "fc", dense_fields, .has_weights = true, .build = build_dense},
    {"conv", "conv", conv_fields, .has_weights = true, .needs_images = true,
     .complete = complete_conv, .build = build_conv},
    {"batch_norm", "bn", norm_fields, .has_weights = true, .complete = complete_norm,
     .build = build_batch_norm},
    {"plain", STAGE(build_plain_stage)},
    {"residual", STAGE(build_residual_stage)},
    {"bottleneck", STAGE(build_bottleneck_stage)},
    {"separable", STAGE(build_separable_stage)},
    {"ssd", "head", ssd_fields, IN_PARTS, .task = DATA_TASK_DETECT, .complete = complete_ssd,
     .build_head = build_ssd_head},
    {"decoder", "head", decoder_fields, IN_PARTS, .task = DATA_TASK_SEGMENT,
     .build_head = build_decoder_head},
    {"max_pool", "pool", pool_fields, .needs_images = true, .complete = complete_pool,
     .build = build_max_pool},
    {"average_pool", "pool", pool_fields, .needs_images = true, .complete = complete_pool,
     .build = build_average_pool},
    {"global_pool", "pool", no_fields, .needs_images = true, .apply = keel_global_pool},
    {"relu", "relu", no_fields, .apply = keel_relu},
    {"relu6", "relu", no_fields, .apply = keel_relu6},
    {"leaky_relu", "relu", leaky_relu_fields, .build = build_leaky_relu},
    {"elu", "elu", elu_fields, .build = build_elu},
    {"sigmoid", "sigmoid", no_fields, .apply = keel_sigmoid},
    {"tanh", "tanh", no_fields, .apply = keel_tanh},
    {"dropout", "dropout", dropout_fields, .build = build_dropout},
    {"flatten", "flatten", no_fields, .apply = keel_flatten},
    {0},
};

bool layer_is_dense(const layer *l) {
    return l->kind->build == build_dense;
}
