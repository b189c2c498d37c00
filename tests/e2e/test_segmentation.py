"""Segmentation from end to end: it learns, and its figures are NumPy's."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from helpers import Keel, read_safetensors, write_safetensors
from region_sets import CLASSES, IGNORED, write_segmentation_job

ONE_PLAIN_STEP = ["--epochs", 1, "--batch", 48, "--set", "augment=false", "--val", "none"]


@pytest.fixture(scope="module")
def trained(keel_path, tmp_path_factory):
    """The command in a folder with the job and its finished run, and what the run printed."""
    keel = Keel([str(keel_path)], tmp_path_factory.mktemp("segment"))
    write_segmentation_job(keel.folder)
    return keel, keel.json("train", "net.yaml", "--epochs", 25, "--out", "run")


@pytest.fixture
def copy(keel, trained):
    """The command in a folder with a copy of the job."""
    shutil.copytree(trained[0].folder / "photos", keel.folder / "photos")
    shutil.copy(trained[0].folder / "net.yaml", keel.folder)
    return keel


def read_all(folder):
    return [np.asarray(Image.open(path)) for path in sorted(folder.glob("*.png"))]


def under_centres(mask, height, width):
    rows = (np.arange(height) + 0.5) * (mask.shape[0] / height)
    columns = (np.arange(width) + 0.5) * (mask.shape[1] / width)
    return mask[np.ix_(rows.astype(int), columns.astype(int))]


def rewrite_masks(folder, change, split="*"):
    for path in folder.glob(f"photos/{split}-masks/*.png"):
        Image.fromarray(change(np.asarray(Image.open(path)))).save(path)


def test_it_learns(trained):
    assert trained[1]["metrics"]["miou"] > 0.85


def test_eval_scores_the_masks_that_predict_saves(trained, tmp_path):
    keel, result = trained
    keel.run("predict", "run", "photos/val", "--out", tmp_path / "masks")
    answers, masks = read_all(tmp_path / "masks"), read_all(keel.folder / "photos/val-masks")
    assert [each.shape for each in answers] == [each.shape for each in masks]
    answer, label = (np.concatenate([each.ravel() for each in part]) for part in [answers, masks])
    answer, label = answer[label != IGNORED], label[label != IGNORED]
    matrix = np.bincount(label * 3 + answer).reshape(3, 3)
    labels, given, correct = matrix.sum(1), matrix.sum(0), matrix.diagonal()
    iou = correct / (labels + given - correct)

    got = keel.json("eval", "run", "--data", "photos/val.txt")
    assert got["metrics"] == pytest.approx(
        {"miou": iou.mean(), "accuracy": np.mean(answer == label)}
    )
    assert got["metrics"]["miou"] == result["best_metrics"]["miou"]
    assert [row["name"] for row in got["classes"]] == CLASSES
    columns = {
        "pixels": labels,
        "precision": correct / given,
        "recall": correct / labels,
        "iou": iou,
    }
    for key, wanted in columns.items():
        assert [row[key] for row in got["classes"]] == pytest.approx(wanted)
    assert f"{iou[2]:.4f}  striped\n" in keel.run("eval", "run", "--data", "photos/val.txt").stdout


@pytest.mark.parametrize("balance", [False, True])
def test_the_loss_is_a_weighted_mean_over_labelled_pixels(copy, trained, balance):
    """With the last layer's weights at zero, its bias is the logits of every pixel."""
    arrays, _ = read_safetensors(trained[0].folder / "run/weights.safetensors")
    (bias,) = (name for name in arrays if name.endswith("out.bias"))
    logits, weight = np.float32([0.5, -1, 2]), bias.replace("bias", "weight")
    start = write_safetensors(
        copy.folder / "start.safetensors", arrays | {bias: logits, weight: 0 * arrays[weight]}
    )
    masks = read_all(copy.folder / "photos/train-masks")
    whole = np.concatenate([mask.ravel() for mask in masks])
    fed = np.ravel([under_centres(mask, 24, 32) for mask in masks])
    counts = np.bincount(whole[whole != IGNORED])
    weights = counts.mean() / counts if balance else np.ones(3)
    losses = weights * (np.log(np.exp(logits).sum()) - logits)

    options = ["--weights", start, "--set", f"balance={balance}", "--out", "run"]
    got = copy.json("train", "net.yaml", *ONE_PLAIN_STEP, *options)
    assert got["loss"] == pytest.approx(losses[fed[fed != IGNORED]].mean(), rel=1e-5)
    accuracy = np.mean(fed[fed != IGNORED] == 2)
    assert f"accuracy {accuracy:.4f}" in (copy.folder / "run/log.txt").read_text()


