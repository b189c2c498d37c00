#include "models/stages.h"

#include "models/block.h"

enum { BOTTLENECK_EXPANSION = 4 };

/* Adds a block's input to its result, through a projection if their shapes may differ. */
static keel_tensor *join_shortcut(const block *b, keel_tensor *x, keel_tensor *y) {
    unit projection = {"downsample.0", "downsample.1", channels_of(y), 1, .is_strided = true};
    if (b->stride[0] > 1 || b->stride[1] > 1 || channels_of(x) != channels_of(y))
        x = normalized(b, x, projection);
    return keel_relu(b->graph, keel_add(b->graph, y, x));
}

static keel_tensor *plain_block(const block *b, keel_tensor *x) {
    return rectified(b, x, (unit){"conv", "bn", b->filters, 3, .is_strided = true});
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

keel_tensor *build_plain_stage(keel_graph *g, const layer *l, keel_tensor *x) {
    return build_stage(g, l, x, plain_block);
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
