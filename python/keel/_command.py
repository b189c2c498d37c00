"""Performs a command line of `keel` in this process."""

import contextlib
import ctypes
import json
import os
import queue
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keel._console import Console, Progress
from keel._errors import Error, InputError
from keel._library import fallible

StrPath = str | os.PathLike[str]
Option = StrPath | bool | float | Sequence[str | int] | None

_NOTICE, _WARNING, _PROGRESS, _OUTPUT = range(4)
_POLL_SECONDS = 0.1


class _Event(ctypes.Structure):
    """keel_event"""

    _fields_ = (
        ("kind", ctypes.c_int),
        ("text", ctypes.c_char_p),
        ("done", ctypes.c_int64),
        ("total", ctypes.c_int64),
        ("per_second", ctypes.c_double),
        ("seconds_left", ctypes.c_double),
    )


_Listener = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.POINTER(_Event))
_perform = fallible(
    "keel_perform",
    ctypes.POINTER(ctypes.c_char_p),
    ctypes.c_size_t,
    _Listener,
    ctypes.c_void_p,
    ctypes.c_void_p,
)


def spell_options(options: Mapping[str, Option]) -> list[str]:
    """Turns `skip_bad=True, drop=["a", "b"]` into `--skip-bad=true --drop=a,b`."""

    def spell(value: object) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, str | bytes | os.PathLike):
            return os.fsdecode(value)
        return ",".join(map(spell, value)) if isinstance(value, Iterable) else str(value)

    given = {name: value for name, value in options.items() if value is not None}
    return [f"--{name.replace('_', '-')}={spell(value)}" for name, value in given.items()]


@dataclass(frozen=True)
class Outcome:
    records: list[dict[str, Any]]  # the lines of JSON that it printed, even if it then failed
    error: Error | None

    def result(self) -> dict[str, Any]:
        if self.error:
            raise self.error
        return self.records[0] if self.records else {}  # only rank 0 has one


class _Job:
    """The call has a thread of its own. Python runs signal handlers on the main one, and ctypes
    would swallow a KeyboardInterrupt that arose in the listener."""

    def __init__(self, arguments: list[bytes]) -> None:
        self.stop_wanted = False
        self.output = bytearray()
        self.error: Error | None = None
        self._arguments = (ctypes.c_char_p * len(arguments))(*arguments)
        self._lines: queue.SimpleQueue[tuple[int, str] | None] = queue.SimpleQueue()
        self._progress: Progress | None = None
        self._ended = False
        threading.Thread(target=self._run, name="keel").start()

    def _run(self) -> None:
        try:
            _perform(self._arguments, len(self._arguments), _Listener(self._listen), None, None)
        except Error as error:
            self.error = error
        finally:
            self._ended = True
            self._lines.put(None)

    def _listen(self, _context: object, pointer: Any) -> bool:
        event = pointer.contents
        if event.kind == _OUTPUT:
            self.output += event.text
        elif event.kind == _PROGRESS:
            counts = event.done, event.total, event.per_second, event.seconds_left
            self._progress = Progress(event.text.decode(errors="replace"), *counts)
        elif event.kind in (_NOTICE, _WARNING):
            self._progress = None
            self._lines.put((event.kind, event.text.decode(errors="replace")))
        return not self.stop_wanted

    def follow(self, console: Console) -> None:
        """Returns once the job has ended and all of its lines are shown."""
        while not (self._ended and self._lines.empty()):
            with contextlib.suppress(queue.Empty):
                if line := self._lines.get(timeout=_POLL_SECONDS):
                    kind, text = line
                    (console.warning if kind == _WARNING else console.notice)(text)
            if progress := self._progress:
                console.progress(progress)


def perform(verb: str, options: list[str], operands: list[StrPath], console: Console) -> Outcome:
    """Any exception in this thread, as from Ctrl-C, first stops the job at a safe point."""
    arguments = [os.fsencode(word) for word in [verb, *options, "--json", "--", *operands]]
    if any(b"\0" in argument for argument in arguments):
        raise InputError("a path or an option holds a null character")
    job = _Job(arguments)
    try:
        job.follow(console)
    except BaseException:
        job.stop_wanted = True
        job.follow(console)
        if job.error:
            console.notice(str(job.error))
        raise
    finally:
        console.erase_progress()
    return Outcome([json.loads(line) for line in job.output.splitlines()], job.error)
