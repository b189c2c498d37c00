"""Training on the double of libcuda, which interprets what the real NVRTC makes of each kernel."""

import pytest

from doubles import find_double
from helpers import write_idx_folder, write_table

MLP = ["--model", "mlp", "--data", "table.csv", "--set", "hidden=[70,20]", "--batch", 20]
CNN = ["--model", "cnn", "--data", "images", "--set", "hidden=[8]", "--batch", 5]


@pytest.fixture
def cuda(keel):
    write_table(keel.folder / "table.csv")
    write_idx_folder(keel.folder / "images", train=12, val=2, size=4)
    return find_double(keel, "cuda")


def weights(cuda, options, device, **variables):
    """Two steps, so that graphs are both built and replayed."""
    out = cuda.keel.folder / device
    arguments = [*options, "--steps", 2, "--device", device, "--out", out]
    cuda.keel.run("train", *arguments, env=cuda.environment(**variables))
    return (out / "weights.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("options", "device", "hasty"),
    [
        ([*MLP, "--group", 8], "cuda:0", "copies"),
        ([*MLP, "--group", 3], "cuda:0,cuda:1,cuda:2,cuda:3", "kernels"),
        ([*MLP, "--group", 3], "cuda:2,cpu,cuda:2", "copies"),
        ([*CNN, "--group", 2], "cuda:1", "kernels"),
    ],
)
def test_the_weights_are_the_cpus(cuda, options, device, hasty):
    assert weights(cuda, options, device, DOUBLE_CUDA_HASTY=hasty) == weights(cuda, options, "cpu")


def test_auto_takes_the_visible_cards(cuda):
    env = cuda.environment(CUDA_VISIBLE_DEVICES="3,1")
    said = cuda.keel.run("train", *MLP, "--group", 8, "--steps", 1, env=env).stderr
    assert "cuda:0 (Test double)" in said
    assert "cuda:1 (Test double)" in said
    assert "cuda:2" not in said


def test_hidden_cards_are_explained(cuda):
    env = cuda.environment(CUDA_VISIBLE_DEVICES="-1")
    said = cuda.keel.run("train", *MLP, "--device", "cuda:0", env=env, code=5).stderr
    assert 'CUDA_ERROR_NO_DEVICE (no card); CUDA_VISIBLE_DEVICES is "-1"' in said
