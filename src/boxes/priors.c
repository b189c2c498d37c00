#include "boxes/priors.h"

/* Only exact functions come from here: fabs, floor, fmax, fmin, sqrt. */
#include <math.h>

/* Priors are rounded at the same steps as Fluid's. Several often overlap a truth equally but for
 * their last bits, which then decide the match. */

enum { MOST_SHAPES = MOST_PRIOR_SIZES * (2 * MOST_PRIOR_RATIOS + 2) };

typedef struct ratio_list {
    float items[2 * MOST_PRIOR_RATIOS + 1];
    size_t count;
} ratio_list;

/* The priors of one cell. */
typedef struct shape_list {
    struct {
        float across, down; /* from the centre to an edge */
    } items[MOST_SHAPES];
    size_t count;
} shape_list;

static bool has_ratio(const ratio_list *list, float ratio) {
    for (size_t i = 0; i < list->count; i++)
        if (fabsf(list->items[i] - ratio) < 1e-6f) return true;
    return false;
}

static ratio_list list_ratios(const prior_map *map) {
    ratio_list list = {.items = {1}, .count = 1};
    for (size_t i = 0; i < map->ratio_count; i++) {
        float ratio = map->ratios[i];
        if (has_ratio(&list, ratio)) continue;
        list.items[list.count++] = ratio;
        if (!map->no_flip) list.items[list.count++] = 1 / ratio;
    }
    return list;
}

static void add_shape(shape_list *list, float side, float ratio) {
    double root = sqrt((double)ratio);
    list->items[list->count].across = (float)(side * root / 2);
    list->items[list->count++].down = (float)(side / root / 2);
}

static shape_list list_shapes(const prior_map *map) {
    ratio_list ratios = list_ratios(map);
    size_t before_square = map->squares_first ? 0 : ratios.count - 1;
    shape_list list = {0};
    for (size_t s = 0; s < map->size_count; s++) {
        float least = map->min_sizes[s], most = map->max_sizes[s];
        for (size_t r = 0; r < ratios.count; r++) {
            add_shape(&list, least, ratios.items[r]);
            if (r == before_square && most > 0) add_shape(&list, sqrtf(least * most), 1);
        }
    }
    return list;
}

size_t priors_per_cell(const prior_map *map) {
    size_t count = map->size_count * list_ratios(map).count;
    for (size_t s = 0; s < map->size_count; s++) count += map->max_sizes[s] > 0;
    return count;
}

static size_t priors_of_map(const prior_map *map) {
    return (size_t)map->rows * (size_t)map->columns * priors_per_cell(map);
}

static float step_of(float given, float length, int cells) {
    return given > 0 ? given : length / (float)cells;
}

/* Gives the end of what it wrote. */
static box *lay_out_map(const prior_map *map, float width, float height, box *next) {
    shape_list shapes = list_shapes(map);
    float step_x = step_of(map->step_x, width, map->columns);
    float step_y = step_of(map->step_y, height, map->rows), offset = 0.5f + map->shift;
    for (int row = 0; row < map->rows; row++) {
        for (int column = 0; column < map->columns; column++) {
            float x = ((float)column + offset) * step_x, y = ((float)row + offset) * step_y;
            for (size_t s = 0; s < shapes.count; s++) {
                float across = shapes.items[s].across, down = shapes.items[s].down;
                box prior = {(x - across) / width, (y - down) / height, (x + across) / width,
                             (y + down) / height};
                *next++ = map->clipped ? box_clipped(prior) : prior;
            }
        }
    }
    return next;
}

bool priors_lay_out(arena *a, const prior_map *maps, size_t map_count, int width, int height,
                    prior_set *priors) {
    size_t count = 0;
    for (size_t m = 0; m < map_count; m++) count += priors_of_map(&maps[m]);
    box *next = ARENA_NEW(a, box, count);
    const prior_map *kept = arena_copy(a, maps, map_count * sizeof *maps);
    if (!next || !kept) return false;
    *priors = (prior_set){next, count, {0.1f, 0.1f, 0.2f, 0.2f}, kept, map_count, width, height};
    for (size_t m = 0; m < map_count; m++)
        next = lay_out_map(&maps[m], (float)width, (float)height, next);
    return true;
}

static size_t nearest_cell(double pixel, double step, float shift, int cells) {
    return (size_t)fmin(fmax(floor(pixel / step - shift), 0), cells - 1);
}

float best_prior_overlap(const prior_set *priors, box b) {
    float width = (float)priors->width, height = (float)priors->height;
    double x = (b.xmin + b.xmax) / 2 * width, y = (b.ymin + b.ymax) / 2 * height;
    const box *first = priors->boxes;
    float best = 0;
    for (size_t m = 0; m < priors->map_count; m++) {
        const prior_map *map = &priors->maps[m];
        int rows = map->rows, columns = map->columns;
        size_t row = nearest_cell(y, step_of(map->step_y, height, rows), map->shift, rows);
        size_t column = nearest_cell(x, step_of(map->step_x, width, columns), map->shift, columns);
        size_t each = priors_per_cell(map);
        const box *cell = first + (row * (size_t)columns + column) * each;
        for (size_t p = 0; p < each; p++) best = fmaxf(best, box_overlap(cell[p], b));
        first += priors_of_map(map);
    }
    return best;
}
