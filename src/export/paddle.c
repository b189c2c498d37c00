/* An outline as an inference model of Fluid 1.8. */
#include "base/file_control.h"
#include "export/export.h"
#include "formats/paddle/model.h"
#include "graph/shape.h"

#define MOST_EPSILON 1e-3F

typedef struct paddle_writer {
    paddle_program program;
    paddle_tensors parameters;
    paddle_op *op; /* the last */
} paddle_writer;

/* ---- Building ---- */

static void declare(paddle_writer *w, const outline_value *x) {
    paddle_add_tensor(&w->program, x->name, PADDLE_FP32, x->shape, x->data != NULL);
    paddle_tensor stored = {x->name, PADDLE_FP32, x->shape, .data = x->data};
    if (x->data) (void)LIST_PUSH(&w->program.memory, &w->parameters, stored);
}

/* A value that the outline lacks, named after one that it has. */
static outline_value companion(paddle_writer *w, const outline_value *x, const char *role,
                               keel_shape shape) {
    const char *name = arena_format(&w->program.memory, "%s.%s", x->name, role);
    return (outline_value){name ? name : "", .shape = shape};
}

static void begin(paddle_writer *w, const char *type) {
    w->op = paddle_add_op(&w->program, type);
}

/* No stored value has two readers, so each is declared here. */
static void input(paddle_writer *w, const char *slot, const outline_value *x) {
    if (x->data) declare(w, x);
    paddle_add_input(&w->program, w->op, slot, x->name);
}

static void output(paddle_writer *w, const char *slot, const outline_value *y) {
    declare(w, y);
    paddle_add_output(&w->program, w->op, slot, y->name);
}

static void set_int(paddle_writer *w, const char *name, int64_t value) {
    paddle_set_int(&w->program, w->op, name, value);
}

static void set_ints(paddle_writer *w, const char *name, const int *values, int count) {
    int64_t wide[KEEL_MAX_RANK];
    for (int i = 0; i < count; i++) wide[i] = values[i];
    paddle_set_ints(&w->program, w->op, name, wide, (size_t)count);
}

static void set_float(paddle_writer *w, const char *name, float value) {
    paddle_set_float(&w->program, w->op, name, value);
}

static void set_bool(paddle_writer *w, const char *name, bool value) {
    paddle_set_bool(&w->program, w->op, name, value);
}

/* ---- Steps. Each continues the op that has been begun for it. ---- */

static void write_plain(paddle_writer *w, const outline_step *s) {
    for (size_t i = 0; i < s->in.count; i++) input(w, "X", s->in.items[i]);
    output(w, "Out", s->out);
}

static void combine(paddle_writer *w, const outline_value *a, const outline_value *b, int axis,
                    const outline_value *y) {
    input(w, "X", a);
    input(w, "Y", b);
    set_int(w, "axis", axis);
    output(w, "Out", y);
}

static void write_arithmetic(paddle_writer *w, const outline_step *s) {
    const outline_value *a = s->in.items[0], *b = s->in.items[1];
    combine(w, a, b, a->shape.rank - b->shape.rank, s->out);
}

/* A bias is an op of its own. */
static void output_with_bias(paddle_writer *w, const char *slot, const outline_step *s) {
    if (s->in.count < 3) {
        output(w, slot, s->out);
        return;
    }
    outline_value product = companion(w, s->out, "product", s->out->shape);
    output(w, slot, &product);
    begin(w, "elementwise_add");
    combine(w, &product, s->in.items[2], 1, s->out);
}

