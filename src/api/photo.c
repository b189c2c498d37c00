#include "keel/photo.h"

#include "base/environment.h"
#include "image/decode.h"
#include "image/resize.h"

static keel_status read_resized(const char *path, const image *resized, keel_error *error) {
    image photo;
    TRY(image_load(path, &photo, error));
    image_view whole = {.region = {0, 0, photo.size.width, photo.size.height}};
    keel_status status = image_resize(&photo, whole, FILTER_LANCZOS, resized, error);
    image_destroy(&photo);
    return status;
}

keel_status keel_photo_read(const char *path, int width, int height, uint8_t *pixels,
                            keel_error *error) {
    if (!path || !pixels) return fail(error, KEEL_EINPUT, "keel_photo_read needs a path and room");
    if (width < 1 || height < 1 || width > IMAGE_MAX_SIDE || height > IMAGE_MAX_SIDE)
        return fail(error, KEEL_EINPUT, "cannot resize to %dx%d: a side is 1 to %d pixels", width,
                    height, IMAGE_MAX_SIDE);
    image resized = {.size = {width, height}};
    resized.pixels = pixels;
    RETURN_SHIELDED(read_resized(path, &resized, error));
}
