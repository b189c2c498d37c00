"""Weight decay, which joins the gradient after clipping."""

from keel.fluid._refusals import missing_from

__getattr__ = missing_from(__name__)


class WeightDecayRegularizer:
    _attrs: dict[str, float]  # of the op that updates a parameter


class L1Decay(WeightDecayRegularizer):
    def __init__(self, regularization_coeff: float = 0.0) -> None:
        self._attrs = {"l1_decay": float(regularization_coeff)}


class L2Decay(WeightDecayRegularizer):
    def __init__(self, regularization_coeff: float = 0.0) -> None:
        self._attrs = {"l2_decay": float(regularization_coeff)}


L1DecayRegularizer, L2DecayRegularizer = L1Decay, L2Decay
