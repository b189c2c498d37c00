/* In bf16, a contraction rounds both factors of each product, after any prologue. Sums are f32. */
#ifndef KEEL_KERNELS_PRECISION_H
#define KEEL_KERNELS_PRECISION_H

typedef enum precision_kind { PRECISION_FP32, PRECISION_BF16 } precision_kind;

#endif
