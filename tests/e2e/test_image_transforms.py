"""Resizing, cropping and colour jitter, against Pillow and Python's colorsys."""

import colorsys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageEnhance

from pictures import PictureTool, as_pillow_shows, distance, encode, scene, turned

FILTERS = [Image.BILINEAR, Image.BICUBIC]  # in the order of image_filter


@pytest.fixture
def tool(keel_path, tmp_path):
    return PictureTool.beside(keel_path, tmp_path)


@pytest.mark.parametrize("seed", range(24))
def test_resize_gives_pillows_bytes(tool, seed):
    random = np.random.RandomState(seed)
    source, output = (random.choice([1, 2, 16, 23, 57, 150], 2) for _ in range(2))
    pixels = random.choice(np.uint8([0, 0, 90, 201, 255, 255]), (source[1], source[0], 3))
    # Eighths of a pixel, since Pillow keeps the box in single precision.
    start = random.randint(0, 4 * source) / 8
    extent = random.randint(1, 8 * (source - start) + 1) / 8
    kind, flipped = seed % 2, seed % 3 == 0

    got = tool.pixels(encode(pixels), "resize", kind, *output, *start, *extent, int(flipped))
    wanted = Image.fromarray(pixels).resize(tuple(output), FILTERS[kind], (*start, *start + extent))
    assert_array_equal(got[:, ::-1] if flipped else got, wanted)


@pytest.mark.parametrize("seed", range(16))
def test_a_view_past_the_edges_shows_the_backdrop(tool, seed):
    random, output = np.random.RandomState(seed), np.array([40, 32])
    step = random.choice([0.5, 1, 2, 4], 2)
    start = -random.randint(-5, 24, 2) * step  # so the edges lie between outputs
    kind, flipped = seed % 2, seed % 3 == 0
    picture = Image.fromarray(scene(36, 28))
    source = np.array(picture.size)

    low, high = np.maximum(start, 0), np.minimum(start + step * output, source)
    inner = picture.resize(tuple(((high - low) / step).astype(int)), FILTERS[kind], (*low, *high))
    wanted = Image.new("RGB", tuple(output), (153, 102, 51))
    darker = Image.fromarray(((np.asarray(inner, int) + 1) // 2).astype(np.uint8))
    wanted.paste(darker, tuple(((low - start) / step).astype(int)))
    view = [*output, *start, *step * output, int(flipped)]
    got = tool.pixels(encode(np.asarray(picture)), "render", kind, *view)
    assert_array_equal(got[:, ::-1] if flipped else got, wanted)


def test_a_view_that_misses_the_photo_is_all_backdrop(tool):
    got = tool.pixels(encode(scene()), "render", 0, 5, 4, -50, 3, 40, 20, 0)
    assert_array_equal(got, np.full((4, 5, 3), (153, 102, 51)))


def resize_and_crop(pixels, kind, side, share):
    """What timm's evaluation does, through torchvision."""
    picture, short = Image.fromarray(pixels), int(side / share)
    size = [int(short * length / min(picture.size)) for length in picture.size]
    x, y = (round((length - side) / 2) for length in size)
    return picture.resize(size, FILTERS[kind]).crop((x, y, x + side, y + side))


@pytest.mark.parametrize(
    ("size", "kind", "share"),
    [((200, 151), 0, 0.875), ((97, 230), 1, 0.95), ((30, 21), 1, 0.9), ((56, 56), 0, 1)],
)
def test_centre_crop_is_torchvisions(tool, size, kind, share):
    got = tool.pixels(encode(scene(*size)), "centre", kind, 56, 56, share)
    assert_array_equal(got, resize_and_crop(scene(*size), kind, 56, share))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_large_jpeg_loses_little_to_reduced_decoding(tool, orientation):
    data = encode(scene(801, 605), "JPEG", exif=turned(orientation))
    got = tool.pixels(data, "centre", 1, 56, 56, 0.875)
    errors = distance(got, resize_and_crop(as_pillow_shows(data), 1, 56, 0.875))
    assert 0 < errors.mean() < 1


def test_a_turned_photo_gives_the_bytes_of_its_upright_twin(tool):
    files = [encode(np.rot90(scene(90, 70)), exif=turned(6)), encode(scene(90, 70))]
    crops = [tool.pixels(data, "centre", 1, 32, 24, 0.9) for data in files]
    assert_array_equal(*crops)


@pytest.mark.parametrize("amount", [-1, -0.37, 0.4, 1])
@pytest.mark.parametrize("which", range(3), ids=["brightness", "contrast", "saturation"])
def test_stretches_as_pillow_does(tool, which, amount):
    enhancer = [ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color][which]
    wanted = enhancer(Image.fromarray(scene())).enhance(1 + amount)
    got = tool.pixels(encode(scene()), "colour", *np.eye(4)[which] * amount)
    assert distance(got, wanted).max() <= 1  # Pillow rounds down


@pytest.mark.parametrize("turn", [-0.5, -0.1, -0.001, 0.03, 1 / 3])
def test_hue_turns_as_in_hsv(tool, turn):
    pixels = np.random.RandomState(0).choice(np.uint8([0, 1, 77, 130, 200, 255]), (1, 900, 3))
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in pixels[0].astype(float)]
    wanted = [colorsys.hsv_to_rgb((hue + turn) % 1, s, v) for hue, s, v in hsv]
    got = tool.pixels(encode(pixels), "colour", 0, 0, 0, turn)
    assert np.abs(got[0] - np.array(wanted)).max() < 0.52
