"""Decoding, sampling and saving masks, against Pillow and NumPy."""

import io
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from pictures import PictureTool, chunk, encode, png, scene, turned

SIZE = (37, 26)
COLOUR, OUTSIDE = 1 << 24, -1


@pytest.fixture
def tool(keel_path, tmp_path):
    return PictureTool.beside(keel_path, tmp_path)


def numbers(limit, dtype=np.uint8):
    return np.random.RandomState(limit).randint(0, limit, SIZE[::-1]).astype(dtype)


def packed_grey(values, bits):
    """Pillow cannot write these."""
    digits = np.unpackbits(values[..., None], axis=-1)[..., -bits:].reshape(len(values), -1)
    rows = b"".join(b"\0" + row.tobytes() for row in np.packbits(digits, axis=-1))
    header = chunk(b"IHDR", struct.pack(">II5B", *SIZE, bits, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND")


def with_palette(values, kind, **options):
    picture, file = Image.fromarray(values), io.BytesIO()
    picture.putpalette(scene(int(values.max()) + 1, 1).tobytes())
    picture.save(file, kind, **options)
    return file.getvalue()


def as_values(colours):
    red, green, blue = np.moveaxis(colours[..., :3].astype(int), -1, 0)
    return np.where((red == green) & (green == blue), red, COLOUR + (red << 16 | green << 8 | blue))


def spellings():
    for bits in [1, 2, 4, 8]:
        values = numbers(2**bits)
        yield f"grey of {bits}", packed_grey(values, bits), values
        yield f"palette of {bits}", with_palette(values, "PNG", bits=bits, transparency=1), values
    small, large, colours = numbers(21), numbers(65536, ">u2"), scene(channels=4)
    yield "grey of 16", png(large[..., None], interlaced=True), large
    yield "grey of 16 and alpha", png(np.dstack([large, large[::-1]]).astype(">u2")), large
    yield "grey and alpha", png(np.dstack([small, small[::-1]])), small
    yield "grey as RGB", encode(small, mode="RGB"), small
    yield "turned", encode(np.rot90(small), exif=turned(6)), small
    yield "grey BMP", encode(small, "BMP"), small
    yield "palette BMP", with_palette(small, "BMP"), small
    yield "grey WebP", encode(small, "WEBP", lossless=True), small
    yield "RGBA", encode(colours), as_values(colours)
    yield "RGB of 16", png((colours[..., :3] * np.uint16(257)).astype(">u2")), as_values(colours)
    yield "RGB BMP", encode(colours[..., :3], "BMP"), as_values(colours)
    yield "RGBA WebP", encode(colours, "WEBP", lossless=True, exact=True), as_values(colours)


@pytest.mark.parametrize(
    ("data", "wanted"), [pytest.param(*case, id=name) for name, *case in spellings()]
)
def test_values_are_read_as_stored_and_saved_as_read(tool, data, wanted):
    assert_array_equal(tool.mask(data, SIZE), wanted)
    saved = np.asarray(Image.open(tool.folder / "sampled.png"))
    assert_array_equal(as_values(saved) if saved.ndim == 3 else saved, wanted)


@pytest.mark.parametrize(("kind", "name"), [("JPEG", "JPEG"), ("WEBP", "lossy WebP")])
def test_a_lossy_mask_is_refused(tool, kind, name):
    cause = tool.refusal(encode(numbers(2), kind), "mask", *SIZE, 0, 0, *SIZE, 0)
    assert f"a mask cannot be a {name}" in cause


@pytest.mark.parametrize("seed", range(12))
def test_sampling_is_pillows_nearest(tool, seed):
    random = np.random.RandomState(seed)
    size = tuple(random.choice([1, 8, 32, 128], 2))  # steps that are exact leave no doubt at a tie
    start, extent = random.randint(-20, 15, 2), random.randint(1, 90, 2)
    flipped = seed % 3 == 0
    got = tool.mask(encode(numbers(200)), size, (*start, *extent), flipped)
    wanted = Image.fromarray(numbers(200, np.int32) - OUTSIDE).transform(
        size, Image.EXTENT, (*start, *start + extent), Image.NEAREST
    )
    assert_array_equal(got[:, ::-1] if flipped else got, np.asarray(wanted) + OUTSIDE)
