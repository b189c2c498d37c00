"""--patience ends a run early, and changes nothing before that."""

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


def test_patience_needs_validation(keel):
    assert "give --val" in keel.run(*COMMAND, "--val", "none", "--patience", 3, code=2).stderr
