"""Fixtures of the end-to-end tests, which run the built command as a user would."""

import os
import re
from pathlib import Path

import pytest

from helpers import ROOT, Keel


@pytest.fixture(scope="session")
def keel_path():
    """The command named by KEEL, by default the one that `make` builds."""
    path = Path(os.environ.get("KEEL", ROOT / "build" / "keel")).resolve()
    if not path.is_file():
        pytest.fail(f"{path} does not exist: run `make`, or set KEEL", pytrace=False)
    return path


@pytest.fixture
def keel(keel_path, tmp_path):
    """The command, run in the test's tmp_path."""
    return Keel([str(keel_path)], tmp_path)


@pytest.fixture(scope="session")
def keel_data():
    """The folder of real data sets named by KEEL_DATA."""
    if not os.environ.get("KEEL_DATA"):
        pytest.skip("KEEL_DATA does not name a folder of real data (see docs/development.md)")
    return Path(os.environ["KEEL_DATA"]).resolve(strict=True)


@pytest.fixture(scope="session")
def fashion_mnist():
    """The folder that Debian's package fills."""
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.is_dir():
        pytest.skip("the package dataset-fashion-mnist is not installed")
    return folder


@pytest.fixture(scope="session")
def opencl():
    """For tests that need opencl:0."""
    if not any(Path("/etc/OpenCL/vendors").glob("*.icd")):
        pytest.skip("no OpenCL platform is installed; the package pocl-opencl-icd has one")


@pytest.fixture(scope="session")
def plain_allocator(keel_path):
    if re.search(rb"__[amt]san_init", keel_path.read_bytes()):
        pytest.skip("a sanitizer's own memory is not in the plan")


@pytest.fixture(scope="session")
def unsanitized(keel_path):
    """For slow tests of the GPU's kernels, which are the same in every build."""
    if b"__asan_init" in keel_path.read_bytes():
        pytest.skip("the sanitizers cannot see into a GPU's kernels")
