"""The scripts in examples/fluid train and predict under Keel as they do under Paddle 1.8.5."""

import json
import shutil
import sys

import numpy as np
import pytest

from boxed import Box, Shot, write_list
from fluid_examples import (
    DATA,
    GENTLE_RATES,
    TEN_STEPS,
    predict,
    train,
    train_gently,
    write_weights,
)
from helpers import Keel, real_paddle
from region_sets import write_regions


class Example:
    """What Paddle gave for a script, and what Keel gives from the same weights."""

    def __init__(self, name, folder):
        self.name, self.folder = name, folder
        self.recorded = np.load(DATA / f"paddle_{name}.npz")
        self.shapes = json.loads(str(self.recorded["shapes"]))
        self.keel = Keel([sys.executable, "-m", "keel._launcher"], folder)
        self.start = write_weights(folder / "start", self.shapes)
        self.losses, self.scores = self.train(self.keel, "by_keel")

    def train(self, runner, model):
        return train_gently(runner, self.name, "--weights", self.start, "--save_dir", model)

    def check_training(self, losses, scores):
        assert len(self.losses) == len(losses) == 10
        first, worst = abs(self.losses[0] - losses[0]), np.abs(self.losses / losses - 1).max()
        print(f"\n{self.name}: first loss within {first:.1e}, ten within {worst:.1e}")
        assert first <= 1e-4
        assert worst <= 1e-3
        assert self.scores == pytest.approx(scores, abs=1e-3)


@pytest.fixture(scope="module", params=TEN_STEPS)
def example(request, tmp_path_factory):
    return Example(request.param, tmp_path_factory.mktemp(request.param))


def check_prediction(got, wanted):
    assert np.array_equal(got["lod"], wanted["lod"])
    assert got["values"].shape == wanted["values"].shape
    if not wanted["lod"].size:
        errors = np.abs(got["values"] - wanted["values"])
    else:  # detections, which may change places where their scores are all but equal
        pictures = (np.split(each["values"], each["lod"][0][1:-1]) for each in (got, wanted))
        gaps = [np.abs(a[:, None] - b).max(axis=2) for a, b in zip(*pictures, strict=True)]
        errors = np.concatenate([gap.min(axis=axis) for gap in gaps for axis in (0, 1)])
    print(f"\npredictions within {errors.max():.1e}")
    assert errors.max() <= 1e-4


def test_losses_follow_paddle(example):
    example.check_training(example.recorded["losses"], example.recorded["scores"])


def test_parameters_have_paddles_names(example):
    saved = {path.name for path in (example.folder / "by_keel").iterdir()}
    assert saved == {"__model__", *example.shapes}


def test_both_programs_predict_as_paddle_does(example):
    folders = [shutil.copytree(example.start, example.folder / name) for name in ("ours", "theirs")]
    shutil.copy(example.folder / "by_keel" / "__model__", folders[0])
    (folders[1] / "__model__").write_bytes(example.recorded["model"].tobytes())
    for prediction in predict(example.keel, *folders):
        check_prediction(prediction, example.recorded)


def test_trained_models_pass_both_ways(example):
    paddle = real_paddle(example.folder)
    example.check_training(*example.train(paddle, "by_paddle"))
    models = example.folder / "by_keel", example.folder / "by_paddle"
    for got, wanted in zip(predict(example.keel, *models), predict(paddle, *models), strict=True):
        check_prediction(got, wanted)


@pytest.mark.parametrize("name", GENTLE_RATES)
def test_deep_nets_follow_paddle_as_it_follows_itself(keel_paddle, tmp_path, name):
    """At the script's own rate. Keel's is one more draw from the same spread, hence the 2."""
    paddle = real_paddle(tmp_path)
    shapes = json.loads(str(np.load(DATA / f"paddle_{name}.npz")["shapes"]))

    def losses(runner, nudge=None):
        return train(runner, name, "--weights", write_weights(tmp_path / "start", shapes, nudge))[0]

    wanted = losses(paddle)
    own = max(np.abs(losses(paddle, nudge) / wanted - 1).max() for nudge in range(6))
    ours = np.abs(losses(keel_paddle) / wanted - 1).max()
    print(f"\n{name}: Keel within {ours:.1e}, and Paddle after a nudge within {own:.1e}")
    assert ours <= max(1e-3, 2 * own)


def write_lists(example, folder):
    """Eight photos to train on, and as many to score."""
    for split in ("train", "val"):
        if example == "segment":
            write_regions(folder, split, 8)
            continue
        boxes = [Box("cat", 2, 3, 20, 19), Box("dog", 15, 9, 38, 29, difficult=True)]
        shots = [Shot(f"{split}{i}", 40 + i, 30, boxes[: 1 + i % 2]) for i in range(8)]
        listing = write_list(folder / f"{split}.txt", shots)
        if example == "resnet":
            listing.write_text("".join(f"JPEGImages/{split}{i}.png {i % 2}\n" for i in range(8)))
    (folder / "label_list").write_text("background\ncat\ndog\n")


@pytest.mark.parametrize("name", ["resnet", "ssd", "segment"])
def test_photos_from_lists(keel_paddle, tmp_path, name):
    write_lists(name, tmp_path / "photos")
    losses, [score] = train(keel_paddle, name, "--data_dir", "photos", "--batch_size", 4)
    assert len(losses) == 2
    assert np.all(losses > 0)
    assert 0 <= score <= 1
