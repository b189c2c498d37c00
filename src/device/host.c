#include "device/host.h"

#include <stdlib.h>
#include <string.h>

#include "base/pages.h"

keel_status host_allocate(device *d, int64_t bytes, device_buffer **buffer, keel_error *error) {
    *buffer = pages_allocate((size_t)bytes);
    if (*buffer) return KEEL_OK;
    return fail(error, KEEL_EMEMORY, "%s: there is no room for %s", d->name.text,
                show_bytes((uint64_t)bytes).text);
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

keel_status host_load(device *d, device_program *program, keel_error *error) {
    (void)d, (void)program, (void)error;
    return KEEL_OK;
}

void host_unload(device *d, device_program *program) {
    (void)d, (void)program;
}

keel_status host_wait(device *d, keel_error *error) {
    (void)d, (void)error;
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
