#include "ops/detection.h"

#include "ops/ops.h"

static bool shapes_fit(keel_graph *g, prior_tensors answers, prior_tensors targets) {
    keel_tensor *all[] = {answers.classes, answers.offsets, targets.classes, targets.offsets};
    if (!graph_accepts(g, all, COUNT(all))) return false;
    keel_shape logits = answers.classes->shape;
    keel_shape offsets = KEEL_SHAPE(logits.dim[0], logits.dim[1], 4);
    if (logits.rank == 3 && shape_equal(answers.offsets->shape, offsets) &&
        shape_equal(targets.offsets->shape, offsets))
        return true;
    graph_reject(g,
                 "ssd_loss: the logits %s, offsets %s and target offsets %s must be "
                 "[N,priors,classes] and twice [N,priors,4]",
                 show_shape(logits).text, show_shape(answers.offsets->shape).text,
                 show_shape(targets.offsets->shape).text);
    return false;
}

/* x^2 / 2 up to 1, and |x| - 1/2 beyond. With its slope s held fixed, that is s * (x - s / 2). */
static keel_tensor *smooth_l1(keel_graph *g, keel_tensor *x) {
    keel_tensor *raised = keel_maximum(g, x, keel_constant(g, -1));
    keel_tensor *slope = op_stop_gradient(g, keel_minimum(g, raised, keel_constant(g, 1)));
    keel_tensor *half = keel_multiply(g, slope, keel_constant(g, 0.5f));
    return keel_multiply(g, slope, keel_subtract(g, x, half));
}

static keel_tensor *sum_last_axis(keel_graph *g, keel_tensor *x) {
    return keel_reduce(g, x, KEEL_SUM, (int[]){-1}, 1);
}

/* 1 at the hardest priors of the background. The matched rank below them all, so they are marked
 * only when too few are left. */
static keel_tensor *mine_negatives(keel_graph *g, keel_tensor *entropy, keel_tensor *is_matched,
                                   ssd_options options) {
    keel_tensor *matched = op_reduce(g, is_matched, REDUCE_SUM, 1, 2);
    keel_tensor *wanted = keel_multiply(g, matched, keel_constant(g, options.negative_ratio));
    wanted = keel_maximum(g, wanted, keel_constant(g, options.least_negatives));
    keel_tensor *hardness =
        op_if_equal(g, is_matched, keel_constant(g, 0), entropy, keel_constant(g, -1));
    return op_keep_largest(g, hardness, wanted);
}

ssd_loss op_mined_loss(keel_graph *g, prior_errors errors, ssd_options options) {
    keel_tensor *entropy = errors.entropy, *is_matched = errors.is_matched;
    keel_tensor *counts =
        keel_maximum(g, is_matched, mine_negatives(g, entropy, is_matched, options));
    keel_tensor *class_weights = keel_multiply(g, counts, keel_constant(g, options.class_weight));

    keel_tensor *distance = sum_last_axis(g, smooth_l1(g, errors.miss));
    keel_tensor *offset_weights =
        keel_multiply(g, is_matched, keel_constant(g, options.offset_weight));

    keel_tensor *each = keel_add(g, keel_multiply(g, class_weights, entropy),
                                 keel_multiply(g, offset_weights, distance));
    return (ssd_loss){.sum = sum_last_axis(g, each), .matched = sum_last_axis(g, is_matched)};
}

ssd_loss op_ssd_loss(keel_graph *g, prior_tensors answers, prior_tensors targets,
                     ssd_options options) {
    if (!shapes_fit(g, answers, targets)) return (ssd_loss){0};
    keel_tensor *zero = keel_constant(g, 0);
    prior_errors errors;
    errors.is_matched = op_if_equal(g, targets.classes, zero, zero, keel_constant(g, 1));
    errors.entropy =
        op_smoothed_cross_entropy(g, answers.classes, targets.classes, options.label_smoothing);
    errors.miss = keel_subtract(g, answers.offsets, targets.offsets);
    return op_mined_loss(g, errors, options);
}
