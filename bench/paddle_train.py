"""Times Paddle's training steps in one Trial, on batches that are ready in memory."""

import itertools
from functools import partial

import paddle
from paddle import Tensor
from paddle.nn.functional import cross_entropy, smooth_l1_loss

from bench.paddle_networks import NETWORKS
from bench.trial import Trial
from bench.workloads import WORKLOADS

OPTIMIZERS = {
    "adam": paddle.optimizer.Adam,
    "adamax": paddle.optimizer.Adamax,
    "momentum": paddle.optimizer.Momentum,
    "rmsprop": partial(paddle.optimizer.RMSProp, 1e-3),
}


def ssd_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    classes = targets[..., 4].astype("int64")
    matched = (classes > 0).astype("float32")
    entropy = cross_entropy(outputs[..., 4:], classes, reduction="none").reshape(classes.shape)
    standing = (entropy.detach() * (1 - matched) - matched).argsort(1, descending=True).argsort(1)
    is_hard = standing.astype("float32") < 3 * matched.sum(1, keepdim=True)
    counted = paddle.maximum(matched, is_hard.astype("float32"))
    distance = smooth_l1_loss(outputs[..., :4], targets[..., :4], reduction="none").sum(-1)
    return (entropy * counted + distance * matched).sum() / matched.sum()


def main(trial: Trial) -> None:
    workload = WORKLOADS[trial.workload]
    paddle.base.core.set_num_threads(trial.settings["threads"])
    paddle.seed(0)
    batches = itertools.cycle([[*map(paddle.to_tensor, pair)] for pair in workload.batches()])
    network = NETWORKS[trial.workload]()
    if trial.settings["to_static"]:
        network = paddle.jit.to_static(network, full_graph=True)
    optimizer = OPTIMIZERS[workload.optimizer](parameters=network.parameters())
    loss = ssd_loss if workload.priors else cross_entropy

    def step() -> None:
        inputs, targets = next(batches)
        loss(network(inputs), targets).backward()
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)

    trial.time(step, 20 if workload.has_quick_steps else 1, compiles=trial.settings["to_static"])


if __name__ == "__main__":
    main(Trial.from_arguments())
