#include "image/prepare.h"

#include "image/colour.h"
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

static keel_status render(const image_file *file, const image_facts *facts, image_view view,
                          image_filter filter, const image *input, keel_error *error) {
    int reduction = reduction_for(facts, view.region, input->size);
    image photo;
    TRY(image_decode(file, facts, reduction, &photo, error));
    view.region = image_reduced_region(facts, reduction, view.region);
    keel_status status = image_resize(&photo, view, filter, input, error);
    image_destroy(&photo);
    return status;
}

keel_status image_prepare(const image_file *file, const image_facts *facts,
                          const image_preparation *preparation,
                          const image_augmentation *augmentation, sample_key key, uint8_t *pixels,
                          keel_error *error) {
    image input = {.size = preparation->size};
    input.pixels = pixels;
    image_view view = view_draw(facts->size, preparation, augmentation, key);
    TRY(render(file, facts, view, preparation->filter, &input, error));
    colour_apply(&input, colour_draw(augmentation, key));
    return KEEL_OK;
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
