"""The layers of a single-shot detector (SSD). A box is (xmin, ymin, xmax, ymax)."""

from collections.abc import Sequence

from keel._errors import InputError
from keel.fluid._layer import Layer
from keel.fluid._refusals import missing_from, only
from keel.fluid.framework import Variable
from keel.fluid.layers.nn import conv2d, softmax
from keel.fluid.layers.tensor import concat, flatten, reshape, transpose

__getattr__ = missing_from(__name__)

Numbers = float | Sequence[float]
Variances = Variable | Sequence[float] | None

_USUAL_VARIANCES = (0.1, 0.1, 0.2, 0.2)


def _floats(numbers: Numbers | None) -> list[float] | None:
    """None for no numbers, which leaves an attribute out."""
    if numbers is None:
        return None
    return list(map(float, numbers if isinstance(numbers, Sequence) else [numbers])) or None


def _split(variances: Variances) -> tuple[Variable | None, list[float] | None]:
    """Those of each prior, which are an input, or those of all, which are an attribute."""
    return (variances, None) if isinstance(variances, Variable) else (None, _floats(variances))


def prior_box(
    input: Variable,
    image: Variable,
    min_sizes: Numbers,
    max_sizes: Numbers | None = None,
    aspect_ratios: Numbers = 1.0,
    variance: Sequence[float] = _USUAL_VARIANCES,
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Variable, Variable]:
    if not isinstance(steps, Sequence) or len(steps) != 2:
        raise InputError(f"prior_box: steps must be a width and a height, and is {steps!r}")
    largest = _floats(max_sizes)
    boxes, variances = Layer("prior_box", name).ops(
        "prior_box",
        {"Input": input, "Image": image},
        ["Boxes", "Variances"],
        min_sizes=_floats(min_sizes),
        max_sizes=largest if largest and largest[0] > 0 else None,
        aspect_ratios=_floats(aspect_ratios) or [1.0],
        variances=_floats(variance),
        flip=bool(flip),
        clip=bool(clip),
        step_w=float(steps[0]),
        step_h=float(steps[1]),
        offset=float(offset),
        min_max_aspect_ratios_order=bool(min_max_aspect_ratios_order),
    )
    boxes.stop_gradient = variances.stop_gradient = True
    return boxes, variances


def _spread_sizes(
    base_size: float, least: int | None, most: int | None, maps: int
) -> tuple[list[float], list[float]]:
    """Each map's min and max size, from percentages of `base_size`."""
    if maps <= 2 or least is None or most is None or most - least < maps - 2:
        raise InputError(
            "multi_box_head needs min_sizes and max_sizes, or else three or more inputs and a "
            "min_ratio that is well below max_ratio"
        )
    step = (most - least) // (maps - 2)
    percents = [least + step * index for index in range(maps - 1)]
    return (
        [base_size * 0.1] + [base_size * percent / 100 for percent in percents],
        [base_size * 0.2] + [base_size * (percent + step) / 100 for percent in percents],
    )


def _for_each(
    inputs: Sequence[Variable], name: str, values: Sequence[Numbers] | None, otherwise: Numbers
) -> Sequence[Numbers]:
    values = values or [otherwise] * len(inputs)
    if not isinstance(values, Sequence) or len(values) < len(inputs):
        raise InputError(f"multi_box_head: {name} must have an entry for each of the inputs")
    return values


def multi_box_head(
    inputs: Sequence[Variable],
    image: Variable,
    base_size: float,
    num_classes: int,
    aspect_ratios: Sequence[Numbers] | None,
    min_ratio: int | None = None,
    max_ratio: int | None = None,
    min_sizes: Sequence[Numbers] | None = None,
    max_sizes: Sequence[Numbers] | None = None,
    steps: Sequence[float] | None = None,
    step_w: Sequence[float] | None = None,
    step_h: Sequence[float] | None = None,
    offset: float = 0.5,
    variance: Sequence[float] = _USUAL_VARIANCES,
    flip: bool = True,
    clip: bool = False,
    kernel_size: int = 1,
    pad: int = 0,
    stride: int = 1,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Variable, Variable, Variable, Variable]:
    """Offsets [N, M, 4], logits [N, M, classes], and the priors and their variances, [M, 4]."""
    if not isinstance(inputs, Sequence) or not inputs:
        raise InputError("multi_box_head: inputs must be a list of feature maps")
    if min_sizes is None:
        min_sizes, max_sizes = _spread_sizes(base_size, min_ratio, max_ratio, len(inputs))

    def head(x: Variable, filters: int) -> Variable:
        return flatten(transpose(conv2d(x, filters, kernel_size, stride, pad), [0, 2, 3, 1]))

    offsets, logits, priors = [], [], []
    for x, least, most, ratios, across, down in zip(
        inputs,
        _for_each(inputs, "min_sizes", min_sizes, []),
        _for_each(inputs, "max_sizes", max_sizes, []),
        _for_each(inputs, "aspect_ratios", aspect_ratios, []),
        _for_each(inputs, "step_w", steps or step_w, 0),
        _for_each(inputs, "step_h", steps or step_h, 0),
        strict=False,
    ):
        options = (variance, flip, clip, (across, down), offset, None, min_max_aspect_ratios_order)
        priors.append(prior_box(x, image, least, most, ratios, *options))
        per_cell = priors[-1][0].shape[2]
        offsets.append(head(x, per_cell * 4))
        logits.append(head(x, per_cell * num_classes))

    rows = [[flatten(part, axis=3) for part in pair] for pair in priors]
    boxes, variances = (concat(parts) for parts in zip(*rows, strict=True))
    boxes.stop_gradient = variances.stop_gradient = True
    return (
        reshape(concat(offsets, axis=1), [0, -1, 4]),
        reshape(concat(logits, axis=1), [0, -1, num_classes]),
        boxes,
        variances,
    )


