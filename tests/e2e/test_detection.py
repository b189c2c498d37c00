"""A detector learns generated shapes, and eval, predict and check tell the truth about it."""

import json
import re
from dataclasses import astuple, dataclass

import numpy as np
import pytest
from PIL import Image

from box_cases import MOBILENET_MAPS, lay_out
from boxed import Box, Shot, write_voc
from helpers import Keel, read_safetensors, write_safetensors
from shape_sets import write_detection_job, write_shapes

EDGES = ["xmin", "ymin", "xmax", "ymax"]


@dataclass
class Trained:
    keel: Keel
    shots: list[Shot]  # of validation
    result: dict

    def predict(self, *arguments):
        """The boxes of each photo."""
        lines = self.keel.run("predict", "run", *arguments).stdout.splitlines()
        return [json.loads(line)["boxes"] for line in lines]


@pytest.fixture(scope="module")
def trained(keel_path, tmp_path_factory):
    keel = Keel([str(keel_path)], tmp_path_factory.mktemp("shapes"))
    shots = write_detection_job(keel.folder)
    result = keel.json("train", "net.yaml", "--epochs", 40, "--batch", 8, "--out", "run")
    return Trained(keel, shots, result)


def corners(box):
    return np.array([box[edge] for edge in EDGES] if isinstance(box, dict) else astuple(box)[1:5])


def overlap(a, b):
    """Of corners, along the last axis."""
    shared = (np.minimum(a, b)[..., 2:] - np.maximum(a, b)[..., :2]).clip(0).prod(-1)
    return shared / (sum((c[..., 2:] - c[..., :2]).prod(-1) for c in (a, b)) - shared)


def voc_scores(name, shots, answers, least):
    """The integral and the 11-point average precision, as VOC's kit describes them."""
    found = [(b, s) for s, boxes in zip(shots, answers, strict=True) for b in boxes]
    hits, claimed = [], set()
    for box, shot in sorted(found, key=lambda pair: -pair[0]["score"]):
        if box["class"] != name:
            continue
        own = [truth for truth in shot.boxes if truth.name == name]
        best = max(own, key=lambda truth: overlap(corners(box), corners(truth)), default=None)
        if not best or overlap(corners(box), corners(best)) < least:
            hits.append(False)
        elif not best.difficult:
            hits.append(id(best) not in claimed)
            claimed.add(id(best))
    truths = sum(t.name == name and not t.difficult for shot in shots for t in shot.boxes)
    so_far = np.cumsum(hits)
    precision = so_far / np.arange(1, len(hits) + 1)
    integral = sum(precision[i:].max() for i in np.flatnonzero(hits)) / truths
    points = [precision[10 * so_far >= tenth * truths].max(initial=0) for tenth in range(11)]
    return integral, np.mean(points)


def test_it_learns(trained):
    assert trained.result["metrics"]["map"] >= 0.9
    assert trained.result["best_metrics"]["map"] >= trained.result["metrics"]["map"]


def test_eval_scores_what_predict_finds(trained):
    result = trained.keel.json("eval", "run", "--data", "photos")
    answers = trained.predict("photos/val", "--threshold", 0.01)
    assert [row["name"] for row in result["classes"]] == ["disc", "frame"]
    for row in result["classes"]:
        scores = [
            voc_scores(row["name"], trained.shots, answers, p / 100) for p in range(50, 100, 5)
        ]
        assert (row["ap"], row["ap_11point"]) == pytest.approx(scores[0])
        assert row["ap50_95"] == pytest.approx(np.mean(scores, 0)[0])
    for key in ["ap", "ap_11point", "ap50_95"]:
        mean = np.mean([row[key] for row in result["classes"]])
        assert result["metrics"]["m" + key] == pytest.approx(mean)
    assert result["metrics"]["map"] == trained.result["best_metrics"]["map"]

    text, disc = trained.keel.run("eval", "run", "--data", "photos").stdout, result["classes"][0]
    figures = [f"{disc[key]:.4f}" for key in ["recall", "ap", "ap_11point", "ap50_95"]]
    row = [str(disc["boxes"]), str(disc["detections"]), *figures, "disc"]
    assert row in [line.split() for line in text.splitlines()]


