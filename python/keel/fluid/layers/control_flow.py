"""Comparisons, counters and Switch: what schedules are made of."""

import contextlib
from collections.abc import Iterator
from typing import Protocol

from keel._errors import InputError
from keel.fluid._layer import Layer, state
from keel.fluid._refusals import any_layer
from keel.fluid.framework import Variable, default_main_program

__getattr__ = any_layer


class _Comparison(Protocol):
    def __call__(self, x: Variable, y: Variable, cond: Variable | None = None) -> Variable: ...


def _comparison(op: str) -> _Comparison:
    def layer(x: Variable, y: Variable, cond: Variable | None = None) -> Variable:
        return Layer(op).op(op, {"X": x, "Y": y}, cond)

    layer.__name__ = layer.__qualname__ = op
    return layer


less_equal = _comparison("less_equal")
greater_than = _comparison("greater_than")
greater_equal = _comparison("greater_equal")
equal = _comparison("equal")
not_equal = _comparison("not_equal")


def less_than(
    x: Variable, y: Variable, force_cpu: bool | None = None, cond: Variable | None = None
) -> Variable:
    return _comparison("less_than")(x, y, cond)


def logical_and(
    x: Variable, y: Variable, out: Variable | None = None, name: str | None = None
) -> Variable:
    return Layer("logical_and", name).op("logical_and", {"X": x, "Y": y}, out)


def logical_or(
    x: Variable, y: Variable, out: Variable | None = None, name: str | None = None
) -> Variable:
    return Layer("logical_or", name).op("logical_or", {"X": x, "Y": y}, out)


def logical_not(x: Variable, out: Variable | None = None, name: str | None = None) -> Variable:
    return Layer("logical_not", name).op("logical_not", {"X": x}, out)


def increment(x: Variable, value: float = 1.0, in_place: bool = True) -> Variable:
    return Layer("increment").op("increment", {"X": x}, x if in_place else None, step=float(value))


def autoincreased_step_counter(
    counter_name: str | None = None, begin: int = 1, step: int = 1
) -> Variable:
    """Rises at the start of each run. All who name one counter share it."""
    layer, name = Layer("global_step_counter"), counter_name or "@STEP_COUNTER@"
    block = layer.block
    if not block.has_var(name):
        counter = state(name, [1], "int64", begin - 1)
        with _when(None):
            layer.op("increment", {"X": counter}, counter, step=float(step))
        block.ops.insert(0, block.ops.pop())
    return block.var(name)


@contextlib.contextmanager
def _when(condition: Variable | None) -> Iterator[None]:
    block = default_main_program().global_block()
    outer, block._condition = block._condition, condition
    try:
        yield
    finally:
        block._condition = outer


class Switch:
    """Runs the ops of the first case whose condition holds. They must be ops on scalars."""

    def __init__(self, name: str | None = None) -> None:
        # True while no case has been taken; None stands for always.
        self._open = default_main_program().global_block()._condition

    def __enter__(self) -> "Switch":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def case(self, condition: Variable) -> contextlib.AbstractContextManager[None]:
        if condition.shape != (1,):
            raise InputError(f"Switch needs a condition of shape [1], and this is {condition}")
        with _when(None):
            taken, passed = condition, logical_not(condition)
            if self._open is not None:
                taken, passed = logical_and(self._open, taken), logical_and(self._open, passed)
        self._open = passed
        return _when(taken)

    def default(self) -> contextlib.AbstractContextManager[None]:
        return _when(self._open)