def box_coder(
    prior_box: Variable,
    prior_box_var: Variances,
    target_box: Variable,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    name: str | None = None,
    axis: int = 0,
) -> Variable:
    own, shared = _split(prior_box_var)
    return Layer("box_coder", name).ops(
        "box_coder",
        {"PriorBox": prior_box, "PriorBoxVar": own, "TargetBox": target_box},
        ["OutputBox"],
        code_type=code_type,
        box_normalized=bool(box_normalized),
        axis=axis,
        variance=shared,
    )[0]


def ssd_loss(
    location: Variable,
    confidence: Variable,
    gt_box: Variable,
    gt_label: Variable,
    prior_box: Variable,
    prior_box_var: Variances = None,
    background_label: int = 0,
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3.0,
    neg_overlap: float = 0.5,
    loc_loss_weight: float = 1.0,
    conf_loss_weight: float = 1.0,
    match_type: str = "per_prediction",
    mining_type: str = "max_negative",
    normalize: bool = True,
    sample_size: int | None = None,  # serves only another type of mining
) -> Variable:
    only("ssd_loss", mining_type=(mining_type, "max_negative"))
    own, shared = _split(prior_box_var)
    answers = {"Location": location, "Confidence": confidence}
    truths = {"GTBox": gt_box, "GTLabel": gt_label}
    return Layer("ssd_loss").ops(
        "ssd_loss",
        {**answers, **truths, "PriorBox": prior_box, "PriorBoxVar": own},
        ["Loss"],
        variance=shared,
        background_label=background_label,
        overlap_threshold=overlap_threshold,
        neg_pos_ratio=neg_pos_ratio,
        neg_overlap=neg_overlap,
        loc_loss_weight=loc_loss_weight,
        conf_loss_weight=conf_loss_weight,
        match_type=match_type,
        normalize=bool(normalize),
    )[0]


def multiclass_nms(
    bboxes: Variable,
    scores: Variable,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    name: str | None = None,
) -> Variable:
    detections = Layer("multiclass_nms", name).op(
        "multiclass_nms",
        {"BBoxes": bboxes, "Scores": scores},
        background_label=int(background_label),
        score_threshold=float(score_threshold),
        nms_top_k=int(nms_top_k),
        nms_threshold=float(nms_threshold),
        nms_eta=float(nms_eta),
        keep_top_k=int(keep_top_k),
        normalized=bool(normalized),
    )
    detections.stop_gradient = True
    return detections


def detection_output(
    loc: Variable,
    scores: Variable,
    prior_box: Variable,
    prior_box_var: Variances,
    background_label: int = 0,
    nms_threshold: float = 0.3,
    nms_top_k: int = 400,
    keep_top_k: int = 200,
    score_threshold: float = 0.01,
    nms_eta: float = 1.0,
    return_index: bool = False,
) -> Variable:
    """As in Paddle, `background_label` and `nms_eta` have no effect."""
    only("detection_output", return_index=(return_index, False))
    name = Layer("detection_output").name
    boxes = box_coder(prior_box, prior_box_var, loc, "decode_center_size")
    by_class = transpose(softmax(scores), [0, 2, 1])
    return multiclass_nms(
        boxes, by_class, score_threshold, nms_top_k, keep_top_k, nms_threshold, name=name
    )


def detection_map(
    detect_res: Variable,
    label: Variable | Sequence[Variable],
    class_num: int | None,
    background_label: int = 0,
    overlap_threshold: float = 0.3,
    evaluate_difficult: bool = True,
    has_state: Variable | None = None,
    input_states: Sequence[Variable] = (),
    out_states: Sequence[Variable] = (),
    ap_version: str = "integral",
) -> Variable:
    """As in Paddle, `background_label` has no effect: every class that has truths counts."""
    layer = Layer("detection_map")
    mean = layer.temporary(stop_gradient=True)
    slots = ["PosCount", "TruePos", "FalsePos"]
    before = dict(zip(slots, input_states or (), strict=False))
    after = {f"Accum{slot}": state for slot, state in zip(slots, out_states or (), strict=False)}
    layer.block.append_op(
        "detection_map",
        {"DetectRes": detect_res, "Label": label, "HasState": has_state, **before},
        {"MAP": mean, **after},
        {
            "class_num": class_num,
            "overlap_threshold": float(overlap_threshold),
            "evaluate_difficult": bool(evaluate_difficult),
            "ap_type": ap_version,
        },
    )
    return mean
