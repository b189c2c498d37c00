"""keel.train"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from keel._command import Option, StrPath, perform, spell_options
from keel._console import Console


@dataclass(frozen=True)
class Result:
    """What `keel train --json` prints."""

    run: Path
    """The run's folder, for `keel.load`."""
    steps: int
    loss: float
    metrics: dict[str, float]
    """The validation metric of the last weights, by name."""
    best_metrics: dict[str, float]
    fingerprint: str
    batches_fingerprint: str
    samples_per_second: float
    planned_bytes: int
    peak_bytes: int


def _spell_setting(value: object) -> str:
    """Text is taken as it would be typed. Anything else becomes JSON, which is also YAML."""

    def plain(item: Any) -> object:
        return item.tolist() if hasattr(item, "tolist") else str(item)

    return str(value) if isinstance(value, str | Path) else json.dumps(value, default=plain)


def train(
    recipe: StrPath | None = None,
    *,
    out: StrPath | None = None,
    set: Mapping[str, object] | None = None,
    quiet: bool = False,
    **options: Option,
) -> Result | Any:
    """Does what `keel train [RECIPE] [options]` does, to the same bits.

    Each keyword is an option, with `_` for `-`: `model="mlp"`, `skip_bad=True`, `drop=["id"]`.
    None leaves an option out. `set` holds recipe keys, as in `set={"hidden": [64, 64]}`. News and
    progress go to stderr, and `quiet` leaves only the warnings.

    Ctrl-C finishes the step and writes a checkpoint before KeyboardInterrupt is raised, so that
    `resume=True` can go on from there. Under mpirun, ranks other than 0 get None.
    """
    arguments = spell_options({"out": out, **options})
    arguments += [f"--set={key}={_spell_setting(value)}" for key, value in (set or {}).items()]
    operands = [] if recipe is None else [recipe]
    result = perform("train", arguments, operands, Console(quiet=quiet)).result()
    if not result:
        return None
    result["run"] = Path(out or result["run"]).absolute()
    return Result(**{field.name: result[field.name] for field in fields(Result)})
