"""Patience and goals end a run early, and neither they nor val_every change its steps."""

import re

import pytest

from helpers import write_table

STEPS_PER_EPOCH = 3
COMMAND = ["train", "net.yaml", "--data", "train.csv", "--val", "val.csv"]
RESUME = ["train", "--resume", "--out", "run"]


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    """At this rate, the validation scores go up and down."""
    recipe = "layers: [{dense: 8}, relu]\nbatch: 10\nlr: 0.3\nschedule: constant\nepochs: 40\n"
    (tmp_path / "net.yaml").write_text(recipe)
    write_table(tmp_path / "train.csv", rows=30, features=2, classes=6)
    write_table(tmp_path / "val.csv", rows=60, features=2, classes=6, seed=1)


def last_epoch(keel, patience):
    """From the log of a run that never stops early."""
    best = 0
    lines = re.findall(r"epoch \d+/40: train.*", keel.run(*COMMAND).stderr)
    for epoch, line in enumerate(lines, 1):
        best = epoch if line.endswith("(best)") else best
        if epoch - best == patience:
            return epoch
    pytest.fail("the run never stalls")


def test_a_run_ends_when_its_best_is_that_old(keel):
    steps = last_epoch(keel, 3) * STEPS_PER_EPOCH
    early, cut = keel.json(*COMMAND, "--patience", 3), keel.json(*COMMAND, "--steps", steps)
    assert (early["steps"], early["fingerprint"]) == (steps, cut["fingerprint"])


def test_a_resume_keeps_count_and_may_be_more_patient(keel):
    short, long = (keel.json(*COMMAND, "--patience", n) for n in [3, 8])
    assert short["steps"] < long["steps"]
    keel.run(*COMMAND, "--patience", 3, "--out", "run", "--steps", short["steps"] - 4)
    ending = keel.run(*RESUME)
    assert short["fingerprint"] in ending.stdout and "stopped early" in ending.stderr
    assert "a larger --patience" in keel.run(*RESUME).stderr
    assert "another patience" in keel.run(*RESUME, "--patience", 2, code=2).stderr
    assert keel.json(*RESUME, "--patience", 8)["fingerprint"] == long["fingerprint"]
    assert keel.json("train", "run/recipe.yaml")["fingerprint"] == long["fingerprint"]


@pytest.mark.parametrize("option", ["--patience=3", "--set=stop_metric=0.9"])
def test_watching_the_metric_needs_validation(keel, option):
    assert "give --val" in keel.run(*COMMAND, "--val", "none", option, code=2).stderr


def settings(**keys):
    return [f"--set={key}={value}" for key, value in keys.items()]


def checks_in(log):
    """The training loss and the validation metric, by epoch."""
    lines = re.findall(r"epoch (\d+)/\d+: train loss (\S+), .*; val .* (\d\S*)", log)
    return {int(epoch): (float(loss), float(metric)) for epoch, loss, metric in lines}


def end_of_streak(verdicts, length):
    """In epochs. A shorter streak comes first, so the count has had to start again."""
    marks = "".join("+" if met else "-" for met in verdicts)
    start = marks.index("+" * length)
    assert "+" in marks[:start]
    return start + length


@pytest.mark.parametrize("key, goal", [("stop_loss", 0.4), ("stop_metric", 0.84)])
def test_a_goal_must_hold_at_successive_checks(keel, key, goal):
    scores = checks_in(keel.run(*COMMAND).stderr).values()
    verdicts = [loss <= goal if key == "stop_loss" else metric >= goal for loss, metric in scores]
    steps = end_of_streak(verdicts, 2) * STEPS_PER_EPOCH
    command = [*COMMAND, *settings(**{key: goal}, stop_checks=2)]
    early, cut = keel.json(*command), keel.json(*COMMAND, "--steps", steps)
    assert (early["steps"], early["fingerprint"]) == (steps, cut["fingerprint"])

    keel.run(*command, "--out", "run", "--steps", steps - 2)
    ending = keel.run(*RESUME)
    assert early["fingerprint"] in ending.stdout and f"has reached {goal} ({key}" in ending.stderr
    assert "is finished" in keel.run(*RESUME).stderr


def test_the_goal_of_a_regression_is_an_upper_bound(keel, tmp_path):
    write_table(tmp_path / "prices.csv", rows=33, classes=0)
    command = ["train", "net.yaml", "--data", "prices.csv", "--lr", 0.03]
    errors = [rmse for _, rmse in checks_in(keel.run(*command).stderr).values()]
    first = next(epoch for epoch, rmse in enumerate(errors, 1) if rmse <= 2)
    assert first > 1
    assert keel.json(*command, *settings(stop_metric=2))["steps"] == first * STEPS_PER_EPOCH


def test_a_share_is_not_a_percentage(keel):
    assert "from 0 to 1" in keel.run(*COMMAND, *settings(stop_metric=86), code=2).stderr


def test_val_every_thins_out_the_checks_and_nothing_else(keel):
    each = keel.run(*COMMAND)
    some = keel.run(*COMMAND, *settings(val_every=12))
    assert checks_in(some.stderr) == {n: checks_in(each.stderr)[n] for n in [12, 24, 36, 40]}
    assert some.stdout.splitlines()[-1] == each.stdout.splitlines()[-1]


def test_a_stop_between_checks_is_scored_and_saved_but_never_best(keel):
    command = [*COMMAND, *settings(val_every=5), "--patience", 1]
    whole = keel.json(*command)
    assert whole["steps"] % (5 * STEPS_PER_EPOCH) == 0 and 5 < whole["steps"] / STEPS_PER_EPOCH < 40
    cut = keel.json(*command, "--out", "run", "--steps", 2 * STEPS_PER_EPOCH)
    assert cut["metrics"] == keel.json(*COMMAND, "--steps", cut["steps"])["metrics"]
    assert cut["best_metrics"] == {}
    ending = keel.run(*RESUME)
    assert "resuming after step 6" in ending.stderr and whole["fingerprint"] in ending.stdout


def test_the_recipe_of_a_run_made_longer_has_the_same_checks(keel):
    log = keel.run(*COMMAND, *settings(val_every=5), "--epochs", 7, "--out", "run").stderr
    log += keel.run(*RESUME, "--epochs", 11).stderr
    assert list(checks_in(log)) == [5, 7, 10, 11]
    assert checks_in(keel.run("train", "run/recipe.yaml").stderr) == checks_in(log)
