"""train, check, eval and predict on small photos."""

import math
import shutil
from subprocess import PIPE

import numpy as np
import pytest
from PIL import Image, ImageOps

from helpers import Keel, read_safetensors, write_table
from photo_sets import CLASSES, write_photo_job, write_photos


@pytest.fixture(scope="module")
def trained(keel_path, tmp_path_factory):
    """A folder with photos/, net.yaml, their run/, and new/ with photos that the run never saw."""
    folder = tmp_path_factory.mktemp("trained")
    write_photo_job(folder)
    write_photos(folder / "new", 10, seed=2)
    Keel([str(keel_path)], folder).run("train", "net.yaml", "--epochs", 20, "--out", "run")
    return folder


def test_it_learns_and_eval_agrees_with_predict(keel, trained):
    result = keel.json("eval", trained / "run", "--data", trained / "new")
    assert result["samples"] == 30 and result["metrics"]["accuracy"] >= 0.9

    answers = keel.predict(trained / "run", trained / "new", "--top", 3)
    paths = sorted(trained.glob("new/*/*"))
    assert [answer["input"] for answer in answers] == list(map(str, paths))
    confusion, losses = {name: {} for name in CLASSES}, []
    for path, answer in zip(paths, answers, strict=True):
        row = confusion[path.parent.name]
        row[answer["prediction"]] = row.get(answer["prediction"], 0) + 1
        chances = {answer[f"prediction{k}"]: answer[f"probability{k}"] for k in ["", "_2", "_3"]}
        losses.append(-math.log(chances[path.parent.name]))
    assert result["confusion"] == confusion
    assert result["loss"] == pytest.approx(np.mean(losses), rel=1e-4)


def test_eval_repeats_the_validation_of_training(keel, trained, tmp_path):
    run = shutil.copytree(trained / "run", tmp_path / "run")
    summary = keel.run("train", "--resume", "--out", run).stdout
    result = keel.json("eval", run / "weights.safetensors", "--data", trained / "photos/val")
    assert f"validation   loss {result['loss']:#.4g}," in summary


def test_eval_says_which_part_of_a_folder_it_scores(keel, trained):
    def notices(data):
        return keel.run("eval", trained / "run", "--data", trained / data).stderr

    assert f"scoring {trained}/photos/val (--data)" in notices("photos")
    assert "scoring" not in notices("photos/val")


def test_eval_keeps_the_class_map_when_a_class_is_absent(keel, trained, tmp_path):
    shutil.copytree(trained / "new/rows", tmp_path / "some/rows")
    whole = keel.json("eval", trained / "run", "--data", trained / "new")
    part = keel.json("eval", trained / "run", "--data", "some")
    assert part["confusion"] == {"rows": whole["confusion"]["rows"]}


def test_eval_names_a_bad_photo_or_skips_it(keel, trained, tmp_path):
    shutil.copytree(trained / "new", tmp_path / "new")
    (tmp_path / "new/rows/empty.jpg").touch()
    assert "empty.jpg" in keel.run("eval", trained / "run", "--data", "new", code=2).stderr
    assert keel.json("eval", trained / "run", "--data", "new", "--skip-bad")["samples"] == 30


def test_a_prediction_does_not_depend_on_its_neighbours_or_on_bad_files(keel, trained, tmp_path):
    photo = trained / "new/rows/00.jpg"
    (tmp_path / "cut.jpg").write_bytes(photo.read_bytes()[:-200])
    [alone] = keel.predict(trained / "run", photo)
    mixed = keel.predict(trained / "run", "cut.jpg", "gone.png", trained / "new", photo, code=2)
    assert [sorted(record) for record in mixed[:2]] == [["error", "input"]] * 2
    assert len(mixed) == 33 and mixed[-1] == alone and mixed.count(alone) == 2


@pytest.mark.parametrize(
    "form", ["{}\n", "{} rows\r\n", "rows,{}\n", '"{}",rows,3\n', "{} masks/a.png\n", "{}\ta.xml\n"]
)
def test_predict_takes_the_photos_of_a_list(keel, trained, tmp_path, form):
    shutil.copytree(trained / "new/rows", tmp_path / "set/my rows")
    names = ["my rows/02.webp", "my rows/00.jpg", "my rows/02.webp"]
    (tmp_path / "set/list").write_text("photo\n# new ones\n" + "".join(map(form.format, names)))
    photos = [f"set/{name}" for name in names]
    wanted = keel.predict(trained / "run", *photos, photos[1], *photos)
    assert keel.predict(trained / "run", "set/list", photos[1], "set/list") == wanted


@pytest.mark.parametrize(("header", "inputs"), [("yes", ["a.jpg"]), ("no", ["gone", "a.jpg"])])
def test_predict_is_told_whether_a_list_has_a_header(keel, trained, tmp_path, header, inputs):
    shutil.copy(trained / "new/rows/00.jpg", tmp_path / "a.jpg")
    (tmp_path / "list").write_text("file.name\na.jpg\n" if header == "yes" else "gone\na.jpg\n")
    code = 0 if header == "yes" else 2
    records = keel.predict(trained / "run", "list", "--header", header, code=code)
    assert [record["input"] for record in records] == inputs