def test_batches_with_no_labelled_pixel_do_no_harm(copy):
    for path in sorted(copy.folder.glob("photos/*-masks/*.png"))[2:-2]:
        Image.new("L", Image.open(path).size, IGNORED).save(path)
    got = copy.json("train", "net.yaml", "--epochs", 2, "--batch", 4)
    assert got["steps"] == 24
    assert 0 < got["loss"] < 3


def test_a_batch_with_no_labelled_pixel_moves_no_weight(copy, trained):
    rewrite_masks(copy.folder, lambda mask: np.full_like(mask, IGNORED), "train")
    start = trained[0].folder / "run/weights.safetensors"
    options = ["--weights", start, "--optimizer", "sgd", "--out", "run"]
    assert copy.json("train", "net.yaml", *ONE_PLAIN_STEP, *options)["loss"] == 0
    (before, _), (after, _) = map(read_safetensors, [start, copy.folder / "run" / start.name])
    moved = [name for name in before if not np.array_equal(before[name], after[name])]
    assert moved
    assert all("running_" in name for name in moved)


@pytest.mark.parametrize(
    "values", [[0, 100, 200], [7, 300, 60000], [(0, 0, 0), (128, 64, 128), (200, 10, 0)]]
)
def test_predicted_masks_hold_the_values_of_the_training_masks(copy, values):
    table = np.array(values, np.uint16 if np.max(values) > 255 else np.uint8)
    rewrite_masks(copy.folder, lambda mask: table[np.where(mask == IGNORED, 0, mask)])
    (copy.folder / "photos/labels.txt").unlink()
    result = copy.json("train", "net.yaml", "--epochs", 6, "--out", "run")
    copy.run("predict", "run", "photos/val", "--out", "masks")
    pairs = zip(
        read_all(copy.folder / "masks"), read_all(copy.folder / "photos/val-masks"), strict=True
    )
    same = np.concatenate([np.atleast_3d(a == b).all(2).ravel() for a, b in pairs])
    scores = copy.json("eval", "run", "--data", "photos/val.txt")["metrics"]
    assert same.mean() == pytest.approx(scores["accuracy"])
    assert scores["miou"] == result["best_metrics"]["miou"] > 0.5


def test_a_drawing_is_the_photo_under_the_masks_colours(trained, tmp_path):
    keel, options = trained[0], ["--out", tmp_path / "masks", "--draw"]
    record = json.loads(keel.run("predict", "run", "photos/val/00.png", *options, "--json").stdout)
    photo = np.asarray(Image.open(keel.folder / "photos/val/00.png"), int)
    wanted = (photo + np.asarray(Image.open(record["mask"]).convert("RGB")) + 1) // 2
    above_legend = slice(len(photo) * 3 // 4)
    assert_array_equal(
        np.asarray(Image.open(record["drawing"]))[above_legend], wanted[above_legend]
    )


def test_a_run_that_learns_nothing_gets_a_warning(copy, trained):
    assert "no better" not in (trained[0].folder / "run/log.txt").read_text()
    rewrite_masks(copy.folder, lambda mask: np.where(mask == IGNORED, mask, (mask + 1) % 3), "val")
    assert "no better than the majority" in copy.run("train", "net.yaml", "--epochs", 6).stderr
