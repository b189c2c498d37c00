"""What a peer's process is asked to time, and the timing that all peers share."""

import json
import re
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SECONDS = 4.0
STEP_LIMIT = 60  # seconds; a longer step ends the process by SIGALRM

Settings = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    workload: str
    batch: int
    settings: Settings
    bf16: bool = False
    model: str = ""  # an ONNX file, for prediction

    @staticmethod
    def from_arguments() -> "Trial":
        return Trial(**json.loads(sys.argv[1]))

    def time(self, step: Callable[[], object], warm_up: int, compiles: bool = False) -> None:
        """Prints `samples_per_second` and `peak_bytes`, as `keel train --json` does."""
        for number in range(warm_up):
            signal.alarm(0 if compiles and number == 0 else STEP_LIMIT)
            step()
        start, samples = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < SECONDS:
            signal.alarm(STEP_LIMIT)
            step()
            samples += self.batch
        signal.alarm(0)
        print(json.dumps({"samples_per_second": samples / elapsed, "peak_bytes": peak_bytes()}))


def peak_bytes() -> int:
    """Unlike getrusage(), this leaves out the process that started this one."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
