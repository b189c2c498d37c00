#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "formats/paddle/messages.h"
#include "formats/paddle/tensor.h"

/* An op's slots and attributes are searched one by one. Paddle's largest op has a few dozen. */
enum { MOST_OP_PARTS = 256 };

/* Stands in a slot for a variable that is not there. */
#define NO_VAR "@EMPTY@"

/* Names go into messages and into JSON as they are. */
static keel_status check_name(const char *name, keel_error *error) {
    bool plain = *name && text_is_utf8(name, strlen(name));
    for (const char *at = name; plain && *at; at++) plain = (unsigned char)*at >= ' ';
    if (plain) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "'%s' cannot be a name", show_text(name).text);
}

/* ---- Variables ---- */

static keel_status decode_var(paddle_program *p, const PaddlePb__Var *from, keel_error *error) {
    TRY(check_name(from->name, error));
    short_text name = show_text(from->name);
    if (paddle_find_var(p, from->name))
        return fail(error, KEEL_EINPUT, "the variable %s is declared twice", name.text);
    paddle_var var = {.name = from->name,
                      .kind = (paddle_type)from->type->kind,
                      .element = PADDLE_FP32,
                      .persistable = from->persistable,
                      .need_check_feed = from->need_check_feed};
    const PaddlePb__LodTensor *tensor = from->type->lod_tensor;
    if (var.kind == PADDLE_LOD_TENSOR && tensor) {
        var.element = (paddle_type)tensor->tensor->element;
        var.lod_level = tensor->lod_level;
        if (var.lod_level < 0 || var.lod_level > PADDLE_MAX_LOD_LEVELS)
            return fail(error, KEEL_EINPUT, "the variable %s has %d levels of LoD", name.text,
                        var.lod_level);
        if (shape_from_message(tensor->tensor, &var.shape, error) != KEEL_OK) {
            error_prepend(error, "the variable %s ", name.text);
            return KEEL_EINPUT;
        }
    }
    return paddle_add_var(p, var) ? KEEL_OK : fail_memory(error);
}

/* ---- Attributes ---- */

static paddle_attr from_int32s(arena *a, const int32_t *values, size_t count) {
    int64_t *ints = ARENA_NEW(a, int64_t, count);
    for (size_t i = 0; ints && i < count; i++) ints[i] = values[i];
    return (paddle_attr){.count = count, .ints = ints};
}

static paddle_attr from_floats(arena *a, const float *values, size_t count) {
    double *reals = ARENA_NEW(a, double, count);
    for (size_t i = 0; reals && i < count; i++) reals[i] = values[i];
    return (paddle_attr){.count = count, .reals = reals};
}

static paddle_attr from_scalars(arena *a, PaddlePb__Scalar *const *values, size_t count) {
    double *reals = ARENA_NEW(a, double, count);
    for (size_t i = 0; reals && i < count; i++) {
        const PaddlePb__Scalar *s = values[i];
        reals[i] = s->has_real ? s->real : (double)(s->has_whole ? s->whole : s->truth);
    }
    return (paddle_attr){.count = count, .reals = reals};
}

static paddle_attr from_texts(char *const *values, size_t count) {
    return (paddle_attr){.count = count, .texts = (const char *const *)values};
}

/* Paddle 2 has numbers that carry their own type. They become doubles. */
enum { ATTR_SCALAR = 16, ATTR_SCALARS = 17 };

