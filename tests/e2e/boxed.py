"""Photos with boxes, written in each format and layout that Keel reads."""

import json
from dataclasses import dataclass
from xml.sax.saxutils import escape

from helpers import write
from pictures import encode, scene


@dataclass
class Box:
    """Corners in pixels."""

    name: str
    left: float
    top: float
    right: float
    bottom: float
    difficult: bool = False


@dataclass
class Shot:
    stem: str
    width: int
    height: int
    boxes: list[Box]


def write_photos(folder, shots):
    for shot in shots:
        write(folder / f"{shot.stem}.png", encode(scene(shot.width, shot.height)))


def voc_text(shot):
    """Line 4 is the first object's, and each object takes one line."""
    objects = "".join(
        f"<object><name>{escape(b.name)}</name><difficult>{int(b.difficult)}</difficult><bndbox>"
        f"<xmin>{b.left}</xmin><ymin>{b.top}</ymin><xmax>{b.right}</xmax><ymax>{b.bottom}</ymax>"
        "</bndbox></object>\n"
        for b in shot.boxes
    )
    return (
        f"<annotation>\n<filename>{shot.stem}.png</filename>\n"
        f"<size><width>{shot.width}</width><height>{shot.height}</height></size>\n"
        f"{objects}</annotation>\n"
    )


def write_voc(folder, shots, photos="JPEGImages", annotations="Annotations"):
    write_photos(folder / photos, shots)
    for shot in shots:
        write(folder / annotations / f"{shot.stem}.xml", voc_text(shot))
    return folder


def write_list(path, shots):
    """An `image xml` list, with its files beside it."""
    write_voc(path.parent, shots)
    return write(
        path, "".join(f"JPEGImages/{s.stem}.png Annotations/{s.stem}.xml\n" for s in shots)
    )


def coco_document(shots, names):
    """Ids have gaps, as COCO's own do."""
    boxes = [(10 * i, box) for i, shot in enumerate(shots) for box in shot.boxes]
    return {
        "images": [
            {"id": 10 * i, "file_name": f"{s.stem}.png", "width": s.width, "height": s.height}
            for i, s in enumerate(shots)
        ],
        "annotations": [
            {
                "id": i,
                "image_id": image,
                "category_id": 3 * names.index(b.name) + 8,
                "bbox": [b.left, b.top, b.right - b.left, b.bottom - b.top],
                "iscrowd": int(b.difficult),
            }
            for i, (image, b) in enumerate(boxes)
        ],
        "categories": [{"id": 3 * i + 8, "name": name} for i, name in enumerate(names)],
    }


def write_coco(path, photos, shots, names):
    write_photos(photos, shots)
    return write(path, json.dumps(coco_document(shots, names)))


def yolo_text(shot, names):
    """With the six decimals that the tools write."""
    w, h = shot.width, shot.height
    return "".join(
        f"{names.index(b.name)} {(b.left + b.right) / 2 / w:.6f} {(b.top + b.bottom) / 2 / h:.6f} "
        f"{(b.right - b.left) / w:.6f} {(b.bottom - b.top) / h:.6f}\n"
        for b in shot.boxes
    )


def write_yolo(photos, labels, shots, names):
    """A photo with no box gets no file."""
    write_photos(photos, shots)
    for shot in shots:
        if shot.boxes:
            write(labels / f"{shot.stem}.txt", yolo_text(shot, names))
