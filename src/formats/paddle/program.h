/* A Paddle program as plain data: variables, and ops with Paddle's own types, slots and attributes.
 * What the ops mean is for src/fluid to say. Only a program's main block is held. */
#ifndef KEEL_FORMATS_PADDLE_PROGRAM_H
#define KEEL_FORMATS_PADDLE_PROGRAM_H

#include <jansson.h>

#include "base/arena.h"
#include "base/error.h"
#include "keel/graph.h"

/* Paddle has one enumeration for the types of elements and the kinds of variables. The numbers are
 * those of its files, and of attributes such as `dtype`. */
typedef enum paddle_type {
    PADDLE_BOOL = 0,
    PADDLE_INT16 = 1,
    PADDLE_INT32 = 2,
    PADDLE_INT64 = 3,
    PADDLE_FP16 = 4,
    PADDLE_FP32 = 5,
    PADDLE_FP64 = 6,
    PADDLE_LOD_TENSOR = 7,
    PADDLE_FEED_MINIBATCH = 9,
    PADDLE_FETCH_LIST = 10,
    PADDLE_READER = 15,
    PADDLE_RAW = 17,
    PADDLE_UINT8 = 20,
    PADDLE_INT8 = 21,
    PADDLE_BF16 = 22,
} paddle_type;

/* As NumPy spells it, such as "float32"; a kind is like "lod_tensor". Never NULL. */
const char *paddle_type_name(paddle_type type);
bool paddle_type_from_name(const char *name, paddle_type *type);
/* In bytes; 0 unless it is a type of element. */
size_t paddle_type_size(paddle_type type);

typedef struct paddle_var {
    const char *name;
    paddle_type kind; /* PADDLE_LOD_TENSOR for all that has the next three */
    paddle_type element;
    keel_shape shape; /* in Paddle's order of axes; -1 is unknown */
    int lod_level;
    bool persistable;
    bool need_check_feed;
    bool stop_gradient; /* Paddle 1 does not save it, so it is in JSON only */
} paddle_var;

/* The numbers are those of Paddle's files. */
typedef enum paddle_attr_type {
    PADDLE_ATTR_INT = 0,
    PADDLE_ATTR_FLOAT = 1,
    PADDLE_ATTR_STRING = 2,
    PADDLE_ATTR_INTS = 3,
    PADDLE_ATTR_FLOATS = 4,
    PADDLE_ATTR_STRINGS = 5,
    PADDLE_ATTR_BOOL = 6,
    PADDLE_ATTR_BOOLS = 7,
    PADDLE_ATTR_BLOCK = 8,
    PADDLE_ATTR_LONG = 9,
    PADDLE_ATTR_BLOCKS = 10,
    PADDLE_ATTR_LONGS = 11,
    PADDLE_ATTR_DOUBLES = 12,
    PADDLE_ATTR_VAR = 13, /* the name of a variable that holds the value */
    PADDLE_ATTR_VARS = 14,
    PADDLE_ATTR_DOUBLE = 15,
} paddle_attr_type;

/* A single value is a list of one. A number of any type is in both `ints` and `reals`, so a reader
 * need not care whether the writer said 1 or 1.0. What a type lacks is NULL. */
typedef struct paddle_attr {
    const char *name;
    paddle_attr_type type;
    size_t count;
    const int64_t *ints; /* a real is cut towards zero, and saturates */
    const double *reals; /* a FLOAT keeps the precision that it came with until it is written */
    const char *const *texts;
} paddle_attr;

typedef struct paddle_slot {
    const char *name;        /* such as "X" */
    LIST(const char *) vars; /* may be empty */
} paddle_slot;

typedef LIST(paddle_slot) paddle_slots;

typedef struct paddle_op {
    const char *type;
    paddle_slots inputs, outputs;
    LIST(paddle_attr) attrs;
} paddle_op;

/* Start from {0}. Variables and ops never move, so pointers to them last as long as the program. */
typedef struct paddle_program {
    LIST(paddle_var *) vars;
    LIST(paddle_op *) ops; /* in the order in which they run */
    int64_t version;       /* of the Paddle that wrote it, like 1008005; 0 if unknown */

    arena memory;
    paddle_var **by_name; /* a hash table of `buckets` entries */
    size_t buckets;
} paddle_program;

