"""What the verbs add for boxes and masks: their options, recipe keys, files and previews."""

import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from boxed import Box, Shot, voc_text
from helpers import Keel, write, write_table
from region_sets import write_segmentation_job
from shape_sets import write_detection_job

BOXES, MASKS = ["boxes/net.yaml"], ["masks/net.yaml"]
PHOTO = "boxes/photos/val/00.png"


@pytest.fixture(scope="module")
def barely_trained(keel_path, tmp_path_factory):
    keel = Keel([str(keel_path)], tmp_path_factory.mktemp("marks"))
    keel.train_one_step(boxes=write_detection_job, masks=write_segmentation_job)
    write_table(keel.folder / "table.csv")
    keel.run("train", "--model", "mlp", "--data", "table.csv", "--steps", 1, "--out", "table")
    return keel


@pytest.fixture
def keel(barely_trained):
    return barely_trained


def pixels(path):
    return np.asarray(Image.open(path)).astype(int)


# ---- predict ----


def test_photos_of_one_name_get_a_file_each(keel, tmp_path):
    sources = ["00.png", "01.png", "02.png", "03.png"]
    names = ["a/left-3.png", "a/left.png", "b/left.png", f"b/{'é' * 125}.png"]
    for source, name in zip(sources, names, strict=True):
        write(tmp_path / "in" / name, (keel.folder / "masks/photos/val" / source).read_bytes())
    write(tmp_path / "in/c/broken.png", "not a picture")
    out = tmp_path / "out"
    done = keel.run("predict", "masks/run", tmp_path / "in", "--out", out, "--draw", code=2)
    *good, bad = csv.DictReader(done.stdout.splitlines())
    stems = ["left-3", "left", "left-4", "é" * 100]
    assert [row["mask"] for row in good] == [f"{out}/{stem}.png" for stem in stems]
    for row in good:
        assert len({Image.open(row[key]).size for key in ["input", "mask", "drawing"]}) == 1
    assert bad["error"] and not bad["mask"] and not bad["drawing"]
    assert len(list(out.iterdir())) == 2 * len(good)


@pytest.mark.parametrize("command", [["masks/run"], ["boxes/run", "--draw"]])
def test_pictures_never_replace_files_or_become_inputs(keel, tmp_path, command):
    photos = shutil.copytree(keel.folder / "masks/photos/val", tmp_path / "photos")
    before = {path: path.read_bytes() for path in photos.iterdir()}
    for folder, problem in [
        (photos, "is not empty"),
        (photos / "00.png", "is a file"),
        (photos / "new/deeper", "lies in the input"),
        (tmp_path / "one.png", "is named like a file"),
        (tmp_path / "boxes.jsonl", "is named like a file"),
    ]:
        assert problem in keel.run("predict", *command, photos, "--out", folder, code=2).stderr
    assert {path: path.read_bytes() for path in photos.iterdir()} == before


def test_a_detectors_records_go_to_a_file_as_json(keel, tmp_path):
    out = tmp_path / "boxes.jsonl"
    keel.run("predict", "boxes/run", PHOTO, "gone.png", "--threshold", 1, "--out", out, code=2)
    found, lost = map(json.loads, out.read_text().splitlines())
    width, height = Image.open(keel.folder / PHOTO).size
    assert found == {"input": PHOTO, "width": width, "height": height, "boxes": []}
    assert set(lost) == {"input", "error"}


def test_the_weights_keep_the_settings_of_nms(keel, tmp_path):
    def boxes(setting):
        run = tmp_path / setting
        keel.run("train", *BOXES, "--steps", 1, "--set", setting, "--out", run)
        return keel.json("predict", run, PHOTO, "--threshold", 0.01)["boxes"]

    usual = keel.json("predict", "boxes/run", PHOTO, "--threshold", 0.01)["boxes"]
    assert len(usual) > 3
    assert boxes("nms_keep=3") == usual[:3]
    assert sorted(box["class"] for box in boxes("nms_top_k=1")) == ["disc", "frame"]
    assert len(boxes("nms_overlap=0.05")) < len(usual)
    assert boxes("score_threshold=0.999") == usual
    scored = keel.json("eval", tmp_path / "score_threshold=0.999", "--data", "boxes/photos")
    assert [row["detections"] for row in scored["classes"]] == [0, 0]


# ---- What does not fit the task ----


