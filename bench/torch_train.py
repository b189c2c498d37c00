"""Times PyTorch's training steps in one Trial, on batches that are ready in memory."""

import itertools
from collections.abc import Callable
from functools import partial

import torch
from torch.nn.functional import cross_entropy, smooth_l1_loss

from bench.torch_networks import NETWORKS
from bench.trial import Settings, Trial
from bench.workloads import CLASSES, WORKLOADS, Workload

OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": torch.optim.Adam,
    "adamax": torch.optim.Adamax,
    "momentum": partial(torch.optim.SGD, momentum=0.9),
    "rmsprop": partial(torch.optim.RMSprop, lr=1e-3, alpha=0.95, eps=1e-6),
}

Batch = tuple[torch.Tensor, torch.Tensor]


def ssd_loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    classes = targets[..., 4].long()
    matched = classes > 0
    entropy = cross_entropy(outputs[..., 4:].flatten(0, 1), classes.flatten(), reduction="none")
    entropy = entropy.view_as(classes)
    standing = entropy.detach().masked_fill(matched, -1).argsort(1, descending=True).argsort(1)
    counted = matched | (standing < 3 * matched.sum(1, keepdim=True))
    distance = smooth_l1_loss(outputs[..., :4], targets[..., :4], reduction="none").sum(-1)
    return (entropy * counted + distance * matched).sum() / matched.sum()


def make_batches(workload: Workload, settings: Settings) -> list[Batch]:
    layout = torch.channels_last if settings["channels_last"] else torch.contiguous_format
    return [
        (torch.from_numpy(inputs).clone(memory_format=layout), torch.from_numpy(targets))
        for inputs, targets in workload.batches()
    ]


def make_step(trial: Trial) -> Callable[[Batch], None]:
    workload, settings = WORKLOADS[trial.workload], trial.settings
    network = NETWORKS[trial.workload](workload.sample_shape, CLASSES)
    if settings["channels_last"]:
        network = network.to(memory_format=torch.channels_last)
    flavour = settings["optimizer"]
    options = {"foreach": False} if flavour == "loop" else {flavour: True}
    optimizer = OPTIMIZERS[workload.optimizer](network.parameters(), **options)

    def loss(batch: Batch) -> torch.Tensor:
        return (ssd_loss if workload.priors else cross_entropy)(network(batch[0]), batch[1])

    if trial.bf16:
        loss = torch.autocast("cpu", torch.bfloat16)(loss)
    forward = torch.compile(loss) if "network" in settings["compile"] else loss
    update = torch.compile(optimizer.step) if "update" in settings["compile"] else optimizer.step

    def step(batch: Batch) -> None:
        optimizer.zero_grad()
        forward(batch).backward()
        update()

    return step


def main(trial: Trial) -> None:
    workload, settings = WORKLOADS[trial.workload], trial.settings
    torch.set_flush_denormal(settings["flush_denormal"])  # first, so that new threads inherit it
    torch.set_num_threads(settings["threads"])
    torch.manual_seed(0)
    batches, step = itertools.cycle(make_batches(workload, settings)), make_step(trial)
    warm_up = 20 if workload.has_quick_steps else 2
    trial.time(lambda: step(next(batches)), warm_up, compiles=settings["compile"] != "nothing")


if __name__ == "__main__":
    main(Trial.from_arguments())
