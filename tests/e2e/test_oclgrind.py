"""Oclgrind interprets the kernels, and so finds the races and stray accesses that PoCL hides.

It does some thousands of threads a second, so it gets a part of the cases unless KEEL_LONG_TESTS
is set.
"""

import os
import shutil
import subprocess

import pytest

USUAL = [
    ("test_gpu_kernels", "test_small_*"),
    ("test_ops_layers", "test_networks"),
    ("test_ops_axes", "test_losses"),
    ("test_ops_vision", "test_resize"),
    ("test_ops_vision", "test_keep_largest"),
]
LONG = [
    (f"test_ops_{name}", "*")
    for name in ["axes", "contractions", "dropout", "elementwise", "layers", "vision"]
]


@pytest.mark.usefixtures("unsanitized")
@pytest.mark.parametrize(("program", "cases"), LONG if os.environ.get("KEEL_LONG_TESTS") else USUAL)
def test_oclgrind_finds_nothing(keel_path, tmp_path, program, cases):
    if not shutil.which("oclgrind"):
        pytest.skip("the package oclgrind is not installed")
    log = tmp_path / "oclgrind.log"
    checks = ["--data-races", "--uniform-writes", "--check-api", "--num-threads", "1"]
    environment = {
        "KEEL_TEST_DEVICE": "opencl:0",
        "KEEL_TEST_FILTER": cases,
        "XDG_CACHE_HOME": str(tmp_path),
    }
    command = ["oclgrind", *checks, "--log", log, keel_path.with_name(program)]
    subprocess.run(command, env=os.environ | environment, check=True)
    assert log.read_text() == ""
    assert any((tmp_path / "keel").iterdir()), "no kernel was run"
