#include "image/prepare.h"

#include <math.h>
#include <string.h>

#include "image/resize.h"

/* Reduced decoding is a crude filter, so it leaves at least this factor to a good one. */
enum { LEAST_RESIZE = 2 };

static int reduction_for(const image_facts *facts, image_region region, image_size input) {
    int reduction = facts->max_reduction;
    while (reduction > 1 && (region.width < LEAST_RESIZE * reduction * input.width ||
                             region.height < LEAST_RESIZE * reduction * input.height))
        reduction /= 2;
    return reduction;
}

/* The part of an input that shows the photo. The rest is backdrop. */
typedef struct inset {
    int left, top;
    image_size size;
    image_view view;
} inset;

static inset inset_of(image_view view, image_size photo, image_size input) {
    image_region r = view.region;
    view_axis x = view_across(view, photo, input), y = view_down(view, photo, input);
    if (x.count < input.width) {
        view.region.x += x.first * x.step;
        view.region.width = r.width * x.count / input.width;
    }
    if (y.count < input.height) {
        view.region.y += y.first * y.step;
        view.region.height = r.height * y.count / input.height;
    }
    int left = view.flipped ? input.width - x.first - x.count : x.first;
    return (inset){left, y.first, {x.count, y.count}, view};
}

static rgb mean_colour(const image_preparation *p) {
    rgb colour;
    for (int k = 0; k < IMAGE_CHANNELS; k++) {
        double mean = p->mean[p->order == CHANNELS_BGR ? IMAGE_CHANNELS - 1 - k : k];
        colour.levels[k] = (uint8_t)(fmin(fmax(mean, 0), 1) * UINT8_MAX + 0.5);
    }
    return colour;
}

/* The inset's rows lie packed at the start of the input. The last moves first, so that none is
 * overwritten. */
static void surround(const image *input, const inset *part, rgb colour) {
    image packed = {part->size, input->pixels};
    for (int y = input->size.height - 1; y >= 0; y--) {
        int shown = y >= part->top && y < part->top + part->size.height ? part->size.width : 0;
        if (shown)
            memmove(image_at(input, part->left, y), image_at(&packed, 0, y - part->top),
                    (size_t)shown * IMAGE_CHANNELS);
        for (int x = 0; x < input->size.width; x++)
            if (x < part->left || x >= part->left + shown)
                memcpy(image_at(input, x, y), colour.levels, IMAGE_CHANNELS);
    }
}

static keel_status resize_file(const image_file *file, const image_facts *facts, int reduction,
                               image_view view, image_filter filter, const image *output,
                               keel_error *error) {
    image photo;
    TRY(image_decode(file, facts, reduction, &photo, error));
    view.region = image_reduced_region(facts, reduction, view.region);
    keel_status status = image_resize(&photo, view, filter, output, error);
    image_destroy(&photo);
    return status;
}

keel_status image_render(const image_file *file, const image_facts *facts,
                         const image_preparation *preparation, image_view view, colour_shift shift,
                         uint8_t *pixels, keel_error *error) {
    image input = {.size = preparation->size};
    input.pixels = pixels;
    inset part = inset_of(view, facts->size, input.size);
    image shown = {part.size, pixels};
    if (image_area(part.size) > 0) {
        int reduction = reduction_for(facts, view.region, input.size);
        TRY(resize_file(file, facts, reduction, part.view, preparation->filter, &shown, error));
        colour_apply(&shown, shift);
    }
    if (image_area(part.size) < image_area(input.size))
        surround(&input, &part, mean_colour(preparation));
    return KEEL_OK;
}

keel_status image_prepare(const image_file *file, const image_facts *facts,
                          const image_preparation *preparation,
                          const image_augmentation *augmentation, sample_key key, uint8_t *pixels,
                          keel_error *error) {
    image_view view = view_draw(facts->size, NULL, 0, preparation, augmentation, key);
    return image_render(file, facts, preparation, view, colour_draw(augmentation, key), pixels,
                        error);
}

size_t image_prepare_bytes(const image_facts *facts, const image_preparation *preparation,
                           const image_augmentation *augmentation) {
    image_region least = view_least_region(facts->size, preparation, augmentation);
    image_size decoded = image_reduced_size(facts, reduction_for(facts, least, preparation->size));
    return facts->decoder_bytes + image_bytes(decoded) +
           image_resize_bytes(decoded, preparation->filter, preparation->size);
}

void image_to_floats(const uint8_t *pixels, const image_preparation *preparation, float *values) {
    float levels[IMAGE_CHANNELS][256];
    for (int k = 0; k < IMAGE_CHANNELS; k++)
        for (int byte = 0; byte < 256; byte++)
            levels[k][byte] =
                ((float)byte / 255 - preparation->mean[k]) / preparation->deviation[k];

    size_t first = preparation->order == CHANNELS_BGR ? 2 : 0, last = 2 - first;
    for (size_t i = 0; i < image_bytes(preparation->size); i += IMAGE_CHANNELS) {
        values[i] = levels[0][pixels[i + first]];
        values[i + 1] = levels[1][pixels[i + 1]];
        values[i + 2] = levels[2][pixels[i + last]];
    }
}
