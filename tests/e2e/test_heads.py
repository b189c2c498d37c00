"""Detectors and segmenters: what they take from other weights, and what a recipe can set."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import read_safetensors, write_safetensors
from shape_sets import write_shapes

MANUAL = Path(__file__).parents[2] / "docs" / "models.md"
BODY = "plain: {filters: 4, stride: 2}, plain: {filters: 6, stride: 2}"
HEADS = {
    "classes": "global_pool",
    "boxes": "ssd: {pyramid: 4, priors: [{min: 0.3}, {min: 0.6}]}",
    "masks": "decoder: 4",
}
STILL = ["--optimizer", "sgd", "--lr", "1e-30"]


@pytest.fixture(autouse=True)
def data(tmp_path):
    """The same four photos for each task, and a recipe for each."""
    shots = write_shapes(tmp_path / "boxes", 4)
    for index, shot in enumerate(shots):
        photo = Image.open(tmp_path / f"boxes/{shot.stem}.png")
        path = tmp_path / f"classes/class{index % 2}/{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        photo.save(path)
        photo.convert("L").point(lambda v: int(v > 99)).save(tmp_path / f"{shot.stem}.png")
    (tmp_path / "masks").write_text("".join(f"boxes/{s.stem}.png {s.stem}.png\n" for s in shots))
    for task, head in HEADS.items():
        (tmp_path / f"{task}.yaml").write_text(f"layers: [{BODY}, {head}]\ndata: {task}\nsize: 24")


def train(keel, out, *options):
    """The weights after one step, their description, and the messages."""
    done = keel.run("train", "--val", "none", "--steps", 1, "--out", out, *options)
    return *read_safetensors(keel.folder / out / "weights.safetensors"), done.stderr


def taken_over(before, after):
    """The layers whose filters are the same in both."""
    filters = {name: value for name, value in after.items() if value.ndim == 4}
    return {
        k.removesuffix(".weight") for k, v in filters.items() if np.array_equal(before.get(k), v)
    }


@pytest.mark.parametrize(
    ("source", "task"), [(a, b) for a in HEADS for b in HEADS if a != b and b != "classes"]
)
def test_another_task_gives_only_its_body(keel, source, task):
    before, _, _ = train(keel, "first", f"{source}.yaml")
    after, _, said = train(keel, "second", f"{task}.yaml", "--weights", "first", *STILL)
    assert taken_over(before, after) == {"layer1.0.conv", "layer2.0.conv"}
    assert "the head starts anew" in said
    assert "warning" not in said


@pytest.mark.parametrize("described", [True, False])
def test_other_priors_renew_only_the_answers(keel, tmp_path, described):
    before, _, _ = train(keel, "first", "boxes.yaml")
    write_safetensors(tmp_path / "bare.safetensors", before)
    recipe = tmp_path / "boxes.yaml"
    recipe.write_text(recipe.read_text().replace("min: 0.3", "min: 0.3, ratios: 2"))
    source = "first" if described else "bare.safetensors"
    after, _, _ = train(keel, "second", recipe, "--weights", source, *STILL)
    assert taken_over(after, after) - taken_over(before, after) == {"head1.out.1", "head1.out.2"}


@pytest.mark.parametrize("task", ["boxes", "masks"])
def test_a_frozen_body_leaves_all_of_the_head_to_learn(keel, task):
    before, _, _ = train(keel, "first", f"{task}.yaml")
    after, _, _ = train(keel, "second", f"{task}.yaml", "--weights", "first", "--freeze", "body")
    for name, value in after.items():
        assert np.array_equal(before[name], value) != name.startswith("head1."), name


def recipe_of(keel, *options):
    return keel.json("recipe", *options)


@pytest.mark.parametrize(("task", "model"), [("boxes", "mobilenet-ssd"), ("masks", "unet")])
def test_own_layers_get_the_defaults_and_the_hint_of_their_task(keel, task, model):
    _, _, said = train(keel, "first", f"{task}.yaml")
    assert f"--model resnet18-{model.split('-')[-1]} --weights pretrained" in said
    for start in [[], ["--weights", "first"]]:
        own = recipe_of(keel, f"{task}.yaml", *start)
        usual = recipe_of(keel, "--model", model, *start)
        different = {key for key in own | usual if own.get(key) != usual.get(key)}
        assert different <= {"model", "layers", "priors", "data", "size"}


def test_the_key_priors_reaches_an_ssd_among_own_layers(keel):
    """`check` advises that key for any detector."""
    options = ["boxes.yaml", "--set", "priors=[{min: 0.3, ratios: 2}]"]
    assert keel.json("check", *options, "--val", "none")["priors"] == 6 * 6 * 3
    _, _, said = train(keel, "run", *options)
    assert "no effect" not in said
    train(keel, "again", "run/recipe.yaml")
    assert len({path.read_bytes() for path in keel.folder.glob("*/weights.safetensors")}) == 1


def test_a_classifier_brings_its_colours_but_not_its_size(keel):
    train(keel, "first", "classes.yaml", "--set", "mean=0.25")
    recipe = recipe_of(keel, "--model", "resnet18-ssd", "--weights", "first")
    assert (recipe["size"], recipe["mean"]) == (300, [0.25] * 3)


def test_priors_of_the_recipe_stay_with_the_weights(keel):
    priors = [{"min": [0.125 * n], "max": [], "ratios": []} for n in range(1, 8)]
    options = ["--model", "mobilenet-ssd", "--data", "boxes", "--size", 32]
    arrays, _, _ = train(keel, "run", *options, "--set", f"priors={json.dumps(priors)}")
    assert arrays["head.out.3.weight"].shape == (4 + 1 + 2, 256, 1, 1)
    recipe = recipe_of(keel, "--weights", "run")
    assert (recipe["model"], recipe["priors"], recipe["size"]) == ("mobilenet-ssd", priors, 32)


@pytest.mark.parametrize(
    ("model", "setting", "code", "message"),
    [
        ("unet", "hidden=8", 2, "unet has none"),
        ("resnet18-ssd", "priors=[]", 2, "priors is empty"),
        ("unet", "priors=[{min: 0.5}]", 0, "priors has no effect"),
    ],
)
def test_keys_that_do_not_suit_the_model(keel, model, setting, code, message):
    assert message in keel.run("recipe", "--model", model, "--set", setting, code=code).stderr


def test_the_published_recipe_trains(keel, tmp_path):
    text = re.search(r"```yaml\n(model: mobilenet-ssd\n.*?)```", MANUAL.read_text(), re.S)[1]
    (tmp_path / "published.yaml").write_text(text)
    _, _, said = train(keel, "run", "published.yaml", "--data", "boxes", "--size", 32)
    assert "no effect" not in said


def test_a_norm_can_keep_the_full_rate_in_a_slowed_body(keel):
    before, _, _ = train(keel, "first", "boxes.yaml")
    options = ["boxes.yaml", "--weights", "first", "--optimizer", "sgd", "--set"]
    full, _, _ = train(keel, "full", *options, "lr_factors={}")
    slow, _, _ = train(keel, "slow", *options, "lr_factors={body: 0.1, layer1.0.bn: 1}")
    for name, factor in [("layer1.0.bn.bias", 1), ("layer2.0.bn.bias", 0.1)]:
        moves = [after[name] - before[name] for after in (full, slow)]
        assert moves[0].any()
        assert moves[1] == pytest.approx(factor * moves[0], rel=1e-3, abs=1e-8)
