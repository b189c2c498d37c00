/* The `ref` device: every kernel as plain loops, at one lane, on one thread. It is slow, and it
 * is what the other devices are compared with. */
#ifndef KEEL_DEVICE_REF_H
#define KEEL_DEVICE_REF_H

#include "device/device.h"

keel_status ref_open(device **d, keel_error *error);

#endif
