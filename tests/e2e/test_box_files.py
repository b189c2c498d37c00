"""Annotations as users bring them give their clean twins' data, or are refused with their place."""

import gzip
import json
import re
from dataclasses import replace

import pytest

from boxed import Box, Shot, coco_document, voc_text, write_photos, yolo_text
from helpers import write

NAMES = ["cat", "猫"]
SHOT = Shot("a", 40, 20, [Box("cat", 2, 3, 30.5, 17), Box("猫", 10, 5, 20, 15)])
XML, LABELS = voc_text(SHOT), yolo_text(SHOT, NAMES)
COCO = json.dumps(coco_document([SHOT], NAMES), ensure_ascii=False)
YAML = "train: images\nnames: [cat, 猫]\n"
FORMATS = ["list.txt", "coco.json", "data.yaml"]


def write_formats(folder, shot, names=NAMES):
    write(folder / "a.xml", voc_text(shot))
    write(folder / "coco.json", json.dumps(coco_document([shot], names)))
    write(folder / "labels/a.txt", yolo_text(shot, names))
    write(folder / "data.yaml", f"train: images\nnames: {json.dumps(names, ensure_ascii=False)}")


@pytest.fixture(autouse=True)
def files(tmp_path):
    write_photos(tmp_path / "images", [SHOT])
    write(tmp_path / "list.txt", "images/a.png a.xml\n")
    write_formats(tmp_path, SHOT)
    return tmp_path


def check(keel, data, *options):
    return keel.json("check", "--data", data, "--val", "none", *options)


def messages(keel, data, *options, code=0):
    return keel.run("check", "--data", data, "--val", "none", *options, code=code).stderr


def counts(result):
    return [(c["name"], c["train"]) for c in result["classes"]]


def with_boxes(*boxes):
    return replace(SHOT, boxes=[*SHOT.boxes, *boxes])


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{XML}'


def coco_with(change):
    document = json.loads(COCO)
    change(document)
    return json.dumps(document, indent=1)


def add_heading(document):
    for category in document["categories"]:
        category["supercategory"] = "pets"
    document["categories"].append({"id": 0, "name": "pets", "supercategory": "none"})


PART = "<part><name>ear</name><bndbox><xmin>1</xmin><ymin>1</ymin></bndbox></part>"
OUTLINE = "0 0.05 0.15 0.7625 0.5 0.3 0.85\n" + LABELS.splitlines()[1]
FILE_OF = {"xml": "a.xml", "coco": "coco.json", "labels": "labels/a.txt", "yaml": "data.yaml"}
DATA_OF = {"xml": "list.txt", "coco": "coco.json", "labels": "data.yaml", "yaml": "data.yaml"}

