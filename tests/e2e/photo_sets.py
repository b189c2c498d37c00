"""Small learnable photos, and a network with every kind of layer that the large models have."""

import numpy as np
from PIL import Image

CLASSES = ["checks", "columns", "rows"]
SUFFIXES = ["jpg", "png", "webp", "bmp"]
RECIPE = """
layers:
  - conv: {filters: 8, stride: 2, padding: 1, bias: false}
  - batch_norm
  - relu
  - residual: {filters: 8, blocks: 2}
  - bottleneck: {filters: 4, stride: 2}
  - separable: {filters: 16}
  - global_pool
size: 24
augment: true
brightness: 0.2
hue: 0.1
label_smoothing: 0.1
batch: 20
group: 8
lr: 0.01
"""


def striped_photo(name, random):
    """The class is a pattern that outlasts crops and flips. Size and colours tell nothing."""
    height, width = random.randint(32, 56, 2)
    rows, columns = (np.mgrid[:height, :width] + random.randint(10)) // 5 % 2
    pattern = {"checks": rows ^ columns, "columns": columns, "rows": rows}[name]
    pixels = random.randint(0, 60, 3) + pattern[..., None] * random.randint(100, 160, 3)
    return Image.fromarray((pixels + random.randint(0, 30, pixels.shape)).astype(np.uint8))


def write_photos(folder, each, classes=CLASSES, seed=0):
    """Writes class folders of so many photos each, in all formats, and returns the folder."""
    random = np.random.RandomState(seed)
    for name in classes:
        (folder / name).mkdir(parents=True)
        for index in range(each):
            suffix = SUFFIXES[index % len(SUFFIXES)]
            striped_photo(name, random).save(folder / name / f"{index:02}.{suffix}")
    return folder


def write_photo_job(folder):
    """Writes photos/ with 48 and 18 photos, and net.yaml. An epoch has batches of 20, 20 and 8."""
    write_photos(folder / "photos/train", 16)
    write_photos(folder / "photos/val", 6, seed=1)
    (folder / "net.yaml").write_text(RECIPE + "data: photos\n")
