/* An outline as an ONNX model: one node for each step. Norms stay apart from their convolutions,
 * for the runtime to fold. */
#include <math.h>

#include "export/export.h"
#include "formats/onnx/builder.h"

static void set_window(onnx_builder *b, const outline_step *s) {
    const int *sides = s->window.padding;
    onnx_set_ints(b, "kernel_shape", s->window.size, 2);
    onnx_set_ints(b, "strides", s->window.stride, 2);
    onnx_set_ints(b, "pads", (int[]){sides[0], sides[2], sides[1], sides[3]}, 4);
}

static void finish_conv(onnx_builder *b, const outline_step *s) {
    set_window(b, s);
    onnx_set_ints(b, "dilations", s->window.dilation, 2);
    onnx_set_int(b, "group", s->groups);
}

static void finish_dense(onnx_builder *b, const outline_step *s) {
    (void)s;
    onnx_set_int(b, "transB", 1);
}

static void set_epsilon(onnx_builder *b, const outline_step *s) {
    onnx_set_float(b, "epsilon", s->number);
}

static void set_alpha(onnx_builder *b, const outline_step *s) {
    onnx_set_float(b, "alpha", s->number);
}

static void set_axis(onnx_builder *b, const outline_step *s) {
    onnx_set_int(b, "axis", s->axis);
}

static void finish_capped_relu(onnx_builder *b, const outline_step *s) {
    keel_shape scalar = {0};
    onnx_input_floats(b, "min", scalar, &(float){0});
    onnx_input_floats(b, "max", scalar, &s->number);
}

/* Sizes would have to name the batch, so a resize takes scales. The result's sides are rounded down
 * from them, and its pixels placed by them, so each is the least float that gives the right side.
 */
static float scale_between(int64_t from, int64_t to) {
    float scale = (float)to / (float)from;
    return (double)scale * (double)from < (double)to ? nextafterf(scale, INFINITY) : scale;
}

static void input_scales(onnx_builder *b, const outline_step *s) {
    const int64_t *from = s->in.items[0]->shape.dim, *to = s->out->shape.dim;
    float scales[] = {1, 1, scale_between(from[2], to[2]), scale_between(from[3], to[3])};
    onnx_input(b, "");
    onnx_input_floats(b, "scales", KEEL_SHAPE(COUNT(scales)), scales);
}

static void finish_bilinear(onnx_builder *b, const outline_step *s) {
    input_scales(b, s);
    onnx_set_string(b, "mode", "linear");
    onnx_set_string(b, "coordinate_transformation_mode", "half_pixel");
}

static void finish_nearest(onnx_builder *b, const outline_step *s) {
    input_scales(b, s);
    onnx_set_string(b, "mode", "nearest");
    onnx_set_string(b, "coordinate_transformation_mode", "asymmetric");
    onnx_set_string(b, "nearest_mode", "floor");
}

static void finish_reshape(onnx_builder *b, const outline_step *s) {
    keel_shape shape = s->out->shape;
    shape.dim[0] = 0; /* as in the input */
    onnx_input_ints(b, "shape", shape.dim, (size_t)shape.rank);
}

static void finish_transpose(onnx_builder *b, const outline_step *s) {
    onnx_set_ints(b, "perm", s->order, (size_t)s->out->shape.rank);
}

static void finish_slice(onnx_builder *b, const outline_step *s) {
    onnx_input_ints(b, "starts", &s->start, 1);
    onnx_input_ints(b, "ends", &(int64_t){s->start + s->out->shape.dim[s->axis]}, 1);
    onnx_input_ints(b, "axes", &(int64_t){s->axis}, 1);
}

static const struct {
    const char *type;
    /* Optional: adds what the node needs beside the step's inputs. */
    void (*finish)(onnx_builder *b, const outline_step *s);
} operators[STEP_KINDS] = {
    [STEP_DENSE] = {"Gemm", finish_dense},
    [STEP_CONV] = {"Conv", finish_conv},
    [STEP_CONV_TRANSPOSE] = {"ConvTranspose", finish_conv},
    [STEP_BATCH_NORM] = {"BatchNormalization", set_epsilon},
    [STEP_MAX_POOL] = {"MaxPool", set_window},
    [STEP_AVERAGE_POOL] = {"AveragePool", set_window},
    [STEP_GLOBAL_POOL] = {"GlobalAveragePool", NULL},
    [STEP_BILINEAR] = {"Resize", finish_bilinear},
    [STEP_NEAREST] = {"Resize", finish_nearest},
    [STEP_RELU] = {"Relu", NULL},
    [STEP_CAPPED_RELU] = {"Clip", finish_capped_relu},
    [STEP_LEAKY_RELU] = {"LeakyRelu", set_alpha},
    [STEP_ELU] = {"Elu", set_alpha},
    [STEP_SIGMOID] = {"Sigmoid", NULL},
    [STEP_TANH] = {"Tanh", NULL},
    [STEP_EXP] = {"Exp", NULL},
    [STEP_SOFTMAX] = {"Softmax", set_axis},
    [STEP_ADD] = {"Add", NULL},
    [STEP_SUBTRACT] = {"Sub", NULL},
    [STEP_MULTIPLY] = {"Mul", NULL},
    [STEP_DIVIDE] = {"Div", NULL},
    [STEP_RESHAPE] = {"Reshape", finish_reshape},
    [STEP_TRANSPOSE] = {"Transpose", finish_transpose},
    [STEP_SLICE] = {"Slice", finish_slice},
    [STEP_CONCAT] = {"Concat", set_axis},
};

static void add_step(onnx_builder *b, const outline_step *s) {
    onnx_add_node(b, operators[s->kind].type, s->out->name);
    for (size_t i = 0; i < s->in.count; i++) onnx_input(b, s->in.items[i]->name);
    if (operators[s->kind].finish) operators[s->kind].finish(b, s);
}

keel_status export_onnx(const exported_model *e, const char *path, keel_error *error) {
    const outline *o = &e->outline;
    onnx_builder b = {0};
    onnx_declare_input(&b, o->input->name, o->input->shape, o->input->meaning);
    for (size_t i = 0; i < o->stored.count; i++) {
        const outline_value *x = o->stored.items[i];
        onnx_add_floats(&b, x->name, x->shape, x->data);
    }
    for (size_t i = 0; i < o->steps.count; i++) add_step(&b, &o->steps.items[i]);
    for (size_t i = 0; i < o->outputs.count; i++) {
        const outline_value *y = o->outputs.items[i];
        onnx_declare_output(&b, y->name, y->shape, y->meaning);
    }
    for (size_t i = 0; i < e->note_count; i++)
        onnx_add_property(&b, e->notes[i].key, e->notes[i].value);
    keel_status status = onnx_save(&b, e->name, path, error);
    arena_free(&b.memory);
    return status;
}