static paddle_attr values_of(arena *a, const PaddlePb__Attr *m) {
    static char *const no_text[] = {""};
    switch (m->type) {
    case PADDLE_ATTR_INT: return from_int32s(a, &m->one_int, 1);
    case PADDLE_ATTR_INTS: return from_int32s(a, m->ints, m->n_ints);
    case PADDLE_ATTR_BOOL: return from_int32s(a, &m->one_bool, 1);
    case PADDLE_ATTR_BOOLS: return from_int32s(a, m->bools, m->n_bools);
    case PADDLE_ATTR_BLOCK: return from_int32s(a, &m->one_block, 1);
    case PADDLE_ATTR_BLOCKS: return from_int32s(a, m->blocks, m->n_blocks);
    case PADDLE_ATTR_LONG: return (paddle_attr){.count = 1, .ints = &m->one_long};
    case PADDLE_ATTR_LONGS: return (paddle_attr){.count = m->n_longs, .ints = m->longs};
    case PADDLE_ATTR_FLOAT: return from_floats(a, &m->one_float, 1);
    case PADDLE_ATTR_FLOATS: return from_floats(a, m->floats, m->n_floats);
    case PADDLE_ATTR_DOUBLE: return (paddle_attr){.count = 1, .reals = &m->one_double};
    case PADDLE_ATTR_DOUBLES: return (paddle_attr){.count = m->n_doubles, .reals = m->doubles};
    case PADDLE_ATTR_STRING: return from_texts(m->one_string ? &m->one_string : no_text, 1);
    case PADDLE_ATTR_STRINGS: return from_texts(m->strings, m->n_strings);
    case PADDLE_ATTR_VAR: return from_texts(m->one_var ? &m->one_var : no_text, 1);
    case PADDLE_ATTR_VARS: return from_texts(m->vars, m->n_vars);
    case ATTR_SCALAR: return from_scalars(a, &m->one_scalar, m->one_scalar != NULL);
    default: return from_scalars(a, m->scalars, m->n_scalars);
    }
}

static keel_status decode_attr(paddle_program *p, arena *scratch, paddle_op *op,
                               const PaddlePb__Attr *from, keel_error *error) {
    if (strcmp(from->name, "op_callstack") == 0) return KEEL_OK;
    TRY(check_name(from->name, error));
    if (from->type < 0 || from->type > ATTR_SCALARS)
        return fail(error, KEEL_EINPUT, "the attribute %s has the unknown type %" PRId32,
                    show_text(from->name).text, from->type);
    paddle_attr attr = values_of(scratch, from);
    if (scratch->failed) return fail_memory(error);
    attr.name = from->name;
    attr.type = (paddle_attr_type)from->type;
    if (from->type >= ATTR_SCALAR)
        attr.type = attr.count == 1 ? PADDLE_ATTR_DOUBLE : PADDLE_ATTR_DOUBLES;
    for (size_t i = 0; attr.texts && i < attr.count; i++)
        if (!text_is_utf8(attr.texts[i], strlen(attr.texts[i])))
            return fail(error, KEEL_EINPUT, "the attribute %s is not UTF-8",
                        show_text(attr.name).text);
    paddle_set_attr(p, op, attr);
    return KEEL_OK;
}

/* ---- Ops ---- */

static keel_status decode_input(paddle_program *p, paddle_op *op, const PaddlePb__Slot *slot,
                                keel_error *error) {
    TRY(check_name(slot->name, error));
    paddle_add_input(p, op, slot->name, NULL);
    for (size_t i = 0; i < slot->n_vars; i++) {
        const char *var = slot->vars[i];
        if (strcmp(var, NO_VAR) == 0) continue;
        if (!paddle_find_var(p, var))
            return fail(error, KEEL_EINPUT, "it reads '%s', which is not declared",
                        show_text(var).text);
        paddle_add_input(p, op, slot->name, var);
    }
    return KEEL_OK;
}

/* Tools that optimize a model drop the declarations of results that nothing reads. */
static keel_status decode_output(paddle_program *p, paddle_op *op, const PaddlePb__Slot *slot,
                                 keel_error *error) {
    TRY(check_name(slot->name, error));
    paddle_add_output(p, op, slot->name, NULL);
    for (size_t i = 0; i < slot->n_vars; i++) {
        const char *var = slot->vars[i];
        if (strcmp(var, NO_VAR) == 0) continue;
        TRY(check_name(var, error));
        if (!paddle_find_var(p, var))
            paddle_add_tensor(p, var, PADDLE_FP32, (keel_shape){0}, false);
        paddle_add_output(p, op, slot->name, var);
    }
    return KEEL_OK;
}

