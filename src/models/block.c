#include "models/block.h"

#include "graph/graph.h"

int channels_of(const keel_tensor *x) {
    return (int)keel_shape_of(x).dim[3];
}

keel_window centred_window(int size) {
    int margin = size / 2;
    return (keel_window){.size = {size, size}, .padding = {margin, margin, margin, margin}};
}

const char *part_name(const block *b, const char *part) {
    return b->stage ? arena_format(&b->graph->memory, "%s.%d.%s", b->stage, b->index, part) : NULL;
}

keel_tensor *normalized(const block *b, keel_tensor *x, unit u) {
    keel_window window = centred_window(u.size);
    for (size_t axis = 0; u.is_strided && axis < 2; axis++) window.stride[axis] = b->stride[axis];
    keel_conv_options options = {u.filters, window, u.groups, .no_bias = true};
    x = keel_conv(b->graph, part_name(b, u.conv), x, options);
    return keel_batch_norm(b->graph, part_name(b, u.norm), x, (keel_norm_options){0});
}

keel_tensor *rectified(const block *b, keel_tensor *x, unit u) {
    return keel_relu(b->graph, normalized(b, x, u));
}