def test_the_threshold_cuts_the_list_short(trained):
    many, few = (trained.predict("photos/val", "--threshold", t) for t in (0.01, 0.6))
    assert few == [[box for box in boxes if box["score"] > 0.6] for boxes in many]
    assert [] in few
    assert 0 < sum(map(len, few)) < sum(map(len, many))


def test_boxes_in_a_file_named_like_csv_get_a_warning(trained, tmp_path):
    command = ["predict", "run", "photos/val/00.png", "--out"]
    assert "will hold JSON Lines" in trained.keel.run(*command, tmp_path / "boxes.csv").stderr
    assert "will hold" not in trained.keel.run(*command, tmp_path / "boxes.jsonl").stderr


def test_boxes_are_in_the_pixels_of_the_photo_as_it_is_shown(trained, tmp_path):
    first = trained.keel.folder / "photos/val/00.png"
    photo, exif = Image.open(first), Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    stretched = photo.resize((10 * photo.width, 20 * photo.height))
    stretched.rotate(90, expand=True).save(tmp_path / "large.jpg", exif=exif, quality=95)
    small, large = trained.predict(first, tmp_path / "large.jpg", "--threshold", 0.01)
    best = corners(small[0]) * [10, 20, 10, 20]
    assert max(overlap(best, corners(box)) for box in large[:2]) > 0.9


def test_drawing_outlines_each_box_on_a_copy(trained, tmp_path):
    answers = trained.predict("photos/val", "--draw", "--out", tmp_path / "drawn")
    assert any(answers)
    for shot, boxes in zip(trained.shots, answers, strict=True):
        before = np.asarray(Image.open(trained.keel.folder / f"photos/val/{shot.stem}.png"))
        (path,) = (tmp_path / "drawn").rglob(f"{shot.stem}*.png")
        changed = (np.asarray(Image.open(path)) != before).any(-1)
        assert changed.any() == bool(boxes)
        for left, _, right, bottom in (corners(box).astype(int) for box in boxes):
            assert changed[bottom - 2 : bottom + 2, left + 1 : right - 1].any(0).all()


