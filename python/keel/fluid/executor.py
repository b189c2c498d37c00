"""Running programs."""

import contextlib
import itertools
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keel._errors import Error, InputError, OutOfMemoryError
from keel._settings import settings
from keel.fluid._native import RunOptions, Value
from keel.fluid._places import (
    CPUPlace,
    Place,
    devices_for,
    mention_idle_gpus,
    notice,
    places_like,
)
from keel.fluid._refusals import missing_from, only
from keel.fluid._tensor import LoDTensor, Scope
from keel.fluid._types import NUMPY_TYPES, VAR_TYPES
from keel.fluid.compiler import CompiledProgram
from keel.fluid.framework import Program, Variable, _checked, default_main_program

__getattr__ = missing_from(__name__)

Feed = Mapping[str, Any]
Fetches = Variable | str | Sequence[Variable | str] | None

# The groups of a data-parallel run are those of `keel train`.
_PHOTO_GROUP, _GROUP = 16, 128
_TINY_IMAGE = 64 * 64 * 4  # elements

_scope: Scope | None = None


def global_scope() -> Scope:
    global _scope
    _scope = _scope or Scope()
    return _scope


@contextlib.contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    global _scope
    previous, _scope = _scope, scope
    try:
        yield
    finally:
        _scope = previous


def _has_declared_shape(variable: Variable, array: NDArray[Any]) -> bool:
    return array.ndim == len(variable.shape) and all(
        wanted in (-1, size)
        for wanted, size in zip(variable.shape[1:], array.shape[1:], strict=True)
    )


def _value_for(variable: Variable, given: Any) -> Value:
    declared = NUMPY_TYPES[variable.dtype]
    if isinstance(given, LoDTensor):
        array, offsets = given._value
    else:
        array, offsets = given if isinstance(given, np.ndarray) else np.array(given, declared), ()
    if array.ndim == 0:
        array = array.reshape(1)
    if array.dtype.kind not in "biuf":
        raise InputError(f"the feed for {variable} holds {array.dtype}, not numbers")
    if variable.need_check_feed and (
        array.dtype != declared or not _has_declared_shape(variable, array)
    ):
        raise InputError(f"the feed for {variable} is {array.dtype}{list(array.shape)}")
    if array.dtype not in VAR_TYPES:
        array = array.astype(declared)
    return Value(array, offsets if variable.lod_level else ())


def _join(name: str, parts: Sequence[Value]) -> Value:
    """The places' batches as one."""
    if len(parts) == 1:
        return parts[0]
    if len({part.array.shape[1:] for part in parts}) > 1:
        shapes = ", ".join(str(list(part.array.shape)) for part in parts)
        raise InputError(f"the places' feeds for {name} must make one batch, and are {shapes}")
    lengths = [b - a for part in parts for a, b in itertools.pairwise(part.offsets)]
    offsets = [0, *itertools.accumulate(lengths)] if lengths else ()
    return Value(np.concatenate([part.array for part in parts]), offsets)


def _values(program: Program, feeds: Sequence[Feed]) -> dict[str, Value]:
    variables, values = program.global_block().vars, {}
    if any(feed.keys() != feeds[0].keys() for feed in feeds[1:]):
        raise InputError("the places' feeds name different variables")
    for name in feeds[0]:
        if name in variables:
            values[name] = _join(name, [_value_for(variables[name], f[name]) for f in feeds])
        else:
            warnings.warn(f"{name} is fed, but the program has no such variable", stacklevel=4)
    if len(feeds) > 1:
        _mention_global_batch(len(feeds))
    return values


def _mention_global_batch(places: int) -> None:
    notice(
        f"as in Fluid, each of the {places} places takes a whole batch from a reader or a list of "
        f"feeds, so a step's batch is {places} times the script's"
    )


def _gather(program: Program, feed: Feed | Sequence[Feed] | None, places: int) -> dict[str, Value]:
    """What the script feeds, and what the program's loaders supply."""
    feeds = feed if isinstance(feed, Sequence) else [feed or {}]
    if not 1 <= len(feeds) <= places or not all(isinstance(one, Mapping) for one in feeds):
        raise InputError(f"feed must be a dict, or a list of at most {places}: one for each place")
    values = _values(program, feeds)
    for loader in program._loaders:
        if not all(variable.name in values for variable in loader._variables):
            values |= _values(program, loader._take(places))
    return values


