"""The networks for photos give timm's logits and gradients, from the same weights and tensor."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import read_safetensors

HERE = Path(__file__).parent
# The network of stages() in timm_cases.py.
STAGES = """[residual: {filters: 4, stride: 2, blocks: 2}, bottleneck: {filters: 2, blocks: 2},
    bottleneck: {filters: 2, stride: 2}, separable: {filters: 6, stride: 2, blocks: 2},
    global_pool]"""
WITH_GRADIENTS = ["recorded", "resnet18", "resnet50", "mobilenet"]


class Case:
    def __init__(self, probe, name, path, out):
        self.name, self.out = name, out
        self.command = [probe, STAGES if name == "recorded" else name, path]
        self.tensors = read_safetensors(path)[0]

    def keel_logits(self):
        subprocess.run([*self.command, "logits", self.out], check=True)
        return np.fromfile(self.out, np.float32).reshape(self.tensors["logits"].shape)

    def keel_gradients(self, statistics):
        subprocess.run([*self.command, statistics, self.out], check=True)
        saved = read_safetensors(self.out)[0]
        return {k.removesuffix("/velocity"): v for k, v in saved.items() if "/" in k}

    def timm_gradients(self, kind):
        prefix = f"{kind}/"
        return {k.removeprefix(prefix): v for k, v in self.tensors.items() if k.startswith(prefix)}


@pytest.fixture(scope="module")
def case(request, keel_path, tmp_path_factory):
    name, folder = request.param, tmp_path_factory.mktemp("case")
    path = HERE / "data" / "timm_stages.safetensors"
    if name != "recorded":
        python = os.environ.get("KEEL_PEER_PYTHON") or pytest.skip("`make test-peers` runs PyTorch")
        path = folder / "case"
        subprocess.run([python, HERE / "timm_cases.py", name, path], check=True)
    yield Case(keel_path.parent / "model_probe", name, path, folder / "out")
    for large in folder.iterdir():
        large.unlink()


def distance(got, wanted):
    """The length of the difference of all gradients together, relative to that of `wanted`."""
    assert got.keys() == wanted.keys()
    misses = sum(np.sum((got[k].astype(float) - wanted[k]) ** 2) for k in wanted)
    return np.sqrt(misses / sum(np.sum(v.astype(float) ** 2) for v in wanted.values()))


@pytest.mark.parametrize(
    "case", [*WITH_GRADIENTS, "resnet34", "resnet101", "resnet152"], indirect=True
)
def test_logits(case):
    wanted = case.tensors["logits"]
    error = np.abs(case.keel_logits() - wanted).max() / np.abs(wanted).max()
    print(f"\n{case.name}: logits {error:.1e}")
    assert error <= 1e-4


@pytest.mark.parametrize("case", WITH_GRADIENTS, indirect=True)
def test_gradients_with_frozen_statistics(case):
    error = distance(case.keel_gradients("frozen"), case.timm_gradients("frozen"))
    print(f"\n{case.name}: frozen gradients {error:.1e}")
    assert error <= 1e-3


@pytest.mark.parametrize("case", WITH_GRADIENTS, indirect=True)
def test_gradients_in_training(case):
    wanted = case.timm_gradients("training")
    error = distance(case.keel_gradients("training"), wanted)
    peers_error = distance(case.timm_gradients("training32"), wanted)
    print(f"\n{case.name}: training gradients {error:.1e}, PyTorch's fp32 {peers_error:.1e}")
    assert error <= 3 * peers_error
