#include "image/resize.h"

#include <math.h>

#include "base/transient.h"
#include "kernels/portable_math.h"

/* Of a weight. That leaves a 32-bit sum 8 bits for the pixel, one for overshoot, and a sign. */
enum { FRACTION_BITS = 22, ONE = 1 << FRACTION_BITS };
/* Bytes of a row that are summed side by side, in a loop that compilers vectorise. */
enum { BLOCK = 16 };

typedef struct curve {
    double (*height)(double distance);
    double reach;
} curve;

/* One dimension of the job: `length` source pixels from `start` become `outputs`. */
typedef struct axis {
    const curve *curve;
    double start, length;
    int sources, outputs;
} axis;

/* The source pixels that make one output, and their weights. */
typedef struct window {
    int first, count;
    const int32_t *weights;
} window;

static double triangle(double x) {
    return x < 1 ? 1 - x : 0;
}

/* Keys's cubic, with a = -1/2. */
static double cubic(double x) {
    if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

static double sinc(double x) {
    /* Near 0, the cosine's absolute error would swamp the quotient. */
    return x < 1e-5 ? 1 : portable_cos_pi(x - 0.5) / (M_PI * x);
}

static double lanczos(double x) {
    return x < 3 ? sinc(x) * sinc(x / 3) : 0;
}

static const curve curves[] = {[FILTER_BILINEAR] = {triangle, 1},
                               [FILTER_BICUBIC] = {cubic, 2},
                               [FILTER_LANCZOS] = {lanczos, 3}};

/* Shrinking widens the curve, which is what removes aliasing. */
static double widening(const axis *a) {
    return fmax(1, a->length / a->outputs);
}

static size_t most_weights(const axis *a) {
    return (size_t)fmin(2 * ceil(a->curve->reach * widening(a)) + 1, a->sources);
}

static size_t windows_bytes(const axis *a) {
    return (size_t)a->outputs * (sizeof(window) + most_weights(a) * sizeof(int32_t));
}

static window make_window(const axis *a, int output, int32_t *weights) {
    double centre = a->start + (output + 0.5) * (a->length / a->outputs);
    double reach = a->curve->reach * widening(a), narrowing = 1 / widening(a);
    int first = (int)fmax(centre - reach + 0.5, 0);
    int count = (int)fmin(centre + reach + 0.5, a->sources) - first;

    double total = 0;
    for (int i = 0; i < count; i++)
        total += a->curve->height(fabs((first + i - centre + 0.5) * narrowing));
    for (int i = 0; i < count; i++) {
        double share = a->curve->height(fabs((first + i - centre + 0.5) * narrowing)) / total;
        weights[i] = (int32_t)(share * ONE + copysign(0.5, share));
    }
    return (window){first, count, weights};
}

/* One block of windows_bytes(), with the weights after the windows; NULL if memory runs out. */
static window *make_windows(const axis *a) {
    window *windows = transient_allocate(windows_bytes(a));
    if (!windows) return NULL;
    int32_t *weights = (int32_t *)(windows + a->outputs);
    for (int i = 0; i < a->outputs; i++) {
        windows[i] = make_window(a, i, weights);
        weights += windows[i].count;
    }
    return windows;
}

static uint8_t to_byte(int32_t sum) {
    int32_t whole = (sum < 0 ? 0 : sum) >> FRACTION_BITS;
    return (uint8_t)(whole > 255 ? 255 : whole);
}

static void resize_row(const uint8_t *source, const window *windows, int width, bool flipped,
                       uint8_t *row) {
    for (int x = 0; x < width; x++, row += IMAGE_CHANNELS) {
        window w = windows[flipped ? width - 1 - x : x];
        const uint8_t *pixel = source + (size_t)w.first * IMAGE_CHANNELS;
        int32_t red = ONE / 2, green = ONE / 2, blue = ONE / 2;
        for (int i = 0; i < w.count; i++, pixel += IMAGE_CHANNELS) {
            red += pixel[0] * w.weights[i];
            green += pixel[1] * w.weights[i];
            blue += pixel[2] * w.weights[i];
        }
        row[0] = to_byte(red);
        row[1] = to_byte(green);
        row[2] = to_byte(blue);
    }
}

/* `count` bytes of a row, from those below `top`. */
static inline void blend_bytes(const uint8_t *top, size_t stride, window w, size_t count,
                               uint8_t *blended) {
    int32_t sums[BLOCK];
    for (size_t k = 0; k < count; k++) sums[k] = ONE / 2;
    for (int i = 0; i < w.count; i++, top += stride)
        for (size_t k = 0; k < count; k++) sums[k] += top[k] * w.weights[i];
    for (size_t k = 0; k < count; k++) blended[k] = to_byte(sums[k]);
}

static void blend_rows(const uint8_t *top, size_t bytes, window w, uint8_t *row) {
    size_t at = 0;
    for (; at + BLOCK <= bytes; at += BLOCK) blend_bytes(top + at, bytes, w, BLOCK, row + at);
    if (at < bytes) blend_bytes(top + at, bytes, w, bytes - at, row + at);
}

/* Across first, for the rows that the second pass reads, and then down. */
static keel_status resize_by(const image *source, const window *across, const window *down,
                             bool flipped, const image *output, keel_error *error) {
    image_size size = output->size;
    int top = down[0].first, bottom = down[size.height - 1].first + down[size.height - 1].count;
    image narrowed;
    TRY(image_create((image_size){size.width, bottom - top}, &narrowed, error));
    for (int y = top; y < bottom; y++)
        resize_row(image_at(source, 0, y), across, size.width, flipped,
                   image_at(&narrowed, 0, y - top));
    for (int y = 0; y < size.height; y++)
        blend_rows(image_at(&narrowed, 0, down[y].first - top), (size_t)size.width * IMAGE_CHANNELS,
                   down[y], image_at(output, 0, y));
    image_destroy(&narrowed);
    return KEEL_OK;
}

keel_status image_resize(const image *source, image_view view, image_filter filter,
                         const image *output, keel_error *error) {
    image_region r = view.region;
    axis x = {&curves[filter], r.x, r.width, source->size.width, output->size.width};
    axis y = {&curves[filter], r.y, r.height, source->size.height, output->size.height};
    window *across = make_windows(&x), *down = make_windows(&y);
    keel_status status = across && down
                             ? resize_by(source, across, down, view.flipped, output, error)
                             : fail_memory(error);
    transient_release(across, windows_bytes(&x));
    transient_release(down, windows_bytes(&y));
    return status;
}

/* Two or more centres within the source span at most twice its length, and one window is no longer
 * than the source. Rounding adds up to three weights to each. */
static size_t most_windows_bytes(const curve *c, int sources, int outputs) {
    size_t weights = (size_t)(2 * c->reach * fmax(2.0 * sources, outputs)) + 3 * (size_t)outputs;
    return (size_t)outputs * sizeof(window) + weights * sizeof(int32_t);
}

size_t image_resize_bytes(image_size source, image_filter filter, image_size output) {
    return most_windows_bytes(&curves[filter], source.width, output.width) +
           most_windows_bytes(&curves[filter], source.height, output.height) +
           image_bytes((image_size){output.width, source.height});
}
