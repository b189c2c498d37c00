"""What the end-to-end tests share: the command, small seeded data, and safetensors files."""

import gzip
import json
import os
import re
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
HANG_SECONDS = 300
SAFETENSORS_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4"}
SAFETENSORS_TYPES["BF16"] = "<u2"  # NumPy has no such type, so these are the bits

long = pytest.mark.skipif(
    not os.environ.get("KEEL_LONG_TESTS"), reason="`make test-long` has the long runs"
)


@dataclass
class Keel:
    """The command under test, run in `folder`. Arguments may be paths and numbers."""

    program: list[str]
    folder: Path

    def start(self, *arguments, env=None, **options):
        """Starts the command with its output piped as text; `env` adds to the environment."""
        defaults = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "cwd": self.folder,
            "env": os.environ | (env or {}),
        }
        return subprocess.Popen([*self.program, *map(str, arguments)], **defaults | options)

    def run(self, *arguments, code=0, timeout=HANG_SECONDS, **options):
        """Runs the command to its end, checks its exit code, and returns its stdout and stderr."""
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert process.returncode == code, f"{process.args} exited {process.returncode}:\n{stderr}"
        return subprocess.CompletedProcess(process.args, code, stdout, stderr)

    def json(self, *arguments, **options):
        """Runs the command with --json, and returns the object that it prints."""
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def predict(self, *arguments, **options):
        """Runs `predict` with --json, and returns its records."""
        lines = self.run("predict", *arguments, "--json", **options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def train_one_step(self, **jobs):
        """Has each function write a job into the folder of its name, and makes NAME/run of it."""
        for name, write_job in jobs.items():
            (self.folder / name).mkdir()
            write_job(self.folder / name)
            self.run("train", f"{name}/net.yaml", "--steps", 1, "--out", f"{name}/run")


def write(path, data):
    """Writes text or bytes, making the folders on the way, and returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def suggested_megabytes(refusal):
    return int(re.search(r"--memory (\d+)M", refusal)[1])


def real_paddle(folder):
    """The Python that has Paddle 1.8.5, run in `folder`. Skips the test if there is none."""
    python = os.environ.get("KEEL_PADDLE_PYTHON")
    if not python:
        pytest.skip("`make test-peers` runs Paddle, given micromamba or KEEL_PADDLE_PYTHON")
    return Keel(["env", "-u", "PYTHONPATH", "-u", "LD_PRELOAD", python], folder)


def table_rows(rows=120, features=4, classes=3, seed=0):
    """A learnable table as rows of text: a header (x1, x2... label), then the samples.

    Classes are clusters named class0, class1... With `classes=0` the label is a number, a noisy
    linear function of the features. The seed picks the samples and not the rule, so tables of two
    seeds serve as training and validation data.
    """
    rule, random = np.random.RandomState(12345), np.random.RandomState(seed)
    x = random.normal(size=(rows, features))
    if classes:
        kinds = random.permutation(rows) % classes
        x += 3 * rule.normal(size=(classes, features))[kinds]
        labels = [f"class{kind}" for kind in kinds]
    else:
        targets = 50 + 5 * x @ rule.normal(size=features) + random.normal(scale=0.1, size=rows)
        labels = [f"{target:.4f}" for target in targets]
    header = [f"x{i + 1}" for i in range(features)] + ["label"]
    samples = zip(x, labels, strict=True)
    return [header] + [[f"{value:.4f}" for value in row] + [label] for row, label in samples]


def write_table(path, **options):
    """Writes table_rows(**options) as CSV, and returns the path."""
    path.write_text("".join(",".join(row) + "\n" for row in table_rows(**options)))
    return path


def make_images(count, size=12, classes=4, seed=0):
    """Learnable grey images and their labels: each class is a fixed pattern under noise."""
    patterns = np.random.RandomState(12345).randint(0, 160, (classes, size, size))
    random = np.random.RandomState(seed)
    labels = random.permutation(count) % classes
    images = patterns[labels] + random.randint(0, 96, (count, size, size))
    return images.astype(np.uint8), labels.astype(np.uint8)


def write_idx(path, array):
    """Writes an array of bytes as an IDX file, compressed if its name ends in .gz."""
    data = struct.pack(f">HBB{array.ndim}I", 0, 0x08, array.ndim, *array.shape) + array.tobytes()
    path.write_bytes(gzip.compress(data, 1, mtime=0) if path.suffix == ".gz" else data)


def write_idx_folder(folder, train=96, val=32, size=12, classes=4, seed=0, suffix=""):
    """Writes make_images() in MNIST's layout, and returns the folder. `val` may be 0."""
    folder.mkdir(parents=True)
    for offset, (split, count) in enumerate([("train", train), ("t10k", val)]):
        if count:
            images, labels = make_images(count, size, classes, 2 * seed + offset)
            write_idx(folder / f"{split}-images-idx3-ubyte{suffix}", images)
            write_idx(folder / f"{split}-labels-idx1-ubyte{suffix}", labels)
    return folder


def read_safetensors(path):
    """Returns a file's arrays by name, and its metadata."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    metadata = header.pop("__metadata__", {})
    arrays = {}
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        values = np.frombuffer(data[start + begin : start + end], SAFETENSORS_TYPES[entry["dtype"]])
        arrays[name] = values.reshape(entry["shape"])
    return arrays, metadata


def write_safetensors(path, arrays, metadata=None):
    """Writes arrays by name, and returns the path."""
    type_names = {np.dtype(code): name for name, code in SAFETENSORS_TYPES.items()}
    header, body = {"__metadata__": metadata} if metadata else {}, bytearray()
    for name, array in arrays.items():
        header[name] = {
            "dtype": type_names[array.dtype],
            "shape": array.shape,
            "data_offsets": [len(body), len(body) + array.nbytes],
        }
        body += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + body)
    return path
