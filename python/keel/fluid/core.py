"""paddle.fluid.core"""

from keel._errors import Error as EnforceNotMet
from keel.fluid._places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    get_cuda_device_count,
    is_compiled_with_cuda,
)
from keel.fluid._refusals import missing_from
from keel.fluid._tensor import LoDTensor, Scope
from keel.fluid._types import VarDesc

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "EOFException",
    "EnforceNotMet",
    "LoDTensor",
    "Scope",
    "VarDesc",
    "get_cuda_device_count",
    "is_compiled_with_cuda",
]
__getattr__ = missing_from(__name__)


class EOFException(Exception):
    """A program's reader has no more batches."""
