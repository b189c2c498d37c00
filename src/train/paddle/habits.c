#include "train/paddle/habits.h"

#include "data/schema.h"

/* Up to this side, a classifier is taken to be for CIFAR and not for ImageNet. */
enum { LARGEST_THUMBNAIL = 64 };

static bool is_channel_count(int64_t count) {
    return count == 1 || count == IMAGE_CHANNELS;
}

static picture_form square_of(int64_t features) {
    for (int64_t side = 2; side * side <= features; side++)
        if (features % (side * side) == 0 && is_channel_count(features / (side * side)))
            return (picture_form){{(int)side, (int)side}, (int)(features / (side * side)), false};
    return (picture_form){0};
}

picture_form picture_form_of(const paddle_var *input) {
    const int64_t *dim = input->shape.dim;
    if (input->shape.rank == 2) return square_of(dim[1]);
    if (input->shape.rank != 4) return (picture_form){0};
    bool last = !is_channel_count(dim[1]);
    int64_t channels = dim[last ? 3 : 1], height = dim[last ? 1 : 2], width = dim[last ? 2 : 3];
    if (!is_channel_count(channels)) return (picture_form){0};
    picture_form form = {.channels = (int)channels, .channels_last = last};
    if (height > 0 && width > 0) form.size = (image_size){(int)width, (int)height};
    return form;
}

static image_preparation whole_photo(float mean, float deviation) {
    return (image_preparation){.crop_share = 1,
                               .mean = {mean, mean, mean},
                               .deviation = {deviation, deviation, deviation}};
}

image_preparation paddle_preparation(picture_form form, bool marks_photos) {
    image_preparation p = usual_preparation;
    if (marks_photos) { /* MobileNet-SSD */
        p = whole_photo(0.5F, 0.5F);
        p.stretched = true;
        p.filter = FILTER_LANCZOS;
    } else if (form.channels == 1) { /* paddle.dataset.mnist */
        p = whole_photo(0.5F, 0.5F);
    } else if (form.size.width > 0 && form.size.width <= LARGEST_THUMBNAIL) { /* and cifar */
        p = whole_photo(0, 1);
    }
    p.size = form.size;
    return p;
}