def test_a_whole_batch_of_backgrounds_teaches_the_background(keel, trained, tmp_path):
    """With the last layers' weights at zero, their biases are the outputs of every prior."""
    shots = [Shot(f"empty{i}", 40 + i, 40, []) for i in range(7)]
    write_voc(tmp_path / "few", [*shots, Shot("full", 30, 30, [Box("disc", 5, 5, 20, 20)])])
    arrays, _ = read_safetensors(trained.keel.folder / "run/weights.safetensors")
    arrays |= {name: 0 * value for name, value in arrays.items() if ".out." in name}
    # A detector of discs alone has six outputs for each prior, where this one had seven.
    arrays |= {name: v[: len(v) // 7 * 6] for name, v in arrays.items() if ".out." in name}
    start = write_safetensors(tmp_path / "start.safetensors", arrays)
    job = [trained.keel.folder / "net.yaml", "--data", "few", "--val", "none", "--batch", 4]
    options = ["--weights", start, "--optimizer", "sgd", "--lr", 0.01, "--steps", 1]
    # The one box is in the first batch or in the second, by the seed.
    for seed in range(8):
        loss = keel.json("train", *job, *options, "--seed", seed, "--out", seed)["loss"]
        after, _ = read_safetensors(tmp_path / f"{seed}/weights.safetensors")
        biases = np.concatenate([v for k, v in after.items() if re.search(r"out.*bias", k)])
        offsets, background, disc = np.split(biases.reshape(-1, 6), [4, 5], 1)
        if not offsets.any():
            break
    assert not offsets.any()
    assert loss == pytest.approx(4 * 3 * np.log(2))  # three priors of each photo
    assert background.sum() == pytest.approx(-disc.sum())
    assert background.sum() > 0


@pytest.mark.usefixtures("unsanitized")
def test_the_plan_covers_matching(keel, tmp_path):
    """Half a million priors, in a network of next to nothing."""
    write_shapes(tmp_path / "voc", 8)
    priors = "[{min: [0.1, 0.2, 0.3, 0.4], ratios: [2, 3, 4, 5, 6, 7, 8, 9]}]"
    layers = f"layers=[conv: {{filters: 1, size: 1}}, ssd: {{size: 1, priors: {priors}}}]"
    options = ["--data", "voc", "--val", "none", "--size", 86, "--batch", 1, "--threads", 4]
    result = keel.json("train", "--set", layers, *options, "--steps", 2)
    assert result["peak_bytes"] <= result["planned_bytes"] < 1.5 * result["peak_bytes"]


def test_two_thousand_boxes_in_a_photo(keel, tmp_path):
    write_detection_job(tmp_path)
    crowd = [Box("seed", 4 * x, 4 * y, 4 * x + 3, 4 * y + 3) for x, y in np.ndindex(50, 40)]
    write_voc(tmp_path / "crowd", [Shot("a", 200, 160, crowd), Shot("b", 201, 160, crowd[:1])])
    job = ["net.yaml", "--data", "crowd", "--val", "none"]
    assert "--set nms_keep=2000" in keel.run("check", *job).stderr
    assert "nms_keep" not in keel.run("check", *job, "--set", "nms_keep=2000").stderr
    keel.run("train", *job, "--set", "nms_keep=3", "--epochs", 1, "--out", "run")
    (seeds,) = keel.json("eval", "run", "--data", "crowd")["classes"]
    assert (seeds["boxes"], seeds["detections"]) == (2001, 6)


# ---- check ----


def write_sized_boxes(folder, sizes):
    """Twenty boxes of each name and size in pixels, in a photo of 300 by 300."""
    random, boxes = np.random.RandomState(0), []
    for name, size in sizes.items():
        boxes += [
            Box(name, *at, *(at + size))
            for at in random.randint(300 - np.array(size), size=(20, 2))
        ]
    write_voc(folder, [Shot("a", 300, 300, boxes)])
    return boxes


CHECK = ["check", "--model", "mobilenet-ssd", "--data", "voc", "--val", "none"]


def test_check_counts_the_boxes_that_no_prior_fits(keel, tmp_path):
    boxes = write_sized_boxes(tmp_path / "voc", {"big": (90, 90), "mid": (62, 30), "tiny": (9, 12)})
    centres, sizes = np.split(300 * lay_out(MOBILENET_MAPS, 300, 300), 2, 1)
    priors = np.c_[centres - sizes / 2, centres + sizes / 2]
    unfit = [box.name for box in boxes if overlap(priors, corners(box)).max() < 0.5]
    assert 0 < unfit.count("mid") < 20
    result = keel.json(*CHECK)
    assert result["priors"] == len(priors) == 1917
    assert [row["unfit"] for row in result["classes"]] == [0, unfit.count("mid"), 20]
    table = r"unfit +their mean size  class\n +20 +0 +big\n.*\n +20 +20 +9x12  tiny"
    assert re.search(table, keel.run(*CHECK).stdout)


@pytest.mark.parametrize("size", [(24, 26), (250, 30)], ids=["small", "thin"])
def test_the_advice_of_check_does_what_it_says(keel, tmp_path, size):
    write_sized_boxes(tmp_path / "voc", {"big": (90, 90), "odd": size})
    done = keel.run(*CHECK, "--json")
    assert f"no prior fits 20 of the 20 boxes of odd (about {size[0]}x{size[1]} " in done.stderr
    left, setting = re.search(r"leaves (\d+) of them: --set '(.*?)'", done.stderr).groups()
    assert json.loads(done.stdout)["advice"] == setting
    after = keel.run(*CHECK, "--set", setting, "--json")
    assert [row["unfit"] for row in json.loads(after.stdout)["classes"]] == [0, int(left)]
    assert "no prior fits" not in after.stderr


def test_specks_need_a_larger_input(keel, tmp_path):
    write_sized_boxes(tmp_path / "voc", {"speck": (4, 4)})
    assert "A larger --size" in keel.run(*CHECK).stderr
    assert "no prior fits" not in keel.run("check", *CHECK[3:]).stderr  # of no model
