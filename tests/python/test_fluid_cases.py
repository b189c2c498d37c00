"""keel.fluid against Paddle 1.8.5, on the table in fluid_cases.py.

To record Paddle's results anew: PADDLE_PYTHON fluid_cases.py data/fluid_cases.json
"""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers import Keel, real_paddle

TABLE = Path(__file__).with_name("fluid_cases.py")
RECORDED = json.loads((TABLE.parent / "data" / "fluid_cases.json").read_text())


def results_of(runner, *arguments):
    runner.run(TABLE, "results.json", *arguments)
    return json.loads((runner.folder / "results.json").read_text())


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    launcher = [sys.executable, "-m", "keel._launcher"]
    return results_of(Keel(launcher, tmp_path_factory.mktemp("cases")))


def assert_agree(found, expected, where):
    if isinstance(expected, dict):
        assert "failure" not in found, found["failure"]
        assert found.keys() == expected.keys(), where
        for key in expected:
            assert_agree(found[key], expected[key], f"{where} / {key}")
    elif isinstance(expected, list) and expected and isinstance(expected[0], float):
        if where.endswith("quantiles"):
            error = 0.03 * np.ptp(expected) + 1e-6
        else:
            error = 1e-4 * np.abs(expected).max() + 2e-5
        np.testing.assert_allclose(found, expected, rtol=0, atol=error, err_msg=where)
    elif isinstance(expected, list):
        assert "failure" not in found, found["failure"]
        assert len(found) == len(expected), where
        for index, item in enumerate(expected):
            assert_agree(found[index], item, f"{where} / {index}")
    else:
        assert found == expected, where


@pytest.mark.parametrize("case", RECORDED)
def test_agrees_with_paddle(ours, case):
    assert_agree(ours[case], RECORDED[case], case)


def test_every_case_is_recorded(ours):
    assert list(ours) == list(RECORDED)


def test_agrees_with_paddle_live(ours, tmp_path):
    assert_agree(ours, results_of(real_paddle(tmp_path)), "live")


@pytest.mark.parametrize("order", [1, -1], ids=["to paddle", "from paddle"])
def test_every_layer_moves_as_an_inference_model(keel_paddle, tmp_path, order):
    writer, reader = [keel_paddle, real_paddle(tmp_path)][::order]
    assert not any(results_of(writer, "^layer", "save").values())
    for case, outputs in results_of(reader, "^layer", "load").items():
        assert_agree(outputs, RECORDED[case]["testing"], case)
