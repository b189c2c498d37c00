/* A device that wraps another and puts guard bytes around every buffer. A new buffer is full of
 * NaNs, so reading what was never written shows too. */
#ifndef KEEL_TESTS_FENCE_H
#define KEEL_TESTS_FENCE_H

#include "device/device.h"

/* Releasing a buffer ends the test if its guard bytes have changed. Closing the result closes
 * `inner` only if it `owns` that. */
device *fence_device(device *inner, bool owns);

#endif
