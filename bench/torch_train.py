"""Times PyTorch's training steps on one workload: torch_train WORKLOAD SECONDS SETTINGS.

Prints `samples_per_second` and `peak_bytes`, as `keel train --json` does. Batches are ready in
memory, and compilation and warm-up are not timed.
"""

import itertools
import json
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy, smooth_l1_loss

from bench.contenders import TorchSettings
from bench.torch_networks import NETWORKS
from bench.workloads import CLASSES, WORKLOADS, Workload

OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": torch.optim.Adam,
    "adamax": torch.optim.Adamax,
    "momentum": partial(torch.optim.SGD, momentum=0.9),
    "rmsprop": partial(torch.optim.RMSprop, lr=1e-3, alpha=0.95, eps=1e-6),
}
BATCHES = 32  # few, so that the data does not count against the peer's memory


Batch = tuple[torch.Tensor, torch.Tensor]


def matched_targets(labels: torch.Tensor, priors: int) -> torch.Tensor:
    """Four offsets and a class for each prior, of which one in a hundred is matched."""
    classes = (torch.rand(len(labels), priors) < 0.01) * (labels[:, None] + 1)
    return torch.cat([torch.randn(len(labels), priors, 4), classes[..., None]], -1)


def ssd_loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    classes = targets[..., 4].long()
    matched = classes > 0
    entropy = cross_entropy(outputs[..., 4:].flatten(0, 1), classes.flatten(), reduction="none")
    entropy = entropy.view_as(classes)
    standing = entropy.detach().masked_fill(matched, -1).argsort(1, descending=True).argsort(1)
    counted = matched | (standing < 3 * matched.sum(1, keepdim=True))
    distance = smooth_l1_loss(outputs[..., :4], targets[..., :4], reduction="none").sum(-1)
    return (entropy * counted + distance * matched).sum() / matched.sum()


def make_batches(workload: Workload, settings: TorchSettings) -> list[Batch]:
    inputs, labels = (torch.from_numpy(a[: BATCHES * workload.batch]) for a in workload.data())
    inputs = inputs.float()
    inputs = (inputs - inputs.mean()) / inputs.std()
    if workload.has_images:
        layout = torch.channels_last if settings.channels_last else torch.contiguous_format
        inputs = inputs.view(*inputs.shape[:3], -1).permute(0, 3, 1, 2).clone(memory_format=layout)
    targets = matched_targets(labels, workload.priors) if workload.priors else labels.long()
    return list(zip(inputs.split(workload.batch), targets.split(workload.batch), strict=True))


def make_step(name: str, settings: TorchSettings) -> Callable[[Batch], None]:
    workload = WORKLOADS[name]
    network = NETWORKS[name](workload.sample_shape, CLASSES)
    if settings.channels_last:
        network = network.to(memory_format=torch.channels_last)
    flavour = {"foreach": False} if settings.optimizer == "loop" else {settings.optimizer: True}
    optimizer = OPTIMIZERS[workload.optimizer](network.parameters(), **flavour)

    def loss(batch: Batch) -> torch.Tensor:
        return (ssd_loss if workload.priors else cross_entropy)(network(batch[0]), batch[1])

    forward = torch.compile(loss) if "network" in settings.compile else loss
    update = torch.compile(optimizer.step) if "update" in settings.compile else optimizer.step

    def step(batch: Batch) -> None:
        optimizer.zero_grad()
        forward(batch).backward()
        update()

    return step


def peak_bytes() -> int:
    """Unlike getrusage(), this leaves out the process that started this one."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main(name: str, seconds: float, settings: TorchSettings) -> None:
    torch.set_flush_denormal(settings.flush_denormal)  # first, so that new threads inherit it
    torch.set_num_threads(settings.threads)
    torch.manual_seed(0)
    batches = itertools.cycle(make_batches(WORKLOADS[name], settings))
    step = make_step(name, settings)
    for _ in range(20 if WORKLOADS[name].has_quick_steps else 2):
        step(next(batches))

    start, samples = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        step(next(batches))
        samples += WORKLOADS[name].batch
    print(json.dumps({"samples_per_second": samples / elapsed, "peak_bytes": peak_bytes()}))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), TorchSettings(**json.loads(sys.argv[3])))
