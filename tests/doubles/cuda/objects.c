#include "doubles/cuda/double.h"

static object **objects; /* by id; 0 is none */
static size_t object_count = 1, capacity;
static size_t oldest = 1; /* those before it are gone */

const char *object_kind_name(object_kind kind) {
    static const char *const names[] = {
        "device memory", "pinned memory", "stream", "event", "module", "graph", "executable graph"};
    return names[kind];
}

object *object_create(object_kind kind, CUcontext context) {
    if (object_count >= capacity) {
        capacity = 2 * capacity + 256;
        objects = allocated(realloc(objects, capacity * sizeof(object *)));
    }
    object *o = allocated(malloc(sizeof *o));
    *o = (object){.kind = kind, .id = object_count, .context = context};
    return objects[object_count++] = o;
}

object *object_find(object_id id) {
    return id >= oldest && id < object_count ? objects[id] : NULL;
}

object *object_get(object_id id, object_kind kind) {
    object *o = object_find(id);
    REQUIRE(o && o->kind == kind, "this %s does not exist", object_kind_name(kind));
    REQUIRE(o->context == current_context(), "this %s is another card's", object_kind_name(kind));
    return o;
}

object *memory_at(CUdeviceptr address, size_t bytes) {
    object *o = object_get(address >> ALLOCATION_SHIFT, MEMORY);
    size_t offset = (uint32_t)address;
    REQUIRE(bytes <= o->bytes && offset <= o->bytes - bytes,
            "%zu bytes at %zu are out of bounds of an allocation of %zu", bytes, offset, o->bytes);
    return o;
}

object *pinned_at(const void *address, size_t bytes) {
    for (object *o = object_next(NULL); o; o = object_next(o)) {
        uintptr_t offset = (uintptr_t)address - (uintptr_t)o->start;
        if (o->kind == PINNED && offset <= o->bytes && bytes <= o->bytes - offset)
            return object_get(o->id, PINNED);
    }
    COMPLAIN("%zu bytes of the host are not all pinned", bytes);
}

void object_destroy(object *o) {
    check_unused(o);
    if (o->kind == MEMORY) o->context->used_bytes -= o->bytes;
    objects[o->id] = NULL;
    while (oldest < object_count && !objects[oldest]) oldest++;
    tasks_free(o);
    ptx_free(&o->kernel);
    free(o->start);
    free(o);
}

object *object_next(const object *o) {
    for (size_t id = o ? o->id + 1 : oldest; id < object_count; id++)
        if (objects[id]) return objects[id];
    return NULL;
}
