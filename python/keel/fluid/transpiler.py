"""Requests to save memory, which Keel's plan meets unasked."""

from typing import Any

from keel.fluid._refusals import missing_from
from keel.fluid.framework import Program

__getattr__ = missing_from(__name__)


def memory_optimize(
    input_program: Program,
    skip_opt_set: Any = None,
    print_log: bool = False,
    level: int = 0,
    skip_grads: bool = True,
) -> None:
    pass


def release_memory(input_program: Program, skip_opt_set: Any = None) -> None:
    pass
