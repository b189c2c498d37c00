#include "formats/paddle/program.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

static const struct {
    paddle_type type;
    const char *name;
    size_t size;
} types[] = {
    {PADDLE_BOOL, "bool", 1},
    {PADDLE_INT16, "int16", 2},
    {PADDLE_INT32, "int32", 4},
    {PADDLE_INT64, "int64", 8},
    {PADDLE_FP16, "float16", 2},
    {PADDLE_FP32, "float32", 4},
    {PADDLE_FP64, "float64", 8},
    {PADDLE_UINT8, "uint8", 1},
    {PADDLE_INT8, "int8", 1},
    {PADDLE_BF16, "bfloat16", 2},
    {PADDLE_LOD_TENSOR, "lod_tensor", 0},
    {PADDLE_FEED_MINIBATCH, "feed_minibatch", 0},
    {PADDLE_FETCH_LIST, "fetch_list", 0},
    {PADDLE_READER, "reader", 0},
    {PADDLE_RAW, "raw", 0},
};

const char *paddle_type_name(paddle_type type) {
    for (size_t i = 0; i < COUNT(types); i++)
        if (types[i].type == type) return types[i].name;
    return "unknown";
}

bool paddle_type_from_name(const char *name, paddle_type *type) {
    for (size_t i = 0; i < COUNT(types); i++) {
        if (strcmp(types[i].name, name) != 0) continue;
        *type = types[i].type;
        return true;
    }
    return false;
}

size_t paddle_type_size(paddle_type type) {
    for (size_t i = 0; i < COUNT(types); i++)
        if (types[i].type == type) return types[i].size;
    return 0;
}

void paddle_program_free(paddle_program *p) {
    arena_free(&p->memory);
    *p = (paddle_program){0};
}

/* ---- Variables ---- */

/* Where a name is in the table, or else where it would go. */
static paddle_var **bucket_of(const paddle_program *p, const char *name) {
    size_t at = XXH3_64bits(name, strlen(name)) % p->buckets;
    while (p->by_name[at] && strcmp(p->by_name[at]->name, name) != 0) at = (at + 1) % p->buckets;
    return &p->by_name[at];
}

/* Keeps the table at most half full. */
static bool make_room_for_var(paddle_program *p) {
    if (2 * p->vars.count < p->buckets) return true;
    size_t buckets = 4 * p->vars.count + 64;
    paddle_var **table = ARENA_NEW(&p->memory, paddle_var *, buckets);
    if (!table) return false;
    p->by_name = table;
    p->buckets = buckets;
    for (size_t i = 0; i < p->vars.count; i++)
        *bucket_of(p, p->vars.items[i]->name) = p->vars.items[i];
    return true;
}

paddle_var *paddle_find_var(const paddle_program *p, const char *name) {
    return name && p->buckets > 0 ? *bucket_of(p, name) : NULL;
}

paddle_var *paddle_add_var(paddle_program *p, paddle_var var) {
    paddle_var *kept = paddle_find_var(p, var.name);
    if (kept) {
        var.name = kept->name;
        *kept = var;
        return kept;
    }
    if (!var.name || !make_room_for_var(p)) return NULL;
    var.name = arena_text(&p->memory, var.name);
    kept = arena_copy(&p->memory, &var, sizeof var);
    if (!var.name || !kept || !LIST_PUSH(&p->memory, &p->vars, kept)) return NULL;
    *bucket_of(p, var.name) = kept;
    return kept;
}

paddle_var *paddle_add_tensor(paddle_program *p, const char *name, paddle_type element,
                              keel_shape shape, bool persistable) {
    return paddle_add_var(p, (paddle_var){.name = name,
                                          .kind = PADDLE_LOD_TENSOR,
                                          .element = element,
                                          .shape = shape,
                                          .persistable = persistable});
}

/* ---- Ops and their slots ---- */

paddle_op *paddle_add_op(paddle_program *p, const char *type) {
    paddle_op *op = ARENA_NEW(&p->memory, paddle_op, 1);
    if (!op) return NULL;
    op->type = arena_text(&p->memory, type);
    return op->type && LIST_PUSH(&p->memory, &p->ops, op) ? op : NULL;
}

static size_t slot_index(const paddle_slots *slots, const char *name) {
    size_t at = 0;
    while (at < slots->count && strcmp(slots->items[at].name, name) != 0) at++;
    return at;
}

static void add_to_slot(arena *a, paddle_slots *slots, const char *name, const char *var) {
    size_t at = slot_index(slots, name);
    if (at == slots->count) {
        paddle_slot slot = {.name = arena_text(a, name)};
        if (!slot.name || !LIST_PUSH(a, slots, slot)) return;
    }
    const char *copy = var ? arena_text(a, var) : NULL;
    if (copy) (void)LIST_PUSH(a, &slots->items[at].vars, copy);
}

void paddle_add_input(paddle_program *p, paddle_op *op, const char *slot, const char *var) {
    if (op) add_to_slot(&p->memory, &op->inputs, slot, var);
}

void paddle_add_output(paddle_program *p, paddle_op *op, const char *slot, const char *var) {
    if (op) add_to_slot(&p->memory, &op->outputs, slot, var);
}

const paddle_slot *paddle_find_slot(const paddle_slots *slots, const char *name) {
    size_t at = slot_index(slots, name);
    return at < slots->count ? &slots->items[at] : NULL;
}

