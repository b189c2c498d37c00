/* What the devices that run on the host share: its memory, and work that is done on return. */
#ifndef KEEL_DEVICE_HOST_H
#define KEEL_DEVICE_HOST_H

#include "device/device.h"

keel_status host_allocate(device *d, int64_t bytes, device_buffer **buffer, keel_error *error);
void host_release(device *d, device_buffer *buffer);
keel_status host_write(device *d, device_buffer *to, int64_t offset, const void *from,
                       int64_t bytes, keel_error *error);
keel_status host_read(device *d, device_buffer *from, int64_t offset, void *to, int64_t bytes,
                      keel_error *error);
keel_status host_load(device *d, device_program *program, keel_error *error);
void host_unload(device *d, device_program *program);
keel_status host_wait(device *d, keel_error *error);

/* Those, as the start of a device_calls. */
#define HOST_CALLS                                                                                 \
    .allocate = host_allocate, .release = host_release, .write = host_write, .read = host_read,    \
    .load = host_load, .unload = host_unload, .wait = host_wait

operands host_operands(const launch *l, device_buffer *const *buffers);

#endif
