"""report.html says what other commands, and the data itself, say of a run."""

import csv
import json
import os
import re
import subprocess
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from boxed import voc_text
from helpers import make_images, table_rows, write_idx_folder, write_table
from photo_sets import write_photo_job
from region_sets import CLASSES, IGNORED, write_segmentation_job
from reports import confusion_of, read_line, read_metrics, read_page
from shape_sets import write_detection_job

MLP = ["train", "--model", "mlp", "--set", "hidden=[8]", "--data", "train.csv", "--out", "run"]


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return rows


def predictions(keel, *arguments):
    done = keel.run("predict", "run/weights.safetensors", *arguments, "--json")
    return [json.loads(line) for line in done.stdout.splitlines()]


def check_classes(keel, page, data, keys):
    wanted = keel.json("eval", "run/weights.safetensors", "--data", data)["classes"]
    count, *scores = keys
    assert [row[:-1] for row in page["classes"].rows[1:]] == [
        [c["name"], f"{c[count]:,}", *(f"{c[key]:.3f}" for key in scores)] for c in wanted
    ]


def check_page_fits_its_plan(run, page):
    (planned,) = [row[1] for row in page["memory"].rows if row[0] == "report"]
    amount, unit = planned.split()
    room = float(amount) * {"KiB": 2**10, "MiB": 2**20}[unit]
    assert 2 * (run / "report.html").stat().st_size < room


def photo_of(figure):
    return figure.all("figcaption")[0].all("bdi")[-1].text


# ---- Each task ----


def test_classes_in_a_table(keel, run):
    write_table(keel.folder / "train.csv", classes=5)
    rows = write_rows(keel.folder / "val.csv", table_rows(rows=60, classes=5, seed=1))
    result = keel.json(*MLP, "--val", "val.csv", "--epochs", 4)
    page = read_page(run)
    assert page["state"].text == "finished"
    assert result["fingerprint"] in page.text
    check_classes(keel, page, "val.csv", ["samples", "precision", "recall", "f1"])

    answers = predictions(keel, "val.csv", "--top", 5)
    pairs = [(rows[a["line"] - 1][-1], a["prediction"]) for a in answers]
    assert confusion_of(page) == Counter(pairs)
    assert len(set(pairs)) > 5

    def chance_of_truth(answer):
        truth, ranks = rows[answer["line"] - 1][-1], ["", "_2", "_3", "_4", "_5"]
        return {answer[f"prediction{r}"]: answer[f"probability{r}"] for r in ranks}[truth]

    head, *shown = page["worst"].rows
    assert head[4:] == rows[0][:-1]
    for row, answer in zip(shown, sorted(answers, key=chance_of_truth)[:12], strict=True):
        *inputs, truth = rows[answer["line"] - 1]
        assert row[:3] == [str(answer["line"]), truth, answer["prediction"]]
        assert row[3].startswith(f"{answer['probability']:.1%} sure")
        assert list(map(float, row[4:])) == list(map(float, inputs))

    metrics, (loss, accuracy, rate) = read_metrics(run), page.all("svg")
    for chart, name in [(loss, "loss"), (accuracy, "accuracy")]:
        for part in ["train", "val"]:
            epochs, values, unit = read_line(chart, part)
            assert epochs == pytest.approx([1, 2, 3, 4], abs=0.02)
            assert values == pytest.approx([m[f"{part}_{name}"] for m in metrics], abs=unit)
    _, values, unit = read_line(rate, "rate")
    assert values == pytest.approx([m["lr"] for m in metrics], abs=unit)

    planned = keel.run("plan", *MLP[1:-2], "--val", "val.csv", "--epochs", 4).stdout
    assert len(page["memory"].rows) == 11
    for kind, size, _ in page["memory"].rows:
        assert re.search(rf"^{kind} +{size}$", planned, re.MULTILINE)


