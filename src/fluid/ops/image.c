/* Pooling and resizing. */
#include <inttypes.h>
#include <string.h>

#include "fluid/movement.h"
#include "fluid/ops/families.h"
#include "fluid/ops/settings.h"
#include "ops/ops.h"

/* Keeps the graph of an adaptive pool with uneven windows small. */
enum { MAX_UNEVEN_WINDOWS = 256 };

/* ---- Pooling ---- */

static keel_tensor *pooled(keel_graph *g, keel_tensor *x, bool is_max, keel_window window) {
    return is_max ? keel_max_pool(g, x, window) : keel_average_pool(g, x, window);
}

/* Reduces `count` axes from `first` on to size 1. */
static keel_tensor *pooled_whole(keel_graph *g, keel_tensor *x, bool is_max, int first, int count) {
    keel_shape kept = keel_shape_of(x);
    int axes[] = {first, first + 1};
    for (int i = 0; i < count; i++) kept.dim[axes[i]] = 1;
    return op_reshape(g, keel_reduce(g, x, is_max ? KEEL_MAX : KEEL_MEAN, axes, (size_t)count),
                      kept);
}

static keel_tensor *pooled_unevenly(builder *b, keel_tensor *x, bool is_max, int axis, int count) {
    if (count > MAX_UNEVEN_WINDOWS)
        return reject(b, "over %d adaptive windows must divide the input", MAX_UNEVEN_WINDOWS);
    keel_graph *g = graph_of(b);
    keel_tensor *parts[MAX_UNEVEN_WINDOWS];
    int64_t side = keel_shape_of(x).dim[axis];
    for (int i = 0; i < count; i++) {
        keel_tensor *part = op_slice(g, x, axis, i * side / count, ceil_div((i + 1) * side, count));
        parts[i] = pooled_whole(g, part, is_max, axis, 1);
    }
    return keel_concat(g, parts, (size_t)count, axis);
}

static keel_tensor *pooled_adaptively(builder *b, keel_tensor *x, bool is_max, const int size[2]) {
    int64_t height = x->shape.dim[1], width = x->shape.dim[2];
    if (size[0] == 1 && size[1] == 1) return pooled_whole(graph_of(b), x, is_max, 1, 2);
    if (height % size[0] != 0 || width % size[1] != 0)
        return pooled_unevenly(b, pooled_unevenly(b, x, is_max, 2, size[1]), is_max, 1, size[0]);
    keel_window even = {.size = {(int)(height / size[0]), (int)(width / size[1])}};
    return pooled(graph_of(b), x, is_max, even);
}

/* Pads the far sides until the last window fits. */
static void round_size_up(keel_shape image, keel_window *w) {
    for (size_t axis = 0; axis < 2; axis++) {
        int *padding = &w->padding[2 * axis];
        int64_t slack = image.dim[1 + axis] + padding[0] + padding[1] - w->size[axis];
        int64_t more = (w->stride[axis] - slack % w->stride[axis]) % w->stride[axis];
        padding[1] = (int)min_i64(padding[1] + more, INT32_MAX);
    }
}

static void build_pool(builder *b) {
    fluid_value *x = image_input(b, "X");
    axis_order order = order_with_last(4, channel_axis(b, "data_format", x));
    const char *type = text_attribute(b, "pooling_type", "max");
    bool is_max = strcmp(type, "max") == 0, is_global = flag_attribute(b, "global_pooling", false);
    bool is_adaptive = flag_attribute(b, "adaptive", false);
    bool counts_padding = !flag_attribute(b, "exclusive", true) && !is_max;
    bool rounds_up = flag_attribute(b, "ceil_mode", false);
    if (!is_max && strcmp(type, "avg") != 0)
        reject(b, "the pooling_type \"%s\" is not supported", type);
    keel_window w = {.size = {1, 1}};
    if (is_global)
        (void)list_attribute(b, "ksize");
    else
        pair_attribute(b, "ksize", 0, w.size);
    pair_attribute(b, "strides", 1, w.stride);
    keel_tensor *image = tensor_in(b, x, order);
    read_padding(b, keel_shape_of(image), &w);
    if (has_failed(b)) return;
    if (is_global || is_adaptive) {
        output(b, "Out", value_in(b, pooled_adaptively(b, image, is_max, w.size), order, x->dtype));
        return;
    }
    if (rounds_up) round_size_up(image->shape, &w);
    expect_window_fits(b, x, image->shape, w);
    for (size_t axis = 0; counts_padding && axis < 2; axis++) {
        int *padding = &w.padding[2 * axis];
        image = tensor_in(b,
                          padded(b, value_in(b, image, order, x->dtype), order.axis[1 + axis],
                                 padding[0], padding[1], 0),
                          order);
        padding[0] = padding[1] = 0;
    }
    output(b, "Out", value_in(b, pooled(graph_of(b), image, is_max, w), order, x->dtype));
}

