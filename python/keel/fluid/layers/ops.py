"""Layers that work element by element.

Here and elsewhere, `use_cudnn` and `use_mkldnn` are taken and change nothing.
"""

from typing import Protocol

from keel.fluid._layer import Layer
from keel.fluid._refusals import any_layer, only
from keel.fluid.framework import Variable

__getattr__ = any_layer


class _Unary(Protocol):
    def __call__(
        self, x: Variable, name: str | None = None, *, use_mkldnn: bool = False
    ) -> Variable: ...


class _Binary(Protocol):
    def __call__(
        self,
        x: Variable,
        y: Variable,
        axis: int = -1,
        act: str | None = None,
        name: str | None = None,
        *,
        use_mkldnn: bool = False,
    ) -> Variable: ...


def _map(op: str, x: Variable, name: str | None, /, **attrs: float) -> Variable:
    reals = {key: v if isinstance(v, Variable) else float(v) for key, v in attrs.items()}
    return Layer(op, name).op(op, {"X": x}, **reals)


def _unary(op: str) -> _Unary:
    def layer(x: Variable, name: str | None = None, *, use_mkldnn: bool = False) -> Variable:
        return _map(op, x, name)

    layer.__name__ = layer.__qualname__ = op
    return layer


def _binary(op: str) -> _Binary:
    def layer(
        x: Variable,
        y: Variable,
        axis: int = -1,
        act: str | None = None,
        name: str | None = None,
        *,
        use_mkldnn: bool = False,
    ) -> Variable:
        made = Layer(op, name)
        return made.activate(made.op(op, {"X": x, "Y": y}, axis=axis), act)

    layer.__name__ = layer.__qualname__ = op
    return layer


relu = _unary("relu")
sigmoid = _unary("sigmoid")
tanh = _unary("tanh")
exp = _unary("exp")
log = _unary("log")
sqrt = _unary("sqrt")
square = _unary("square")
abs = _unary("abs")
floor = _unary("floor")
ceil = _unary("ceil")
cos = _unary("cos")
sin = _unary("sin")

elementwise_add = _binary("elementwise_add")
elementwise_sub = _binary("elementwise_sub")
elementwise_mul = _binary("elementwise_mul")
elementwise_div = _binary("elementwise_div")
elementwise_max = _binary("elementwise_max")
elementwise_min = _binary("elementwise_min")
elementwise_pow = _binary("elementwise_pow")


def elu(
    x: Variable, alpha: float = 1.0, name: str | None = None, *, use_mkldnn: bool = False
) -> Variable:
    return _map("elu", x, name, alpha=alpha)


def leaky_relu(
    x: Variable, alpha: float = 0.02, name: str | None = None, *, use_mkldnn: bool = False
) -> Variable:
    return _map("leaky_relu", x, name, alpha=alpha)


def relu6(
    x: Variable, threshold: float = 6.0, name: str | None = None, *, use_mkldnn: bool = False
) -> Variable:
    return _map("relu6", x, name, threshold=threshold)


def swish(x: Variable, beta: float = 1.0, name: str | None = None) -> Variable:
    only("swish", beta=(beta, 1.0))  # Fluid takes another beta, and then ignores it
    return _map("swish", x, name, beta=beta)


def hard_sigmoid(
    x: Variable, slope: float = 0.2, offset: float = 0.5, name: str | None = None
) -> Variable:
    return _map("hard_sigmoid", x, name, slope=slope, offset=offset)


def hard_swish(
    x: Variable,
    threshold: float = 6.0,
    scale: float = 6.0,
    offset: float = 3.0,
    name: str | None = None,
) -> Variable:
    return _map("hard_swish", x, name, threshold=threshold, scale=scale, offset=offset)


def pow(x: Variable, factor: float = 1.0, name: str | None = None) -> Variable:
    return _map("pow", x, name, factor=factor)


def clip(x: Variable, min: float, max: float, name: str | None = None) -> Variable:
    return _map("clip", x, name, min=min, max=max)


def scale(
    x: Variable,
    scale: float = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    layer = Layer("scale", name)
    attrs = {"scale": float(scale), "bias": float(bias), "bias_after_scale": bias_after_scale}
    return layer.activate(layer.op("scale", {"X": x}, **attrs), act)
