#include "boxes/coding.h"

#include "kernels/portable_math.h"

/* A box by its centre and size, across and then down. */
typedef struct extent {
    double centre[2], size[2];
} extent;

static extent extent_of(box b) {
    return (extent){.centre = {((double)b.xmin + b.xmax) / 2, ((double)b.ymin + b.ymax) / 2},
                    .size = {(double)b.xmax - b.xmin, (double)b.ymax - b.ymin}};
}

void box_encode(box prior, const float variances[BOX_OFFSETS], box b, float offsets[BOX_OFFSETS]) {
    extent from = extent_of(prior), to = extent_of(b);
    for (int axis = 0; axis < 2; axis++) {
        double move = (to.centre[axis] - from.centre[axis]) / from.size[axis];
        double growth = portable_log(to.size[axis] / from.size[axis]);
        offsets[axis] = (float)(move / variances[axis]);
        offsets[axis + 2] = (float)(growth / variances[axis + 2]);
    }
}

box box_decode(box prior, const float variances[BOX_OFFSETS], const float offsets[BOX_OFFSETS]) {
    extent from = extent_of(prior);
    float least[2], most[2];
    for (int axis = 0; axis < 2; axis++) {
        double move = (double)offsets[axis] * variances[axis];
        double growth = (double)offsets[axis + 2] * variances[axis + 2];
        double centre = from.centre[axis] + move * from.size[axis];
        double reach = portable_exp(growth) * from.size[axis] / 2;
        least[axis] = (float)(centre - reach);
        most[axis] = (float)(centre + reach);
    }
    return (box){least[0], least[1], most[0], most[1]};
}