/* ---- Resizing ---- */

enum { SECOND_VERSION = 2 }; /* joins a keel_interpolation in a variant */

static numbers read_scales(builder *b) {
    numbers scales = list_attribute(b, "scale");
    fluid_value *given = optional_input(b, "Scale");
    if (!given) return scales;
    keel_array values = given->constant;
    if (given->stage != STAGE_CONSTANT)
        reject(b, "the input Scale (%s) must be a constant", given->name);
    else if (array_convert(memory_of(b), &values, KEEL_FLOAT64, NULL) == KEEL_OK)
        scales = (numbers){values.data, (size_t)array_count(&values)};
    return scales;
}

/* Variables that give the size come first, then a scale, then the attributes. */
static void read_size(builder *b, keel_shape image, bool aligns_corners, int size[2]) {
    integers given = overridable_integers(b, "out_size", "SizeTensor", "OutSize");
    numbers scales = read_scales(b);
    size[0] = int_attribute(b, "out_h", 0);
    size[1] = int_attribute(b, "out_w", 0);
    (void)int_attribute(b, "out_d", 0);
    if (given.count != 0 && given.count != 2) reject(b, "the size must be two numbers");
    for (size_t axis = 0; axis < 2; axis++) {
        float scale = scales.count > 0 ? (float)scales.items[axis % scales.count] : 0;
        float side = (float)image.dim[1 + axis] * scale;
        if (given.count == 2) {
            size[axis] = (int)given.items[axis];
        } else if (scale > 0) {
            size[axis] = side < 0x1p30F ? (int)side : INT32_MAX;
            /* The second version would then space its samples by the scale, and not by the size. */
            if (variant_of(b) & SECOND_VERSION && !aligns_corners && (float)size[axis] != side)
                reject(b, "the scale %g must give a whole size, and the side is %" PRId64,
                       (double)scale, image.dim[1 + axis]);
        }
    }
}

static void build_resize(builder *b) {
    keel_interpolation how = (keel_interpolation)(variant_of(b) & ~SECOND_VERSION);
    fluid_value *x = image_input(b, "X");
    axis_order order = order_with_last(4, channel_axis(b, "data_layout", x));
    bool aligns_corners = flag_attribute(b, "align_corners", true);
    bool aligns_centres = int_attribute(b, "align_mode", 1) == 0 && how == KEEL_BILINEAR;
    (void)text_attribute(b, "interp_method", "");
    keel_tensor *image = tensor_in(b, x, order);
    if (!image) return;
    int size[2];
    read_size(b, image->shape, aligns_corners, size);
    pixel_alignment alignment = aligns_corners   ? ALIGN_CORNERS
                                : aligns_centres ? ALIGN_CENTRES
                                                 : ALIGN_ORIGINS;
    /* Paddle takes the first pixel for a side of 1, however it aligns. */
    pixel_alignment by_axis[] = {size[0] == 1 ? ALIGN_ORIGINS : alignment,
                                 size[1] == 1 ? ALIGN_ORIGINS : alignment};
    output(b, "Out",
           value_in(b, op_resize(graph_of(b), image, size, how, by_axis), order, x->dtype));
}

const fluid_op image_ops[] = {
    {"pool2d", build_pool, 0},
    {"max_pool2d_with_index", build_pool, 0},
    {"bilinear_interp", build_resize, KEEL_BILINEAR},
    {"bilinear_interp_v2", build_resize, KEEL_BILINEAR | SECOND_VERSION},
    {"nearest_interp", build_resize, KEEL_NEAREST},
    {"nearest_interp_v2", build_resize, KEEL_NEAREST | SECOND_VERSION},
    {0},
};
