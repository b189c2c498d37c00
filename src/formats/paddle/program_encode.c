/* The messages borrow the program's texts and numbers. protobuf-c's fields are not const, but
 * packing only reads them. */
#include "formats/paddle/messages.h"

/* NULL when memory runs out. */
static void *new_message(arena *a, const ProtobufCMessageDescriptor *kind) {
    void *message = arena_array(a, 1, kind->sizeof_message);
    if (message) protobuf_c_message_init(kind, message);
    return message;
}

static PaddlePb__LodTensor *encode_tensor(arena *a, paddle_var *var) {
    PaddlePb__LodTensor *m = new_message(a, &paddle_pb__lod_tensor__descriptor);
    if (!m) return NULL;
    PaddlePb__Tensor tensor = shape_to_message(var->element, &var->shape);
    m->tensor = arena_copy(a, &tensor, sizeof tensor);
    m->has_lod_level = true;
    m->lod_level = var->lod_level;
    return m;
}

static PaddlePb__Var *encode_var(arena *a, paddle_var *var) {
    PaddlePb__Var *m = new_message(a, &paddle_pb__var__descriptor);
    PaddlePb__VarType *type = new_message(a, &paddle_pb__var_type__descriptor);
    if (!m || !type) return NULL;
    type->kind = (int32_t)var->kind;
    if (var->kind == PADDLE_LOD_TENSOR) type->lod_tensor = encode_tensor(a, var);
    m->name = (char *)var->name;
    m->type = type;
    m->has_persistable = m->persistable = var->persistable;
    m->has_need_check_feed = m->need_check_feed = var->need_check_feed;
    return m;
}

static int32_t *to_int32s(arena *a, const paddle_attr *attr, size_t *count) {
    int32_t *values = ARENA_NEW(a, int32_t, attr->count);
    for (size_t i = 0; values && i < attr->count; i++) values[i] = (int32_t)attr->ints[i];
    *count = attr->count;
    return values;
}

static float *to_floats(arena *a, const paddle_attr *attr, size_t *count) {
    float *values = ARENA_NEW(a, float, attr->count);
    for (size_t i = 0; values && i < attr->count; i++) values[i] = (float)attr->reals[i];
    *count = attr->count;
    return values;
}

static void *as_they_are(const void *values, const paddle_attr *attr, size_t *count) {
    *count = attr->count;
    return (void *)values;
}

static PaddlePb__Attr *encode_attr(arena *a, const paddle_attr *attr) {
    PaddlePb__Attr *m = new_message(a, &paddle_pb__attr__descriptor);
    if (!m) return NULL;
    m->name = (char *)attr->name;
    m->type = (int32_t)attr->type;
    m->has_one_int = attr->type == PADDLE_ATTR_INT;
    m->has_one_long = attr->type == PADDLE_ATTR_LONG;
    m->has_one_bool = attr->type == PADDLE_ATTR_BOOL;
    m->has_one_float = attr->type == PADDLE_ATTR_FLOAT;
    m->has_one_double = attr->type == PADDLE_ATTR_DOUBLE;
    switch (attr->type) {
    case PADDLE_ATTR_INT: m->one_int = (int32_t)attr->ints[0]; break;
    case PADDLE_ATTR_LONG: m->one_long = attr->ints[0]; break;
    case PADDLE_ATTR_BOOL: m->one_bool = attr->ints[0] != 0; break;
    case PADDLE_ATTR_FLOAT: m->one_float = (float)attr->reals[0]; break;
    case PADDLE_ATTR_DOUBLE: m->one_double = attr->reals[0]; break;
    case PADDLE_ATTR_STRING: m->one_string = (char *)attr->texts[0]; break;
    case PADDLE_ATTR_VAR: m->one_var = (char *)attr->texts[0]; break;
    case PADDLE_ATTR_INTS: m->ints = to_int32s(a, attr, &m->n_ints); break;
    case PADDLE_ATTR_BOOLS: m->bools = to_int32s(a, attr, &m->n_bools); break;
    case PADDLE_ATTR_FLOATS: m->floats = to_floats(a, attr, &m->n_floats); break;
    case PADDLE_ATTR_LONGS: m->longs = as_they_are(attr->ints, attr, &m->n_longs); break;
    case PADDLE_ATTR_DOUBLES: m->doubles = as_they_are(attr->reals, attr, &m->n_doubles); break;
    case PADDLE_ATTR_STRINGS: m->strings = as_they_are(attr->texts, attr, &m->n_strings); break;
    case PADDLE_ATTR_VARS: m->vars = as_they_are(attr->texts, attr, &m->n_vars); break;
    case PADDLE_ATTR_BLOCK:
    case PADDLE_ATTR_BLOCKS: break; /* see refuse_blocks() */
    }
    return m;
}

