"""Runs examples/fluid under Paddle or Keel, for ten steps from weights that a formula gives.

To record Paddle's results in data/:

    KEEL_PADDLE_PYTHON=... PYTHONPATH=tests/e2e python3 tests/python/fluid_examples.py
"""

import json
import re
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np

from helpers import ROOT, real_paddle

EXAMPLES = ROOT / "examples" / "fluid"
SCRIPTS = Path(__file__).parent / "scripts"
DATA = Path(__file__).parent / "data"

TEN_STEPS = {
    "mlp": "--samples 320 --batch_size 32",
    "resnet": "--samples 80 --batch_size 8 --width 8 --size 48",
    "ssd": "--samples 80 --batch_size 8 --scale 0.125 --size 96",
    "segment": "--samples 40 --batch_size 4 --width 8 --size 32",
}
# At their scripts' own rates the deep nets amplify rounding, so much that Paddle cannot follow
# itself within 1e-3. At these it can, and so they make the stricter test.
GENTLE_RATES = {"resnet": 1e-3, "ssd": 1e-5}


def starting_value(name, shape):
    random = np.random.RandomState(zlib.crc32(name.encode()))
    if len(shape) > 1:
        inputs = shape[0] if len(shape) == 2 else np.prod(shape[1:])
        return random.uniform(-1, 1, shape) * np.sqrt(4.5 / inputs)
    is_scale = name.startswith("batch_norm") and name.endswith((".w_0", ".w_2"))
    return is_scale + random.uniform(-0.2, 0.2, shape)


def tensor_record(array):
    """Paddle's file for a float32 array."""
    description = b"\x08\x05"
    for size in array.shape:
        description += bytes([0x10, size] if size < 128 else [0x10, size & 127 | 128, size >> 7])
    return struct.pack("<IQIi", 0, 0, 0, len(description)) + description + array.tobytes()


def write_weights(folder, shapes, nudge=None):
    """With a seed in `nudge`, each weight moves up or down by one unit in its last place."""
    folder.mkdir(exist_ok=True)
    random = np.random.RandomState(nudge)
    for name, shape in shapes.items():
        value = starting_value(name, shape).astype("<f4")
        if nudge is not None:
            value = np.nextafter(value, random.choice([-9, 9], shape).astype("<f4"))
        (folder / name).write_bytes(tensor_record(value))
    return folder


def train(runner, example, *more):
    """Gives the losses, and the score on the held-out samples."""
    arguments = [*TEN_STEPS[example].split(), "--epochs", 1, "--log_period", 1, *more]
    printed = runner.run(EXAMPLES / f"{example}.py", *arguments, env={"CPU_NUM": "1"}).stdout
    losses = re.findall(r"^step \d+ loss (\S+)$", printed, re.MULTILINE)
    scores = re.findall(r"test \w+ (\S+)$", printed, re.MULTILINE)
    return np.array(losses, float), np.array(scores, float)


def train_gently(runner, example, *more):
    rate = ["--learning_rate", GENTLE_RATES[example]] if example in GENTLE_RATES else []
    return train(runner, example, *rate, *more)


def predict(runner, *folders):
    runner.run(SCRIPTS / "predict.py", *folders)
    return [dict(np.load(f"{folder}.npz")) for folder in folders]


def record(paddle, example):
    model = paddle.folder / example
    train(paddle, example, "--epochs", 0, "--save_dir", model)
    shapes = paddle.run(SCRIPTS / "describe_model.py", model).stdout
    [prediction] = predict(paddle, write_weights(model, json.loads(shapes)))
    losses, scores = train_gently(paddle, example, "--weights", model)
    np.savez_compressed(
        DATA / f"paddle_{example}.npz",
        model=np.frombuffer((model / "__model__").read_bytes(), np.uint8),
        shapes=shapes,
        losses=losses,
        scores=scores,
        **prediction,
    )


if __name__ == "__main__":
    for name in TEN_STEPS:
        with tempfile.TemporaryDirectory() as scratch:
            record(real_paddle(Path(scratch)), name)
