"""Readers (functions that return an iterable of samples) made from other readers.

Those that work in parallel still yield in a fixed order, so that a run can be repeated.
"""

import contextlib
import itertools
import multiprocessing
import queue
import random
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from keel._errors import Error, InputError
from keel.fluid import _signals

T = TypeVar("T")
Reader = Callable[[], Iterable[T]]

_END: Any = object()


class ComposeNotAligned(ValueError):
    """The readers given to compose() differ in length."""


def batch(
    reader: Reader[T], batch_size: int, drop_last: bool = False
) -> Callable[[], Iterator[list[T]]]:
    size = int(batch_size)
    if size < 1:
        raise InputError(f"batch: batch_size is {batch_size}, and must be at least 1")

    def batches() -> Iterator[list[T]]:
        samples = iter(reader())
        while chunk := list(itertools.islice(samples, size)):
            if len(chunk) == size or not drop_last:
                yield chunk
            del chunk  # before the next is read: a batch of photos is large

    return batches


def shuffle(reader: Reader[T], buf_size: int) -> Reader[T]:
    def shuffled() -> Iterator[T]:
        for chunk in batch(reader, max(buf_size, 1))():
            random.shuffle(chunk)
            yield from chunk

    return shuffled


def cache(reader: Reader[T]) -> Reader[T]:
    samples = tuple(reader())
    return lambda: iter(samples)


def firstn(reader: Reader[T], n: int) -> Reader[T]:
    return lambda: itertools.islice(reader(), n)


def chain(*readers: Reader[T]) -> Reader[T]:
    return lambda: itertools.chain(*(reader() for reader in readers))


def map_readers(func: Callable[..., T], *readers: Reader[Any]) -> Reader[T]:
    return lambda: map(func, *(reader() for reader in readers))


def compose(*readers: Reader[Any], check_alignment: bool = True) -> Reader[tuple[Any, ...]]:
    def composed() -> Iterator[tuple[Any, ...]]:
        for parts in itertools.zip_longest(*(reader() for reader in readers), fillvalue=_END):
            if any(part is _END for part in parts):
                if check_alignment:
                    raise ComposeNotAligned("compose: the readers differ in length")
                return
            yield sum((part if isinstance(part, tuple) else (part,) for part in parts), ())

    return composed


def buffered(reader: Reader[T], size: int) -> Callable[[], Generator[T, None, None]]:
    """Reads ahead on a thread, whose exceptions reach the consumer."""

    def read_ahead() -> Generator[T, None, None]:
        waiting = queue.Queue[tuple[T, BaseException | None]](size)
        abandoned = threading.Event()

        def produce() -> None:
            try:
                for sample in itertools.chain(reader(), [_END]):
                    waiting.put((sample, None))
                    if abandoned.is_set():
                        return
            except BaseException as failure:
                waiting.put((_END, failure))

        threading.Thread(target=produce, daemon=True).start()
        try:
            while (item := waiting.get())[0] is not _END:
                yield item[0]
            if item[1]:
                raise item[1]
        finally:
            abandoned.set()
            with contextlib.suppress(queue.Empty):
                waiting.get_nowait()  # makes room for the one put() that may still come

    return read_ahead


def xmap_readers(
    mapper: Callable[[Any], T],
    reader: Reader[Any],
    process_num: int,
    buffer_size: int,
    order: bool = False,
) -> Reader[T]:
    def mapped() -> Iterator[T]:
        pool = ThreadPoolExecutor(process_num)
        pending = deque[Future[T]]()
        try:
            for sample in reader():
                pending.append(pool.submit(mapper, sample))
                if len(pending) > max(buffer_size, process_num):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    return mapped


def _send_all(
    reader: Reader[Any], capacity: int, pipe: Connection, parents_ends: Iterable[Connection]
) -> None:
    """The life of a worker, which a broken pipe ends if its parent is killed."""
    _signals.leave_to_parent()
    for end in parents_ends:
        end.close()
    multiprocessing.current_process().daemon = False  # or the reader could start no process
    with contextlib.suppress(BrokenPipeError):
        try:
            for sample in buffered(reader, capacity)():
                pipe.send(("sample", sample))
            pipe.send(("end", None))
        except Exception:
            pipe.send(("failure", traceback.format_exc()))


def multiprocess_reader(
    readers: Sequence[Reader[T]], use_pipe: bool = True, queue_size: int = 1000
) -> Reader[T]:
    """Runs each reader in a process, and takes a sample from each in turn."""
    if not readers:
        raise InputError("multiprocess_reader: the list of readers is empty")
    capacity = max(queue_size // len(readers), 1)

    def merged() -> Iterator[T]:
        context = multiprocessing.get_context("fork")
        pipes = deque[Connection]()
        with contextlib.ExitStack() as cleanup:
            for reader in readers:
                ours, theirs = context.Pipe(duplex=False)
                pipes.append(cleanup.enter_context(ours))
                process = context.Process(
                    target=_send_all, args=(reader, capacity, theirs, pipes), daemon=True
                )
                with theirs:
                    process.start()
                cleanup.callback(process.join)
                cleanup.callback(process.kill)
            while pipes:
                pipe = pipes.popleft()
                try:
                    kind, value = pipe.recv()
                except EOFError:
                    raise Error("multiprocess_reader: a reader's process died") from None
                if kind == "failure":
                    raise Error(f"multiprocess_reader: a reader failed:\n{value}")
                if kind == "sample":
                    pipes.append(pipe)
                    yield value

    return merged
