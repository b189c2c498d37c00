"""`keel train` and `keel plan`: learning, batches, the run's folder, memory and faults."""

import os
import re
import shlex
import subprocess

import numpy as np
import pytest

from helpers import read_safetensors, table_rows, write_idx_folder, write_table

MLP = ["--model", "mlp", "--set", "hidden=[16]", "--data", "train.csv"]
NORMED = "layers: [{dense: 8}, batch_norm, relu, dense]\n"


@pytest.fixture(autouse=True)
def tables(tmp_path):
    write_table(tmp_path / "train.csv", rows=120)
    write_table(tmp_path / "val.csv", rows=47, seed=1)


def write_rows(path, rows):
    path.write_text("".join(",".join(row) + "\n" for row in rows))


def assert_all_finite(folder):
    files = list(folder.glob("*.safetensors"))
    assert folder / "weights.safetensors" in files
    for file in files:
        assert all(np.isfinite(array).all() for array in read_safetensors(file)[0].values()), file


def test_a_table_is_classified(keel):
    result = keel.json("train", *MLP, "--val", "val.csv", "--batch", 16, "--lr", 0.02)
    assert list(result) == [
        *["steps", "loss", "metrics", "best_metrics", "fingerprint", "batches_fingerprint"],
        *["samples_per_second", "planned_bytes", "peak_bytes", "reproducible", "run"],
    ]
    assert result["best_metrics"]["accuracy"] >= result["metrics"]["accuracy"] >= 0.95
    assert result["loss"] < 0.1
    assert result["samples_per_second"] > 0


def test_a_regression_is_learned_in_the_users_units(keel, tmp_path):
    write_table(tmp_path / "train.csv", rows=200, classes=0)
    spread = np.std([float(row[-1]) for row in table_rows(rows=200, classes=0)[1:]])
    result = keel.json("train", *MLP, "--batch", 16, "--lr", 0.05, "--epochs", 40)
    assert 0.05 < result["metrics"]["rmse"] < spread / 10


def test_images_are_classified(keel, tmp_path):
    write_idx_folder(tmp_path / "idx", size=8)
    result = keel.json("train", "--model", "cnn", "--data", "idx", "--batch", 8, "--epochs", 3)
    assert result["metrics"]["accuracy"] >= 0.95


@pytest.mark.parametrize(("batch", "steps"), [(1, 120), (7, 18), (119, 2), (120, 1), (1000, 1)])
def test_an_epoch_counts_each_sample_once(keel, batch, steps):
    """At a rate too small to move a weight, an epoch's loss is that of the whole file."""
    options = ["--val", "train.csv", "--optimizer", "sgd", "--lr", "1e-30", "--group", 50]
    result = keel.json("train", *MLP, *options, "--batch", batch, "--epochs", 1)
    whole = keel.json("eval", "runs/1", "--data", "train.csv")
    assert result["steps"] == steps
    assert result["loss"] == pytest.approx(whole["loss"], rel=1e-5)
    assert result["metrics"] == whole["metrics"]
    assert whole["samples"] == 120


def test_each_epoch_and_each_seed_has_its_own_order(keel):
    options = ["--val", "none", "--optimizer", "sgd", "--lr", "1e-30", "--batch", 1, "--epochs", 2]

    def losses(*more):
        log = keel.run("train", *MLP, *options, "--log-every", 1, *more).stderr
        return re.findall(r"^step \d+: loss (\S+),", log, re.MULTILINE)

    both = losses()
    other_seed = losses("--weights", "runs/1", "--seed", 7)[:120]
    first, second = both[:120], both[120:]
    assert len(second) == 120
    assert first != second
    assert first != other_seed
    assert sorted(first) == sorted(second) == sorted(other_seed)


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--batch", 119], "last batch has a group of 1"), (["--group", 3], "every batch")],
)
def test_batch_norm_over_few_samples_trains_with_a_warning(keel, tmp_path, options, words):
    (tmp_path / "net.yaml").write_text(NORMED)
    command = ["train", "net.yaml", "--data", "train.csv", "--val", "val.csv", "--epochs", 2]
    assert words in keel.run(*command, *options).stderr
    assert_all_finite(tmp_path / "runs/1")
    assert "batch norm" not in keel.run(*command, "--batch", 116).stderr


