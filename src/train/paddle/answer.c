#include "train/paddle/answer.h"

#include <inttypes.h>
#include <string.h>

#include "graph/shape.h"
#include "tasks/detect.h"

/* ---- The last ops ---- */

static bool is_among(const char *type, const char *const *types) {
    while (*types && strcmp(*types, type) != 0) types++;
    return *types != NULL;
}

#define IS_ONE_OF(op, ...) is_among((op)->type, (const char *const[]){__VA_ARGS__, NULL})

static bool keeps_values(const paddle_op *op) {
    if (IS_ONE_OF(op, "scale"))
        return paddle_real(op, "scale", 1) == 1 && paddle_real(op, "bias", 0) == 0 &&
               !paddle_input(op, "ScaleTensor");
    return IS_ONE_OF(op, "assign", "cast", "transpose", "transpose2", "squeeze", "squeeze2",
                     "unsqueeze", "unsqueeze2");
}

static void take_nms(paddle_answer *answer, paddle_program *p, paddle_op *op, double threshold) {
    int64_t keep = paddle_int(op, "keep_top_k", -1);
    paddle_set_float(p, op, "score_threshold", threshold);
    *answer =
        (paddle_answer){.var = paddle_output(op, "Out"),
                        .scores = paddle_input(op, "Scores"),
                        .background = paddle_int(op, "background_label", 0),
                        .most_boxes = keep > 0 ? min_i64(keep, NMS_MOST_BOXES) : NMS_MOST_BOXES,
                        .in_pixels = !paddle_bool(op, "normalized", true)};
}

/* An axis that no result has stands for the batch's. */
static int class_axis_of(const paddle_op *op) {
    int64_t axis = paddle_int(op, "axis", -1);
    return axis != 0 && axis >= -KEEL_MAX_RANK && axis < KEEL_MAX_RANK ? (int)axis : KEEL_MAX_RANK;
}

/* A walk from a result back to its logits. */
typedef struct answer_walk {
    paddle_answer *answer;
    paddle_program *program;
    double threshold;
    bool is_reshaped; /* on the way from here to the answer's variable */
} answer_walk;

/* Only the variable after a reshape has the answer's shape, so there the op is made to give logits.
 */
static void take_activation(answer_walk *w, paddle_op *op) {
    paddle_answer *answer = w->answer;
    answer->before_sigmoid = IS_ONE_OF(op, "sigmoid");
    if (w->is_reshaped) {
        op->type = answer->before_sigmoid ? "assign" : "log_softmax";
        return;
    }
    answer->var = paddle_input(op, "X");
    if (!answer->before_sigmoid) answer->class_axis = class_axis_of(op);
}

/* Takes the op that wrote the variable, and gives the one to follow next, or NULL. */
static const char *step_back(answer_walk *w, paddle_op *op) {
    const char *input = paddle_input(op, "X");
    if (IS_ONE_OF(op, "multiclass_nms")) take_nms(w->answer, w->program, op, w->threshold);
    if (!input || keeps_values(op)) return input;
    if (IS_ONE_OF(op, "reshape", "reshape2", "flatten", "flatten2", "flatten_contiguous_range")) {
        w->is_reshaped = true;
        return input;
    }
    if (IS_ONE_OF(op, "arg_max")) {
        w->answer->var = input;
        w->answer->class_axis = class_axis_of(op);
        w->is_reshaped = false;
        return input;
    }
    if (IS_ONE_OF(op, "softmax", "log_softmax", "sigmoid")) take_activation(w, op);
    return NULL;
}

paddle_answer paddle_answer_of(arena *a, paddle_program *p, const char *fetch, double threshold) {
    paddle_answer answer = {.var = fetch};
    answer_walk walk = {&answer, p, threshold, false};
    const char *var = fetch;
    for (size_t at = p->ops.count; var && at-- > 0;) {
        const char *written = paddle_output(p->ops.items[at], "Out");
        if (written && strcmp(written, var) == 0) var = step_back(&walk, p->ops.items[at]);
    }
    answer.var = arena_text(a, answer.var);
    if (answer.scores) answer.scores = arena_text(a, answer.scores);
    return answer;
}

/* ---- The shape ---- */

static keel_status settle_boxes(paddle_answer *a, keel_shape scores, keel_error *error) {
    if (scores.rank != 3)
        return fail(error, KEEL_EINPUT, "scores its boxes as %s, and [N,classes,boxes] is wanted",
                    show_shape(scores).text);
    a->task = DATA_TASK_DETECT;
    a->classes = scores.dim[1];
    a->most_boxes = min_i64(a->most_boxes, scores.dim[1] * scores.dim[2]);
    a->output_count = box_list_floats((size_t)a->most_boxes);
    return KEEL_OK;
}

