"""Runs the libFuzzer targets of tests/fuzz: for `make fuzz`, and briefly for test_fuzzing.py.

Each has a folder: `scene/` is where it runs, `seeds/` is written anew, `corpus/` is kept from run
to run, and `findings/` gets the inputs that fail.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from boxed import write
from fuzz_seeds import TARGETS, write_scene
from helpers import ROOT, Keel

GAP = b"\n--\n"  # between the parts of an input
NUMBERS = "-1 0.5 1e38 1e-46 1e309 255 65536 2147483647 4294967296 9223372036854775807".split()
SANITIZERS = {
    # An allocation fails beyond this size, and fuzzer.h says when that is a finding.
    "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=256:quarantine_size_mb=32",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def dictionary(patterns):
    """The short texts of the parsers' own source, so that no list of keywords can go stale."""
    files = [file for pattern in patterns.split() for file in (ROOT / "src").glob(pattern)]
    lines = [line for file in files for line in file.read_text().splitlines()]
    code = "\n".join(line for line in lines if not line.startswith("#include"))
    texts = re.findall(r'"((?:[^"\\\n]|\\.)*)"', code)
    words = {text for text in texts if re.fullmatch(r"(?:[^\\% ]|\\x[0-9A-Fa-f]{2}){2,20}", text)}
    return "".join(f'"{word}"\n' for word in [*sorted(words), *NUMBERS, r"\x0A--\x0A"])


def prepare(name, folder, keel_path):
    """Makes a target's folder ready, and returns the arguments that fuzz it."""
    make_seeds, sources = TARGETS[name]
    for made_anew in ["scene", "seeds"]:
        shutil.rmtree(folder / made_anew, ignore_errors=True)
    write_scene(folder / "scene")
    write(folder / "scene/fuzz-target", name)
    seeds = []
    for number, parts in enumerate(make_seeds(Keel([str(keel_path)], folder / "scene"))):
        data = GAP.join(part.encode() if isinstance(part, str) else part for part in parts)
        write(folder / f"seeds/{number}", data)
        seeds.append(f"../seeds/{number}")
    write(folder / "words", dictionary(sources))
    for kept in ["corpus", "findings"]:
        (folder / kept).mkdir(exist_ok=True)
    options = "-dict=../words -artifact_prefix=../findings/ -reload=0 ../corpus"
    options += " -timeout=0 -report_slow_units=600"  # these count wall time
    return [f"-seed_inputs={','.join(seeds)}", *options.split()]


def run(fuzzer, folder, arguments, cpu_seconds="unlimited"):
    return subprocess.run(
        ["prlimit", f"--cpu={cpu_seconds}:", fuzzer, *arguments],
        cwd=folder / "scene",
        env=os.environ | SANITIZERS,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder of keel and keel_fuzzer")
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--seconds", type=int, default=600, help="of CPU time, for each target")
    parser.add_argument("--replay", type=Path, help="an input to run in place of fuzzing")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}; choose from {', '.join(TARGETS)}")
    build = arguments.build.resolve()

    def fuzz(name):
        folder = build / "fuzz" / name
        words = prepare(name, folder, build / "keel")
        if arguments.replay:
            words = [arguments.replay.resolve()]
        words.append("-print_final_stats=1")
        done = run(build / "keel_fuzzer", folder, words, arguments.seconds)
        if done.returncode:
            report = re.split(r"^#\d+\t.*\n", done.stdout, flags=re.MULTILINE)[-1]
            print(f"{report}FAIL {name}: see {folder / 'findings'}", flush=True)
        else:
            runs = re.findall(r"executed_units: (\d+)", done.stdout)[-1]
            edges = re.findall(r"cov: (\d+)", done.stdout)[-1:]  # none in a replay
            print(f"ok   {name:12} {runs} runs", *(f"and {n} edges" for n in edges), flush=True)
        return done.returncode

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return int(any(list(pool.map(fuzz, arguments.targets or TARGETS))))


if __name__ == "__main__":
    sys.exit(main())