def write_lopsided(path):
    """Nine in ten rows are "common", and the feature says nothing."""
    write_rows(
        path, [["x", "y"]] + [[str(i // 10), "common" if i % 10 else "rare"] for i in range(100)]
    )


def test_a_run_no_better_than_the_majority_is_warned_of(keel, tmp_path):
    options = ["--val", "train.csv", "--lr", 0.05, "--epochs", 10]
    assert "majority" not in keel.run("train", *MLP, *options).stderr
    write_lopsided(tmp_path / "train.csv")
    assert 'answering "common" gives 0.9000' in keel.run("train", *MLP, *options).stderr


def test_balance_gives_each_class_an_equal_say(keel, tmp_path):
    write_lopsided(tmp_path / "train.csv")
    options = [*MLP, "--val", "none", "--lr", 0.05, "--epochs", 40]
    entropy = -0.9 * np.log(0.9) - 0.1 * np.log(0.1)
    assert keel.json("train", *options)["loss"] == pytest.approx(entropy, abs=0.01)
    assert keel.json("train", *options, "--balance")["loss"] == pytest.approx(np.log(2), abs=0.01)


def test_the_folder_holds_the_run(keel, tmp_path):
    output = keel.run("train", *MLP, "--epochs", 5, "--save-every", 2)
    folder = tmp_path / "runs/1"
    assert {file.name for file in folder.iterdir()} == {
        *["recipe.yaml", "log.txt", "weights.safetensors", "best.safetensors"],
        *["report.html", "metrics.csv", "events.out.tfevents.keel"],
        *["epoch-2.safetensors", "epoch-4.safetensors"],
        *["checkpoint-4.safetensors", "checkpoint-5.safetensors"],
    }
    line = r"^epoch 5/5: train loss \S+, accuracy \S+; val loss \S+, accuracy \S+"
    assert re.search(line, output.stderr, re.MULTILINE)
    assert re.search(line, (folder / "log.txt").read_text(), re.MULTILINE)
    assert "runs/1" in output.stdout

    keel.run("train", folder / "recipe.yaml", "--threads", 1)
    again = tmp_path / "runs/2/weights.safetensors"
    assert again.read_bytes() == (folder / "weights.safetensors").read_bytes()


def test_best_weights_are_those_of_the_best_epoch(keel, tmp_path):
    """Validation with its labels rotated gets worse as training gets better."""
    header, *rows = table_rows(rows=47, seed=1)
    write_rows(
        tmp_path / "val.csv",
        [header] + [[*r[:-1], f"class{(int(r[-1][-1]) + 1) % 3}"] for r in rows],
    )
    result = keel.json(
        "train", *MLP, "--val", "val.csv", "--epochs", 4, "--save-every", 1, "--lr", 0.02
    )
    epochs = [f"runs/1/epoch-{epoch}.safetensors" for epoch in range(1, 5)]
    scores = {file: keel.json("eval", file, "--data", "val.csv") for file in epochs}
    best = max(
        epochs, key=lambda file: (scores[file]["metrics"]["accuracy"], -scores[file]["loss"])
    )
    assert best != epochs[-1]
    assert (tmp_path / best).read_bytes() == (tmp_path / "runs/1/best.safetensors").read_bytes()
    assert result["best_metrics"] == scores[best]["metrics"]
    assert result["metrics"] == scores[epochs[-1]]["metrics"]
    assert keel.json("eval", "runs/1", "--data", "val.csv") == scores[best]


def test_without_validation_there_are_no_best_weights(keel, tmp_path):
    result = keel.json("train", *MLP, "--val", "none", "--epochs", 1)
    assert result["metrics"] == result["best_metrics"] == {}
    assert not (tmp_path / "runs/1/best.safetensors").exists()


def test_an_existing_run_is_refused_and_left_alone(keel, tmp_path):
    keel.run("train", *MLP, "--epochs", 1, "--out", "run")
    before = {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    assert "run already holds a run" in keel.run("train", *MLP, "--out", "run", code=2).stderr
    assert {file: file.read_bytes() for file in (tmp_path / "run").iterdir()} == before


def test_a_refused_command_makes_no_folder(keel, tmp_path):
    keel.run("train", *MLP, "--label", "absent", code=2)
    keel.run("train", *MLP, "--memory", "1M", code=3)
    keel.run("plan", *MLP)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--batch", 16], r"step 2: layer fc\d .* forward pass\ninput: train.csv, lines? \d+"),
        (["--batch", 120, "--val", "none"], r"step 2: layer fc\d"),
        (["--batch", 120], r"validation after step 1: .*layer fc\d.*\ninput: train.csv, line \d+"),
    ],
)
def test_an_absurd_rate_stops_the_run_and_the_advice_works(keel, tmp_path, options, words):
    absurd = ["--optimizer", "sgd", "--lr", "1e30", "--epochs", 5, "--out", "it's a run"]
    message = keel.run("train", *MLP, *absurd, *options, code=4).stderr
    assert re.search(words, message)
    assert_all_finite(tmp_path / "it's a run")
    program, *advice = shlex.split(message.splitlines()[-1])
    assert program == "keel"
    assert keel.json(*advice)["loss"] < 2


def test_a_late_fault_goes_on_from_before_the_divergence(keel, tmp_path):
    """The rate jumps at step 18, so that step's checkpoint is finite and ruined."""
    (tmp_path / "jump.yaml").write_text(
        "schedule: piecewise\nmilestones: [2.8]\nmilestone_factors: [1e6]\nlr: 1\n\n"
    )
    options = ["--optimizer", "sgd", "--batch", 20, "--val", "none"]
    message = keel.run("train", "jump.yaml", *MLP, *options, code=4).stderr
    assert (tmp_path / "runs/1/checkpoint-18.safetensors").exists()
    assert "--weights runs/1/checkpoint-12.safetensors --lr 0.01" in message
    assert_all_finite(tmp_path / "runs/1")


@pytest.mark.parametrize("out", ["it's é", os.fsdecode(b"it's \\n \xe9a")], ids=["utf8", "latin1"])
def test_a_shell_reads_the_paths_of_an_advised_command(keel, out):
    options = [*MLP, "--optimizer", "sgd", "--lr", "1e30"]
    advised = keel.run("train", *options, "--out", out, code=4).stderr.splitlines()[-1]
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {advised}"]).split(b"\0")
    assert os.fsdecode(words[2]) == f"{out}/recipe.yaml"


@pytest.mark.parametrize(
    ("hidden", "words"),
    [
        ("[40000,40000,40000]", f"trains {5 * 40000 + 2 * 40001 * 40000 + 40001 * 3} parameters"),
        ("[60000,60000]", "layer fc2 has 3600000000 weights"),
    ],
)
def test_a_model_beyond_the_limit_does_not_fit(keel, hidden, words):
    message = keel.run("plan", *MLP, "--set", f"hidden={hidden}", code=3).stderr
    assert words in message
    assert "at most 2^31 - 1" in message


def test_data_that_no_recipe_can_name_leaves_no_folder(keel, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    table = write_table(folder / "train.csv")
    assert r"caf\xE9/train.csv is not UTF-8" in keel.run("train", *MLP, cwd=folder, code=2).stderr
    assert list(folder.iterdir()) == [table]
    (tmp_path / "link.csv").symlink_to(table)
    keel.run("train", *MLP, "--data", "link.csv", "--steps", 1)


def test_the_steps_of_an_epoch_are_announced(keel):
    write_table(keel.folder / "rows.csv", rows=8)
    command = ["train", "--model", "mlp", "--data", "rows.csv", "--val", "none", "--steps", 1]
    assert "(1 step each)" in keel.run(*command, "--batch", 8).stderr
    assert "(2 steps each)" in keel.run(*command, "--batch", 7).stderr
