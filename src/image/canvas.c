#include "image/canvas.h"

#include <string.h>

/* Whether the file's rows are upright columns, and from which edges of the upright picture its
 * pixels start. */
static const struct {
    bool transposed, from_right, from_bottom;
} orientations[] = {
    [1] = {false, false, false}, [2] = {false, true, false}, [3] = {false, true, true},
    [4] = {false, false, true},  [5] = {true, false, false}, [6] = {true, true, false},
    [7] = {true, true, true},    [8] = {true, false, true},
};

image_size size_turned(image_size size, int orientation) {
    return orientations[orientation].transposed ? (image_size){size.height, size.width} : size;
}

image_size leading_margins(image_size margins, int orientation) {
    return (image_size){orientations[orientation].from_right ? margins.width : 0,
                        orientations[orientation].from_bottom ? margins.height : 0};
}

canvas canvas_over(const image *upright, int orientation) {
    bool from_right = orientations[orientation].from_right;
    bool from_bottom = orientations[orientation].from_bottom;
    ptrdiff_t row = (ptrdiff_t)upright->size.width * IMAGE_CHANNELS;
    ptrdiff_t sideways = from_right ? -IMAGE_CHANNELS : IMAGE_CHANNELS;
    ptrdiff_t vertical = from_bottom ? -row : row;
    uint8_t *origin = image_at(upright, from_right ? upright->size.width - 1 : 0,
                               from_bottom ? upright->size.height - 1 : 0);
    bool transposed = orientations[orientation].transposed;
    return (canvas){.origin = origin,
                    .across = transposed ? vertical : sideways,
                    .down = transposed ? sideways : vertical};
}

static uint8_t over_white(unsigned value, unsigned alpha) {
    return (uint8_t)(255 - byte_product(255 - value, alpha));
}

void canvas_put(const canvas *c, pixel_run run, const uint8_t *pixels, int channels) {
    uint8_t *first = c->origin + run.y * c->down + run.x * c->across;
    ptrdiff_t step = run.step * c->across;
    if (channels == IMAGE_CHANNELS && step == IMAGE_CHANNELS) {
        memcpy(first, pixels, (size_t)run.count * IMAGE_CHANNELS);
        return;
    }
    for (int i = 0; i < run.count; i++, pixels += channels) {
        uint8_t *to = first + i * step;
        if (channels == IMAGE_CHANNELS || pixels[3] == 255 || c->verbatim)
            memcpy(to, pixels, IMAGE_CHANNELS);
        else
            for (int k = 0; k < IMAGE_CHANNELS; k++) to[k] = over_white(pixels[k], pixels[3]);
    }
}

void canvas_put_numbers(const canvas *c, pixel_run run, const uint8_t *pixels, size_t bytes,
                        size_t stride) {
    uint8_t *first = c->origin + run.y * c->down + run.x * c->across;
    for (int i = 0; i < run.count; i++, pixels += stride) {
        uint8_t number[IMAGE_CHANNELS] = {0, bytes > 1 ? pixels[0] : 0, pixels[bytes - 1]};
        memcpy(first + run.step * c->across * i, number, sizeof number);
    }
}
