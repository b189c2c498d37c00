#include "train/recipe/preparation.h"

#include <stdio.h>

#include "train/recipe/keys.h"

static void swap_ends(float channels[IMAGE_CHANNELS]) {
    float first = channels[0];
    channels[0] = channels[IMAGE_CHANNELS - 1];
    channels[IMAGE_CHANNELS - 1] = first;
}

void preparation_reorder(image_preparation *p, channel_order order) {
    if (p->order == order) return;
    p->order = order;
    swap_ends(p->mean);
    swap_ends(p->deviation);
}

void report_preparation(const image_preparation *p, reporter *report) {
    short_text crop = {""};
    if (!p->stretched)
        (void)snprintf(crop.text, sizeof crop.text, ", crop_share %g", p->crop_share);
    report_notice(report,
                  "photos are prepared at %dx%d (--size), with mean [%g, %g, %g] and scale "
                  "[%g, %g, %g], channel_order %s%s and filter %s (--set)",
                  p->size.width, p->size.height, (double)p->mean[0], (double)p->mean[1],
                  (double)p->mean[2], (double)p->deviation[0], (double)p->deviation[1],
                  (double)p->deviation[2],
                  recipe_key_find("channel_order")->field.choices[p->order], crop.text,
                  recipe_key_find("filter")->field.choices[p->filter]);
}
