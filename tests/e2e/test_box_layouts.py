"""The same boxes are the same data in every layout, and a layout's faults are named."""

import json

import numpy as np
import pytest

from boxed import (
    Box,
    Shot,
    voc_text,
    write_coco,
    write_list,
    write_photos,
    write_voc,
    write_yolo,
)
from helpers import write
from pictures import encode, scene, turned

NAMES = ["cat", "sea lion", "猫"]
TRAIN = [
    Shot("a", 37, 23, [Box("猫", 0, 0, 37, 23), Box("cat", 3, 4.5, 20.25, 19)]),
    Shot("b 2", 21, 29, []),
    Shot("c", 1999, 17, [Box("sea lion", 1001, 1, 1998, 16), Box("cat", 7, 2, 8, 3)]),
]
VAL = [Shot("d", 31, 19, [Box("cat", 1, 2, 30, 18)]), Shot("e", 19, 31, [Box("猫", 5, 5, 9, 9)])]
PARTS = {"train": TRAIN, "val": VAL}
YAML_NAMES = "names: [cat, sea lion, 猫]\n"


def check(keel, data, *options):
    return keel.json("check", "--data", data, *options)


def messages(keel, data, *options, code=0):
    return keel.run("check", "--data", data, *options, code=code).stderr


def counts(result):
    return [(c["name"], c["train"], c["val"]) for c in result["classes"]]


def lists(root):
    for part, shots in PARTS.items():
        write_list(root / f"{part}.txt", shots)


def lists_from_windows(root):
    lists(root)
    write(root / "label_list", "background\r\n" + "\r\n".join(NAMES))
    for part in PARTS:
        path = root / f"{part}.txt"
        text = path.read_text().replace("/", "\\").replace(" Ann", ",Ann").replace("\n", "\r\n")
        write(path, ("image,annotation\r\n" + text).encode("utf-16"))


def voc_image_sets(root, files=("train.txt", "val.txt")):
    write_voc(root, [*TRAIN, *VAL, Shot("unlisted", 9, 9, [Box("dog", 1, 1, 5, 5)])])
    for name, shots in zip(files, PARTS.values(), strict=True):
        write(root / "ImageSets/Main" / name, "".join(f"{s.stem}\n" for s in shots))


def voc_trainval_and_test(root):
    voc_image_sets(root, ("trainval.txt", "test.txt"))


def voc_side_by_side(root):
    write_voc(root / "train", TRAIN, ".", ".")
    write_voc(root / "valid", VAL, ".", ".")


def voc_in_each_part(root):
    for part, shots in PARTS.items():
        write_voc(root / part, shots, "images", "annotations")


def coco_as_published(root):
    for part, shots in PARTS.items():
        path = root / f"annotations/instances_{part}2017.json"
        write_coco(path, root / f"{part}2017", shots, NAMES)
        write(path.with_name(f"captions_{part}2017.json"), '{"images": [{"file_name": "a"}]}')


def coco_beside_part_folders(root):
    for part, shots in PARTS.items():
        write_coco(root / f"{part}.json", root / part, shots, NAMES)


def coco_in_each_part(root):
    """Each part numbers the classes in its own way."""
    write_coco(root / "train/_annotations.coco.json", root / "train", TRAIN, NAMES)
    write_coco(root / "valid/_annotations.coco.json", root / "valid", VAL, NAMES[::-1])


def yolo(root, text="train: images/train\nval: images/val\n" + YAML_NAMES):
    for part, shots in PARTS.items():
        write_yolo(root / "images" / part, root / "labels" / part, shots, NAMES)
    write(root / "data.yaml", text)


def yolo_moved_from_another_machine(root):
    names = "names:\n  2: 猫\n  0: cat\n  1: sea lion\n"
    yolo(root, f"path: C:\\data\\pets\ntrain: images\\train\nval: [images/val]\ntest:\n{names}")


def yolo_with_a_path(root):
    yolo(root, "path: images\ntrain: train\nval: ./val/\nnc: 3\n" + YAML_NAMES)


def yolo_from_roboflow(root):
    for part, shots in {"train": TRAIN, "valid": VAL}.items():
        write_yolo(root / part / "images", root / part / "labels", shots, NAMES)
    write(root / "data.yaml", "train: ../train/images\nval: ../valid/images\n" + YAML_NAMES)


