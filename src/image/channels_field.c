#include "image/channels_field.h"

#include <float.h>
#include <stdio.h>

#include "base/text_number.h"
#include "image/image.h"

static bool read_channels(setting_reader *r, const field *f, const setting *s, void *value) {
    real_list list;
    if (!field_reals.read(r, f, s, &list)) return false;
    if (list.count != 1 && list.count != IMAGE_CHANNELS)
        return setting_reject(r, s, "%s needs one number, or one for each of the three channels",
                              f->name);
    for (size_t c = 0; c < IMAGE_CHANNELS; c++)
        ((float *)value)[c] = (float)list.items[c % list.count];
    return true;
}

/* So that 0.485f is written as 0.485. */
static double shortest_decimal(float x) {
    for (int digits = 1; digits <= FLT_DECIMAL_DIG; digits++) {
        short_text shown;
        int length = snprintf(shown.text, sizeof shown.text, "%.*g", digits, (double)x);
        double back = 0;
        if (parse_number(shown.text, (size_t)length, '.', &back) && (float)back == x) return back;
    }
    return x;
}

static json_t *channels_to_json(const field *f, const void *value) {
    double items[IMAGE_CHANNELS];
    for (size_t c = 0; c < IMAGE_CHANNELS; c++)
        items[c] = shortest_decimal(((const float *)value)[c]);
    return field_reals.to_json(f, &(real_list){items, IMAGE_CHANNELS});
}

const field_type field_channels = {sizeof(float[IMAGE_CHANNELS]), read_channels, channels_to_json};
