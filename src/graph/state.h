/* The description of a tensor that lives in a store. */
#ifndef KEEL_GRAPH_STATE_H
#define KEEL_GRAPH_STATE_H

#include "keel/graph.h"

typedef enum state_role {
    STATE_WEIGHT,    /* trained by its gradient */
    STATE_STATISTIC, /* a running average */
    STATE_SLOT,      /* an optimizer's memory, named like "fc1.weight/moment1" */
} state_role;

typedef enum state_layout {
    LAYOUT_PLAIN,  /* the same in files and on devices */
    LAYOUT_DENSE,  /* [out, in] in files; [in, out] on devices */
    LAYOUT_FILTER, /* [out, in, kh, kw] in files; [kh, kw, in, out] on devices */
} state_layout;

/* Always f32. */
typedef struct state_spec {
    const char *name;
    state_role role;
    state_layout layout;
    keel_shape shape; /* as in files */
    keel_init init;
} state_spec;

/* The shape that kernels see. */
keel_shape state_device_shape(const state_spec *spec);
int64_t state_bytes(const state_spec *spec);
/* Whether one tensor can serve both; the first to be declared decides how it starts. */
bool state_same_kind(const state_spec *a, const state_spec *b);
/* Where elements [first, first + count) of the device's layout are in a file's. */
void state_file_indices(const state_spec *spec, int64_t first, int64_t count, int32_t *indices);
/* The values that the elements at these indices of the file's layout start from. */
void state_initial_values(const state_spec *spec, uint64_t seed, const int32_t *indices,
                          int64_t count, float *values);

#endif
