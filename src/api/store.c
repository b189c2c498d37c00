#include "keel/store.h"

#include <inttypes.h>

#include "base/environment.h"
#include "graph/shape.h"
#include "run/store.h"

keel_status keel_store_create(keel_store_options options, keel_store **store, keel_error *error) {
    if (!store)
        return fail(error, KEEL_EINPUT, "keel_store_create: the place for the store is NULL");
    *store = NULL;
    RETURN_SHIELDED(store_create(options, ENGINE_OWN, NULL, store, error));
}

void keel_store_destroy(keel_store *store) {
    store_destroy(store);
}

static keel_status find_tensor(const keel_store *store, const char *name, const float *values,
                               size_t count, const state_spec **spec, keel_error *error) {
    if (!store || !name || !values)
        return fail(error, KEEL_EINPUT, "the store, the name or the values are NULL");
    *spec = store_find(store, name);
    if (!*spec)
        return fail(error, KEEL_EINPUT,
                    "the store has no tensor \"%s\"; keel_run_create() adds those of a graph",
                    name);
    int64_t elements = shape_elements((*spec)->shape);
    if (count == (uint64_t)elements) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s is %s, with %" PRId64 " elements, and the count is %zu",
                name, show_shape((*spec)->shape).text, elements, count);
}

keel_status keel_store_get(keel_store *store, const char *name, float *values, size_t count,
                           keel_error *error) {
    const state_spec *spec;
    TRY(find_tensor(store, name, values, count, &spec, error));
    RETURN_SHIELDED(store_read(store, spec, values, error));
}

keel_status keel_store_set(keel_store *store, const char *name, const float *values, size_t count,
                           keel_error *error) {
    const state_spec *spec;
    TRY(find_tensor(store, name, values, count, &spec, error));
    RETURN_SHIELDED(store_write(store, spec, values, error));
}

keel_status keel_store_fingerprint(keel_store *store, uint64_t *fingerprint, keel_error *error) {
    if (!store || !fingerprint)
        return fail(error, KEEL_EINPUT, "the store or the place for its fingerprint is NULL");
    RETURN_SHIELDED(store_fingerprint(store, fingerprint, error));
}
