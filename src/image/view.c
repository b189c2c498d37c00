#include "image/view.h"

#include <math.h>

#include "kernels/portable_math.h"

enum { CROP_ATTEMPTS = 10 };
/* SSD's crop: samplers that ask for some overlap with a box, and the attempts that each has. */
enum { DEMANDING_SAMPLERS = 5, SAMPLER_ATTEMPTS = 50 };

/* Half of `count`, with ties going to the even number, as in Python. */
static int64_t half_of(int64_t count) {
    return count / 2 + (count % 4 == 3);
}

image_view view_centre(image_size photo, const image_preparation *preparation) {
    if (preparation->stretched) return (image_view){.region = {0, 0, photo.width, photo.height}};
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

static view_axis axis_of(double start, double length, int sources, int outputs) {
    view_axis axis = {start, length / outputs, 0, outputs};
    for (; axis.count > 0 && axis_centre(axis, axis.first) < 0; axis.count--) axis.first++;
    while (axis.count > 0 && axis_centre(axis, axis.first + axis.count - 1) >= sources)
        axis.count--;
    return axis;
}

view_axis view_across(image_view view, image_size photo, image_size input) {
    return axis_of(view.region.x, view.region.width, photo.width, input.width);
}

view_axis view_down(image_view view, image_size photo, image_size input) {
    return axis_of(view.region.y, view.region.height, photo.height, input.height);
}

/* ---- Boxes ---- */

static box box_within(image_region r, image_size photo, box b) {
    return (box){(float)(((double)b.xmin * photo.width - r.x) / r.width),
                 (float)(((double)b.ymin * photo.height - r.y) / r.height),
                 (float)(((double)b.xmax * photo.width - r.x) / r.width),
                 (float)(((double)b.ymax * photo.height - r.y) / r.height)};
}

static bool is_in_view(box b) {
    float x = (b.xmin + b.xmax) / 2, y = (b.ymin + b.ymax) / 2;
    return x >= 0 && x <= 1 && y >= 0 && y <= 1 && !box_is_empty(box_clipped(b));
}

static box mirrored(box b) {
    return (box){1 - b.xmax, b.ymin, 1 - b.xmin, b.ymax};
}

size_t view_boxes(image_view view, image_size photo, const truth_box *truths, size_t count,
                  truth_box *seen) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        truth_box truth = truths[i];
        truth.box = box_within(view.region, photo, truth.box);
        if (!is_in_view(truth.box)) continue;
        truth.box = box_clipped(view.flipped ? mirrored(truth.box) : truth.box);
        if (!box_is_empty(truth.box)) seen[kept++] = truth;
    }
    return kept;
}

/* ---- Crops ---- */

/* What a random crop is drawn from: areas in pixels, and widths over heights. */
typedef struct crop_ranges {
    double least_area, most_area, narrowest, widest;
} crop_ranges;

