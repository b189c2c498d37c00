"""Gives the tests, and the Pythons that they start, this checkout's package and a build of it."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("KEEL", ROOT / "build" / "keel")).resolve()

sys.path += [str(ROOT / "tests" / "e2e")]
sys.path.insert(0, str(ROOT / "python"))
os.environ["PYTHONPATH"] = str(ROOT / "python")
os.environ["KEEL_LIBRARY"] = str(COMMAND.with_name("libkeel.so"))

from helpers import Keel  # noqa: E402


@pytest.fixture
def keel_command(tmp_path):
    """The `keel` command, run in the test's tmp_path."""
    return Keel([str(COMMAND)], tmp_path)


@pytest.fixture
def keel_paddle(tmp_path):
    """The `keel-paddle` command, run in the test's tmp_path."""
    return Keel([sys.executable, "-m", "keel._launcher"], tmp_path)
