/* The class of each pixel of a photo, from logits at the network's size. The logits are resized
 * bilinearly, as PyTorch's interpolate() does it, and the highest wins; of equals, the first. */
#ifndef KEEL_TASKS_CLASS_MAP_H
#define KEEL_TASKS_CLASS_MAP_H

#include "data/schema.h"

typedef struct class_map {
    image_size size, photo;
    size_t classes;
    const float *logits;
    int32_t *winners;    /* at the network's size */
    double across, down; /* the network's pixels for each of the photo's */
} class_map;

size_t class_map_bytes(const data_schema *schema);
/* Check the arena afterwards. */
class_map class_map_create(arena *a, const data_schema *schema);
/* Turns to a photo. Its logits are finite, and must last until the next call. */
void class_map_read(class_map *map, const float *logits, image_size photo);
/* Takes a pixel of the photo. */
int32_t class_map_at(const class_map *map, int x, int y);

#endif
