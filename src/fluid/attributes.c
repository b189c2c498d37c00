/* An op's attributes as its rule asks for them, and the check that the rule ignored nothing. */
#include <string.h>

#include "fluid/builder_parts.h"

/* NULL if the op has none of that name, or an empty one. */
static const paddle_attr *ask(builder *b, const char *name, bool wants_text) {
    const paddle_attr *a = paddle_find_attr(b->op, name);
    if (a) b->asked_attributes[a - b->op->attrs.items] = true;
    if (!a || a->count == 0) return NULL;
    if (wants_text ? a->type == PADDLE_ATTR_STRING : a->reals != NULL) return a;
    return reject(b, "the attribute %s must be %s", name, wants_text ? "a text" : "numeric");
}

double number_attribute(builder *b, const char *name, double otherwise) {
    const paddle_attr *a = ask(b, name, false);
    return a ? a->reals[0] : otherwise;
}

int int_attribute(builder *b, const char *name, int otherwise) {
    const paddle_attr *a = ask(b, name, false);
    return a ? (int)max_i64(min_i64(a->ints[0], INT32_MAX), -INT32_MAX) : otherwise;
}

bool flag_attribute(builder *b, const char *name, bool otherwise) {
    return number_attribute(b, name, otherwise) != 0;
}

const char *text_attribute(builder *b, const char *name, const char *otherwise) {
    const paddle_attr *a = ask(b, name, true);
    return a ? a->texts[0] : otherwise;
}

numbers list_attribute(builder *b, const char *name) {
    const paddle_attr *a = ask(b, name, false);
    const double *items = a ? arena_copy(memory_of(b), a->reals, a->count * sizeof *items) : NULL;
    return (numbers){items, items ? a->count : 0};
}

keel_dtype dtype_attribute(builder *b, const char *name, keel_dtype otherwise) {
    int number = int_attribute(b, name, -1);
    if (number < 0) return otherwise;
    if (dtype_bytes((keel_dtype)number) > 0) return (keel_dtype)number;
    reject(b, "the type %s is not supported", paddle_type_name((paddle_type)number));
    return otherwise;
}

/* Paddle's bookkeeping, its choices of library, and the scales that only quantised ops read. */
static bool changes_no_result(const char *name) {
    static const char *const starts[] = {
        "op_",           "origin",          "use_cudnn",        "use_mkldnn",  "mkldnn_",
        "use_onednn",    "onednn_",         "workspace_size",   "exhaustive_", "is_test",
        "force_cpu",     "place_type",      "inplace",          "use_addto",   "struct_name",
        "Scale_",        "scale_x",         "scale_y",          "scale_out",   "x_data_format",
        "y_data_format", "with_quant_attr", "fuse_brelu_thres", "head_number", "data_format",
    };
    for (size_t i = 0; i < COUNT(starts); i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0) return true;
    return false;
}

static bool is_blank(const paddle_attr *a) {
    for (size_t i = 0; i < a->count; i++)
        if (a->reals ? a->reals[i] != 0 : a->texts && *a->texts[i]) return false;
    return true;
}

void reject_what_was_not_asked(builder *b) {
    const paddle_op *op = b->op;
    for (size_t i = 0; i < op->attrs.count; i++) {
        const paddle_attr *a = &op->attrs.items[i];
        if (!b->asked_attributes[i] && !is_blank(a) && !changes_no_result(a->name))
            reject(b, "the attribute %s is not supported", a->name);
    }
    for (size_t i = 0; i < op->inputs.count; i++)
        if (!b->asked_slots[i] && op->inputs.items[i].vars.count > 0)
            reject(b, "the input %s is not supported", op->inputs.items[i].name);
}
