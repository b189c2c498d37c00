/* Class folders of small, seeded photos, and a feeder for them. */
#ifndef KEEL_TESTS_DATA_ALBUM_H
#define KEEL_TESTS_DATA_ALBUM_H

#include "base/files.h"
#include "data/feeder.h"
#include "data/fixtures.h"
#include "image/png_save.h"

static inline const char *save_noise(const char *name, image_size size, uint64_t seed) {
    image picture;
    ASSERT_OK(image_create(size, &picture, &last_error));
    for (size_t i = 0; i < image_bytes(size); i++) picture.pixels[i] = (uint8_t)next_bits(&seed);
    ASSERT_OK(png_save(&picture, scratch_path(name), &last_error));
    image_destroy(&picture);
    return scratch_path(name);
}

/* Photos 0 to count - 1 go in turn to the classes "0" and "1". Returns the folder's path. */
static inline const char *save_album(const char *folder, int count) {
    for (int i = 0; i < count; i++) {
        char name[100];
        (void)snprintf(name, sizeof name, "%s/%d", folder, i % 2);
        ASSERT_OK(folder_make(scratch_path(name), NULL, &last_error));
        (void)snprintf(name, sizeof name, "%s/%d/%02d.png", folder, i % 2, i);
        save_noise(name, (image_size){9 + i % 5, 8 + i % 7}, (uint64_t)i);
    }
    return scratch_path(folder);
}

static inline feeder *must_feed(const feed_plan *plan) {
    static reporter silent;
    feeder *f;
    ASSERT_OK(feeder_create(plan, &silent, &f, &last_error));
    return f;
}

#endif
