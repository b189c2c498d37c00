"""Prints PyTorch's losses on cnn_problem.py, in double precision. To record them again:

PYTHONPATH=. .peers/bin/python tests/e2e/torch_losses.py > tests/e2e/data/torch_losses.json
"""

import json
import math

import torch

import cnn_problem
from bench.torch_networks import cnn


def refuse_a_kink(_layer, _inputs, outputs):
    """Within rounding of zero, a ReLU may go either way in single precision, and so may the run."""
    assert outputs.abs().min() > 1e-5, "choose another seed in cnn_problem.py"


def losses(method, rate):
    images, labels = map(torch.from_numpy, cnn_problem.batch())
    pixels = images.double().unsqueeze(1)
    inputs = (pixels - pixels.mean()) / pixels.std(correction=0)
    network = cnn(images.shape[1:], cnn_problem.CLASSES).double()
    network.load_state_dict({k: torch.from_numpy(v) for k, v in cnn_problem.weights().items()})
    network.fc1.register_forward_hook(refuse_a_kink)
    if method == "adam":
        optimizer = torch.optim.Adam(network.parameters(), rate)
    else:
        optimizer = torch.optim.SGD(network.parameters(), rate, momentum=0.9)

    for step in range(1, cnn_problem.STEPS + 1):
        if method == "adam":
            # Keel adds epsilon to the root before its bias is corrected, and PyTorch after.
            optimizer.param_groups[0]["eps"] = 1e-8 / math.sqrt(1 - 0.999**step)
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(inputs), labels.long())
        loss.backward()
        optimizer.step()
        yield loss.item()


if __name__ == "__main__":
    results = {method: list(losses(method, rate)) for method, rate in cnn_problem.RATES.items()}
    print(json.dumps({"torch": torch.__version__} | results, indent=2))
