/* All that a data set holds of a mask, and the step from its pixels to labels. */
#ifndef KEEL_DATA_MASK_TALLY_H
#define KEEL_DATA_MASK_TALLY_H

#include "data/mask/rule.h"
#include "data/photo/photo.h"

/* The pixels of a mask that have one value. */
typedef struct value_tally {
    mask_value value;
    uint32_t pixels;
    uint64_t places; /* a hash of where they are; those of two values add up to that of both */
    bool is_index;
    rgb colour;     /* that the palette gives an index */
    uint16_t label; /* once the classes are settled */
} value_tally;

typedef struct photo_mask {
    photo file;           /* a picture too, but with no likeness */
    value_tally *tallies; /* by rising value */
    size_t tally_count;
} photo_mask;

/* Fills the tallies, which have room for MASK_MAX_VALUES. False if there are more values. */
bool mask_tally(const image_mask *pixels, photo_mask *mask);
/* Of the labels alone, so it is the same for a mask of colours and its twin of indices. */
uint64_t mask_hash(const photo_mask *mask);

/* These two take the pixels that were tallied. The first keeps their size. */
void mask_label_whole(const image_mask *pixels, const photo_mask *mask, uint16_t *labels);
keel_status mask_label_view(const image_mask *pixels, const photo_mask *mask, image_view view,
                            image_size input, uint16_t *labels, keel_error *error);
/* What the second holds meanwhile. */
size_t mask_label_bytes(image_size input);

#endif
