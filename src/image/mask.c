#include "image/mask.h"

keel_status mask_decode(const image_file *file, const image_facts *facts, image_mask *mask,
                        keel_error *error) {
    *mask = (image_mask){.coloured = facts->pixels == PIXELS_COLOURS};
    if (facts->pixels == PIXELS_LOSSY)
        return fail(error, KEEL_EINPUT,
                    "%s: a mask cannot be a %s, whose compression changes the values; "
                    "export the masks as PNG",
                    file->path, facts->format == IMAGE_JPEG ? "JPEG" : "lossy WebP");
    return image_decode_verbatim(file, facts, &mask->stored, &mask->palette, error);
}

size_t mask_decode_bytes(const image_facts *facts) {
    return facts->decoder_bytes + image_bytes(facts->size);
}

void mask_sample(const image_mask *mask, image_view view, image_size input, mask_value *values) {
    view_axis across = view_across(view, mask->stored.size, input);
    view_axis down = view_down(view, mask->stored.size, input);
    for (size_t i = 0; i < image_area(input); i++) values[i] = MASK_OUTSIDE;
    for (int y = down.first; y < down.first + down.count; y++) {
        mask_value *row = values + (size_t)y * (size_t)input.width;
        int source_y = (int)axis_centre(down, y);
        for (int x = across.first; x < across.first + across.count; x++)
            row[view.flipped ? input.width - 1 - x : x] =
                mask_at(mask, (int)axis_centre(across, x), source_y);
    }
}
