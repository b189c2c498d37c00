"""Shows a job's news and progress on stderr."""

import re
import shutil
import sys
import time
from dataclasses import dataclass

# Seconds of silence before progress is shown, where it is redrawn and where it takes a new line.
_REDRAW_INTERVAL, _LINE_INTERVAL = 0.2, 10.0
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Progress:
    activity: str
    done: int
    total: int  # 0 if unknown
    per_second: float
    seconds_left: float  # negative if unknown

    def __str__(self) -> str:
        figures = [f"{100 * self.done // self.total}%" if self.total > 0 else str(self.done)]
        if self.per_second > 0:
            figures.append(f"{self.per_second:,.{int(self.per_second < 100)}f}/s")
        if 0 <= self.seconds_left < 1e9:
            minutes, seconds = divmod(int(self.seconds_left) + 1, 60)
            figures.append(f"{minutes}:{seconds:02} left")
        return self.activity.partition("\n")[0] + ": " + ", ".join(figures)


def _harmless(text: str) -> str:
    """A file's name or a cell must not be able to drive the terminal."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


class Console:
    """Warnings are always shown; `quiet` hides the rest."""

    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet
        is_notebook = "ipykernel" in type(sys.stderr).__module__
        self._redraws = is_notebook or (sys.stderr is not None and sys.stderr.isatty())
        self._drawn = 0
        self._last_shown = time.monotonic()

    def notice(self, text: str) -> None:
        if not self._quiet:
            self._say(text)

    def warning(self, text: str) -> None:
        self._say(f"warning: {text}")

    def progress(self, progress: Progress) -> None:
        interval = _REDRAW_INTERVAL if self._redraws else _LINE_INTERVAL
        if self._quiet or time.monotonic() < self._last_shown + interval:
            return
        if not self._redraws:
            self._say(str(progress))
            return
        line = _harmless(str(progress))[: shutil.get_terminal_size().columns - 1]
        self._write("\r" + line.ljust(self._drawn))
        self._drawn = len(line)

    def erase_progress(self) -> None:
        if self._drawn:
            self._write("\r" + " " * self._drawn + "\r")
        self._drawn = 0

    def _say(self, text: str) -> None:
        self.erase_progress()
        self._write(_harmless(text) + "\n")

    def _write(self, text: str) -> None:
        if sys.stderr is not None:
            print(text, end="", file=sys.stderr, flush=True)
        self._last_shown = time.monotonic()
