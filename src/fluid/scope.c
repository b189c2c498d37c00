#include "fluid/scope.h"

#include <stdlib.h>
#include <string.h>

/* While it has data, that is its value, whatever the store holds under its name. */
typedef struct variable {
    keel_array value; /* the offsets follow the data, in the same block */
} variable;

void cached_plan_destroy(cached_plan *c) {
    if (!c) return;
    executor_destroy(c->executor);
    plan_free(&c->plan);
    free(c->key);
    free(c);
}

void scope_destroy(keel_scope *s) {
    if (!s) return;
    for (size_t i = 0; i < CACHED_PLANS; i++) cached_plan_destroy(s->plans[i]);
    store_destroy(s->store);
    for (size_t i = 0; i < s->variables.count; i++) free(s->variables.items[i]->value.data);
    arena_free(&s->results);
    arena_free(&s->memory);
    free(s);
}

/* ---- Reading ---- */

bool scope_has(const keel_scope *s, const char *name) {
    return names_find(&s->by_name, name) != NULL;
}

keel_status scope_describe(const keel_scope *s, const char *name, keel_array *value,
                           keel_error *error) {
    const variable *v = names_find(&s->by_name, name);
    if (!v)
        return fail(error, KEEL_EINPUT,
                    "the scope has no variable \"%s\": run the startup program, or load it", name);
    *value = (keel_array){v->value.name, v->value.dtype, v->value.shape, .data = NULL};
    return KEEL_OK;
}

keel_status scope_read(keel_scope *s, const char *name, arena *memory, keel_array *value,
                       keel_error *error) {
    TRY(scope_describe(s, name, value, error));
    TRY(array_allocate(memory, value, error));
    const keel_array *held = &((const variable *)names_find(&s->by_name, name))->value;
    if (!held->data) return store_read(s->store, store_find(s->store, name), value->data, error);
    memcpy(value->data, held->data, array_bytes(held));
    value->offset_count = held->offset_count;
    value->offsets = arena_copy(memory, held->offsets, held->offset_count * sizeof(int64_t));
    return value->offsets ? KEEL_OK : fail_memory(error);
}

/* ---- The store ---- */

static keel_status bring_back(keel_scope *s, variable *v, keel_error *error) {
    if (v->value.data) return KEEL_OK;
    float *data = malloc(array_bytes(&v->value));
    if (!data) return fail_memory(error);
    keel_status status = store_read(s->store, store_find(s->store, v->value.name), data, error);
    if (status == KEEL_OK)
        v->value.data = data;
    else
        free(data);
    return status;
}

static keel_status close_store(keel_scope *s, keel_error *error) {
    for (size_t i = 0; i < s->variables.count; i++)
        TRY(bring_back(s, s->variables.items[i], error));
    for (size_t i = 0; i < CACHED_PLANS && s->plans[i]; i++) {
        executor_destroy(s->plans[i]->executor);
        s->plans[i]->executor = NULL;
    }
    s->steps = store_steps(s->store);
    store_destroy(s->store);
    s->store = NULL;
    return KEEL_OK;
}

static bool same_options(keel_store_options a, keel_store_options b) {
    return a.seed == b.seed && a.threads == b.threads && a.memory == b.memory &&
           strcmp(a.device, b.device) == 0;
}

keel_status scope_open_store(keel_scope *s, keel_store_options options, keel_error *error) {
    if (!options.device) options.device = "auto";
    if (s->store && same_options(options, s->opened_with)) return KEEL_OK;
    if (s->store) TRY(store_check_sound(s->store, error));
    if (s->store) TRY(close_store(s, error));
    options.device = arena_text(&s->memory, options.device);
    if (!options.device) return fail_memory(error);
    TRY(store_create(options, ENGINE_OWN, NULL, &s->store, error));
    store_restart_at(s->store, s->steps);
    s->opened_with = options;
    return KEEL_OK;
}

keel_status scope_check_state(const keel_scope *s, const char *name, keel_shape shape,
                              keel_error *error) {
    keel_array held;
    TRY(scope_describe(s, name, &held, error));
    if (held.dtype == KEEL_FLOAT32 && shape_equal(held.shape, shape)) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s is %s %s in the scope, and the program needs float32 %s",
                name, dtype_name(held.dtype), show_shape(held.shape).text, show_shape(shape).text);
}

keel_status scope_send(keel_scope *s, const char *name, keel_error *error) {
    keel_array *held = &((variable *)names_find(&s->by_name, name))->value;
    if (!held->data) return KEEL_OK;
    TRY(store_write(s->store, store_find(s->store, name), held->data, error));
    free(held->data);
    *held = (keel_array){held->name, held->dtype, held->shape, .data = NULL};
    return KEEL_OK;
}

/* ---- Writing ---- */

static variable *variable_for(keel_scope *s, const char *name) {
    variable *v = names_find(&s->by_name, name);
    if (v) return v;
    v = ARENA_NEW(&s->memory, variable, 1);
    if (!v) return NULL;
    v->value.name = arena_text(&s->memory, name);
    return names_put(&s->memory, &s->by_name, v->value.name, v) &&
                   LIST_PUSH(&s->memory, &s->variables, v)
               ? v
               : NULL;
}

keel_status scope_write(keel_scope *s, const keel_array *value, keel_error *error) {
    const state_spec *spec = s->store ? store_find(s->store, value->name) : NULL;
    /* Writing weights is how a caller recovers from an update that overflowed. */
    if (spec) store_restart_at(s->store, store_steps(s->store));
    if (spec && !shape_equal(spec->shape, value->shape)) TRY(close_store(s, error));

    size_t bytes = array_bytes(value), offset_bytes = value->offset_count * sizeof(int64_t);
    size_t offsets_at = (size_t)round_up((int64_t)bytes + 1, sizeof(int64_t));
    char *block = malloc(offsets_at + offset_bytes);
    variable *v = block ? variable_for(s, value->name) : NULL;
    if (!v) {
        free(block);
        return fail_memory(error);
    }
    if (bytes > 0) memcpy(block, value->data, bytes);
    if (offset_bytes > 0) memcpy(block + offsets_at, value->offsets, offset_bytes);
    free(v->value.data);
    v->value = (keel_array){
        v->value.name,      value->dtype, value->shape, block, (const void *)(block + offsets_at),
        value->offset_count};
    return KEEL_OK;
}
