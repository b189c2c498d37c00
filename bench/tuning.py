"""The search for a peer's best settings, and the memory of what it found."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from bench.contenders import Result, RunError
from bench.trial import Settings

MEMORY = Path(sys.prefix) / "bench-settings.json"


def search(
    label: str, run: Callable[[Settings], Result], first: Settings, changes: list[Settings]
) -> Settings:
    """Tries each change on the best settings so far, and keeps it if it is faster."""

    def rate_of(settings: Settings, change: object) -> float:
        result = run(settings)
        print(f"{label}: {change}: {result}", file=sys.stderr)
        return 0 if result.is_bound else result.samples_per_second

    best, best_rate = first, rate_of(first, "as installed")
    for change in changes:
        try:
            if (rate := rate_of(best | change, change)) > best_rate:
                best, best_rate = best | change, rate
        except RunError as error:
            print(f"{label}: {change}: {str(error).splitlines()[-1]}", file=sys.stderr)
        if best_rate == 0:
            break  # too slow to time even with the likeliest gain
    return best


def remembered(key: str, find: Callable[[], Settings], afresh: bool) -> Settings:
    """`key` names all that the best settings depend on."""
    known: dict[str, Settings] = json.loads(MEMORY.read_text()) if MEMORY.exists() else {}
    if afresh or key not in known:
        known[key] = find()
        partial = MEMORY.with_suffix(".partial")
        partial.write_text(json.dumps(known, indent=1))
        partial.replace(MEMORY)
    return known[key]
