"""include/keel/fluid.h"""

import contextlib
import ctypes
import json
import os
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keel._errors import InputError
from keel._library import fallible, function, take_text
from keel.fluid import _signals
from keel.fluid._refusals import unsupported
from keel.fluid._types import NUMPY_TYPES, VAR_TYPES, VarType

_MAX_RANK = 6


class Value(NamedTuple):
    array: NDArray[Any]
    offsets: Sequence[int] = ()  # where each sample's rows start and the last ends, if it is ragged


class _Shape(ctypes.Structure):
    _fields_ = (("rank", c_int), ("dim", c_int64 * _MAX_RANK))


class _Array(ctypes.Structure):
    _anonymous_ = ("shape",)
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_int),
        ("shape", _Shape),
        ("data", c_void_p),
        ("offsets", POINTER(c_int64)),
        ("offset_count", c_size_t),
    )

    def lend(self, name: str, value: Value) -> None:
        """Points at a contiguous array, which must outlive the call."""
        array, offsets = value
        if array.ndim > _MAX_RANK:
            raise unsupported(f"more than {_MAX_RANK} dimensions, and {name} has {array.ndim}")
        self.name = name.encode()
        self.dtype = VAR_TYPES[array.dtype].value
        self.rank = array.ndim
        self.dim[: array.ndim] = array.shape
        self.data = array.ctypes.data
        if offsets:
            self.offsets = (c_int64 * len(offsets))(*offsets)
            self.offset_count = len(offsets)

    def copy(self) -> Value:
        array = np.empty(self.dim[: self.rank], NUMPY_TYPES[VarType(self.dtype)])
        ctypes.memmove(array.ctypes.data, self.data, array.nbytes)
        return Value(array, self.offsets[: self.offset_count] if self.offset_count else ())


class _StoreOptions(ctypes.Structure):
    _fields_ = (("seed", c_uint64), ("device", c_char_p), ("threads", c_int), ("memory", c_uint64))


class RunOptions(ctypes.Structure):
    _fields_ = (("store", _StoreOptions), ("group", c_int64), ("places", c_int))

    def __init__(self, device: str, threads: int, memory: int, group: int, places: int) -> None:
        super().__init__(_StoreOptions(0, device.encode(), threads, memory), group, places)


_OUT, _NAMES, _ARRAYS = POINTER(c_void_p), POINTER(c_char_p), POINTER(_Array)
_program_create = fallible("keel_program_create", c_char_p, _OUT)
_program_destroy = function("keel_program_destroy", None, c_void_p)
_program_describe = fallible("keel_program_describe", c_void_p, _OUT)
_program_infer = fallible("keel_program_infer", c_void_p, _OUT)
_program_load = fallible("keel_program_load", c_char_p, _OUT)
_program_save = fallible("keel_program_save", c_void_p, c_char_p)
_scope_create = fallible("keel_scope_create", _OUT)
_scope_destroy = function("keel_scope_destroy", None, c_void_p)
_scope_get = fallible("keel_scope_get", c_void_p, c_char_p, _ARRAYS)
_scope_set = fallible("keel_scope_set", c_void_p, _Array)
_scope_save = fallible("keel_scope_save", c_void_p, _NAMES, c_size_t, c_char_p)
_scope_load = fallible("keel_scope_load", c_void_p, c_void_p, _NAMES, c_size_t, c_char_p)
_scope_run = fallible(
    "keel_scope_run", c_void_p, c_void_p, RunOptions, _ARRAYS, c_size_t, _ARRAYS, c_size_t
)


class _Owner:
    """Holds a C object, and destroys it unless the process is a fork, which lacks its threads."""

    def __init__(self, destroy: Any) -> None:
        handle, process = c_void_p(), os.getpid()
        weakref.finalize(self, lambda: os.getpid() == process and handle and destroy(handle))
        self.handle = handle


class Program(_Owner):
    def __init__(self, source: Mapping[str, Any] | Path) -> None:
        super().__init__(_program_destroy)
        if isinstance(source, Path):
            _program_load(bytes(source), self.handle)
        else:
            _program_create(json.dumps(source).encode(), self.handle)

    def _json(self, getter: Any) -> dict[str, Any]:
        text = c_void_p()
        getter(self.handle, text)
        return dict(json.loads(take_text(text) or "{}"))

    def describe(self) -> dict[str, Any]:
        return self._json(_program_describe)

    def infer(self) -> dict[str, Any]:
        return self._json(_program_infer)

    def save(self, path: Path) -> None:
        _program_save(self.handle, bytes(path))


def _texts(names: Sequence[str]) -> Any:
    return (c_char_p * len(names))(*(name.encode() for name in names))


def _contiguous(value: Value) -> Value:
    return value if value.array.flags.c_contiguous else Value(value.array.copy(), value.offsets)


class Scope(_Owner):
    def __init__(self) -> None:
        super().__init__(_scope_destroy)
        self._lock = threading.Lock()
        _scope_create(self.handle)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """A scope serves one call at a time. The next may come from another thread, or from a
        handler that saves a checkpoint on Ctrl-C."""
        with _signals.postponed(), self._lock:
            yield

    def has(self, name: str) -> bool:
        with self._turn():
            try:
                _scope_get(self.handle, name.encode(), None)
            except InputError:
                return False
        return True

    def get(self, name: str) -> Value:
        found = _Array()
        with self._turn():
            _scope_get(self.handle, name.encode(), found)
            return found.copy()

    def set(self, name: str, value: Value) -> None:
        lent, value = _Array(), _contiguous(value)
        lent.lend(name, value)
        with self._turn():
            _scope_set(self.handle, lent)

    def save(self, names: Sequence[str], path: Path) -> None:
        with self._turn():
            _scope_save(self.handle, _texts(names), len(names), bytes(path))

    def load(self, declared: Program | None, names: Sequence[str], path: Path) -> None:
        program = declared and declared.handle
        with self._turn():
            _scope_load(self.handle, program, _texts(names), len(names), bytes(path))

    def run(
        self, program: Program, options: RunOptions, feed: Mapping[str, Value], fetch: Sequence[str]
    ) -> list[Value]:
        values = [_contiguous(value) for value in feed.values()]
        feeds, fetches = (_Array * len(feed))(), (_Array * len(fetch))()
        for lent, name, value in zip(feeds, feed, values, strict=True):
            lent.lend(name, value)
        for wanted, name in zip(fetches, fetch, strict=True):
            wanted.name = name.encode()
        with self._turn():
            _scope_run(self.handle, program.handle, options, feeds, len(feed), fetches, len(fetch))
            return [found.copy() for found in fetches]