static keel_status decode_op(paddle_program *p, arena *scratch, const PaddlePb__Op *from,
                             keel_error *error) {
    TRY(check_name(from->type, error));
    size_t parts = from->n_inputs + from->n_outputs + from->n_attrs;
    if (parts > MOST_OP_PARTS)
        return fail(error, KEEL_EINPUT, "it has %zu slots and attributes, and the limit is %d",
                    parts, MOST_OP_PARTS);
    paddle_op *op = paddle_add_op(p, from->type);
    for (size_t i = 0; i < from->n_inputs; i++) TRY(decode_input(p, op, from->inputs[i], error));
    for (size_t i = 0; i < from->n_outputs; i++) TRY(decode_output(p, op, from->outputs[i], error));
    for (size_t i = 0; i < from->n_attrs; i++)
        TRY(decode_attr(p, scratch, op, from->attrs[i], error));
    return p->memory.failed ? fail_memory(error) : KEEL_OK;
}

/* ---- The program ---- */

/* Where the field that starts at `at` ends, if it is a tag of one byte, a length and so many bytes.
 */
static uint64_t field_end(const uint8_t *bytes, size_t size, size_t at) {
    enum { MOST_LENGTH_BYTES = 5 };
    uint64_t length = 0;
    bool more = true;
    for (unsigned i = 0; more && i < MOST_LENGTH_BYTES; i++) {
        uint8_t byte = ++at < size ? bytes[at] : 0;
        length |= (uint64_t)(byte & 0x7FU) << (7 * i);
        more = byte >= 0x80;
    }
    return at + 1 + length;
}

/* protobuf-c does not say why it refuses a message, so this tells the commonest cause. A program's
 * own fields are all messages, and have numbers from 1 to 5. */
static keel_status check_length(const uint8_t *bytes, size_t size, keel_error *error) {
    enum { HAS_LENGTH = 2, LAST_FIELD = 5 };
    if (size == 0) return fail(error, KEEL_EINPUT, "it is empty");
    uint64_t at = 0;
    while (at < size && bytes[at] % 8 == HAS_LENGTH && bytes[at] / 8 <= LAST_FIELD)
        at = field_end(bytes, size, at);
    if (at <= size) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "it is truncated: it has %zu bytes, and needs at least %" PRIu64, size, at);
}

static keel_status decode(paddle_program *p, arena *scratch, const void *bytes, size_t size,
                          keel_error *error) {
    ProtobufCMessage *message = NULL;
    TRY(check_length(bytes, size, error));
    TRY(message_unpack(scratch, &paddle_pb__program__descriptor, bytes, size, &message, error));
    const PaddlePb__Program *program = (const PaddlePb__Program *)message;
    if (program->n_blocks == 0) return fail(error, KEEL_EINPUT, "it has no block of ops");
    const PaddlePb__Version *version = program->version ? program->version : program->old_version;
    p->version = version ? version->number : 0;

    const PaddlePb__Block *block = program->blocks[0];
    for (size_t i = 0; i < block->n_vars; i++) TRY(decode_var(p, block->vars[i], error));
    for (size_t i = 0; i < block->n_ops; i++) {
        keel_status status = decode_op(p, scratch, block->ops[i], error);
        if (status == KEEL_OK) continue;
        error_prepend(error, "op %zu (%s): ", i, show_text(block->ops[i]->type).text);
        return status;
    }
    return KEEL_OK;
}

keel_status paddle_program_decode(paddle_program *p, const void *bytes, size_t size,
                                  keel_error *error) {
    arena scratch = {0};
    keel_status status = decode(p, &scratch, bytes, size, error);
    arena_free(&scratch);
    return status;
}
