#include "image/image.h"

#include "base/transient.h"

keel_status image_create(image_size size, image *picture, keel_error *error) {
    *picture = (image){0};
    uint8_t *pixels = transient_allocate(image_bytes(size));
    if (!pixels)
        return fail(error, KEEL_EMEMORY, "out of memory for a picture of %dx%d", size.width,
                    size.height);
    *picture = (image){size, pixels};
    return KEEL_OK;
}

void image_destroy(image *picture) {
    transient_release(picture->pixels, image_bytes(picture->size));
    *picture = (image){0};
}
