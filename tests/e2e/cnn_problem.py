"""One seeded batch and seeded weights for `cnn`, from which Keel and PyTorch both train."""

import numpy as np

from helpers import make_images

STEPS = 10
SIZE = 28
CLASSES = 10
# Adam is blind to the scale of a gradient, and momentum is not.
RATES = {"adam": 0.0001, "momentum": 0.001}


def batch():
    return make_images(40, SIZE, CLASSES)


def weights():
    """By PyTorch's names, in its layouts. No tensor is constant, so that each one matters."""
    random = np.random.RandomState(3)
    arrays = {}
    for name, shape in [
        ("conv1", (32, 1, 3, 3)),
        ("conv2", (64, 32, 3, 3)),
        ("fc1", (128, 64 * (SIZE // 4) ** 2)),
        ("fc2", (CLASSES, 128)),
    ]:
        arrays[f"{name}.weight"] = random.uniform(-1, 1, shape) / np.sqrt(np.prod(shape[1:]))
    for name, units in [("fc1", 128), ("fc2", CLASSES), ("bn1", 32), ("bn2", 64)]:
        arrays[f"{name}.bias"] = random.uniform(-0.2, 0.2, units)
    for name, units in [("bn1", 32), ("bn2", 64)]:
        for tensor in ["weight", "running_mean", "running_var"]:
            arrays[f"{name}.{tensor}"] = random.uniform(0.5, 1.5, units)
    return {name: array.astype(np.float32) for name, array in arrays.items()}
