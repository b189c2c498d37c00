"""Preparing a photo takes the memory that its header predicts, as the system counts it."""

import json
import struct

import numpy as np
import pytest

from helpers import Keel
from pictures import encode, scene, turned

# The system counts pages in batches, and a thread has a stack.
SLACK = 512 << 10
# The decoded and the half-resized picture, when below TRANSIENT_MAPPED_BYTES.
SMALL_BLOCKS = 2 << 20
FAST_LOSSLESS = {"lossless": True, "method": 0, "quality": 0}


@pytest.fixture
def measure(keel_path, tmp_path):
    program = keel_path.parent / "picture_memory"
    if b"__asan_init" in program.read_bytes():
        pytest.skip("the sanitizers take memory of their own")

    def run(data, area, share=0.85):
        (tmp_path / "picture").write_bytes(data)
        used = json.loads(Keel([str(program)], tmp_path).run("picture", area).stdout)
        assert share * used["promised_peak"] - SLACK < used["peak"] < used["promised_peak"] + SLACK
        assert used["kept"] < used["promised_kept"] + SMALL_BLOCKS
        return used["peak"]

    return run


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {"exif": turned(6)}),
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "CMYK", {"progressive": True}),
        ("PNG", "RGBA", {"compress_level": 0, "exif": turned(6)}),
        ("WEBP", "RGB", {"method": 0}),
        ("WEBP", "RGB", FAST_LOSSLESS | {"exif": turned(6)}),
        ("BMP", "RGB", {}),
    ],
)
def test_every_kind_of_file(measure, kind, mode, options):
    measure(encode(np.tile(scene(160, 120, 4), (10, 10, 1)), kind, mode, **options), 0.08)


def with_alpha_of_four_bytes(lossy, pixels):
    """Alpha is the green of a lossless picture. libwebp holds one that has only a palette, as it
    writes them itself, at one byte a pixel, and any other at four."""
    lossless = encode(pixels, "WEBP", "RGB", **FAST_LOSSLESS)
    alpha = b"\1" + lossless[lossless.index(b"VP8L") + 13 :]  # less its chunk's and its own header
    alpha += bytes(len(alpha) % 2)
    start = lossy.index(b"ALPH")
    end = lossy.index(b"VP8 ", start + 8 + struct.unpack_from("<I", lossy, start + 4)[0])
    body = lossy[8 : start + 4] + struct.pack("<I", len(alpha)) + alpha + lossy[end:]
    return b"RIFF" + struct.pack("<I", len(body)) + body


def test_a_webp_is_promised_the_costliest_coding_of_its_alpha(measure):
    """No header tells the coding, and the usual one takes about half as much."""
    pixels = np.tile(scene(160, 120, 4), (10, 10, 1))
    usual = encode(pixels, "WEBP", method=0)
    costliest = with_alpha_of_four_bytes(usual, pixels)
    assert measure(usual, 0.08, share=0.5) < measure(costliest, 0.08)


def test_a_jpeg_of_50_megapixels_is_never_held_whole(measure):
    data = encode(np.tile(scene(164, 123)[..., 0], (50, 50)), "JPEG", quality=30)
    assert measure(data, 0) < 5 << 20
    assert measure(data, 0.08) < 45 << 20
