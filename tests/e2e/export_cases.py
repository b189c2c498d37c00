"""Models to export, with weights that make every layer count, and inputs for them."""

import json
import re
from dataclasses import dataclass

import numpy as np
from PIL import Image

from boxed import Box, Shot, voc_text
from helpers import make_images, read_safetensors, write, write_idx_folder, write_safetensors

SAMPLES = 4


@dataclass
class Case:
    data: str  # one of DATA
    model: str  # a built-in one, or layers
    size: tuple[int, int] = (0, 0)  # a photo's width and height
    options: str = ""


# Between them, these have every kind of layer and every way to resize.
OWN = {
    "table": Case("table", "dense: 9, batch_norm, elu: 0.7, dropout, dense: 5, tanh, dense"),
    "regression": Case("numbers", "dense: {units: 6, bias: false}, leaky_relu: 0.2, dense"),
    "grey": Case("idx", "conv: 3, relu6, max_pool, flatten, dense: 7, sigmoid, dense"),
    "windows": Case(
        "classes",
        """conv: {filters: 6, size: [2, 3], stride: [1, 2], padding: [0, 1, 2, 0]},
        batch_norm: {epsilon: 0.3}, conv: {filters: 4, groups: 2, dilation: [2, 1], padding: same},
        max_pool: {size: [3, 2], stride: 1, padding: [2, 1, 0, 1]},
        average_pool: {size: 3, stride: [2, 1], padding: [0, 1, 2, 1]}, dense""",
        (14, 11),
        "--set channel_order=bgr",
    ),
    "stages": Case(
        "classes",
        """residual: {filters: 4, stride: 2, blocks: 2}, bottleneck: {filters: 2, stride: 2},
        separable: 6, global_pool, dense""",
        (16, 12),
    ),
    "pyramid": Case(
        "boxes",
        """plain: {filters: 4, stride: 4}, plain: {filters: 6, stride: 2}, ssd: {extras: 3,
        pyramid: 5, priors: [{min: 0.2, ratios: 2}, {min: 0.4, max: 0.6}, {min: 0.8}]}""",
        (100, 72),
    ),
    # 14 columns become 46, where floats miss whole quotients, and 6 rows become 21.
    "nearest": Case(
        "masks",
        "plain: 3, conv: {filters: 4, size: [4, 6], stride: 3}, "
        "decoder: {filters: 4, upsample: nearest, project: true}",
        (46, 21),
    ),
    # Odd sides are doubled and then shrunk, one of them from 2 rows to 1.
    "transposed": Case(
        "masks",
        "plain: {filters: 3, stride: 2}, plain: {filters: 4, stride: 2}, "
        "plain: {filters: 5, stride: 2}, decoder: {filters: [4, 3], upsample: transposed}",
        (25, 4),
    ),
}
BUILT_IN = {
    "mlp": Case("table", "mlp"),
    "cnn": Case("idx", "cnn"),
    **{f"resnet{n}": Case("classes", f"resnet{n}", (40, 36)) for n in [18, 34, 50, 101, 152]},
    "mobilenet": Case("classes", "mobilenet", (40, 36)),
    "mobilenet-ssd": Case("boxes", "mobilenet-ssd", (100, 76)),
    "resnet18-ssd": Case("boxes", "resnet18-ssd", (100, 76)),
    "unet": Case("masks", "unet", (42, 35)),
    "resnet18-unet": Case("masks", "resnet18-unet", (42, 35)),
}


# Each of these writes `data` to train on. It returns what `keel predict` is to read, and the same
# samples raw: rows by column, or images [N, C, H, W].


def write_rows(folder, random, label):
    def row(index):
        colour = ["red", "green", "red", "blue"][index % 4]
        year, tiny = random.normal([2000, 0], [20, 0.001])
        return {"year": f"{year:.2f}", "colour": colour, "tiny": f"{tiny:.6f}", "y": label(index)}

    rows = [row(index) for index in range(12)]
    new = [row(0) | {"year": ""}, row(1) | {"colour": "pink"}, row(2) | {"colour": ""}, row(3)]
    for name, lines in [("data", rows), ("new.csv", new)]:
        write(
            folder / name, "".join(",".join(r) + "\n" for r in [new[0], *map(dict.values, lines)])
        )
    return ["new.csv"], new


