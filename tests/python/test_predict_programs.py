"""`keel predict`, on Paddle programs that the test writes op by op."""

import json

import numpy as np
import pytest

from keel.fluid._native import Program

ROW = np.array([0.5, -1.0, 2.0])


def op(type, x, out, **attrs):
    return {"type": type, "inputs": {"X": [x]}, "outputs": {"Out": [out]}, "attrs": attrs}


def write_model(folder, steps):
    """Each step, a type and its attributes, reads the result of the one before."""
    ops = [op("feed", "feed", "v0", col=0)]
    ops += [op(type, f"v{i}", f"v{i + 1}", **attrs) for i, (type, attrs) in enumerate(steps)]
    ops += [op("fetch", f"v{len(steps)}", "fetch", col=0)]
    names = ["feed", "fetch", *(f"v{i}" for i in range(len(steps) + 1))]
    variables = [{"name": name, "shape": [-1, len(ROW)]} for name in names]
    (folder / "m").mkdir()
    Program({"vars": variables, "ops": ops}).save(folder / "m/__model__")
    np.savetxt(folder / "rows.csv", [ROW, ROW], delimiter=",")


SOFTMAX = np.exp(ROW) / np.exp(ROW).sum()
AS_MAP = ("reshape2", {"shape": [0, 3, 1, 1]})


@pytest.mark.parametrize(
    ("steps", "probability"),
    [
        ([AS_MAP, ("softmax", {"axis": 1}), ("flatten2", {})], SOFTMAX[2]),
        ([("softmax", {}), AS_MAP, ("arg_max", {"axis": 1}), ("flatten2", {})], SOFTMAX[2]),
        (
            [("reduce_sum", {"dim": [1]}), ("sigmoid", {}), ("reshape2", {"shape": [-1, 1]})],
            1 / (1 + np.exp(-ROW.sum())),
        ),
    ],
)
def test_reshaped_probabilities_are_not_taken_for_logits(
    keel_command, tmp_path, steps, probability
):
    write_model(tmp_path, steps)
    lines = keel_command.run("predict", "m", "rows.csv", "--json").stdout.splitlines()
    assert [json.loads(line)["probability"] for line in lines] == pytest.approx(
        [probability] * 2, abs=1e-5
    )


def test_a_softmax_over_the_batch_is_refused(keel_command, tmp_path):
    write_model(tmp_path, [("relu", {}), ("softmax", {"axis": 0})])
    assert "is not a value, classes" in keel_command.run("predict", "m", "rows.csv", code=2).stderr
