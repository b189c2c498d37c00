"""--engine vendor, on a stand-in for oneDNN that can be spoiled, and on oneDNN if it is found."""

import re

import numpy as np
import pytest

from doubles import find_double
from helpers import read_safetensors, write_idx_folder, write_table

# Every kind of window and of fusion, with groups of two sizes. The first filter's gradient has two
# chains.
WINDOWS = """
layers:
  - conv: {filters: 4, padding: 1, bias: false}
  - batch_norm
  - relu
  - conv: {filters: 6, size: [3, 2], stride: [2, 1], padding: [1, 0], bias: false}
  - batch_norm
  - relu6
  - conv: {filters: 6, groups: 6, stride: 2, padding: 1}
  - tanh
  - conv: {filters: 4, groups: 2, dilation: 2, padding: 2}
  - relu
  - conv: {filters: 5, size: 1, stride: 2}
  - flatten
  - dense: 7
  - elu
  - dense
data: idx
batch: 17
group: 9
optimizer: sgd
lr: 0.5
"""
DENSE = (
    "layers: [{dense: 13}, relu, {dense: 7}, relu, dense]\ndata: table.csv\nval: none\nbatch: 16\n"
)
LONG_SUMS = """
layers: [{conv: {filters: 2, size: 1}}, global_pool, dense]
data: large
val: none
batch: 16
group: 16
epochs: 1
"""
VENDOR = ["--engine", "vendor"]
REPLACED = re.compile(
    r"warning: layer (\w+) \(\w+\), (\w+) pass: Keel's kernel.* of oneDNN [\d.]+: (.*)"
)


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    (tmp_path / "windows.yaml").write_text(WINDOWS)
    (tmp_path / "dense.yaml").write_text(DENSE)
    write_idx_folder(tmp_path / "idx", train=34, val=4)
    write_table(tmp_path / "table.csv", rows=32)


@pytest.fixture
def double(keel):
    return find_double(keel, "onednn")


@pytest.fixture(params=["double", "real"])
def library(request, keel, double, tmp_path):
    """The environment in which the command finds one or the other."""
    if request.param == "double":
        return double.environment()
    survey = keel.json("devices", env={"OCL_ICD_VENDORS": str(tmp_path)})
    if "onednn" in survey["absent"]:
        pytest.skip("oneDNN 3 is not installed (see docs/vendor.md)")
    return {}


def train(keel, recipe, out, *options, **settings):
    """Takes two steps, and returns what was replaced, and the weights."""
    stderr = keel.run("train", recipe, "--steps", 2, "--out", out, *options, **settings).stderr
    weights = read_safetensors(keel.folder / out / "weights.safetensors")[0]
    return REPLACED.findall(stderr), np.concatenate([w.ravel() for w in weights.values()])


def test_it_trains_as_keel_does_but_for_rounding(keel, library):
    _, own = train(keel, "windows.yaml", "own", "--device", "cpu")
    replaced, weights = train(keel, "windows.yaml", "vendor", *VENDOR, env=library)
    assert [why for *_, why in replaced if "reference loops" not in why] == []
    assert 0 < np.abs(weights - own).max() < 2e-5


def test_recomputation_and_two_devices_change_nothing(keel, double):
    env = double.environment()
    _, alone = train(keel, "windows.yaml", "alone", *VENDOR, env=env)
    options = [*VENDOR, "--device", "cpu,cpu", "--threads", 1]
    least = keel.json("plan", "windows.yaml", *options, env=env)["minimum_bytes"]
    _, team = train(keel, "windows.yaml", "team", *options, "--memory", least, env=env)
    assert np.array_equal(team, alone)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("wrong", r"it gave [-\d.]+ in element \d+, where Keel's gives [-\d.]+"),
        ("nan", r"it gave nan in element"),
        ("skip", r"it gave nan in element"),
        ("dirty", r"it gave nan in element"),
        ("overrun", r"it wrote past its result"),
        ("spill", r"it wrote past its workspace"),
        ("error", r"dnnl_primitive_execute: runtime error"),
        ("refusal", r"dnnl_\w+_create: not implemented"),
        ("reference", r"it has only reference loops"),
    ],
)
def test_with_every_kernel_spoiled_the_bits_are_keels(keel, double, fault, cause):
    _, own = train(keel, "windows.yaml", "own", "--device", "cpu")
    env = double.environment(DOUBLE_FAULT=f"{fault} -1")
    replaced, weights = train(keel, "windows.yaml", "vendor", *VENDOR, env=env)
    assert np.array_equal(weights, own)
    assert all(re.match(cause, why) for *_, why in replaced)
    layers = ["conv1", "conv2", "conv3", "conv4", "conv5", "fc1", "fc2"]
    assert [layer for layer, way, _ in replaced if way == "forward"] == layers
    assert len(replaced) == 3 * len(layers) - 1  # the input has no gradient


