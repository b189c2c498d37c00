"""Photos as users bring them train as their clean twins do, or are refused with their names."""

import fcntl
import gzip
import json
import os
import shutil
import signal

import numpy as np
import pytest
from PIL import Image

from helpers import write
from pictures import encode, scene, turned

CLASSES = ["cat", "sea lion", "猫 é"]
PHOTOS = [(f"images/{name}/my {i}.png", c) for c, name in enumerate(CLASSES) for i in range(3)]
TRAIN = "train --model cnn --size 12 --batch 4 --group 2 --epochs 1 --device cpu".split()


def pixels_of(index):
    return scene(16 + index, 14)


def lines(form, photos=PHOTOS):
    return "".join(form.format(path=p, index=c, name=CLASSES[c]) + "\n" for p, c in photos)


@pytest.fixture(autouse=True)
def album(tmp_path):
    for index, (path, _) in enumerate(PHOTOS):
        write(tmp_path / path, encode(pixels_of(index)))
    return tmp_path


def check(keel, data, *options):
    return keel.json("check", "--data", data, "--val", "none", *options)


def refusal(keel, data, *options):
    return keel.run("check", "--data", data, *options, code=2).stderr


def counts(result, split="train"):
    return {c["name"]: c[split] for c in result["classes"]}


# ---- Lists ----

