/* ssd_loss. Paddle composes it of some thirty ops, none of which reaches an inference model. Here
 * it is one: the host matches priors to truths, and the device does the rest. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "boxes/matching.h"
#include "fluid/detection.h"
#include "ops/detection.h"
#include "ops/ops.h"

enum { TRUE_BOXES, TRUE_LABELS, PRIORS, VARIANCES, MATCH_INPUTS };
enum { IS_MATCHED, CLASSES, OFFSETS, MATCH_OUTPUTS };

typedef struct match_settings {
    float least_overlap;
    int background;
    int64_t classes;
    float variances[BOX_OFFSETS];
} match_settings;

/* Those of all the pictures. */
static keel_status read_truths(host_call *call, truth_box **truths, keel_error *error) {
    const match_settings *s = call->settings;
    const keel_array *boxes = &call->in[TRUE_BOXES], *labels = &call->in[TRUE_LABELS];
    int64_t pictures = call->out[CLASSES].shape.dim[0];
    TRY(check_pictures(boxes, "boxes", pictures, error));
    TRY(check_pictures(labels, "labels", pictures, error));
    if (memcmp(boxes->offsets, labels->offsets, boxes->offset_count * sizeof(int64_t)) != 0)
        return fail(error, KEEL_EINPUT, "a picture has not as many labels as boxes");
    *truths = ARENA_NEW(call->memory, truth_box, (size_t)boxes->shape.dim[0]);
    if (!*truths) return fail_memory(error);
    for (int64_t t = 0; t < boxes->shape.dim[0]; t++) {
        truth_box *truth = &(*truths)[t];
        truth->box = ((const box *)boxes->data)[t];
        TRY(check_finite(truth->box, t, error));
        TRY(read_class(array_get(labels, t), "a box", s->classes, &truth->label, error));
    }
    return KEEL_OK;
}

static keel_status match_batch(host_call *call, keel_error *error) {
    const match_settings *s = call->settings;
    truth_box *truths;
    TRY(read_truths(call, &truths, error));
    const int64_t *starts = call->in[TRUE_BOXES].offsets;
    const float *variances = call->in[VARIANCES].data;
    prior_set priors = {.boxes = call->in[PRIORS].data,
                        .count = (size_t)call->in[PRIORS].shape.dim[0]};
    memcpy(priors.variances, s->variances, sizeof s->variances);
    float *is_matched = call->out[IS_MATCHED].data;
    prior_targets targets = {call->out[CLASSES].data, call->out[OFFSETS].data};
    for (int64_t n = 0; n < call->out[CLASSES].shape.dim[0]; n++) {
        TRY(match_priors(&priors, truths + starts[n], (size_t)(starts[n + 1] - starts[n]),
                         s->least_overlap, targets, error));
        /* Fluid's labels count the background, wherever it is, and a truth may have its label. */
        for (size_t p = 0; p < priors.count; p++) {
            is_matched[p] = targets.classes[p] != BACKGROUND ? 1 : 0;
            targets.classes[p] = is_matched[p] != 0 ? targets.classes[p] - 1 : s->background;
        }
        for (size_t i = 0; variances && i < priors.count * BOX_OFFSETS; i++)
            targets.offsets[i] /= variances[i];
        is_matched += priors.count;
        targets.classes += priors.count;
        targets.offsets += priors.count * BOX_OFFSETS;
    }
    return KEEL_OK;
}

static match_settings read_matching(builder *b, int64_t classes) {
    match_settings s = {.least_overlap = (float)number_attribute(b, "overlap_threshold", 0.5),
                        .background = int_attribute(b, "background_label", 0),
                        .classes = classes};
    const char *type = text_attribute(b, "match_type", "per_prediction");
    if (strcmp(type, "bipartite") == 0)
        s.least_overlap = INFINITY;
    else if (strcmp(type, "per_prediction") != 0)
        reject(b, "match_type is %s, and must be per_prediction or bipartite", type);
    if (s.background < 0 || s.background >= classes)
        reject(b, "background_label is %d, and the classes are 0 to %" PRId64, s.background,
               classes - 1);
    return s;
}

