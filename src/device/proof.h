/* Holding a device to the bits of `ref`. A driver's claims are not enough: a compiler may fuse a
 * multiplication, flush a subnormal or simply be wrong. */
#ifndef KEEL_DEVICE_PROOF_H
#define KEEL_DEVICE_PROOF_H

#include "device/device.h"

/* Runs one launch on `d` and on `ref`, over the same awkward numbers, and compares all operands
 * and the gaps between them. A difference is KEEL_EDEVICE, and also sets `inexact`. */
keel_status device_compare(device *d, kernel_id kernel, const kernel_arguments *arguments,
                           bool *inexact, keel_error *error);

/* Does so for a small launch of each kind. */
keel_status device_prove(device *d, bool *inexact, keel_error *error);
/* The part of that which shows the rounding to bf16, and the order within its pairs. */
keel_status device_prove_bf16(device *d, bool *inexact, keel_error *error);

#endif
