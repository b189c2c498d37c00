/* The mask of a dropout layer. An item kernel; grid: samples, 1, elements / 4. */
#ifndef KEEL_KERNELS_DROPOUT_H
#define KEEL_KERNELS_DROPOUT_H

#include "kernels/arguments.h"
#include "kernels/philox.h"

INLINE void dropout_kernel(const dropout_arguments *a, const operands *p, work_item at) {
    GLOBAL const step_control *control = (GLOBAL const step_control *)p->at[1];
    philox_block counter = {{(uint32_t)at.channel, control->first_sample + (uint32_t)at.line,
                             control->step_low, control->step_high}};
    philox_block draws = philox(counter, a->key[0], a->key[1]);
    int first = at.channel * 4;
    for (int i = 0; i < min_int(4, a->elements - first); i++)
        p->at[0][at.line * a->elements + first + i] =
            a->kept * (float)(draws.word[i] >= a->threshold);
}

#endif
