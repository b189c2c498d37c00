"""Recipe, data and seed decide the weights. Threads, instruction set, device and build do not."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pytest

from builds import NATIVE_ISAS, QEMU, need_isa, other_build
from helpers import Keel, read_safetensors, write_idx_folder, write_table

# Three groups of 14, 13 and 13 samples; widths that end inside a vector and inside a tile.
STEPS = "--val none --batch 40 --group 16 --steps 3"
MODELS = {
    "mlp": "--model mlp --data table.csv --set hidden=[150,37]",
    "cnn": "--model cnn --data images",
}


class Job:
    """One small training job, to be run in many ways."""

    def __init__(self, keel_path, folder, model):
        write_table(folder / "table.csv", rows=120, features=19, classes=5)
        write_idx_folder(folder / "images", train=120, val=0, size=12, classes=5)
        self.keel_path, self.folder = keel_path, folder
        self.arguments = ["train", *MODELS[model].split(), *STEPS.split()]
        self.baseline = self.train()

    def train(self, *options, ran="cpu", program=None, isa=""):
        """Returns the weights file, having checked that the device line matches `ran`."""
        out = Path(tempfile.mkdtemp(dir=self.folder)) / "run"
        keel = Keel(program or [str(self.keel_path)], self.folder)
        log = keel.run(*self.arguments, *options, "--out", out, env={"KEEL_ISA": isa}).stderr
        assert re.search(rf" planned, on .*\b{ran}\b", log), log
        return out / "weights.safetensors"

    def assert_same(self, *options, **settings):
        weights = self.train(*options, **settings)
        assert self.changed_tensors(weights) == set()
        assert weights.read_bytes() == self.baseline.read_bytes()

    def changed_tensors(self, weights):
        got, wanted = read_safetensors(weights)[0], read_safetensors(self.baseline)[0]
        return {name for name in wanted if not np.array_equal(got[name], wanted[name])}


@pytest.fixture(scope="module", params=MODELS)
def job(request, keel_path, tmp_path_factory):
    return Job(keel_path, tmp_path_factory.mktemp(request.param), request.param)


@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_any_number_of_threads(job, threads):
    job.assert_same("--threads", threads, ran=f"{threads} threads?")


@pytest.mark.parametrize("isa", NATIVE_ISAS)
def test_any_instruction_set(job, isa):
    need_isa(isa)
    job.assert_same("--threads", 3, isa=isa, ran=isa)


def test_the_reference_device(job):
    job.assert_same("--device", "ref", ran="ref")


@pytest.mark.usefixtures("opencl")
def test_an_opencl_device(job):
    job.assert_same("--device", "opencl:0", ran="opencl:0")


@pytest.mark.parametrize("isa", NATIVE_ISAS)
def test_a_clang_build(job, isa):
    program = other_build("KEEL_CLANG")
    need_isa(isa)
    assert b"clang version" in Path(program).read_bytes()
    job.assert_same(program=[program], isa=isa, ran=isa)


@pytest.mark.parametrize("isa", ["neon", "generic"])
def test_an_aarch64_build(job, isa):
    job.assert_same(program=[*QEMU, other_build("KEEL_AARCH64")], isa=isa, ran=isa)


@pytest.mark.parametrize("option", ["--seed 77", "--lr 0.0123"])
def test_seed_and_rate_change_every_tensor(job, option):
    every_tensor = set(read_safetensors(job.baseline)[0])
    assert len(every_tensor) >= 6
    assert job.changed_tensors(job.train(*option.split())) == every_tensor
