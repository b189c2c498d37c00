"""A name is one class, whether its accents are composed (NFC) or apart (NFD), as on macOS."""

import unicodedata

import numpy as np
import pytest

from boxed import Box, Shot, voc_text, write_photos
from helpers import write
from photo_sets import striped_photo

NAMES = ["café", "phở", "йод", "한글", "パンダ"]


def apart(text):
    return unicodedata.normalize("NFD", text)


def classes_of(keel, data, *options):
    return {c["name"]: c["train"] for c in keel.json("check", "--data", data, *options)["classes"]}


def test_every_composite_of_unicode_equals_its_parts(keel, tmp_path):
    letters = [c for c in map(chr, range(0xC0, 0xD7A4)) if apart(c) != c]
    names = [f"<{c}>" for c in letters if unicodedata.normalize("NFC", c) == c]
    assert len(names) > 12000
    rows = [f"{i % 7},{form}\n" for i, name in enumerate(names) for form in (name, apart(name))]
    write(tmp_path / "t.csv", "x,label\n" + "".join(rows))
    assert classes_of(keel, "t.csv", "--val", "none") == dict.fromkeys(names, 2)


def test_accents_may_come_in_any_order(keel, tmp_path):
    """Vietnamese keyboards type the tone after the whole vowel, and NFD has it first."""
    spellings = ["v\u1ec7t", "v\u00ea\u0323t", "ve\u0302\u0323t", "ve\u0323\u0302t"]
    names = [*spellings, "é" * 400, apart("é" * 400)]
    write(tmp_path / "t.csv", "x,label\n" + "".join(f"{i},{n}\n" for i, n in enumerate(names)))
    assert classes_of(keel, "t.csv", "--val", "none") == {spellings[0]: 4, "é" * 400: 2}


@pytest.mark.parametrize("listed", [False, True])
def test_folders_from_two_systems_agree(keel, tmp_path, listed):
    random = np.random.RandomState(0)
    for folder in [f"train/{apart(name)}" for name in NAMES] + [f"val/{name}" for name in NAMES]:
        (tmp_path / folder).mkdir(parents=True)
        striped_photo("rows", random).save(tmp_path / folder / "a.png")
    write(tmp_path / "names", "\n".join([NAMES[0], *map(apart, NAMES[1:])]))
    options = ["--classes", "names"] if listed else []
    assert classes_of(keel, ".", *options) == dict.fromkeys(NAMES, 1)


def test_boxes_from_two_systems_agree(keel, tmp_path):
    shot = Shot("a", 20, 20, [Box(name, 1, 1, 9, 9) for name in [*NAMES, *map(apart, NAMES)]])
    write_photos(tmp_path, [shot])
    write(tmp_path / "a.xml", voc_text(shot))
    write(tmp_path / "list.txt", "a.png a.xml\n")
    assert classes_of(keel, "list.txt", "--val", "none") == dict.fromkeys(NAMES, 2)
