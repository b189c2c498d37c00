"""Running totals of fetched values."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from keel._errors import InputError
from keel.fluid import unique_name
from keel.fluid._layer import Layer, state
from keel.fluid._refusals import missing_from
from keel.fluid.executor import Executor
from keel.fluid.framework import Program, Variable, program_guard
from keel.fluid.layers import detection_map, fill_constant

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


class DetectionMAP:
    """Mean average precision. Unlike the others, it is part of the program: fetch its variables."""

    def __init__(
        self,
        input: Variable,
        gt_label: Variable,
        gt_box: Variable,
        gt_difficult: Variable | None = None,
        class_num: int | None = None,
        background_label: int = 0,
        overlap_threshold: float = 0.5,
        evaluate_difficult: bool = True,
        ap_version: str = "integral",
    ) -> None:
        layer = Layer("map_eval")
        truths = [part for part in (gt_label, gt_difficult, gt_box) if part is not None]
        task = (input, truths, class_num, background_label, overlap_threshold, evaluate_difficult)
        self.cur_map = detection_map(*task, ap_version=ap_version)

        def name(suffix: str) -> str:
            return f"{unique_name.generate(layer.name)}_{suffix}"

        states = [state(name("accum_pos_count"), [class_num or 0, 1], "int32", 0)] + [
            layer.block.create_var(name(suffix), shape=[-1, 2], lod_level=1, persistable=True)
            for suffix in ("accum_true_pos", "accum_false_pos")
        ]
        self.has_state = state(name("has_state"), [1], "int32", 0)
        self.accum_map = detection_map(*task, self.has_state, states, states, ap_version)
        fill_constant([1], "int32", 1, out=self.has_state)

    def get_map_var(self) -> tuple[Variable, Variable]:
        """The score of a batch, and that of all batches since the last reset."""
        return self.cur_map, self.accum_map

    def reset(self, executor: Executor, reset_program: Program | None = None) -> None:
        program = reset_program or Program()
        with program_guard(program):
            fill_constant([1], "int32", 0, out=program.global_block()._adopt(self.has_state))
        executor.run(program)
