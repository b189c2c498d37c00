"""Image files decode as in Pillow, or to the pixels that were written into them by hand."""

import io
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from pictures import (
    PALETTE,
    PictureTool,
    as_pillow_shows,
    bmp,
    chunk,
    distance,
    encode,
    over_white,
    png,
    scene,
)


@pytest.fixture
def tool(keel_path, tmp_path):
    return PictureTool.beside(keel_path, tmp_path)


def exif(orientation, order=">"):
    start = (b"MM" if order == ">" else b"II") + struct.pack(order + "HIH", 42, 8, 2)
    width, turn = (0x100, 3, 1, 5, 0), (0x112, 3, 1, orientation, 0)
    return start + struct.pack(order + "HHIHH" * 2 + "I", *width, *turn, 0)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {"subsampling": "4:2:0"}),
        ("JPEG", "RGB", {"subsampling": "4:2:2", "optimize": True}),
        ("JPEG", "RGB", {"subsampling": "4:4:4", "progressive": True}),
        ("JPEG", "L", {}),
        ("JPEG", "CMYK", {"progressive": True}),
        *[("PNG", mode, {}) for mode in ["RGB", "RGBA", "L", "LA", "1", "P"]],
        ("WEBP", "RGB", {}),
        ("WEBP", "RGBA", {}),
        ("WEBP", "RGB", {"lossless": True}),
        ("WEBP", "RGBA", {"lossless": True}),
        *[("BMP", mode, {}) for mode in ["RGB", "L", "1"]],
    ],
)
def test_decodes_as_pillow_does_whatever_follows_the_end(tool, kind, mode, options):
    data = encode(scene(channels=4), kind, mode, **options)
    assert_array_equal(tool.pixels(data + b"\xff\xd8 a video"), as_pillow_shows(data))


def test_black_ink_darkens_a_cmyk_jpeg(tool):
    file = io.BytesIO()
    Image.frombytes("CMYK", (37, 26), scene(channels=4).tobytes()).save(file, "JPEG")
    assert distance(tool.pixels(file.getvalue()), Image.open(file).convert("RGB")).max() <= 1


