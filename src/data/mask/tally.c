#include "data/mask/tally.h"

#include <string.h>
#include <xxhash.h>

#include "base/transient.h"

/* The first tally whose value is not below this one. */
static size_t place_of(const photo_mask *mask, mask_value value) {
    size_t low = 0, high = mask->tally_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (mask->tallies[middle].value < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t hash_number(uint64_t number) {
    return XXH3_64bits(&number, sizeof number);
}

/* The hashes of touching runs cancel where they meet, so `places` ignores how pixels are cut up. */
static bool add_run(photo_mask *mask, mask_value value, size_t start, size_t length) {
    size_t place = place_of(mask, value);
    value_tally *t = &mask->tallies[place];
    if (place == mask->tally_count || t->value != value) {
        if (mask->tally_count == MASK_MAX_VALUES) return false;
        memmove(t + 1, t, (mask->tally_count++ - place) * sizeof *t);
        *t = (value_tally){.value = value};
    }
    t->pixels += (uint32_t)length;
    t->places += hash_number(start + length) - hash_number(start);
    return true;
}

bool mask_tally(const image_mask *pixels, photo_mask *mask) {
    image_size size = pixels->stored.size;
    mask->tally_count = 0;
    for (int y = 0; y < size.height; y++) {
        for (int x = 0, end = 0; x < size.width; x = end) {
            mask_value value = mask_at(pixels, x, y);
            while (++end < size.width && mask_at(pixels, end, y) == value) continue;
            size_t start = (size_t)y * (size_t)size.width + (size_t)x;
            if (!add_run(mask, value, start, (size_t)(end - x))) return false;
        }
    }
    FOR_EACH (value_tally, t, mask->tallies, mask->tally_count) {
        t->is_index = t->value < pixels->palette.count;
        if (t->is_index) t->colour = pixels->palette.colours[t->value];
    }
    return true;
}

uint64_t mask_hash(const photo_mask *mask) {
    uint64_t hash = 0;
    for (size_t i = 0; i < mask->tally_count; i++)
        hash += mask->tallies[i].places * (hash_number(mask->tallies[i].label) | 1);
    return hash;
}

/* Neighbours mostly have one value, so `last` is tried first. */
static uint16_t label_of(const photo_mask *mask, mask_value value, const value_tally **last) {
    if (value == MASK_OUTSIDE) return NO_LABEL;
    if ((*last)->value != value) *last = &mask->tallies[place_of(mask, value)];
    return (*last)->label;
}

void mask_label_whole(const image_mask *pixels, const photo_mask *mask, uint16_t *labels) {
    const value_tally *last = mask->tallies;
    for (int y = 0; y < pixels->stored.size.height; y++)
        for (int x = 0; x < pixels->stored.size.width; x++)
            *labels++ = label_of(mask, mask_at(pixels, x, y), &last);
}

size_t mask_label_bytes(image_size input) {
    return image_area(input) * sizeof(mask_value);
}

keel_status mask_label_view(const image_mask *pixels, const photo_mask *mask, image_view view,
                            image_size input, uint16_t *labels, keel_error *error) {
    mask_value *values = transient_allocate(mask_label_bytes(input));
    if (!values) return fail_memory(error);
    mask_sample(pixels, view, input, values);
    const value_tally *last = mask->tallies;
    for (size_t i = 0; i < image_area(input); i++) labels[i] = label_of(mask, values[i], &last);
    transient_release(values, mask_label_bytes(input));
    return KEEL_OK;
}
