#include "formats/paddle/layers.h"

#include <stdlib.h>
#include <string.h>

/* ---- From ops ---- */

typedef struct layer_op {
    const char *type;
    paddle_layer_kind kind;
    const char *result, *parts[PADDLE_PARTS]; /* slots */
} layer_op;

static const layer_op layer_ops[] = {
    {"conv2d", PADDLE_CONV, "Output", {"Filter"}},
    {"depthwise_conv2d", PADDLE_CONV, "Output", {"Filter"}},
    {"conv2d_transpose", PADDLE_CONV_TRANSPOSE, "Output", {"Filter"}},
    {"mul", PADDLE_DENSE, "Out", {"Y"}},
    {"matmul", PADDLE_DENSE, "Out", {"Y"}},
    {"matmul_v2", PADDLE_DENSE, "Out", {"Y"}},
    {"batch_norm", PADDLE_NORM, "Y", {"Scale", "Bias", "Mean", "Variance"}},
};

static bool same_name(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

/* A layer's bias is added by the next op. Paddle 2 first reshapes it. */
static const paddle_tensor *bias_after(const paddle_model *m, size_t at, const char *result) {
    const paddle_program *p = &m->program;
    const paddle_op *reshape = NULL;
    if (at + 1 < p->ops.count && same_name(p->ops.items[at + 1]->type, "reshape2"))
        reshape = p->ops.items[++at];
    const paddle_op *add = at + 1 < p->ops.count ? p->ops.items[at + 1] : NULL;
    if (!add || !same_name(add->type, "elementwise_add") ||
        !same_name(paddle_input(add, "X"), result))
        return NULL;
    const char *bias = paddle_input(add, "Y");
    if (reshape && same_name(paddle_output(reshape, "Out"), bias))
        bias = paddle_input(reshape, "X");
    return paddle_tensors_find(&m->parameters, bias);
}

static paddle_layer layer_at(const paddle_model *m, size_t at, const layer_op *form) {
    const paddle_op *op = m->program.ops.items[at];
    paddle_layer layer = {.inputs_first = form->kind == PADDLE_DENSE &&
                                          !paddle_bool(op, "transpose_Y", false) &&
                                          !paddle_bool(op, "trans_y", false)};
    for (size_t i = 0; i < PADDLE_PARTS && form->parts[i]; i++)
        layer.parts[i] = paddle_tensors_find(&m->parameters, paddle_input(op, form->parts[i]));
    if (!form->parts[PART_BIAS])
        layer.parts[PART_BIAS] = bias_after(m, at, paddle_output(op, form->result));
    return layer;
}

bool paddle_layers_of_model(arena *a, const paddle_model *m, paddle_layers *layers) {
    for (size_t at = 0; at < m->program.ops.count; at++)
        FOR_EACH (const layer_op, form, layer_ops, COUNT(layer_ops)) {
            if (!same_name(m->program.ops.items[at]->type, form->type)) continue;
            paddle_layer layer = layer_at(m, at, form);
            if (layer.parts[PART_WEIGHT]) (void)LIST_PUSH(a, &layers->of[form->kind], layer);
        }
    return !a->failed;
}

/* ---- From names ---- */

enum { MOST_DIGITS = 4 };

static const char *const stems[PADDLE_LAYER_KINDS] = {
    [PADDLE_CONV] = "conv2d_",
    [PADDLE_DEPTHWISE] = "depthwise_conv2d_",
    [PADDLE_CONV_TRANSPOSE] = "conv2d_transpose_",
    [PADDLE_DENSE] = "fc_",
    [PADDLE_NORM] = "batch_norm_",
};
static const char *const endings[PADDLE_PARTS] = {".w_0", ".b_0", ".w_1", ".w_2"};

/* False unless the name is the stem, a number and one of the endings. */
static bool parse_name(const char *name, const char *stem, size_t *number, size_t *part) {
    if (strncmp(name, stem, strlen(stem)) != 0) return false;
    name += strlen(stem);
    size_t digits = strspn(name, "0123456789");
    if (digits == 0 || digits > MOST_DIGITS) return false;
    *number = strtoul(name, NULL, 10);
    for (*part = 0; *part < PADDLE_PARTS; ++*part)
        if (strcmp(name + digits, endings[*part]) == 0) return true;
    return false;
}

/* A script that builds its network twice goes on counting, so the first need not be 0. */
static size_t first_number(const paddle_tensors *tensors, const char *stem) {
    size_t first = SIZE_MAX, number, part;
    for (size_t i = 0; i < tensors->count; i++)
        if (parse_name(tensors->items[i].name, stem, &number, &part) && number < first)
            first = number;
    return first;
}

bool paddle_layers_of_names(arena *a, const paddle_tensors *tensors, paddle_layers *layers) {
    for (size_t kind = 0; kind < PADDLE_LAYER_KINDS; kind++) {
        size_t first = first_number(tensors, stems[kind]), number, part;
        paddle_layer blank = {.inputs_first = kind == PADDLE_DENSE};
        for (size_t i = 0; i < tensors->count; i++) {
            if (!parse_name(tensors->items[i].name, stems[kind], &number, &part)) continue;
            while (layers->of[kind].count <= number - first)
                if (!LIST_PUSH(a, &layers->of[kind], blank)) return false;
            layers->of[kind].items[number - first].parts[part] = &tensors->items[i];
        }
    }
    return true;
}
