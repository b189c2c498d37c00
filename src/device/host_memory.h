/* The memory calls of a device whose buffers are the host's own. */
#ifndef KEEL_DEVICE_HOST_MEMORY_H
#define KEEL_DEVICE_HOST_MEMORY_H

#include "device/device.h"

device_buffer *host_allocate(device *d, int64_t bytes);
void host_release(device *d, device_buffer *buffer);
keel_status host_write(device *d, device_buffer *to, int64_t offset, const void *from,
                       int64_t bytes, keel_error *error);
keel_status host_read(device *d, device_buffer *from, int64_t offset, void *to, int64_t bytes,
                      keel_error *error);

operands host_operands(const launch *l, device_buffer *const *buffers);

#endif
