"""MNIST: 784 floats in [-1, 1] and a label."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keel._errors import InputError
from keel._paddle.dataset.common import cached, reading
from keel.fluid._readers import Reader

Sample = tuple[NDArray[np.float32], int]


def _rows(path: Path, rank: int) -> NDArray[np.uint8]:
    with reading(path):
        data = gzip.decompress(path.read_bytes())
        if data[:4] != bytes([0, 0, 8, rank]):
            raise ValueError(f"it is not an IDX file of rank {rank}")
        shape = np.frombuffer(data, ">u4", rank, offset=4)
        return np.frombuffer(data, np.uint8, offset=4 + 4 * rank).reshape(shape)


def _reader(part: str) -> Reader[Sample]:
    image_file = cached("mnist", f"{part}-images-idx3-ubyte.gz")
    label_file = cached("mnist", f"{part}-labels-idx1-ubyte.gz")
    levels = np.arange(256, dtype=np.float32) / np.float32(255) * np.float32(2) - np.float32(1)

    def samples() -> Iterator[Sample]:
        images, labels = _rows(image_file, 3), _rows(label_file, 1).tolist()
        if len(images) != len(labels):
            raise InputError(f"{image_file} has {len(images)} images for {len(labels)} labels")
        for image, label in zip(images, labels, strict=True):
            yield levels.take(image.ravel()), label

    return samples


def train() -> Reader[Sample]:
    return _reader("train")


def test() -> Reader[Sample]:
    return _reader("t10k")
