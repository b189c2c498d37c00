"""timm_steered.py MODEL CASE STATISTICS RELUS OUT

Writes the float64 gradients of a case of timm_cases.py when its ReLUs and its max-pool choose as
they did in another pass: Keel's, whose ReLU outputs are in RELUS, and PyTorch's own in fp32.
"""

import sys

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from timm_cases import gradients, network_and_images


def hooked(network, hooks, *arguments):
    """The gradients, with a forward hook on each module of some types."""
    handles = [
        m.register_forward_hook(hooks[type(m)]) for m in network.modules() if type(m) in hooks
    ]
    found = gradients(network, *arguments)
    for handle in handles:
        handle.remove()
    return found


def steered(network, images, labels, training, relus):
    """`flips` counts the ReLUs that float64 would set otherwise. `drift` is the largest error of a
    ReLU's output, relative to its layer's largest: it shows that only near-ties were steered."""
    guide, flips, drift = None, 0, 0.0

    def rectify(_, inputs, own):
        nonlocal guide, relus, flips, drift
        guide, relus = relus[: own.numel()], relus[own.numel() :]
        guide = guide.view(own.permute(0, 2, 3, 1).shape).permute(0, 3, 1, 2)
        flips += int(((guide > 0) != (own > 0)).sum())
        drift = max(drift, ((guide - own).abs().max() / own.max()).item())
        return inputs[0] * (guide > 0)

    def pool(module, inputs, own):
        window = module.kernel_size, module.stride, module.padding
        _, chosen = nn.functional.max_pool2d(guide, *window, return_indices=True)
        return inputs[0].flatten(2).gather(2, chosen.flatten(2)).view_as(own)

    hooks = {nn.ReLU: rectify, nn.MaxPool2d: pool}
    found = hooked(network, hooks, images, labels, torch.float64, training)
    assert len(relus) == 0
    return found, {"flips": torch.tensor(flips), "drift": torch.tensor(drift)}


def peers_relus(network, images, labels, training):
    outputs = []
    hooks = {nn.ReLU: lambda _, __, y: outputs.append(y.detach().permute(0, 2, 3, 1).flatten())}
    hooked(network, hooks, images, labels, torch.float32, training)
    return torch.cat(outputs)


def main(name, case, statistics, keels_relus, out):
    network, images = network_and_images(name)
    for module in network.modules():
        if isinstance(module, nn.ReLU):
            module.inplace = False
    problem = network, images, load_file(case)["labels"].long(), statistics == "training"
    guides = {
        "keel": torch.from_numpy(np.fromfile(keels_relus, np.float32)),
        "peer": peers_relus(*problem),
    }
    tensors = {}
    for who, relus in guides.items():
        found, facts = steered(*problem, relus)
        tensors |= {f"{who}/{key}": value.contiguous() for key, value in found.items()}
        tensors |= {f"{who}.{key}": value for key, value in facts.items()}
    save_file(tensors, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
