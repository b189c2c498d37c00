"""image_list_provider: lists of `PATH LABEL` lines, read a batch at a time."""

import ctypes
import itertools
import os
import zipfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keel._console import Console
from keel._errors import InputError
from keel._library import fallible
from keel._settings import settings
from keel.fluid import _pickles

_KEYS = ("image_size", "crop_size", "color", "swap_channel", "mean_meta", "mean_value")
_LARGEST_SIDE = 4096

_read_photo = fallible(
    "keel_photo_read", ctypes.c_char_p, ctypes.c_int, ctypes.c_int, ctypes.c_void_p
)


class Sample(NamedTuple):
    path: Path
    label: int


class Batch(NamedTuple):
    pictures: NDArray[np.float32]  # [N, C * H * W]
    labels: NDArray[np.int64]  # [N, 1]


# ---- Lists ----


@dataclass(frozen=True)
class SampleList:
    path: Path
    classes: int

    def __iter__(self) -> Iterator[Sample]:
        try:
            with self.path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
                for number, line in enumerate(file, 1):
                    if line.strip():
                        yield self._parse(line.strip(), f"{self.path}:{number}")
        except OSError as cause:
            raise InputError(f"cannot read {self.path}: {cause.strerror}") from None

    def _parse(self, line: str, where: str) -> Sample:
        if "\0" in line:
            raise InputError(f"{where}: the list is not UTF-8 text; save it as that")
        *name, label = line.rsplit(maxsplit=1)
        if not name or not label.isdecimal() or len(label) > 9:
            raise InputError(f"{where}: expected PATH LABEL, with labels from 0, not {line[:80]!r}")
        if int(label) >= self.classes:
            raise InputError(
                f"{where}: the label is {label}, and the classes are 0 to {self.classes - 1}"
            )
        given = Path(os.fsdecode(name[0].encode(errors="surrogateescape")))  # in any locale
        for path in [given, self.path.parent / given]:
            if os.path.isfile(path):  # noqa: PTH113 - Path's raises if the name is too long
                return Sample(path, int(label))
        raise InputError(f"{where}: there is no file {name[0]}, here or beside the list")

    def survey(self) -> tuple[int, bool]:
        """Checks every line. Gives their count, and whether they are sorted by class."""
        labels = (sample.label for sample in self)
        count, runs, seen = 0, 0, set()
        for label, run in itertools.groupby(labels):
            count, runs = count + sum(1 for _ in run), runs + 1
            seen.add(label)
        if count == 0:
            raise InputError(f"{self.path} lists no photo")
        return count, 1 < runs == len(seen) < count / 2


# ---- Preparing photos ----


def _read_mean(path: Path) -> NDArray[Any]:
    try:
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
            file.seek(0)
            arrays = np.load(file, allow_pickle=False) if is_archive else _pickles.read(file, path)
            return np.asarray(arrays["data_mean"], np.float32)
    except OSError as cause:
        raise InputError(f"cannot read mean_meta {path}: {cause.strerror}") from None
    except KeyError:
        raise InputError(f"{path} has no array named data_mean") from None
    except InputError:
        raise
    except (ValueError, TypeError, zipfile.BadZipFile) as cause:
        raise InputError(f"{path}: data_mean is not an array of numbers: {cause}") from None


def _mean(arguments: Mapping[str, Any], shape: tuple[int, int, int]) -> NDArray[np.float32]:
    meta, value = arguments.get("mean_meta"), arguments.get("mean_value")
    if bool(meta) == (value is not None):
        raise InputError("image_list_provider needs either mean_meta or mean_value")
    if meta:
        mean = _read_mean(Path(meta))
        if mean.size != np.prod(shape):
            raise InputError(
                f"{meta}: data_mean has {mean.size} values, and a crop is {list(shape)}"
            )
        return mean.reshape(shape)
    try:
        values = value.split(",") if isinstance(value, str) else value
        return np.array(values, np.float32).reshape(shape[0], 1, 1)
    except (ValueError, TypeError):
        raise InputError(f"mean_value needs {shape[0]} numbers, and is {value!r}") from None


def _side(arguments: Mapping[str, Any], key: str) -> int:
    side = arguments.get(key)
    if not isinstance(side, int) or not 1 <= side <= _LARGEST_SIDE:
        raise InputError(
            f"image_list_provider needs {key}, from 1 to {_LARGEST_SIDE}, not {side!r}"
        )
    return side


class Provider:
    def __init__(self, arguments: Mapping[str, Any], console: Console) -> None:
        for key in arguments:
            if key not in _KEYS:
                console.warning(
                    f"image_list_provider ignores the key {key!r}, as it did under Paddle; "
                    f"its keys are {', '.join(_KEYS)}"
                )
        self._size, self._crop = _side(arguments, "image_size"), _side(arguments, "crop_size")
        self._channels = 3 if arguments.get("color", True) else 1
        self._order = list(arguments.get("swap_channel") or range(self._channels))
        if sorted(self._order) != list(range(self._channels)):
            raise InputError(f"swap_channel {self._order} is no order of {self._channels} channels")
        self.shape = (self._channels, self._crop, self._crop)
        self._mean = _mean(arguments, self.shape)

    def _load(self, path: Path) -> NDArray[Any]:
        """As [C, H, W], with a black border if the crop is larger."""
        pixels: NDArray[Any] = np.empty((self._size, self._size, 3), np.uint8)
        _read_photo(os.fsencode(path), self._size, self._size, pixels.ctypes.data)
        if self._channels == 1:
            pixels = (pixels @ np.array([[19595], [38470], [7471]]) + 0x8000) >> 16
        lack = max(self._crop - self._size, 0)
        border = (lack // 2, lack - lack // 2)
        return np.pad(pixels.transpose(2, 0, 1)[self._order], [(0, 0), border, border])

    def _prepare(self, path: Path, top: int, left: int, mirrored: int) -> NDArray[np.float32]:
        crop = self._load(path)[:, top : top + self._crop, left : left + self._crop]
        return ((crop[..., ::-1] if mirrored else crop).astype(np.float32) - self._mean).ravel()

    def batches(
        self, samples: SampleList, size: int, random: np.random.RandomState | None
    ) -> Iterator[Batch]:
        """In the list's order, one batch ahead of the caller. Crops are central unless `random`."""
        slack = max(self._size - self._crop, 0)

        def view() -> list[int]:
            if random is None:
                return [slack // 2, slack // 2, 0]
            return [int(random.randint(bound)) for bound in (slack + 1, slack + 1, 2)]

        remaining = iter(samples)
        with ThreadPoolExecutor(settings.threads or len(os.sched_getaffinity(0))) as readers:

            def start() -> list[Any]:
                chosen = itertools.islice(remaining, size)
                return [(readers.submit(self._prepare, s.path, *view()), [s.label]) for s in chosen]

            ahead = start()
            while jobs := ahead:
                pictures = np.stack([job.result() for job, _ in jobs])
                labels = np.array([label for _, label in jobs], np.int64)
                ahead = start()
                yield Batch(pictures, labels)
