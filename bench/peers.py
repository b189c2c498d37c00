"""The other frameworks: their settings as installed, and the changes that may be faster.

Changes come likeliest gain first, so that later ones are judged on top of them.
"""

import os
import sys
from collections.abc import Callable
from ctypes.util import find_library
from dataclasses import dataclass
from importlib.metadata import version

from bench.trial import Settings
from bench.workloads import Workload

TCMALLOC = find_library("tcmalloc_minimal")
ALLOCATORS: list[Settings] = [{"tcmalloc": True}] if TCMALLOC else []


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    module: str  # times one Trial
    defaults: Settings  # beside `threads` and `tcmalloc`
    changes: Callable[[Workload], list[Settings]]
    environment: Callable[[Settings], dict[str, str]] = lambda _: {}

    def __str__(self) -> str:
        return f"{self.name} {version(self.package)}"

    def first_settings(self, cores: int) -> Settings:
        return {"threads": cores, "tcmalloc": False} | self.defaults

    def changes_to_try(self, workload: Workload, cores: int) -> list[Settings]:
        threads = {max(cores // 2, 1), len(os.sched_getaffinity(0))} - {1}
        threads |= {1} if workload.has_quick_steps else set()
        return self.changes(workload) + [{"threads": count} for count in sorted(threads - {cores})]


def torch_changes(workload: Workload) -> list[Settings]:
    overheads: list[Settings] = [
        {"optimizer": "foreach"},
        {"compile": "update"},
        {"compile": "network and update"},
    ]
    return [
        *([{"channels_last": True}] if workload.has_images else []),
        *ALLOCATORS,
        {"flush_denormal": True},
        {"optimizer": "fused"},
        {"compile": "network"},
        *(overheads if workload.has_quick_steps else []),
    ]


TORCH = Peer(
    "PyTorch",
    "torch",
    "bench.torch_train",
    {"channels_last": False, "flush_denormal": False, "optimizer": "loop", "compile": "nothing"},
    torch_changes,
    lambda _: {"TORCHINDUCTOR_CACHE_DIR": f"{sys.prefix}/inductor"},
)

PADDLE = Peer(
    "Paddle",
    "paddlepaddle",
    "bench.paddle_train",
    {"onednn": False, "to_static": False},
    lambda _: [{"onednn": True}, *ALLOCATORS, {"to_static": True}],
    lambda settings: {
        "OMP_NUM_THREADS": str(settings["threads"]),
        "FLAGS_use_onednn": str(int(settings["onednn"])),
    },
)

ONNX_RUNTIME = Peer(
    "ONNX Runtime",
    "onnxruntime",
    "bench.onnx_predict",
    {"fixed_batch": False, "flush_denormal": False},
    lambda _: [{"fixed_batch": True}, {"flush_denormal": True}, *ALLOCATORS],
)
