#include "boxes/prior_search.h"

#include <string.h>

#include "boxes/matching.h"

enum { MOST_ADDITIONS = 3, LEAST_STEP = 8 };

/* Shares of the input's shorter side, close enough together that any size has a fit. */
static const float sizes[] = {0.015f, 0.02f,  0.025f, 0.03f, 0.04f, 0.05f, 0.06f,
                              0.07f,  0.085f, 0.1f,   0.12f, 0.15f, 0.2f,  0.25f,
                              0.3f,   0.4f,   0.5f,   0.65f, 0.8f,  1};
static const float ratios[] = {2, 3, 4, 6, 9, 14};

bool priors_fit(const prior_set *priors, box b) {
    return best_prior_overlap(priors, b) >= USUAL_MATCH_OVERLAP;
}

typedef struct search {
    const prior_set *start;
    const box *boxes;
    size_t count;
    prior_map *maps; /* a finer one, which has no priors until it gets a size, then the start's */
    /* The best change of this round. */
    size_t fitting, changed;
    prior_map change;
} search;

static bool lay_out(arena *a, const search *s, prior_set *priors) {
    const prior_set *start = s->start;
    size_t unused = s->maps[0].size_count == 0;
    return priors_lay_out(a, s->maps + unused, start->map_count + 1 - unused, start->width,
                          start->height, priors);
}

/* The map that comes before the first in a body that halves its input again and again. It has no
 * cells where that would be too near the input to know much, or the body is of another kind. */
static prior_map finer_map(const prior_set *priors) {
    const prior_map *first = &priors->maps[0];
    for (int64_t step = LEAST_STEP; step < priors->width; step *= 2)
        if (ceil_div(priors->width, 2 * step) == first->columns &&
            ceil_div(priors->height, 2 * step) == first->rows)
            return (prior_map){.rows = (int)ceil_div(priors->height, step),
                               .columns = (int)ceil_div(priors->width, step)};
    return (prior_map){0};
}

/* Of equals the last wins, which is on the coarsest map and so adds the fewest priors. */
static bool try_map(search *s, size_t index, prior_map changed) {
    prior_map before = s->maps[index];
    arena scratch = {0};
    prior_set priors;
    s->maps[index] = changed;
    bool is_laid_out = lay_out(&scratch, s, &priors);
    s->maps[index] = before;
    size_t fitting = 0;
    for (size_t i = 0; is_laid_out && i < s->count; i++)
        fitting += priors_fit(&priors, s->boxes[i]);
    arena_free(&scratch);
    if (fitting < s->fitting) return is_laid_out;
    s->fitting = fitting;
    s->changed = index;
    s->change = changed;
    return is_laid_out;
}

static bool try_additions(search *s, size_t index) {
    const prior_map map = s->maps[index];
    float side = (float)min_i64(s->start->width, s->start->height);
    for (size_t i = 0; i < COUNT(sizes) && map.size_count < MOST_PRIOR_SIZES; i++) {
        prior_map changed = map;
        changed.min_sizes[map.size_count] = sizes[i] * side;
        changed.max_sizes[map.size_count] = map.max_sizes[0] > 0 ? 2 * sizes[i] * side : 0;
        changed.size_count++;
        if (!try_map(s, index, changed)) return false;
    }
    for (size_t i = 0; i < COUNT(ratios) && map.ratio_count < MOST_PRIOR_RATIOS; i++) {
        prior_map changed = map;
        changed.ratios[changed.ratio_count++] = ratios[i];
        if (!try_map(s, index, changed)) return false;
    }
    return true;
}

bool priors_extend(arena *a, const prior_set *priors, const box *boxes, size_t count,
                   prior_set *extended) {
    search s = {priors, boxes, count, .maps = ARENA_NEW(a, prior_map, priors->map_count + 1)};
    if (!s.maps) return false;
    s.maps[0] = finer_map(priors);
    memcpy(s.maps + 1, priors->maps, priors->map_count * sizeof(prior_map));
    for (size_t i = 0; i < count; i++) s.fitting += priors_fit(priors, boxes[i]);
    for (int added = 0; added < MOST_ADDITIONS; added++) {
        size_t before = s.fitting;
        for (size_t m = s.maps[0].rows > 0 ? 0 : 1; m <= priors->map_count; m++)
            if (!try_additions(&s, m)) return false;
        if (s.fitting == before || 10 * (s.fitting - before) < count) break;
        s.maps[s.changed] = s.change;
    }
    return lay_out(a, &s, extended);
}
