"""What a config says of a layer: its activation, its pooling and its parameters."""

from dataclasses import dataclass

from keel import fluid
from keel._old_trainer.config import config
from keel.fluid._refusals import only
from keel.fluid.clip import GradientClipByValue
from keel.fluid.initializer import Constant, Initializer, Normal, Uniform
from keel.fluid.regularizer import L2Decay


class Activation:
    op: str | None = None


class LinearActivation(Activation):
    pass


class ReluActivation(Activation):
    op = "relu"


class SigmoidActivation(Activation):
    op = "sigmoid"


class SoftmaxActivation(Activation):
    op = "softmax"


class TanhActivation(Activation):
    op = "tanh"


class MaxPooling:
    kind = "max"


class AvgPooling:
    kind = "avg"


@dataclass(frozen=True)
class ExtraAttr:
    drop_rate: float | None = None
    device: int | None = None  # as default_device()


@dataclass(frozen=True)
class ParamAttr:
    name: str | None = None
    is_static: bool = False
    initial_std: float | None = None
    initial_mean: float | None = None
    initial_max: float | None = None
    initial_min: float | None = None
    l1_rate: float | None = None
    l2_rate: float | None = None
    learning_rate: float | None = None
    momentum: float | None = None
    gradient_clipping_threshold: float | None = None
    sparse_update: bool = False

    def __post_init__(self) -> None:
        only("ParamAttr", l1_rate=(self.l1_rate, None), sparse_update=(self.sparse_update, False))

    def _initialiser(self, usual: Initializer) -> Initializer:
        if self.initial_std is not None or self.initial_mean is not None:
            mean = _given_or(self.initial_mean, config.initial_mean)
            deviation = _given_or(self.initial_std, config.initial_std)
            return Normal(mean, deviation) if deviation else Constant(mean)
        if self.initial_min is not None and self.initial_max is not None:
            return Uniform(self.initial_min, self.initial_max)
        return usual


def _given_or(given: float | None, otherwise: float) -> float:
    return otherwise if given is None else given


def parameter(given: ParamAttr | bool | None, name: str, usual: Initializer) -> fluid.ParamAttr:
    """Takes the config's defaults as they are now."""
    attr = given if isinstance(given, ParamAttr) else ParamAttr()
    if not attr.is_static:
        config.momenta.add(_given_or(attr.momentum, config.momentum))
    decay = _given_or(attr.l2_rate, config.decay_rate)
    threshold = _given_or(attr.gradient_clipping_threshold, config.clipping_threshold)
    return fluid.ParamAttr(
        name=attr.name or name,
        initializer=attr._initialiser(usual),
        learning_rate=_given_or(attr.learning_rate, 1.0),
        regularizer=L2Decay(decay) if decay else None,
        trainable=not attr.is_static,
        gradient_clip=GradientClipByValue(threshold) if threshold else None,
    )
