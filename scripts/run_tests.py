"""Runs a build's test programs and examples, and the end-to-end tests, side by side.

CTest counts programs and pytest counts only its own, so this gives the one tally of cases. Its last
line is "N passed, N failed".
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
HANG_SECONDS = 600
ENVIRONMENT = {
    "CMOCKA_MESSAGE_OUTPUT": "TAP",
    # All builds share one cache of GPU kernels, and PoCL compiles each once, not twice.
    "XDG_CACHE_HOME": str(ROOT / "build" / "cache"),
    "POCL_WORK_GROUP_SPECIALIZATION": "0",
    # Python starts hundreds of times.
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTHONDONTWRITEBYTECODE": "",
    "LSAN_OPTIONS": f"suppressions='{ROOT}/tests/device/leaks.supp':print_suppressions=0",
}


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: list[str] = field(default_factory=list)  # a reason for each case

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed"


def count_cmocka(output: str, _folder: Path) -> Tally:
    """Reads TAP. A case that was announced and never reported has failed."""
    announced = sum(int(count) for count in re.findall(r"^1\.\.(\d+)$", output, re.MULTILINE))
    passed = len(re.findall(r"^ok \d+ - ", output, re.MULTILINE))
    skipped = re.findall(r"^(?:not )?ok \d+ # SKIP (.*)", output, re.MULTILINE)
    return Tally(passed, announced - passed - len(skipped), skipped)


def count_pytest(_output: str, folder: Path) -> Tally:
    tally = Tally()
    report = folder / "report.xml"
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        if case.find("failure") is not None or case.find("error") is not None:
            tally.failed += 1
        elif (skip := case.find("skipped")) is not None:
            tally.skipped.append(skip.get("message", ""))
        else:
            tally.passed += 1
    return tally


@dataclass
class Suite:
    name: str
    command: list[str]
    count: Callable[[str, Path], Tally] | None  # None: one case, judged by the exit code


def programs(build: Path) -> list[Suite]:
    listing = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=build)
    suites = []
    for test in json.loads(listing)["tests"]:
        is_example = {"name": "LABELS", "value": ["example"]} in test["properties"]
        command = test.get("command", [str(build / test["name"])])  # absent until it is built
        suites.append(Suite(test["name"], command, None if is_example else count_cmocka))
    return suites


def host_for(library: Path) -> list[str]:
    """What to start Python with, so that it can load the library: ASan must be there first."""
    needs = subprocess.run(["ldd", library], capture_output=True, text=True).stdout
    asan = re.search(r"libasan\S* => (\S+)", needs)
    # Python frees little at its exit, so leaks are left to the tests in C.
    return ["env", f"LD_PRELOAD={asan[1]}", "ASAN_OPTIONS=detect_leaks=0"] if asan else []


def pytest_files(folder: str, host: list[str]) -> list[Suite]:
    pytest = [sys.executable, "-m", "pytest", "-q", "--junitxml=report.xml", "--basetemp=files"]
    files = sorted((ROOT / "tests" / folder).glob("test_*.py"))
    return [Suite(file.name, [*host, *pytest, str(file)], count_pytest) for file in files]


def all_suites(build: Path) -> list[Suite]:
    package = pytest_files("python", host_for(build / "libkeel.so"))
    return pytest_files("e2e", []) + package + programs(build)


def run_command(command: list[str], folder: str, build: Path) -> tuple[int, str, float]:
    """Returns the exit code, the output, and the CPU-seconds of the command and its children."""
    with subprocess.Popen(
        ["timeout", "--foreground", "--verbose", "-sKILL", str(HANG_SECONDS), *command],
        cwd=folder,
        env=os.environ | ENVIRONMENT | {"KEEL": str(build / "keel")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, output, usage.ru_utime + usage.ru_stime


def run_suite(suite: Suite, build: Path) -> tuple[Tally, str]:
    """Runs a suite in an empty folder. Returns its tally, and what to print about it."""
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="keel-") as folder:
        code, output, cpu_seconds = run_command(suite.command, folder, build)
        tally = suite.count(output, Path(folder)) if suite.count else Tally(int(code == 0))
    if not tally.failed and (code != 0 or tally == Tally()):
        tally.failed = 1  # it crashed or leaked outside its cases, or had none
    cases = tally.passed + tally.failed
    times = f"{time.monotonic() - start:6.1f} s {cpu_seconds:6.1f} CPU-s"
    summary = f"{suite.name:32} {tally.passed:4} of {cases:<4} {times}"
    if tally.failed:
        return tally, f"{output}\nFAIL {summary}, exit code {code}"
    return tally, f"{'ok  ' if cases else 'skip'} {summary}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("only", nargs="?", default="", help="a pattern for the suites' names")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    suites = [s for s in all_suites(build) if re.search(arguments.only, s.name)]
    if not suites:
        parser.error(f"no suite matches {arguments.only}")

    total = Tally()
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for job in as_completed(pool.submit(run_suite, suite, build) for suite in suites):
            tally, text = job.result()
            print(text, flush=True)
            total.passed += tally.passed
            total.failed += tally.failed
            total.skipped += tally.skipped
    finally:
        pool.shutdown(cancel_futures=True)
    for reason, count in sorted(Counter(total.skipped).items()):
        print(f"{count} skipped: {reason}")
    print(total)
    return 1 if total.failed else 0


if __name__ == "__main__":
    sys.exit(main())
