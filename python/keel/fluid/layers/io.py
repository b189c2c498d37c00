"""Where a program's data comes in."""

from collections.abc import Sequence

from keel._errors import InputError
from keel.fluid import unique_name
from keel.fluid._places import Place
from keel.fluid._refusals import any_layer, only
from keel.fluid._types import DType, VarType
from keel.fluid.framework import Variable, default_main_program
from keel.fluid.reader import Loader

__getattr__ = any_layer


def data(
    name: str,
    shape: Sequence[int | None],
    append_batch_size: bool = True,
    dtype: DType = "float32",
    lod_level: int = 0,
    type: VarType = VarType.LOD_TENSOR,
    stop_gradient: bool = True,
) -> Variable:
    only("data", type=(type, VarType.LOD_TENSOR))
    if append_batch_size and all(size is not None and size >= 0 for size in shape):
        shape = [-1, *shape]
    block = default_main_program().global_block()
    return block.create_var(
        name, shape=shape, dtype=dtype, lod_level=lod_level, stop_gradient=stop_gradient
    )


def py_reader(
    capacity: int,
    shapes: Sequence[Sequence[int]],
    dtypes: Sequence[DType],
    lod_levels: Sequence[int] | None = None,
    name: str | None = None,
    use_double_buffer: bool = True,
) -> Loader:
    lod_levels = lod_levels or [0] * len(shapes)
    if not len(shapes) == len(dtypes) == len(lod_levels):
        raise InputError("py_reader: shapes, dtypes and lod_levels differ in length")
    prefix = unique_name.generate("read_file")
    variables = [
        data(unique_name.generate(f"{prefix}.tmp"), shape, False, dtype, lod_level)
        for shape, dtype, lod_level in zip(shapes, dtypes, lod_levels, strict=True)
    ]
    return create_py_reader_by_data(capacity, variables)


def create_py_reader_by_data(
    capacity: int,
    feed_list: Sequence[Variable],
    name: str | None = None,
    use_double_buffer: bool = True,
) -> Loader:
    return Loader(feed_list, capacity, iterable=False)


def read_file(reader: Loader) -> Variable | list[Variable]:
    variables = reader._variables
    return variables[0] if len(variables) == 1 else list(variables)


def double_buffer(reader: Loader, place: Place | None = None, name: str | None = None) -> Loader:
    """Every reader already works ahead."""
    return reader
