/* Telling formats apart, the headers of each, EXIF and BMP; and the calls of the other decoders. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzzer.h"
#include "image/exif.h"
#include "image/mask.h"

/* A short file may rightly hold a large picture, which would only take time. */
enum { MOST_PIXELS_DECODED = 1 << 16 };

static void decode(const image_file *file, const image_facts *facts) {
    image picture;
    bool is_sound =
        accepted(image_decode(file, facts, facts->max_reduction, &picture, &last_error));
    image_destroy(&picture);
    REQUIRE(accepted(image_decode(file, facts, 1, &picture, &last_error)) == is_sound);
    if (!is_sound) return;
    REQUIRE(picture.size.width == facts->size.width && picture.size.height == facts->size.height);
    image_destroy(&picture);
    image_mask mask;
    if (accepted(mask_decode(file, facts, &mask, &last_error))) image_destroy(&mask.stored);
}

void fuzz_images(const part parts[PARTS]) {
    size_t size = parts[0].size;
    if (size == 0) return;
    uint8_t *data = malloc(size); /* so that a read past its end shows */
    REQUIRE(data);
    memcpy(data, parts[0].data, size);
    int orientation = exif_orientation(data, size);
    REQUIRE(orientation >= 1 && orientation <= 8);
    image_file file = {"picture", data, size};
    image_facts facts;
    if (accepted(image_probe(&file, &facts, &last_error)) &&
        image_area(facts.size) <= MOST_PIXELS_DECODED)
        decode(&file, &facts);
    free(data);
}
