"""The jobs that are timed, and their data. To add one, add a row here and a peer's network."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CLASSES = 10
Bytes = NDArray[np.uint8]


def write_table(path: Path, inputs: Bytes, labels: Bytes) -> None:
    np.savetxt(path, np.column_stack([inputs, labels]), fmt="%d", delimiter=",")


def write_idx_folder(path: Path, inputs: Bytes, labels: Bytes) -> None:
    path.mkdir()
    for name, array in [("train-images-idx3-ubyte", inputs), ("train-labels-idx1-ubyte", labels)]:
        header = struct.pack(f">HBB{array.ndim}I", 0, 0x08, array.ndim, *array.shape)
        (path / name).write_bytes(header + array.tobytes())


@dataclass(frozen=True)
class Workload:
    options: str  # of `keel train`, besides the fields below
    optimizer: str
    batch: int
    sample_shape: tuple[int, ...]
    samples: int
    epochs: int  # enough for a few seconds
    write: Callable[[Path, Bytes, Bytes], None]
    multiply_adds: tuple[int, ...]  # for a sample, in each layer's forward pass

    @property
    def has_images(self) -> bool:
        return len(self.sample_shape) > 1

    @property
    def flops(self) -> int:
        """For a sample: three products a layer, less the first layer's data gradient."""
        return 2 * (3 * sum(self.multiply_adds) - self.multiply_adds[0])

    def data(self) -> tuple[Bytes, Bytes]:
        """Inputs and labels. Both are random, so gradients do not fade during a run."""
        random = np.random.default_rng(0)
        inputs = random.integers(256, size=(self.samples, *self.sample_shape), dtype=np.uint8)
        return inputs, random.integers(CLASSES, size=self.samples, dtype=np.uint8)


WORKLOADS = {
    "mlp": Workload(
        options="--model mlp --set hidden=[470,470] --task classify",
        optimizer="adamax",
        batch=128,
        sample_shape=(128,),
        samples=102_400,
        epochs=5,
        write=write_table,
        multiply_adds=(128 * 470, 470 * 470, 470 * CLASSES),
    ),
    "cnn": Workload(
        options="--model cnn",
        optimizer="adam",
        batch=128,
        sample_shape=(28, 28),
        samples=38_400,
        epochs=1,
        write=write_idx_folder,
        multiply_adds=(28 * 28 * 9 * 32, 14 * 14 * 9 * 32 * 64, 7 * 7 * 64 * 128, 128 * CLASSES),
    ),
}
