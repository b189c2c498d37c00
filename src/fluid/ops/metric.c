/* Scores, which the host counts over the whole batch, however that was grouped. */
#include <inttypes.h>

#include "fluid/ops/families.h"
#include "fluid/values.h"

static keel_status check_rows(const keel_array *x, int64_t rows, const keel_array *labels,
                              keel_error *error) {
    if (x->data && labels->data && rows == array_count(labels)) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "the labels %s do not fit the predictions %s",
                show_shape(labels->shape).text, show_shape(x->shape).text);
}

static fluid_value *counts_value(builder *b, int length) {
    fluid_value *v = host_value(b, KEEL_INT32, KEEL_SHAPE(length));
    if (v) v->is_count = true;
    return v;
}

static keel_status count_correct(host_call *call, keel_error *error) {
    const keel_array *best = &call->in[0], *labels = &call->in[1];
    int64_t rows = best->shape.dim[0], guesses = best->shape.dim[1], correct = 0;
    TRY(check_rows(best, rows, labels, error));
    for (int64_t i = 0; i < rows * guesses; i++)
        correct += array_get(best, i) == array_get(labels, i / guesses);
    array_set(&call->out[0], 0, rows > 0 ? (double)correct / (double)rows : 0);
    array_set(&call->out[1], 0, (double)correct);
    array_set(&call->out[2], 0, (double)rows);
    return KEEL_OK;
}

static void build_accuracy(builder *b) {
    fluid_value *in[] = {input(b, "Indices"), input(b, "Label")};
    (void)optional_input(b, "Out");
    if (has_failed(b)) return;
    keel_shape best = open_shape(in[0]), labels = open_shape(in[1]);
    if (best.rank != 2 || shape_elements(labels) != best.dim[0])
        reject(b, "the labels %s do not fit the predictions %s", show_shape(labels).text,
               show_shape(best).text);
    fluid_value *out[] = {host_value(b, KEEL_FLOAT32, KEEL_SHAPE(1)), counts_value(b, 1),
                          counts_value(b, 1)};
    add_host_step(b, (host_step){count_correct, .in = in, COUNT(in), out, COUNT(out)});
    output(b, "Accuracy", out[0]);
    output(b, "Correct", out[1]);
    output(b, "Total", out[2]);
}

static keel_status count_overlaps(host_call *call, keel_error *error) {
    int32_t *wrong = call->out[1].data, *correct = call->out[2].data;
    int64_t classes = array_count(&call->out[1]), count = array_count(&call->in[0]), seen = 0;
    TRY(check_rows(&call->in[0], count, &call->in[1], error));
    for (int64_t i = 0; i < count; i++) {
        double pair[] = {array_get(&call->in[0], i), array_get(&call->in[1], i)};
        for (size_t which = 0; which < COUNT(pair); which++) {
            if (!(pair[which] >= 0 && pair[which] < (double)classes))
                return fail(error, KEEL_EINPUT,
                            "the %s hold %.0f, and 0 to %" PRId64 " are allowed",
                            which == 0 ? "predictions" : "labels", pair[which], classes - 1);
            wrong[(int64_t)pair[which]] += pair[0] != pair[1];
        }
        correct[(int64_t)pair[0]] += pair[0] == pair[1];
    }
    double sum = 0;
    for (int64_t c = 0; c < classes; c++) {
        if (wrong[c] == 0 && correct[c] == 0) continue;
        sum += correct[c] / ((double)wrong[c] + correct[c]);
        seen++;
    }
    array_set(&call->out[0], 0, seen > 0 ? sum / (double)seen : 0);
    return KEEL_OK;
}

static void build_mean_iou(builder *b) {
    fluid_value *in[] = {input(b, "Predictions"), input(b, "Labels")};
    int classes = int_attribute(b, "num_classes", 0);
    if (classes < 1) reject(b, "num_classes is %d, and must be 1 or more", classes);
    fluid_value *out[] = {host_value(b, KEEL_FLOAT32, KEEL_SHAPE(1)), counts_value(b, classes),
                          counts_value(b, classes)};
    add_host_step(b, (host_step){count_overlaps, .in = in, COUNT(in), out, COUNT(out)});
    output(b, "OutMeanIou", out[0]);
    output(b, "OutWrong", out[1]);
    output(b, "OutCorrect", out[2]);
}

const fluid_op metric_ops[] = {
    {"accuracy", build_accuracy, 0}, {"mean_iou", build_mean_iou, 0}, {0}};
