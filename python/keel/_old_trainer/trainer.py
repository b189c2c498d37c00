"""Passes over the data, with their tests, reports and checkpoints."""

import argparse
import functools
import math
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keel import fluid
from keel._console import Console
from keel._errors import DeviceError, Error, InputError
from keel._old_trainer import checkpoints
from keel._old_trainer.config import PHASES, config
from keel._old_trainer.layers import Cost, Data
from keel._old_trainer.provider import Batch, Provider, SampleList
from keel._old_trainer.schedule import Schedule
from keel._settings import settings
from keel.fluid._places import devices_for
from keel.fluid._refusals import unsupported

_RATE, _BATCH_SIZE = "@learning_rate", "@batch_size"


@dataclass
class _Scores:
    samples: int = 0
    cost: float = 0.0  # a sum over the samples, like the next
    errors: float = 0.0

    def add(self, other: "_Scores") -> None:
        self.samples += other.samples
        self.cost += other.cost
        self.errors += other.errors

    @property
    def mean_cost(self) -> str:
        return f"{self.cost / self.samples:g}"

    @property
    def evaluation(self) -> str:
        return f"classification_error_evaluator={self.errors / self.samples:g}"


def _choose_devices(flags: argparse.Namespace) -> None:
    if settings.device:
        return
    present = fluid.core.get_cuda_device_count()
    if not (present > 0 if flags.use_gpu is None else flags.use_gpu):
        return
    ids = flags.gpu_id
    if len(ids) == 1:
        ids = list(range(ids[0], ids[0] + flags.trainer_count))
    if max(ids) >= present:
        raise DeviceError(
            f"the flags ask for GPU {max(ids)}, and this machine has {present} that Keel can use "
            "(`keel devices` lists them); pass --use_gpu=false, or name devices with --device"
        )
    settings.device = devices_for(fluid.cuda_places(ids))


def _only_data_layer(role: str) -> Data:
    found = [x for x in config.layers.values() if isinstance(x, Data) and x.role == role]
    if len(found) != 1:
        raise InputError(f"image_list_provider gives one {role}, and the config uses {len(found)}")
    return found[0]


def _add_update(each_cost: fluid.Variable) -> None:
    """v = mu * v + rate * (g + decay * p), and p -= v, where g is summed over the batch."""
    if len(config.momenta) > 1:
        raise unsupported(f"parameters with different momenta: {sorted(config.momenta)}")
    # Unlike a sum, a mean is the same however the batch is cut into groups.
    total = fluid.layers.mean(each_cost * fluid.layers.data(_BATCH_SIZE, [1]))
    rate = fluid.layers.create_global_var([1], 0.0, "float32", persistable=True, name=_RATE)
    # Fluid's Momentum keeps the rate out of v, which differs when the rate changes. RMSProp has it
    # inside, and with these constants it divides by 1.
    momentum = max(config.momenta, default=0.0)
    fluid.optimizer.RMSProp(rate, rho=1.0, epsilon=1.0, momentum=momentum).minimize(total)


