"""Measures time and memory on large data and on a tenth of it. Prints a Markdown table."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from bench.workloads import CLASSES

MIB = 2**20
WIDTH, HEIGHT = 500, 375
NUMBER_COLUMNS = 10
BLOCK_ROWS = 10_000
# Small networks, so that what grows with the data is not lost in their cost.
CLASSIFIER = "layers: [plain: {filters: 8, stride: 2}, global_pool]\nsize: 32\n"
DETECTOR = "layers: [plain: {filters: 8, stride: 4}, ssd: {priors: [{min: 0.3}]}]\nsize: 32\n"


def write_table(folder: Path, rows: int) -> Path:
    """An id, numbers, a text of 1,000 values and a class. Each row differs from all others."""
    random = np.random.default_rng(0)
    line = "row%d," + "%.4f," * NUMBER_COLUMNS + "town%d,class%d\n"
    names = ["id", *(f"x{i}" for i in range(NUMBER_COLUMNS)), "town", "label"]
    with (path := folder / "table.csv").open("w") as file:
        print(*names, sep=",", file=file)
        for start in range(0, rows, BLOCK_ROWS):
            ids = np.arange(start, min(start + BLOCK_ROWS, rows))
            numbers = random.normal(size=(len(ids), NUMBER_COLUMNS))
            towns = random.integers(1000, size=len(ids))
            cells = np.column_stack([ids, numbers, towns, numbers.argmax(axis=1)])
            file.write(line * len(ids) % tuple(cells.ravel().tolist()))
    return path


def write_photos(folder: Path, count: int) -> Path:
    """Class folders of JPEGs, each another part of one texture."""
    if (path := folder / "photos").exists():
        return path
    noise = np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8)
    texture = Image.fromarray(noise).resize((2 * WIDTH, 2 * WIDTH))
    for number in range(count):
        top, left = divmod(number, WIDTH)
        (kind := path / str(number % CLASSES)).mkdir(parents=True, exist_ok=True)
        texture.crop((left, top, left + WIDTH, top + HEIGHT)).save(kind / f"{number}.jpg")
    return path


def write_boxes(folder: Path, count: int) -> Path:
    """A list of the same photos, each with the VOC XML of three boxes."""
    random = np.random.default_rng(0)
    (folder / "boxes").mkdir()
    with (path := folder / "boxes.txt").open("w") as file:
        for photo in sorted(write_photos(folder, count).glob("*/*.jpg")):
            objects = (
                f"<object><name>c{x % CLASSES}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
                f"<xmax>{x + 150}</xmax><ymax>{y + 120}</ymax></bndbox></object>"
                for x, y in random.integers(250, size=(3, 2))
            )
            xml = folder / "boxes" / f"{photo.stem}.xml"
            xml.write_text(f"<annotation>{''.join(objects)}</annotation>")
            print(photo.relative_to(folder), xml.relative_to(folder), file=file)
    return path


@dataclass(frozen=True)
class Job:
    unit: str
    count: int
    write: Callable[[Path, int], Path]
    recipe: str


JOBS = {
    "table": Job("rows", 2_000_000, write_table, "model: mlp\nhidden: [16]\n"),
    "photos": Job("photos", 10_000, write_photos, CLASSIFIER),
    "boxes": Job("photos with boxes", 10_000, write_boxes, DETECTOR),
}


def measure(keel: Path, folder: Path, verb: str, *arguments: str | Path) -> str:
    """The cells of one row. GNU time starts Keel, since a child's peak includes its parent's."""
    usage, output = folder / "usage", folder / "output"
    command: list[str | Path] = ["time", "--format=%e %U %S %M", f"--output={usage}", keel, verb]
    command += [*arguments, "--device", "cpu", "--threads", "2"]
    with output.open("w") as file:
        process = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True)
    if process.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))}\n{process.stderr}")
    wall, user, system, peak_kib = map(float, usage.read_text().split())
    plan = f"{json.loads(output.read_text())['planned_bytes'] / MIB:.1f}" if verb == "train" else ""
    return f"`{verb}` | {wall:.2f} | {user + system:.2f} | {peak_kib / 1024:.1f} | {plan}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--only", choices=JOBS, action="append", help="a job; by default all")
    arguments = parser.parse_args()
    keel = arguments.build.resolve() / "keel"

    print("| Data | Command | Wall, s | CPU, s | Peak, MiB | Plan, MiB |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory(prefix="keel-scale-") as scratch:
        for name in arguments.only or JOBS:
            job = JOBS[name]
            for count in [job.count // 10, job.count]:
                (folder := Path(scratch, str(count))).mkdir(exist_ok=True)
                data, run = job.write(folder, count), folder / f"{name}-run"
                (recipe := folder / f"{name}.yaml").write_text(f"{job.recipe}epochs: 1\n")
                rows = [
                    measure(keel, folder, "train", recipe, "--data", data, "--out", run, "--json"),
                    measure(keel, folder, "predict", run, data),
                ]
                for row in rows:
                    print(f"| {count:,} {job.unit} | {row} |", flush=True)


if __name__ == "__main__":
    main()