void paddle_program_free(paddle_program *p);

/* ---- Building ----
 *
 * All that is passed in is copied. When memory runs out `p->memory.failed` is set, results are NULL
 * and a NULL op is accepted, so one check at the end will do. */

/* Replaces, in place, a variable of the same name. */
paddle_var *paddle_add_var(paddle_program *p, paddle_var var);
paddle_var *paddle_add_tensor(paddle_program *p, const char *name, paddle_type element,
                              keel_shape shape, bool persistable);
paddle_op *paddle_add_op(paddle_program *p, const char *type);
/* Append a variable to a slot, which is made if need be. A NULL `var` only makes the slot. */
void paddle_add_input(paddle_program *p, paddle_op *op, const char *slot, const char *var);
void paddle_add_output(paddle_program *p, paddle_op *op, const char *slot, const char *var);

/* Replaces an attribute of the same name. Of `ints` and `reals`, one is enough. */
void paddle_set_attr(paddle_program *p, paddle_op *op, paddle_attr attr);
void paddle_set_int(paddle_program *p, paddle_op *op, const char *name, int64_t value);
void paddle_set_bool(paddle_program *p, paddle_op *op, const char *name, bool value);
void paddle_set_float(paddle_program *p, paddle_op *op, const char *name, double value);
void paddle_set_string(paddle_program *p, paddle_op *op, const char *name, const char *value);
void paddle_set_ints(paddle_program *p, paddle_op *op, const char *name, const int64_t *values,
                     size_t count);

/* ---- Looking up; NULL for what is not there ---- */

paddle_var *paddle_find_var(const paddle_program *p, const char *name);
const paddle_slot *paddle_find_slot(const paddle_slots *slots, const char *name);
/* The name of a slot's first variable. */
const char *paddle_input(const paddle_op *op, const char *slot);
const char *paddle_output(const paddle_op *op, const char *slot);

const paddle_attr *paddle_find_attr(const paddle_op *op, const char *name);
/* An attribute's first value, or `otherwise` if it has none of that sort. */
int64_t paddle_int(const paddle_op *op, const char *name, int64_t otherwise);
bool paddle_bool(const paddle_op *op, const char *name, bool otherwise);
double paddle_real(const paddle_op *op, const char *name, double otherwise);
const char *paddle_string(const paddle_op *op, const char *name, const char *otherwise);
/* An attribute's numbers; `count` is 0 if it is absent or holds texts. */
paddle_attr paddle_numbers(const paddle_op *op, const char *name);

/* ---- The ProgramDesc message ---- */

/* Fills an empty program, which the caller frees whatever comes of it. Bad bytes are KEEL_EINPUT,
 * with a message that the caller should prefix with their source. Every variable that an op names
 * is declared. The attributes that only serve Paddle's debugging (op_callstack) are dropped. */
keel_status paddle_program_decode(paddle_program *p, const void *bytes, size_t size,
                                  keel_error *error);
/* Equal programs give equal bytes, which are in `a`. */
keel_status paddle_program_encode(const paddle_program *p, arena *a, void **bytes, size_t *size,
                                  keel_error *error);

/* ---- JSON ----
 *
 *   program   {"vars": [VAR...], "ops": [OP...]}
 *   VAR       {"name": "x", "dtype": "float32", "shape": [-1, 3], "lod_level": 0,
 *              "persistable": false, "need_check_feed": false, "stop_gradient": false,
 *              "kind": "lod_tensor"}
 *   OP        {"type": "relu", "inputs": {"X": ["x"]}, "outputs": {"Out": ["y"]}, "attrs": {...}}
 *
 * Only "name" and "type" are required: the defaults are those shown, and a shape of []. Other keys
 * are ignored. An attribute's type follows from its value: 1 is an INT (a LONG if it needs to be),
 * 1.0 a FLOAT, and [1, 2.0] FLOATS. Where that will not do, the type is spelled out, as in
 * {"floats": []}, {"longs": [1]} or {"float": "-inf"}. */

/* Adds to the program. A failure keeps the variables and ops that came before it. */
keel_status paddle_program_from_json(paddle_program *p, const json_t *json, keel_error *error);

/* A new reference; NULL when memory runs out. */
json_t *paddle_program_to_json(const paddle_program *p);

#endif