def test_a_regression(keel, run):
    write_table(keel.folder / "train.csv", classes=0)
    rows = write_rows(keel.folder / "val.csv", table_rows(rows=1001, classes=0, seed=1))
    keel.run(*MLP, "--val", "val.csv", "--epochs", 2)
    page = read_page(run)
    assert not page["classes"] and not page["confusion"]
    assert len(page.all("g", "pairs")[0].all("circle")) == len(rows[1::3])
    answers = predictions(keel, "val.csv")
    answers.sort(key=lambda a: -abs(a["prediction"] - float(rows[a["line"] - 1][-1])))
    for row, answer in zip(page["worst"].rows[1:], answers[:12], strict=True):
        truth = float(rows[answer["line"] - 1][-1])
        assert (int(row[0]), float(row[1])) == (answer["line"], truth)
        assert float(row[2]) == pytest.approx(answer["prediction"], abs=0.1)
        assert row[3].endswith("high" if answer["prediction"] > truth else "low")


def test_idx_images_are_shown_as_they_are(keel, run):
    write_idx_folder(keel.folder / "idx")
    keel.run("train", "--model", "mlp", "--data", "idx", "--epochs", 1, "--out", "run")
    images, labels = make_images(32, seed=1)
    figures = read_page(run).all("figure")
    assert len(figures) == 12
    for figure in figures:
        index = int(re.search(r"image (\d+)", figure.text)[1]) - 1
        assert (figure.all("img")[0].pixels == images[index][..., None]).all()
        assert figure.all("bdi")[0].text == str(labels[index])


def test_photos_are_shown_as_the_network_saw_them(keel, run):
    write_photo_job(keel.folder)
    for index, path in enumerate(sorted((keel.folder / "photos").rglob("*.*"))):
        Image.new("RGB", (50, 40), (index, 200, 7)).save(path.with_name(f"n{index}.png"))
        path.unlink()
    keel.run("train", "net.yaml", "--epochs", 1, "--out", "run")
    figures = read_page(run).all("figure")
    assert figures
    for figure in figures:
        assert (figure.all("img")[0].pixels == (int(photo_of(figure)[1:-4]), 200, 7)).all()


def overlap(a, b):
    common = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return common / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common)


def pair_boxes(shot, found):
    """Each truth and answer that counts, as the manual has it, with None for no object."""
    free, pairs = list(shot.boxes), []
    for any_class in [False, True]:
        for answer in list(found):
            edges = np.array([answer[key] for key in ["xmin", "ymin", "xmax", "ymax"]])
            fits = [
                (overlap(edges, np.array([t.left, t.top, t.right, t.bottom])), index)
                for index, t in enumerate(free)
                if any_class or t.name == answer["class"]
            ]
            if fits and max(fits)[0] >= 0.5:
                pairs.append((free.pop(max(fits)[1]), answer))
                found = [other for other in found if other is not answer]
    pairs += [(truth, None) for truth in free] + [(None, answer) for answer in found]
    return [(t, a) for t, a in pairs if not (t and t.difficult)]


