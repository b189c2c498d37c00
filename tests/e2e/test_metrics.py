"""metrics.csv and TensorBoard's events: what they say, and that each epoch stands once."""

import json
import math
import os
import time

import numpy as np
import pytest

from helpers import Keel, write_table
from reports import (
    EVENTS,
    crc32c,
    page_above_the_plan,
    read_events,
    read_metrics,
    read_page,
    read_records,
)

RECIPE = "layers: [{dense: 8}, relu]\ndata: train.csv\nval: val.csv\nbatch: 20\nepochs: 5\n"
RECIPE += "lr: 0.02\nschedule: cosine\nwarmup: 0\nval_every: 2\n"
COMMAND = ["train", "net.yaml", "--out", "run", "--resume"]
STEPS_PER_EPOCH = 6
TAGS = {"lr": "lr"} | {
    f"{part}_{name}": f"{name}/{part}" for part in ["train", "val"] for name in ["loss", "accuracy"]
}


def write_inputs(folder):
    (folder / "net.yaml").write_text(RECIPE)
    write_table(folder / "train.csv", rows=120)
    write_table(folder / "val.csv", rows=30, seed=1)


@pytest.fixture
def run(tmp_path):
    write_inputs(tmp_path)
    return tmp_path / "run"


@pytest.fixture(scope="module")
def whole(keel_path, tmp_path_factory):
    """The command in the folder of a run that was never stopped."""
    keel = Keel([str(keel_path)], tmp_path_factory.mktemp("whole"))
    write_inputs(keel.folder)
    keel.run(*COMMAND, "--save-every", 1)
    return keel


def scalars_in(rows):
    cells = [(row["epoch"], key, row[key]) for row in rows for key in TAGS if key in row]
    return sorted((epoch, TAGS[key], float(np.float32(value))) for epoch, key, value in cells)


def all_three(run):
    return (run / "metrics.csv").read_bytes(), read_events(run), page_above_the_plan(run)


def test_the_rows_hold_each_epochs_scores(whole):
    run = whole.folder / "run"
    header = (run / "metrics.csv").read_text().splitlines()[0]
    assert header == "epoch,step,lr,train_loss,train_accuracy,val_loss,val_accuracy"
    rows = read_metrics(run)
    assert [row["epoch"] for row in rows] == [1, 2, 3, 4, 5]
    assert [row["epoch"] for row in rows if "val_loss" in row] == [2, 4, 5]
    log = (run / "log.txt").read_text()
    for epoch, row in enumerate(rows, 1):
        assert row["step"] == epoch * STEPS_PER_EPOCH
        cosine = (1 + math.cos(math.pi * (row["step"] - 1) / (5 * STEPS_PER_EPOCH))) / 2
        assert row["lr"] == pytest.approx(0.02 * cosine)
        assert "train loss {train_loss:#.4g}, accuracy {train_accuracy:#.4g}".format(**row) in log
        if "val_loss" in row:
            scores = whole.json("eval", f"run/epoch-{epoch}.safetensors", "--data", "val.csv")
            assert row["val_loss"] == scores["loss"]
            assert row["val_accuracy"] == scores["metrics"]["accuracy"]


def test_the_events_hold_the_rows(whole):
    assert crc32c(b"123456789") == 0xE3069283  # the standard's check value
    run = whole.folder / "run"
    assert sorted(read_events(run)) == scalars_in(read_metrics(run))
    for record in read_records(run):
        assert (whole.folder / "net.yaml").stat().st_mtime <= record[1] <= time.time()


def test_a_resume_keeps_the_events_in_place(keel, run, whole):
    keel.run(*COMMAND, "--steps", 20)
    before, file = (run / EVENTS).read_bytes(), (run / EVENTS).stat().st_ino
    keel.run(*COMMAND)
    assert (run / EVENTS).read_bytes().startswith(before)
    assert (run / EVENTS).stat().st_ino == file
    assert all_three(run) == all_three(whole.folder / "run")