def _fixed_group(values: Mapping[str, Value]) -> int:
    images = (array for array, _ in values.values() if array.ndim == 4)
    return _PHOTO_GROUP if any(image[:1].size > _TINY_IMAGE for image in images) else _GROUP


def _mention_cut_sums(program: Program, values: Mapping[str, Value], options: RunOptions) -> None:
    """Means are the same in groups as on Fluid's places. Sums over samples are not."""
    samples = max(len(offsets) - 1 if offsets else len(array) for array, offsets in values.values())
    if min(options.group, samples) == math.ceil(samples / options.places):
        return
    block = program.global_block()
    for op in block.ops:
        if op.type != "reduce_sum":
            continue
        x = block.var(op.input("X")[0])
        axes = (axis % len(x.shape) for axis in op.attrs.get("dim", [0]))
        if x.shape[:1] != (-1,) or not (op.attrs.get("reduce_all") or 0 in axes):
            continue
        if x.op and x.op.type == "ssd_loss" and x.op.attr("normalize"):  # its sum is a mean
            continue
        notice(
            f"the reduce_sum at {op.attrs.get('origin', x.name)} adds up a group of at most "
            f"{options.group} samples, where Fluid adds up a place's share of the batch; "
            "keel-paddle --group N sets the size"
        )


def _advice(program: Program, values: Mapping[str, Value], refusal: Error) -> list[str]:
    """What the library cannot know: the command's options, and which feed may be to blame."""
    if isinstance(refusal, OutOfMemoryError) or "cut into groups" in str(refusal):
        return [
            "With the script as it is, keel-paddle --group N works through each batch N samples "
            "at a time, --memory sets the budget and --device the devices."
        ]
    fed = ((program.global_block().var(name), value.array) for name, value in values.items())
    return [
        f"The feed for {variable} has the shape {list(array.shape)}."
        for variable, array in fed
        if not _has_declared_shape(variable, array)
    ]


def _fetch_names(fetch_list: Fetches) -> list[str]:
    items = [fetch_list] if isinstance(fetch_list, Variable | str) else fetch_list or ()
    for item in items:
        if not isinstance(item, Variable | str):
            raise InputError(f"fetch_list holds {item!r}, which is not a Variable or a name")
    return [item if isinstance(item, str) else item.name for item in items]


def _as_numpy(name: str, value: Value) -> Any:
    if value.offsets:
        raise InputError(f"{name} has a LoD, which an array would lose: pass return_numpy=False")
    return value.array


class Executor:
    def __init__(self, place: Place | None = None) -> None:
        if not isinstance(place, Place | None):
            raise InputError(f"Executor needs a CPUPlace or a CUDAPlace, and this is {place!r}")
        self.place = place or CPUPlace()
        self._has_trained = False

    def close(self) -> None:
        """In Fluid it only takes leave of parameter servers."""

    def run(
        self,
        program: Program | CompiledProgram | None = None,
        feed: Feed | Sequence[Feed] | None = None,
        fetch_list: Fetches = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        return_merged: bool = True,
        use_prune: bool = False,
    ) -> list[Any]:
        only("Executor.run", return_merged=(return_merged, True), use_prune=(use_prune, False))
        places, parallel = [self.place], False
        if isinstance(program, CompiledProgram):
            if parallel := program._is_data_parallel:
                places = program._places = program._places or places_like(self.place)
            program = program._program
        program = default_main_program() if program is None else _checked(program)

        names = _fetch_names(fetch_list)
        values = _gather(program, feed, len(places))
        devices = devices_for(places)
        if values and not self._has_trained and program._trains():
            self._has_trained = True
            mention_idle_gpus(devices)
        group = settings.group or (_fixed_group(values) if parallel else 0)
        options = RunOptions(
            devices, settings.threads or 0, settings.memory or 0, group, len(places)
        )
        if group and values:
            _mention_cut_sums(program, values, options)
        try:
            found = (scope or global_scope())._native.run(program._native(), options, values, names)
        except (OutOfMemoryError, InputError) as refusal:
            lines = [str(refusal), *_advice(program, values, refusal)]
            raise type(refusal)("\n".join(lines)) from None
        return list(map(_as_numpy, names, found) if return_numpy else map(LoDTensor, found))
