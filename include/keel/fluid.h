/* Programs of PaddlePaddle Fluid: variables, and ops with Paddle's types, slots and attributes.
 *
 * A program is a description, and never changes. A scope holds the persistable variables by name,
 * and runs programs. Shapes and layouts are Paddle's, so images are [N, C, H, W]. As JSON:
 *
 *   {"vars": [{"name": "x", "dtype": "float32", "shape": [-1, 13], "lod_level": 0,
 *              "persistable": false, "stop_gradient": true}, ...],
 *    "ops": [{"type": "mul", "inputs": {"X": ["x"], "Y": ["fc_0.w_0"]},
 *             "outputs": {"Out": ["fc_0.tmp_0"]}, "attrs": {"x_num_col_dims": 1}}, ...]}
 *
 * Only a variable's name is required, and an attribute that is left out has Paddle's default.
 * docs/c-api.md lists the ops. Three things differ from Paddle:
 *
 * - There are no backward ops. The ops sgd, momentum, adagrad, adam, adamax and rmsprop, one for
 *   each trained parameter, take the slot "Loss" in place of "Grad", and these attributes besides
 *   their own: rate_factor, l1_decay, l2_decay, clip_min, clip_max, clip_norm, clip_global_norm.
 * - There is one block. A choice between scalars is made with the op "where".
 * - The attribute "origin" is text, such as a script's line, that an op's errors quote. */
#ifndef KEEL_FLUID_H
#define KEEL_FLUID_H

#include "keel/graph.h"
#include "keel/store.h"

typedef struct keel_program keel_program;
typedef struct keel_scope keel_scope;

/* The numbers are Paddle's. */
typedef enum keel_dtype {
    KEEL_BOOL = 0,
    KEEL_INT32 = 2,
    KEEL_INT64 = 3,
    KEEL_FLOAT32 = 5,
    KEEL_FLOAT64 = 6,
    KEEL_UINT8 = 20,
} keel_dtype;

/* A variable's value, in row-major order. If it is ragged, sample i has the rows from offsets[i]
 * up to offsets[i + 1]: Paddle's LoD, of one level. */
typedef struct keel_array {
    const char *name;
    keel_dtype dtype;
    keel_shape shape;
    void *data;
    const int64_t *offsets;
    size_t offset_count; /* 0 unless it is ragged */
} keel_array;

/* ---- Programs. Release JSON that comes back with keel_free(). ---- */

KEEL_API keel_status keel_program_create(const char *json, keel_program **program,
                                         keel_error *error);
/* At any time: a scope keeps what it needs. */
KEEL_API void keel_program_destroy(keel_program *program);
KEEL_API keel_status keel_program_describe(const keel_program *program, char **json,
                                           keel_error *error);
/* Checks every op, and gives what they write: {"fc_0.tmp_0": {"dtype": "float32", "shape":
 * [-1, 1], "lod_level": 0}, ...}. To check one layer, make a program of its op and the variables
 * that it reads. Where a variable gives a size, add the ops that compute it. */
KEEL_API keel_status keel_program_infer(const keel_program *program, char **json,
                                        keel_error *error);
/* Paddle's __model__ and .pdmodel files. Their feed and fetch ops are ops like any other here, and
 * a run skips them. */
KEEL_API keel_status keel_program_load(const char *path, keel_program **program, keel_error *error);
KEEL_API keel_status keel_program_save(const keel_program *program, const char *path,
                                       keel_error *error);

/* ---- Scopes. What a call gives back lasts until the next call on that scope. ---- */

/* The devices are opened by the first run that needs them. */
KEEL_API keel_status keel_scope_create(keel_scope **scope, keel_error *error);
KEEL_API void keel_scope_destroy(keel_scope *scope);

/* Fails with KEEL_EINPUT if the scope has no such variable. With NULL for `value`, it only asks. */
KEEL_API keel_status keel_scope_get(keel_scope *scope, const char *name, keel_array *value,
                                    keel_error *error);
/* Copies the value in, whatever the variable was before. */
KEEL_API keel_status keel_scope_set(keel_scope *scope, keel_array value, keel_error *error);

/* One file of Paddle's tensor records, in the order of `names`. Loading checks each against the
 * variable that `program` declares, unless that is NULL, and on failure changes nothing. */
KEEL_API keel_status keel_scope_save(keel_scope *scope, const char *const *names, size_t count,
                                     const char *path, keel_error *error);
KEEL_API keel_status keel_scope_load(keel_scope *scope, const keel_program *program,
                                     const char *const *names, size_t count, const char *path,
                                     keel_error *error);

typedef struct keel_scope_options {
    /* The variables follow if these change. The seed keys initialisers and dropout, along with an
     * op's own attribute "seed" and its output's name. */
    keel_store_options store;
    /* The most samples in a group; default: the whole feed. With several groups, a variable that
     * has no batch axis is the mean of theirs, weighted by samples. */
    int64_t group;
    /* A fetch with no batch axis is repeated so often along its first, and a score's counts are
     * shared out; default 1. */
    int places;
} keel_scope_options;

/* Runs the ops that the fetches and the persistable variables depend on, then the update if the
 * program has one. Feeds are converted to the types that the program declares. Set the name of
 * each fetch, and the call fills in the rest. Any variable can be fetched, and so can "NAME@GRAD"
 * of a trained parameter. If a loss or a gradient is not finite, no variable changes. */
KEEL_API keel_status keel_scope_run(keel_scope *scope, const keel_program *program,
                                    keel_scope_options options, const keel_array *feeds,
                                    size_t feed_count, keel_array *fetches, size_t fetch_count,
                                    keel_error *error);

#endif
