"""The spellings of Fluid 1.6 that neither add nor drop an axis."""

from collections.abc import Sequence

from keel.fluid import layers
from keel.fluid._layer import Layer
from keel.fluid._refusals import only
from keel.fluid._types import DType
from keel.fluid.framework import Variable
from keel.fluid.layers.nn import _lookup
from keel.fluid.param_attr import Attr


def data(
    name: str, shape: Sequence[int | None], dtype: DType = "float32", lod_level: int = 0
) -> Variable:
    """Its feeds must have this shape and type."""
    variable = layers.data(name, shape, False, dtype, lod_level)
    variable.need_check_feed = True
    return variable


def embedding(
    input: Variable,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Attr = None,
    dtype: DType = "float32",
) -> Variable:
    only("embedding", is_distributed=(is_distributed, False))
    return _lookup("lookup_table_v2", input, size, padding_idx, param_attr, dtype)


def one_hot(input: Variable, depth: int, allow_out_of_range: bool = False) -> Variable:
    attrs = {"depth": depth, "allow_out_of_range": bool(allow_out_of_range)}
    return Layer("one_hot_v2").op("one_hot_v2", {"X": input}, **attrs)
