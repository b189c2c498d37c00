"""Oclgrind interprets the kernels, and so finds the races and stray accesses that PoCL hides.

It does some thousands of threads a second, so it gets small cases. Opening the device runs the
proof, which launches every kind of kernel.
"""

import os
import shutil
import subprocess

import pytest

from helpers import long

pytestmark = long

CASES = [
    ("test_gpu_kernels", "test_small_*"),
    ("test_ops_vision", "test_resize"),
    ("test_ops_vision", "test_keep_largest"),
    ("test_ops_layers", "test_networks"),
    ("test_ops_axes", "test_losses"),
]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.usefixtures("unsanitized")
@pytest.mark.parametrize(("program", "cases"), CASES)
def test_oclgrind_finds_nothing(keel_path, tmp_path, cache, program, cases):
    if not shutil.which("oclgrind"):
        pytest.skip("the package oclgrind is not installed")
    log = tmp_path / "oclgrind.log"
    checks = ["--data-races", "--uniform-writes", "--check-api", "--num-threads", "1"]
    environment = {
        "KEEL_TEST_DEVICE": "opencl:0",
        "KEEL_TEST_FILTER": cases,
        "XDG_CACHE_HOME": str(cache),
    }
    command = ["oclgrind", *checks, "--log", log, keel_path.with_name(program)]
    done = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True)
    assert done.returncode == 0 and "test_" in done.stdout, done.stdout
    assert log.read_text() == ""
    assert any((cache / "keel").iterdir()), "no kernel was run"
