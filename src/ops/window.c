/* The geometry that convolution and pooling share. */
#include "ops/ops.h"

/* Far above real use, and low enough that tap numbers are exact in a float. */
enum { MAX_WINDOW_SETTING = 4096 };

keel_window complete_window(keel_window window) {
    for (int axis = 0; axis < 2; axis++) {
        if (window.stride[axis] == 0) window.stride[axis] = 1;
        if (window.dilation[axis] == 0) window.dilation[axis] = 1;
    }
    return window;
}

static keel_status check_setting(const node *n, const char *name, const int *values, int count,
                                 int least) {
    for (int i = 0; i < count; i++)
        if (values[i] < least || values[i] > MAX_WINDOW_SETTING)
            return node_reject(n, "the window's %s is %d, and must be %d to %d", name, values[i],
                               least, MAX_WINDOW_SETTING);
    return KEEL_OK;
}

static int64_t padded_size(keel_shape image, keel_window window, size_t axis) {
    return image.dim[1 + axis] + window.padding[2 * axis] + window.padding[2 * axis + 1];
}

keel_status check_image(const node *n, keel_shape image) {
    if (image.rank == 4 && shape_batch_axis(image) <= 0) return KEEL_OK;
    return node_reject(n, "the input %s is no image: [N,H,W,C] is wanted", show_shape(image).text);
}

static keel_status check_window(const node *n, keel_shape image, keel_window window) {
    TRY(check_image(n, image));
    TRY(check_setting(n, "size", window.size, 2, 1));
    TRY(check_setting(n, "stride", window.stride, 2, 1));
    TRY(check_setting(n, "dilation", window.dilation, 2, 1));
    return check_setting(n, "padding", window.padding, 4, 0);
}

keel_status slide_window(const node *n, keel_shape image, keel_window window, keel_shape *result) {
    TRY(check_window(n, image, window));
    *result = image;
    for (size_t axis = 0; axis < 2; axis++) {
        int64_t slack = padded_size(image, window, axis) -
                        (int64_t)(window.size[axis] - 1) * window.dilation[axis] - 1;
        if (slack < 0)
            return node_reject(n, "a %dx%d window does not fit the input %s", window.size[0],
                               window.size[1], show_shape(image).text);
        result->dim[1 + axis] = slack / window.stride[axis] + 1;
    }
    return KEEL_OK;
}

keel_status spread_window(const node *n, keel_shape image, keel_window window, keel_shape *result) {
    TRY(check_window(n, image, window));
    *result = image;
    for (size_t axis = 0; axis < 2; axis++) {
        result->dim[1 + axis] = (image.dim[1 + axis] - 1) * window.stride[axis] +
                                (int64_t)(window.size[axis] - 1) * window.dilation[axis] + 1 -
                                window.padding[2 * axis] - window.padding[2 * axis + 1];
        if (result->dim[1 + axis] < 1)
            return node_reject(n, "the padding leaves nothing of the result for the input %s",
                               show_shape(image).text);
    }
    return KEEL_OK;
}

window_geometry lower_window(lowering *l, keel_shape image, keel_shape result, keel_window window) {
    window_axis axes[2];
    for (size_t axis = 0; axis < 2; axis++)
        axes[axis] = (window_axis){
            .input = (int)image.dim[1 + axis],
            .output = (int)result.dim[1 + axis],
            .taps = window.size[axis],
            .stride = window.stride[axis],
            .dilation = window.dilation[axis],
            .padding = window.padding[2 * axis],
        };
    int64_t samples = resolve_count(image.dim[0], l->samples);
    /* Devices index the padded image too. */
    if (padded_size(image, window, 0) * padded_size(image, window, 1) >
        MAX_ELEMENTS / (samples * image.dim[3]))
        lowering_reject(l, KEEL_EMEMORY,
                        "%s (%s): with its padding, a group's input has over 2^31 - 1 elements",
                        l->origin.layer, l->origin.op);
    return (window_geometry){(int)samples, axes[0], axes[1]};
}