static crop_ranges ranges_for(image_size photo, const image_preparation *preparation,
                              const image_augmentation *a) {
    image_size usual = preparation->stretched ? photo : preparation->size;
    double area = (double)image_area(photo), aspect = (double)usual.width / usual.height;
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

static image_region anywhere_in(image_size photo, double width, double height, chance *draws) {
    int x = chance_below(draws, photo.width - (int)width + 1);
    int y = chance_below(draws, photo.height - (int)height + 1);
    return (image_region){x, y, width, height};
}

static image_region random_crop(image_size photo, crop_ranges ranges, chance *draws) {
    double low = portable_log(ranges.narrowest), high = portable_log(ranges.widest);
    for (int attempt = 0; attempt < CROP_ATTEMPTS; attempt++) {
        double area = chance_between(draws, ranges.least_area, ranges.most_area);
        double aspect = portable_exp(chance_between(draws, low, high));
        double width = whole_pixels(sqrt(area * aspect)),
               height = whole_pixels(sqrt(area / aspect));
        if (width > photo.width || height > photo.height) continue;
        return anywhere_in(photo, width, height, draws);
    }
    return fallback_crop(photo, ranges);
}

/* The photo on its backdrop. Crops are drawn in the backdrop's pixels. */
typedef struct scene {
    image_size photo, backdrop;
    double left, top; /* of the photo */
    const truth_box *truths;
    size_t count;
} scene;

static void expand(scene *s, const image_augmentation *a, chance draws) {
    if (!chance_happens(&draws, a->chance.expand)) return;
    double factor = chance_between(&draws, 1, a->expand);
    s->backdrop = (image_size){(int)(s->photo.width * factor), (int)(s->photo.height * factor)};
    image_region place = anywhere_in(s->backdrop, s->photo.width, s->photo.height, &draws);
    s->left = place.x;
    s->top = place.y;
}

static image_region in_photo_pixels(const scene *s, image_region crop) {
    return (image_region){crop.x - s->left, crop.y - s->top, crop.width, crop.height};
}

static bool keeps_a_box(const scene *s, image_region crop, double least_overlap) {
    for (size_t i = 0; i < s->count; i++) {
        box b = box_within(in_photo_pixels(s, crop), s->photo, s->truths[i].box);
        if (is_in_view(b) && box_overlap(b, (box){0, 0, 1, 1}) >= least_overlap) return true;
    }
    return false;
}

/* It is the side that is uniform here, not the area, and the shape is bent until it fits. */
static image_region sampled_crop(image_size backdrop, crop_ranges ranges, chance *draws) {
    double side = chance_between(draws, sqrt(ranges.least_area), sqrt(ranges.most_area));
    double narrowest = side * side / backdrop.height / backdrop.height;
    double widest = (double)backdrop.width * backdrop.width / (side * side);
    double aspect = chance_between(draws, fmin(fmax(ranges.narrowest, narrowest), widest),
                                   fmax(fmin(ranges.widest, widest), narrowest));
    return anywhere_in(backdrop, fmin(backdrop.width, whole_pixels(side * sqrt(aspect))),
                       fmin(backdrop.height, whole_pixels(side / sqrt(aspect))), draws);
}

/* The samplers' demands are evenly spaced, and one more asks for no overlap. */
static double demand_of(int sampler, const double overlap[2]) {
    if (sampler == DEMANDING_SAMPLERS) return 0;
    return overlap[0] + (overlap[1] - overlap[0]) * sampler / (DEMANDING_SAMPLERS - 1);
}

/* Each sampler offers a crop if it finds one. Those, and no crop at all, are equally likely. */
static image_region crop_around_boxes(const scene *s, image_region uncropped, crop_ranges ranges,
                                      const double overlap[2], chance *draws) {
    image_region offers[DEMANDING_SAMPLERS + 2] = {uncropped};
    int count = 1;
    for (int sampler = 0; sampler <= DEMANDING_SAMPLERS; sampler++)
        for (int attempt = 0; attempt < SAMPLER_ATTEMPTS; attempt++) {
            image_region crop = sampled_crop(s->backdrop, ranges, draws);
            if (!keeps_a_box(s, crop, demand_of(sampler, overlap))) continue;
            offers[count++] = crop;
            break;
        }
    return offers[chance_below(draws, count)];
}

static image_region draw_crop(const scene *s, const image_preparation *preparation,
                              const image_augmentation *a, chance draws) {
    image_region uncropped = view_centre(s->backdrop, preparation).region;
    if (!chance_happens(&draws, a->chance.crop)) return uncropped;
    crop_ranges ranges = ranges_for(s->backdrop, preparation, a);
    return s->count ? crop_around_boxes(s, uncropped, ranges, a->overlap, &draws)
                    : random_crop(s->backdrop, ranges, &draws);
}

image_view view_draw(image_size photo, const truth_box *truths, size_t count,
                     const image_preparation *preparation, const image_augmentation *augmentation,
                     sample_key key) {
    scene s = {.photo = photo, .backdrop = photo, .truths = truths, .count = count};
    expand(&s, augmentation, chance_for(key, "expand"));
    image_region crop = draw_crop(&s, preparation, augmentation, chance_for(key, "crop"));
    chance coin = chance_for(key, "flip");
    return (image_view){in_photo_pixels(&s, crop),
                        chance_happens(&coin, augmentation->chance.flip)};
}

/* A backdrop only makes regions larger, but for the rounding of its sides. */
image_region view_least_region(image_size photo, const image_preparation *preparation,
                               const image_augmentation *augmentation) {
    image_region least = view_centre(photo, preparation).region;
    if (augmentation->chance.crop > 0) {
        crop_ranges ranges = ranges_for(photo, preparation, augmentation);
        image_region fallback = fallback_crop(photo, ranges);
        least.width = fmin(fmin(least.width, fallback.width),
                           floor(sqrt(ranges.least_area * ranges.narrowest)));
        least.height = fmin(fmin(least.height, fallback.height),
                            floor(sqrt(ranges.least_area / ranges.widest)));
    }
    return least;
}
