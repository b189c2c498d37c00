"""Running totals of fetched values."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from keel._errors import InputError
from keel.fluid._refusals import missing_from

__getattr__ = missing_from(__name__)


class MetricBase:
    """Its state is every attribute whose name does not start with an underscore."""

    def __init__(self, name: str | None = None) -> None:
        self._name = type(self).__name__ if name is None else str(name)

    def __str__(self) -> str:
        return self._name

    def _state(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def reset(self) -> None:
        for key, value in self._state().items():
            numeric = isinstance(value, int | float | np.ndarray | np.generic)
            setattr(self, key, np.zeros_like(value)[()] if numeric else None)

    def get_config(self) -> dict[str, Any]:
        return {"name": self._name, "states": copy.deepcopy(self._state())}

    def update(self, preds: Any, labels: Any, /) -> None:
        raise NotImplementedError

    def eval(self) -> Any:
        raise NotImplementedError


class CompositeMetric(MetricBase):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self._metrics: list[MetricBase] = []

    def add_metric(self, metric: MetricBase) -> None:
        self._metrics.append(metric)

    def update(self, preds: Any, labels: Any) -> None:
        for metric in self._metrics:
            metric.update(preds, labels)

    def eval(self) -> list[Any]:
        return [metric.eval() for metric in self._metrics]


class Accuracy(MetricBase):
    """The weighted mean of batches' accuracies."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.value: Any = 0.0
        self.weight: Any = 0.0

    def update(self, value: Any, weight: Any) -> None:
        if np.any(np.less(weight, 0)):
            raise InputError(f"{self}: the weight {weight} is negative")
        self.value = self.value + value * weight
        self.weight = self.weight + weight

    def eval(self) -> Any:
        if not np.any(self.weight):
            raise InputError(f"{self} has had no update")
        return self.value / self.weight


def _count_hits(preds: ArrayLike, labels: ArrayLike) -> tuple[int, int, int]:
    """True positives, false positives and false negatives."""
    said, true = np.rint(preds).ravel() == 1, np.ravel(labels) == 1
    return int(np.sum(said & true)), int(np.sum(said & ~true)), int(np.sum(~said & true))


class Precision(MetricBase):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.tp = self.fp = 0

    def update(self, preds: ArrayLike, labels: ArrayLike) -> None:
        tp, fp, _ = _count_hits(preds, labels)
        self.tp, self.fp = self.tp + tp, self.fp + fp

    def eval(self) -> float:
        return self.tp / max(self.tp + self.fp, 1)


class Recall(MetricBase):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.tp = self.fn = 0

    def update(self, preds: ArrayLike, labels: ArrayLike) -> None:
        tp, _, fn = _count_hits(preds, labels)
        self.tp, self.fn = self.tp + tp, self.fn + fn

    def eval(self) -> float:
        return self.tp / max(self.tp + self.fn, 1)