static void write_dense(paddle_writer *w, const outline_step *s) {
    const outline_value *weight = s->in.items[1];
    int64_t outputs = weight->shape.dim[0], inputs = weight->shape.dim[1];
    float *turned = ARENA_NEW(&w->program.memory, float, (size_t)(inputs * outputs));
    if (!turned) return;
    for (int64_t i = 0; i < inputs; i++)
        for (int64_t o = 0; o < outputs; o++)
            turned[i * outputs + o] = weight->data[o * inputs + i];
    input(w, "X", s->in.items[0]);
    input(w, "Y", &(outline_value){weight->name, KEEL_SHAPE(inputs, outputs), .data = turned});
    set_int(w, "x_num_col_dims", 1);
    set_int(w, "y_num_col_dims", 1);
    output_with_bias(w, "Out", s);
}

/* Two paddings where they will do, since more tools take those. */
static void set_strides_and_paddings(paddle_writer *w, const keel_window *window) {
    const int *sides = window->padding;
    set_ints(w, "strides", window->stride, 2);
    if (sides[0] == sides[1] && sides[2] == sides[3])
        set_ints(w, "paddings", (int[]){sides[0], sides[2]}, 2);
    else
        set_ints(w, "paddings", sides, 4);
}

static void write_conv(paddle_writer *w, const outline_step *s) {
    input(w, "Input", s->in.items[0]);
    input(w, "Filter", s->in.items[1]);
    set_strides_and_paddings(w, &s->window);
    set_ints(w, "dilations", s->window.dilation, 2);
    set_int(w, "groups", s->groups);
    output_with_bias(w, "Output", s);
}

/* Paddle refuses a large epsilon, so the excess joins the variance. */
static outline_value widened(paddle_writer *w, const outline_value *variance, float excess) {
    size_t count = (size_t)shape_elements(variance->shape);
    float *data = ARENA_NEW(&w->program.memory, float, count);
    for (size_t i = 0; data && i < count; i++) data[i] = variance->data[i] + excess;
    return (outline_value){variance->name, variance->shape, .data = data};
}

static void write_batch_norm(paddle_writer *w, const outline_step *s) {
    static const char *const slots[] = {"X", "Scale", "Bias", "Mean"};
    for (size_t i = 0; i < COUNT(slots); i++) input(w, slots[i], s->in.items[i]);
    float epsilon = s->number < MOST_EPSILON ? s->number : MOST_EPSILON;
    const outline_value *mean = s->in.items[3];
    outline_value variance = widened(w, s->in.items[4], s->number - epsilon);
    input(w, "Variance", &variance);
    outline_value saved[] = {companion(w, s->out, "saved_mean", mean->shape),
                             companion(w, s->out, "saved_variance", mean->shape)};
    output(w, "Y", s->out);
    output(w, "SavedMean", &saved[0]);
    output(w, "SavedVariance", &saved[1]);
    paddle_add_output(&w->program, w->op, "MeanOut", mean->name);
    paddle_add_output(&w->program, w->op, "VarianceOut", variance.name);
    set_float(w, "epsilon", epsilon);
    set_bool(w, "is_test", true);
}

static void write_pool(paddle_writer *w, const outline_step *s, const char *type,
                       const keel_window *window) {
    write_plain(w, s);
    paddle_set_string(&w->program, w->op, "pooling_type", type);
    set_ints(w, "ksize", window->size, 2);
    set_strides_and_paddings(w, window);
    set_bool(w, "exclusive", true);
}

static void write_max_pool(paddle_writer *w, const outline_step *s) {
    write_pool(w, s, "max", &s->window);
}

static void write_average_pool(paddle_writer *w, const outline_step *s) {
    write_pool(w, s, "avg", &s->window);
}

static void write_global_pool(paddle_writer *w, const outline_step *s) {
    write_pool(w, s, "avg", &(keel_window){.size = {1, 1}, .stride = {1, 1}});
    set_bool(w, "global_pooling", true);
}

static void write_resize(paddle_writer *w, const outline_step *s, const char *method) {
    write_plain(w, s);
    paddle_set_string(&w->program, w->op, "interp_method", method);
    set_int(w, "out_h", s->out->shape.dim[2]);
    set_int(w, "out_w", s->out->shape.dim[3]);
    set_bool(w, "align_corners", false);
    set_int(w, "align_mode", 0);
}

