/* The one GPU back end: a device on top of any driver. */
#ifndef KEEL_DEVICE_GPU_GPU_H
#define KEEL_DEVICE_GPU_GPU_H

#include "device/device.h"
#include "device/gpu/driver.h"

/* Opens `card`, which is at `index` in the driver's list. It is not yet proved: see device/proof.h.
 */
keel_status gpu_open(const gpu_driver *driver, int index, const gpu_card *card, device **d,
                     keel_error *error);

/* The device's `name` and `description`, without opening it. */
short_text gpu_name(const gpu_driver *driver, int index);
short_text gpu_description(const gpu_driver *driver, int index, const gpu_card *card);

#endif
