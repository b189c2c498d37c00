"""In bf16 too, recipe, data and seed decide the weights; and what else that precision changes."""

import re
import tempfile
from pathlib import Path

import pytest

from builds import NATIVE_ISAS, QEMU, need_isa, other_build
from doubles import find_double
from helpers import Keel, long, write_idx_folder, write_table

# Three groups, of 3, 2 and 2 samples. Channels and pixels come in odd and in even numbers.
STEPS = ["--val", "none", "--batch", 7, "--group", 3, "--steps", 3, "--precision", "bf16"]
JOBS = {
    "mlp": ["--model", "mlp", "--data", "table.csv", "--set", "hidden=[19]"],
    "net": ["net.yaml"],
}
RECIPE = """
layers:
  - conv: {filters: 5, padding: 1, bias: false}
  - batch_norm
  - relu
  - max_pool
  - residual: {filters: 5}
  - separable: {filters: 18}
  - global_pool
data: images
"""


class Job:
    def __init__(self, keel_path, folder, name):
        write_table(folder / "table.csv", rows=21, features=7)
        write_idx_folder(folder / "images", train=21, val=0, size=6)
        write_idx_folder(folder / "large", train=21, val=0, size=96)
        (folder / "net.yaml").write_text(RECIPE)
        self.keel, self.arguments = Keel([str(keel_path)], folder), [*JOBS[name], *STEPS]
        self.baseline = self.train()

    def new_run(self):
        return Path(tempfile.mkdtemp(dir=self.keel.folder)) / "run"

    def train(self, *options, says="", out=None, program=None, **settings):
        """Returns the weights file's bytes, having checked that the log matches `says`."""
        out = out or self.new_run()
        keel = Keel(program or self.keel.program, self.keel.folder)
        log = keel.run("train", *self.arguments, *options, "--out", out, **settings).stderr
        assert re.search(says, log), log
        return (out / "weights.safetensors").read_bytes()


@pytest.fixture(scope="module")
def net(keel_path, tmp_path_factory):
    return Job(keel_path, tmp_path_factory.mktemp("net"), "net")


@pytest.fixture(scope="module")
def mlp(keel_path, tmp_path_factory):
    return Job(keel_path, tmp_path_factory.mktemp("mlp"), "mlp")


def test_the_precision_counts(net):
    assert net.train("--precision", "fp32") != net.baseline


@pytest.mark.parametrize("isa", NATIVE_ISAS)
def test_any_instruction_set(net, isa):
    need_isa(isa)
    assert net.train("--threads", 3, env={"KEEL_ISA": isa}, says=isa) == net.baseline


@pytest.mark.parametrize("devices", ["ref", "cpu,ref"])
def test_host_devices(net, devices):
    assert net.train("--device", devices, says="planned, on .*ref") == net.baseline


@long  # like the next, since the time goes on compiling kernels
@pytest.mark.usefixtures("opencl")
def test_an_opencl_device(net):
    assert net.train("--device", "opencl:0", says="on opencl:0") == net.baseline


@pytest.mark.usefixtures("unsanitized")
@pytest.mark.parametrize("name", ["mlp", pytest.param("net", marks=long)])
def test_the_double_of_cuda(request, name):
    job = request.getfixturevalue(name)
    env = find_double(job.keel, "cuda").environment()
    assert job.train("--device", "cuda:0", env=env, says="on cuda:0") == job.baseline


def test_other_builds(net):
    assert net.train(program=[other_build("KEEL_CLANG")]) == net.baseline
    assert net.train(program=[*QEMU, other_build("KEEL_AARCH64")], says="neon") == net.baseline


def test_any_budget(net):
    large = ["--data", "large"]  # for activations that are worth recomputing
    least = net.keel.json("plan", *net.arguments, *large)["minimum_bytes"]
    assert net.train(*large, "--memory", least, says="recomput") == net.train(*large)


def test_the_plan_has_half_the_activations(net):
    def mebibytes(precision):
        options = ["--model", "mobilenet", "--data", "large", "--batch", 21, "--group", 21]
        plan = net.keel.run("plan", *options, "--val", "none", "--precision", precision).stdout
        return float(re.search(r"^activations +([\d.]+) MiB", plan, re.MULTILINE)[1])

    assert 0.5 <= mebibytes("bf16") / mebibytes("fp32") < 0.53


def test_a_resume_keeps_the_precision_and_refuses_another(net):
    out = net.new_run()
    net.train("--steps", 1, out=out)
    said = net.keel.run("train", "--resume", "--out", out, "--precision", "fp32", code=2).stderr
    assert "another precision: the run's is bf16, and this command's is fp32" in said
    net.keel.run("train", "--resume", "--out", out, "--steps", 3)
    assert (out / "weights.safetensors").read_bytes() == net.baseline


def test_validation_gives_what_eval_does(mlp):
    out = mlp.new_run()
    log = mlp.keel.run("train", *mlp.arguments, "--val", "table.csv", "--out", out).stderr
    loss = mlp.keel.json("eval", out, "--data", "table.csv")["loss"]
    assert f"val loss {loss:#.4g}," in log


def test_an_overflow_in_a_halved_tensor_is_traced_as_in_fp32(mlp):
    def fault(precision):
        options = ["--set", "hidden=[19,19]", "--optimizer", "sgd", "--lr", 1e30]
        options += ["--precision", precision, "--out", mlp.new_run()]
        said = mlp.keel.run("train", *mlp.arguments, *options, code=4).stderr
        return re.search(r"^keel: (.*\n.*)", said, re.MULTILINE)[1]

    assert "step 2: layer fc2 (dense) gave" in fault("bf16")
    assert fault("bf16") == fault("fp32")
