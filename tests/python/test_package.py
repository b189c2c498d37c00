"""keel.train and keel.load give what the command gives, from paths and from arrays."""

import csv
import io
import os
import re
import signal
import sys
import threading

import numpy as np
import pytest
from PIL import Image

import keel
from helpers import Keel, make_images, table_rows, write_idx, write_idx_folder, write_table
from photo_sets import write_photo_job
from region_sets import write_segmentation_job
from shape_sets import write_detection_job


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "table.csv")


def train(recipe=None, **options):
    return keel.train(recipe, **{"steps": 2, "threads": 1, "quiet": True} | options)


def photos_in(folder):
    paths = sorted(folder.rglob("*.png"))[:3]
    return paths, [np.asarray(Image.open(path)) for path in paths]


# ---- train ----


def test_train_mirrors_the_command(keel_command, tmp_path, capsys):
    expected = keel_command.json(
        *"train --model mlp --data table.csv --drop x1,x2 --balance --lr 0.00002".split(),
        *["--epochs", 2, "--set", "hidden=[8, 4]", "--log-every", 1, "--header", "yes"],
    )
    result = keel.train(
        model="mlp",
        data=tmp_path / "table.csv",
        drop=["x1", "x2"],
        balance=True,
        skip_bad=False,
        lr=2e-5,
        epochs=np.int64(2),
        set={"hidden": np.array([8, 4])},
        log_every=1,
        header=True,
        seed=None,
    )
    assert (result.fingerprint, result.metrics) == (expected["fingerprint"], expected["metrics"])
    assert result.run == tmp_path / "runs/2"
    shown = capsys.readouterr()
    assert "step 2" in shown.err and not shown.out
    assert keel_command.run("--version").stdout == f"keel {keel.__version__}\n"


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"epoch": 2}, keel.InputError, "did you mean --epochs"),
        ({"data": "absent.csv"}, keel.InputError, "absent.csv"),
        ({"data": "table.csv\0.txt"}, keel.InputError, "null character"),
        ({"memory": "1M"}, keel.OutOfMemoryError, "--memory"),
        ({"optimizer": "sgd", "lr": 1e30, "steps": 9}, keel.NonFiniteError, "layer"),
        ({"device": "opencl:0"}, keel.DeviceError, "opencl:0 cannot be used"),
    ],
)
def test_failures_are_exceptions(options, kind, message, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    with pytest.raises(kind, match=message):
        train(**{"model": "mlp", "data": "table.csv"} | options)
    assert capsys.readouterr().err == ""


def test_ctrl_c_saves_and_the_run_resumes_to_the_same_bits(tmp_path):
    job = {"model": "mlp", "data": "table.csv", "epochs": 10**6, "set": {"hidden": [4]}}
    script = f"import keel; keel.train(out='run', log_every=1, **{job})"
    with Keel([sys.executable], tmp_path).start("-c", script) as process:
        assert any(line.startswith("step 2") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        log = process.stderr.read()
    assert process.returncode == -signal.SIGINT
    saved = int(log.partition("stopped and saved after step ")[2].split()[0].strip(".,;:"))
    resumed = train(out="run", resume=True, steps=saved + 2)
    assert resumed.fingerprint == train(**job, steps=saved + 2).fingerprint


def test_other_threads_run_meanwhile(tmp_path):
    """The job reads a pipe, so it can end only if this thread gets to write."""
    os.mkfifo("pipe")
    results = []
    thread = threading.Thread(target=lambda: results.append(train(model="mlp", data="pipe")))
    thread.start()
    write_table(tmp_path / "pipe")
    thread.join()
    assert results[0].fingerprint == train(model="mlp", data="table.csv").fingerprint


def test_progress_is_redrawn_on_a_terminal(tmp_path, monkeypatch):
    """The job would go on and on: the first progress ends it."""

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            is_first = "\repoch" in text and "\repoch" not in self.getvalue()
            super().write(text)
            if is_first:
                raise TimeoutError

    monkeypatch.setattr(sys, "stderr", Terminal())
    write_table(tmp_path / "long.csv", rows=5000)
    with pytest.raises(TimeoutError):
        keel.train(model="mlp", data="long.csv", batch=1, epochs=1000, set={"hidden": [999, 999]})
    assert re.search(r"\repoch \d+/1000: \d+%", sys.stderr.getvalue())


# ---- predict ----


@pytest.mark.parametrize("classes", [3, 0], ids=["classify", "regress"])
def test_tables(keel_command, tmp_path, classes):
    header, *rows = table_rows(classes=classes)
    kinds = ["a;b", 'say "c", then', "é\nf"]
    rows = [[str(i), row[-1], kinds[i % 3], *row[:-1]] for i, row in enumerate(rows)]
    rows[1][3] = rows[2][2] = ""
    with (tmp_path / "mixed.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([["id", "label", "kind", *header[:-1]], *rows])
    model = keel.load(train(model="mlp", data="mixed.csv", label="label", drop="id").run)
    assert model.columns == ["kind", *header[:-1]]

    top = {"top": 2} if classes else {}
    expected = keel_command.predict("runs/1", "mixed.csv", *(["--top", 2] if classes else []))
    cells = [[row[2] or None, *(float(cell or "nan") for cell in row[3:])] for row in rows]
    by_name = dict(zip(model.columns, zip(*cells, strict=True), strict=True)) | {"other": 0}
    for inputs in ["mixed.csv", cells, np.array(cells, object), by_name]:
        predictions = model.predict(inputs, **top)
        for got, record in zip(predictions, expected, strict=True):
            if classes:
                assert got.label == record["prediction"]
                assert list(got.probabilities.items()) == [
                    (record["prediction"], record["probability"]),
                    (record["prediction_2"], record["probability_2"]),
                ]
            else:
                assert got.value == record["prediction"]
        is_file = isinstance(inputs, str)
        assert (predictions[1].input, predictions[1].line) == (
            ("mixed.csv", 3) if is_file else (1, None)
        )


def test_bad_rows_raise_unless_they_are_skipped():
    model = keel.load(train(model="mlp", data="table.csv").run)
    rows = np.float32([[1, 2, 3, 4], [1, np.inf, 3, 4], [np.nan] * 4])
    with pytest.raises(keel.InputError, match="1 of 3 inputs are bad; the first is at index 1"):
        model.predict(rows)
    predictions = model.predict(rows, skip_bad=True)
    assert [p.label in model.classes for p in predictions] == [True, False, True]
    assert "inf" in predictions[1].error
    assert model.predict(rows[:0]) == model.predict([]) == []
    for inputs, message in [
        (rows[0], r"takes \[N, 4\], not \[4\]"),
        (rows[:, :3], r"not \[3, 3\]"),
        ({"x1": [1]}, "needs the column 'x2'"),
        ({"x1": [1], "x2": [1], "x3": [1], "x4": [1, 2]}, "one length"),
        ("absent.csv", "absent.csv"),
    ]:
        with pytest.raises(keel.InputError, match=message):
            model.predict(inputs)


def test_idx_images(keel_command, tmp_path):
    model = keel.load(train(model="mlp", data=write_idx_folder(tmp_path / "digits")).run)
    images, _ = make_images(5, seed=7)
    write_idx(tmp_path / "new", images)
    expected = [{r["prediction"]: r["probability"]} for r in keel_command.predict("runs/1", "new")]
    for inputs in [images, images[..., None], np.asfortranarray(images), list(images)]:
        assert [p.probabilities for p in model.predict(inputs)] == expected
    with pytest.raises(keel.InputError, match="must be uint8"):
        model.predict(images / 255)
    with pytest.raises(keel.InputError, match=r"a batch of \[12, 12, 1\], not \[12, 12\]"):
        model.predict(images[0])


def test_photos(keel_command, tmp_path):
    write_photo_job(tmp_path)
    model = keel.load(train("net.yaml").run)
    paths, photos = photos_in(tmp_path / "photos/val")
    expected = [{r["prediction"]: r["probability"]} for r in keel_command.predict("runs/1", *paths)]
    for inputs in [paths, photos, [Image.fromarray(photo).convert("RGBA") for photo in photos]]:
        assert [p.probabilities for p in model.predict(inputs)] == expected
    with pytest.raises(keel.InputError, match=r"pass \[photo\]"):
        model.predict(photos[0])
    with pytest.raises(keel.InputError, match=r"a photo is \[height, width\]"):
        model.predict([photos[0].transpose(2, 0, 1)])


def test_boxes(keel_command, tmp_path):
    write_detection_job(tmp_path)
    model = keel.load(train("net.yaml").run)
    paths, photos = photos_in(tmp_path / "photos/val")
    printed = keel_command.predict("runs/1", *paths, "--threshold", 0.02)
    expected = [[keel.Box(*box.values()) for box in record["boxes"]] for record in printed]
    assert all(expected)
    assert [p.boxes for p in model.predict(photos, threshold=0.02)] == expected


@pytest.mark.parametrize(
    "values",
    [np.uint8([0, 9, 4]), np.uint16([0, 300, 7]), np.uint8([[0, 0, 0], [9, 200, 1], [5, 5, 5]])],
    ids=["levels", "16 bits", "colours"],
)
def test_masks(keel_command, tmp_path, values):
    write_segmentation_job(tmp_path)
    (tmp_path / "photos/labels.txt").unlink()
    for path in (tmp_path / "photos").glob("*-masks/*"):
        Image.fromarray(values[np.asarray(Image.open(path)) % 255]).save(path)
    model = keel.load(train("net.yaml", steps=12, size=16).run)
    paths, photos = photos_in(tmp_path / "photos/val")
    printed = keel_command.predict("runs/1", *paths, "--out", "masks")
    value_of = {str(v) if v.ndim == 0 else "#" + bytes(v).hex(): v for v in values}
    value_of |= {str(v[0]): v for v in values if v.ndim == 1 and len(set(v)) == 1}
    by_class = np.array([value_of[name] for name in model.classes])
    predictions = model.predict(photos)
    assert len(np.unique(predictions[0].mask)) > 1
    for got, record in zip(predictions, printed, strict=True):
        assert np.array_equal(by_class[got.mask], Image.open(record["mask"]))


@pytest.mark.parametrize(
    ("run", "message"),
    [("absent", "cannot read"), (".", "holds no weights"), ("table.csv", "not a weights file")],
)
def test_load_refuses_what_is_no_run(run, message):
    with pytest.raises(keel.InputError, match=message):
        keel.load(run)
