"""Keeps a script's signal handlers out of work that must not be entered twice or left half done."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from types import FrameType

_USUAL = (
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGALRM,
    signal.SIGUSR1,
    signal.SIGUSR2,
)


@contextlib.contextmanager
def postponed() -> Iterator[None]:
    """Handlers, Ctrl-C's among them, run when the block has ended."""
    if threading.current_thread() is not threading.main_thread():  # which alone runs handlers
        yield
        return
    handlers = {n: handler for n in _USUAL if callable(handler := signal.getsignal(n))}
    process = os.getpid()
    with contextlib.ExitStack() as arrived:

        def note(number: int, frame: FrameType | None) -> None:
            if os.getpid() == process:
                arrived.callback(handlers[signal.Signals(number)], number, frame)
            else:  # another thread forked meanwhile, and the block never ends in that child
                handlers[signal.Signals(number)](number, frame)

        try:
            for number in handlers:
                signal.signal(number, note)
            yield
        finally:
            for number, handler in reversed(handlers.items()):  # Ctrl-C's last, as it raises
                signal.signal(number, handler)


def leave_to_parent() -> None:
    """For a forked worker. Ctrl-C reaches it too, and it must not run the script's handlers."""
    for number in _USUAL:
        if callable(signal.getsignal(number)):
            # SIGTERM is how multiprocessing ends its workers.
            signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
