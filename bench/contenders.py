"""One timed run of Keel or of PyTorch, each in a new process, and the search for PyTorch's best."""

import json
import os
import subprocess
import sys
import tempfile
from ctypes.util import find_library
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from bench.workloads import WORKLOADS, Workload

PEER_SECONDS = 4.0
TCMALLOC = find_library("tcmalloc_minimal")


class RunError(Exception):
    """A contender failed; the text is its stderr."""


@dataclass(frozen=True)
class Result:
    samples_per_second: float
    peak_bytes: int


def show_rate(rate: float) -> str:
    return f"{rate:,.{0 if rate >= 100 else 2}f}"


def measure(command: list[str], environment: dict[str, str]) -> Result:
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if process.returncode != 0:
        raise RunError(process.stderr.strip() or f"exit code {process.returncode}")
    figures = json.loads(process.stdout)
    return Result(figures["samples_per_second"], figures["peak_bytes"])


def run_keel(keel: Path, workload: Workload, data: Path, *options: str) -> Result:
    with tempfile.TemporaryDirectory(dir=data.parent) as folder:
        command = [str(keel), "train", *workload.options.split(), *options, "--json"]
        command += ["--data", str(data), "--val", "none", "--out", f"{folder}/run"]
        command += ["--optimizer", workload.optimizer, "--device", "cpu"]
        command += ["--batch", str(workload.batch), "--epochs", str(workload.epochs)]
        return measure(command, {})


@dataclass(frozen=True)
class TorchSettings:
    """The defaults are PyTorch's own."""

    threads: int
    channels_last: bool = False
    tcmalloc: bool = False
    flush_denormal: bool = False
    optimizer: str = "loop"
    compile: str = "nothing"

    def __str__(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in asdict(self).items())


def run_torch(name: str, settings: TorchSettings) -> Result:
    environment = {"TORCHINDUCTOR_CACHE_DIR": f"{sys.prefix}/inductor"}
    if settings.tcmalloc and TCMALLOC:
        environment["LD_PRELOAD"] = TCMALLOC
    arguments = [name, str(PEER_SECONDS), json.dumps(asdict(settings))]
    return measure([sys.executable, "-m", "bench.torch_train", *arguments], environment)


def changes_to_try(workload: Workload, cores: int) -> list[dict[str, Any]]:
    """Likeliest gains first, so that later changes are judged on top of them."""
    threads = {max(cores // 2, 1), len(os.sched_getaffinity(0))} - {1, cores}
    overheads: list[dict[str, Any]] = [
        {"optimizer": "foreach"},
        {"compile": "update"},
        {"compile": "network and update"},
        {"threads": 1},
    ]
    return [
        *([{"channels_last": True}] if workload.has_images else []),
        *([{"tcmalloc": True}] if TCMALLOC else []),
        {"flush_denormal": True},
        {"optimizer": "fused"},
        {"compile": "network"},
        *(overheads if workload.has_quick_steps else []),
        *({"threads": count} for count in sorted(threads)),
    ]


def tune_torch(name: str, cores: int) -> TorchSettings:
    """Tries each change on the best settings so far, and keeps it if it is faster."""

    tries = 2 if WORKLOADS[name].has_quick_steps else 1

    def trial(settings: TorchSettings, label: object) -> float:
        # Noise only slows a run, so the better of two is the fairer judge of a short one.
        rate = max(run_torch(name, settings).samples_per_second for _ in range(tries))
        print(f"{name}: PyTorch {label}: {show_rate(rate)}/s", file=sys.stderr)
        return rate

    best = TorchSettings(threads=cores)
    best_rate = trial(best, "as installed")
    for change in changes_to_try(WORKLOADS[name], cores):
        candidate = replace(best, **change)
        try:
            if (rate := trial(candidate, change)) > best_rate:
                best, best_rate = candidate, rate
        except RunError as error:
            print(f"{name}: PyTorch {change}: {str(error).splitlines()[-1]}", file=sys.stderr)
    return best