static const char *first_var(const paddle_slots *slots, const char *name) {
    const paddle_slot *slot = paddle_find_slot(slots, name);
    return slot && slot->vars.count > 0 ? slot->vars.items[0] : NULL;
}

const char *paddle_input(const paddle_op *op, const char *slot) {
    return first_var(&op->inputs, slot);
}

const char *paddle_output(const paddle_op *op, const char *slot) {
    return first_var(&op->outputs, slot);
}

/* ---- Attributes ---- */

static int64_t saturate(double x) {
    if (isnan(x)) return 0;
    if (x >= 0x1p63) return INT64_MAX;
    return x <= -0x1p63 ? INT64_MIN : (int64_t)x;
}

static void own_numbers(arena *a, paddle_attr *attr) {
    int64_t *ints = ARENA_NEW(a, int64_t, attr->count);
    double *reals = ARENA_NEW(a, double, attr->count);
    for (size_t i = 0; ints && reals && i < attr->count; i++) {
        ints[i] = attr->ints ? attr->ints[i] : saturate(attr->reals[i]);
        reals[i] = attr->reals ? attr->reals[i] : (double)ints[i];
    }
    *attr = (paddle_attr){attr->name, attr->type, attr->count, .ints = ints, .reals = reals};
}

static void own_texts(arena *a, paddle_attr *attr) {
    const char **texts = ARENA_NEW(a, const char *, attr->count);
    for (size_t i = 0; texts && i < attr->count; i++) texts[i] = arena_text(a, attr->texts[i]);
    *attr = (paddle_attr){attr->name, attr->type, attr->count, .texts = texts};
}

static bool holds_texts(paddle_attr_type type) {
    return type == PADDLE_ATTR_STRING || type == PADDLE_ATTR_STRINGS || type == PADDLE_ATTR_VAR ||
           type == PADDLE_ATTR_VARS;
}

static size_t attr_index(const paddle_op *op, const char *name) {
    size_t at = 0;
    while (at < op->attrs.count && strcmp(op->attrs.items[at].name, name) != 0) at++;
    return at;
}

void paddle_set_attr(paddle_program *p, paddle_op *op, paddle_attr attr) {
    if (!op) return;
    size_t at = attr_index(op, attr.name);
    attr.name = arena_text(&p->memory, attr.name);
    (holds_texts(attr.type) ? own_texts : own_numbers)(&p->memory, &attr);
    if (p->memory.failed) return;
    if (at < op->attrs.count)
        op->attrs.items[at] = attr;
    else
        (void)LIST_PUSH(&p->memory, &op->attrs, attr);
}

void paddle_set_int(paddle_program *p, paddle_op *op, const char *name, int64_t value) {
    paddle_attr_type type = value == (int32_t)value ? PADDLE_ATTR_INT : PADDLE_ATTR_LONG;
    paddle_set_attr(p, op, (paddle_attr){name, type, 1, .ints = &value});
}

void paddle_set_bool(paddle_program *p, paddle_op *op, const char *name, bool value) {
    paddle_set_attr(p, op, (paddle_attr){name, PADDLE_ATTR_BOOL, 1, .ints = &(int64_t){value}});
}

void paddle_set_float(paddle_program *p, paddle_op *op, const char *name, double value) {
    paddle_set_attr(p, op, (paddle_attr){name, PADDLE_ATTR_FLOAT, 1, .reals = &value});
}

void paddle_set_string(paddle_program *p, paddle_op *op, const char *name, const char *value) {
    paddle_set_attr(p, op, (paddle_attr){name, PADDLE_ATTR_STRING, 1, .texts = &value});
}

void paddle_set_ints(paddle_program *p, paddle_op *op, const char *name, const int64_t *values,
                     size_t count) {
    paddle_attr attr = {name, PADDLE_ATTR_INTS, count, .ints = values};
    for (size_t i = 0; i < count; i++)
        if (values[i] != (int32_t)values[i]) attr.type = PADDLE_ATTR_LONGS;
    paddle_set_attr(p, op, attr);
}

const paddle_attr *paddle_find_attr(const paddle_op *op, const char *name) {
    size_t at = attr_index(op, name);
    return at < op->attrs.count ? &op->attrs.items[at] : NULL;
}

paddle_attr paddle_numbers(const paddle_op *op, const char *name) {
    const paddle_attr *attr = paddle_find_attr(op, name);
    return attr && attr->ints ? *attr : (paddle_attr){.name = name};
}

int64_t paddle_int(const paddle_op *op, const char *name, int64_t otherwise) {
    paddle_attr attr = paddle_numbers(op, name);
    return attr.count > 0 ? attr.ints[0] : otherwise;
}

bool paddle_bool(const paddle_op *op, const char *name, bool otherwise) {
    return paddle_int(op, name, otherwise) != 0;
}

double paddle_real(const paddle_op *op, const char *name, double otherwise) {
    paddle_attr attr = paddle_numbers(op, name);
    return attr.count > 0 ? attr.reals[0] : otherwise;
}

const char *paddle_string(const paddle_op *op, const char *name, const char *otherwise) {
    const paddle_attr *attr = paddle_find_attr(op, name);
    return attr && attr->texts && attr->count > 0 ? attr->texts[0] : otherwise;
}
