"""The tally of `make test` misses no kind of failure."""

import re
import subprocess
import sys

import pytest

from helpers import ROOT


@pytest.mark.parametrize(
    ("tap", "ending", "tally"),
    [
        ("1..2\nok 1 - a\nok 2 - b", "exit 0", "2 passed, 0 failed"),
        ("1..2\nok 1 - a\nnot ok 2 - b", "exit 1", "1 passed, 1 failed"),
        ("1..2\nok 1 - a\nnot ok 2 # SKIP b", "exit 0", "1 skipped: b\n1 passed, 0 failed"),
        ("1..1\nok 1 - a\n1..1\nok 1 - b", "exit 0", "2 passed, 0 failed"),
        ("1..3\nok 1 - a", "kill -KILL $$", "1 passed, 2 failed"),
        ("1..2\nok 1 - a", "exit 0", "1 passed, 1 failed"),
        ("1..1\nok 1 - a", "exit 23", "1 passed, 1 failed"),
        ("", "exit 0", "0 passed, 1 failed"),
    ],
    ids=["pass", "fail", "skip", "groups", "crash", "early exit", "leak at exit", "no cases"],
)
def test_a_program_is_counted(tmp_path, tap, ending, tally):
    (tmp_path / "fake.sh").write_text(f"echo '{tap}'\n{ending}\n")
    (tmp_path / "CTestTestfile.cmake").write_text(f'add_test(fake /bin/sh "{tmp_path}/fake.sh")\n')
    command = [sys.executable, ROOT / "scripts" / "run_tests.py", tmp_path, "^fake$"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout.endswith(f"\n{tally}\n")
    assert (result.returncode == 0) == bool(re.search(r"\b0 failed", tally))
