"""Optimizers. `minimize` describes the update; the library derives the gradients."""

from collections.abc import Iterable, Sequence
from typing import Any

from keel._errors import InputError
from keel.fluid import unique_name
from keel.fluid._layer import state
from keel.fluid._refusals import missing_from, only, unsupported
from keel.fluid._types import VarType
from keel.fluid.clip import GradientClipBase
from keel.fluid.framework import (
    Operator,
    Parameter,
    Program,
    Variable,
    default_main_program,
    program_guard,
)
from keel.fluid.regularizer import WeightDecayRegularizer

__getattr__ = missing_from(__name__)

Rate = Variable | float
Named = Iterable[Variable | str] | None
Gradients = list[tuple[Parameter, Variable]]


def _names(items: Iterable[Variable | str]) -> set[str]:
    return {item if isinstance(item, str) else item.name for item in items}


def _reached_by_gradient(loss: Variable) -> set[str]:
    block, reached = loss.block, {loss.name}
    for op in reversed(block.ops):
        if not reached.isdisjoint(op.output_arg_names):
            inputs = map(block.var, op.input_arg_names)
            reached.update(
                x.name for x in inputs if x.dtype == VarType.FP32 and not x.stop_gradient
            )
    return reached


class _Gradient(Variable):
    loss: Variable


class Optimizer:
    """The arguments that all share. Fluid's releases order them differently, so those given by
    position are told apart by their types."""

    _op: str
    _attrs: dict[str, float] = {}  # noqa: RUF012
    # The op's slot, the variable's suffix, and what a state of one element starts as. A state with
    # None there is shaped like its parameter, and starts as zeros.
    _states: Sequence[tuple[str, str, float | None]] = ()

    def __init__(
        self,
        learning_rate: Rate,
        *positional: Any,
        parameter_list: Named = None,
        regularization: WeightDecayRegularizer | None = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        for value in positional:
            match value:
                case WeightDecayRegularizer():
                    regularization = value
                case GradientClipBase():
                    grad_clip = value
                case str():
                    name = value
                case list() | tuple():
                    parameter_list = value
                case _ if value is not None:
                    raise unsupported(f"{type(self).__name__} with the argument {value!r}")
        self._learning_rate, self._parameter_list = learning_rate, parameter_list
        self.regularization, self._grad_clip, self._name = regularization, grad_clip, name
        self._rates: dict[Program, Variable] = {}

    def _global_learning_rate(self, program: Program | None = None) -> Variable | None:
        return self._rates.get(program or default_main_program())

    def backward(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Named = None,
        no_grad_set: Named = None,
    ) -> Gradients:
        if loss.shape != (1,):
            raise InputError(f"the loss must have the shape [1], and is {loss}: take its mean")
        block, gradients = loss.block, []
        for name in _names(no_grad_set or ()):
            block.var(name).stop_gradient = True
        trained = _reached_by_gradient(loss)
        if chosen := parameter_list or self._parameter_list:
            trained &= {block.var(name).name for name in _names(chosen)}
        for parameter in block.all_parameters():
            if parameter.trainable and parameter.name in trained:
                gradient = _Gradient(block, f"{parameter.name}@GRAD", parameter.shape)
                gradient.loss, block.vars[gradient.name] = loss, gradient
                gradients.append((parameter, block.var(gradient.name)))
        if not gradients:
            raise InputError(f"the loss {loss.name} depends on no trainable parameter")
        return gradients

    def apply_gradients(self, params_grads: Gradients) -> list[Operator]:
        program = default_main_program()
        if program._trains():
            raise unsupported("a second minimize in one program: give each its own clone")
        rate = self._learning_rate
        if not isinstance(rate, Variable):
            rate = state(unique_name.generate("learning_rate"), [1], "float32", rate)
        self._rates[program] = rate
        with program._lr_schedule_guard():
            return [self._update(parameter, gradient, rate) for parameter, gradient in params_grads]

    def _update(self, parameter: Parameter, gradient: Variable, rate: Variable) -> Operator:
        if not isinstance(gradient, _Gradient):
            raise unsupported(f"a gradient that the script computed, such as {gradient.name}")
        inputs = {"Param": parameter, "LearningRate": rate, "Loss": gradient.loss}
        for slot, suffix, start in self._states:
            name = unique_name.generate(
                "_".join(filter(None, [parameter.name, self._name, suffix]))
            )
            shape = parameter.shape if start is None else (1,)
            inputs[slot] = state(name, shape, "float32", start or 0.0)
        attrs = {**self._attrs, "rate_factor": float(parameter.optimize_attr["learning_rate"])}
        if decay := parameter.regularizer or self.regularization:
            attrs |= decay._attrs
        if clip := self._grad_clip or parameter.gradient_clip_attr:
            attrs |= clip._attrs_for(parameter)
        return parameter.block.append_op(self._op, inputs, {}, attrs)

    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Named = None,
        no_grad_set: Named = None,
    ) -> tuple[list[Operator], Gradients]:
        gradients = self.backward(loss, startup_program, parameter_list, no_grad_set)
        with program_guard(loss.block.program, startup_program):
            return self.apply_gradients(gradients), gradients


