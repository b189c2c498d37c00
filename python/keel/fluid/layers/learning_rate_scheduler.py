"""Schedules. They are ops of the program, on a persistable count of its runs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from keel._errors import InputError
from keel.fluid._refusals import any_layer
from keel.fluid.framework import Variable, default_main_program
from keel.fluid.layers import ops
from keel.fluid.layers.control_flow import Switch, autoincreased_step_counter
from keel.fluid.layers.tensor import assign, cast, create_global_var, fill_constant

__getattr__ = any_layer

Rate = Variable | float


def _decay_step_counter(begin: int = 0) -> Variable:
    return cast(autoincreased_step_counter("@LR_DECAY_COUNTER@", begin), "float32")


@contextmanager
def _schedule(begin: int = 0) -> Iterator[Variable]:
    with default_main_program()._lr_schedule_guard():
        yield _decay_step_counter(begin)


def _scalar(value: Rate) -> Variable:
    return value if isinstance(value, Variable) else fill_constant([1], "float32", value)


def _periods(step: Variable, length: float, whole: bool) -> Variable:
    return ops.floor(step / length) if whole else step / length


def exponential_decay(
    learning_rate: Rate, decay_steps: float, decay_rate: float, staircase: bool = False
) -> Variable:
    with _schedule() as step:
        return decay_rate ** _periods(step, decay_steps, staircase) * learning_rate


def natural_exp_decay(
    learning_rate: Rate, decay_steps: float, decay_rate: float, staircase: bool = False
) -> Variable:
    with _schedule() as step:
        return ops.exp(_periods(step, decay_steps, staircase) * -decay_rate) * learning_rate


def inverse_time_decay(
    learning_rate: Rate, decay_steps: float, decay_rate: float, staircase: bool = False
) -> Variable:
    with _schedule() as step:
        return learning_rate / (_periods(step, decay_steps, staircase) * decay_rate + 1)


def noam_decay(d_model: float, warmup_steps: float, learning_rate: Rate = 1.0) -> Variable:
    with _schedule(begin=1) as step:
        shape = ops.elementwise_min(step**-0.5, step * warmup_steps**-1.5)
        return shape * (learning_rate / math.sqrt(d_model))


def cosine_decay(learning_rate: Rate, step_each_epoch: float, epochs: float) -> Variable:
    with _schedule() as step:
        angle = _periods(step, step_each_epoch, whole=True) * math.pi / epochs
        return (ops.cos(angle) + 1) * (learning_rate * 0.5)


def polynomial_decay(
    learning_rate: Rate,
    decay_steps: float,
    end_learning_rate: float = 0.0001,
    power: float = 1.0,
    cycle: bool = False,
) -> Variable:
    with _schedule() as step:
        if cycle:
            cycles = ops.elementwise_max(ops.ceil(step / decay_steps), _scalar(1))
            done = step / (cycles * decay_steps)
        else:
            done = ops.elementwise_min(step, _scalar(decay_steps)) / decay_steps
        # Rounding can take `done` just past 1, where a fractional power would be NaN.
        left = ops.elementwise_max(1 - done, _scalar(0))
        return left**power * (learning_rate - end_learning_rate) + end_learning_rate


def piecewise_decay(boundaries: Sequence[float], values: Sequence[float]) -> Variable:
    if len(values) != len(boundaries) + 1:
        raise InputError(
            f"piecewise_decay: {len(boundaries)} boundaries need {len(boundaries) + 1} values, "
            f"and there are {len(values)}"
        )
    with _schedule() as step, Switch() as switch:
        rate = create_global_var([1], 0.0, "float32", persistable=True, name="learning_rate")
        for boundary, value in zip(boundaries, values, strict=False):
            with switch.case(step < _scalar(boundary)):
                assign(_scalar(value), rate)
        with switch.default():
            assign(_scalar(values[-1]), rate)
    return rate


def linear_lr_warmup(
    learning_rate: Rate, warmup_steps: float, start_lr: float, end_lr: float
) -> Variable:
    with _schedule() as step, Switch() as switch:
        rate = create_global_var([1], 0.0, "float32", persistable=True, name="learning_rate_warmup")
        if warmup_steps > 0:
            with switch.case(step < warmup_steps):
                assign(step / warmup_steps * (end_lr - start_lr) + start_lr, rate)
        with switch.default():
            assign(_scalar(learning_rate), rate)
    return rate
