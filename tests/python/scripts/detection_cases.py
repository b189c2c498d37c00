"""Each of Fluid's detection layers with its options, on seeded inputs, under Paddle or Keel.

detection_cases.py RESULTS.npz
"""

import sys
from functools import partial

import numpy as np
import paddle.fluid as fluid

layers = fluid.layers
place = fluid.CPUPlace()
exe = fluid.Executor(place)
CLASSES = 4


class Case:
    """A program of its own, with its feeds."""

    def __init__(self):
        self.random = np.random.RandomState(0)
        self.feed = {}

    def data(self, values, lengths=None, batched=True):
        values = np.asarray(values)
        values = values.astype("float32" if values.dtype.kind == "f" else "int32")
        name = f"feed_{len(self.feed)}"
        self.feed[name] = fluid.create_lod_tensor(values, [lengths], place) if lengths else values
        shape = [None, *values.shape[1:]] if batched else values.shape
        return fluid.data(name, shape, values.dtype.name, lod_level=1 if lengths else 0)

    def boxes(self, *shape, scale=1):
        sides = self.random.uniform(0.1, 0.6, (*shape, 2))
        corners = self.random.uniform(0, 1 - sides)
        return scale * np.concatenate([corners, corners + sides], axis=-1)

    def picture(self, height, width, count=1):
        return self.data(np.zeros((count, 1, height, width)))

    def run(self, *fetches):
        return exe.run(feed=self.feed, fetch_list=list(fetches), return_numpy=False)


def prior_box(case, **options):
    return case.run(*layers.prior_box(case.picture(2, 3), case.picture(50, 70), **options))


def multi_box_head(case, maps, **options):
    inputs = [case.picture(side, side) for side in maps]
    head = layers.multi_box_head(inputs, case.picture(90, 90), 90, CLASSES, **options)
    exe.run(fluid.default_startup_program())
    offsets, logits, priors, variances = case.run(*head)
    return [np.shape(np.array(offsets)), np.shape(np.array(logits)), priors, variances]


def box_coder(case, targets, variances=None, lengths=None, scale=1, **options):
    priors = case.data(case.boxes(5, scale=scale), batched=False)
    variances = variances or case.data(case.random.uniform(0.1, 0.3, (5, 4)), batched=False)
    targets = case.boxes(*targets, scale=scale if len(targets) == 1 else 1)
    targets = case.data(targets, lengths, batched=bool(lengths) or "axis" not in options)
    return case.run(layers.box_coder(priors, variances, targets, **options))


def ssd_loss(case, lengths=(2, 1, 6), **options):
    """The losses, and the gradients of their sum."""
    count = len(lengths)
    priors, variances = layers.prior_box(
        case.picture(4, 4, count),
        case.picture(90, 90, count),
        [25, 50],
        [50.0, 70.0],
        [2],
        flip=True,
    )
    priors, variances = layers.flatten(priors, 3), layers.flatten(variances, 3)
    answers = []
    for name, columns in [("offsets", 4), ("logits", CLASSES)]:
        shape = [priors.shape[0], columns]
        shift = layers.create_parameter(shape, "float32", attr=fluid.ParamAttr(name), is_bias=True)
        answers.append(case.data(case.random.normal(size=[count, *shape])) + shift)
    boxes = case.data(case.boxes(sum(lengths)), list(lengths))
    labels = case.data(case.random.randint(CLASSES, size=(sum(lengths), 1)), list(lengths))
    losses = layers.ssd_loss(*answers, boxes, labels, priors, variances, **options)
    fluid.optimizer.SGD(1.0).minimize(layers.reduce_sum(losses))
    exe.run(fluid.default_startup_program())
    return case.run(losses, "offsets@GRAD", "logits@GRAD")


def multiclass_nms(case, threshold=0.5, top_k=-1, keep=-1, scale=1, **options):
    scores = case.random.uniform(size=(3, CLASSES, 20)).round(2)  # with ties
    scores[1] = 0
    boxes, scores = case.data(case.boxes(3, 20, scale=scale)), case.data(scores)
    return case.run(layers.multiclass_nms(boxes, scores, threshold, top_k, keep, **options))


def detection_output(case, **options):
    priors = case.data(case.boxes(30), batched=False)
    variances = case.data(np.tile([0.1, 0.1, 0.2, 0.2], (30, 1)), batched=False)
    offsets, logits = (case.data(case.random.normal(size=(2, 30, n))) for n in (4, CLASSES))
    return case.run(layers.detection_output(offsets, logits, priors, variances, **options))


