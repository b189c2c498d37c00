#include "device/host_memory.h"

#include <stdlib.h>
#include <string.h>

#include "base/pages.h"

device_buffer *host_allocate(device *d, int64_t bytes) {
    (void)d;
    return pages_allocate((size_t)bytes);
}

void host_release(device *d, device_buffer *buffer) {
    (void)d;
    free(buffer);
}

keel_status host_write(device *d, device_buffer *to, int64_t offset, const void *from,
                       int64_t bytes, keel_error *error) {
    (void)d, (void)error;
    memcpy((char *)to + offset, from, (size_t)bytes);
    return KEEL_OK;
}

keel_status host_read(device *d, device_buffer *from, int64_t offset, void *to, int64_t bytes,
                      keel_error *error) {
    (void)d, (void)error;
    memcpy(to, (const char *)from + offset, (size_t)bytes);
    return KEEL_OK;
}

operands host_operands(const launch *l, device_buffer *const *buffers) {
    operands p = {{0}};
    for (int slot = 0; slot < l->footprint.operand_count; slot++) {
        address at = l->operands[slot];
        p.at[slot] = (void *)((char *)buffers[at.buffer] + at.offset);
    }
    return p;
}
