"""Boston housing: 13 features, each as (x - mean) / (max - min), and a price."""

import numpy as np
from numpy.typing import NDArray

from keel._paddle.dataset.common import cached, reading
from keel.fluid._readers import Reader

Sample = tuple[NDArray[np.float64], NDArray[np.float64]]

feature_names = "CRIM ZN INDUS CHAS NOX RM AGE DIS RAD TAX PTRATIO B LSTAT".split()


def _reader(training: bool) -> Reader[Sample]:
    path = cached("uci_housing", "housing.data")
    with reading(path):
        numbers = [float(word) for word in path.read_text(encoding="utf-8-sig").split()]
        table = np.array(numbers).reshape(-1, len(feature_names) + 1)
        features = table[:, :-1]
        features[:] = (features - features.mean(axis=0)) / np.ptp(features, axis=0)
    cut = int(len(table) * 0.8)
    rows = table[:cut] if training else table[cut:]
    return lambda: ((row[:-1], row[-1:]) for row in rows)


def train() -> Reader[Sample]:
    return _reader(training=True)


def test() -> Reader[Sample]:
    return _reader(training=False)
