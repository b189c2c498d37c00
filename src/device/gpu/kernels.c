/* A kernel is looked for among those loaded, then in the cache on disk, and only then compiled. */
#include <string.h>

#include "base/cache.h"
#include "device/gpu/source.h"
#include "device/gpu/state.h"

static keel_status load_binary(gpu *g, const strbuf *binary, gpu_kernel **kernel,
                               keel_error *error) {
    if (binary->failed) return fail_memory(error);
    return g->driver->load(g->context, strbuf_text(binary), binary->length, kernel, error);
}

static keel_status obtain(gpu *g, const char *key, const char *source, strbuf *binary,
                          gpu_kernel **kernel, keel_error *error) {
    /* A driver may refuse what another build of it wrote. */
    if (cache_read(key, binary) && load_binary(g, binary, kernel, NULL) == KEEL_OK) return KEEL_OK;
    strbuf_clear(binary);
    TRY(g->driver->compile(g->context, source, binary, error));
    TRY(load_binary(g, binary, kernel, error));
    cache_write(key, binary);
    return KEEL_OK;
}

static keel_status build(gpu *g, const char *text, gpu_kernel **kernel, keel_error *error) {
    strbuf key = {0}, binary = {0};
    strbuf_format(&key, "%s\n", g->toolchain);
    size_t source_start = key.length;
    source_assemble(&key, g->driver->preamble, text);
    keel_status status = key.failed
                             ? fail_memory(error)
                             : obtain(g, key.data, key.data + source_start, &binary, kernel, error);
    strbuf_free(&key);
    strbuf_free(&binary);
    return status;
}

keel_status kernels_find(gpu *g, const char *text, gpu_kernel **kernel, keel_error *error) {
    for (size_t i = 0; i < g->kernels.count; i++) {
        *kernel = g->kernels.items[i].kernel;
        if (strcmp(g->kernels.items[i].text, text) == 0) return KEEL_OK;
    }
    TRY(build(g, text, kernel, error));
    known_kernel known = {arena_text(&g->memory, text), *kernel};
    if (known.text && LIST_PUSH(&g->memory, &g->kernels, known)) return KEEL_OK;
    g->driver->unload(g->context, *kernel);
    return fail_memory(error);
}

void kernels_close(gpu *g) {
    for (size_t i = 0; i < g->kernels.count; i++)
        g->driver->unload(g->context, g->kernels.items[i].kernel);
}
