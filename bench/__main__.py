"""Times Keel and its peers in turn. Progress goes to stderr, and Markdown tables to stdout."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench.comparisons import COMPARISONS, Comparison, Machine
from bench.contenders import Result, RunError, show_rate
from bench.peers import ONNX_RUNTIME, PADDLE, TORCH
from bench.trial import STEP_LIMIT

Results = dict[str, list[Result]]
PEERS = [TORCH, PADDLE, ONNX_RUNTIME]
OUTRUN = 3


def take_turns(runs: dict[str, Callable[[], Result]], rounds: int) -> Results:
    """Alternates the runs, so that a slow spell of the machine falls on all of them."""
    results: Results = {label: [] for label in runs}
    for number in range(1, rounds + 1):
        for label, run in runs.items():
            if number == 1 or not is_outrun(results, label):
                results[label].append(result := run())
                print(f"round {number}: {label}: {result}", file=sys.stderr)
    return results


def is_outrun(results: Results, label: str) -> bool:
    """More rounds of a peer this slow would take minutes, and change no verdict."""
    first, keel = results[label][0], results["Keel"][0]
    is_far_behind = OUTRUN * first.samples_per_second < keel.samples_per_second
    return label in (peer.name for peer in PEERS) and (first.is_bound or is_far_behind)


def rate_of(runs: list[Result]) -> float:
    return median(run.samples_per_second for run in runs)


def table(results: Results, baseline: str, ceiling: float) -> str:
    rows = [
        f"| Run | Samples/s | Least to most | Against {baseline} | Against Keel "
        "| Peak RSS | Ceiling |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    over = "over " if results[baseline][0].is_bound else ""
    for label, runs in results.items():
        rate, rates = rate_of(runs), [run.samples_per_second for run in runs]
        cells = [
            show_rate(rate),
            f"{show_rate(min(rates))} to {show_rate(max(rates))}" if runs[1:] else "one round",
            f"{over}{rate / rate_of(results[baseline]):.2f}",
            f"{rate / rate_of(results['Keel']):.2f}",
            f"{max(run.peak_bytes for run in runs) / 2**20:,.0f} MiB",
            f"{rate / ceiling:.0%}",
        ]
        if runs[0].is_bound:
            cells = [f"under {cells[0]}", f"a step took over {STEP_LIMIT} s", "", "", "", ""]
        rows.append(f"| {' | '.join([label, *cells])} |")
    return "\n".join(rows)


def report(c: Comparison, rounds: int) -> str:
    if not c.runs:
        return f"\n`{c.name}`: {' '.join(c.notes)}"
    results, ceiling = take_turns(c.runs, rounds), c.machine.flops / c.sample_flops
    notes = [f"The ceiling is {show_rate(ceiling)} samples/s.", *c.notes]
    if one := results.get("Keel, 1 thread"):
        gain = rate_of(results.get("Keel, 2 threads", results["Keel"])) / rate_of(one)
        notes.append(f"Two threads give {gain:.2f} times one.")
    return f"\n`{c.name}`: {' '.join(notes)}\n\n{table(results, c.baseline, ceiling)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--workloads", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--tune", action="store_true", help="search the peers' settings again")
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    machine = Machine.measure(build, {})
    keel = subprocess.check_output([build / "keel", "--version"], text=True).strip()
    print(f"{keel} against {', '.join(map(str, PEERS))}; medians of {arguments.rounds} rounds.")
    print(f"{machine}: {machine.flops / 1e9:,.0f} GFLOP/s.", flush=True)
    for name in arguments.workloads:
        with tempfile.TemporaryDirectory(prefix="keel-bench-") as folder:
            comparison = Comparison(name, build, machine, Path(folder), arguments.tune)
            COMPARISONS[name](comparison)
            print(report(comparison, arguments.rounds), flush=True)


if __name__ == "__main__":
    try:
        main()
    except RunError as error:
        sys.exit(str(error))
