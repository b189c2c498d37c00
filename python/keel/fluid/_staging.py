"""Saves of several files, which must not leave some old and some new."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from keel.fluid import _signals

Stage = Callable[[Path], Path]


@contextlib.contextmanager
def all_or_none() -> Iterator[Stage]:
    """Gives a function that says where to write a file. All take their places at the end."""
    staged: dict[Path, Path] = {}

    def stage(path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        return staged.setdefault(path, path.with_name(f".{path.name}.new"))

    try:
        yield stage
        with _signals.postponed():
            for path, written in staged.items():
                written.replace(path)
    finally:
        for written in staged.values():
            written.unlink(missing_ok=True)
