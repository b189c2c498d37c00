"""keel.load, and predictions."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keel import _arrays
from keel._command import Option, StrPath, perform, spell_options
from keel._console import Console
from keel._errors import InputError

Task = Literal["classify", "regress", "detect", "segment"]
Inputs = StrPath | Sequence[StrPath] | ArrayLike | Mapping[str, ArrayLike]

_LARGEST_HEADER = 64 << 20


@dataclass(frozen=True)
class Box:
    """Its edges are in pixels of the upright photo."""

    label: str
    score: float
    xmin: float
    ymin: float
    xmax: float
    ymax: float


@dataclass(frozen=True, eq=False)
class Prediction:
    """The answer for one input. The fields of other tasks are None or empty."""

    input: str | int
    """The file, or the position in the array."""
    line: int | None = None
    """From 1: a row's line in its file, or an image's position in an IDX file."""
    label: str | None = None
    """classify: the likeliest class."""
    probabilities: dict[str, float] = field(default_factory=dict)
    """classify: those of the `top` likeliest classes, likeliest first."""
    value: float | None = None
    """regress: in the target's own units."""
    boxes: list[Box] = field(default_factory=list)
    """detect: best first."""
    mask: NDArray[np.int32] | None = None
    """segment: [height, width] of indices into the model's `classes`."""
    error: str | None = None
    """With `skip_bad`: why there is no answer."""


class Model:
    """Trained weights, with their classes and preprocessing. `keel.load` makes one."""

    def __init__(self, path: Path, schema: dict[str, Any], options: Mapping[str, Option]) -> None:
        self._path = path
        self._schema = schema
        self._options = options

    def __repr__(self) -> str:
        return f"<keel.Model to {self.task}, from {self._path}>"

    @property
    def task(self) -> Task:
        return cast(Task, self._schema["task"])

    @property
    def classes(self) -> list[str]:
        return list(self._schema.get("classes", []))

    @property
    def columns(self) -> list[str]:
        """The columns that a model of tables takes, in the order that an array must have them."""
        return [self._schema["columns"][place]["name"] for place in self._input_places()]

    def predict(
        self,
        inputs: Inputs,
        *,
        top: int | None = None,
        threshold: float | None = None,
        skip_bad: bool = False,
        quiet: bool = True,
        **options: Option,
    ) -> list[Prediction]:
        """Gives a prediction for each row, image or photo, in order, as `keel predict` would.

        `inputs` is a file, a folder, or a list of them; or else a batch of raw values:

        - for a table, [N, len(columns)], or a dict or a DataFrame with those columns;
        - for images, uint8 [N, H, W] or [N, H, W, C]. Photos may be a list, of any sizes.

        A bad input raises InputError, unless `skip_bad` gives it a prediction with an `error`.
        Other keywords are options of `keel predict`, such as `decimal="comma"`.
        """
        options = {**self._options, "top": top, "threshold": threshold, **options}
        if taken := sorted(options.keys() & {"out", "draw", "keep"}):
            raise InputError(f"predict returns its answers, so it does not take {taken[0]}")
        with tempfile.TemporaryDirectory(prefix="keel-") as name:
            folder = Path(name)
            paths = _as_paths(inputs)
            is_array = paths is None
            if paths is None:
                paths = self._write(inputs, folder)
                options |= {"header": "no", "decimal": "point"} if self.columns else {}
            if not paths:
                return []
            if self.task == "segment":
                options["out"] = folder / "masks"
            console = Console(quiet=quiet)
            outcome = perform("predict", spell_options(options), [self._path, *paths], console)
            has_bad_input = any("error" in record for record in outcome.records)
            if outcome.error and not (has_bad_input and isinstance(outcome.error, InputError)):
                raise outcome.error
            predictions = [
                self._read(record | {"input": position, "line": None} if is_array else record)
                for position, record in enumerate(outcome.records)
            ]
        if has_bad_input and not skip_bad:
            raise _failure_of(predictions) if is_array else cast(InputError, outcome.error)
        return predictions

    def _input_places(self) -> list[int]:
        roles = [column["role"] for column in self._schema.get("columns", [])]
        return [place for place, role in enumerate(roles) if role in ("number", "category")]

    def _write(self, batch: Any, folder: Path) -> list[StrPath]:
        """Saves a batch as files of the kind that the model was trained on."""
        if "columns" in self._schema:
            return self._write_table(batch, folder / "array")
        if "photo" in self._schema:
            return _write_photos(batch, folder)
        images, shape = _as_array(batch), self._schema["shape"]
        if [*images.shape[1:], 1][:3] != shape or images.ndim > 4:
            raise InputError(f"the model takes a batch of {shape}, not {list(images.shape)}")
        _arrays.write_idx(folder / "array", images)
        return [folder / "array"] if len(images) else []

    def _write_table(self, batch: Any, path: Path) -> list[StrPath]:
        names = self.columns
        if hasattr(batch, "keys") and all(names):
            if absent := [name for name in names if name not in batch]:
                raise InputError(f"the model needs the column {absent[0]!r}")
            given = [_as_array(batch[name], object) for name in names]
        else:
            rows = _as_array(batch, None if isinstance(batch, np.ndarray) else object)
            if rows.ndim != 2 or rows.shape[1] != len(names):
                raise InputError(f"the model takes [N, {len(names)}], not {list(rows.shape)}")
            given = list(rows.T)
        if any(column.ndim != 1 or column.shape != given[0].shape for column in given):
            raise InputError("each column must be one row of values, and all of one length")
        by_place = dict(zip(self._input_places(), given, strict=True))
        columns = [by_place.get(place) for place in range(len(self._schema["columns"]))]
        _arrays.write_table(path, columns, len(given[0]))
        return [path] if len(given[0]) else []

    def _read(self, record: dict[str, Any]) -> Prediction:
        source = record["input"], record.get("line")
        if "error" in record:
            return Prediction(*source, error=record["error"])
        if self.task == "regress":
            return Prediction(*source, value=float(record["prediction"]))
        if self.task == "detect":
            boxes = [Box(box.pop("class"), **box) for box in record["boxes"]]
            return Prediction(*source, boxes=boxes)
        if self.task == "segment":
            return Prediction(*source, mask=self._classes_of(Path(record["mask"])))
        ranked = {
            label: float(record[key.replace("prediction", "probability")])
            for key, label in record.items()
            if key.startswith("prediction")
        }
        return Prediction(*source, label=record["prediction"], probabilities=ranked)

    def _classes_of(self, mask: Path) -> NDArray[np.int32]:
        """A saved mask holds the values that the training masks had."""
        spelled = self._schema["masks"]["values"]
        values = [_arrays.COLOUR + int(v[1:], 16) if v[0] == "#" else int(v) for v in spelled]
        order = np.argsort(values).astype(np.int32)
        return order[np.searchsorted(values, _arrays.read_mask(mask), sorter=order)]


