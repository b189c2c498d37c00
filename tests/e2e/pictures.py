"""What the tests of src/image share: tests/image/picture_tool.c, and seeded pictures."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageOps

from helpers import Keel

ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
ADAM7 += [(0, 1, 1, 2)]


class PictureTool(Keel):
    @classmethod
    def beside(cls, keel_path, folder):
        return cls([str(keel_path.parent / "picture_tool")], folder)

    def pixels(self, source, *arguments, **options):
        """What the tool makes of a file, or of a file's bytes. By default it only decodes."""
        done = self.run(self._path(source), *arguments or ("decode", 1), encoding=None, **options)
        assert done.stderr == b""
        return np.asarray(Image.open(io.BytesIO(done.stdout)))

    def mask(self, source, size, region=None, flipped=False):
        """A mask's values through a view, which by default is all of a mask of that size."""
        view = [*size, *(region or (0, 0, *size)), int(flipped)]
        done = self.run(self._path(source), "mask", *view, encoding=None)
        return np.frombuffer(done.stdout, np.int32).reshape(size[::-1])

    def refusal(self, source, *arguments):
        """The message about a bad file, which must start with its path."""
        path = self._path(source)
        start, _, cause = self.run(path, *arguments or ("decode", 1), code=2).stderr.partition(": ")
        assert start == str(path)
        return cause

    def _path(self, source):
        if not isinstance(source, bytes):
            return source
        (self.folder / "picture").write_bytes(source)
        return self.folder / "picture"


def scene(width=37, height=26, channels=3):
    """Waves of colour under some noise, with no symmetry."""
    random = np.random.RandomState(width * height)
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x * a / width + y * b / height + a) for a, b in random.uniform(3, 15, (4, 2))]
    values = 128 + 130 * np.stack(waves, -1) + random.normal(0, 12, (height, width, 4))
    return values[..., :channels].clip(0, 255).astype(np.uint8)


PALETTE = scene(16, 1)[0]


def encode(pixels, kind="PNG", mode=None, **options):
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.convert(mode or picture.mode).save(file, kind, **options)
    return file.getvalue()


def chunk(name, data=b""):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(values, interlaced=False, before=b"", after=b"", size=None):
    """Of 8 or 16 bits, as `values` are. `before` and `after` are chunks around the pixels."""
    height, width, channels = values.shape
    kind = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    header = struct.pack(
        ">II5B", *size or (width, height), 8 * values.itemsize, kind, 0, 0, interlaced
    )
    passes = [values[y::dy, x::dx] for x, y, dx, dy in ADAM7] if interlaced else [values]
    rows = b"".join(b"\0" + row.tobytes() for part in passes if part.size for row in part)
    body = before + chunk(b"IDAT", zlib.compress(rows)) + after
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + body + chunk(b"IEND")


def bmp(width, height, bits, data, coding=0, masks=(), header_bytes=40):
    """`data` is the bytes of run-length codes, or an array of rows, which are padded here."""
    if not isinstance(data, bytes):
        data = b"".join(row.tobytes() + bytes(-row.nbytes % 4) for row in data)
    if header_bytes == 12:
        header, palette = struct.pack("<I4H", 12, width, height, 1, bits), PALETTE[:, ::-1]
    else:
        header = struct.pack("<IiiHHI20x", header_bytes, width, height, 1, bits, coding)
        header = (header + struct.pack(f"<{len(masks)}I", *masks)).ljust(header_bytes, b"\0")
        palette = np.pad(PALETTE[:, ::-1], [(0, 0), (0, 1)])
    header += palette.tobytes() if bits <= 8 else b""
    start = 14 + len(header)
    return b"BM" + struct.pack("<I4xI", start + len(data), start) + header + data


def turned(orientation):
    """An EXIF block for encode()."""
    tags = Image.Exif()
    tags[0x112] = orientation
    return tags.tobytes()


def over_white(rgba):
    colour, alpha = rgba[..., :3].astype(float), rgba[..., 3:] / 255
    return np.rint(colour * alpha + 255 * (1 - alpha)).astype(np.uint8)


def as_pillow_shows(data):
    """A file's bytes, decoded, upright and over white."""
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    return over_white(np.asarray(picture.convert("RGBA")))


def distance(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, int) - np.asarray(b, int))
