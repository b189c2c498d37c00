/* Priors: the fixed boxes that a detector's outputs are offsets from. */
#ifndef KEEL_BOXES_PRIORS_H
#define KEEL_BOXES_PRIORS_H

#include "base/arena.h"
#include "boxes/box.h"

enum { MOST_PRIOR_SIZES = 8, MOST_PRIOR_RATIOS = 8, BOX_OFFSETS = 4 };

/* The priors of one feature map. For each min size m, a cell has a square of side m; then, for each
 * ratio r that is new, a box m * sqrt(r) wide and m / sqrt(r) high, and the same on its side; then
 * a square of side sqrt(m * max). Lengths are in pixels of the network's input. */
typedef struct prior_map {
    int rows, columns;
    size_t size_count, ratio_count;
    float min_sizes[MOST_PRIOR_SIZES];
    float max_sizes[MOST_PRIOR_SIZES]; /* 0 for no second square */
    float ratios[MOST_PRIOR_RATIOS];

    /* The other options of Fluid's prior_box. Zeros give the usual layout. */
    bool no_flip;         /* no box is laid on its side */
    bool squares_first;   /* the second square comes before the ratios */
    bool clipped;         /* to the picture */
    float step_x, step_y; /* between cells; 0 spreads them over the input */
    float shift;          /* of the centres from the middle of their cells, in steps */
} prior_map;

typedef struct prior_set {
    const box *boxes; /* by map, row, column, and place in the cell */
    size_t count;
    float variances[BOX_OFFSETS]; /* the units of the offsets: see coding.h */
    /* What they were laid out from. */
    const prior_map *maps;
    size_t map_count;
    int width, height;
} prior_set;

/* Does not depend on the rows and columns. */
size_t priors_per_cell(const prior_map *map);
/* For an input of that size, with variances of 0.1, 0.1, 0.2 and 0.2. False when memory runs out.
 */
bool priors_lay_out(arena *a, const prior_map *maps, size_t map_count, int width, int height,
                    prior_set *priors);

/* The overlap of a box with the prior that fits it best. It looks at the nearest cell of each map
 * alone, so it is quick, and exact unless the priors are clipped. */
float best_prior_overlap(const prior_set *priors, box b);

#endif