def test_a_list_may_be_a_pipe_with_a_root(keel, trained):
    with keel.start("predict", trained / "run", "/dev/stdin", "--root", trained, stdin=PIPE) as job:
        lines = job.communicate("./new/rows/00.jpg\n")[0].splitlines()
    assert job.returncode == 0
    assert [line.split(",")[0] for line in lines] == ["input", f"{trained}/new/rows/00.jpg"]


def test_a_bad_line_of_a_list_gets_a_record_and_its_photos_are_safe(keel, trained, tmp_path):
    shutil.copy(trained / "new/rows/00.jpg", tmp_path / "a.jpg")
    (tmp_path / "list").write_bytes(b"gone.jpg\ncaf\xe9.jpg\na.jpg\n")
    (tmp_path / "notes").write_text("no list\n")
    gone, line, good, notes = keel.predict(trained / "run", "list", "notes", code=2)
    assert (gone["input"], notes["input"], good["prediction"]) == ("gone.jpg", "notes", "rows")
    assert "error" in gone and "error" in notes
    assert line["input"] == "list" and line["error"].startswith("line 2: ")
    refusal = keel.run("predict", trained / "run", "list", "--out", "a.jpg", code=2)
    assert "would overwrite" in refusal.stderr


def test_predict_turns_a_photo_as_its_exif_says(keel, trained, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    with Image.open(trained / "new/rows/01.png") as photo:
        photo.save(tmp_path / "tagged.png", exif=exif)
    with Image.open(tmp_path / "tagged.png") as tagged:
        ImageOps.exif_transpose(tagged).save(tmp_path / "turned.png")
    tagged, turned = keel.predict(trained / "run", "tagged.png", "turned.png")
    assert tagged["prediction"] == turned["prediction"] == "columns"
    assert tagged["probability"] == pytest.approx(turned["probability"], abs=0.02)


def test_a_frozen_body_stays_and_its_new_head_learns(keel, trained, tmp_path):
    write_photos(tmp_path / "two/train", 12, classes=["columns", "rows"], seed=3)
    write_photos(tmp_path / "two/val", 10, classes=["columns", "rows"], seed=4)
    (tmp_path / "two/val/rows").rename(tmp_path / "two/val/lines")
    (tmp_path / "two/train/rows").rename(tmp_path / "two/train/lines")
    start = trained / "run/weights.safetensors"
    tuning = ["--weights", start, "--freeze", "body", "--lr", 0.05, "--batch", 8, "--epochs", 8]
    result = keel.json("train", "--data", "two", *tuning, "--out", "tuned")
    assert result["metrics"]["accuracy"] >= 0.9
    before, after = (
        read_safetensors(f)[0] for f in [start, tmp_path / "tuned/weights.safetensors"]
    )
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {"fc1.weight", "fc1.bias"}
    assert keel.json("recipe", "tuned/recipe.yaml")["size"] == 24


def test_weights_bring_the_defaults_for_fine_tuning(keel, trained):
    def recipe(*options):
        return keel.json("recipe", "--model", "resnet18", *options)

    tuning = ["--weights", trained / "run"]
    scratch, tuned, head = recipe(), recipe(*tuning), recipe(*tuning, "--freeze", "body")
    assert (scratch["size"], tuned["size"], recipe(*tuning, "--size", 40)["size"]) == (224, 24, 40)
    assert tuned["epochs"] < scratch["epochs"] and tuned["lr"] < scratch["lr"]
    assert scratch["lr_factors"] == head["lr_factors"] == {}
    assert head["lr"] == pytest.approx(tuned["lr"] * tuned["lr_factors"]["head"])
    assert recipe(*tuning, "--optimizer", "momentum")["lr_factors"] == {}


@pytest.mark.parametrize(
    ("rate", "factors"), [(1e-4, {"head": 30}), (1e-3, {"head": 9}), (0.009, {}), (0.1, {})]
)
def test_a_high_rate_is_not_multiplied_for_the_head(keel, trained, rate, factors):
    tuning = ["recipe", "--model", "resnet18", "--weights", trained / "run", "--lr", rate]
    assert keel.json(*tuning)["lr_factors"] == factors
    assert keel.json(*tuning, "--set", "lr_factors={head: 50}")["lr_factors"] == {"head": 50}


def test_small_groups_get_a_warning_unless_the_norms_are_frozen(keel, trained):
    def warns(*options):
        plan = ["plan", trained / "net.yaml", "--weights", trained / "run", "--batch", 1]
        return "batch norm over fewer than 4" in keel.run(*plan, *options).stderr

    assert warns() and warns("--freeze", "bn1") and not warns("--freeze", "body")


def test_a_start_from_weights_tells_how_photos_are_prepared(keel, trained):
    plan = ["plan", trained / "net.yaml", "--weights", trained / "run"]
    notices = keel.run(*plan, "--size", "48x32", "--set", "scale=2").stderr
    assert "at 48x32 (--size), with mean [0.485, 0.456, 0.406] and scale [2, 2, 2]" in notices


def test_photos_with_no_class_folders_get_advice(keel, trained):
    message = keel.run("check", "--data", trained / "new/rows", code=2).stderr
    assert "a folder for each class" in message and "IDX" not in message


def test_a_refusal_for_memory_suggests_bf16_unless_it_is_in_use(keel, trained):
    tight = ["train", trained / "net.yaml", "--memory", "1M"]
    assert "--size, or --precision bf16\n" in keel.run(*tight, code=3).stderr
    assert "bf16" not in keel.run(*tight, "--precision", "bf16", code=3).stderr


def test_few_photos_from_scratch_get_a_hint(keel, trained):
    step = ["train", trained / "net.yaml", "--steps", 1]
    assert "--weights pretrained" in keel.run(*step).stderr
    assert "--weights pretrained" not in keel.run(*step, "--weights", trained / "run").stderr


@pytest.mark.parametrize(
    "setting", ["size=0", "size=32x", "size=4096", "mean=[0,1]", "scale=0", "crop_area=[1,0.5]"]
)
def test_a_bad_setting_is_named(keel, setting):
    message = keel.run("recipe", "--model", "resnet18", "--set", setting, code=2).stderr
    assert setting.partition("=")[0] in message


def test_a_key_that_cannot_count_gets_a_warning(keel, tmp_path):
    write_table(tmp_path / "t.csv")
    assert "size has no effect" in keel.run("check", "--data", "t.csv", "--size", 64).stderr
    assert "hue has no effect" in keel.run("recipe", "--model", "cnn", "--set", "hue=0.1").stderr


# ---- check ----


def test_check_counts_each_class_and_writes_nothing(keel, trained, tmp_path):
    shutil.copytree(trained / "photos", tmp_path / "photos")
    (tmp_path / "photos/train/rows/00.jpg").unlink()
    result = keel.json("check", "--data", "photos")
    counts = [("checks", 16, 6), ("columns", 16, 6), ("rows", 15, 6)]
    assert [(c["name"], c["train"], c["val"]) for c in result["classes"]] == counts
    assert (result["train"], result["val"]) == (47, 18)
    table = keel.run("check", "--data", "photos").stdout.splitlines()
    assert [line.split() for line in table[1:4]] == [[str(t), str(v), n] for n, t, v in counts]
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]


