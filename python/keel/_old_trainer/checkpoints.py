"""A pass's folder: a file for each parameter, with a small header and then float32 values."""

import math
import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keel import fluid
from keel._errors import Error, InputError

_HEADER = struct.Struct("<iIQ")  # the format, the size of a value, and their count


def folder_of(save_dir: Path, pass_id: int) -> Path:
    return save_dir / f"pass-{pass_id:05d}"


def _read(path: Path, shape: Sequence[int]) -> NDArray[np.float32]:
    data = path.read_bytes()
    version, width, count = _HEADER.unpack_from(data.ljust(_HEADER.size, b"\xff"))
    if (version, width) != (0, 4):
        raise InputError(f"{path} is not a parameter file of float32 values")
    if count != math.prod(shape):
        raise InputError(f"{path} has {count} values, and the config needs {list(shape)}")
    if len(data) != _HEADER.size + 4 * count:
        raise InputError(
            f"{path} has {len(data)} bytes, and should have {_HEADER.size + 4 * count}"
        )
    values = np.frombuffer(data, "<f4", offset=_HEADER.size).reshape(shape)
    if not np.isfinite(values).all():
        raise InputError(f"{path} holds a NaN or an infinity")
    return values


def load(folder: Path, parameters: Sequence[fluid.Variable], if_missing: str) -> list[str]:
    """Returns the names of those that have no file, which `if_missing` says how to treat."""
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder} to load parameters from")
    missing = [p.name for p in parameters if not (folder / p.name).exists()]
    if len(missing) == len(parameters):
        raise InputError(f"{folder} has none of the config's parameters, such as {missing[0]}")
    if missing and if_missing == "fail":
        raise InputError(
            f"{folder} lacks {len(missing)} of the parameters, such as {missing[0]}; to start "
            "those anew, add --load_missing_parameter_strategy=rand"
        )
    for parameter in parameters:
        tensor = fluid.global_scope().var(parameter.name)
        if parameter.name not in missing:
            tensor.set(_read(folder / parameter.name, parameter.shape))
        elif if_missing == "zero":
            tensor.set(np.zeros(parameter.shape, np.float32))
    return missing


def save(folder: Path, parameters: Sequence[fluid.Variable]) -> None:
    """Nothing in the folder changes until every file is complete."""
    try:
        with tempfile.TemporaryDirectory(".partial", f"{folder.name}.", folder.parent) as scratch:
            written = Path(scratch, "new")
            written.mkdir()
            for parameter in parameters:
                values = np.asarray(fluid.global_scope().var(parameter.name), "<f4")
                with (written / parameter.name).open("wb") as file:
                    file.write(_HEADER.pack(0, 4, values.size))
                    file.write(values.data)
            if not folder.exists():
                written.rename(folder)
                return
            for parameter in parameters:
                (written / parameter.name).replace(folder / parameter.name)
    except OSError as cause:
        raise Error(f"cannot write {folder}: {cause.strerror}") from None
