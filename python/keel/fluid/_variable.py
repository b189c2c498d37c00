"""The variables of a program, and the ops that Python's operators on them append."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from keel._errors import InputError
from keel.fluid import unique_name
from keel.fluid._refusals import unsupported
from keel.fluid._types import NUMPY_TYPES, DType, VarType, var_type

if TYPE_CHECKING:
    from keel.fluid.framework import Block, Operator
    from keel.fluid.param_attr import ParamAttr

_END = 2**31 - 1  # of a slice that has none

_Operator = Callable[["Variable", "Variable | float"], "Variable"]


def _operator(
    op: str,
    reflected: bool = False,
    as_scale: Callable[[float], tuple[float, float]] | None = None,
) -> _Operator:
    """`as_scale` turns a number into the factor and the bias that do the same as `op`."""

    def apply(self: Variable, other: Variable | float) -> Variable:
        if not isinstance(other, Variable | numbers.Real):
            return NotImplemented  # type: ignore[no-any-return]
        if not isinstance(other, Variable):
            if as_scale and (op != "elementwise_div" or self.dtype in (VarType.FP32, VarType.FP64)):
                return self._scaled(*as_scale(float(other)))
            other = self._filled(float(other), whole=reflected)
        elif other.dtype != self.dtype:
            other = other.astype(self.dtype)
        x, y = (other, self) if reflected else (self, other)
        return self._derive(op, {"X": x, "Y": y}, axis=0 if y.shape[:1] == (-1,) else -1)

    return apply


class Variable:
    """A name with a type and a shape. Its values live in a scope, or only during a run."""

    __array_ufunc__ = None  # so that NumPy's numbers leave `number * variable` to __rmul__

    def __init__(
        self,
        block: Block,
        name: str,
        shape: Sequence[int | None] = (),
        dtype: DType = "float32",
        lod_level: int = 0,
        persistable: bool = False,
        stop_gradient: bool = False,
        need_check_feed: bool = False,
        type: VarType = VarType.LOD_TENSOR,
    ) -> None:
        if lod_level > 1:
            raise unsupported(f"lod_level={lod_level}, only 0 and 1")
        self.block = block
        self.name = name
        self.shape = tuple(-1 if size is None else int(size) for size in shape)
        self.dtype = var_type(dtype)
        self.lod_level = lod_level
        self.persistable = persistable
        self.stop_gradient = stop_gradient
        self.need_check_feed = need_check_feed
        self.type = type

    def __setattr__(self, name: str, value: object) -> None:
        """Scripts set `persistable` and `stop_gradient` at any time."""
        if name == "error_clip" and value is not None:
            raise unsupported("Variable.error_clip")
        super().__setattr__(name, value)
        self.block.program._changed()

    @property
    def op(self) -> Operator | None:
        """The last that writes it."""
        writers = (op for op in reversed(self.block.ops) if self.name in op.output_arg_names)
        return next(writers, None)

    def _describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": self.type.name.lower(),
            "dtype": NUMPY_TYPES[self.dtype].name,
            "shape": self.shape,
            "lod_level": self.lod_level,
            "persistable": bool(self.persistable),
            "stop_gradient": bool(self.stop_gradient),
            "need_check_feed": self.need_check_feed,
        }

    def __repr__(self) -> str:
        return f"{self.name}: {NUMPY_TYPES[self.dtype]}{list(self.shape)}"

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        return repr(self)

    def _derive(self, op: str, inputs: dict[str, Variable], /, **attrs: object) -> Variable:
        out = self.block.create_var(unique_name.generate("tmp"))
        self.block.append_op(op, inputs, {"Out": out}, attrs)
        return out

    def _scaled(self, scale: float, bias: float) -> Variable:
        return self._derive("scale", {"X": self}, scale=scale, bias=bias)

    def _filled(self, value: float, whole: bool) -> Variable:
        """A constant of this variable's type, and of its shape if `whole`."""
        shape, dtype = self.shape if whole else (1,), self.dtype
        if -1 not in shape:
            return self._derive("fill_constant", {}, shape=shape, dtype=dtype, value=value)
        axis = shape.index(-1)
        like = {"input_dim_idx": axis, "output_dim_idx": axis, "dtype": dtype, "value": value}
        return self._derive("fill_constant_batch_size_like", {"Input": self}, shape=shape, **like)

    def astype(self, dtype: DType) -> Variable:
        return self._derive("cast", {"X": self}, in_dtype=self.dtype, out_dtype=var_type(dtype))

    def __neg__(self) -> Variable:
        return self._scaled(-1.0, 0.0)

    __add__ = __radd__ = _operator("elementwise_add", as_scale=lambda c: (1.0, c))
    __sub__ = _operator("elementwise_sub", as_scale=lambda c: (1.0, -c))
    __rsub__ = _operator("elementwise_sub", reflected=True, as_scale=lambda c: (-1.0, c))
    __mul__ = __rmul__ = _operator("elementwise_mul", as_scale=lambda c: (c, 0.0))
    __truediv__ = _operator("elementwise_div", as_scale=lambda c: (1.0 / c, 0.0))
    __rtruediv__ = _operator("elementwise_div", reflected=True)
    __pow__ = _operator("elementwise_pow")
    __rpow__ = _operator("elementwise_pow", reflected=True)
    __floordiv__ = _operator("elementwise_floordiv")
    __mod__ = _operator("elementwise_mod")
    __lt__ = _operator("less_than")
    __le__ = _operator("less_equal")
    __gt__ = _operator("greater_than")
    __ge__ = _operator("greater_equal")
    __eq__ = _operator("equal")  # type: ignore[assignment]
    __ne__ = _operator("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __getitem__(self, key: int | slice | tuple[int | slice, ...]) -> Variable:
        items = key if isinstance(key, tuple) else (key,)
        axes, starts, ends, dropped = (list[int]() for _ in range(4))
        for axis, item in enumerate(items):
            if isinstance(item, int | np.integer):
                dropped.append(axis)
                item = slice(item, int(item) + 1 or None)
            if not isinstance(item, slice) or item.step not in (None, 1):
                raise unsupported(f"indexing a variable with {item!r}")
            if item.start is not None or item.stop is not None:
                axes.append(axis)
                starts.append(item.start or 0)
                ends.append(_END if item.stop is None else item.stop)
        if not axes:
            return self
        out = self.block.create_var(unique_name.generate(f"{self.name}_slice"))
        attrs = {"axes": axes, "starts": starts, "ends": ends, "decrease_axis": dropped}
        self.block.append_op("slice", {"Input": self}, {"Out": out}, attrs)
        return out

    def __iter__(self) -> Any:
        """Without this, Python would call __getitem__ for ever."""
        if not self.shape or self.shape[0] < 0:
            raise InputError(f"cannot iterate over {self}, whose length is unknown")
        return (self[index] for index in range(self.shape[0]))


class Parameter(Variable):
    """A persistable variable that an optimizer may update. Scripts may edit how, until then."""

    def __init__(
        self, block: Block, name: str, shape: Sequence[int], dtype: DType, attr: ParamAttr
    ) -> None:
        super().__init__(block, name, shape, dtype, persistable=True)
        self.trainable = attr.trainable
        self.optimize_attr = {"learning_rate": attr.learning_rate}
        self.regularizer = attr.regularizer
        self.gradient_clip_attr = attr.gradient_clip