@pytest.mark.parametrize(
    "command, problem",
    [
        (["predict", "masks/run", PHOTO], "the masks need a folder: add --out DIR"),
        (["predict", "boxes/run", "--draw", PHOTO], "the drawings need a folder: add --out DIR"),
        (["predict", "masks/run", PHOTO, "--threshold", 0.5], "--threshold is for detection"),
        (["predict", "boxes/run", PHOTO, "--top", 2], "--top is for classification"),
        (["predict", "table", "table.csv", "--draw"], "--draw is for boxes and masks"),
        (["train", *BOXES, "--balance"], "cannot weigh the classes in detection"),
        (["train", *BOXES, "--model", "cnn"], "try --model resnet18-ssd"),
        (["train", *MASKS, "--model", "cnn"], "try --model resnet18-unet"),
        (["train", *MASKS, "--model", "mobilenet-ssd"], "photos with masks"),
        (["train", *BOXES, "--model", "unet"], "photos with boxes"),
        (["train", "--model", "unet", "--data", "table.csv"], "table.csv"),
        (["train", "--model", "resnet18-ssd", "--data", "table.csv"], "table.csv"),
        (["train", "--model", "mlp", "--data", "table.csv", "--task", "detect"], "table.csv"),
        (["train", "--model", "unet", "--data", "table.csv", "--task", "classify"], "--model mlp"),
        (["eval", "boxes/run", "--data", "masks/photos"], "boxes"),
        (["eval", "masks/run", "--data", "boxes/photos"], "boxes"),
    ],
)
def test_a_mismatch_is_refused(keel, command, problem):
    assert problem in keel.run(*command, code=2).stderr


@pytest.mark.parametrize(
    "recipe, setting, task",
    [
        (BOXES, "ignore=3", "detection"),
        (BOXES, "crop_share=0.5", "detection"),
        (MASKS, "nms_keep=5", "segmentation"),
        (MASKS, "crop_overlap=0.3,0.5", "segmentation"),
    ],
)
def test_a_key_of_another_task_gets_a_warning(keel, recipe, setting, task):
    assert "no effect" not in keel.run("check", *recipe).stderr
    warning = f"{setting.split('=')[0]} has no effect in {task}"
    assert warning in keel.run("check", *recipe, "--set", setting).stderr


@pytest.mark.parametrize(
    "model, epochs, every", [("unet", 14, 1), ("resnet18-ssd", 100, 6), ("resnet18", 100, 1)]
)
def test_many_epochs_of_boxes_or_masks_are_checked_less_often(keel, model, epochs, every):
    assert keel.json("recipe", "--model", model, "--epochs", epochs)["val_every"] == every


# ---- check --preview ----


def preview_of(keel, folder, recipe, line):
    """The tile of a black photo with a white patch on its left, which is always flipped."""
    photo = np.zeros((128, 128, 3), np.uint8)
    photo[48:96, 16:48] = 255
    Image.fromarray(photo).save(folder / "a.png")
    Image.fromarray(np.where(photo[..., 0], 1, 255).astype(np.uint8)).save(folder / "mask.png")
    write(folder / "a.xml", voc_text(Shot("a", 128, 128, [Box("x", 16, 48, 48, 96)])))
    keys = ["flip=1", "crop_chance=0", "expand_chance=0", "size=128", "val=none"]
    keys += ["brightness=0", "contrast=0"]
    options = [f"--set={key}" for key in keys] + ["--data", write(folder / "list.txt", line)]
    keel.run("check", *recipe, *options, "--preview", folder / "sheet.png")
    sheet = pixels(folder / "sheet.png")
    top, left = np.argwhere((sheet == 0).all(-1))[0]
    return sheet[top : top + 128, left : left + 128]


def is_coloured(tile):
    return np.ptp(tile, axis=-1) > 20


def test_the_preview_outlines_a_box_where_it_has_moved_to(keel, tmp_path):
    tile = preview_of(keel, tmp_path, BOXES, "a.png a.xml\n")
    assert (tile[60:90, 86:106] == 255).all()
    columns, rows = np.flatnonzero(is_coloured(tile)[80]), np.flatnonzero(is_coloured(tile)[:, 105])
    assert [*columns[[0, -1]], *rows[[0, -1]]] == pytest.approx([80, 111, 48, 95], abs=1)


def test_the_preview_tints_the_labelled_pixels_where_they_have_moved_to(keel, tmp_path):
    write(tmp_path / "labels.txt", "ground\nsquare\n")
    wanted = np.zeros((128, 128), bool)
    wanted[48:96, 80:112] = True
    tinted = is_coloured(preview_of(keel, tmp_path, MASKS, "a.png mask.png\n"))
    legend = np.s_[112:, :64]
    assert tinted[legend].any()
    tinted[legend] = False
    assert (tinted == wanted).all()
