"""Pickles of plain arrays. Reading one imports nothing and calls nothing that it names."""

import pickle
from collections.abc import Mapping
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from keel._errors import InputError


class _Type:
    """Stands in for numpy.dtype."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biuf":
            raise ValueError(f"it holds an array of {self.dtype}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Stands in for numpy.ndarray."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, element, by_columns, data = state
        self.values = _from_buffer(data, element, shape, "F" if by_columns else "C")


def _from_buffer(data: bytes | str, element: _Type, shape: Any, order: Any) -> NDArray[Any]:
    values = np.frombuffer(_latin1(data), element.dtype).reshape(shape, order=order)
    return values.astype(element.dtype.newbyteorder("="), order="C")


def _latin1(data: bytes | str = b"", *_: object) -> bytes:
    return data.encode("latin1") if isinstance(data, str) else data


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # Each stand-in is made afresh, as a pickle can set attributes on what it is given.
        match module.replace("numpy._core", "numpy.core"), name:
            case ("numpy.core.multiarray", "_reconstruct") | ("numpy", "ndarray"):
                return lambda *_: _Array()
            case "numpy.core.numeric", "_frombuffer":
                return lambda *arguments: _from_buffer(*arguments)
            case "numpy", "dtype":
                return lambda *arguments: _Type(*arguments)
            case ("_codecs", "encode") | ("__builtin__", "bytes"):
                return lambda *arguments: _latin1(*arguments)
            case "collections", "OrderedDict":
                return lambda pairs=(): dict(pairs)
        raise ValueError(f"it asks to run {module}.{name}")


def read(file: IO[bytes], name: object) -> dict[str, Any]:
    """A pickled dict, whose values may be arrays. `name` is for the error."""
    try:
        items = _Reader(file, encoding="latin1").load().items()
        return {key: value.values if isinstance(value, _Array) else value for key, value in items}
    except Exception as cause:  # damage can surface as nearly any exception
        raise InputError(f"{name}: not a pickled dict of plain arrays: {cause}") from None


def write(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    """As NumPy 1 spells it, since the NumPy under an old Paddle cannot read NumPy 2's pickles."""

    def body(value: object) -> bytes:
        return pickle.dumps(value, protocol=2)[2:-1]

    file.write(pickle.PROTO + b"\2" + pickle.EMPTY_DICT)
    for name, array in arrays.items():
        _, arguments, state = cast(tuple[object, ...], array.__reduce__())
        file.write(body(name) + pickle.GLOBAL + b"numpy.core.multiarray\n_reconstruct\n")
        file.write(body(arguments) + pickle.REDUCE + body(state) + pickle.BUILD + pickle.SETITEM)
    file.write(pickle.STOP)