static void write_bilinear(paddle_writer *w, const outline_step *s) {
    write_resize(w, s, "bilinear");
}

static void write_nearest(paddle_writer *w, const outline_step *s) {
    write_resize(w, s, "nearest");
}

static void write_capped_relu(paddle_writer *w, const outline_step *s) {
    write_plain(w, s);
    set_float(w, "threshold", s->number);
}

static void write_with_alpha(paddle_writer *w, const outline_step *s) {
    write_plain(w, s);
    set_float(w, "alpha", s->number);
}

static void write_with_axis(paddle_writer *w, const outline_step *s) {
    write_plain(w, s);
    set_int(w, "axis", s->axis);
}

/* Only a gradient would read it, but Paddle insists. */
static void output_old_shape(paddle_writer *w, const outline_step *s) {
    keel_shape from = s->in.items[0]->shape, shape = {.rank = from.rank + 1};
    for (int axis = 0; axis < from.rank; axis++) shape.dim[axis + 1] = from.dim[axis];
    outline_value old_shape = companion(w, s->out, "old_shape", shape);
    output(w, "XShape", &old_shape);
}

static void write_reshape(paddle_writer *w, const outline_step *s) {
    keel_shape shape = s->out->shape;
    shape.dim[0] = 0; /* as in the input */
    write_plain(w, s);
    output_old_shape(w, s);
    paddle_set_ints(&w->program, w->op, "shape", shape.dim, (size_t)shape.rank);
}

static void write_transpose(paddle_writer *w, const outline_step *s) {
    write_plain(w, s);
    output_old_shape(w, s);
    set_ints(w, "axis", s->order, s->out->shape.rank);
}

static void write_slice(paddle_writer *w, const outline_step *s) {
    input(w, "Input", s->in.items[0]);
    output(w, "Out", s->out);
    set_ints(w, "axes", &s->axis, 1);
    set_ints(w, "starts", &(int){(int)s->start}, 1);
    set_ints(w, "ends", &(int){(int)(s->start + s->out->shape.dim[s->axis])}, 1);
}

static const struct {
    const char *type;
    void (*write)(paddle_writer *w, const outline_step *s);
} operators[STEP_KINDS] = {
    [STEP_DENSE] = {"mul", write_dense},
    [STEP_CONV] = {"conv2d", write_conv},
    [STEP_CONV_TRANSPOSE] = {"conv2d_transpose", write_conv},
    [STEP_BATCH_NORM] = {"batch_norm", write_batch_norm},
    [STEP_MAX_POOL] = {"pool2d", write_max_pool},
    [STEP_AVERAGE_POOL] = {"pool2d", write_average_pool},
    [STEP_GLOBAL_POOL] = {"pool2d", write_global_pool},
    [STEP_BILINEAR] = {"bilinear_interp", write_bilinear},
    [STEP_NEAREST] = {"nearest_interp", write_nearest},
    [STEP_RELU] = {"relu", write_plain},
    [STEP_CAPPED_RELU] = {"relu6", write_capped_relu},
    [STEP_LEAKY_RELU] = {"leaky_relu", write_with_alpha},
    [STEP_ELU] = {"elu", write_with_alpha},
    [STEP_SIGMOID] = {"sigmoid", write_plain},
    [STEP_TANH] = {"tanh", write_plain},
    [STEP_EXP] = {"exp", write_plain},
    [STEP_SOFTMAX] = {"softmax", write_with_axis},
    [STEP_ADD] = {"elementwise_add", write_arithmetic},
    [STEP_SUBTRACT] = {"elementwise_sub", write_arithmetic},
    [STEP_MULTIPLY] = {"elementwise_mul", write_arithmetic},
    [STEP_DIVIDE] = {"elementwise_div", write_arithmetic},
    [STEP_RESHAPE] = {"reshape2", write_reshape},
    [STEP_TRANSPOSE] = {"transpose2", write_transpose},
    [STEP_SLICE] = {"slice", write_slice},
    [STEP_CONCAT] = {"concat", write_with_axis},
};

