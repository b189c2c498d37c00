#include "image/png_save.h"

#include <png.h>

#include "base/files.h"
#include "base/transient.h"

keel_status png_save(const image *picture, const char *path, keel_error *error) {
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)picture->size.width,
                     .height = (png_uint_32)picture->size.height,
                     .format = PNG_FORMAT_RGB};
    size_t room = PNG_IMAGE_PNG_SIZE_MAX(png), bytes = room;
    void *data = transient_allocate(room);
    if (!data) return fail_memory(error);
    keel_status status = png_image_write_to_memory(&png, data, &bytes, 0, picture->pixels, 0, NULL)
                             ? file_replace(path, data, bytes, error)
                             : fail(error, KEEL_ESYSTEM, "cannot write %s: %s", path, png.message);
    transient_release(data, room);
    return status;
}
