"""Times Keel and PyTorch in turn. Progress goes to stderr, and Markdown tables to stdout."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from statistics import median

from bench.contenders import Result, RunError, run_keel, run_torch, show_rate, tune_torch
from bench.workloads import WORKLOADS, write_photos

MANY_THREADS = 16


def two_at_once(run: Callable[[], Result]) -> Result:
    """Both runs' samples over the slower one's time: adding their rates would overstate it."""
    with ThreadPoolExecutor(2) as pool:
        results = [job.result() for job in [pool.submit(run), pool.submit(run)]]
    rate = 2 * min(result.samples_per_second for result in results)
    return Result(rate, sum(result.peak_bytes for result in results))


def take_turns(runs: dict[str, Callable[[], Result]], rounds: int) -> dict[str, list[Result]]:
    """Alternates the runs, so that a slow spell of the machine falls on all of them."""
    results: dict[str, list[Result]] = {label: [] for label in runs}
    for number in range(1, rounds + 1):
        for label, run in runs.items():
            results[label].append(result := run())
            print(
                f"round {number}: {label}: {show_rate(result.samples_per_second)}/s",
                file=sys.stderr,
            )
    return results


def table(results: dict[str, list[Result]], ceiling: float) -> str:
    rates = {label: [r.samples_per_second for r in runs] for label, runs in results.items()}
    rows = [
        "| Run | Samples/s | Least to most | Against PyTorch | Against Keel | Peak RSS | Ceiling |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for label, runs in results.items():
        rate = median(rates[label])
        cells = [
            label,
            show_rate(rate),
            f"{show_rate(min(rates[label]))} to {show_rate(max(rates[label]))}",
            f"{rate / median(rates['PyTorch']):.2f}",
            f"{rate / median(rates['Keel']):.2f}",
            f"{max(run.peak_bytes for run in runs) / 2**20:,.0f} MiB",
            f"{rate / ceiling:.0%}",
        ]
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


def compare(name: str, keel: Path, rounds: int, cores: int, flops: float) -> str:
    workload = WORKLOADS[name]
    with tempfile.TemporaryDirectory(prefix="keel-bench-") as folder:
        data = Path(folder) / "data"
        workload.write(data, *workload.data())

        def train(*options: str) -> Result:
            return run_keel(keel, workload, data, *options)

        train()  # fails now, if it will, and not after the long search
        settings = tune_torch(name, cores)
        runs: dict[str, Callable[[], Result]] = {
            "Keel": train,
            "PyTorch": lambda: run_torch(name, settings),
        }
        if workload.has_photos:
            write_photos(photos := Path(folder) / "photos", *workload.data())
            runs["Keel, from JPEG files"] = lambda: run_keel(keel, workload, photos)
        if workload.has_quick_steps:
            runs[f"Keel, {MANY_THREADS} threads"] = lambda: train("--threads", str(MANY_THREADS))
            runs["Keel, two runs at once"] = lambda: two_at_once(train)
        results = take_turns(runs, rounds)
    ceiling = flops / workload.flops
    heading = (
        f"`{name}`: the ceiling is {show_rate(ceiling)} samples/s. PyTorch's best: {settings}."
    )
    return f"\n{heading}\n\n{table(results, ceiling)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    machine = json.loads(subprocess.check_output([build / "fma_ceiling"]))
    cores, flops = machine["cores"], machine["flops"]
    keel_version = subprocess.check_output([build / "keel", "--version"], text=True).strip()
    print(f"{keel_version} and PyTorch {version('torch')}, medians of {arguments.rounds} rounds.")
    print(f"{cores} cores with {machine['isa']} reach {flops / 1e9:,.0f} GFLOP/s.", flush=True)
    for name in arguments.workloads:
        print(compare(name, build / "keel", arguments.rounds, cores, flops), flush=True)


if __name__ == "__main__":
    try:
        main()
    except RunError as error:
        sys.exit(str(error))
