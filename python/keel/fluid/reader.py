"""py_reader, PyReader and DataLoader: one loader under three sets of names."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from keel._errors import InputError
from keel._settings import settings
from keel.fluid._native import Value
from keel.fluid._places import Place
from keel.fluid._readers import Reader, batch, buffered
from keel.fluid._refusals import missing_from, unsupported
from keel.fluid._tensor import LoDTensor
from keel.fluid._types import NUMPY_TYPES
from keel.fluid.core import EOFException
from keel.fluid.data_feeder import Samples, stack_samples
from keel.fluid.framework import Variable

__getattr__ = missing_from(__name__)

Places = Place | Sequence[Place] | None
Feed = Mapping[str, Any]


def _copied(variable: Variable, given: Any) -> LoDTensor:
    """A reader may fill the same arrays again while a feed waits in the queue."""
    if isinstance(given, LoDTensor):
        return LoDTensor(Value(given._value.array.copy(), given._value.offsets))
    has_type = isinstance(given, np.ndarray)
    return LoDTensor(Value(np.array(given, None if has_type else NUMPY_TYPES[variable.dtype])))


class Loader:
    """Makes feeds on a thread. A script iterates over them, or else runs of the program take them
    between start() and an EOFException."""

    def __init__(
        self,
        feed_list: Sequence[Variable] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
        use_multiprocess: bool = False,
        drop_last: bool = True,
    ) -> None:
        if not feed_list:
            raise unsupported("a loader with no feed_list, which only dygraph mode allows")
        self._variables = list(feed_list)
        self._capacity, self.iterable = capacity or 1, iterable
        self._return_list, self._drop_last = return_list, drop_last
        self._source: Reader[Feed] | None = None
        self._places = 1
        self._started: Generator[Feed, None, None] | None = None
        if not iterable:
            self._variables[0].block.program._loaders.append(self)

    def _read_from(self, source: Reader[Feed], places: Places) -> "Loader":
        self._source, self._places = source, len(places) if isinstance(places, Sequence) else 1
        return self

    def _by_name(self, arrays: Sequence[Any]) -> Feed:
        if len(arrays) != len(self._variables):
            raise InputError(f"a batch has {len(arrays)} arrays for {self._variables}")
        return {v.name: _copied(v, array) for v, array in zip(self._variables, arrays, strict=True)}

    def set_batch_generator(self, reader: Reader[Sequence[Any]], places: Places = None) -> "Loader":
        return self._read_from(lambda: map(self._by_name, reader()), places)

    def set_sample_list_generator(self, reader: Reader[Samples], places: Places = None) -> "Loader":
        stack = partial(stack_samples, self._variables)
        return self._read_from(lambda: map(stack, reader()), places)

    def set_sample_generator(
        self,
        reader: Reader[Sequence[Any]],
        batch_size: int,
        drop_last: bool = True,
        places: Places = None,
    ) -> "Loader":
        return self.set_sample_list_generator(batch(reader, batch_size, drop_last), places)

    def decorate_sample_generator(
        self,
        sample_generator: Reader[Sequence[Any]],
        batch_size: int,
        drop_last: bool = True,
        places: Places = None,
    ) -> "Loader":
        return self.set_sample_generator(sample_generator, batch_size, drop_last, places)

    decorate_sample_list_generator = decorate_paddle_reader = set_sample_list_generator
    decorate_batch_generator = decorate_tensor_provider = set_batch_generator

    def _feeds(self) -> Generator[Feed, None, None]:
        if self._source is None:
            raise InputError("the loader has no reader: call one of its set_ or decorate_ methods")
        # A budget leaves room for one batch in the queue, and scripts often ask for dozens.
        return buffered(self._source, 1 if settings.memory else self._capacity)()

    def __iter__(self) -> Iterator[list[Any]]:
        """Gives a feed for each place."""
        if not self.iterable:
            raise InputError("the loader is not iterable: call start(), and run with no feed")
        rounds = batch(self._feeds, self._places, self._drop_last)()
        if self._return_list:
            return ([list(feed.values()) for feed in feeds] for feeds in rounds)
        return rounds

    __call__ = __iter__

    def start(self) -> None:
        if self.iterable:
            raise InputError("start() is for a loader made with iterable=False")
        self.reset()
        self._started = self._feeds()

    def reset(self) -> None:
        if self._started:
            self._started.close()
        self._started = None

    def _take(self, places: int) -> list[Feed]:
        if self._started is None:
            raise InputError("the program reads from a loader, whose start() must come first")
        feeds = list(islice(self._started, places))
        if len(feeds) < (places if self._drop_last else 1):
            raise EOFException("the reader has no more batches")
        return feeds


PyReader = Loader


class DataLoader:
    from_generator = Loader

    def __init__(self, *arguments: Any, **named: Any) -> None:
        raise unsupported("DataLoader(dataset), only DataLoader.from_generator")
