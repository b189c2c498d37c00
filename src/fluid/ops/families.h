/* The tables of ops, one for each file of this folder. */
#ifndef KEEL_FLUID_OPS_FAMILIES_H
#define KEEL_FLUID_OPS_FAMILIES_H

#include "fluid/builder.h"

extern const fluid_op activation_ops[], arithmetic_ops[], image_ops[], index_ops[], loss_ops[],
    metric_ops[], norm_ops[], product_ops[], reduction_ops[], shaping_ops[], source_ops[],
    update_ops[];

#endif
