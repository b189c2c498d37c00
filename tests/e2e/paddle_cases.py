"""The seeded inputs and parameters that Paddle's models and Keel's tests of them share.

It must run on Python 3.7.
"""

import struct
import zlib

import numpy as np

SIDE = 16
MOST_BOXES = 6
# MobileNet-SSD: the filters and strides of its separable blocks, and its extra blocks' filters.
SEPARABLE = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2)]
SEPARABLE += [(512, 1)] * 5 + [(1024, 2), (1024, 1)]
EXTRAS = [256, 128, 128, 64]


def table():
    return np.random.RandomState(1).normal(size=(5, 3)).round(3)


def digits():
    return np.random.RandomState(2).randint(0, 256, (4, 6, 6)).astype(np.uint8)


def photos(side=SIDE):
    """Patches of colour, as [2, side, side, 3]."""
    patches = np.random.RandomState(3).randint(0, 256, (2, 4, 4, 3))
    return patches.repeat(side // 4, 1).repeat(side // 4, 2).astype(np.uint8)


def parameter(name, shape):
    """Values that differ with the name, and keep a deep network's signal at its size."""
    noise = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        noise *= np.sqrt(6 / (shape[0] if len(shape) == 2 else np.prod(shape[1:])))
    else:
        noise = 0.2 * noise + name.endswith((".w_0", ".w_2"))
    return noise.astype(np.float32)


def tensor_record(values):
    """A float32 array as Paddle saves it."""
    description = b"\x08\x05"
    for size in values.shape:  # each is below 2**14
        description += bytes([0x10, size] if size < 128 else [0x10, size & 127 | 128, size >> 7])
    return bytes(16) + struct.pack("<i", len(description)) + description + values.tobytes()