static int settled_axis(const paddle_answer *a, keel_shape shape, image_size input) {
    if (a->class_axis != 0) return a->class_axis < 0 ? a->class_axis + shape.rank : a->class_axis;
    bool ends_with_classes =
        shape.rank == 4 && shape.dim[1] == input.height && shape.dim[2] == input.width;
    return ends_with_classes ? 3 : 1;
}

static keel_status settle_logits(paddle_answer *a, keel_shape shape, int64_t samples,
                                 image_size input, keel_error *error) {
    keel_shape given = shape;
    if (shape.rank == 1) shape = KEEL_SHAPE(shape.dim[0], 1);
    int axis = a->class_axis = settled_axis(a, shape, input);
    bool is_map = shape.rank == 4 && (axis == 1 || axis == 3);
    if (!(is_map || (shape.rank == 2 && axis == 1)) || shape.dim[0] != samples ||
        shape_elements(shape) == 0)
        return fail(error, KEEL_EINPUT,
                    "gives %s for %" PRId64
                    " sample%s, which is not a value, classes, a mask or boxes",
                    show_shape(given).text, samples, samples == 1 ? "" : "s");
    a->channels = shape.dim[axis];
    if (is_map)
        a->map = (image_size){(int)shape.dim[axis == 1 ? 3 : 2], (int)shape.dim[axis == 1 ? 2 : 1]};
    if (a->before_sigmoid && a->channels > 1)
        return fail(error, KEEL_EINPUT,
                    "gives %" PRId64 " independent probabilities, and not one "
                    "answer",
                    a->channels);
    a->task = a->channels == 1 && !a->before_sigmoid ? DATA_TASK_REGRESS : DATA_TASK_CLASSIFY;
    if (image_area(a->map) > 1) a->task = DATA_TASK_SEGMENT;
    a->classes = a->task == DATA_TASK_REGRESS ? 0 : max_i64(a->channels, 2);
    a->output_count = image_area(a->map) * (size_t)max_i64(a->classes, 1);
    return KEEL_OK;
}

keel_status paddle_answer_settle(paddle_answer *answer, keel_shape shape, int64_t samples,
                                 image_size input, keel_error *error) {
    answer->map = (image_size){1, 1};
    TRY(answer->scores ? settle_boxes(answer, shape, error)
                       : settle_logits(answer, shape, samples, input, error));
    int most = answer->task == DATA_TASK_SEGMENT ? MASK_MAX_CLASSES : DATA_MAX_CLASSES;
    if (answer->classes > most)
        return fail(error, KEEL_EINPUT, "has %" PRId64 " classes, and the limit is %d",
                    answer->classes, most);
    if (!task_marks_photos(answer->task) || input.width > 0) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "gives boxes or masks, which need photos as inputs");
}

/* ---- Values ---- */

/* A single logit is that of the second of two classes. */
static void read_logits(const paddle_answer *a, const float *logits, float *outputs) {
    size_t pixels = image_area(a->map), channels = (size_t)a->channels;
    for (size_t i = 0; i < pixels; i++) {
        if (a->classes > a->channels) *outputs++ = 0;
        for (size_t c = 0; c < channels; c++)
            *outputs++ = logits[a->class_axis == 1 ? c * pixels + i : i * channels + c];
    }
}

/* A batch with no box at all is a lone -1. */
static void read_boxes(const paddle_answer *a, const keel_array *value, int64_t sample,
                       image_size input, float *outputs) {
    memset(outputs, 0, a->output_count * sizeof *outputs);
    if (value->shape.dim[1] != BOX_ROW || (size_t)sample + 1 >= value->offset_count) return;
    int64_t first = value->offsets[sample];
    int64_t count = min_i64(value->offsets[sample + 1] - first, a->most_boxes);
    *outputs++ = (float)count;
    memcpy(outputs, (const float *)value->data + first * BOX_ROW,
           (size_t)count * BOX_ROW * sizeof *outputs);
    for (int64_t i = 0; a->in_pixels && i < count * BOX_ROW; i++)
        if (i % BOX_ROW >= 2) outputs[i] /= (float)(i % 2 == 0 ? input.width : input.height);
}

bool paddle_answer_fits(const paddle_answer *answer, const keel_array *value, int64_t samples) {
    int64_t each = (int64_t)image_area(answer->map) * answer->channels;
    return answer->task == DATA_TASK_DETECT || shape_elements(value->shape) == samples * each;
}

void paddle_answer_read(const paddle_answer *answer, const keel_array *value, int64_t sample,
                        image_size input, float *outputs) {
    if (answer->task == DATA_TASK_DETECT) {
        read_boxes(answer, value, sample, input, outputs);
        return;
    }
    size_t each = image_area(answer->map) * (size_t)answer->channels;
    read_logits(answer, (const float *)value->data + (size_t)sample * each, outputs);
}
