"""Losses, which are unreduced, and measures."""

from keel.fluid._layer import Layer
from keel.fluid._refusals import any_layer, only
from keel.fluid._types import DType
from keel.fluid.framework import Variable
from keel.fluid.layers.tensor import reduce_mean, topk

__getattr__ = any_layer


def cross_entropy(
    input: Variable, label: Variable, soft_label: bool = False, ignore_index: int = -100
) -> Variable:
    op, outputs = (
        ("cross_entropy", ["Y"]) if soft_label else ("cross_entropy2", ["Y", "XShape", "MatchX"])
    )
    attrs = {"ignore_index": ignore_index, "soft_label": True if soft_label else None}
    return Layer(op).ops(op, {"X": input, "Label": label}, outputs, **attrs)[0]


def softmax_with_cross_entropy(
    logits: Variable,
    label: Variable,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Variable | tuple[Variable, Variable]:
    softmax, loss = Layer("softmax_with_cross_entropy").ops(
        "softmax_with_cross_entropy",
        {"Logits": logits, "Label": label},
        ["Softmax", "Loss"],
        soft_label=bool(soft_label),
        ignore_index=ignore_index,
        axis=axis,
    )
    return (loss, softmax) if return_softmax else loss


def sigmoid_cross_entropy_with_logits(
    x: Variable,
    label: Variable,
    ignore_index: int = -100,
    name: str | None = None,
    normalize: bool = False,
) -> Variable:
    op = "sigmoid_cross_entropy_with_logits"
    inputs = {"X": x, "Label": label}
    return Layer(op, name).op(op, inputs, ignore_index=ignore_index, normalize=bool(normalize))


def square_error_cost(input: Variable, label: Variable) -> Variable:
    layer = Layer("square_error_cost")
    return layer.op("square", {"X": layer.op("elementwise_sub", {"X": input, "Y": label})})


def mse_loss(input: Variable, label: Variable) -> Variable:
    return reduce_mean(square_error_cost(input, label))


def label_smooth(
    label: Variable,
    prior_dist: Variable | None = None,
    epsilon: float = 0.1,
    dtype: DType = "float32",
    name: str | None = None,
) -> Variable:
    only("label_smooth", dtype=(dtype, "float32"))
    inputs = {"X": label, "PriorDist": prior_dist}
    return Layer("label_smooth", name).op("label_smooth", inputs, epsilon=float(epsilon))


def accuracy(
    input: Variable,
    label: Variable,
    k: int = 1,
    correct: Variable | None = None,
    total: Variable | None = None,
) -> Variable:
    layer = Layer("accuracy")
    values, indices = topk(input, k)
    share = layer.temporary()
    layer.block.append_op(
        "accuracy",
        {"Out": values, "Indices": indices, "Label": label},
        {
            "Accuracy": share,
            "Correct": correct or layer.temporary("int32"),
            "Total": total or layer.temporary("int32"),
        },
    )
    return share


def mean_iou(
    input: Variable, label: Variable, num_classes: int
) -> tuple[Variable, Variable, Variable]:
    mean, wrong, correct = Layer("mean_iou").ops(
        "mean_iou",
        {"Predictions": input, "Labels": label},
        ["OutMeanIou", "OutWrong", "OutCorrect"],
        num_classes=num_classes,
    )
    return mean, wrong, correct