def _take_flag(positional: Sequence[Any], flag: bool) -> tuple[list[Any], bool]:
    """An optimizer has at most one flag, wherever its release puts it."""
    rest = [value for value in positional if not isinstance(value, bool)]
    return rest, bool(flag) or any(value is True for value in positional)


class SGD(Optimizer):
    _op = "sgd"


class Momentum(Optimizer):
    _op = "momentum"
    _states = (("Velocity", "velocity", None),)

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        *positional: Any,
        use_nesterov: bool = False,
        **shared: Any,
    ) -> None:
        rest, use_nesterov = _take_flag(positional, use_nesterov)
        super().__init__(learning_rate, *rest, **shared)
        self._attrs = {"mu": float(momentum), "use_nesterov": use_nesterov}


class Adagrad(Optimizer):
    _op = "adagrad"
    _states = (("Moment", "moment", None),)

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        *positional: Any,
        initial_accumulator_value: float = 0.0,
        **shared: Any,
    ) -> None:
        only("Adagrad", initial_accumulator_value=(initial_accumulator_value, 0.0))
        super().__init__(learning_rate, *positional, **shared)
        self._attrs = {"epsilon": float(epsilon)}


class Adam(Optimizer):
    _op = "adam"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        *positional: Any,
        lazy_mode: bool = False,
        **shared: Any,
    ) -> None:
        rest, lazy_mode = _take_flag(positional, lazy_mode)
        only("Adam", lazy_mode=(lazy_mode, False))
        super().__init__(learning_rate, *rest, **shared)
        self._attrs = {"beta1": float(beta1), "beta2": float(beta2), "epsilon": float(epsilon)}
        self._states = (
            ("Moment1", "moment1", None),
            ("Moment2", "moment2", None),
            ("Beta1Pow", "beta1_pow_acc", beta1),
            ("Beta2Pow", "beta2_pow_acc", beta2),
        )


class Adamax(Optimizer):
    _op = "adamax"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        *positional: Any,
        **shared: Any,
    ) -> None:
        super().__init__(learning_rate, *positional, **shared)
        self._attrs = {"beta1": float(beta1), "beta2": float(beta2), "epsilon": float(epsilon)}
        self._states = (
            ("Moment", "moment", None),
            ("InfNorm", "inf_norm", None),
            ("Beta1Pow", "beta1_pow_acc", beta1),
        )


class RMSProp(Optimizer):
    _op = "rmsprop"
    _states = (
        ("Moment", "momentum", None),
        ("MeanSquare", "mean_square", None),
        ("MeanGrad", "mean_grad", None),
    )

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        *positional: Any,
        centered: bool = False,
        **shared: Any,
    ) -> None:
        rest, centered = _take_flag(positional, centered)
        super().__init__(learning_rate, *rest, **shared)
        self._attrs = {"decay": float(rho), "epsilon": float(epsilon)}
        self._attrs |= {"momentum": float(momentum), "centered": centered}


SGDOptimizer, MomentumOptimizer, AdagradOptimizer = SGD, Momentum, Adagrad
AdamOptimizer, AdamaxOptimizer, RMSPropOptimizer = Adam, Adamax, RMSProp
