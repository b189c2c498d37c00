"""The networks for photos give PyTorch's logits and gradients, from the same weights and tensor."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import read_safetensors

HERE = Path(__file__).parent
# The networks of SMALL in timm_cases.py.
BODY = "plain: 3, max_pool, plain: {filters: 4, blocks: 2}, plain: {filters: 5, stride: 2}"
RECORDED = {
    "stages": """residual: {filters: 4, stride: 2, blocks: 2}, bottleneck: {filters: 2, blocks: 2},
        bottleneck: {filters: 2, stride: 2}, separable: {filters: 6, stride: 2, blocks: 2},
        global_pool""",
    "ssd": BODY
    + """, ssd: {name: head, extras: 2, pyramid: 3,
        priors: [{min: 0.2, ratios: 2}, {min: 0.4, max: 0.6}, {min: 0.8}]}""",
    "decoder": BODY + ", decoder: {name: head, filters: 4, upsample: nearest, project: true}",
    "transposed": BODY + ", decoder: {name: head, filters: [4, 2], upsample: transposed}",
}
HEADED = ["mobilenet-ssd", "resnet18-ssd", "unet", "resnet18-unet"]
LIVE_GRADIENTS = ["resnet18", "resnet50", "mobilenet", *HEADED]


class Case:
    def __init__(self, probe, name, path, out):
        self.name, self.path, self.out = name, path, out
        self.command = [probe, f"[{RECORDED[name]}]" if name in RECORDED else name, path]
        self.tensors = read_safetensors(path)[0]

    def keel_logits(self):
        subprocess.run([*self.command, "logits", self.out], check=True)
        return np.fromfile(self.out, np.float32).reshape(self.tensors["logits"].shape)

    def keel_gradients(self, statistics, *relus):
        subprocess.run([*self.command, statistics, self.out, *relus], check=True)
        saved = read_safetensors(self.out)[0]
        return {k.removesuffix("/velocity"): v for k, v in saved.items() if "/" in k}

    def steered(self, statistics):
        """What timm_steered.py makes of Keel's choices."""
        relus = self.out.with_name("relus")
        self.keel_gradients(statistics, relus)
        run_peer("timm_steered.py", self.name, self.path, statistics, relus, self.out)
        return read_safetensors(self.out)[0]


def run_peer(script, *arguments):
    python = os.environ.get("KEEL_PEER_PYTHON") or pytest.skip("`make test-peers` runs PyTorch")
    with_bench = os.environ | {"PYTHONPATH": str(HERE.parents[1])}
    subprocess.run([python, HERE / script, *arguments], check=True, env=with_bench)


def part(tensors, kind):
    return {k.removeprefix(f"{kind}/"): v for k, v in tensors.items() if k.startswith(f"{kind}/")}


@pytest.fixture(scope="module")
def case(request, keel_path, tmp_path_factory):
    name, folder = request.param, tmp_path_factory.mktemp("case")
    path = HERE / "data" / f"timm_{name}.safetensors"
    if name not in RECORDED:
        path = folder / "case"
        run_peer("timm_cases.py", name, path)
    yield Case(keel_path.parent / "model_probe", name, path, folder / "out")
    for large in folder.iterdir():
        large.unlink()


def distance(got, wanted):
    """The length of the difference of all gradients together, relative to that of `wanted`."""
    assert got.keys() == wanted.keys()
    misses = sum(np.sum((got[k].astype(float) - wanted[k]) ** 2) for k in wanted)
    return np.sqrt(misses / sum(np.sum(v.astype(float) ** 2) for v in wanted.values()))


@pytest.mark.parametrize(
    "case", [*RECORDED, *LIVE_GRADIENTS, "resnet34", "resnet101", "resnet152"], indirect=True
)
def test_logits(case):
    wanted = case.tensors["logits"]
    error = np.abs(case.keel_logits() - wanted).max() / np.abs(wanted).max()
    print(f"\n{case.name}: logits {error:.1e}")
    assert error <= 1e-4


def check_errors(statistics, error, peers_error):
    assert error <= (1e-3 if statistics == "frozen" else 3 * peers_error)


@pytest.mark.parametrize("statistics", ["frozen", "training"])
@pytest.mark.parametrize("case", RECORDED, indirect=True)
def test_recorded_gradients(case, statistics):
    wanted = part(case.tensors, statistics)
    peers = part(case.tensors, f"{statistics}32")
    error = distance(case.keel_gradients(statistics), wanted)
    check_errors(statistics, error, distance(peers, wanted))


@pytest.mark.parametrize("statistics", ["frozen", "training"])
@pytest.mark.parametrize("case", LIVE_GRADIENTS, indirect=True)
def test_gradients(case, statistics):
    """Among millions of ReLUs a few are within rounding of 0, and each that falls the other way
    than in float64 moves the gradient by about 1e-3. That is chance, for PyTorch as for Keel. So
    each is held to a float64 pass that makes its choices, and the plain errors are only shown."""
    got, steered = case.keel_gradients(statistics), case.steered(statistics)
    plain, peers = part(case.tensors, statistics), part(case.tensors, f"{statistics}32")
    error = distance(got, part(steered, "keel"))
    peers_error = distance(peers, part(steered, "peer"))
    print(
        f"\n{case.name}, {statistics}: Keel {error:.1e}, PyTorch {peers_error:.1e};",
        f"plain: {distance(got, plain):.1e}, {distance(peers, plain):.1e};",
        f"ReLUs that differ: {steered['keel.flips']}, {steered['peer.flips']}",
    )
    assert steered["keel.drift"] <= 1e-4
    check_errors(statistics, error, peers_error)