def test_epochs_beyond_the_checkpoint_are_dropped(keel, run, whole):
    keel.run(*COMMAND)
    (run / "checkpoint-30.safetensors").unlink()
    keel.run(*COMMAND, "--steps", 1)
    assert [row["epoch"] for row in read_metrics(run)] == [1, 2, 3, 4]
    assert sorted(read_events(run)) == scalars_in(read_metrics(run))
    assert "after epoch 5" not in read_page(run).text
    keel.run(*COMMAND)
    assert all_three(run) == all_three(whole.folder / "run")


def test_a_finished_run_keeps_its_page(keel, run, whole):
    keel.run(*COMMAND)
    keel.run(*COMMAND)
    assert all_three(run) == all_three(whole.folder / "run")


HARMLESS = {
    "a torn row": ("metrics.csv", lambda data: data + b"4,24,0.0"),
    "zeros after a power cut": ("metrics.csv", lambda data: data + bytes(50)),
    "a repeated row": ("metrics.csv", lambda data: data + data.splitlines(keepends=True)[2]),
    "other line endings": ("metrics.csv", lambda data: data.replace(b"\n", b"\r\n")),
    "a torn event": (EVENTS, lambda data: data + data[:30]),
    "a flipped bit": (EVENTS, lambda data: data[:90] + bytes([data[90] ^ 1]) + data[91:]),
    "no events": (EVENTS, lambda data: b""),
    "half a page": ("report.html", lambda data: data[: data.index(b"id=worst")]),
}


@pytest.mark.parametrize("damage", HARMLESS)
def test_damage_is_mended(keel, run, whole, damage):
    keel.run(*COMMAND, "--steps", 18)
    name, change = HARMLESS[damage]
    (run / name).write_bytes(change((run / name).read_bytes()))
    assert "warning" not in keel.run(*COMMAND).stderr
    assert all_three(run) == all_three(whole.folder / "run")


@pytest.mark.parametrize("left", [None, b"PK\3\4 a workbook"])
def test_lost_rows_cost_only_their_part_of_the_curves(keel, run, whole, left):
    keel.run(*COMMAND, "--steps", 18)
    (run / "metrics.csv").unlink()
    if left:
        (run / "metrics.csv").write_bytes(left)
    assert "metrics.csv has 0 of the run's 3 epochs" in keel.run(*COMMAND).stderr
    assert read_metrics(run) == read_metrics(whole.folder / "run")[3:]
    assert sorted(read_events(run)) == scalars_in(read_metrics(run))


@pytest.mark.parametrize("name", ["metrics.csv", "report.html"])
def test_a_new_run_replaces_nobodys_file(keel, run, name):
    run.mkdir()
    (run / name).write_text("mine")
    assert f"would replace run/{name}" in keel.run(*COMMAND, code=2).stderr
    assert {path.name: path.read_text() for path in run.iterdir()} == {name: "mine"}


# It loads twice, as a TensorBoard does that is left running.
FOLLOWER = """
import json, subprocess, sys
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray
reader = EventAccumulator("run", size_guidance={"tensors": 0})
reader.Reload()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
reader.Reload()
tags = reader.PluginTagToContent("scalars")
events = [(tag, event) for tag in tags for event in reader.Tensors(tag)]
print(json.dumps([(e.step, tag, make_ndarray(e.tensor_proto).item()) for tag, e in events]))
"""


def test_tensorboard_follows_a_run_across_a_resume(keel, run, whole):
    python = os.environ.get("KEEL_PEER_PYTHON") or pytest.skip("`make test-peers` runs TensorBoard")
    keel.run(*COMMAND, "--steps", 20)
    (run / "checkpoint-20.safetensors").unlink()  # so that epoch 3 is done again
    seen = json.loads(
        Keel([python], keel.folder).run("-c", FOLLOWER, *keel.program, *COMMAND).stdout
    )
    assert sorted(map(tuple, seen)) == scalars_in(read_metrics(whole.folder / "run"))