static ssd_options read_mining(builder *b) {
    ssd_options options = {.negative_ratio = (float)number_attribute(b, "neg_pos_ratio", 3),
                           .class_weight = (float)number_attribute(b, "conf_loss_weight", 1),
                           .offset_weight = (float)number_attribute(b, "loc_loss_weight", 1)};
    /* Fluid takes the overlap of every unmatched prior to be 0, so this excludes none of them. */
    if (!(number_attribute(b, "neg_overlap", 0.5) > 0 && options.negative_ratio > 0))
        reject(b, "neg_overlap and neg_pos_ratio must be above 0");
    return options;
}

static bool answers_fit(builder *b, keel_shape offsets, keel_shape logits, keel_shape priors) {
    if (logits.rank == 3 && logits.dim[0] == offsets.dim[0] && logits.dim[1] == offsets.dim[1] &&
        priors.dim[0] == offsets.dim[1])
        return true;
    reject(b, "the locations %s, confidences %s and priors %s must be [N,M,4], [N,M,C] and [M,4]",
           show_shape(offsets).text, show_shape(logits).text, show_shape(priors).text);
    return false;
}

/* Each picture's share of the loss of all that are matched in the group. */
static keel_tensor *normalized(keel_graph *g, ssd_loss loss) {
    keel_tensor *matched = op_reduce(g, loss.matched, REDUCE_SUM, 0, 1);
    return keel_divide(g, loss.sum, keel_maximum(g, matched, keel_constant(g, 1)));
}

void build_ssd_loss(builder *b) {
    fluid_value *offsets = boxes_input(b, "Location", 3), *logits = input(b, "Confidence");
    fluid_value *in[MATCH_INPUTS];
    in[TRUE_BOXES] = boxes_input(b, "GTBox", 2);
    in[TRUE_LABELS] = input(b, "GTLabel");
    in[PRIORS] = priors_input(b);
    if (has_failed(b) || !check_ragged(b, in[TRUE_BOXES], BOX_OFFSETS) ||
        !check_ragged(b, in[TRUE_LABELS], 1) ||
        !answers_fit(b, offsets->shape, logits->shape, in[PRIORS]->shape))
        return;

    int64_t pictures = logits->shape.dim[0], priors = logits->shape.dim[1];
    match_settings s = read_matching(b, logits->shape.dim[2]);
    in[VARIANCES] = variances_input(b, in[PRIORS], s.variances);
    fluid_value *targets[MATCH_OUTPUTS];
    targets[IS_MATCHED] = host_value(b, KEEL_FLOAT32, KEEL_SHAPE(pictures, priors));
    targets[CLASSES] = host_value(b, KEEL_INT32, KEEL_SHAPE(pictures, priors, 1));
    targets[OFFSETS] = host_value(b, KEEL_FLOAT32, offsets->shape);
    add_host_step(b, (host_step){match_batch, &s, sizeof s, .in = in, .in_count = COUNT(in),
                                 .out = targets, .out_count = COUNT(targets)});

    keel_graph *g = graph_of(b);
    keel_tensor *scores = tensor_of(b, logits), *answers = tensor_of(b, offsets);
    keel_tensor *entropy = op_entropy_of_logits(g, scores, tensor_of(b, targets[CLASSES]));
    prior_errors errors;
    errors.entropy = op_reshape(g, entropy, KEEL_SHAPE(pictures, priors));
    errors.is_matched = tensor_of(b, targets[IS_MATCHED]);
    errors.miss = keel_subtract(g, answers, tensor_of(b, targets[OFFSETS]));
    ssd_loss loss = op_mined_loss(g, errors, read_mining(b));
    keel_tensor *each = flag_attribute(b, "normalize", true) ? normalized(g, loss) : loss.sum;
    output(b, "Loss", value_of_tensor(b, op_reshape(g, each, KEEL_SHAPE(pictures, 1))));
}