static void add_step(paddle_writer *w, const outline_step *s) {
    begin(w, operators[s->kind].type);
    operators[s->kind].write(w, s);
}

/* ---- The model ---- */

/* Fluid's detectors end in their NMS, which gives rows of a label, a score and a box. */
static void fetch_detections(paddle_writer *w, outline_value *boxes, outline_value *scores,
                             nms_options nms) {
    const int64_t *dim = scores->shape.dim;
    outline_value by_class = companion(w, scores, "by_class", KEEL_SHAPE(-1, dim[2], dim[1]));
    add_step(w,
             &(outline_step){STEP_TRANSPOSE, {&scores, .count = 1}, &by_class, .order = {0, 2, 1}});
    begin(w, "multiclass_nms");
    input(w, "BBoxes", boxes);
    input(w, "Scores", &by_class);
    set_int(w, "background_label", -1);
    set_float(w, "score_threshold", nms.threshold);
    set_float(w, "nms_threshold", nms.overlap);
    set_int(w, "nms_top_k", (int64_t)nms.top_k);
    set_int(w, "keep_top_k", (int64_t)nms.keep);
    paddle_var rows = {"detections", PADDLE_LOD_TENSOR, PADDLE_FP32,
                       KEEL_SHAPE(-1, 2 + BOX_OFFSETS), .lod_level = 1};
    paddle_add_var(&w->program, rows);
    paddle_add_output(&w->program, w->op, "Out", rows.name);
    paddle_add_fetch(&w->program, rows.name);
}

static void build_program(paddle_writer *w, const exported_model *e) {
    const outline *o = &e->outline;
    declare(w, o->input);
    paddle_add_feed(&w->program, o->input->name);
    for (size_t i = 0; i < o->steps.count; i++) add_step(w, &o->steps.items[i]);
    if (e->nms)
        fetch_detections(w, o->outputs.items[0], o->outputs.items[1], *e->nms);
    else
        paddle_add_fetch(&w->program, o->outputs.items[0]->name);
}

/* A program has no place for metadata, so it lies beside it, as one JSON object. */
static keel_status save_notes(const exported_model *e, const char *path, keel_error *error) {
    strbuf text = {0};
    for (size_t i = 0; i < e->note_count; i++)
        strbuf_format(&text, "%s\"%s\":%s", i == 0 ? "{" : ",\n ", e->notes[i].key,
                      e->notes[i].value);
    strbuf_format(&text, "}\n");
    keel_status status =
        text.failed ? fail_memory(error) : file_replace(path, text.data, text.length, error);
    strbuf_free(&text);
    return status;
}

/* The program goes last: until it is there, the folder is no model. */
static keel_status save(paddle_writer *w, const exported_model *e, const char *folder,
                        keel_error *error) {
    arena *a = &w->program.memory;
    const char *program = path_join(a, folder, "__model__"),
               *notes = path_join(a, folder, PADDLE_NOTES);
    paddle_storage parameters = {path_join(a, folder, "__params__"), .combined = true};
    if (a->failed) return fail_memory(error);
    TRY(paddle_tensors_save(parameters, w->parameters.items, w->parameters.count, error));
    keel_status status = save_notes(e, notes, error);
    if (status == KEEL_OK) status = paddle_program_save(&w->program, program, error);
    if (status == KEEL_OK) return KEEL_OK;
    (void)file_remove(notes, NULL);
    (void)file_remove(parameters.path, NULL);
    return status;
}

keel_status export_paddle(const exported_model *e, const char *folder, keel_error *error) {
    paddle_writer w = {0};
    build_program(&w, e);
    keel_status status = save(&w, e, folder, error);
    paddle_program_free(&w.program);
    return status;
}
