"""The layers of a config, with the older trainer's defaults and names for parameters."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from keel import fluid
from keel._errors import InputError
from keel._old_trainer.attributes import (
    Activation,
    AvgPooling,
    ExtraAttr,
    LinearActivation,
    MaxPooling,
    ParamAttr,
    ReluActivation,
    TanhActivation,
    parameter,
)
from keel._old_trainer.config import PHASES, config
from keel.fluid import Variable
from keel.fluid._refusals import only, unsupported
from keel.fluid.initializer import Constant, Normal

Attr = ParamAttr | bool | None
Pooling = MaxPooling | AvgPooling | None
Sides = int | Sequence[int]  # across, then down


@dataclass
class Layer:
    name: str
    size: int
    num_filters: int | None = None
    values: dict[str, Variable] = field(default_factory=dict)  # by phase, like the next
    logits: dict[str, Variable] = field(default_factory=dict)  # if it ends in a softmax

    def value(self, phase: str) -> Variable:
        return self.values[phase]


@dataclass
class Data(Layer):
    """What it holds is told by its first use, so it is declared only then."""

    role: Literal["photo", "label"] | None = None
    sides: tuple[int, int] | None = None

    def value(self, phase: str, role: Literal["photo", "label"] = "photo") -> Variable:
        if self.role not in (None, role):
            raise InputError(f"the data layer {self.name} is used as a {self.role} and a {role}")
        self.role = role
        if phase not in self.values:
            size, kind = (self.size, "float32") if role == "photo" else (1, "int64")
            self.values[phase] = fluid.layers.data(self.name, [size], dtype=kind)
        return self.values[phase]


@dataclass
class Cost(Layer):
    """Its values are each sample's cost."""

    classes: int = 0
    accuracy: dict[str, Variable] = field(default_factory=dict)


def _named(name: str | None, kind: str) -> str:
    if name is None:
        name = f"__{kind}_{config.unnamed[kind]}__"
        config.unnamed[kind] += 1
    if name in config.layers:
        raise InputError(f"two layers are named {name}")
    if "/" in name:
        raise InputError(f"the layer name {name} holds a /, so its parameters could not be saved")
    return name


def _add(
    name: str, build: Callable[[str], Variable], act: Activation, extra: ExtraAttr | None
) -> Layer:
    layer = Layer(name, 0)
    for phase in PHASES:
        with config.building(phase):
            y = build(phase)
            if act.op == "softmax":
                y = layer.logits[phase] = _flat(y)
            if act.op:
                y = getattr(fluid.layers, act.op)(y)
            if extra and extra.drop_rate:
                y = fluid.layers.dropout(y, extra.drop_rate, is_test=phase == "test")
                layer.logits.clear()
            layer.values[phase] = y
    layer.size = math.prod(y.shape[1:])
    layer.num_filters = y.shape[1] if len(y.shape) == 4 else None
    config.layers[name] = layer
    return layer


def _flat(x: Variable) -> Variable:
    return x if len(x.shape) == 2 else fluid.layers.reshape(x, [-1, math.prod(x.shape[1:])])


