"""A device that fails, or computes wrongly, is named with its layer, and costs no saved work."""

import os
import re
import shutil
from pathlib import Path

import pytest

from doubles import find_double
from helpers import write_table

RECIPE = "layers: [{dense: 13}, relu, {dense: 7}, relu, dense]\nbatch: 16\ngroup: 8\nepochs: 3\n"
PROBLEM = ["net.yaml", "--data", "table.csv", "--val", "none"]
ALLOCATION = {"cuda": "cuMemAlloc", "opencl": "clCreateBuffer"}
LAUNCH = {"cuda": "cuLaunchKernel", "opencl": "clEnqueueNDRangeKernel"}
UPLOAD = {"cuda": "cuMemcpyHtoDAsync", "opencl": "clEnqueueWriteBuffer"}


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    (tmp_path / "net.yaml").write_text(RECIPE)
    write_table(tmp_path / "table.csv", rows=32)


@pytest.fixture(params=["cuda", "opencl"])
def double(request, keel):
    return find_double(keel, request.param)


def training(device):
    return ["train", *PROBLEM, "--device", device, "--out", "run"]


def take_weights(keel):
    weights = (keel.folder / "run/weights.safetensors").read_bytes()
    shutil.rmtree(keel.folder / "run")
    return weights


@pytest.fixture
def wanted(keel):
    keel.run(*training("cpu"))
    return take_weights(keel)


def count_places(double, kind, **variables):
    count = double.occasions(kind, *training(double.device), **variables)
    take_weights(double.keel)
    return count


def fail_at(double, kind, at, code, **variables):
    env = double.environment(DOUBLE_FAULT=f"{kind} {at}", **variables)
    said = double.keel.run(*training(double.device), env=env, code=code).stderr
    assert f"{double.device}: " in said
    return said


def resume(keel, wanted):
    """Goes on without the device, and returns the step of the checkpoint that there was."""
    steps = [int(path.stem.split("-")[1]) for path in keel.folder.glob("run/checkpoint-*")]
    keel.run(*training("cpu"), "--resume")
    assert take_weights(keel) == wanted
    return max(steps, default=None)


# ---- Failing ----


def test_no_memory(double, wanted):
    kind = ALLOCATION[double.driver]
    plan = ["plan", *PROBLEM, "--device", double.device]
    places = {
        1: "",
        double.occasions(kind, *plan) + 1: "while allocating fc1.",
        count_places(double, kind): "while allocating",
    }
    for at, words in places.items():
        said = fail_at(double, kind, at, code=3)
        assert kind in said
        assert words in said
        resume(double.keel, wanted)


def test_a_fault_in_the_proof_names_its_kernel(double, wanted):
    assert "the check of the kernel map" in fail_at(double, LAUNCH[double.driver], 1, code=5)
    assert resume(double.keel, wanted) is None


def fault_in_first_weights(double, *command):
    """What is said when the first copy of a tensor's values to the device fails."""
    plan = ["plan", *PROBLEM, "--device", double.device]
    upload, allocation = UPLOAD[double.driver], ALLOCATION[double.driver]
    first = double.occasions(upload, *plan) + 1
    if double.driver == "opencl":  # it writes to each new buffer, to make the memory real
        first += double.occasions(allocation, *command) - double.occasions(allocation, *plan)
        shutil.rmtree(double.keel.folder / "run", ignore_errors=True)
    env = double.environment(DOUBLE_FAULT=f"{upload} {first}")
    return double.keel.run(*command, env=env, code=5).stderr


def test_a_fault_in_an_initialiser_names_its_layer(double, wanted):
    said = fault_in_first_weights(double, *training(double.device))
    assert re.search(rf"{double.device}: .*while initialising fc1\.", said)
    assert resume(double.keel, wanted) is None


def test_weights_that_are_loaded_are_not_initialised_first(double, keel):
    """Drawing a large model's weights takes longer than all the rest of a short prediction."""
    keel.run("train", *PROBLEM, "--out", "trained")
    command = ["predict", "trained", "table.csv", "--device", double.device]
    assert "while loading fc1." in fault_in_first_weights(double, *command)


def test_a_refused_launch_names_its_layer(double, wanted):
    kind = LAUNCH[double.driver]
    at = count_places(double, kind, KEEL_SYNC="1") * 3 // 4
    said = fail_at(double, kind, at, code=5, KEEL_SYNC="1")
    assert re.search(rf"{double.device}: .*layer \w+.*: {kind}", said)
    assert resume(double.keel, wanted) > 0


def test_a_late_fault_lists_what_was_in_flight(double, wanted):
    said = fail_at(double, "late", count_places(double, "late") * 3 // 4, code=5)
    assert re.search(r"in flight:\n.*layer fc1", said)
    assert "KEEL_SYNC=1" in said
    assert resume(double.keel, wanted) > 0


def test_a_fault_anywhere(double, wanted):
    """A few places in the run; a long test takes many. Only a fault that does no harm may pass."""
    count = count_places(double, "any")
    for at in range(2, count, count // (150 if os.environ.get("KEEL_LONG_TESTS") else 3)):
        env = double.environment(DOUBLE_FAULT=f"any {at}")
        with double.keel.start(*training(double.device), env=env) as process:
            said = process.communicate()[1]
        assert process.returncode in (0, 3, 5), f"fault {at}: {said}"
        assert process.returncode == 0 or double.device in said, f"fault {at}: {said}"
        if process.returncode == 0:
            assert take_weights(double.keel) == wanted
        else:
            resume(double.keel, wanted)


# ---- Computing wrongly ----


def spoiled(keel, direction, condition):
    """An environment in which one direction's contractions are off by a bit, under a condition.

    Keel's cache is left behind, as it holds the sound kernels. PoCL's goes by the text it is given.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    return find_double(keel, "opencl").environment(
        DOUBLE_SPOIL_ONLY=f"#define DIRECTION {direction}\n",
        DOUBLE_SPOIL="point, sum + 0.0F",
        DOUBLE_SPOIL_WITH=f"point, sum * ({condition} ? 1.0000001F : 1) + 0.0F",
        XDG_CACHE_HOME=str(keel.folder / "cache"),
        POCL_CACHE_DIR=os.environ.get("POCL_CACHE_DIR", str(cache / "pocl/kcache")),
    )


def test_the_proof_names_a_wrong_kernel(keel):
    said = keel.run(*training("opencl:0"), env=spoiled(keel, 0, "1"), code=5).stderr
    assert "opencl:0 is inexact: the kernel contract" in said


def test_verify_finds_the_layer_of_a_kernel_that_passes_the_proof(keel):
    env = spoiled(keel, 2, "a->rows == 13 && a->outputs == 7")
    result = keel.json("verify", *PROBLEM, "--device", "cpu,opencl:0", env=env, code=1)
    found = result["difference"]
    assert (found["step"], found["layer"], found["pass"]) == (1, "fc2", "backward")
    assert found["devices"] == ["cpu", "opencl:0"]