class Trainer:
    """Checks all that the config and the flags name before it does any work."""

    def __init__(self, flags: argparse.Namespace) -> None:
        self._flags, self._console = flags, Console(quiet=False)
        self._has_dots = False
        given = config.settings
        self._batch_size = given["batch_size"]
        if not isinstance(self._batch_size, int) or self._batch_size < 1:
            raise InputError(f"the config needs a batch_size from 1, and has {self._batch_size!r}")
        self._schedule = Schedule(
            given["learning_rate_schedule"],
            given["learning_rate"],
            given["learning_rate_decay_a"],
            given["learning_rate_decay_b"],
            given["learning_rate_args"],
        )
        self._save_dir = Path(flags.save_dir or given["save_dir"])
        self._first_pass = given["start_pass"] if flags.start_pass is None else flags.start_pass
        _choose_devices(flags)
        self._finish_programs()
        self._open_sources()
        self._executor = fluid.Executor(fluid.CPUPlace())  # settings.device overrides it

    def _finish_programs(self) -> None:
        self._costs = [layer for layer in config.layers.values() if isinstance(layer, Cost)]
        if not self._costs:
            raise InputError("the config has no cost: add classification_cost()")
        self._photo, self._label = _only_data_layer("photo"), _only_data_layer("label")
        self._parameters = config.programs["train"].global_block().all_parameters()
        self._fetches = {}
        for phase in PHASES:
            with config.building(phase):
                costs = [cost.values[phase] for cost in self._costs]
                each = functools.reduce(fluid.layers.elementwise_add, costs)
                self._fetches[phase] = [each, self._costs[-1].accuracy[phase]]
                if phase == self._flags.job == "train":
                    _add_update(each)

    def _open_sources(self) -> None:
        job = self._flags.job
        if job not in config.sources:
            raise InputError(f"--job={job} needs a {job}_list in define_py_data_sources2()")
        classes = min(cost.classes for cost in self._costs)
        self._sources: dict[str, tuple[Provider, SampleList]] = {}
        provider = None
        for phase in PHASES[PHASES.index(job) :]:
            if (source := config.sources.get(phase)) is None:
                continue
            if provider is None or repr(source.arguments) != repr(config.sources[job].arguments):
                provider = Provider(source.arguments, self._console)
            if math.prod(provider.shape) != self._photo.size:
                raise InputError(
                    f"the data layer {self._photo.name} has size {self._photo.size}, and the "
                    f"provider's crops are {list(provider.shape)}"
                )
            self._sources[phase] = provider, SampleList(source.path, classes)
            count, is_sorted = self._sources[phase][1].survey()
            if phase == "train":
                self._samples_per_pass = count
            if phase == "train" and is_sorted:
                self._console.warning(
                    f"{source.path} is sorted by class, and image_list_provider does not shuffle: "
                    "shuffle its lines, as with shuf"
                )

    def _say(self, text: str) -> None:
        self._console.notice("\n" * self._has_dots + text)
        self._has_dots = False

    def _initialise(self) -> None:
        self._executor.run(config.startup)
        for name in config.moving_variances:
            variance = fluid.global_scope().var(name)
            variance.set(np.zeros(variance.shape(), np.float32))
        folder = self._flags.init_model_path or config.settings["init_model_path"]
        if self._first_pass > 0:
            folder = folder or checkpoints.folder_of(self._save_dir, self._first_pass - 1)
        if folder:
            strategy = self._flags.load_missing_parameter_strategy
            missing = checkpoints.load(Path(folder), self._parameters, strategy)
            self._say(f"loaded {folder}" + (f", less {', '.join(missing)}" if missing else ""))
        elif self._flags.job == "test":
            raise InputError("--job=test needs weights: add --init_model_path=DIR")

    def _run(self, phase: str, batch: Batch) -> _Scores:
        count = len(batch.labels)
        feed = {self._photo.name: batch.pictures, self._label.name: batch.labels}
        if phase == "train":
            feed[_BATCH_SIZE] = np.full((count, 1), count, np.float32)
        costs, accuracy = self._executor.run(config.programs[phase], feed, self._fetches[phase])
        return _Scores(count, math.fsum(costs.flat), round(count * (1 - float(accuracy[0]))))

    def _test(self) -> None:
        if "test" not in self._sources:
            return
        scores, (provider, samples) = _Scores(), self._sources["test"]
        for batch in provider.batches(samples, self._batch_size, None):
            scores.add(self._run("test", batch))
        self._say(
            f"Test samples={scores.samples} cost={scores.mean_cost} Eval: {scores.evaluation}"
        )

    def _train_pass(self, pass_id: int) -> None:
        flags, (provider, samples) = self._flags, self._sources["train"]
        whole, recent = _Scores(), _Scores()
        random = np.random.RandomState([flags.seed, pass_id])
        for number, batch in enumerate(provider.batches(samples, self._batch_size, random), 1):
            seen = pass_id * self._samples_per_pass + whole.samples + len(batch.labels)
            rate = self._schedule.at(seen, pass_id)
            fluid.global_scope().var(_RATE).set(np.array([rate], np.float32))
            scores = self._run("train", batch)
            whole.add(scores)
            recent.add(scores)
            if number % flags.log_period == 0:
                self._say(
                    f"Batch={number} samples={whole.samples} AvgCost={whole.mean_cost} "
                    f"CurrentCost={recent.mean_cost} Eval: {whole.evaluation} "
                    f"CurrentEval: {recent.evaluation}"
                )
                recent = _Scores()
            elif flags.dot_period and number % flags.dot_period == 0:
                print(end=".", file=sys.stderr, flush=True)
                self._has_dots = True
            if flags.test_period and number % flags.test_period == 0:
                self._test()
        self._say(
            f"Pass={pass_id} Batch={math.ceil(whole.samples / self._batch_size)} "
            f"samples={whole.samples} AvgCost={whole.mean_cost} Eval: {whole.evaluation}"
        )

    def work(self) -> None:
        flags = self._flags
        if flags.job == "train" and self._first_pass >= flags.num_passes:
            raise InputError(f"--start_pass={self._first_pass} leaves none of --num_passes to do")
        self._initialise()
        if flags.job == "test":
            self._test()
            return
        try:
            self._save_dir.mkdir(parents=True, exist_ok=True)
        except OSError as cause:
            raise Error(f"cannot make {self._save_dir}: {cause.strerror}") from None
        for pass_id in range(self._first_pass, flags.num_passes):
            self._train_pass(pass_id)
            # Saving comes first, so that a bad photo among the tests cannot cost a pass.
            if pass_id % flags.saving_period == 0 or pass_id == flags.num_passes - 1:
                folder = checkpoints.folder_of(self._save_dir, pass_id)
                checkpoints.save(folder, self._parameters)
                self._say(f"saved {folder}")
            if not flags.test_period:
                self._test()