def _as_paths(inputs: Any) -> list[StrPath] | None:
    items = inputs if isinstance(inputs, list | tuple) else [inputs]
    return list(items) if all(isinstance(item, str | os.PathLike) for item in items) else None


def _as_array(values: Any, kind: type | None = None) -> NDArray[Any]:
    try:
        return np.asarray(values, kind)
    except ValueError as cause:
        raise InputError(f"the inputs do not make an array: {cause}") from None


def _write_photos(batch: Any, folder: Path) -> list[StrPath]:
    if not isinstance(batch, list | tuple):
        batch = _as_array(batch)
        # One photo in colour would pass for a batch of thin grey ones.
        if batch.ndim < 3 or (batch.ndim == 3 and batch.shape[2] <= 4):
            raise InputError(
                f"predict takes a batch, and {list(batch.shape)} is at most one photo: pass [photo]"
            )
    paths = [folder / f"{position}.png" for position in range(len(batch))]
    for path, photo in zip(paths, batch, strict=True):
        _arrays.write_png(path, _as_array(photo))
    return [*paths]


def _failure_of(predictions: list[Prediction]) -> InputError:
    bad = [prediction for prediction in predictions if prediction.error]
    return InputError(
        f"{len(bad)} of {len(predictions)} inputs are bad; the first is at index {bad[0].input}: "
        f"{bad[0].error}"
    )


def _weights_file(run: Path) -> Path:
    if not run.is_dir():
        return run
    for name in ["best.safetensors", "weights.safetensors"]:
        if (run / name).exists():
            return run / name
    raise InputError(f"{run} holds no weights: it has no best.safetensors or weights.safetensors")


def _read_schema(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length if length <= _LARGEST_HEADER else 0))
        return dict(json.loads(header["__metadata__"]["keel.data"]))
    except OSError as cause:
        raise InputError(f"cannot read {path}: {cause.strerror}") from None
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path} is not a weights file that `keel train` wrote") from None


def load(
    run: StrPath, *, device: str | None = None, threads: int | None = None, memory: Option = None
) -> Model:
    """Opens a weights file, or a run's folder: its best weights, else its latest.

    The keywords are the options of `keel predict`, and change no answer.
    """
    path = _weights_file(Path(run).absolute())
    return Model(path, _read_schema(path), {"device": device, "threads": threads, "memory": memory})
