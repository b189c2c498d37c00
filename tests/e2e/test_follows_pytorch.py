"""Ten steps of `cnn` give PyTorch's losses, from the same weights and the same batch."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import cnn_problem
from helpers import ROOT, write_idx, write_safetensors

HERE = Path(__file__).parent


@pytest.fixture(scope="module", params=["recorded", "live"])
def torch_losses(request):
    if request.param == "recorded":
        return json.loads((HERE / "data" / "torch_losses.json").read_text())
    python = os.environ.get("KEEL_PEER_PYTHON") or pytest.skip("`make test-peers` runs PyTorch")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return json.loads(subprocess.check_output([python, HERE / "torch_losses.py"], env=environment))


@pytest.mark.parametrize("method", cnn_problem.RATES)
def test_losses_are_pytorchs(keel, tmp_path, torch_losses, method):
    images, labels = cnn_problem.batch()
    (tmp_path / "data").mkdir()
    write_idx(tmp_path / "data" / "train-images-idx3-ubyte", images)
    write_idx(tmp_path / "data" / "train-labels-idx1-ubyte", labels)
    write_safetensors(tmp_path / "start.safetensors", cnn_problem.weights())
    # An epoch is one batch, so shuffling changes only the order of sums.
    command = f"""train --model cnn --data data --val none --weights start.safetensors
        --batch {len(labels)} --epochs {cnn_problem.STEPS} --optimizer {method}
        --lr {cnn_problem.RATES[method]} --set schedule=constant --out run --resume""".split()

    steps = range(1, cnn_problem.STEPS + 1)
    losses = [keel.json(*command, "--steps", step)["loss"] for step in steps]
    assert losses == pytest.approx(torch_losses[method], rel=1e-6)