def test_one_spoiled_kernel_alone_is_replaced(keel, double):
    _, own = train(keel, "dense.yaml", "own", "--device", "cpu")
    env = double.environment(DOUBLE_FAULT="nan 2")
    replaced, weights = train(keel, "dense.yaml", "vendor", *VENDOR, env=env)
    assert [(layer, way) for layer, way, _ in replaced] == [("fc2", "forward")]
    assert 0 < np.abs(weights - own).max() < 1e-5
    assert "warning: layer fc2" in (keel.folder / "vendor/log.txt").read_text()


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        ("late-nan", 4, r"layer fc2 \(dense\) gave a NaN in the forward pass\n.*\n.*--engine own"),
        (
            "late-error",
            5,
            r"cpu: layer fc2 \(dense\), forward pass: oneDNN 3.99.0: .*runtime error",
        ),
    ],
)
def test_a_fault_after_the_check_stops_the_run(keel, double, fault, code, message):
    env = double.environment(DOUBLE_FAULT=f"{fault} 2")
    stderr = keel.run("train", "dense.yaml", *VENDOR, "--out", "run", env=env, code=code).stderr
    assert re.search("step 1: " + message, stderr), stderr
    weights = read_safetensors(keel.folder / "run/weights.safetensors")[0]
    assert all(np.isfinite(w).all() for w in weights.values())


def test_the_run_is_marked_and_resumes_as_it_began(keel, double):
    env = double.environment()
    start = keel.run("train", "dense.yaml", *VENDOR, "--steps", 1, "--out", "run", env=env)
    assert "with oneDNN 3.99.0" in start.stderr
    assert re.search(r"fingerprint  \w+ \(not reproducible\)", start.stdout)
    recipe = (keel.folder / "run/recipe.yaml").read_text()
    assert re.search(r"engine: vendor .*not reproducible", recipe)

    resume = ["train", "--resume", "--out", "run", "--steps", 2]
    refusal = keel.run(*resume, "--engine", "own", code=2).stderr
    assert "cannot resume with another engine: the run's is vendor" in refusal
    assert keel.json(*resume, env=env)["reproducible"] is False
    assert (keel.folder / "run/log.txt").read_text().count("not reproducible: ") == 2

    assert "give --engine own" in keel.run("verify", "run/recipe.yaml", code=2).stderr
    keel.run("verify", "run/recipe.yaml", "--engine", "own", "--device", "cpu")
    keel.run("eval", "run", "--data", "table.csv", env=double.environment(DOUBLE_THREADS="0"))
    assert keel.json("train", "dense.yaml", "--steps", 1)["reproducible"] is True


def test_bf16_stays_with_keel(keel, double):
    _, own = train(keel, "windows.yaml", "own", "--precision", "bf16", "--device", "cpu")
    options = ["--precision", "bf16", *VENDOR]
    _, weights = train(keel, "windows.yaml", "vendor", *options, env=double.environment())
    assert np.array_equal(weights, own)
    assert "those in bf16 stay Keel's" in (keel.folder / "vendor/log.txt").read_text()


def test_threads_are_obeyed(keel, double):
    env = double.environment(DOUBLE_THREADS="3", OMP_NUM_THREADS="5")
    train(keel, "windows.yaml", "run", *VENDOR, "--threads", 3, env=env)


@pytest.mark.parametrize(
    ("variables", "threads"), [({"OMP_DYNAMIC": "true"}, 3), ({"OMP_THREAD_LIMIT": "2"}, 2)]
)
def test_it_is_offered_only_threads_that_it_will_get(keel, library, variables, threads):
    command = ["train", "windows.yaml", *VENDOR, "--steps", 1, "--threads", 3]
    assert f"{threads} threads) with oneDNN" in keel.run(*command, env=library | variables).stderr


def test_a_sum_of_a_million_terms_passes_the_check(keel, library, tmp_path):
    write_idx_folder(tmp_path / "large", train=16, val=0, size=256)
    (tmp_path / "long.yaml").write_text(LONG_SUMS)
    assert train(keel, "long.yaml", "run", *VENDOR, "--threads", 1, env=library)[0] == []


def test_convolutions_reach_it_as_they_are(keel, double, tmp_path):
    layers = "[{conv: 32}, {conv: {filters: 32, padding: 1}}, global_pool, dense]"
    (tmp_path / "wide.yaml").write_text(f"layers: {layers}\ndata: idx\nbatch: 1\nval: none\n")
    command = ["train", "wide.yaml", "--steps", 1, "--profile", "--device", "cpu"]
    for engine, expected in [("own", True), ("vendor", False)]:
        profile = keel.json(*command, "--engine", engine, env=double.environment())["profile"]
        assert any("winograd" in kernel["name"] for kernel in profile["kernels"]) == expected


@pytest.mark.usefixtures("plain_allocator")
@pytest.mark.parametrize("options", [[], ["--profile"]])
def test_the_plan_covers_the_peak(keel, library, options):
    result = keel.json("train", "windows.yaml", *VENDOR, "--steps", 2, *options, env=library)
    assert result["peak_bytes"] <= result["planned_bytes"]


def test_what_is_missing_is_named(keel, double, tmp_path):
    env = double.environment(OCL_ICD_VENDORS=str(tmp_path), CUDA_VISIBLE_DEVICES="")
    assert keel.json("devices", env=env)["devices"][0]["vendor"] == "oneDNN 3.99.0"
    stderr = keel.run("train", "dense.yaml", *VENDOR, "--device", "ref", env=env, code=2).stderr
    assert "--engine vendor runs on cpu alone, and --device is ref" in stderr

    reason = "oneDNN 2.99.0 is installed, and Keel needs oneDNN 3"
    env["DOUBLE_ONEDNN_RELEASE"] = "2"
    assert f"onednn is absent: {reason}\n" in keel.run("devices", env=env).stdout
    assert reason in keel.run("train", "dense.yaml", *VENDOR, env=env, code=5).stderr
    assert not (tmp_path / "runs").exists()
