"""Layers that make, move, multiply and reduce tensors."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from keel.fluid._layer import Layer, initialise
from keel.fluid._refusals import any_layer
from keel.fluid._types import DType, var_type
from keel.fluid.framework import Parameter, Variable
from keel.fluid.initializer import Constant, Initializer, NumpyArrayInitializer
from keel.fluid.param_attr import Attr

__getattr__ = any_layer


def create_tensor(dtype: DType, name: str | None = None, persistable: bool = False) -> Variable:
    layer = Layer("create_tensor", name)
    return layer.block.create_var(layer.name, dtype=dtype, persistable=persistable)


def create_parameter(
    shape: Sequence[int],
    dtype: DType,
    name: str | None = None,
    attr: Attr = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter:
    layer = Layer("create_parameter", name)
    return layer.parameter(attr or name, shape, default_initializer, is_bias, dtype)


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: DType,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Variable:
    """Its first value comes from the startup program, so it is always persistable."""
    variable = Layer("global_var", name).block.create_var(
        name, shape=shape, dtype=dtype, persistable=True, stop_gradient=True
    )
    initialise(variable, Constant(value))
    return variable


def fill_constant(
    shape: Sequence[int],
    dtype: DType,
    value: float,
    force_cpu: bool = False,
    out: Variable | None = None,
) -> Variable:
    attrs = {"shape": shape, "dtype": var_type(dtype), "value": float(value)}
    out = Layer("fill_constant").op("fill_constant", {}, out, **attrs)
    out.stop_gradient = True
    return out


def fill_constant_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    dtype: DType,
    value: float,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    force_cpu: bool = False,
) -> Variable:
    return Layer("fill_constant_batch_size_like").op(
        "fill_constant_batch_size_like",
        {"Input": input},
        shape=shape,
        dtype=var_type(dtype),
        value=float(value),
        input_dim_idx=input_dim_idx,
        output_dim_idx=output_dim_idx,
    )


def zeros(shape: Sequence[int], dtype: DType, force_cpu: bool = False) -> Variable:
    return fill_constant(shape, dtype, 0.0)


def ones(shape: Sequence[int], dtype: DType, force_cpu: bool = False) -> Variable:
    return fill_constant(shape, dtype, 1.0)


def assign(input: Variable | NDArray[Any], output: Variable | None = None) -> Variable:
    layer = Layer("assign")
    if not isinstance(input, np.ndarray):
        return layer.op("assign", {"X": input}, output)
    output = output or layer.temporary()
    output.shape, output.dtype = input.shape, var_type(input.dtype)
    NumpyArrayInitializer(input)(output, layer.block)
    return output


def cast(x: Variable, dtype: DType) -> Variable:
    return Layer("cast").op("cast", {"X": x}, in_dtype=x.dtype, out_dtype=var_type(dtype))


def shape(input: Variable) -> Variable:
    return Layer("shape").op("shape", {"Input": input})


def _rearrange(layer: Layer, op: str, x: Variable, /, **attrs: object) -> Variable:
    return layer.ops(op, {"X": x}, ["Out", "XShape"], **attrs)[0]


def reshape(
    x: Variable,
    shape: Sequence[int] | Variable,
    actual_shape: Variable | None = None,
    act: str | None = None,
    inplace: bool = False,
    name: str | None = None,
) -> Variable:
    layer = Layer("reshape2", name)
    if isinstance(shape, Variable):
        actual_shape = shape
        shape = []
    out, _ = layer.ops("reshape2", {"X": x, "Shape": actual_shape}, ["Out", "XShape"], shape=shape)
    return layer.activate(out, act)


def flatten(x: Variable, axis: int = 1, name: str | None = None) -> Variable:
    return _rearrange(Layer("flatten", name), "flatten2", x, axis=axis)


def transpose(x: Variable, perm: Sequence[int], name: str | None = None) -> Variable:
    return _rearrange(Layer("transpose", name), "transpose2", x, axis=perm)


def squeeze(input: Variable, axes: Sequence[int], name: str | None = None) -> Variable:
    return _rearrange(Layer("squeeze", name), "squeeze2", input, axes=axes)


def unsqueeze(input: Variable, axes: int | Sequence[int], name: str | None = None) -> Variable:
    axes = [axes] if isinstance(axes, int) else axes
    return _rearrange(Layer("unsqueeze2", name), "unsqueeze2", input, axes=axes)


def concat(input: Sequence[Variable], axis: int = 0, name: str | None = None) -> Variable:
    return Layer("concat", name).op("concat", {"X": input}, axis=axis)


def split(
    input: Variable, num_or_sections: int | Sequence[int], dim: int = -1, name: str | None = None
) -> list[Variable]:
    layer = Layer("split", name)
    num, sections = (
        (num_or_sections, []) if isinstance(num_or_sections, int) else (0, list(num_or_sections))
    )
    parts = [layer.temporary() for _ in range(num or len(sections))]
    attrs = {"num": num, "sections": sections, "axis": dim + len(input.shape) * (dim < 0)}
    layer.block.append_op("split", {"X": input}, {"Out": parts}, attrs)
    return parts


def slice(
    input: Variable, axes: Sequence[int], starts: Sequence[int], ends: Sequence[int]
) -> Variable:
    return Layer("slice").op("slice", {"Input": input}, axes=axes, starts=starts, ends=ends)


def gather(input: Variable, index: Variable, overwrite: bool = True) -> Variable:
    return Layer("gather").op("gather", {"X": input, "Index": index})


def pad(
    x: Variable, paddings: Sequence[int], pad_value: float = 0.0, name: str | None = None
) -> Variable:
    return Layer("pad", name).op("pad", {"X": x}, paddings=paddings, pad_value=float(pad_value))


def one_hot(input: Variable, depth: int, allow_out_of_range: bool = False) -> Variable:
    """Ids [N, 1] give [N, depth]."""
    attrs = {"depth": depth, "allow_out_of_range": bool(allow_out_of_range)}
    return Layer("one_hot").op("one_hot", {"X": input}, **attrs)


def topk(input: Variable, k: int, name: str | None = None) -> tuple[Variable, Variable]:
    values, indices = Layer("top_k", name).ops("top_k", {"X": input}, ["Out", "Indices"], k=k)
    values.stop_gradient = indices.stop_gradient = True
    return values, indices


def argmax(x: Variable, axis: int = 0) -> Variable:
    return Layer("arg_max").op("arg_max", {"X": x}, axis={"long": axis})


def sums(input: Sequence[Variable], out: Variable | None = None) -> Variable:
    return Layer("sum").op("sum", {"X": input}, out)


def sum(x: Variable | Sequence[Variable]) -> Variable:
    return Layer("sum").op("sum", {"X": x})


def mul(
    x: Variable,
    y: Variable,
    x_num_col_dims: int = 1,
    y_num_col_dims: int = 1,
    name: str | None = None,
) -> Variable:
    attrs = {"x_num_col_dims": x_num_col_dims, "y_num_col_dims": y_num_col_dims}
    return Layer("mul", name).op("mul", {"X": x, "Y": y}, **attrs)


def matmul(
    x: Variable,
    y: Variable,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
    name: str | None = None,
) -> Variable:
    flips = {"transpose_X": bool(transpose_x), "transpose_Y": bool(transpose_y)}
    return Layer("matmul", name).op("matmul", {"X": x, "Y": y}, alpha=float(alpha), **flips)


def mean(x: Variable, name: str | None = None) -> Variable:
    return Layer("mean", name).op("mean", {"X": x})


class _Reduction(Protocol):
    def __call__(
        self,
        input: Variable,
        dim: int | Sequence[int] | None = None,
        keep_dim: bool = False,
        name: str | None = None,
    ) -> Variable: ...


def _reduction(op: str) -> _Reduction:
    def layer(
        input: Variable,
        dim: int | Sequence[int] | None = None,
        keep_dim: bool = False,
        name: str | None = None,
    ) -> Variable:
        axes = [dim] if isinstance(dim, int) else list(dim or ())
        attrs = {"dim": axes or [0], "keep_dim": bool(keep_dim), "reduce_all": not axes}
        return Layer(op, name).op(op, {"X": input}, **attrs)

    layer.__name__ = layer.__qualname__ = op
    return layer


reduce_sum = _reduction("reduce_sum")
reduce_mean = _reduction("reduce_mean")
reduce_max = _reduction("reduce_max")
reduce_min = _reduction("reduce_min")