PLAIN = lines("{path} {name}")
SPELLINGS = {
    "blanks": PLAIN,
    "tabs": lines("{path}\t{name}"),
    "commas": lines("{path}, {name}"),
    "semicolons": lines("{path};{name};"),
    "quotes and a header": "file,label\n" + lines('"{path}","{name}"'),
    "labels first": "label,file\n" + lines("{name},{path}"),
    "labels first, and tabs": lines("{name}\t{path}"),
    "a title": "sep=,\nMy pets\nfile,label\n" + lines("{path},{name}"),
    "backslashes": lines(".\\{path} {name}").replace("/", "\\"),
    "untidy": "# made by hand\n\n" + lines("  {path}   {name} \t\n").rstrip("\n"),
    "Windows": ("\ufeff" + PLAIN.replace("\n", "\r\n")),
    "UTF-16": PLAIN.encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_list_is_the_same_data_as_its_folders(keel, album, spelling):
    result = check(keel, write(album / "list.txt", SPELLINGS[spelling]))
    assert counts(result) == dict.fromkeys(CLASSES, 3)
    assert result == check(keel, "images")


def test_paths_start_at_the_list_or_the_root_or_are_absolute(keel, album):
    wanted = check(keel, "images")
    assert check(keel, write(album / "lists/up.txt", lines("../{path} {name}"))) == wanted
    assert (
        check(keel, write(album / "lists/all.txt", lines(f"{album}/{{path}} {{name}}"))) == wanted
    )
    away = write(album / "lists/away.txt", PLAIN)
    assert check(keel, away, "--root", album) == wanted
    assert "--root says where its paths start" in refusal(keel, away)


@pytest.mark.parametrize("names", ["labels.txt", "label_list"])
def test_numbers_are_positions_in_the_names_beside_the_list(keel, album, names):
    write(album / names, "\n".join(CLASSES))
    assert check(keel, write(album / "a.txt", lines("{path} {index}"))) == check(keel, "images")


@pytest.mark.parametrize("training", ["images", "a.txt"])
def test_a_list_to_validate_on_counts_along_its_own_names(keel, album, training):
    write(album / "labels.txt", "\n".join(CLASSES))
    write(album / "a.txt", lines("{path} {index}"))
    wanted = check(keel, training, "--val", write(album / "named.txt", PLAIN))
    write(album / "other/labels.txt", "\n".join([*CLASSES[::-1], "unused"]))
    backwards = "".join(f"../{path} {2 - index}\n" for path, index in PHOTOS)
    assert check(keel, training, "--val", write(album / "other/b.txt", backwards)) == wanted

    write(album / "other/b.txt", backwards + f"../{PHOTOS[0][0]} 3\n")
    assert 'class "unused" is not in the training' in refusal(
        keel, training, "--val", "other/b.txt"
    )


def test_names_beside_a_list_yield_to_those_that_the_model_was_given(keel, album):
    write(album / "labels.txt", "\n".join(CLASSES))
    write(album / "a.txt", lines("{path} {index}"))
    renamed = ["--classes", write(album / "renamed", "x\ny\nz")]
    run = keel.json(
        "train", "--model", "mlp", "--data", "a.txt", "--val", "a.txt", *renamed, "--steps", 1
    )
    result = keel.run("eval", run["run"], "--data", "a.txt", "--json")
    assert "labels.txt is not used" in result.stderr
    scored = json.loads(result.stdout)
    assert scored["metrics"] == run["metrics"]
    assert [(c["name"], c["samples"]) for c in scored["classes"]] == [("x", 3), ("y", 3), ("z", 3)]


def test_all_problems_of_a_list_come_together(keel, album):
    write(album / "labels.txt", "\n".join(CLASSES))
    write(album / "empty.jpg", b"")
    photo = PHOTOS[0][0]
    faults = ["gone.jpg 0", f"{photo} 7", photo, "empty.jpg 1", f"{photo} 1 2"]
    write(album / "a.txt", lines("{path} {index}") + "\n".join(faults))
    message = refusal(keel, "a.txt")
    assert "5 problems" in message
    assert "a.txt:10: gone.jpg: No such file" in message
    assert 'a.txt:11: the label "7" is not one of the 3 classes' in message
    assert "a.txt:12: the line has no label" in message
    assert "a.txt:13: empty.jpg: the file is empty" in message
    assert "a.txt:14: the line has more than a path and a label" in message


def test_an_empty_list_is_named(keel, album):
    write(album / "none.txt", "\n\n")
    assert "none.txt" in refusal(keel, "none.txt")
    assert "none.txt lists no photos" in refusal(keel, "images", "--val", "none.txt")


def test_a_table_with_a_column_of_file_names_stays_a_table(keel, album):
    rows = "".join(f"{i}.jpg,{i * 0.5},{'ab'[i % 2]}\n" for i in range(40))
    assert counts(check(keel, write(album / "t.csv", "file,x,y\n" + rows))) == {"a": 20, "b": 20}
    write(album / "wide.csv", 2 * lines("{path},{index},{name}"))
    assert "wide.csv is taken for a table" in keel.run("check", "--data", "wide.csv").stderr


# ---- Folders ----


def test_strays_and_depth_change_nothing(keel, album):
    wanted = check(keel, "images")
    cats = album / "images/cat"
    for name in ("Thumbs.db", "._my 0.png", "../README", "../.git/a.png", "../__MACOSX/a.png"):
        write(cats / name, "no picture")
    (cats / "my 0.png").rename(cats / "my 0.JPG")
    (cats / "my 1.png").rename(cats / "my 1")
    (cats / "my 2.png").rename(write(cats / "older/my 2.jpeg", b""))
    (cats / "loop").symlink_to(cats)
    assert check(keel, "images") == wanted
    assert "ignoring 2 stray files" in keel.run("check", "--data", "images").stderr


def test_too_few_or_empty_classes_are_named(keel, album):
    write(album / "images/dog/notes.txt", "to do")
    assert 'the class "dog" is empty' in refusal(keel, "images")
    shutil.copytree(album / "images/cat", album / "one/cat")
    assert "two classes are needed" in refusal(keel, "one")
    assert "nothing that labels them" in refusal(keel, "one/cat")


def test_validation_shares_the_class_map_and_should_not_share_photos(keel, album):
    shutil.copytree(album / "images", album / "set/train")
    write(album / "set/valid" / CLASSES[2] / "new.png", encode(scene()))
    write(album / "set/valid" / CLASSES[2] / "copy.bmp", encode(pixels_of(8), "BMP"))
    done = keel.run("check", "--data", "set", "--json")
    assert counts(json.loads(done.stdout), "val") == dict(zip(CLASSES, [0, 0, 2], strict=True))
    assert "1 of the 2 validation photos is also in the training data" in done.stderr
    assert "copy.bmp" in done.stderr
    write(album / "set/valid/dog/a.png", encode(scene(9, 9)))
    assert 'the class "dog" is not in the training data' in refusal(keel, "set")


def test_a_folder_brings_its_lists_and_a_list_comes_alone(keel, album):
    write(album / "train.txt", lines("{path} {name}", PHOTOS[1:]))
    write(album / "val.txt", lines("{path} {name}", PHOTOS[:1]))
    assert counts(keel.json("check", "--data", "."), "val")["cat"] == 1
    alone = keel.json("check", "--data", "train.txt")
    assert alone["train"] + alone["val"] == len(PHOTOS) - 1


def test_copies_of_a_photo_stay_on_one_side_of_the_split(keel, album):
    for index, (path, _) in enumerate(PHOTOS):
        for kind in ("BMP", "PNG", "WEBP"):
            write(album / f"{path}.{kind}", encode(pixels_of(index), kind, lossless=True))
    result = keel.json("check", "--data", "images", "--val", 0.3)
    assert counts(result, "val") == dict.fromkeys(CLASSES, 4)


# ---- Images ----


def test_other_encodings_train_to_the_same_weights(keel, album):
    clean = keel.json(*TRAIN, "--data", "images", "--val", 0.3, "--out", "clean")
    twins = [
        encode(pixels_of(0), "BMP"),
        encode(pixels_of(1), "WEBP", lossless=True),
        encode(pixels_of(2), mode="RGBA"),
        encode(pixels_of(3)) + b"bytes after the end",
        encode(np.rot90(pixels_of(4)), exif=turned(6)),
    ]
    for (path, _), twin in zip(PHOTOS, twins, strict=False):
        write(album / path, twin)
    twin = keel.json(*TRAIN, "--data", "images", "--val", 0.3, "--out", "twin", "--threads", 3)
    assert twin["fingerprint"] == clean["fingerprint"]


def test_an_edit_at_the_edge_changes_the_fingerprint(keel, album):
    wide = scene(900, 230)
    write(album / "images/cat/wide.png", encode(wide))
    before = check(keel, "images")["data_fingerprint"]
    wide[:8, :8] ^= 128
    write(album / "images/cat/wide.png", encode(wide))
    assert check(keel, "images")["data_fingerprint"] != before


def test_bad_files_are_named_or_skipped(keel, album):
    wanted = check(keel, "images")
    bad = {
        "cut.jpg: the JPEG is truncated": encode(scene(), "JPEG")[:-200],
        "empty.png: the file is empty": b"",
        "moving.jpg: this is a GIF": encode(scene(), "GIF"),
        "lost.jpg: this is an HTML page": b"<html>404</html>",
    }
    for problem, data in bad.items():
        write(album / "images/cat" / problem.split(":")[0], data)
    os.mkfifo(album / "images/cat/pipe.jpg")
    done = keel.run("check", "--data", "images", "--val", "none", "--skip-bad", "--json")
    assert json.loads(done.stdout) == wanted
    refused = keel.run(*TRAIN, "--data", "images", "--out", "run", code=2).stderr
    for problem in [*bad, "pipe.jpg: this is a pipe"]:
        assert problem in refused and f"skipping images/cat/{problem}" in done.stderr
    assert "--skip-bad" in refused and not (album / "run/weights.safetensors").exists()


def test_many_problems_are_counted(keel, album):
    for i in range(25):
        write(album / f"images/cat/{i:02}.jpg", b"")
    message = refusal(keel, "images")
    assert "25 problems; the first 20" in message and message.count("is empty") == 20


def test_50_megapixels_are_decoded_one_at_a_time_and_within_the_plan(keel, keel_path, album):
    if b"__asan_init" in keel_path.read_bytes():
        pytest.skip("the sanitizers take memory of their own")
    width, height = 8660, 5774
    Image.new("1", (width, height)).save(album / "images/cat/huge0.png")
    shutil.copy(album / "images/cat/huge0.png", album / "images/cat/huge1.png")
    result = keel.json(*TRAIN, "--data", "images", "--val", "none", "--threads", 4)
    assert 3 * width * height < result["peak_bytes"] <= result["planned_bytes"] < 6 * width * height


def test_a_read_that_stalls_is_named_and_can_be_interrupted(keel, album):
    """While a file is leased, opening it blocks, as it does on a dead mount."""
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with (album / PHOTOS[4][0]).open("r+b") as leased:
        try:
            fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError:
            pytest.skip("this file system has no leases")
        with keel.start("check", "--data", "images") as process:
            assert any(f"reading {PHOTOS[4][0]} has stalled" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert f"stopped while reading {PHOTOS[4][0]}" in process.stderr.read()
    signal.signal(signal.SIGIO, before)


def test_the_sample_formats_are_read_and_the_corrupt_ones_named(keel, keel_data):
    formats = keel_data / "formats"
    corrupt = list(formats.glob("pngsuite/x*.png"))
    message = refusal(keel, formats)
    assert "14 problems" in message and all(f"{path}: " in message for path in corrupt)
    assert counts(check(keel, formats, "--skip-bad")) == {
        "exif-orientation": 8,
        "jpeg": 5,
        "pngsuite": 161,
    }


# ---- Prediction ----


def test_prediction_walks_in_order_and_goes_on_after_bad_files(keel, album):
    keel.run(*TRAIN, "--data", "images", "--val", "none", "--out", "run")
    write(album / "in/a.png", encode(pixels_of(4)))
    write(album / "in/b.jpg", b"")
    write(album / "in/c/turned", encode(np.rot90(pixels_of(4)), exif=turned(6)))
    write(album / "in/c/notes.txt", "no picture")
    (album / "bare").mkdir()
    inputs = ["in", "gone.png", "bare", "images", "images"]
    records = keel.predict("run", *inputs, code=2)
    paths = [record.pop("input") for record in records]
    assert paths[:5] == ["in/a.png", "in/b.jpg", "in/c/turned", "gone.png", "bare"]
    assert paths[5:] == 2 * [path for path, _ in PHOTOS]
    assert [i for i, record in enumerate(records) if record.get("error")] == [1, 3, 4]
    assert records[0] == records[2] == records[5 + 4] != records[5]