def yolo_with_lists(root):
    write_yolo(root / "all", root / "all", TRAIN + VAL, NAMES)
    for part, shots in PARTS.items():
        write(root / f"{part}.txt", "".join(f"./all/{s.stem}.png\n" for s in shots))
    write(root / "data.yaml", "train: train.txt\nval: val.txt\n" + YAML_NAMES)


@pytest.mark.parametrize(
    "layout",
    [
        lists_from_windows,
        voc_image_sets,
        voc_trainval_and_test,
        voc_side_by_side,
        voc_in_each_part,
        coco_as_published,
        coco_beside_part_folders,
        coco_in_each_part,
        yolo,
        yolo_moved_from_another_machine,
        yolo_with_a_path,
        yolo_from_roboflow,
        yolo_with_lists,
    ],
)
def test_every_layout_gives_the_same_data(keel, tmp_path, layout):
    lists(tmp_path / "plain")
    layout(tmp_path / "other")
    result = check(keel, "other")
    assert counts(result) == [("cat", 2, 1), ("sea lion", 1, 0), ("猫", 1, 1)]
    assert result == check(keel, "plain")


def test_each_part_may_be_named_by_itself(keel, tmp_path):
    lists(tmp_path / "plain")
    voc_image_sets(tmp_path / "voc")
    coco_as_published(tmp_path / "coco")
    yolo(tmp_path / "yolo")
    plain = check(keel, "plain")
    for train, val in [
        ("voc/ImageSets/Main/train.txt", "coco/annotations/instances_val2017.json"),
        ("coco/annotations/instances_train2017.json", "yolo/data.yaml"),
        ("yolo/images/train", "voc"),
        ("plain/train.txt", "yolo/images/val/"),
    ]:
        assert check(keel, train, "--val", val) == plain
    assert check(keel, "yolo/data.yaml") == plain


def test_the_split_is_the_same_in_every_format(keel, tmp_path):
    shots = TRAIN + VAL
    write_voc(tmp_path / "voc", shots)
    write_coco(tmp_path / "coco/result.json", tmp_path / "coco/images", shots, NAMES)
    write_yolo(tmp_path / "yolo/images", tmp_path / "yolo/labels", shots, NAMES)
    write(tmp_path / "yolo/data.yaml", "train: images\n" + YAML_NAMES)
    voc, *others = [check(keel, data, "--val", 0.4) for data in ["voc", "coco", "yolo"]]
    assert (voc["train"], voc["val"]) == (3, 2)
    assert others == [voc, voc]


def test_root_says_where_the_paths_start(keel, tmp_path):
    lists(tmp_path / "plain")
    plain = check(keel, "plain/train.txt", "--val", "none")
    write(tmp_path / "list.txt", (tmp_path / "plain/train.txt").read_text())
    write_coco(tmp_path / "coco.json", tmp_path / "far/away", TRAIN, NAMES)
    yolo(tmp_path / "yolo")
    write(tmp_path / "pets.yaml", "train: images/train\n" + YAML_NAMES)
    for data, root in [("list.txt", "plain"), ("coco.json", "far/away"), ("pets.yaml", "yolo")]:
        assert "--root" in messages(keel, data, code=2)
        assert check(keel, data, "--root", root, "--val", "none") == plain


def test_voc_files_pair_by_name_and_then_by_filename(keel, tmp_path):
    plain = check(keel, write_voc(tmp_path / "plain", TRAIN), "--val", "none")
    annotations = write_voc(tmp_path / "voc", TRAIN) / "Annotations"
    write(annotations / "a.xml", voc_text(TRAIN[0]).replace("a.png", "c.png"))
    (annotations / "b 2.xml").rename(annotations / "b 2.png.xml")
    (annotations / "c.xml").rename(annotations / "d.xml")
    write_photos(tmp_path / "voc/JPEGImages", VAL[1:])
    assert check(keel, "voc", "--val", "none") == plain
    assert "leaving out 1 photo with no XML file, such as voc/JPEGImages/e.png" in messages(
        keel, "voc"
    )


