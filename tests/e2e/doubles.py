"""The command, run on a stand-in for a GPU driver's library or oneDNN: see tests/doubles."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from helpers import Keel

ABSENCE = {
    "cuda": "the CUDA toolkit is not installed",
    "opencl": "OpenCL's headers and loader are not installed",
    "onednn": "the tests' stand-ins have not been built",
}


@dataclass
class Double:
    keel: Keel
    driver: str
    folder: Path

    @property
    def device(self):
        return f"{self.driver}:0"

    def environment(self, **variables):
        return {"LD_LIBRARY_PATH": str(self.folder), **variables}

    def occasions(self, kind, *arguments, **variables):
        """How many places a command has for that kind of fault."""
        env = self.environment(DOUBLE_FAULT=f"{kind} 0", **variables)
        stderr = self.keel.run(*arguments, env=env).stderr
        return int(re.search(r"test double: (\d+) occasions", stderr)[1])


def find_double(keel, driver):
    folder = Path(keel.program[0]).parent / "doubles" / driver
    if not any(folder.glob("lib*.so.[13]")):
        pytest.skip(ABSENCE[driver])
    return Double(keel, driver, folder)
