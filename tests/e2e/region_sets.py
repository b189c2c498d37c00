"""Small learnable photos with their masks, and a U-Net for them."""

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ["ground", "warm", "striped"]
IGNORED = 255
RECIPE = """
layers:
  - plain: {filters: 8}
  - plain: {filters: 8, stride: 2}
  - plain: {filters: 16, stride: 2}
  - decoder: {filters: 8, upsample: transposed}
size: 32x24
augment: true
expand: 1.5
expand_chance: 0.3
crop_area: 0.6, 1
batch: 20
group: 8
lr: 0.01
data: photos
"""


def regions_photo(random):
    """One class is told by its colour, and one by its texture alone. A corner is not labelled."""
    width, height = random.randint(44, 64), random.randint(32, 48)
    mask = Image.new("L", (width, height))
    pen = ImageDraw.Draw(mask)
    for label in random.permutation([1, 2]):
        x, y = random.randint(width - 20), random.randint(height - 16)
        pen.ellipse([x, y, x + random.randint(18, 30), y + random.randint(16, 24)], int(label))
    labels = np.asarray(mask)[..., None]
    stripes = np.arange(height)[:, None, None] // 2 % 2 * 160 - 80
    pixels = random.randint(90, 130, (height, width, 3))
    pixels += (labels == 1) * np.array([90, 0, -60]) + (labels == 2) * stripes
    pen.rectangle([0, 0, random.randint(12), random.randint(12)], IGNORED)
    return Image.fromarray(pixels.astype(np.uint8)), mask


def write_regions(folder, split, count, seed=0):
    """Writes SPLIT/NN.png, SPLIT-masks/NN.png and the list SPLIT.txt."""
    random, lines = np.random.RandomState(seed), ""
    for part in [split, f"{split}-masks"]:
        (folder / part).mkdir(parents=True)
    for index in range(count):
        paths = [f"{split}/{index:02}.png", f"{split}-masks/{index:02}.png"]
        for picture, path in zip(regions_photo(random), paths, strict=True):
            picture.save(folder / path)
        lines += " ".join(paths) + "\n"
    (folder / f"{split}.txt").write_text(lines)


def write_segmentation_job(folder):
    """Writes photos/ with 48 and 18 photos, and net.yaml."""
    write_regions(folder / "photos", "train", 48)
    write_regions(folder / "photos", "val", 18, seed=1)
    (folder / "photos/labels.txt").write_text("\n".join(CLASSES))
    (folder / "net.yaml").write_text(RECIPE)
