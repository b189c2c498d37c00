"""Makes the runs in data/runs/VERSION, which every later Keel must go on reading.

    python3 tests/e2e/kept_runs.py build/keel

Run it when the format's version rises. A version that has been released is never made again.
Between them, the runs have each task, each kind of data and of layer, and each optimizer's slots.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from boxed import Box, Shot, voc_text
from helpers import Keel, read_safetensors, table_rows, write_idx_folder

KEPT = Path(__file__).parent / "data" / "runs"
KEPT_FILES = ["recipe.yaml", "weights.safetensors", "best.safetensors", "metrics.csv"]
COLOURS = {"blue": (20, 40, 220), "red": (220, 40, 20)}
SAVED_STEP = 3  # in the second epoch


def write_rows(folder, classes):
    rows = table_rows(rows=16, features=2, classes=classes)
    rows = [[f"id{i}", ["north", "south"][i % 3 % 2], *row] for i, row in enumerate(rows)]
    rows[0][:2], rows[4][2] = ["id", "side"], ""
    (folder / "data.csv").write_text("".join(",".join(row) + "\n" for row in rows))


def patch_photo(index):
    """A coloured patch on a grey ramp, and its box."""
    name = sorted(COLOURS)[index % 2]
    box = Box(name, 1 + index, 2 + index % 3, 10 + index, 12 + index % 3, False)
    pixels = np.tile(np.arange(60, 140, 4, dtype=np.uint8)[None, :, None], (16, 1, 3))
    pixels[box.top : box.bottom, box.left : box.right] = COLOURS[name]
    return Image.fromarray(pixels), box


def write_class_folders(folder):
    for index in range(8):
        picture, box = patch_photo(index)
        (folder / "data" / box.name).mkdir(parents=True, exist_ok=True)
        picture.save(folder / "data" / box.name / f"{index}.png")


def write_boxes(folder):
    (folder / "data").mkdir()
    for index in range(8):
        picture, box = patch_photo(index)
        picture.save(folder / "data" / f"{index}.png")
        shot = Shot(str(index), *picture.size, [box])
        (folder / "data" / f"{index}.xml").write_text(voc_text(shot))


def write_masks(folder):
    (folder / "data").mkdir()
    for index in range(8):
        picture, box = patch_photo(index)
        mask = Image.new("L", picture.size)
        mask.paste(1 + index % 2, (box.left, box.top, box.right, box.bottom))
        picture.save(folder / "data" / f"{index}.png")
        mask.save(folder / "data" / f"{index}-mask.png")
    lines = [f"{index}.png {index}-mask.png\n" for index in range(8)]
    (folder / "data/train.txt").write_text("".join(lines))


PHOTOS = "data: data, val: 0.25, batch: 4, size: 16, augment: true"
RUNS = {
    "classes": (
        lambda folder: write_rows(folder, classes=2),
        "model: mlp, hidden: [3], data: data.csv, drop: id, val: 0.25, batch: 6, lr: 0.05",
    ),
    "quantities": (
        lambda folder: write_rows(folder, classes=0),
        "layers: [{dense: 3}, batch_norm, leaky_relu, {dropout: 0.25}, tanh, sigmoid], "
        "data: data.csv, drop: id, val: 0.25, batch: 6, optimizer: rmsprop, centered: true, "
        "momentum: 0.5, lr: 0.02",
    ),
    "idx": (
        lambda folder: write_idx_folder(folder / "data", train=8, val=4, size=10, classes=2),
        "layers: [{conv: 2}, relu, max_pool, relu6, average_pool, flatten], data: data, batch: 4, "
        "optimizer: momentum",
    ),
    "photos": (
        write_class_folders,
        "layers: [{residual: 2}, {bottleneck: 1}, {separable: 2}, global_pool], "
        f"optimizer: nesterov, {PHOTOS}",
    ),
    "boxes": (
        write_boxes,
        "layers: [{plain: {filters: 2, stride: 4}}, {ssd: {priors: [{min: 0.6}]}}], "
        f"optimizer: adamw, {PHOTOS}",
    ),
    "masks": (
        write_masks,
        "layers: [{plain: 2}, {plain: {filters: 2, stride: 2}}, {decoder: {filters: 2}}], "
        f"optimizer: adam, {PHOTOS}",
    ),
}


def answers(keel):
    """What the run's latest weights say of its data."""
    weights, data = "run/weights.safetensors", next(keel.folder.glob("data*")).name
    scores = keel.json("eval", weights, "--data", data)
    found = {"loss": scores["loss"], **scores["metrics"]}
    if "map" in found or "miou" in found:
        return found
    for line in keel.run("predict", weights, data, "--json").stdout.splitlines():
        record = json.loads(line)
        for key in sorted(record.keys() & {"prediction", "probability"}):
            found[f"{record['input']}:{record.get('line', 0)} {key}"] = record[key]
    return found


def ending(keel):
    result = keel.json("train", "--resume", "--out", "run")
    return {"steps": result["steps"], "loss": result["loss"], **result["best_metrics"]}


def make_run(keel, write_data, recipe):
    write_data(keel.folder)
    (keel.folder / "net.yaml").write_text(f"{{{recipe}, epochs: 2}}")
    keel.run("train", "net.yaml", "--out", "run", "--steps", 1)
    keel.run("train", "--resume", "--out", "run", "--epochs", 3, "--steps", SAVED_STEP)
    (keel.folder / "net.yaml").unlink()
    for path in (keel.folder / "run").iterdir():
        if path.name not in [*KEPT_FILES, f"checkpoint-{SAVED_STEP}.safetensors"]:
            path.unlink()
    recipe_file = keel.folder / "run/recipe.yaml"
    recipe_file.write_text(recipe_file.read_text().replace(str(keel.folder), ".."))


def keep_run(program, name, scratch):
    scratch.mkdir()
    keel = Keel([program], scratch)
    make_run(keel, *RUNS[name])
    version = read_safetensors(scratch / "run/weights.safetensors")[1]["keel.version"]
    kept = shutil.copytree(scratch, KEPT / version / name)  # refuses to replace one
    recorded = {"answers": answers(keel), "ending": ending(keel)}
    (kept / "recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    for run_name in RUNS:
        with tempfile.TemporaryDirectory() as temporary:
            keep_run(str(Path(sys.argv[1]).resolve()), run_name, Path(temporary).resolve() / "job")