def _image(layer: Layer, phase: str, channels: int | None) -> Variable:
    """A flat layer is taken as square, unless its data layer gave its sides."""
    x = layer.value(phase)
    if layer.num_filters and channels in (None, layer.num_filters):
        return x
    if not channels:
        raise InputError(f"{layer.name} is not an image yet: give num_channels")
    side = math.isqrt(layer.size // channels)
    height, width = (isinstance(layer, Data) and layer.sides) or (side, side)
    if channels * height * width != layer.size:
        raise InputError(f"{layer.name} has {layer.size} values: not {channels} square channels")
    return fluid.layers.reshape(x, [-1, channels, height, width])


def _sides(both: Sides, down: int | None) -> list[int]:
    """Fluid's order: down, then across."""
    across, usual = (both, both) if isinstance(both, int) else both
    return [usual if down is None else down, across]


def _bias(given: Attr, name: str) -> fluid.ParamAttr | Literal[False]:
    return given is not False and parameter(given, f"_{name}.wbias", Constant(0.0))


def _several(input: Layer | Sequence[Layer]) -> list[Layer]:
    return [input] if isinstance(input, Layer) else list(input)


def data_layer(
    name: str,
    size: int,
    height: int | None = None,
    width: int | None = None,
    layer_attr: ExtraAttr | None = None,
) -> Layer:
    sides = (height, width) if height and width else None
    layer = config.layers[name] = Data(_named(name, "data"), size, sides=sides)
    return layer


def fc_layer(
    input: Layer | Sequence[Layer],
    size: int,
    act: Activation | None = None,
    name: str | None = None,
    param_attr: Attr | Sequence[Attr] = None,
    bias_attr: Attr = None,
    layer_attr: ExtraAttr | None = None,
) -> Layer:
    name, sources = _named(name, "fc_layer"), _several(input)
    attrs = param_attr if isinstance(param_attr, Sequence) else [param_attr] * len(sources)
    weights: list[Any] = [
        parameter(attr, f"_{name}.w{place}", Normal(0, 1 / math.sqrt(source.size)))
        for place, (source, attr) in enumerate(zip(sources, attrs, strict=True))
    ]

    def build(phase: str) -> Variable:
        xs = [source.value(phase) for source in sources]
        return fluid.layers.fc(xs, size, param_attr=weights, bias_attr=_bias(bias_attr, name))

    return _add(name, build, act or TanhActivation(), layer_attr)


def img_conv_layer(
    input: Layer,
    filter_size: Sides,
    num_filters: int,
    name: str | None = None,
    num_channels: int | None = None,
    act: Activation | None = None,
    groups: int = 1,
    stride: Sides = 1,
    padding: Sides = 0,
    *,
    bias_attr: Attr = None,
    param_attr: Attr = None,
    shared_biases: bool = True,
    layer_attr: ExtraAttr | None = None,
    filter_size_y: int | None = None,
    stride_y: int | None = None,
    padding_y: int | None = None,
    trans: bool = False,
    layer_type: str | None = None,
) -> Layer:
    only("img_conv_layer", shared_biases=(shared_biases, True), trans=(trans, False))
    name, window = _named(name, "conv"), _sides(filter_size, filter_size_y)

    def build(phase: str) -> Variable:
        x = _image(input, phase, num_channels)
        usual = Normal(0, math.sqrt(2 / (window[1] ** 2 * x.shape[1])))
        return fluid.layers.conv2d(
            x,
            num_filters,
            window,
            _sides(stride, stride_y),
            _sides(padding, padding_y),
            groups=groups,
            param_attr=parameter(param_attr, f"_{name}.w0", usual),
            bias_attr=_bias(bias_attr, name),
        )

    return _add(name, build, act or ReluActivation(), layer_attr)


def img_pool_layer(
    input: Layer,
    pool_size: int,
    name: str | None = None,
    num_channels: int | None = None,
    pool_type: Pooling = None,
    stride: int = 1,
    padding: int = 0,
    layer_attr: ExtraAttr | None = None,
    pool_size_y: int | None = None,
    stride_y: int | None = None,
    padding_y: int | None = None,
    ceil_mode: bool = True,
) -> Layer:
    def build(phase: str) -> Variable:
        return fluid.layers.pool2d(
            _image(input, phase, num_channels),
            _sides(pool_size, pool_size_y),
            (pool_type or MaxPooling()).kind,
            _sides(stride, stride_y),
            _sides(padding, padding_y),
            ceil_mode=ceil_mode,
            exclusive=not (padding or padding_y),
        )

    return _add(_named(name, "pool"), build, LinearActivation(), layer_attr)


def batch_norm_layer(
    input: Layer,
    act: Activation | None = None,
    name: str | None = None,
    num_channels: int | None = None,
    bias_attr: Attr = None,
    param_attr: Attr = None,
    layer_attr: ExtraAttr | None = None,
    batch_norm_type: str | None = None,
    moving_average_fraction: float = 0.9,
    use_global_stats: bool | None = None,
) -> Layer:
    """`use_global_stats` concerns tests alone: if False, they take each batch's statistics."""
    name = _named(name, "batch_norm")
    config.moving_variances.append(f"_{name}.w2")
    is_flat = num_channels in (None, input.size) and not input.num_filters

    def build(phase: str) -> Variable:
        return fluid.layers.batch_norm(
            input.value(phase) if is_flat else _image(input, phase, num_channels),
            is_test=phase == "test" and (use_global_stats is None or bool(use_global_stats)),
            momentum=moving_average_fraction,
            param_attr=parameter(param_attr, f"_{name}.w0", Constant(1.0)),
            bias_attr=_bias(bias_attr, name),
            moving_mean_name=f"_{name}.w1",
            moving_variance_name=f"_{name}.w2",
        )

    return _add(name, build, act or ReluActivation(), layer_attr)


def _joined(sources: Sequence[Layer], phase: str, first_shared_axis: int) -> list[Variable]:
    """As images if they line up as such, and otherwise flat."""
    xs = [source.value(phase) for source in sources]
    lines_up = len({x.shape[first_shared_axis:] for x in xs}) == 1
    return xs if lines_up else [_flat(x) for x in xs]


def addto_layer(
    input: Layer | Sequence[Layer],
    act: Activation | None = None,
    name: str | None = None,
    bias_attr: Attr = None,
    layer_attr: ExtraAttr | None = None,
) -> Layer:
    only("addto_layer", bias_attr=(bias_attr or None, None))
    name, sources = _named(name, "addto"), _several(input)
    if len({source.size for source in sources}) != 1:
        sizes = ", ".join(f"{source.name} has {source.size}" for source in sources)
        raise InputError(f"{name} adds layers of different sizes: {sizes}")

    def build(phase: str) -> Variable:
        return functools.reduce(fluid.layers.elementwise_add, _joined(sources, phase, 1))

    return _add(name, build, act or LinearActivation(), layer_attr)


def concat_layer(
    input: Sequence[Layer],
    act: Activation | None = None,
    name: str | None = None,
    layer_attr: ExtraAttr | None = None,
) -> Layer:
    def build(phase: str) -> Variable:
        return fluid.layers.concat(_joined(_several(input), phase, 2), axis=1)

    return _add(_named(name, "concat"), build, act or LinearActivation(), layer_attr)


def dropout_layer(input: Layer, dropout_rate: float, name: str | None = None) -> Layer:
    return _add(_named(name, "dropout"), input.value, LinearActivation(), ExtraAttr(dropout_rate))


def cross_entropy(input: Layer, label: Layer, name: str | None = None, coeff: float = 1.0) -> Layer:
    if not input.logits:
        raise unsupported(f"a cost on {input.name}, which does not end in SoftmaxActivation")
    if not isinstance(label, Data):
        raise InputError(f"the label {label.name} must be a data layer")
    cost = Cost(_named(name, "cost"), 1, classes=input.size)
    for phase in PHASES:
        with config.building(phase):
            logits, truth = input.logits[phase], label.value(phase, "label")
            each = fluid.layers.softmax_with_cross_entropy(logits, truth)
            assert isinstance(each, Variable)
            cost.values[phase] = each if coeff == 1 else each * coeff
            cost.accuracy[phase] = fluid.layers.accuracy(logits, truth)
    config.layers[cost.name] = cost
    return cost


def classification_cost(
    input: Layer, label: Layer, *, name: str | None = None, coeff: float = 1.0
) -> Layer:
    return cross_entropy(input, label, name, coeff)
