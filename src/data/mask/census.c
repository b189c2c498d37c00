#include "data/mask/census.h"

#include <string.h>

/* A mask's values rise as the census's do, so one pass merges them. */
static void add_mask(mask_census *c, const photo_mask *mask) {
    size_t place = 0;
    FOR_EACH (const value_tally, t, mask->tallies, mask->tally_count) {
        while (place < c->count && c->uses[place].value < t->value) place++;
        value_use *use = &c->uses[place];
        if (place == c->count || use->value != t->value) {
            if (c->count == MASK_MAX_VALUES) {
                if (!c->overflow) c->overflow = mask->file.path;
                return;
            }
            memmove(use + 1, use, (c->count++ - place) * sizeof *use);
            *use = (value_use){.value = t->value, .first_mask = mask->file.path};
        }
        use->pixels += t->pixels;
        c->pixels += t->pixels;
    }
}

void census_take(const sample_rows *rows, mask_census *census) {
    int64_t coloured = 0, grey = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const photo_mask *mask = photo_at(rows, i)->mask;
        if (!mask) continue;
        add_mask(census, mask);
        mask_value highest = mask->tallies[mask->tally_count - 1].value;
        coloured += highest >= MASK_COLOUR;
        grey += highest < MASK_COLOUR && highest > 0;
    }
    census->is_coloured = coloured > 0 && coloured >= grey;
}

int64_t census_pixels(const mask_census *census, mask_value v) {
    for (size_t i = 0; i < census->count; i++)
        if (census->uses[i].value == v) return census->uses[i].pixels;
    return 0;
}
