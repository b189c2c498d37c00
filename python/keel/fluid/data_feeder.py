"""From lists of samples to feeds."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from keel._errors import InputError
from keel.fluid._native import Value
from keel.fluid._places import Place, places_like
from keel.fluid._readers import Reader, batch
from keel.fluid._refusals import missing_from
from keel.fluid._tensor import LoDTensor
from keel.fluid._types import NUMPY_TYPES
from keel.fluid.framework import Program, Variable, default_main_program

__getattr__ = missing_from(__name__)

Samples = Iterable[Sequence[Any]]
Feed = dict[str, LoDTensor]


def _stack(variable: Variable, fields: Sequence[Any]) -> LoDTensor:
    """One field of every sample, as the variable declares it."""
    offsets, shape = [], variable.shape
    try:
        if variable.lod_level:
            offsets = [0, *itertools.accumulate(map(len, fields))]
            fields = [row for rows in fields for row in rows]
        array = np.array(fields, NUMPY_TYPES[variable.dtype])
        if array.ndim != len(shape) and shape.count(-1) <= 1:
            array = array.reshape(shape)
    except (TypeError, ValueError) as cause:
        raise InputError(f"the samples do not fit {variable}: {cause}") from None
    return LoDTensor(Value(array, offsets))


def stack_samples(variables: Sequence[Variable], samples: Samples) -> Feed:
    samples = list(samples)
    for sample in samples:
        if len(sample) != len(variables):
            names = ", ".join(variable.name for variable in variables)
            raise InputError(f"a sample has {len(sample)} fields, and the feed list is {names}")
    return {
        variable.name: _stack(variable, [sample[index] for sample in samples])
        for index, variable in enumerate(variables)
    }


class DataFeeder:
    def __init__(
        self, feed_list: Iterable[Variable | str], place: Place, program: Program | None = None
    ) -> None:
        block = (program or default_main_program()).global_block()
        self._variables = [block.var(item) if isinstance(item, str) else item for item in feed_list]
        self.feed_names = [variable.name for variable in self._variables]
        self.place = place

    def feed(self, iterable: Samples) -> Feed:
        return stack_samples(self._variables, iterable)

    def feed_parallel(
        self, iterable: Sequence[Samples], num_places: int | None = None
    ) -> Iterator[Feed]:
        places = num_places or len(places_like(self.place))
        if len(iterable) != places:
            raise InputError(f"feed_parallel has {len(iterable)} batches for {places} places")
        return map(self.feed, iterable)

    def decorate_reader(
        self,
        reader: Reader[Samples],
        multi_devices: bool,
        num_places: int | None = None,
        drop_last: bool = True,
    ) -> Reader[Feed | list[Feed]]:
        if not multi_devices:
            return lambda: map(self.feed, reader())
        rounds = batch(reader, num_places or len(places_like(self.place)), drop_last)
        return lambda: (list(self.feed_parallel(batches, num_places)) for batches in rounds())
