"""--profile: what it counts, and its trace. No test goes by how long anything takes."""

import json
import re
from collections import Counter

import pytest

from helpers import write_idx_folder, write_table

RECIPE = """
layers: [{conv: {filters: 8, padding: 1, bias: false}}, batch_norm, relu, flatten, dense]
data: idx
batch: 16
group: 8
"""
TRAIN = ["train", "net.yaml", "--out", "run"]
CONV_FLOPS, DENSE_FLOPS = 2 * 16 * 144 * 9 * 8, 2 * 16 * 144 * 8 * 4
SLACK = 1e-4  # microseconds, for adding two printed numbers


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    (tmp_path / "net.yaml").write_text(RECIPE)
    write_idx_folder(tmp_path / "idx", train=32, val=8)


def by_layer(profile):
    return {(row["name"], row.get("pass")): row for row in profile["layers"]}


def read_trace(keel):
    """The slices, which must nest for Perfetto to take them."""
    events = json.loads((keel.folder / "run/trace.json").read_text())["traceEvents"]
    slices = sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"]))
    ends = []
    for e in slices:
        ends = [end for end in ends if end > e["ts"] + SLACK]
        assert all(e["ts"] + e["dur"] <= end + SLACK for end in ends), e
        assert bool(ends) == (e["name"] != "step"), e
        ends.append(e["ts"] + e["dur"])
    return slices


def test_it_counts_each_layer_and_changes_no_bit(keel):
    result = keel.json(*TRAIN, "--epochs", 2, "--device", "cpu", "--profile")
    assert result["fingerprint"] == keel.json("train", "net.yaml", "--epochs", 2)["fingerprint"]
    assert not (keel.folder / "runs/1/trace.json").exists()

    profile = result["profile"]
    rows = by_layer(profile)
    assert profile["steps"] == 3  # the first is left out, and so is validation
    assert {key: row["flops"] for key, row in rows.items() if row["flops"]} == {
        ("conv1", "forward"): CONV_FLOPS,
        ("conv1", "backward"): CONV_FLOPS,
        ("fc1", "forward"): DENSE_FLOPS,
        ("fc1", "backward"): 2 * DENSE_FLOPS,
    }
    # Two groups' images, filters and results, and the norm's two statistics for each chain.
    assert rows["conv1", "forward"]["bytes"] == 2 * 4 * (1152 + 72 + 1152 * 8 + 9 * 2 * 8)
    assert {"waiting for data", "gradient tree", "update", "other"} < {name for name, _ in rows}
    assert sum(row["seconds"] for row in rows.values()) == pytest.approx(profile["seconds"])
    assert min(profile["ceiling_flops"], profile["ceiling_bytes"]) > 0

    slices = read_trace(keel)
    counts = Counter(e["name"] for e in slices)
    assert (counts["step"], counts["waiting for data"], counts["gradient tree"]) == (3, 6, 3)
    convolutions = [e for e in slices if (e["name"], e["cat"]) == ("conv1", "forward")]
    assert [e["args"]["launches"] for e in convolutions] == [2] * 6  # with the statistics
    microseconds = sum(e["dur"] for e in convolutions)
    assert microseconds == pytest.approx(3e6 * rows["conv1", "forward"]["seconds"], abs=0.01)


def test_a_team_is_profiled_on_its_first_device(keel):
    stdout = keel.run(*TRAIN, "--steps", 1, "--device", "ref,cpu", "--profile").stdout
    assert stdout.startswith("profile of 1 step on ref\n\n")  # which has no ceilings
    assert re.search(r"^conv1 +forward +[\d.]+ +[\d.]+% +[\d.]+ +[\d.]+ *$", stdout, re.MULTILINE)
    assert Counter(e["name"] for e in read_trace(keel))["exchange"] == 1


@pytest.mark.usefixtures("plain_allocator")
def test_a_long_run_keeps_its_first_steps_within_the_plan(keel, tmp_path):
    write_table(tmp_path / "table.csv", rows=1500)
    options = ["--model", "mlp", "--set", "hidden=[2]", "--data", "table.csv", "--val", "none"]
    options += ["--batch", 1, "--epochs", 2, "--device", "cpu", "--threads", 1]
    result = keel.json("train", *options, "--out", "run", "--profile")
    assert result["profile"]["steps"] == 2999
    assert result["peak_bytes"] <= result["planned_bytes"]
    slices = read_trace(keel)
    steps = sum(e["name"] == "step" for e in slices)
    assert 2**15 - len(slices) / steps < len(slices) <= 2**15
