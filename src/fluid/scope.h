/* The inside of a scope. A variable starts on the host, as a startup program, a file or the caller
 * gave it, and moves into the store when a graph first needs it. So no device is touched, and no
 * layout chosen, before a program says how. */
#ifndef KEEL_FLUID_SCOPE_H
#define KEEL_FLUID_SCOPE_H

#include "fluid/names.h"
#include "fluid/plan.h"

/* Feeds of ever new shapes must not grow the process for ever. */
enum { CACHED_PLANS = 16 };

typedef struct cached_plan {
    char *key;
    fluid_plan plan;
    executor *executor; /* NULL until it runs on the store that is open */
} cached_plan;

struct keel_scope {
    arena memory;
    arena results; /* of the latest call */
    LIST(struct variable *) variables;
    name_table by_name;
    cached_plan *plans[CACHED_PLANS]; /* the most recently used first */
    keel_store *store;                /* NULL until a run needs it */
    keel_store_options opened_with;
    int64_t steps; /* while the store is closed */
    uint64_t runs;
};

void scope_destroy(keel_scope *s);
void cached_plan_destroy(cached_plan *c);

bool scope_has(const keel_scope *s, const char *name);
/* These two fail if there is no such variable. The first gives no data; the second, a copy. */
keel_status scope_describe(const keel_scope *s, const char *name, keel_array *value,
                           keel_error *error);
keel_status scope_read(keel_scope *s, const char *name, arena *memory, keel_array *value,
                       keel_error *error);
/* Takes a copy. If that changes the shape of a tensor of the store, the store is closed. */
keel_status scope_write(keel_scope *s, const keel_array *value, keel_error *error);

/* If the store is open with other options, its variables go back to the host first. */
keel_status scope_open_store(keel_scope *s, keel_store_options options, keel_error *error);
/* Fails unless the scope has a variable that can be this tensor of the store. */
keel_status scope_check_state(const keel_scope *s, const char *name, keel_shape shape,
                              keel_error *error);
/* Moves a variable that the store has declared into it, unless it is there. */
keel_status scope_send(keel_scope *s, const char *name, keel_error *error);

/* For keel_scope_save() and keel_scope_load(). `declared` may be NULL. */
keel_status scope_save(keel_scope *s, const char *const *names, size_t count, const char *path,
                       keel_error *error);
keel_status scope_load(keel_scope *s, const paddle_program *declared, const char *const *names,
                       size_t count, const char *path, keel_error *error);

#endif