@pytest.mark.parametrize("reduction", [1, 2, 4, 8])
@pytest.mark.parametrize("subsampling", ["4:2:0", "4:2:2"])
def test_reduced_jpeg_is_pillows_with_and_without_simd(tool, reduction, subsampling):
    data = encode(scene(203, 131), "JPEG", subsampling=subsampling, quality=95)
    wanted = Image.open(io.BytesIO(data))
    wanted.draft("RGB", (203 // reduction, 131 // reduction))
    for env in [{}, {"JSIMD_FORCENONE": "1"}]:
        assert_array_equal(tool.pixels(data, "decode", reduction, env=env), wanted)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_turns_as_pillow_does(tool, kind, orientation):
    data = encode(scene(), kind, exif=b"Exif\0\0" + exif(orientation, "<>"[orientation % 2]))
    got = tool.pixels(data)
    assert got.shape == ((37, 26, 3) if orientation > 4 else (26, 37, 3))
    assert_array_equal(got, as_pillow_shows(data))


@pytest.mark.parametrize("block", [exif(0), exif(9), exif(6)[:25], b"II*\0\xff\xff\xff\xff"])
def test_broken_exif_counts_as_upright(tool, block):
    assert_array_equal(tool.pixels(png(scene(), before=chunk(b"eXIf", block))), scene())


def test_jpeg_with_a_cameras_habits(tool):
    clean = encode(scene(), "JPEG")
    blocks = [b"http://ns.adobe.com/xap/1.0/\0<x/>", b"Exif\0\0" + exif(6) + clean]
    segments = b"".join(b"\xff\xe1" + struct.pack(">H", 2 + len(b)) + b for b in blocks)
    data = clean[:2] + segments + bytes(3) + clean[2:-2] + bytes(40) + clean[-2:]
    assert_array_equal(tool.pixels(data), np.rot90(as_pillow_shows(clean), -1))


@pytest.mark.parametrize(("size", "channels"), [((1, 1), 3), ((3, 9), 1), ((37, 26), 4)])
def test_interlaced_png_of_16_bits_with_its_orientation_last(tool, size, channels):
    upper = scene(*size, channels)
    values = (upper * np.uint16(256) + upper[::-1]).astype(">u2")
    data = png(values, interlaced=True, after=chunk(b"eXIf", exif(8)))
    wanted = over_white(upper) if channels == 4 else upper * np.ones(3, np.uint8)
    assert_array_equal(tool.pixels(data), np.rot90(wanted))


def test_png_text_profile_and_gamma_change_nothing(tool):
    extras = chunk(b"iCCP", b"broken") + chunk(b"gAMA", struct.pack(">I", 100_000))
    extras += chunk(b"iTXt", bytes(9_000_000))
    assert_array_equal(tool.pixels(png(scene(), before=extras)), scene())


def bmp_cases():
    rgba = scene(5, 3, 4)
    rgb, bgra = rgba[..., :3], rgba[..., [2, 1, 0, 3]]
    yield "top down", bmp(5, -3, 24, bgra[..., :3]), rgb
    yield "fourth byte unused", bmp(5, 3, 32, bgra[::-1]), rgb
    masks = (0xFF, 0xFF00, 0xFF0000, 0xFF000000)
    yield "alpha", bmp(5, -3, 32, rgba, 3, masks, 124), over_white(rgba)
    yield "alpha left zero", bmp(5, -3, 32, rgba * np.uint8([1, 1, 1, 0]), 3, masks, 108), rgb

    for most, coding, masks in [([31, 31, 31], 0, ()), ([31, 63, 31], 3, (0xF800, 0x7E0, 0x1F))]:
        fields = rgb & most
        packed = (fields @ [32 * (most[1] + 1), 32, 1]).astype("<u2")
        yield f"16 bits {most}", bmp(5, -3, 16, packed, coding, masks), np.rint(fields * 255 / most)

    nibbles = np.uint8([[0x12, 0x30], [0xFE, 0xD0]])
    yield "OS/2", bmp(3, 2, 4, nibbles, header_bytes=12), PALETTE[[[15, 14, 13], [1, 2, 3]]]
    runs = bytes([2, 7, 0, 3, 1, 2, 3, 0, 0, 0, 8, 9, 0, 1])
    yield "runs of 8 bits", bmp(5, 2, 8, runs, 1), PALETTE[[[9] * 5, [7, 7, 1, 2, 3]]]
    runs = bytes([0, 5, 0x12, 0x34, 0x50, 0, 0, 0, 0, 2, 2, 0, 3, 0xAB, 0, 1])
    wanted = PALETTE[[[0, 0, 10, 11, 10], [1, 2, 3, 4, 5]]]
    wanted[0, :2] = 0
    yield "runs of 4 bits and a jump", bmp(5, 2, 4, runs, 2), wanted


@pytest.mark.parametrize(("data", "wanted"), [pytest.param(*c[1:], id=c[0]) for c in bmp_cases()])
def test_bmp_layouts(tool, data, wanted):
    assert_array_equal(tool.pixels(data), wanted)


def refusals():
    jpeg, frames = encode(scene(), "JPEG"), [Image.fromarray(scene()[::-1])]
    frame = jpeg.index(b"\xff\xc0") + 4
    yield b"", "the file is empty"
    yield encode(scene(), "GIF"), "this is a GIF"
    yield encode(scene(), "TIFF"), "this is a TIFF"
    yield b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "this is a HEIC"
    yield b"\0\0\0\x1cftypavif\0\0\0\0avifmif1", "this is an AVIF"
    yield b"\xef\xbb\xbf\r\n<!DOCTYPE html>\n<title>404</title>", "this is an HTML page"
    yield b"BMW photos are in the next folder", "in no known image format"
    yield encode(scene(), "WEBP", save_all=True, append_images=frames), "an animation"
    yield jpeg[:-60] + jpeg[-2:], "the JPEG is damaged"
    yield jpeg[:frame] + b"\x0c" + jpeg[frame + 1 :], "precision 12"
    yield jpeg[: frame + 1] + b"\xfd\xe8" * 2 + jpeg[frame + 5 :], "65000x65000 pixels"
    yield png(scene(), size=(20000, 12501)), "the limits are 250 megapixels"
    yield png(scene(), size=(2**32 - 1, 2**32 - 1)), "the limits are"
    yield png(scene(), size=(37, 27)), "the PNG is damaged"
    yield png(scene()).replace(b"\r\n", b"\n"), "copied as text"
    yield bmp(0, 1, 24, b"1234"), "a size of 0x1"
    yield bmp(1, 1, 0, jpeg, coding=4), "compression 4"


@pytest.mark.parametrize(("data", "words"), [pytest.param(*r, id=r[1]) for r in refusals()])
def test_names_what_it_refuses(tool, data, words):
    assert words in tool.refusal(data)


def test_refuses_a_jpeg_of_endless_scans(tool):
    data = encode(scene(), "JPEG", "L", progressive=True)
    first = data.index(b"\xff\xda")
    scan = bytearray(data[first : data.index(b"\xff\xc4", first)])
    scan[9] = 0  # all the bits at once, so that it may be repeated
    assert "more than 500 scans" in tool.refusal(data[:first] + scan * 501 + b"\xff\xd9")


def png_suite_pixels(path):
    """Pillow clips 16-bit grey, and mislays a transparent colour unless it has 8 bits."""
    picture, bits = Image.open(path), path.read_bytes()[24]
    key = picture.info.get("transparency")
    if picture.mode.startswith("I"):
        grey = np.asarray(picture)
        return np.dstack([np.where(grey == key, 255, grey >> 8)] * 3)
    if key is not None and picture.mode != "P" and bits != 8:
        assert key in (15, (65535,) * 3), "white needs no help"
    return as_pillow_shows(path.read_bytes())


def test_png_suite(tool, keel_data):
    paths = sorted((keel_data / "formats" / "pngsuite").glob("*.png"))
    assert len(paths) == 175
    for path in paths:
        if path.name.startswith("x"):
            assert tool.refusal(path)
        else:
            assert_array_equal(tool.pixels(path), png_suite_pixels(path), path.name)


def test_real_jpegs(tool, keel_data):
    paths = sorted((keel_data / "formats").glob("*/*.jpg"))
    assert len(paths) == 13
    for path in paths:
        assert_array_equal(tool.pixels(path), as_pillow_shows(path.read_bytes()), path.name)
