"""A short run of each fuzz target, which is the same every time. `make fuzz` has the long ones."""

import os
import re
from pathlib import Path

import pytest

from fuzz_seeds import TARGETS
from fuzzing import prepare, run

# About a second's worth of each.
RUNS = {
    "tables": 600,
    "lists": 600,
    "idx": 600,
    "annotations": 600,
    "images": 5000,
    "recipes": 400,
    "safetensors": 600,
    "checkpoints": 300,
    "paddle": 300,
}


@pytest.fixture(scope="module")
def fuzzer():
    if not os.environ.get("KEEL_CLANG"):
        pytest.skip("`make test OTHER_BUILDS=ON` builds the fuzzer")
    return Path(os.environ["KEEL_CLANG"]).with_name("keel_fuzzer")


@pytest.mark.parametrize("name", TARGETS)
def test_mutated_files_are_read_or_refused(fuzzer, keel_path, tmp_path, name):
    arguments = [*prepare(name, tmp_path, keel_path), "-seed=1", f"-runs={RUNS[name]}"]
    done = run(fuzzer, tmp_path, [*arguments, "-use_cmp=0"])
    assert done.returncode == 0, done.stdout
    # Mutations that reach no new code would mean that the target does not get to its parser.
    at_first, at_last = map(int, re.findall(r"(?:INITED|DONE) +cov: (\d+)", done.stdout))
    assert at_last > at_first
