"""`keel predict` and `keel eval`, against NumPy and against each other."""

import csv
import io
import os

import numpy as np
import pytest

from helpers import (
    Keel,
    make_images,
    read_safetensors,
    table_rows,
    write_idx,
    write_idx_folder,
    write_table,
)

RECIPE = "layers: [{dense: 8}, tanh, dense]\nepochs: 3\nlr: 0.02\nval: none\ndata: train.csv\n"
ROWS = 300  # more than two chunks


def train(keel, **table):
    (keel.folder / "net.yaml").write_text(RECIPE)
    write_table(keel.folder / "train.csv", **table)
    keel.run("train", "net.yaml", "--out", "run")
    return keel.folder / "run/weights.safetensors"


@pytest.fixture(scope="module")
def model(keel_path, tmp_path_factory):
    return train(Keel([str(keel_path)], tmp_path_factory.mktemp("model")))


@pytest.fixture(autouse=True)
def table(tmp_path):
    return write_table(tmp_path / "new.csv", rows=ROWS, seed=1)


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path.name


def parse(text):
    return list(csv.DictReader(io.StringIO(text)))


def numpy_outputs(weights, **table):
    """The network's outputs for new.csv, from the tensors and the training rows alone."""
    seen = np.array([row[:-1] for row in table_rows(**table)[1:]], float)
    x = np.array([row[:-1] for row in table_rows(rows=ROWS, seed=1, **table)[1:]], float)
    w, _ = read_safetensors(weights)
    hidden = np.tanh((x - seen.mean(0)) / seen.std(0) @ w["fc1.weight"].T + w["fc1.bias"])
    return hidden @ w["fc2.weight"].T + w["fc2.bias"]


def test_classes_and_scores_match_numpy(keel, model):
    exponentials = np.exp(numpy_outputs(model))
    wanted = exponentials / exponentials.sum(1, keepdims=True)
    records = keel.predict(model, "new.csv", "--top", 5)
    assert [record["line"] for record in records] == list(range(2, ROWS + 2))
    for record, row in zip(records, wanted, strict=True):
        ranks = ["", "_2", "_3"]
        assert [record["prediction" + r] for r in ranks] == [f"class{c}" for c in np.argsort(-row)]
        assert [record["probability" + r] for r in ranks] == pytest.approx(-np.sort(-row), abs=1e-5)

    labels = np.array([int(row[-1][-1]) for row in table_rows(rows=ROWS, seed=1)[1:]])
    scores = keel.json("eval", model, "--data", "new.csv")
    assert scores["samples"] == ROWS
    assert scores["loss"] == pytest.approx(-np.log(wanted[range(ROWS), labels]).mean(), rel=1e-5)
    assert scores["metrics"] == {"accuracy": (wanted.argmax(1) == labels).mean()}


def test_a_regression_matches_numpy_in_the_users_units(keel, table):
    weights = train(keel, classes=0)
    write_table(table, rows=ROWS, seed=1, classes=0)
    seen = np.array([row[-1] for row in table_rows(classes=0)[1:]], float)
    wanted = numpy_outputs(weights, classes=0)[:, 0] * seen.std() + seen.mean()
    records = parse(keel.run("predict", "run", table, "--keep", "label").stdout)
    assert list(records[0]) == ["input", "line", "label", "prediction", "error"]
    got, truth = (np.array([r[key] for r in records], float) for key in ["prediction", "label"])
    assert got == pytest.approx(wanted, abs=1e-3)
    rmse = keel.json("eval", "run", "--data", table)["metrics"]["rmse"]
    assert rmse == pytest.approx(np.sqrt(np.mean((got - truth) ** 2)), rel=1e-5)
    assert "--top" in keel.run("predict", "run", table, "--top", 2, code=2).stderr


def test_images_are_predicted_as_they_are_scored(keel, tmp_path):
    write_idx_folder(tmp_path / "idx", size=8)
    keel.run("train", "--model", "cnn", "--data", "idx", "--steps", 1)
    images, labels = make_images(32, size=8, seed=1)
    write_idx(tmp_path / "images.gz", images)
    answers = np.array([int(r["prediction"]) for r in keel.predict("runs/1", "images.gz")])
    accuracy = keel.json("eval", "runs/1", "--data", "idx")["metrics"]["accuracy"]
    assert accuracy == (answers == labels).mean()


def test_csv_json_a_file_and_a_pipe_agree(keel, model, table):
    text = keel.run("predict", model, "new.csv").stdout
    assert text.startswith("input,line,prediction,probability,error\nnew.csv,2,class")
    as_json = [(r["prediction"], r["probability"]) for r in keel.predict(model, "new.csv")]
    assert [(r["prediction"], float(r["probability"])) for r in parse(text)] == as_json
    assert keel.run("predict", model, "new.csv", "--out", "out.csv").stdout == ""
    assert (keel.folder / "out.csv").read_text() == text
    with keel.start("predict", model, "/dev/stdin", stdin=-1) as process:
        assert process.communicate(table.read_text())[0] == text.replace("new.csv", "/dev/stdin")


def test_the_label_may_be_absent(keel, model, table):
    wanted = keel.run("predict", model, "new.csv").stdout
    write_rows(table, [row[:-1] for row in table_rows(rows=ROWS, seed=1)])
    assert keel.run("predict", model, "new.csv").stdout == wanted


