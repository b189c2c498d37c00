"""The instruction sets and the other builds that must give the same bits."""

import os
import platform
from pathlib import Path

import pytest

# What each instruction set needs of the CPU, as /proc/cpuinfo names it.
ISA_FLAGS = {
    "avx512": {"avx512f", "avx512dq", "fma"},
    "avx2": {"avx2", "fma"},
    "neon": {"asimd"},
    "generic": set(),
}
NATIVE_ISAS = ["generic", *(["neon"] if platform.machine() == "aarch64" else ["avx2", "avx512"])]
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


def need_isa(isa):
    if not ISA_FLAGS[isa] <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this {platform.machine()} CPU has no {isa}")


def other_build(variable):
    return os.environ.get(variable) or pytest.skip("`make test OTHER_BUILDS=ON` makes other builds")