SPELLINGS = {
    "xml: fractions": XML.replace(">2<", ">2.000<").replace("30.5", "3.05e1"),
    "xml: decimal commas": XML.replace("30.5", "30,5"),
    "xml: wrong size": XML.replace(">40<", ">500<"),
    "xml: zero size": re.sub(r"(width|height)>\d+", r"\1>0", XML),
    "xml: no size": re.sub("<size>.*</size>", "", XML),
    "xml: no difficult": XML.replace("<difficult>0</difficult>", ""),
    "xml: difficult in words": XML.replace("<difficult>0", "<difficult>Unspecified"),
    "xml: parts": XML.replace("<name>", PART + "<name>").replace("</object>", PART + "</object>"),
    "xml: an owner's name": XML.replace("<size>", "<owner><name>me</name></owner><size>"),
    "xml: gathered objects": XML.replace("</size>", "</size><objects>").replace(
        "</annotation>", "</objects></annotation>"
    ),
    "xml: markup in text": XML.replace("cat", " <![CDATA[c]]><!-- - -->&#97;t\n"),
    "xml: attributes": XML.replace("<annotation>", '<annotation verified="yes" xmlns="x">'),
    "xml: GBK": declared("GBK").encode("gbk"),
    "xml: GBK under the name of GB2312": declared("gb2312").replace("a.png", "貓").encode("gbk"),
    "xml: Shift JIS": declared("Shift_JIS").encode("shift_jis"),
    "xml: Latin-1": declared("ISO-8859-1")
    .replace("a.png", "é")
    .encode("latin-1", "xmlcharrefreplace"),
    "xml: UTF-16": declared("UTF-16").encode("utf-16"),
    "xml: UTF-8 that says UTF-16": declared("utf-16"),
    "xml: saved anew with a mark": "\ufeff" + declared("GBK").replace("\n", "\r\n"),
    "xml: blank lines first": "\n \n" + declared("UTF-8"),
    "coco: indented": json.dumps(json.loads(COCO), indent="\t").replace("\n", "\r\n"),
    "coco: lists in another order": json.dumps(json.loads(COCO), sort_keys=True),
    "coco: categories in another order": coco_with(lambda d: d["categories"].reverse()),
    "coco: ids as texts and reals": COCO.replace('"image_id": 0', '"image_id": "0"').replace(
        '"category_id": 8', '"category_id": 8.0'
    ),
    "coco: numbers as texts": COCO.replace("28.5", '"28.5"'),
    "coco: wrong size": COCO.replace('"width": 40', '"width": null').replace('t": 20', 't": 9'),
    "coco: no iscrowd": COCO.replace(', "iscrowd": 0', ""),
    "coco: other keys": COCO.replace(
        '"iscrowd"', r'"segmentation": {"bbox": [[1e3, -2], "]}\"\\"]}, "area": NaN, "iscrowd"'
    ),
    "coco: a supercategory listed": coco_with(add_heading),
    "coco: a background listed": coco_with(
        lambda d: d["categories"].append({"id": 0, "name": "_background_"})
    ),
    "coco: backslashes": COCO.replace("a.png", r".\\images\\a.png"),
    "coco: a mark": "\ufeff" + COCO,
    "coco: UTF-16": COCO.encode("utf-16"),
    "coco: gzip": gzip.compress(COCO.encode()),
    "coco: one line of 17 MiB": lambda: COCO.replace(
        "{", '{"info": "' + "x" * (17 << 20) + '",', 1
    ),
    "labels: Windows": "\ufeff" + LABELS.replace("\n", " \r\n\r\n").rstrip(),
    "labels: UTF-16": LABELS.encode("utf-16"),
    "labels: tabs": LABELS.replace(" ", "\t "),
    "labels: decimal commas": LABELS.replace(".", ","),
    "labels: NumPy's savetxt": re.sub(r"[\d.]+", lambda m: f"{float(m[0]):.18e}", LABELS),
    "labels: an outline": OUTLINE,
    "yaml: a block list": "train: images\nnc: 2\nnames:\n- cat\n- '猫'\n",
    "yaml: a map with a gap": "train: images\nnames: {7: background, 1: 猫, 0: cat}",
    "yaml: other keys": YAML + "download: |\n  import os\nroboflow: {version: 2}\n",
}


def write_case(files, case, text):
    kind = case.split(":")[0]
    write(files / FILE_OF[kind], text() if callable(text) else text)
    return DATA_OF[kind]


@pytest.mark.parametrize("case", SPELLINGS)
def test_a_spelling_gives_the_clean_result(keel, files, case):
    clean = check(keel, "list.txt")
    assert counts(clean) == [("cat", 1), ("猫", 1)]
    assert check(keel, write_case(files, case, SPELLINGS[case])) == clean


LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
FAULTS = {
    "xml: empty": ("", "a.xml is empty"),
    "xml: cut short": (XML[:-20], "a.xml:5: this is not XML: it is cut short"),
    "xml: a bare ampersand": (XML.replace("cat", "R & D"), "a.xml:4: this is not XML"),
    "xml: another format": ("<annotations/>", "a.xml:1: this is not Pascal VOC"),
    "xml: undeclared GBK": (
        XML.replace("猫", "狗").encode("gbk"),
        "a.xml:5: the line is not UTF-8, and its encoding cannot be told",
    ),
    "xml: not as declared": (declared("ascii"), "a.xml:6: the line is not in ascii"),
    "xml: an unknown encoding": (declared("x-none"), "does not know the encoding x-none"),
    "xml: no name": (XML.replace("<name>cat</name>", ""), "a.xml:4: the object has no <name>"),
    "xml: an empty name": (XML.replace("cat", " "), "a.xml:4: the object's <name> is empty"),
    "xml: no corner": (XML.replace("<ymax>15</ymax>", ""), "a.xml:5: the object has no <ymax>"),
    "xml: no number": (XML.replace("30.5", "NaN"), 'a.xml:4: <xmax> "NaN" is not a number'),
    "xml: an ambiguous number": (XML.replace("30.5", "1,234"), "or a thousands separator"),
    "xml: a huge number": (XML.replace("30.5", "1e99"), "beyond the range"),
    "xml: difficult": (XML.replace("difficult>0", "difficult>hard"), '<difficult> is "hard"'),
    "xml: two boxes in an object": (
        XML.replace("</bndbox>", "</bndbox><bndbox/>"),
        "a.xml:4: the object has a second <bndbox>",
    ),
    "xml: boxes with no object": (XML.replace("object>", "item>"), "a.xml:4: a <bndbox> lies out"),
    "xml: shares": (voc_text(replace(SHOT, boxes=[Box("cat", 0, 0, 0.5, 1)])), "counts pixels"),
    "xml: entities": (
        f'<!DOCTYPE annotation [<!ENTITY e0 "ha">{LAUGHS}]>' + XML.replace("cat", "&e9;"),
        'a.xml:1: the entity "e0" is declared',
    ),
    "xml: an entity in another file": (
        '<!DOCTYPE annotation [<!ENTITY e SYSTEM "list.txt">]>' + XML.replace("cat", "&e;"),
        'a.xml:1: the entity "e" is declared',
    ),
    "xml: an entity of a DTD": (
        '<!DOCTYPE annotation SYSTEM "voc.dtd">' + XML.replace("cat", "c&e;t"),
        'a.xml:4: the entity "e" is not known',
    ),
    "xml: too deep": ("<annotation>" + "<a>" * 100000, "elements nest more than 64 deep"),
    "xml: too large": (lambda: XML + " " * (16 << 20), "a.xml is larger than 16"),
    "coco: cut short": (COCO[:-9], "coco.json:1: this is not JSON: it is cut short"),
    "coco: a last comma": (COCO.replace("}]", "},\n]"), "coco.json:2: this is not JSON"),
    "coco: single quotes": (COCO.replace('"', "'"), "a key in double quotes"),
    "coco: two documents": (COCO + "\n" + COCO, "coco.json:2: this is not JSON"),
    "coco: a comment": ("// mine\n" + COCO, "coco.json:1: this is not JSON: it has '/'"),
    "coco: results": ('[{"image_id": 1}]', "this is a JSON list"),
    "coco: no annotations": (coco_with(lambda d: d.pop("annotations")), 'list of "annotations"'),
    "coco: GBK": (COCO.replace("猫", "狗").encode("gbk"), "its encoding cannot be told"),
    "coco: three numbers": (COCO.replace("28.5, ", ""), 'annotation 1: "bbox" is [2, 3, 14]'),
    "coco: NaN": (COCO.replace("28.5", "NaN"), "NaN"),
    "coco: no file name": (COCO.replace("file_name", "url"), 'image 1 has no "file_name"'),
    "coco: a repeated key": (COCO.replace('"width"', '"id"'), 'image 1 has "id" twice'),
    "coco: a repeated id": (
        coco_with(lambda d: d["images"].append(d["images"][0])),
        'coco.json:9: image 2: "id" is 0, like an earlier one',
    ),
    "coco: an unknown image": (COCO.replace('"image_id": 0', '"image_id": 5'), "the image 5, and"),
    "coco: an unknown category": (COCO.replace('"id": 8', '"id": 9'), "the category 8, and none"),
    "coco: too deep": ('{"info":' + "[" * 100000, "values nest more than 64 deep"),
    "coco: too long": (lambda: COCO.replace("cat", "c" * (2 << 20)), "a value is longer than 1"),
    "labels: an unknown class": (
        "\n2 .5 .5 .1 .1",
        "a.txt:2: the class 2 has no name in data.yaml",
    ),
    "labels: a name": ("cat .5 .5 .1 .1", 'a.txt:1: the line starts with "cat"'),
    "labels: pixels": ("0 20 10 8 8", "a.txt:1: 20 is no share of the photo's side"),
    "labels: too few": ("0 .5 .5 .1", "a.txt:1: the class is followed by 3 numbers"),
    "labels: a score": ("0 .5 .5 .1 .1 .9", "a.txt:1: the class is followed by 5 numbers"),
    "labels: NaN": ("0 .5 nan .1 .1", 'a.txt:1: "nan" is not a number'),
    "labels: none at all": ("", "data.yaml has no box to learn from"),
    "yaml: no names": ("train: images", "data.yaml: names must list the classes"),
    "yaml: no photos": ("names: [cat]", "data.yaml must say where the photos are"),
    "yaml: another count": (YAML + "nc: 3", "data.yaml:3: nc is 3, and there are 2 names"),
    "yaml: names as keys": ("train: images\nnames: {cat: 0}", "the key 'cat' must be a class"),
    "yaml: a missing folder": (YAML.replace("images", "x"), "data.yaml:1: there is no folder"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_is_named(keel, files, case):
    text, words = FAULTS[case]
    assert words in messages(keel, write_case(files, case, text), code=2)


def test_all_faults_come_together(keel, files):
    write(files / "list.txt", "images/a.png a.xml\nimages/a.png b.xml\nimages/a.png c.xml\n")
    write(files / "b.xml", "<annotation>")
    write(files / "c.xml", voc_text(with_boxes(*[Box("", 1, 1, 2, 2)] * 30)))
    said = messages(keel, "list.txt", code=2)
    assert "31 problems; the first 20:\nb.xml:1: " in said and "c.xml:24: " in said


def test_a_wrong_size_is_mentioned(keel, files):
    write_formats(files, replace(SHOT, width=80))
    assert "another size than is stated, and its own is used: a.xml\n" in messages(keel, "list.txt")
    assert "is used: coco.json:1 (images/a.png)\n" in messages(keel, "coco.json")


@pytest.mark.parametrize(
    ("data", "place"),
    [("list.txt", "a.xml:6"), ("coco.json", "coco.json:1"), ("data.yaml", "labels/a.txt:3")],
)
def test_bad_boxes_are_dropped_or_clipped(keel, files, data, place):
    write_formats(files, with_boxes(Box("cat", 0, 8, 40, 20)))
    clean = check(keel, data)
    assert "warning" not in messages(keel, data)
    bad = [Box("cat", 5, 5, 5, 9), Box("cat", 9, 9, 5, 5), Box("cat", 41, 2, 50, 9)]
    write_formats(files, with_boxes(Box("cat", -3, 8, 44, 21), *bad))
    assert check(keel, data) == clean
    said = messages(keel, data)
    assert "warning: 3 boxes are empty, inverted or outside their photo, and are dropped" in said
    assert f"warning: 1 box crosses its photo's edge, and is clipped: {place}" in said


def test_a_crowd_is_a_difficult_box(keel, files):
    easy = check(keel, "list.txt")
    write_formats(files, replace(SHOT, boxes=[replace(b, difficult=True) for b in SHOT.boxes]))
    assert check(keel, "coco.json") == check(keel, "list.txt") != easy


def test_two_thousand_boxes_in_a_photo(keel, files):
    boxes = [Box(NAMES[i % 2], i % 37, i % 17, i % 37 + 2, i % 17 + 3) for i in range(2000)]
    write_formats(files, replace(SHOT, boxes=boxes))
    voc, *others = [check(keel, data) for data in FORMATS]
    assert counts(voc) == [("cat", 1000), ("猫", 1000)]
    assert others == [voc, voc]


def test_a_photo_with_no_objects_is_background(keel, files):
    write(files / "b.xml", voc_text(replace(SHOT, boxes=[])))
    write(files / "list.txt", "images/a.png a.xml\n" + "images/a.png b.xml\n" * 4)
    assert check(keel, "list.txt")["train"] == 5
    assert "4 of 5 photos have no box, and count as background" in messages(keel, "list.txt")


def test_keypoints_follow_a_box(keel, files):
    write(files / "data.yaml", YAML + "kpt_shape: [2, 3]")
    write(files / "labels/a.txt", LABELS.replace("\n", " 0 0 0 .9 .9 2\n"))
    assert check(keel, "data.yaml") == check(keel, "list.txt")


def test_a_count_alone_names_the_classes_by_number(keel, files):
    write(files / "data.yaml", "train: images\nnc: 2")
    assert counts(check(keel, "data.yaml")) == [("0", 1), ("1", 1)]


def test_a_map_may_name_as_many_classes_as_lvis_has(keel, files):
    write(
        files / "data.yaml", "train: images\nnames:" + "".join(f"\n {i}: c{i}" for i in range(1203))
    )
    assert len(check(keel, "data.yaml")["classes"]) == 1203


# ---- Classes ----


def test_a_list_of_classes_gives_their_order(keel, files):
    write(files / "label_list", "background\n猫\ncat\n")
    assert counts(check(keel, "list.txt")) == [("猫", 1), ("cat", 1)]


def test_an_unknown_class_and_one_with_no_box_are_named(keel, files):
    write(files / "label_list", "background\nCat\n猫\n")
    said = messages(keel, "list.txt", code=2)
    assert 'a.xml:4: the class "cat" (1 box) is not in label_list; is it "Cat"?' in said
    assert 'label_list: the class "Cat" has no box in list.txt' in said


@pytest.mark.parametrize("data", FORMATS)
def test_explicit_classes_drop_the_others(keel, files, data):
    write_formats(files, replace(SHOT, boxes=SHOT.boxes[:1]), ["cat"])
    alone = check(keel, data)
    write_formats(files, with_boxes(SHOT.boxes[1]))
    write(files / "wanted", "cat\n")
    assert check(keel, data, "--classes", "wanted") == alone
    assert 'dropping 2 boxes of other classes: 2 "猫"' in messages(
        keel, data, "--classes", "wanted"
    )
    write(files / "wanted", "cat\ndog\n")
    assert 'the class "dog" has no box' in messages(keel, data, "--classes", "wanted", code=2)


@pytest.mark.parametrize("data", FORMATS[1:])
def test_a_declared_class_with_no_box_is_kept_with_a_warning(keel, files, data):
    write_formats(files, SHOT, ["猫", "dog", "cat"])
    assert counts(check(keel, data)) == [("猫", 1), ("dog", 0), ("cat", 1)]
    assert 'warning: no training sample has the class "dog"' in messages(keel, data)


def test_a_class_only_in_validation_is_named(keel, files):
    write(files / "b.xml", voc_text(with_boxes(Box("dog", 1, 1, 9, 9))))
    write(files / "more.txt", "images/a.png b.xml\n")
    said = keel.run("check", "--data", "list.txt", "--val", "more.txt", code=2).stderr
    assert 'b.xml:6: the class "dog" (1 box) is not in the training data' in said
