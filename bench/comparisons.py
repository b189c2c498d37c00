"""The benchmark's tables: who runs against whom, on what."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench.contenders import Environment, KeelTrainer, Result, predict_with_keel, run_peer
from bench.peers import ONNX_RUNTIME, PADDLE, TORCH, Peer
from bench.trial import Settings, Trial
from bench.tuning import remembered, search
from bench.workloads import WORKLOADS, write_photos

MANY_THREADS = 16
CPU_FACTS = Path("/proc/cpuinfo").read_text()
AVX2_CAP = {
    "KEEL_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@dataclass(frozen=True)
class Machine:
    """As bench/fma_ceiling.c finds it."""

    isa: str
    cores: int
    flops: float

    @staticmethod
    def measure(build: Path, environment: Environment) -> "Machine":
        output = subprocess.check_output([build / "fma_ceiling"], env=os.environ | environment)
        return Machine(**json.loads(output))

    def __str__(self) -> str:
        model = re.search(r"(?:model name|CPU part)\s*: (.*)", CPU_FACTS)
        return f"{model[1] if model else platform.machine()}, {self.cores} cores with {self.isa}"


class Comparison:
    """The rows of one table. It has none if it cannot be run here, and then its notes say why."""

    def __init__(self, name: str, build: Path, machine: Machine, folder: Path, tune: bool) -> None:
        self.name, self.build, self.machine = name, build, machine
        self.folder, self.tune = folder, tune
        self.environment: Environment = {}
        self.runs: dict[str, Callable[[], Result]] = {}
        self.notes: list[str] = []
        self.baseline = ""  # the first peer
        self.sample_flops = 0

    def add_trainer(self, name: str, *options: str) -> KeelTrainer:
        workload, data = WORKLOADS[name], self.folder / "data"
        workload.write(data, *workload.data())
        trainer = KeelTrainer(self.build / "keel", workload, data, options, self.environment)
        self.runs["Keel"], self.sample_flops = trainer.train, workload.flops
        return trainer

    def add_peer(self, peer: Peer, trial: Trial) -> None:
        workload, cores = WORKLOADS[trial.workload], self.machine.cores

        def run(settings: Settings) -> Result:
            return run_peer(peer, replace(trial, settings=settings), self.environment)

        def judge(settings: Settings) -> Result:
            # Noise only slows a run, so the better of two is the fairer judge of a short one.
            results = [run(settings) for _ in range(2 if workload.has_quick_steps else 1)]
            return max(results, key=lambda result: result.samples_per_second)

        def find() -> Settings:
            self.runs["Keel"]()  # fails now, if it will, and not after the long search
            changes = peer.changes_to_try(workload, cores)
            return search(f"{self.name}: {peer.name}", judge, peer.first_settings(cores), changes)

        best = remembered(f"{self.name}, {peer}, {self.machine}", find, self.tune)
        self.runs[peer.name] = partial(run, best)
        self.baseline = self.baseline or peer.name
        self.notes.append(f"{peer.name}'s best: {', '.join(f'{k}={v}' for k, v in best.items())}.")


def training(c: Comparison) -> None:
    trainer = c.add_trainer(c.name)
    workload = trainer.workload
    for peer in [TORCH, PADDLE]:
        c.add_peer(peer, Trial(c.name, workload.batch, {}))
    # The first step is not timed, and one thread takes twice as long over each of the others.
    half = str(1 + workload.steps // 2)
    c.runs["Keel, 1 thread"] = partial(trainer.train, "--threads", "1", "--steps", half)
    if c.machine.cores != 2:
        c.runs["Keel, 2 threads"] = partial(trainer.train, "--threads", "2")
    if workload.has_photos:
        write_photos(photos := c.folder / "photos", *workload.data())
        c.runs["Keel, from JPEG files"] = replace(trainer, data=photos).train
    if workload.has_quick_steps:
        many = str(MANY_THREADS)
        c.runs[f"Keel, {many} threads"] = partial(trainer.train, "--threads", many)
        c.runs["Keel, two runs at once"] = trainer.train_two_at_once


def training_in_bf16(c: Comparison) -> None:
    workload = c.add_trainer("resnet50", "--precision", "bf16").workload
    if "bf16" not in CPU_FACTS:
        c.notes.append("This CPU has no bf16 instructions, so both sides emulate them.")
    c.add_peer(TORCH, Trial("resnet50", workload.batch, {}, bf16=True))


def training_with_avx2(c: Comparison) -> None:
    if c.machine.isa == "avx2":
        c.notes.append("AVX2 is this machine's widest, so the figures are those of `resnet50`.")
    elif not c.machine.isa.startswith("avx512"):
        c.notes.append("This machine has no AVX2.")
    else:
        c.environment, c.machine = AVX2_CAP, Machine.measure(c.build, AVX2_CAP)
        c.add_peer(TORCH, Trial("resnet50", c.add_trainer("resnet50").workload.batch, {}))


def prediction(batch: int, c: Comparison) -> None:
    run, model = c.folder / "run", c.folder / "model.onnx"
    trainer = c.add_trainer("resnet50")
    trainer.train_into(run, "--batch", "2")
    subprocess.run([trainer.keel, "export", run, "--format", "onnx", "--out", model], check=True)
    c.runs["Keel"] = partial(predict_with_keel, c.build, run, batch)
    c.sample_flops = 2 * sum(trainer.workload.multiply_adds)
    c.add_peer(ONNX_RUNTIME, Trial("resnet50", batch, {}, model=str(model)))


COMPARISONS: dict[str, Callable[[Comparison], None]] = {
    **dict.fromkeys(WORKLOADS, training),
    "resnet50-bf16": training_in_bf16,
    "resnet50-avx2": training_with_avx2,
    "resnet50-predict-1": partial(prediction, 1),
    "resnet50-predict-32": partial(prediction, 32),
}
