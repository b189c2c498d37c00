"""Paddle's cache of data sets."""

import contextlib
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from keel._errors import InputError
from keel.fluid._refusals import missing_from

__getattr__ = missing_from(__name__)

DATA_HOME = str(Path.home() / ".cache" / "paddle" / "dataset")


def cached(folder: str, *names: str) -> Path:
    """The file under the first of these names that it has."""
    paths = [Path(DATA_HOME, folder, name) for name in names]
    for path in paths:
        if path.is_file():
            return path
    raise InputError(f"Keel downloads nothing: put the file {names[0]} in {paths[0].parent}")


def download(url: str, module_name: str, md5sum: str | None, save_name: str | None = None) -> str:
    """Where Paddle would have put the file, which must be there."""
    return str(cached(module_name, save_name or url.rpartition("/")[2]))


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Names the file in the errors of whatever decodes it."""
    try:
        yield
    except (OSError, EOFError, KeyError, ValueError, tarfile.TarError, zlib.error) as cause:
        raise InputError(f"{path} is damaged, or is another file: {cause}") from None