def test_boxes(keel, run):
    shots = {f"{shot.stem}.png": shot for shot in write_detection_job(keel.folder)}
    for index, shot in enumerate(list(shots.values())[:11]):  # wrong labels make sure of mistakes
        shot.boxes = [replace(box, name="disc") for box in shot.boxes[index % 2 :]]
        (keel.folder / f"photos/val/{shot.stem}.xml").write_text(voc_text(shot))
    keel.run("train", "net.yaml", "--epochs", 40, "--set", "val_every=40", "--out", "run")
    page = read_page(run)
    check_classes(keel, page, "photos/val", ["boxes", "recall", "ap"])
    assert (
        (run / "metrics.csv").read_text().startswith("epoch,step,lr,train_loss,val_loss,val_map\n")
    )

    confusion, marks = Counter(), {name: [] for name in shots}
    for record in predictions(keel, *(f"photos/val/{name}" for name in shots)):
        name = record["input"].removeprefix("photos/val/")
        for truth, answer in pair_boxes(shots[name], record["boxes"]):
            pair = (
                truth.name if truth else "no object",
                answer["class"] if answer else "no object",
            )
            confusion[pair] += 1
            if answer:
                marks[name].append(("found" if pair[0] == pair[1] else "false", answer["xmin"]))
            if truth and pair[0] != pair[1]:
                marks[name].append(("missed", truth.left))
    assert confusion_of(page) == confusion
    assert confusion.keys() >= {("disc", "frame"), ("no object", "disc"), ("disc", "disc")}
    assert any(answer == "no object" for _, answer in confusion)

    wrong = {name: sum(verdict != "found" for verdict, _ in marks[name]) for name in shots}
    figures = page.all("figure")
    assert [wrong[photo_of(figure)] for figure in figures] == sorted(wrong.values())[:-7:-1]
    for figure in figures:
        shot = shots[photo_of(figure)]
        height, width, _ = figure.all("img")[0].pixels.shape
        assert height == pytest.approx(width * shot.height / shot.width, abs=1)
        drawn = [
            (box.styles[1], float(re.match(r"left:([\d.]+)", box.attributes["style"])[1]))
            for box in figure.all("i", "box")
        ]
        assert sorted(drawn) == [
            (verdict, pytest.approx(100 * left / shot.width, abs=0.1))
            for verdict, left in sorted(marks[photo_of(figure)])
        ]


def test_masks(keel, run):
    write_segmentation_job(keel.folder)
    keel.run("train", "net.yaml", "--epochs", 12, "--set", "val_every=12", "--out", "run")
    page = read_page(run)
    check_classes(keel, page, "photos/val.txt", ["pixels", "precision", "recall", "iou"])
    check_page_fits_its_plan(run, page)

    keel.run("predict", "run", "photos/val", "--out", "masks")
    confusion, masks, wrong = Counter(), {}, {}
    for path in (keel.folder / "masks").iterdir():
        masks[path.name] = (
            Image.open(keel.folder / "photos/val-masks" / path.name),
            Image.open(path),
        )
        truth, answer = map(np.asarray, masks[path.name])
        truth, answer = truth[truth != IGNORED], answer[truth != IGNORED]
        confusion.update((CLASSES[t], CLASSES[a]) for t, a in zip(truth, answer, strict=True))
        wrong[path.name] = np.mean(truth != answer)
    assert confusion_of(page) == confusion
    assert len(confusion) > 3

    figures, legend = page.all("figure"), page["worst"].all("p", "legend")[0].all("span")
    assert [photo_of(figure) for figure in figures] == sorted(wrong, key=wrong.get)[:-5:-1]
    colours = np.zeros((256, 3))
    for entry in legend[:-1]:
        colours[CLASSES.index(entry.text)] = list(bytes.fromhex(entry.attributes["style"][-6:]))
    for figure in figures:
        for shown, mask in zip(figure.all("img")[1:], masks[photo_of(figure)], strict=True):
            small = mask.resize(shown.pixels.shape[1::-1], Image.Resampling.NEAREST)
            assert np.mean(shown.pixels == colours[np.asarray(small)]) > 0.98


# ---- Extremes ----


def test_a_thousand_classes(keel, run):
    rows = table_rows(rows=2000, classes=1000)
    write_rows(keel.folder / "train.csv", rows)
    keel.run(*MLP, "--val", "train.csv", "--epochs", 1)
    page = read_page(run)
    wanted = keel.json("eval", "run", "--data", "train.csv")
    assert "the 30 weakest of 1,000" in page["classes"].text
    weakest = sorted(wanted["classes"], key=lambda c: c["f1"])[:30]
    assert [row[0] for row in page["classes"].rows[1:]] == [c["name"] for c in weakest]
    cells = {(t, a): n for t, row in wanted["confusion"].items() for a, n in row.items()}
    names = set(page["confusion"].rows[0][1:])
    assert 28 < len(names) <= 30
    assert confusion_of(page) == {pair: n for pair, n in cells.items() if set(pair) <= names}
    assert max(confusion_of(page).values()) == max(cells.values())


