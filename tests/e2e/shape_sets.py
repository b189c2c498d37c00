"""Small learnable photos of discs and frames with their boxes, and a detector for them."""

import numpy as np
from PIL import Image, ImageDraw

from boxed import Box, Shot, voc_text
from helpers import write

RECIPE = """
layers:
  - plain: {filters: 8, stride: 2}
  - plain: {filters: 16, stride: 2}
  - plain: {filters: 24, stride: 2, blocks: 2}
  - ssd: {extras: 8, priors: [{min: 0.3, max: 0.6, ratios: 2}, {min: 0.7}]}
size: 48x40
augment: true
batch: 20
group: 8
lr: 0.01
data: photos
"""


def shapes_photo(stem, count, random):
    """Up to two shapes, one in each half. Size and colours tell nothing."""
    width, height = random.randint(80, 120), random.randint(56, 80)
    picture = Image.fromarray(random.randint(0, 70, (height, width, 3), np.uint8))
    pen, boxes = ImageDraw.Draw(picture), []
    for half in random.permutation(2)[:count]:
        across, down = random.randint(22, 39, 2)
        left = half * width // 2 + random.randint(width // 2 - across)
        top = random.randint(height - down)
        name, colour = random.choice(["disc", "frame"]), tuple(random.randint(140, 256, 3))
        corners = [left, top, left + across - 1, top + down - 1]
        if name == "disc":
            pen.ellipse(corners, fill=colour)
        else:
            pen.rectangle(corners, outline=colour, width=5)
        boxes.append(Box(name, left, top, left + across, top + down, random.rand() < 0.1))
    return picture, Shot(stem, width, height, boxes)


def write_shapes(folder, count, seed=0):
    """Writes photos with VOC files beside them, and returns the shots. Every sixth is empty."""
    random, shots = np.random.RandomState(seed), []
    for index in range(count):
        picture, shot = shapes_photo(f"{index:02}", [2, 1, 2, 2, 1, 0][index % 6], random)
        picture.save(write(folder / f"{shot.stem}.xml", voc_text(shot)).with_suffix(".png"))
        shots.append(shot)
    return shots


def write_detection_job(folder):
    """Writes photos/ with 48 and 18 photos, and net.yaml. Returns the validation shots."""
    (folder / "net.yaml").write_text(RECIPE)
    write_shapes(folder / "photos/train", 48)
    return write_shapes(folder / "photos/val", 18, seed=1)
