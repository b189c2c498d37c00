"""The weights that examples/fluid trains depend on no switch, count of places, device or budget."""

import os
import re

import numpy as np
import pytest

from fluid_examples import EXAMPLES
from helpers import long

SMALL_SSD = "--scale 0.125 --size 64 --batch_size 10 --samples 20 --epochs 1"


def weights(keel_paddle, command, **env):
    """Runs `FLAGS... NAME.py ARGUMENTS...`, and gives the files that it saves."""
    words = [EXAMPLES / word if word.endswith(".py") else word for word in command.split()]
    keel_paddle.run(*words, "--save_dir", "model", env={"CPU_NUM": "1"} | env)
    return saved_weights(keel_paddle.folder / "model")


def saved_weights(folder):
    files = {path.name: path.read_bytes() for path in folder.glob("*.[wb]_*")}
    assert files
    for name, record in files.items():
        start = 20 + int.from_bytes(record[16:20], "little")
        assert np.isfinite(np.frombuffer(record[start:], "<f4")).all(), name
    return files


@pytest.mark.parametrize(
    ("size", "settings"),
    [
        ("--epochs 2 --samples 600 --batch_size 300", [(1, False), (2, True), (4, False)]),
        pytest.param(
            "--epochs 300 --samples 1024",
            [(places, mkldnn) for places in (1, 2, 4) for mkldnn in (False, True)],
            marks=long,
        ),
    ],
    ids=["short", "300 epochs"],
)
def test_places_and_mkldnn(keel_paddle, size, settings):
    first, *others = (
        weights(keel_paddle, f"mlp.py {size}" + " --use_mkldnn" * mkldnn, CPU_NUM=str(places))
        for places, mkldnn in settings
    )
    assert all(other == first for other in others)


def test_ssd_on_two_devices(keel_paddle):
    one = weights(keel_paddle, f"--group 4 ssd.py {SMALL_SSD}")
    two = weights(keel_paddle, f"--group 4 --device cpu,cpu ssd.py {SMALL_SSD}", CPU_NUM="2")
    assert one == two


@long
def test_ssd_on_two_opencl_devices(keel_paddle):
    two = f"--group 5 --device opencl:0,opencl:1 ssd.py {SMALL_SSD} --use_gpu"
    got = weights(keel_paddle, two, POCL_DEVICES="pthread pthread")
    assert got == weights(keel_paddle, f"--group 5 ssd.py {SMALL_SSD}")


@long
def test_ssd_at_batch_64_within_900_mib(keel_paddle):
    job = "--batch_size 64 --samples 192 --epochs 1"
    flags = ["--group", 16, "--memory", "900M"]
    with keel_paddle.start(*flags, EXAMPLES / "ssd.py", *job.split(), "--save_dir", "small") as run:
        printed, complaints = run.stdout.read(), run.stderr.read()
        _, status, usage = os.wait4(run.pid, 0)
    assert status == 0, complaints
    assert len(re.findall(r"^step ", printed, re.MULTILINE)) == 3
    print(f"\npeak RSS {usage.ru_maxrss >> 10} MiB")
    assert usage.ru_maxrss <= 900 << 10
    two = weights(keel_paddle, f"--group 16 --device cpu,cpu ssd.py {job}")
    assert two == saved_weights(keel_paddle.folder / "small")
