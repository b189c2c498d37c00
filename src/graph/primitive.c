#include "graph/primitive.h"

#include <string.h>

expression *expression_of(primitive *p) {
    if (p->kernel == KERNEL_MAP) return &p->arguments.map.body;
    if (p->kernel == KERNEL_REDUCE) return &p->arguments.reduce.body;
    if (p->kernel == KERNEL_CONTRACT) return &p->arguments.contract.epilogue;
    return NULL;
}

#define OPCODE_ROW(name, arity, cheap) [name] = {arity, cheap},
static const struct {
    int arity;
    bool cheap;
} opcodes[] = {[OP_LOAD] = {0, true}, [OP_CONSTANT] = {0, true}, ARITHMETIC_OPCODES(OPCODE_ROW)};

int opcode_arity(opcode code) {
    return opcodes[code].arity;
}

bool has_cheap_terms(const expression *e) {
    for (int i = 0; i < e->term_count; i++)
        if (!opcodes[e->terms[i].code].cheap) return false;
    return true;
}

static bool same_term(const term *a, const term *b) {
    return a->code == b->code && memcmp(a->argument, b->argument, sizeof a->argument) == 0 &&
           a->constant == b->constant && !signbit(a->constant) == !signbit(b->constant);
}

int add_term(expression *e, term t) {
    for (int i = 0; i < opcode_arity(t.code); i++)
        if (t.argument[i] == NO_ROOM) return NO_ROOM;
    for (int i = 0; i < e->term_count; i++)
        if (same_term(&e->terms[i], &t)) return i;
    if (e->term_count == MAX_TERMS) return NO_ROOM;
    e->terms[e->term_count] = t;
    return e->term_count++;
}

static int slot_for(primitive *p, int value) {
    for (int slot = 0; slot < p->slot_count; slot++)
        if (p->values[slot] == value) return slot;
    if (p->slot_count == MAX_OPERANDS) return NO_ROOM;
    p->values[p->slot_count] = value;
    return p->slot_count++;
}

int add_load(primitive *p, view v, int value) {
    expression *e = expression_of(p);
    v.slot = v.kind == VIEW_POSITION ? 0 : slot_for(p, value);
    int index = 0;
    for (; index < e->load_count; index++) {
        const view *other = &e->loads[index];
        if (other->kind == v.kind && other->slot == v.slot && same_elements(other, &v)) break;
    }
    if (v.slot == NO_ROOM || index == MAX_LOADS) return NO_ROOM;
    if (index == e->load_count) e->loads[e->load_count++] = v;
    return add_term(e, (term){.code = OP_LOAD, .argument = {index}});
}

void set_space(expression *e, keel_shape shape) {
    int unused = SPACE_RANK - shape.rank;
    for (int axis = 0; axis < SPACE_RANK; axis++)
        e->dim[axis] = axis < unused ? 1 : (int)shape.dim[axis - unused];
}

view dense_view(keel_type type, keel_shape shape) {
    static const view_kind kinds[] = {
        [KEEL_F32] = VIEW_F32, [KEEL_I32] = VIEW_I32, [KEEL_U8] = VIEW_U8};
    view v = {.kind = kinds[type]};
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dim[axis] > 1)
            v.stride[SPACE_RANK - shape.rank + axis] = (int)shape_span(shape, axis + 1, shape.rank);
    return v;
}

static keel_shape space_shape(const expression *e) {
    keel_shape shape = {.rank = SPACE_RANK};
    for (int axis = 0; axis < SPACE_RANK; axis++) shape.dim[axis] = e->dim[axis];
    return shape;
}

view whole_view(const expression *e) {
    return dense_view(KEEL_F32, space_shape(e));
}

bool same_elements(const view *a, const view *b) {
    return a->start == b->start && memcmp(a->stride, b->stride, sizeof a->stride) == 0;
}

bool writes_densely(const primitive *map) {
    view whole = whole_view(&map->arguments.map.body);
    return same_elements(&whole, &map->arguments.map.output);
}

int64_t space_points(const expression *e) {
    return shape_elements(space_shape(e));
}