def test_thousands_of_epochs(keel, run):
    write_table(keel.folder / "train.csv", rows=20, classes=0)
    keel.run(*MLP, "--epochs", 3000, "--set", "val_every=1000", "--lr", 1e-5, "--threads", 1)
    losses = [row["train_loss"] for row in read_metrics(run)]
    assert len(losses) == 3000
    epochs, values, unit = read_line(read_page(run).all("svg")[0], "train")
    assert 100 < len(values) < 400
    assert (epochs[0], epochs[-1]) == pytest.approx((1, 3000), abs=6)
    assert (values.min(), values.max()) == pytest.approx((min(losses), max(losses)), abs=unit)


def test_one_epoch_without_validation(keel, run):
    write_table(keel.folder / "train.csv")
    keel.run(*MLP, "--val", "none", "--epochs", 1)
    page, (row,) = read_page(run), read_metrics(run)
    assert "no validation data" in page.text
    assert not page["worst"] and not page.all(style="val")
    _, values, unit = read_line(page.all("svg")[0], "train")
    assert values == pytest.approx([row["train_loss"]], abs=unit)
    assert page.all("path", "dots")


def test_names_stay_text_and_the_command_works(keel, keel_path):
    names = [
        "<script>x</script>",
        "a&amp;b",
        "\"q\" 'r'",
        "naïve 猫 שלום",
        "<!-- end of findings -->",
    ]
    names += [f"{i}" + "&" * 110 for i in range(25)]
    rows = [[*names[:20], "label"]]
    rows += [[*(names[(i + j) % 30] for j in range(20)), names[i % 30]] for i in range(90)]
    write_rows(keel.folder / "train.csv", rows)
    out = "<i>it's &\"é" + os.fsdecode(b"\xff")
    options = ["--val", "train.csv", "--header", "yes", "--epochs", 1]
    keel.run(*MLP[:-1], out, *options, errors="replace")
    run = keel.folder / out
    page = read_page(run)
    assert page.all("h1")[0].text == "<i>it's &\"é\\xFF"
    assert {row[0] for row in page["classes"].rows[1:]} == set(names)
    assert set(page["confusion"].rows[0][1:]) == set(names)
    head, *shown = page["worst"].rows
    assert head[4:] == names[:16]
    assert [row[4:] for row in shown] == [rows[int(row[0]) - 1][:16] for row in shown]
    assert page["recipe"].text == (run / "recipe.yaml").read_text()
    check_page_fits_its_plan(run, page)

    assert not page.all("script")
    assert not [e for e in page.all() if e.attributes.keys() & {"href", "src"}]
    assert not re.search(r"url\(|@import", page.all("style")[0].text)
    command = page["again"].all("pre")[0].text.replace("keel", '"$0"', 1)
    subprocess.run(
        ["bash", "-c", command, keel_path], cwd=keel.folder, check=True, capture_output=True
    )
    again = keel.folder / "runs/1/weights.safetensors"
    assert again.read_bytes() == (run / "weights.safetensors").read_bytes()


# ---- While a run lasts, and when it ends badly ----


def test_the_page_is_current_when_an_epoch_is_announced(keel, run):
    write_table(keel.folder / "train.csv")
    with keel.start(
        *MLP, "--epochs", 1000, "--batch", 1, "--log-every", 1, pipesize=4096
    ) as process:
        assert any(line.startswith("epoch 2/") for line in process.stderr)
        page = read_page(run)
        process.terminate()
        process.stderr.read()
    assert page["state"].text == "in progress"
    assert int(re.search(r"Validation after epoch (\d+)", page.text)[1]) >= 2
    page = read_page(run)
    assert page["state"].text == "paused"
    assert "keel train --resume --out run" in page["message"].text


def test_a_fault_is_on_the_page(keel, run):
    write_table(keel.folder / "train.csv")
    message = keel.run(*MLP, "--optimizer", "sgd", "--lr", 1e30, "--batch", 9, code=4).stderr
    page = read_page(run)
    assert page["state"].text == "failed"
    assert "layer" in page["message"].text
    assert page["message"].text in message
