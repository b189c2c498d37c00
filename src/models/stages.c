#include "models/stages.h"

#include "graph/graph.h"

enum { BOTTLENECK_EXPANSION = 4 };

typedef struct block {
    keel_graph *graph;
    const char *stage;
    int index, filters, stride[2];
} block;

/* A convolution that keeps the size but for its stride, and the batch norm after it. */
typedef struct unit {
    const char *conv, *norm;
    int filters, size, groups;
    bool is_strided;
} unit;

static int channels_of(const keel_tensor *x) {
    return (int)keel_shape_of(x).dim[3];
}

static const char *part_name(const block *b, const char *part) {
    return arena_format(&b->graph->memory, "%s.%d.%s", b->stage, b->index, part);
}

static keel_tensor *normalized(const block *b, keel_tensor *x, unit u) {
    int margin = u.size / 2;
    keel_window window = {.size = {u.size, u.size}, .padding = {margin, margin, margin, margin}};
    for (size_t axis = 0; u.is_strided && axis < 2; axis++) window.stride[axis] = b->stride[axis];
    keel_conv_options options = {u.filters, window, u.groups, .no_bias = true};
    x = keel_conv(b->graph, part_name(b, u.conv), x, options);
    return keel_batch_norm(b->graph, part_name(b, u.norm), x, (keel_norm_options){0});
}

static keel_tensor *rectified(const block *b, keel_tensor *x, unit u) {
    return keel_relu(b->graph, normalized(b, x, u));
}

/* Adds a block's input to its result, through a projection if their shapes may differ. */
static keel_tensor *join_shortcut(const block *b, keel_tensor *x, keel_tensor *y) {
    unit projection = {"downsample.0", "downsample.1", channels_of(y), 1, .is_strided = true};
    if (b->stride[0] > 1 || b->stride[1] > 1 || channels_of(x) != channels_of(y))
        x = normalized(b, x, projection);
    return keel_relu(b->graph, keel_add(b->graph, y, x));
}

static keel_tensor *residual_block(const block *b, keel_tensor *x) {
    keel_tensor *y = rectified(b, x, (unit){"conv1", "bn1", b->filters, 3, .is_strided = true});
    y = normalized(b, y, (unit){"conv2", "bn2", b->filters, .size = 3});
    return join_shortcut(b, x, y);
}

static keel_tensor *bottleneck_block(const block *b, keel_tensor *x) {
    keel_tensor *y = rectified(b, x, (unit){"conv1", "bn1", b->filters, .size = 1});
    y = rectified(b, y, (unit){"conv2", "bn2", b->filters, 3, .is_strided = true});
    y = normalized(b, y, (unit){"conv3", "bn3", BOTTLENECK_EXPANSION * b->filters, .size = 1});
    return join_shortcut(b, x, y);
}

static keel_tensor *separable_block(const block *b, keel_tensor *x) {
    int channels = channels_of(x);
    x = rectified(b, x, (unit){"conv_dw", "bn1", channels, 3, channels, .is_strided = true});
    return rectified(b, x, (unit){"conv_pw", "bn2", b->filters, .size = 1});
}

static keel_tensor *build_stage(keel_graph *g, const layer *l, keel_tensor *x,
                                keel_tensor *(*build_block)(const block *, keel_tensor *)) {
    block b = {g, l->name, 0, (int)l->units, {(int)l->stride[0], (int)l->stride[1]}};
    for (; b.index < l->blocks; b.index++) {
        x = build_block(&b, x);
        b.stride[0] = b.stride[1] = 1;
    }
    return x;
}

keel_tensor *build_residual_stage(keel_graph *g, const layer *l, keel_tensor *x) {
    return build_stage(g, l, x, residual_block);
}

keel_tensor *build_bottleneck_stage(keel_graph *g, const layer *l, keel_tensor *x) {
    return build_stage(g, l, x, bottleneck_block);
}

keel_tensor *build_separable_stage(keel_graph *g, const layer *l, keel_tensor *x) {
    return build_stage(g, l, x, separable_block);
}
