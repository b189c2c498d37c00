"""One timed run of Keel or of a peer, each in a new process."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.peers import TCMALLOC, Peer
from bench.trial import SECONDS, STEP_LIMIT, Trial
from bench.workloads import Workload

Environment = dict[str, str]


class RunError(Exception):
    """A contender failed; the text is its stderr."""


class TooSlowError(RunError):
    """One step outlasted STEP_LIMIT."""


@dataclass(frozen=True)
class Result:
    samples_per_second: float
    peak_bytes: int
    is_bound: bool = False  # the run was stopped, so its rate is below this one

    def __str__(self) -> str:
        return f"{'under ' if self.is_bound else ''}{show_rate(self.samples_per_second)}/s"


def show_rate(rate: float) -> str:
    return f"{rate:,.{0 if rate >= 100 else 2}f}"


def measure(command: list[str], environment: Environment) -> Result:
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if process.returncode == -signal.SIGALRM:
        raise TooSlowError
    if process.returncode != 0:
        raise RunError(f"{process.stderr.strip()} (exit code {process.returncode})".lstrip())
    figures = json.loads(process.stdout.splitlines()[-1])
    return Result(figures["samples_per_second"], figures["peak_bytes"])


def run_peer(peer: Peer, trial: Trial, environment: Environment) -> Result:
    environment = environment | peer.environment(trial.settings)
    if trial.settings["tcmalloc"] and TCMALLOC:
        environment["LD_PRELOAD"] = TCMALLOC
    try:
        return measure([sys.executable, "-m", peer.module, json.dumps(asdict(trial))], environment)
    except TooSlowError:
        return Result(trial.batch / STEP_LIMIT, 0, is_bound=True)


@dataclass(frozen=True)
class KeelTrainer:
    """The real `keel train`, on a workload's generated files."""

    keel: Path
    workload: Workload
    data: Path
    options: tuple[str, ...] = ()
    environment: Environment = field(default_factory=dict)

    def train_into(self, out: Path, *options: str) -> Result:
        workload = self.workload
        command = [str(self.keel), "train", *workload.options.split(), "--json"]
        command += ["--data", str(self.data), "--val", "none", "--out", str(out)]
        command += ["--optimizer", workload.optimizer, "--device", "cpu"]
        command += ["--batch", str(workload.batch), "--epochs", str(workload.epochs)]
        command += ["--steps", str(workload.steps), *self.options, *options]
        return measure(command, self.environment)

    def train(self, *options: str) -> Result:
        with tempfile.TemporaryDirectory(dir=self.data.parent) as folder:
            return self.train_into(Path(folder) / "run", *options)

    def train_two_at_once(self) -> Result:
        """Both runs' samples over the slower one's time: adding their rates would overstate it."""
        with ThreadPoolExecutor(2) as pool:
            results = [job.result() for job in [pool.submit(self.train), pool.submit(self.train)]]
        rate = 2 * min(result.samples_per_second for result in results)
        return Result(rate, sum(result.peak_bytes for result in results))


def predict_with_keel(build: Path, weights: Path, batch: int) -> Result:
    return measure([str(build / "bench_predict"), str(weights), str(batch), str(SECONDS)], {})
