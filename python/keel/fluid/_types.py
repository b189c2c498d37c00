"""Paddle's enumeration of types, and NumPy's names for it."""

import enum
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from keel.fluid._refusals import unsupported


class VarType(enum.Enum):
    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    LOD_TENSOR = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    READER = 15
    RAW = 17
    UINT8 = 20
    INT8 = 21

    def __int__(self) -> int:
        return self.value


class VarDesc:
    VarType = VarType


DType = VarType | DTypeLike

NUMPY_TYPES: dict[VarType, np.dtype[Any]] = {
    VarType.BOOL: np.dtype(np.bool_),
    VarType.INT32: np.dtype(np.int32),
    VarType.INT64: np.dtype(np.int64),
    VarType.FP32: np.dtype(np.float32),
    VarType.FP64: np.dtype(np.float64),
    VarType.UINT8: np.dtype(np.uint8),
}
VAR_TYPES = {dtype: kind for kind, dtype in NUMPY_TYPES.items()}


def var_type(dtype: DType) -> VarType:
    kind = dtype if isinstance(dtype, VarType) else VAR_TYPES.get(np.dtype(dtype))
    if kind is None or kind not in NUMPY_TYPES:
        raise unsupported(f"the dtype {dtype}")
    return kind
