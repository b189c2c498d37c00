"""The jobs that are timed, and their data. To add one, add a row here and each peer's network."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

CLASSES = 10
PEER_BATCHES = 32  # few, so that the data does not count against a peer's memory
Bytes = NDArray[np.uint8]


def write_table(path: Path, inputs: Bytes, labels: Bytes) -> None:
    np.savetxt(path, np.column_stack([inputs, labels]), fmt="%d", delimiter=",")


def write_idx_folder(path: Path, inputs: Bytes, labels: Bytes) -> None:
    path.mkdir()
    for name, array in [("train-images-idx3-ubyte", inputs), ("train-labels-idx1-ubyte", labels)]:
        header = struct.pack(f">HBB{array.ndim}I", 0, 0x08, array.ndim, *array.shape)
        (path / name).write_bytes(header + array.tobytes())


def write_photos(path: Path, inputs: Bytes, labels: Bytes) -> None:
    """Class folders of JPEGs, each about as large as one of ImageNet's, in pixels and in bytes."""
    for number, (pixels, label) in enumerate(zip(inputs, labels, strict=True)):
        (folder := path / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize((500, 375)).save(folder / f"{number}.jpg", quality=85)


def write_marked_photos(path: Path, inputs: Bytes, labels: Bytes) -> None:
    """JPEGs of the input's size, each beside the VOC XML of three boxes."""
    path.mkdir()
    for number, (pixels, label) in enumerate(zip(inputs, labels, strict=True)):
        Image.fromarray(pixels).save(path / f"{number}.jpg", quality=85)
        objects = (
            f"<object><name>c{label}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
            f"<xmax>{x + 60 + w // 3}</xmax><ymax>{y + 60 + h // 3}</ymax></bndbox></object>"
            for x, y, w, h in (pixels.flat[:12].reshape(3, 4) * 0.6).astype(int)
        )
        (path / f"{number}.xml").write_text(f"<annotation>{''.join(objects)}</annotation>")


def matched_targets(labels: Bytes, priors: int) -> NDArray[np.float32]:
    """Four offsets and a class for each prior, of which one in a hundred is matched."""
    random = np.random.default_rng(0)
    targets = random.standard_normal((len(labels), priors, 5), np.float32)
    targets[..., 4] = (random.random((len(labels), priors)) < 0.01) * (labels[:, None] + 1)
    return targets


def mobilenet_ssd_multiply_adds() -> tuple[int, ...]:
    layers, channels = [150 * 150 * 9 * 3 * 32], 32
    stages = [(150, 64, 1), (75, 128, 2), (38, 256, 2), (19, 512, 6), (10, 1024, 2)]
    for side, width, blocks in stages:
        for _ in range(blocks):
            layers.append(side * side * channels * (9 + width))
            channels = width
    maps, before = [(19, 512, 3), (10, 1024, 6)], 10
    for side, width in [(5, 256), (3, 128), (2, 128), (1, 64)]:
        layers.append(width * (before * before * channels + side * side * 9 * 2 * width))
        before, channels = side, 2 * width
        maps.append((side, channels, 6))
    return (
        *layers,
        *(side * side * width * priors * (5 + CLASSES) for side, width, priors in maps),
    )


def resnet50_multiply_adds() -> tuple[int, ...]:
    layers, side, channels = [112 * 112 * 49 * 3 * 64], 56, 64
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            layers.append(side * side * channels * width)
            side //= 2 if block == 0 and width > 64 else 1
            shortcut = 4 * channels if block == 0 else 0
            layers.append(side * side * width * (9 * width + 4 * width + shortcut))
            channels = 4 * width
    return (*layers, channels * CLASSES)


@dataclass(frozen=True)
class Workload:
    options: str  # of `keel train`, besides the fields below
    optimizer: str
    batch: int
    sample_shape: tuple[int, ...]
    samples: int
    epochs: int
    steps: int  # of those, the ones that `make bench` runs: enough for a few seconds
    write: Callable[[Path, Bytes, Bytes], None]
    multiply_adds: tuple[int, ...]  # for a sample, in each layer's forward pass
    has_photos: bool = False  # is also timed from JPEG files
    priors: int = 0  # of a detector

    @property
    def has_images(self) -> bool:
        return len(self.sample_shape) > 1

    @property
    def has_quick_steps(self) -> bool:
        """Only then do threads meet often enough for sharing the cores to matter."""
        return self.flops * self.batch < 1e10

    @property
    def flops(self) -> int:
        """For a sample: three products a layer, less the first layer's data gradient."""
        return 2 * (3 * sum(self.multiply_adds) - self.multiply_adds[0])

    def data(self) -> tuple[Bytes, Bytes]:
        """Inputs and labels. Both are random, so gradients do not fade during a run."""
        random = np.random.default_rng(0)
        inputs = random.integers(256, size=(self.samples, *self.sample_shape), dtype=np.uint8)
        return inputs, random.integers(CLASSES, size=self.samples, dtype=np.uint8)

    def batches(self) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """For a peer: standardised inputs, of which images are [N, C, H, W], and targets."""
        raw, labels = (array[: PEER_BATCHES * self.batch] for array in self.data())
        if self.has_images:
            raw = raw.reshape(*raw.shape[:3], -1).transpose(0, 3, 1, 2)
        inputs = raw.astype(np.float32, order="C")
        inputs -= inputs.mean()
        inputs /= inputs.std()
        targets = matched_targets(labels, self.priors) if self.priors else labels.astype(np.int64)
        count = len(inputs) // self.batch
        return list(zip(np.split(inputs, count), np.split(targets, count), strict=True))


WORKLOADS = {
    "mlp": Workload(
        options="--model mlp --set hidden=[470,470] --task classify",
        optimizer="adamax",
        batch=128,
        sample_shape=(128,),
        samples=102_400,
        epochs=5,
        steps=1600,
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
        steps=150,
        write=write_idx_folder,
        multiply_adds=(28 * 28 * 9 * 32, 14 * 14 * 9 * 32 * 64, 7 * 7 * 64 * 128, 128 * CLASSES),
    ),
    "resnet50": Workload(
        options="--model resnet50 --lr 0.001",
        optimizer="momentum",
        batch=32,
        sample_shape=(224, 224, 3),
        samples=128,
        epochs=1,
        steps=3,
        write=write_idx_folder,
        multiply_adds=resnet50_multiply_adds(),
        has_photos=True,
    ),
    "mobilenet-ssd": Workload(
        options="--model mobilenet-ssd --lr 0.001 --set augment=false",
        optimizer="rmsprop",
        batch=64,
        sample_shape=(300, 300, 3),
        samples=192,
        epochs=1,
        steps=3,
        write=write_marked_photos,
        multiply_adds=mobilenet_ssd_multiply_adds(),
        priors=1917,
    ),
}