def test_bad_inputs_get_records_and_the_job_goes_on(keel, tmp_path, model):
    good = keel.predict(model, "new.csv")
    rows = table_rows(rows=ROWS, seed=1)
    rows[2][0] = "oops"
    rows[200] = rows[200][:2]
    bad = write_rows(tmp_path / "bad.csv", rows)
    records = keel.predict(model, "absent.csv", bad, "new.csv", code=2)
    errors = {(r["input"], r.get("line")): r["error"] for r in records if "prediction" not in r}
    assert list(errors) == [("absent.csv", None), (bad, 3), (bad, 201)]
    assert "oops" in errors[bad, 3]
    assert records[1 + ROWS :] == good
    assert records[3] == good[2] | {"input": bad}

    message = keel.run("predict", model, bad, "--out", "out.csv", code=2).stderr
    assert f"2 of {ROWS} inputs" in message
    assert len(parse((tmp_path / "out.csv").read_text())) == ROWS


def test_folders_are_searched_in_order(keel, tmp_path, model):
    names = ["B.csv", "a/deep/x.csv", "a/y.csv", "b.csv"]
    for name in [*reversed(names), ".hidden.csv"]:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        write_table(tmp_path / "in" / name, rows=1)
    (tmp_path / "in/a/loop").symlink_to("..")
    keel.run("predict", model, "in", "--out", "in/a/out.csv")
    records = parse((tmp_path / "in/a/out.csv").read_text())
    assert [record["input"] for record in records] == [f"in/{name}" for name in names]
    (tmp_path / "empty").mkdir()
    assert "holds no file" in keel.run("predict", model, "empty", code=2).stdout


def test_csv_in_a_file_named_like_json_gets_a_warning(keel, model, table):
    command = ["predict", model, table, "--out", "out.jsonl"]
    assert "out.jsonl will hold CSV; --json" in keel.run(*command).stderr
    assert "will hold" not in keel.run(*command, "--json").stderr


def test_out_never_destroys_an_input_or_a_link(keel, tmp_path, model, table):
    before = table.read_bytes()
    for source in ["new.csv", "."]:
        assert "overwrite" in keel.run("predict", model, source, "--out", table, code=2).stderr
    assert "overwrite" in keel.run("predict", model.parent, table, "--out", model, code=2).stderr
    assert table.read_bytes() == before
    (tmp_path / "link").symlink_to("target.csv")
    keel.run("predict", model, table, "--out", "link")
    assert (tmp_path / "link").is_symlink()
    assert len(parse((tmp_path / "target.csv").read_text())) == ROWS


def test_users_text_stays_text(keel, tmp_path, model):
    formulas = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", '=HYPERLINK("a","b")']
    harmless = ["-3.5", "+7", 'say "hi", twice', "a;=b", "数据"]
    header, *rows = table_rows(rows=10)
    cells = zip(formulas + harmless, rows, strict=True)
    name = write_rows(
        tmp_path / "=ids.csv", [["id", *header]] + [[cell, *row] for cell, row in cells]
    )
    records = parse(keel.run("predict", model, name, "--keep", "id").stdout)
    assert [record["id"] for record in records] == ["'" + cell for cell in formulas] + harmless
    assert records[0]["input"] == "'=ids.csv"
    kept = [record["keep"]["id"] for record in keel.predict(model, name, "--keep", "id")]
    assert kept == formulas + harmless


def test_a_path_that_is_not_utf8_comes_out_escaped(keel, tmp_path, model):
    """Reading the command's streams fails on any byte that is not UTF-8."""
    name, shown = "é" * 100 + os.fsdecode(b"\xe9.csv"), "é" * 100 + r"\xE9.csv"
    assert f"cannot open {shown}" in keel.run("eval", model, "--data", name, code=2).stderr
    write_table(tmp_path / name, rows=1)
    done = keel.run("predict", model, name)
    assert f"{shown}: 5 columns" in done.stderr
    assert parse(done.stdout)[0]["input"] == shown
    assert keel.predict(model, name)[0]["input"] == shown


def test_a_folder_of_idx_files_gives_its_images(keel, tmp_path):
    write_idx_folder(tmp_path / "idx", train=8, val=4, size=4, suffix=".gz")
    keel.run("train", "--model", "mlp", "--data", "idx", "--steps", 1)
    inputs = [record["input"] for record in keel.predict("runs/1", "idx")]
    val, train = "idx/t10k-images-idx3-ubyte.gz", "idx/train-images-idx3-ubyte.gz"
    assert inputs == [val] * 4 + [train] * 8
    labels = "idx/t10k-labels-idx1-ubyte.gz"
    message = keel.run("predict", "runs/1", labels, code=2).stderr
    assert f"the first is\n{labels} holds labels" in message


@pytest.mark.parametrize("name", ["line", "prediction"])
def test_a_kept_column_hides_no_other(keel, tmp_path, model, name):
    header, row = table_rows(rows=1)
    table = write_rows(tmp_path / "t.csv", [[name, *header], ["mine", *row]])
    (record,) = parse(keel.run("predict", model, table, "--keep", name).stdout)
    (plain,) = parse(keel.run("predict", model, table).stdout)
    assert record == plain | {f"keep.{name}": "mine"}
