#include "image/exif.h"

#include <string.h>

#include "image/bytes.h"

enum { LABEL_BYTES = 6, ENTRY_BYTES = 12, TAG_ORIENTATION = 0x112, TYPE_LONG = 4 };

/* EXIF is a small TIFF file. */
typedef struct tiff {
    const uint8_t *data;
    size_t bytes;
    bool is_little;
} tiff;

/* 0 beyond the end. */
static uint32_t number_at(const tiff *t, uint64_t offset, size_t bytes) {
    if (offset + bytes > t->bytes) return 0;
    const uint8_t *at = t->data + offset;
    return t->is_little ? little_endian(at, bytes) : big_endian(at, bytes);
}

bool exif_is_labelled(const uint8_t *block, size_t bytes) {
    return bytes >= LABEL_BYTES && memcmp(block, "Exif", sizeof "Exif") == 0;
}

int exif_orientation(const uint8_t *block, size_t bytes) {
    size_t label = exif_is_labelled(block, bytes) ? LABEL_BYTES : 0;
    tiff t = {block + label, bytes - label, bytes > label && block[label] == 'I'};
    if (number_at(&t, 2, 2) != 42) return ORIENTATION_UPRIGHT;

    /* Only the first directory describes the picture; the second is the thumbnail's. */
    uint64_t directory = number_at(&t, 4, 4), entries = number_at(&t, directory, 2);
    for (uint64_t i = 0; i < entries; i++) {
        uint64_t entry = directory + 2 + i * ENTRY_BYTES;
        if (number_at(&t, entry, 2) != TAG_ORIENTATION) continue;
        bool is_long = number_at(&t, entry + 2, 2) == TYPE_LONG;
        uint32_t value = number_at(&t, entry + 8, is_long ? 4 : 2);
        return value >= 1 && value <= 8 ? (int)value : ORIENTATION_UPRIGHT;
    }
    return ORIENTATION_UPRIGHT;
}
