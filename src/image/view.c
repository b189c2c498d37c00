#include "image/view.h"

#include <math.h>

#include "kernels/portable_math.h"

enum { CROP_ATTEMPTS = 10 };

/* Half of `count`, with ties going to the even number, as in Python. */
static int64_t half_of(int64_t count) {
    return count / 2 + (count % 4 == 3);
}

image_view view_centre(image_size photo, const image_preparation *preparation) {
    image_size crop = preparation->size;
    int64_t width = (int64_t)(crop.width / preparation->crop_share);
    int64_t height = (int64_t)(crop.height / preparation->crop_share);
    if (photo.width * height <= photo.height * width)
        height = width * photo.height / photo.width;
    else
        width = height * photo.width / photo.height;

    /* The photo is never made at that size: the crop is taken back to the photo's own pixels. */
    double across = photo.width / (double)width, down = photo.height / (double)height;
    image_region region = {.x = (double)half_of(width - crop.width) * across,
                           .y = (double)half_of(height - crop.height) * down,
                           .width = crop.width * across,
                           .height = crop.height * down};
    return (image_view){.region = region};
}

/* What a random crop is drawn from: areas in pixels, and widths over heights. */
typedef struct crop_ranges {
    double least_area, most_area, narrowest, widest;
} crop_ranges;

static bool crops_at_random(const image_augmentation *augmentation) {
    return augmentation->area[1] > 0;
}

static crop_ranges ranges_for(image_size photo, image_size input, const image_augmentation *a) {
    double area = (double)image_area(photo), aspect = (double)input.width / input.height;
    return (crop_ranges){a->area[0] * area, a->area[1] * area, a->aspect[0] * aspect,
                         a->aspect[1] * aspect};
}

static double whole_pixels(double length) {
    return fmax(1, floor(length + 0.5));
}

/* The largest middle part that has an allowed shape. */
static image_region fallback_crop(image_size photo, crop_ranges ranges) {
    double width = fmin(photo.width, whole_pixels(photo.height * ranges.widest));
    double height = fmin(photo.height, whole_pixels(photo.width / ranges.narrowest));
    return (image_region){floor((photo.width - width) / 2), floor((photo.height - height) / 2),
                          width, height};
}

static image_region random_crop(image_size photo, crop_ranges ranges, chance draws) {
    double low = portable_log(ranges.narrowest), high = portable_log(ranges.widest);
    for (int attempt = 0; attempt < CROP_ATTEMPTS; attempt++) {
        double area = chance_between(&draws, ranges.least_area, ranges.most_area);
        double aspect = portable_exp(chance_between(&draws, low, high));
        double width = whole_pixels(sqrt(area * aspect)),
               height = whole_pixels(sqrt(area / aspect));
        if (width > photo.width || height > photo.height) continue;
        int x = chance_below(&draws, photo.width - (int)width + 1);
        int y = chance_below(&draws, photo.height - (int)height + 1);
        return (image_region){x, y, width, height};
    }
    return fallback_crop(photo, ranges);
}

image_view view_draw(image_size photo, const image_preparation *preparation,
                     const image_augmentation *augmentation, sample_key key) {
    image_view view = view_centre(photo, preparation);
    if (crops_at_random(augmentation))
        view.region = random_crop(photo, ranges_for(photo, preparation->size, augmentation),
                                  chance_for(key, "crop"));
    chance coin = chance_for(key, "flip");
    view.flipped = chance_between(&coin, 0, 1) < augmentation->flip;
    return view;
}

image_region view_least_region(image_size photo, const image_preparation *preparation,
                               const image_augmentation *augmentation) {
    if (!crops_at_random(augmentation)) return view_centre(photo, preparation).region;
    crop_ranges ranges = ranges_for(photo, preparation->size, augmentation);
    image_region least = fallback_crop(photo, ranges);
    least.width = fmin(least.width, floor(sqrt(ranges.least_area * ranges.narrowest)));
    least.height = fmin(least.height, floor(sqrt(ranges.least_area / ranges.widest)));
    return least;
}