@pytest.mark.parametrize("verb", ["check", "train"])
def test_all_problems_are_named_before_any_step(keel, trained, tmp_path, verb):
    photos = shutil.copytree(trained / "photos", tmp_path / "photos")
    (photos / "train/rows/empty.jpg").touch()
    (photos / "val/checks/cut.png").write_bytes((photos / "val/checks/01.png").read_bytes()[:-99])
    command = [verb, trained / "net.yaml", "--data", "photos", "--steps", 1]
    message = keel.run(*command, code=2).stderr
    assert "empty.jpg" in message and "cut.png" in message
    assert not (tmp_path / "runs").exists()
    keel.run(*command, "--skip-bad")


def test_check_finds_a_model_that_does_not_fit_the_photos(keel, trained):
    layers = "layers=[conv: {filters: 4, size: 31}]"
    assert "conv1" in keel.run("check", trained / "net.yaml", "--set", layers, code=2).stderr


def draw(keel, *options):
    keel.run("check", *options, "--preview", "sheet.png")
    with Image.open(keel.folder / "sheet.png") as sheet:
        return np.array(sheet.convert("RGB"))


@pytest.mark.parametrize("settings", [[], ["--set", "channel_order=bgr", "--set", "scale=2"]])
def test_the_preview_has_each_photo_in_its_own_colours(keel, tmp_path, settings):
    colours = [(255, 40, 0), (10, 200, 90), (1, 2, 254)]
    for index, colour in enumerate(colours):
        (tmp_path / f"photos/{index}").mkdir(parents=True)
        Image.new("RGB", (50, 70), colour).save(tmp_path / f"photos/{index}/plain.png")
    sheet = draw(keel, "--data", "photos", "--val", "none", "--size", "160x120", *settings)
    assert [(sheet == colour).all(-1).sum() for colour in colours] == [160 * 120] * 3


def test_the_preview_shows_the_augmentation(keel, trained):
    plain = ["--set", "augment=false"]
    assert not np.array_equal(*(draw(keel, trained / "net.yaml", *more) for more in [[], plain]))


def test_a_preview_that_cannot_be_drawn_says_why(keel, trained, tmp_path):
    write_table(tmp_path / "t.csv")
    assert "table" in keel.run("check", "--data", "t.csv", "--preview", "s.png", code=2).stderr
    assert ".png" in keel.run("check", trained / "net.yaml", "--preview", "t.csv", code=2).stderr
