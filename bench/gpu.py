"""Tests and times every GPU that Keel lists. It fails if there is none."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.workloads import WORKLOADS

RUN_TESTS = Path(__file__).resolve().parents[1] / "scripts" / "run_tests.py"
DEVICE_SUITE = "test_ops_|test_gpu_kernels|test_engine_(same_bits|optimizers)"
UNEVEN_GROUPS = ["--batch", "100", "--group", "16", "--steps", "5"]


def ask(keel: Path, *arguments: str) -> Any:
    process = subprocess.run([keel, *arguments, "--json"], capture_output=True, text=True)
    if process.returncode != 0:
        sys.exit(f"keel {' '.join(arguments)}\n{process.stderr}")
    return json.loads(process.stdout)


def find_gpus(keel: Path) -> list[str]:
    """Those that `auto` takes, the same cards under another driver, and any that failed."""
    survey = ask(keel, "devices")
    devices = [device for device in survey["devices"] if device["name"] != "cpu"]

    def model(device: Any) -> str:
        return str(device["description"]).removeprefix(device["name"])

    models = {model(device) for device in devices if device["auto"]}
    gpus = [device["name"] for device in devices if model(device) in models or not device["exact"]]
    if not gpus:
        reasons = [f"{driver}: {reason}" for driver, reason in survey["absent"].items()]
        reasons += [f"{device['description']} is not a GPU" for device in devices]
        sys.exit("\n  ".join(["Keel lists no GPU on this machine, so nothing was run.", *reasons]))
    return gpus


def passes_suite(build: Path, gpu: str) -> bool:
    print(f"\nThe device suite on {gpu}", flush=True)
    command = [sys.executable, str(RUN_TESTS), str(build), DEVICE_SUITE]
    return subprocess.run(command, env=os.environ | {"KEEL_TEST_DEVICE": gpu}).returncode == 0


def trains_alike(keel: Path, name: str, devices: list[str], options: list[str]) -> bool:
    """Prints each device's speed, and whether it ended with the weights of the first."""
    workload = WORKLOADS[name]
    print(f"\n`{name}`, {' '.join(options)}\n\n| Device | Samples/s | Weights |\n|---|--:|---|")
    weights: list[bytes] = []
    with tempfile.TemporaryDirectory(prefix="keel-bench-") as folder:
        data = Path(folder) / "data"
        workload.write(data, *workload.data())
        command = ["train", *workload.options.split(), "--optimizer", workload.optimizer, *options]
        command += ["--data", str(data), "--val", "none"]
        for device in devices:
            out = Path(folder) / str(len(weights))
            rate = ask(keel, *command, "--device", device, "--out", str(out))["samples_per_second"]
            weights.append((out / "weights.safetensors").read_bytes())
            verdict = "the CPU's" if weights[-1] == weights[0] else "DIFFERENT"
            print(f"| {device} | {rate:,.0f} | {verdict} |", flush=True)
    return len(set(weights)) == 1


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.gpu", description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("devices", nargs="*", help="test these instead, such as cuda:1")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    keel = build / "keel"
    gpus = arguments.devices or find_gpus(keel)
    subprocess.run([keel, "devices"], check=True)

    passed = [passes_suite(build, gpu) for gpu in gpus]
    together = ",".join(gpus if len(gpus) > 1 else ["cpu", *gpus])
    for name, workload in WORKLOADS.items():
        whole = ["--batch", str(workload.batch), "--epochs", str(workload.epochs)]
        passed.append(trains_alike(keel, name, ["cpu", *gpus, together], UNEVEN_GROUPS))
        passed.append(trains_alike(keel, name, ["cpu", *gpus], whole))
    print(f"\n{sum(passed)} passed, {passed.count(False)} failed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
