/* The meaning of a prologue: see kernels/arguments.h. */
#ifndef KEEL_KERNELS_PROLOGUE_H
#define KEEL_KERNELS_PROLOGUE_H

#include "kernels/arguments.h"
#include "kernels/lane_math.h"

/* `x` holds `lanes` channels of one pixel, from `channel` on. */
INLINE lane apply_prologue(const prologue *first, const operands *p, lane x, int channel,
                           int lanes) {
    if (!first->present) return x;
    lane scale = lane_load(p->at[PROLOGUE_SCALE] + channel, lanes);
    lane shift = lane_load(p->at[PROLOGUE_SHIFT] + channel, lanes);
    return lane_clamp(lane_fma(x, scale, shift), first->low, first->high);
}

#endif