def test_missing_and_ambiguous_files_are_named_together(keel, tmp_path):
    root = write_voc(tmp_path / "voc", TRAIN + VAL)
    (root / "JPEGImages/a.png").unlink()
    write(root / "Annotations/a.xml", voc_text(VAL[1]))  # a copy, whose <filename> is e.png
    (root / "Annotations/d.xml").unlink()
    write(root / "JPEGImages/c.jpg", (root / "JPEGImages/c.png").read_bytes())
    write(root / "Annotations/c.xml", voc_text(TRAIN[2]).replace("c.png", "other.png"))
    write(root / "ImageSets/Main/train.txt", "a\nc\nd\ne\n")
    said = messages(keel, "voc", code=2)
    assert "voc/Annotations/a.xml: no photo in voc/JPEGImages has its name" in said
    assert "both voc/JPEGImages/c.jpg and voc/JPEGImages/c.png have its name" in said
    assert "train.txt:3: voc/Annotations has no file d.xml" in said

    write(root / "l.txt", "JPEGImages/a.png Annotations/a.xml\nJPEGImages/d.png Annotations/d.xml")
    said = messages(keel, "voc/l.txt", code=2)
    assert "voc/l.txt:1: " in said and "voc/JPEGImages/a.png" in said
    assert "voc/l.txt:2: there is no XML file voc/Annotations/d.xml" in said


@pytest.mark.parametrize(
    ("layout", "folder"),
    [(lists, "JPEGImages"), (coco_as_published, "train2017"), (yolo, "images/train")],
)
def test_a_skipped_photo_takes_its_boxes_along(keel, tmp_path, layout, folder):
    layout(tmp_path / "data")
    write(tmp_path / "data" / folder / "a.png", b"")
    assert "a.png" in messages(keel, "data", code=2)
    write_list(tmp_path / "rest/l.txt", TRAIN[1:])
    options = ["--val", "none", "--classes", write(tmp_path / "two", "cat\nsea lion")]
    assert check(keel, "data", "--skip-bad", *options) == check(keel, "rest/l.txt", *options)


def test_boxes_belong_to_the_upright_photo(keel, tmp_path):
    shot = TRAIN[0]
    plain = check(keel, write_list(tmp_path / "l.txt", [shot]), "--val", "none")
    stored = np.rot90(scene(shot.width, shot.height))
    write(tmp_path / "JPEGImages/a.png", encode(stored, exif=turned(6)))
    assert check(keel, "l.txt", "--val", "none") == plain
    assert messages(keel, "l.txt", "--val", "none") == ""
    write(tmp_path / "Annotations/a.xml", voc_text(Shot("a", 23, 37, shot.boxes)))
    assert "without its EXIF orientation" in messages(keel, "l.txt")


def test_yolo_needs_its_description(keel, tmp_path):
    write_yolo(tmp_path / "a/b/yolo/images", tmp_path / "a/b/yolo/labels", TRAIN, NAMES)
    assert "needs a data.yaml" in messages(keel, "a/b/yolo", code=2)


def test_yolos_description_is_no_recipe(keel, tmp_path):
    write(tmp_path / "data.yaml", "train: images\nnames: [cat, dog]\n")
    assert "give it with --data" in keel.run("train", "data.yaml", code=2).stderr


def test_class_folders_may_have_json_beside_them(keel, tmp_path):
    write_photos(tmp_path / "pets/cat", TRAIN)
    write_photos(tmp_path / "pets/dog", VAL)
    write(tmp_path / "pets/about.json", json.dumps({"categories": ["cat", "dog"]}))
    assert counts(check(keel, "pets", "--val", "none")) == [("cat", 3, 0), ("dog", 2, 0)]


def test_boxes_and_classes_do_not_mix(keel, tmp_path):
    lists(tmp_path)
    write(tmp_path / "classes.csv", "JPEGImages/a.png,cat\nJPEGImages/c.png,dog\n")
    assert "classes.csv has no boxes" in messages(keel, "train.txt", "--val", "classes.csv", code=2)
    assert "val.txt holds photos with boxes" in messages(
        keel, "classes.csv", "--val", "val.txt", code=2
    )


@pytest.mark.parametrize(
    ("name", "sizes", "boxes"), [("bccd", (292, 72), 4888 - 2), ("raccoon", (160, 40), 217)]
)
def test_real_data_has_its_published_counts(keel, keel_data, name, sizes, boxes):
    result = check(keel, keel_data / name)
    assert (result["train"], result["val"]) == sizes
    assert sum(train + val for _, train, val in counts(result)) == boxes