def detection_map(case, with_difficult=True, **options):
    """Both scores of four batches, with a reset before the last. Class 3 is never detected."""
    metric, scores = None, []
    for batch in range(4):
        lengths, truths = [5, 2, 6], case.boxes(13)
        labels = case.random.randint(CLASSES, size=(13, 1))
        found = np.hstack([labels % 3, np.zeros((13, 1)), truths]).repeat(2, axis=0)
        found[:, 1:] += case.random.normal(scale=0.05, size=(26, 5))
        found[:, 1] = case.random.uniform(size=26)
        difficult = case.random.randint(4, size=(13, 1)) // 3
        case.feed.clear()
        with fluid.program_guard(fluid.Program() if metric else fluid.default_main_program()):
            inputs = [case.data(found, [2 * length for length in lengths])]
            inputs += [case.data(labels, lengths), case.data(truths, lengths)]
            inputs += [case.data(difficult, lengths)] if with_difficult else []
        if not metric:
            metric = fluid.metrics.DetectionMAP(*inputs, class_num=CLASSES, **options)
            exe.run(fluid.default_startup_program())
        if batch == 3:
            metric.reset(exe)
        scores.append([np.array(score) for score in case.run(*metric.get_map_var())])
    return [scores]


decoder = partial(box_coder, code_type="decode_center_size")
CASES = {
    "priors": partial(prior_box, min_sizes=[20]),
    "priors_flipped": partial(
        prior_box, min_sizes=[9, 21], max_sizes=[17.0, 44.0], aspect_ratios=[2, 0.5, 3], flip=True
    ),
    "priors_stepped": partial(prior_box, min_sizes=30, steps=[16, 24], offset=0.3, clip=True),
    "priors_one_step": partial(
        prior_box, min_sizes=30, steps=[16, 0], variance=[0.1, 0.2, 0.3, 1.0]
    ),
    "priors_squares_first": partial(
        prior_box,
        min_sizes=9,
        max_sizes=[17.0],
        aspect_ratios=1.7,
        min_max_aspect_ratios_order=True,
    ),
    "priors_by_ratio": partial(
        multi_box_head,
        maps=[3, 2, 1, 1],
        aspect_ratios=[2, [2, 3], 2, 2],
        min_ratio=20,
        max_ratio=90,
    ),
    "priors_by_size": partial(
        multi_box_head,
        maps=[3, 2],
        aspect_ratios=[[2], [3]],
        min_sizes=[20, 40],
        max_sizes=[[], 60.0],
        steps=[32, 50],
        flip=False,
        kernel_size=3,
        pad=1,
    ),
    "encode": partial(box_coder, targets=[3]),
    "encode_ragged": partial(
        box_coder, targets=[3], lengths=[1, 2], variances=[0.1, 0.2, 0.3, 1.0]
    ),
    "encode_pixels": partial(box_coder, targets=[3], scale=40, box_normalized=False),
    "decode": partial(decoder, targets=[2, 5]),
    "decode_across": partial(decoder, targets=[5, 2], axis=1),
    "decode_pixels": partial(decoder, targets=[2, 5], scale=40, box_normalized=False),
    "loss": ssd_loss,
    "loss_crowded": partial(ssd_loss, lengths=[70, 1]),
    "loss_of_pairs": partial(ssd_loss, match_type="bipartite", normalize=False),
    "loss_last_background": partial(ssd_loss, background_label=3, overlap_threshold=0.3),
    "loss_weighted": partial(
        ssd_loss, neg_pos_ratio=1.5, loc_loss_weight=2.0, conf_loss_weight=0.5
    ),
    "nms": multiclass_nms,
    "nms_limited": partial(multiclass_nms, top_k=5, keep=8, background_label=2),
    "nms_adaptive": partial(multiclass_nms, nms_threshold=0.7, nms_eta=0.8, background_label=-1),
    "nms_pixels": partial(multiclass_nms, scale=8, normalized=False),
    "nms_of_nothing": partial(multiclass_nms, threshold=1.0),
    "output": partial(detection_output, keep_top_k=25),
    "output_ignores": partial(detection_output, background_label=1, nms_eta=0.5, nms_threshold=0.6),
    "map": detection_map,
    "map_plain": partial(detection_map, with_difficult=False, overlap_threshold=0.3),
    "map_voc": partial(detection_map, evaluate_difficult=False, ap_version="11point"),
}

results = {}
for name, function in CASES.items():
    programs = fluid.program_guard(fluid.Program(), fluid.Program())
    with programs, fluid.scope_guard(fluid.core.Scope()):
        for index, result in enumerate(function(Case())):
            results[f"{name}.{index}"] = np.array(result)
            if hasattr(result, "lod") and result.lod():
                results[f"{name}.{index}.lod"] = result.lod()
np.savez_compressed(sys.argv[1], **results)
