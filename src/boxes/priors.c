#include "boxes/priors.h"

/* Only exact functions come from here: fabs, sqrt. */
#include <math.h>

enum { MOST_SHAPES = MOST_PRIOR_SIZES * (2 * MOST_PRIOR_RATIOS + 2) };

typedef struct ratio_list {
    double items[2 * MOST_PRIOR_RATIOS + 1];
    size_t count;
} ratio_list;

/* The priors of one cell. */
typedef struct shape_list {
    struct {
        double width, height;
    } items[MOST_SHAPES];
    size_t count;
} shape_list;

static bool has_ratio(const ratio_list *list, double ratio) {
    for (size_t i = 0; i < list->count; i++)
        if (fabs(list->items[i] - ratio) < 1e-6) return true;
    return false;
}

static ratio_list list_ratios(const prior_map *map) {
    ratio_list list = {.items = {1}, .count = 1};
    for (size_t i = 0; i < map->ratio_count; i++) {
        double ratio = map->ratios[i];
        if (has_ratio(&list, ratio)) continue;
        list.items[list.count++] = ratio;
        if (!map->no_flip) list.items[list.count++] = 1 / ratio;
    }
    return list;
}

static void add_shape(shape_list *list, double side, double ratio) {
    list->items[list->count].width = side * sqrt(ratio);
    list->items[list->count++].height = side / sqrt(ratio);
}

static shape_list list_shapes(const prior_map *map) {
    ratio_list ratios = list_ratios(map);
    size_t before_square = map->squares_first ? 0 : ratios.count - 1;
    shape_list list = {0};
    for (size_t s = 0; s < map->size_count; s++) {
        double least = map->min_sizes[s], most = map->max_sizes[s];
        for (size_t r = 0; r < ratios.count; r++) {
            add_shape(&list, least, ratios.items[r]);
            if (r == before_square && most > 0) add_shape(&list, sqrt(least * most), 1);
        }
    }
    return list;
}

size_t priors_per_cell(const prior_map *map) {
    return list_shapes(map).count;
}

/* Gives the end of what it wrote. */
static box *lay_out_map(const prior_map *map, double width, double height, box *next) {
    shape_list shapes = list_shapes(map);
    double step_x = map->step_x > 0 ? map->step_x : width / map->columns;
    double step_y = map->step_y > 0 ? map->step_y : height / map->rows;
    for (int row = 0; row < map->rows; row++) {
        for (int column = 0; column < map->columns; column++) {
            double x = (column + 0.5 + map->shift) * step_x, y = (row + 0.5 + map->shift) * step_y;
            for (size_t s = 0; s < shapes.count; s++) {
                double across = shapes.items[s].width / 2, down = shapes.items[s].height / 2;
                box prior = {(float)((x - across) / width), (float)((y - down) / height),
                             (float)((x + across) / width), (float)((y + down) / height)};
                *next++ = map->clipped ? box_clipped(prior) : prior;
            }
        }
    }
    return next;
}

bool priors_lay_out(arena *a, const prior_map *maps, size_t map_count, int width, int height,
                    prior_set *priors) {
    size_t count = 0;
    for (const prior_map *map = maps; map < maps + map_count; map++)
        count += (size_t)map->rows * (size_t)map->columns * priors_per_cell(map);
    box *next = ARENA_NEW(a, box, count);
    if (!next) return false;
    *priors = (prior_set){.boxes = next, .count = count, .variances = {0.1f, 0.1f, 0.2f, 0.2f}};
    for (size_t m = 0; m < map_count; m++) next = lay_out_map(&maps[m], width, height, next);
    return true;
}
