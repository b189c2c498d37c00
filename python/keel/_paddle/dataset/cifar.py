"""CIFAR-10 and CIFAR-100: 3072 floats in [0, 1] and a label."""

import tarfile
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from keel._paddle.dataset.common import cached, reading
from keel.fluid import _pickles
from keel.fluid._readers import Reader

Sample = tuple[NDArray[np.float32], int]


def _reader(classes: int, part: str, cycle: bool = False) -> Reader[Sample]:
    path = cached("cifar", f"cifar-{classes}-python.tar.gz")

    def one_pass() -> Iterator[Sample]:
        found = False
        with reading(path), tarfile.open(path) as archive:
            for member in archive:
                if part in member.name and (file := archive.extractfile(member)):
                    found = True
                    batch = _pickles.read(file, member.name)
                    labels = batch["labels" if classes == 10 else "fine_labels"]
                    for image, label in zip(batch["data"], labels, strict=True):
                        yield (image / 255.0).astype(np.float32), int(label)
            if not found:
                raise ValueError(f"it holds no file named {part}")

    def samples() -> Iterator[Sample]:
        yield from one_pass()
        while cycle:
            yield from one_pass()

    return samples


def train10(cycle: bool = False) -> Reader[Sample]:
    return _reader(10, "data_batch", cycle)


def test10(cycle: bool = False) -> Reader[Sample]:
    return _reader(10, "test_batch", cycle)


def train100() -> Reader[Sample]:
    return _reader(100, "train")


def test100() -> Reader[Sample]:
    return _reader(100, "test")
