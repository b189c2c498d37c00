"""Recipes as files: their encodings, their paths, and that they reproduce a run."""

import gzip
import json
import re

import numpy as np
import pytest

from helpers import ROOT, write_idx_folder, write_safetensors, write_table

RECIPE = "model: mlp\nlabel: größe 中文\nlr: 1e-3\nhidden:\n  - 8\n"
MANUAL = (ROOT / "docs" / "recipes.md").read_text()


@pytest.mark.parametrize(
    "content",
    [
        RECIPE.replace("\n", "\r\n").encode("utf-8-sig"),
        RECIPE.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + RECIPE).encode("utf-16-be"),
        RECIPE.replace("\n", " \t\n\t\n").encode(),
        RECIPE.rstrip().encode(),
        gzip.compress(RECIPE.encode()),
    ],
    ids=["bom-crlf", "utf-16-le", "utf-16-be", "blanks", "no-final-newline", "gzip"],
)
def test_ordinary_files_read_alike(keel, tmp_path, content):
    (tmp_path / "r.yaml").write_bytes(content)
    recipe = keel.json("recipe", "r.yaml", env={"LC_ALL": "de_DE.UTF-8"})
    assert (recipe["label"], recipe["lr"], recipe["hidden"]) == ("größe 中文", 0.001, [8])


@pytest.mark.parametrize(
    "content",
    [b'"a";"b"\n1;2\n', b"1,2\n" * 300_000, b"\0\0\x08\x03", None],
    ids=["not-yaml", "large", "binary", "folder"],
)
def test_data_in_the_place_of_a_recipe_gets_advice(keel, tmp_path, content):
    for name, is_advised in [("data", True), ("r.yaml", False)]:
        (tmp_path / name).write_bytes(content) if content else (tmp_path / name).mkdir()
        assert ("give it with --data" in keel.run("train", name, code=2).stderr) == is_advised


def test_an_unknown_encoding_is_named(keel, tmp_path):
    (tmp_path / "r.yaml").write_bytes("model: mlp\nlabel: größe\n".encode("latin-1"))
    assert re.search(r"r\.yaml\D+2.*UTF-8", keel.run("recipe", "r.yaml", code=2).stderr)


@pytest.mark.parametrize("model", ["mlp", "cnn"])
def test_the_printed_recipe_is_a_recipe(keel, tmp_path, model):
    printed = keel.run("recipe", "--model", model).stdout
    (tmp_path / "r.yaml").write_text(printed)
    again = keel.run("recipe", "r.yaml")
    assert (again.stdout, again.stderr) == (printed, "")
    assert all("# " in line for line in printed.splitlines() if line)


def test_the_manual_has_every_key_and_its_examples_are_recipes(keel, tmp_path):
    assert [key for key in keel.json("recipe", "--model", "mlp") if f"`{key}`" not in MANUAL] == []
    examples = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
    assert examples
    (tmp_path / "runs/1").mkdir(parents=True)
    write_safetensors(tmp_path / "runs/1/weights.safetensors", {"w": np.zeros(1)})
    for example in examples:
        (tmp_path / "r.yaml").write_text(example)
        assert keel.run("recipe", "r.yaml").stderr == ""


def test_paths_start_beside_the_recipe_unless_they_are_only_here(keel, tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ["both.csv", "sub/both.csv", "here.csv"]:
        write_safetensors(tmp_path / name, {"w": np.zeros(1)})  # as weights, one is opened
    (tmp_path / "sub/r.yaml").write_text(
        "{model: mlp, data: both.csv, val: here.csv, classes: ~/c}"
    )
    recipe = keel.json("recipe", "sub/r.yaml", "--weights", "both.csv", env={"HOME": "/home/x"})
    assert recipe["data"] == str(tmp_path / "sub/both.csv")
    assert recipe["val"] == str(tmp_path / "here.csv")
    assert recipe["weights"] == str(tmp_path / "both.csv")
    assert recipe["classes"] == "/home/x/c"


def test_an_extended_run_is_reproduced_from_another_folder(keel, tmp_path):
    write_table(tmp_path / "données #1.csv")
    command = ["train", "--model", "mlp", "--set", "hidden=[8]", "--data", "données #1.csv"]
    keel.run(*command, "--batch", 32, "--epochs", 2, "--steps", 5, "--out", "run")
    keel.run("train", "--resume", "--out", "run", "--epochs", 4)
    keel.run(*command, "--batch", 32, "--epochs", 4, "--out", "straight")
    (tmp_path / "elsewhere").mkdir()
    keel.run("train", "../run/recipe.yaml", "--out", "../again", cwd=tmp_path / "elsewhere")
    run, again, straight = (
        (tmp_path / name / "weights.safetensors").read_bytes()
        for name in ["run", "again", "straight"]
    )
    assert run == again
    assert run != straight


def test_every_setting_of_training_changes_the_weights(keel, tmp_path):
    write_table(tmp_path / "t.csv")
    settings = [
        "seed=0",
        "seed=1",
        "lr=0.01",
        "batch=16",
        "beta1=0.5",
        "beta2=0.5",
        "epsilon=0.01",
        "weight_decay=0.1",
        "clip_value=0.01",
        "clip_norm=0.01",
        "lr_factors={fc1:  0.5}",
        "freeze=body",
        "warmup=1",
        "staircase=true",
        "schedule=constant",
        "schedule=exponential",
        *(f"optimizer={name}" for name in ["sgd", "momentum", "nesterov", "adam", "rmsprop"]),
    ]
    command = ["train", "--model=mlp", "--set=hidden=8", "--data=t.csv", "--epochs=2", "--batch=32"]
    prints = {keel.json(*command, "--set", setting)["fingerprint"] for setting in settings}
    assert len(prints) == len(settings)


def test_custom_layers_learn_and_a_misfit_is_named(keel, tmp_path):
    write_idx_folder(tmp_path / "images")
    recipe = (
        "data: images\nbatch: 16\nlr: 0.01\nepochs: 6\nlayers:\n- conv: 4\n- relu\n- max_pool: {}\n"
    )
    (tmp_path / "r.yaml").write_text(recipe.format(2))
    assert keel.json("train", "r.yaml")["metrics"]["accuracy"] >= 0.9
    (tmp_path / "r.yaml").write_text(recipe.format(11))
    message = keel.run("train", "r.yaml", "--out", "bad", code=2).stderr
    assert "r.yaml:8: layer pool1 (max_pool) does not fit its input [N,10,10,4]" in message
    assert not (tmp_path / "bad").exists()


@pytest.mark.parametrize("rate", [0.792, 0.1, 1 / 3, 0.1 + 0.2, 1e-7, 2.0])
def test_json_numbers_are_the_shortest_that_read_back(keel, rate):
    """Python's repr() is that number."""
    options = ["--lr", rate, "--set", f"lr_factors={{fc1: {rate}}}", "--json"]
    text = keel.run("recipe", "--model", "mlp", *options).stdout
    assert f'"lr": {rate!r},' in text
    assert text == json.dumps(json.loads(text)) + "\n"
