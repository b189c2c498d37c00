"""The OpenCL driver on a real platform, which in CI is PoCL."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from helpers import long, write_table

TRAIN = ["train", "--model", "mlp", "--data", "table.csv", "--val", "none"]
OP_TABLES = ["accuracy", "axes", "contractions", "dropout", "elementwise", "layers", "vision"]
# PoCL takes over half a second for each kernel, and each new expression is one. These cases have
# every activation and the layers' fusions; test_gpu_kernels has the edges of tiles and chains.
USUAL_CASES = [
    ("axes", "test_random_concats_and_transposes"),
    ("dropout", "*"),
    ("elementwise", "test_activations"),
    ("layers", "test_networks"),
    ("layers", "test_random_pools"),
    ("vision", "*resize*"),
    ("vision", "test_keep_largest"),
]
WHOLE_TABLES = [pytest.param(name, "*", marks=long, id=name) for name in OP_TABLES]
GPU_FILES = ["nvidiactl", "kfd", "dxg", "dri", "mali0", "kgsl-3d0", "galcore"]


@pytest.fixture(autouse=True)
def table(tmp_path):
    write_table(tmp_path / "table.csv")


@pytest.mark.usefixtures("opencl", "unsanitized")
@pytest.mark.parametrize(("name", "cases"), USUAL_CASES + WHOLE_TABLES)
def test_op_cases(keel_path, name, cases):
    program = keel_path.with_name(f"test_ops_{name}")
    environment = os.environ | {"KEEL_TEST_DEVICE": "opencl:0", "KEEL_TEST_FILTER": cases}
    done = subprocess.run([program], env=environment, stdout=subprocess.PIPE, text=True)
    assert done.returncode == 0 and "test_" in done.stdout, done.stdout


def test_auto_does_not_load_opencl_without_a_gpu(keel):
    if any(Path("/dev", name).exists() for name in GPU_FILES):
        pytest.skip("this machine may have a GPU")
    log = keel.run(*TRAIN, "--steps", 1, env={"LD_DEBUG": "files"}).stderr
    assert "planned, on cpu" in log
    assert "libyaml" in log
    assert "libOpenCL" not in log


@pytest.mark.usefixtures("opencl")
def test_no_platform(keel, tmp_path):
    (tmp_path / "empty").mkdir()
    env = {"OCL_ICD_VENDORS": str(tmp_path / "empty")}
    log = keel.run(*TRAIN, "--device", "opencl:0", env=env, code=5).stderr
    assert "opencl:0 cannot be used: no OpenCL platform is installed" in log


@pytest.fixture
def cold_cache(tmp_path):
    """Keel's cache is empty. PoCL keeps its own, which saves most of the time."""
    usual = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    return {"XDG_CACHE_HOME": str(tmp_path / "cache"), "POCL_CACHE_DIR": str(usual / "pocl/kcache")}


@pytest.mark.usefixtures("opencl")
def test_processes_share_the_cache(keel, tmp_path, cold_cache):
    def train(*outs):
        options = [*TRAIN, "--steps", 2, "--device", "opencl:0", "--out"]
        for process in [keel.start(*options, out, env=cold_cache) for out in outs]:
            log = process.communicate()[1]
            assert process.returncode == 0, log
        return {entry.name: entry.stat().st_ino for entry in (tmp_path / "cache/keel").iterdir()}

    entries = train("a", "b")
    assert entries
    assert not any("." in name for name in entries)
    assert train("c") == entries
    assert len({(tmp_path / out / "weights.safetensors").read_bytes() for out in "abc"}) == 1


@pytest.mark.usefixtures("opencl")
def test_an_interrupt_still_saves_after_the_compiler_has_run(keel, cold_cache):
    """LLVM installs signal handlers of its own."""
    options = ["--epochs", 100000, "--log-every", 1, "--device", "opencl:0", "--out", "run"]
    with keel.start(*TRAIN, *options, env=cold_cache) as process:
        assert any(line.startswith("step 2") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        log = process.stderr.read()
    assert "stopped and saved after step" in log
