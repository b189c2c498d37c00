#include "device/gpu/gpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "device/gpu/state.h"

static void free_buffer(gpu *g, gpu_buffer *b) {
    if (b->written) g->driver->destroy_event(g->context, b->written);
    if (b->memory) g->driver->release(g->context, b->memory);
    free(b);
}

static keel_status allocate(device *d, int64_t bytes, device_buffer **buffer, keel_error *error) {
    gpu *g = (gpu *)d;
    *buffer = NULL;
    TRY(timeline_check(g, error));
    gpu_buffer *b = calloc(1, sizeof *b);
    if (!b) return fail_memory(error);
    keel_status status =
        g->driver->allocate(g->context, (size_t)max_i64(bytes, 1), &b->memory, error);
    if (status == KEEL_OK) status = g->driver->create_event(g->context, &b->written, error);
    if (status == KEEL_OK) {
        *buffer = (device_buffer *)b;
        return KEEL_OK;
    }
    free_buffer(g, b);
    char doing[64];
    (void)snprintf(doing, sizeof doing, "%s %.20s",
                   status == KEEL_EMEMORY ? "there is no room for" : "allocating",
                   show_bytes((uint64_t)bytes).text);
    return timeline_explain(g, status, doing, error);
}

static void release(device *d, device_buffer *buffer) {
    gpu *g = (gpu *)d;
    if (!buffer) return;
    (void)timeline_drain(g, NULL);
    programs_forget(g, buffer);
    free_buffer(g, (gpu_buffer *)buffer);
}

static int64_t working_bytes(const device *d, const launch *l) {
    (void)d, (void)l;
    return 0;
}

static keel_status wait_for_all(device *d, keel_error *error) {
    return timeline_drain((gpu *)d, error);
}

static void close_device(device *d) {
    gpu *g = (gpu *)d;
    if (g->time.idle) (void)timeline_drain(g, NULL);
    kernels_close(g);
    staging_close(g);
    timeline_close(g);
    if (g->context) g->driver->close(g->context);
    arena_free(&g->memory);
    free(g);
}

static keel_status start(gpu *g, int index, const gpu_card *card, keel_error *error) {
    gpu_opened opened = {0};
    TRY(g->driver->open(index, &opened, error));
    g->context = opened.context;
    g->base.free_bytes = opened.free_bytes;
    g->toolchain =
        arena_format(&g->memory, "%s\n%s\n%s", g->driver->name, card->model.text, opened.toolchain);
    if (!g->toolchain) return fail_memory(error);
    TRY(timeline_open(g, error));
    return staging_open(g, card->total_bytes, error);
}

short_text gpu_name(const gpu_driver *driver, int index) {
    short_text name;
    (void)snprintf(name.text, sizeof name.text, "%s:%d", driver->name, index);
    return name;
}

short_text gpu_description(const gpu_driver *driver, int index, const gpu_card *card) {
    short_text description;
    (void)snprintf(description.text, sizeof description.text, "%.24s (%.128s)",
                   gpu_name(driver, index).text, card->model.text);
    return description;
}

keel_status gpu_open(const gpu_driver *driver, int index, const gpu_card *card, device **d,
                     keel_error *error) {
    static const device_calls calls = {
        .allocate = allocate,
        .release = release,
        .write = gpu_write,
        .read = gpu_read,
        .working_bytes = working_bytes,
        .load = gpu_load,
        .unload = gpu_unload,
        .run = gpu_run,
        .wait = wait_for_all,
        .close = close_device,
    };
    gpu *g = calloc(1, sizeof *g);
    if (!g) return fail_memory(error);
    g->driver = driver;
    g->base = (device){.calls = &calls,
                       .name = gpu_name(driver, index),
                       .description = gpu_description(driver, index, card),
                       .has_own_memory = card->has_own_memory};
    keel_status status = start(g, index, card, error);
    *d = status == KEEL_OK ? &g->base : NULL;
    if (status == KEEL_OK) return KEEL_OK;
    (void)timeline_explain(g, status, "opening the device", error);
    close_device(&g->base);
    return status;
}
