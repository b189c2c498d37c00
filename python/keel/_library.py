"""libkeel.so, through ctypes, which releases the GIL for the length of each call."""

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from keel._errors import Error, error_for


class _Failure(ctypes.Structure):
    """keel_error"""

    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 8192))


def _location() -> Path:
    if named := os.environ.get("KEEL_LIBRARY"):
        return Path(named).absolute()
    package = Path(__file__).resolve().parent
    installed, built = package / "libkeel.so", package.parents[1] / "build" / "libkeel.so"
    return built if built.exists() and not installed.exists() else installed


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(_location()))
    except OSError as cause:
        raise Error(f"cannot load Keel's library: {cause}") from None


def function(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """A function of the C API, with these ctypes types. The first call loads the library."""

    @functools.cache
    def bound() -> Any:
        return ctypes.CFUNCTYPE(result, *parameters)((name, _library()))

    return lambda *arguments: bound()(*arguments)


def fallible(name: str, *parameters: Any) -> Callable[..., None]:
    """A function that returns a status, which becomes an exception. Leave out its `keel_error`."""
    call = function(name, ctypes.c_int, *parameters, ctypes.POINTER(_Failure))

    def checked(*arguments: Any) -> None:
        failure = _Failure()
        if status := call(*arguments, failure):
            raise error_for(status, failure.message.decode(errors="replace"))

    return checked


_free = function("keel_free", None, ctypes.c_void_p)


def take_text(pointer: ctypes.c_void_p) -> str | None:
    """Reads a string that the library handed over, and releases it."""
    if not pointer.value:
        return None
    try:
        return ctypes.string_at(pointer.value).decode(errors="surrogateescape")
    finally:
        _free(pointer)


def version() -> str:
    text: bytes = function("keel_version", ctypes.c_char_p)()
    return text.decode()
