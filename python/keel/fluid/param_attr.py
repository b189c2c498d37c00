"""How a layer's parameter is named, initialised and trained."""

from dataclasses import dataclass, field

from keel._errors import InputError
from keel.fluid._refusals import missing_from
from keel.fluid.clip import GradientClipBase
from keel.fluid.initializer import Initializer
from keel.fluid.regularizer import WeightDecayRegularizer

__getattr__ = missing_from(__name__)


@dataclass
class ParamAttr:
    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: WeightDecayRegularizer | None = None
    trainable: bool = True
    gradient_clip: GradientClipBase | None = None
    # It matters only to ModelAverage, which is refused.
    do_model_average: bool | None = field(default=None, repr=False)


# What layers take for one. False asks for no parameter.
Attr = ParamAttr | str | Initializer | WeightDecayRegularizer | bool | None


def to_param_attr(given: Attr) -> ParamAttr | None:
    match given:
        case False:
            return None
        case None | True:
            return ParamAttr()
        case ParamAttr():
            return given
        case str():
            return ParamAttr(name=given)
        case Initializer():
            return ParamAttr(initializer=given)
        case WeightDecayRegularizer():
            return ParamAttr(regularizer=given)
    raise InputError(f"{given!r} is not a ParamAttr, a name, an initialiser or a regularizer")