def write_grey(folder, _size, _random):
    write_idx_folder(folder / "data", train=8, val=SAMPLES)
    return ["data/t10k-images-idx3-ubyte"], make_images(SAMPLES, seed=1)[0][:, None]


def write_photos(folder, size, random, name):
    """Of the network's own size, so that no resizing stands between Keel and the others."""
    paths, photos = [name(index) for index in range(SAMPLES)], []
    for path in paths:
        blotches = Image.fromarray(random.randint(0, 226, (3, 4, 3), np.uint8)).resize(size, 0)
        photos.append(blotches + random.randint(0, 30, (*size[::-1], 3), np.uint8))
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photos[-1]).save(folder / path)
    return paths, np.transpose(photos, (0, 3, 1, 2))


def write_classes(folder, size, random):
    return write_photos(folder, size, random, lambda i: f"data/{'äbc'[i % 3]}/{i}.png")


def write_boxes(folder, size, random):
    for i in range(SAMPLES):
        shot = Shot(f"{i}", *size, [Box(["cat", "dog"][i % 2], 10, 10, 50, 60, False)])
        write(folder / f"data/{i}.xml", voc_text(shot))
    return write_photos(folder, size, random, lambda i: f"data/{i}.png")


def write_masks(folder, size, random):
    for i in range(SAMPLES):
        Image.fromarray(random.randint(0, 3, size[::-1], np.uint8)).save(folder / f"mask{i}.png")
    write(folder / "data", "".join(f"photos/{i}.png mask{i}.png\n" for i in range(SAMPLES)))
    return write_photos(folder, size, random, lambda i: f"photos/{i}.png")


DATA = {
    "table": lambda folder, _, random: write_rows(folder, random, lambda i: "abc"[i % 3]),
    "numbers": lambda folder, _, random: write_rows(folder, random, lambda i: f"{7 + i / 3:.2f}"),
    "idx": write_grey,
    "classes": write_classes,
    "boxes": write_boxes,
    "masks": write_masks,
}


def lively(name, shape, random):
    """Keeps activations near 1 at any depth, with no statistic or bias at its first value."""
    if len(shape) > 1:
        is_last = re.match(r"fc\.|classifier|head\d*\.out", name)
        return random.standard_normal(shape) * np.sqrt((0.5 if is_last else 2) / np.prod(shape[1:]))
    if name.endswith(("bias", "running_mean")):
        return random.normal(0, 0.1, shape)
    ends_branch = re.fullmatch(r"layer\d\.\d+\.bn[23]\.weight", name)
    return random.uniform(0.6, 1.4, shape) * (0.3 if ends_branch else 1)


def prepare(keel, case):
    """Writes the case's weights as `weights`, and returns what DATA does."""
    random = np.random.default_rng(1)
    inputs = DATA[case.data](keel.folder, case.size, np.random.RandomState(1))
    model = ["--set", f"layers=[{case.model}]"] if "," in case.model else ["--model", case.model]
    options = ["--size", "{}x{}".format(*case.size)] if any(case.size) else []
    options += ["--set", "crop_share=1"] if case.data == "classes" else []
    options += f"--data data --val none --steps 1 --out run {case.options}".split()
    keel.run("train", *model, *options)
    arrays, notes = read_safetensors(keel.folder / "run/weights.safetensors")
    arrays = {k: lively(k, v.shape, random).astype(np.float32) for k, v in arrays.items()}
    del notes["keel.checksum"]
    write_safetensors(keel.folder / "weights", arrays, notes)
    return inputs


def as_batch(samples, notes):
    """Makes the model's input from its metadata alone, as docs/export.md says to."""
    if isinstance(samples, np.ndarray):
        return samples.astype(np.float32)

    def features(column, cell):
        if column["role"] == "number":
            return [float(cell or column.get("missing", 0))]
        if column["role"] != "category":
            return []
        hits = [value == (cell or column["values"][0]) for value in column["values"]]
        return [*hits, not any(hits)]

    columns = json.loads(notes["keel.data"])["columns"]
    rows = [[x for c in columns for x in features(c, row[c["name"]])] for row in samples]
    return np.array(rows, np.float32)
