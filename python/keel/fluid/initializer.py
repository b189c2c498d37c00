"""Initialisers. Each appends the op that fills a variable to the startup program."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keel._errors import InputError
from keel.fluid._refusals import missing_from
from keel.fluid._types import NUMPY_TYPES, VarType
from keel.fluid.framework import Block, Operator, Variable

__getattr__ = missing_from(__name__)

Filling = tuple[str, dict[str, Any]]  # an op's type and attributes


class Initializer:
    def _filling(self, var: Variable) -> Filling:
        raise NotImplementedError

    def __call__(self, var: Variable, block: Block) -> Operator:
        op, attrs = self._filling(var)
        return block.append_op(
            op, {}, {"Out": var}, {"shape": var.shape, "dtype": var.dtype, **attrs}
        )


class Constant(Initializer):
    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        self._value = float(value)

    def _filling(self, var: Variable) -> Filling:
        return "fill_constant", {"value": self._value}


class Uniform(Initializer):
    def __init__(self, low: float = -1.0, high: float = 1.0, seed: int = 0) -> None:
        if high < low:
            raise InputError(f"Uniform: low is {low}, which is above high, {high}")
        self._attrs = {"min": float(low), "max": float(high), "seed": seed}

    def _filling(self, var: Variable) -> Filling:
        return "uniform_random", self._attrs


class Normal(Initializer):
    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        self._attrs = {"mean": float(loc), "std": float(scale), "seed": seed}

    def _filling(self, var: Variable) -> Filling:
        return "gaussian_random", self._attrs


class TruncatedNormal(Normal):
    def _filling(self, var: Variable) -> Filling:
        return "truncated_gaussian_random", self._attrs


def _fans(shape: tuple[int, ...]) -> tuple[int, int]:
    """A matrix is [in, out], and a filter is [out, in, ...]."""
    if len(shape) <= 2:
        return (shape[0], shape[-1]) if shape else (1, 1)
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _by_fan(fan: float, uniform: bool, seed: int) -> Initializer:
    """With a variance of 2 / fan."""
    limit = math.sqrt(6 / fan)
    return Uniform(-limit, limit, seed) if uniform else Normal(0.0, math.sqrt(2 / fan), seed)


class Xavier(Initializer):
    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        fan_out: float | None = None,
        seed: int = 0,
    ) -> None:
        self._uniform, self._fan_in, self._fan_out, self._seed = uniform, fan_in, fan_out, seed

    def _filling(self, var: Variable) -> Filling:
        fan_in, fan_out = _fans(var.shape)
        fan = fan_in if self._fan_in is None else self._fan_in
        fan += fan_out if self._fan_out is None else self._fan_out
        return _by_fan(fan, self._uniform, self._seed)._filling(var)


class MSRA(Xavier):
    def __init__(self, uniform: bool = True, fan_in: float | None = None, seed: int = 0) -> None:
        super().__init__(uniform, fan_in, 0, seed)


class NumpyArrayInitializer(Initializer):
    def __init__(self, value: NDArray[Any]) -> None:
        self._value = np.array(value)

    def _filling(self, var: Variable) -> Filling:
        if self._value.size != math.prod(var.shape):
            raise InputError(f"an array of shape {list(self._value.shape)} cannot fill {var}")
        lists = {VarType.INT32: "int32_values", VarType.INT64: "int64_values"}
        values = self._value.astype(NUMPY_TYPES[var.dtype]).ravel().tolist()
        return "assign_value", {lists.get(var.dtype, "fp32_values"): values}


class Bilinear(Initializer):
    """Makes each filter of a transposed convolution upsample bilinearly."""

    def _filling(self, var: Variable) -> Filling:
        if len(var.shape) != 4 or var.shape[2] != var.shape[3]:
            raise InputError(f"Bilinear needs square filters, and cannot fill {var}")
        size = var.shape[3]
        factor = (size + 1) // 2
        ramp = 1 - abs(np.arange(size) / factor - (2 * factor - 1 - factor % 2) / (2 * factor))
        filters = np.broadcast_to(np.outer(ramp, ramp), var.shape)
        return NumpyArrayInitializer(filters)._filling(var)


@contextlib.contextmanager
def init_on_cpu() -> Iterator[None]:
    """Where a value is made never changes it."""
    yield


def force_init_on_cpu() -> bool:
    return False


ConstantInitializer, UniformInitializer, NormalInitializer = Constant, Uniform, Normal
TruncatedNormalInitializer, XavierInitializer, MSRAInitializer = TruncatedNormal, Xavier, MSRA
BilinearInitializer = Bilinear
