"""Arrays to and from the files that `keel predict` reads and writes, so that an array is prepared
by the very code that prepares a file."""

import csv
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keel._errors import InputError

Array = NDArray[Any]

_MISSING = "NA"
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_KINDS = {1: 0, 3: 2, 4: 6}  # by the number of channels
_PNG_RGB = _PNG_KINDS[3]
COLOUR = 1 << 24  # added to 0xRRGGBB, to tell a mask's colours from its levels


def write_table(path: Path, columns: Sequence[Array | None], rows: int) -> None:
    """With no header. A column that is None holds missing cells."""

    def cells(column: Array | None) -> list[object]:
        if column is None:
            return [_MISSING] * rows
        return [_MISSING if cell is None else cell for cell in column.tolist()]

    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(zip(*map(cells, columns), strict=True))


def _check_bytes(pixels: Array) -> None:
    if pixels.dtype != np.uint8:
        raise InputError(
            f"pixels must be uint8, from 0 to 255, not {pixels.dtype}: the model scales them itself"
        )


def write_idx(path: Path, images: Array) -> None:
    _check_bytes(images)
    header = struct.pack(f">HBB{images.ndim}I", 0, 0x08, images.ndim, *images.shape)
    path.write_bytes(header + images.tobytes())


def write_png(path: Path, pixels: Array) -> None:
    """Takes [H, W], or [H, W, C] of grey, RGB or RGBA."""
    _check_bytes(pixels)
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if pixels.ndim not in (2, 3) or channels not in _PNG_KINDS or pixels.size == 0:
        raise InputError(
            f"a photo is [height, width] or [height, width, 1, 3 or 4], not {list(pixels.shape)}"
        )
    height, width = pixels.shape[:2]
    rows = np.pad(pixels.reshape(height, -1), [(0, 0), (1, 0)])  # each starts with its filter
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", width, height, 8, _PNG_KINDS[channels]),
        b"IDAT" + zlib.compress(rows.tobytes(), 0),
        b"IEND",
    ]
    with path.open("wb") as file:
        file.write(_PNG_SIGNATURE)
        for chunk in chunks:
            file.write(struct.pack(">I", len(chunk) - 4) + chunk)
            file.write(struct.pack(">I", zlib.crc32(chunk)))


def read_mask(path: Path) -> NDArray[np.int32]:
    """The levels or colours of a mask that Keel has just saved, which has no row filters."""
    data, start, packed = path.read_bytes(), len(_PNG_SIGNATURE), bytearray()
    width, height, _, kind = struct.unpack_from(">IIBB", data, start + 8)
    while start < len(data):
        length, name = struct.unpack_from(">I4s", data, start)
        if name == b"IDAT":
            packed += data[start + 8 : start + 8 + length]
        start += length + 12
    rows = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(height, -1)
    digits = rows[:, 1:].reshape(height, width, -1).astype(np.int32)
    values: NDArray[np.int32] = digits @ (256 ** np.arange(digits.shape[2], dtype=np.int32))[::-1]
    if kind != _PNG_RGB:
        return values
    is_grey = values == digits[..., 0] * 0x010101
    return np.where(is_grey, digits[..., 0], values + COLOUR)
