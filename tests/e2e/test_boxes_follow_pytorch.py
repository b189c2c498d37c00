"""Matching, the SSD loss, NMS and mAP give what their peers do, on the same inputs."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from box_cases import CASES, RECORDED
from helpers import read_safetensors

HERE = Path(__file__).parent


@pytest.fixture(scope="module", params=CASES)
def results(request, keel_path, tmp_path_factory):
    """Keel's result of a name, and its peer's."""
    path = HERE / "data" / f"boxes_{request.param}.safetensors"
    if request.param not in RECORDED:
        python = os.environ.get("KEEL_PEER_PYTHON") or pytest.skip("`make test-peers` runs PyTorch")
        path = tmp_path_factory.mktemp("boxes") / "peers"
        subprocess.run([python, HERE / "torch_boxes.py", request.param, path], check=True)
    wanted = read_safetensors(path)[0]
    given = json.dumps(CASES[request.param].for_probe())
    got = json.loads(
        subprocess.check_output(keel_path.parent / "box_probe", input=given, text=True)
    )
    return lambda name: (np.reshape(got[name], wanted[name].shape), wanted[name])


def test_matching(results):
    assert np.array_equal(*results("classes"))


@pytest.mark.parametrize("name", ["loss", "host_loss", "gradient"])
def test_loss(results, name):
    got, wanted = results(name)
    error = np.abs(got - wanted).max() / np.abs(wanted).max()
    print(f"\n{name} {error:.1e}")
    assert error <= 1e-5
    assert np.array_equal(got == 0, wanted == 0)


def test_detections(results):
    got, wanted = results("detections")
    print(f"\n{len(got)} detections {np.abs(got - wanted).max():.1e}")
    assert got == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("name", ["integral", "eleven_point"])
def test_mean_average_precision(results, name):
    got, wanted = results(name)
    print(f"\n{name} {got[0]:.3f}: {np.abs(got - wanted).max():.1e}")
    assert got == pytest.approx(wanted, abs=1e-6)
