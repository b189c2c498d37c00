#include "tasks/class_map.h"

size_t class_map_bytes(const data_schema *schema) {
    return image_area(schema->photo->size) * sizeof(int32_t);
}

class_map class_map_create(arena *a, const data_schema *schema) {
    image_size size = schema->photo->size;
    return (class_map){.size = size,
                       .classes = schema->class_count,
                       .winners = ARENA_NEW(a, int32_t, image_area(size))};
}

void class_map_read(class_map *map, const float *logits, image_size photo) {
    map->logits = logits;
    map->photo = photo;
    map->across = (double)map->size.width / photo.width;
    map->down = (double)map->size.height / photo.height;
    for (size_t i = 0; i < image_area(map->size); i++, logits += map->classes) {
        size_t best = 0;
        for (size_t c = 1; c < map->classes; c++)
            if (logits[c] > logits[best]) best = c;
        map->winners[i] = (int32_t)best;
    }
}

/* The network's pixels on either side of one of the photo's, and the share of the second. */
typedef struct neighbours {
    size_t first, second;
    double share;
} neighbours;

static inline neighbours neighbours_of(int pixel, double step, int count) {
    double place = (pixel + 0.5) * step - 0.5;
    if (place < 0) place = 0;
    int first = (int)place;
    return (neighbours){(size_t)first, (size_t)(first + (first + 1 < count)), place - first};
}

static double between(double a, double b, double share) {
    return a + (b - a) * share;
}

static int32_t winner_between(const class_map *map, const size_t corners[4], double rightwards,
                              double downwards) {
    const float *at[4];
    for (size_t k = 0; k < COUNT(at); k++) at[k] = map->logits + corners[k] * map->classes;
    size_t best = 0;
    double highest = 0;
    for (size_t c = 0; c < map->classes; c++) {
        double logit = between(between(at[0][c], at[1][c], rightwards),
                               between(at[2][c], at[3][c], rightwards), downwards);
        if (c > 0 && logit <= highest) continue;
        best = c;
        highest = logit;
    }
    return (int32_t)best;
}

int32_t class_map_at(const class_map *map, int x, int y) {
    neighbours columns = neighbours_of(x, map->across, map->size.width);
    neighbours rows = neighbours_of(y, map->down, map->size.height);
    size_t above = rows.first * (size_t)map->size.width;
    size_t below = rows.second * (size_t)map->size.width;
    size_t corners[] = {above + columns.first, above + columns.second, below + columns.first,
                        below + columns.second};
    /* A class that wins at all four corners wins between them, so only borders cost arithmetic. */
    int32_t winner = map->winners[corners[0]];
    for (size_t k = 1; k < COUNT(corners); k++)
        if (map->winners[corners[k]] != winner)
            return winner_between(map, corners, columns.share, rows.share);
    return winner;
}