static PaddlePb__Slot **encode_slots(arena *a, const paddle_slots *slots, size_t *count) {
    PaddlePb__Slot **list = ARENA_NEW(a, PaddlePb__Slot *, slots->count);
    for (size_t i = 0; list && i < slots->count; i++) {
        list[i] = new_message(a, &paddle_pb__slot__descriptor);
        if (!list[i]) return NULL;
        list[i]->name = (char *)slots->items[i].name;
        list[i]->vars = (char **)slots->items[i].vars.items;
        list[i]->n_vars = slots->items[i].vars.count;
    }
    *count = slots->count;
    return list;
}

static PaddlePb__Op *encode_op(arena *a, const paddle_op *op) {
    PaddlePb__Op *m = new_message(a, &paddle_pb__op__descriptor);
    if (!m) return NULL;
    m->type = (char *)op->type;
    m->inputs = encode_slots(a, &op->inputs, &m->n_inputs);
    m->outputs = encode_slots(a, &op->outputs, &m->n_outputs);
    m->n_attrs = op->attrs.count;
    m->attrs = ARENA_NEW(a, PaddlePb__Attr *, m->n_attrs);
    for (size_t i = 0; m->attrs && i < m->n_attrs; i++)
        m->attrs[i] = encode_attr(a, &op->attrs.items[i]);
    return m;
}

static keel_status refuse_blocks(const paddle_op *op, keel_error *error) {
    for (size_t i = 0; i < op->attrs.count; i++) {
        paddle_attr_type type = op->attrs.items[i].type;
        if (type == PADDLE_ATTR_BLOCK || type == PADDLE_ATTR_BLOCKS)
            return fail(error, KEEL_EINPUT,
                        "the op %s runs a block of its own, and Keel saves only the main one",
                        op->type);
    }
    return KEEL_OK;
}

static void *pack(const paddle_program *p, arena *scratch, arena *a, size_t *size) {
    PaddlePb__Block block = PADDLE_PB__BLOCK__INIT;
    block.parent = -1;
    block.n_vars = p->vars.count;
    block.vars = ARENA_NEW(scratch, PaddlePb__Var *, block.n_vars);
    for (size_t i = 0; block.vars && i < block.n_vars; i++)
        block.vars[i] = encode_var(scratch, p->vars.items[i]);
    block.n_ops = p->ops.count;
    block.ops = ARENA_NEW(scratch, PaddlePb__Op *, block.n_ops);
    for (size_t i = 0; block.ops && i < block.n_ops; i++)
        block.ops[i] = encode_op(scratch, p->ops.items[i]);
    if (scratch->failed) return NULL;

    PaddlePb__Version version = PADDLE_PB__VERSION__INIT;
    version.has_number = true;
    version.number = p->version;
    PaddlePb__Program program = PADDLE_PB__PROGRAM__INIT;
    program.blocks = &(PaddlePb__Block *){&block};
    program.n_blocks = 1;
    program.version = &version;

    *size = paddle_pb__program__get_packed_size(&program);
    uint8_t *bytes = ARENA_NEW(a, uint8_t, *size);
    if (bytes) (void)paddle_pb__program__pack(&program, bytes);
    return bytes;
}

keel_status paddle_program_encode(const paddle_program *p, arena *a, void **bytes, size_t *size,
                                  keel_error *error) {
    if (p->memory.failed) return fail_memory(error);
    for (size_t i = 0; i < p->ops.count; i++) TRY(refuse_blocks(p->ops.items[i], error));
    arena scratch = {0};
    *bytes = pack(p, &scratch, a, size);
    arena_free(&scratch);
    return *bytes ? KEEL_OK : fail_memory(error);
}
