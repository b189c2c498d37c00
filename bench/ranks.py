"""Times two ranks against one, counts the bytes that ranks send, and works out what follows."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.workloads import WORKLOADS

WORKLOAD = WORKLOADS["cnn"]
GROUP = 128
RANK_COUNTS = [2, 8, 64]
GIGABITS = [1, 10, 100]
MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --bind-to none "
    "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
).split()

ONE_RANK, TWO_RANKS, ONE_GROUP = "One rank", "Two ranks", "One rank, one group"


@dataclass(frozen=True)
class Result:
    samples_per_second: float
    fingerprint: str
    bytes_sent: int  # in a step, by the busiest rank


@dataclass(frozen=True)
class Trainer:
    keel: Path
    data: Path
    steps: int

    def run(self, ranks: int, groups: int, group: int = GROUP, device: str = "cpu") -> Result:
        launcher = [*MPIRUN, "-n", str(ranks)] if ranks > 1 else []
        options = f"--val none --optimizer {WORKLOAD.optimizer} --device {device} --threads 1"
        options += f" --batch {groups * group} --group {group} --steps {self.steps} --json"
        with tempfile.TemporaryDirectory(dir=self.data.parent) as out:
            command = [*launcher, str(self.keel), "train", *WORKLOAD.options.split()]
            command += [*options.split(), "--data", str(self.data), "--out", out]
            process = subprocess.run(command, capture_output=True, text=True)
        if process.returncode != 0:
            sys.exit(f"{' '.join(command)}\n{process.stderr}")
        figures = json.loads(process.stdout)
        sent = re.search(r"sent per step: (\d+) bytes", process.stderr)
        rate = figures["samples_per_second"]
        return Result(rate, figures["fingerprint"], int(sent[1]) if sent else 0)

    def two_apart(self) -> Result:
        """What two cores give when neither waits for the other: twice the slower one's rate."""
        with ThreadPoolExecutor(2) as pool:
            rates = [run.samples_per_second for run in pool.map(self.run, [1, 1], [1, 1])]
        return Result(2 * min(rates), "", 0)


def check_same_bits(results: list[Result]) -> None:
    if len({result.fingerprint for result in results}) != 1:
        sys.exit("The runs ended with different weights.")


def time_ranks(trainer: Trainer, rounds: int) -> dict[str, float]:
    """Prints the table, and returns each run's median rate."""
    runs: dict[str, Callable[[], Result]] = {
        ONE_RANK: lambda: trainer.run(ranks=1, groups=2),
        TWO_RANKS: lambda: trainer.run(ranks=2, groups=2),
        "One rank, `cpu,cpu`": lambda: trainer.run(ranks=1, groups=2, device="cpu,cpu"),
        ONE_GROUP: lambda: trainer.run(ranks=1, groups=1),
        "Two of those at once": trainer.two_apart,
    }
    rates: dict[str, list[float]] = {label: [] for label in runs}
    for _ in range(rounds):
        results = [run() for run in runs.values()]
        check_same_bits(results[:3])
        for label, result in zip(runs, results, strict=True):
            rates[label].append(result.samples_per_second)
    medians = {label: median(each) for label, each in rates.items()}
    print("| Run | Samples/s | Least to most | Speed-up |\n|---|--:|--:|--:|")
    for label, rate in medians.items():
        spread = f"{min(rates[label]):,.0f} to {max(rates[label]):,.0f}"
        print(f"| {label} | {rate:,.0f} | {spread} | {rate / medians[ONE_RANK]:.2f} |", flush=True)
    return medians


def count_bytes(keel: Path, data: Path, ranks: int) -> int:
    """The traffic does not depend on the size of a group, so one step on tiny ones tells it."""
    trainer = Trainer(keel, data, steps=1)
    results = [trainer.run(count, groups=ranks, group=4) for count in [1, ranks]]
    check_same_bits(results)
    return results[1].bytes_sent


def print_scaling(rates: dict[str, float], bytes_sent: dict[int, int]) -> None:
    """With a group for each device, a step takes what it took two ranks, and its bytes' time."""
    step_seconds = 2 * GROUP / rates[TWO_RANKS]
    links = " | ".join(f"Speed-up at {gigabits} Gbit/s" for gigabits in GIGABITS)
    print(f"\n| Ranks | Bytes sent | {links} |\n|--:|--:|{'--:|' * len(GIGABITS)}")
    for ranks, sent in bytes_sent.items():
        seconds = [step_seconds + 8 * sent / (gigabits * 1e9) for gigabits in GIGABITS]
        cells = [f"{ranks * GROUP / each / rates[ONE_GROUP]:.1f}" for each in seconds]
        print(f"| {ranks} | {sent:,} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.ranks", description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    parser.add_argument("--steps", type=int, choices=range(2, 150), default=40, metavar="N")
    arguments = parser.parse_args()
    keel = arguments.build.resolve() / "keel"
    with tempfile.TemporaryDirectory(prefix="keel-bench-") as folder:
        data = Path(folder) / "data"
        WORKLOAD.write(data, *WORKLOAD.data())
        rates = time_ranks(Trainer(keel, data, arguments.steps), arguments.rounds)
        print_scaling(rates, {ranks: count_bytes(keel, data, ranks) for ranks in RANK_COUNTS})


if __name__ == "__main__":
    main()
