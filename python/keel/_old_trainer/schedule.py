"""The learning rate, by the samples seen so far."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Context, Decimal

from keel._errors import InputError
from keel.fluid._refusals import one_of


def _power(base: float, exponent: float) -> float:
    """In decimal arithmetic, as the C library's pow() differs between machines."""
    return float(Context(prec=20).power(Decimal(base), Decimal(exponent))) if exponent else 1.0


def _steps(text: str) -> list[tuple[int, float]]:
    try:
        pairs = [piece.split(":") for piece in text.split(",")]
        return [(int(bound), float(factor)) for bound, factor in pairs]
    except ValueError:
        raise InputError(
            f"learning_rate_args is {text!r}, and must be like '1000:1.0,2000:0.1'"
        ) from None


@dataclass(frozen=True)
class Schedule:
    name: str
    rate: float
    a: float
    b: float
    arguments: str

    def __post_init__(self) -> None:
        one_of("settings", "learning_rate_schedule", self.name, *_RATES)
        if min(self.rate, self.a, self.b) < 0:
            raise InputError("learning_rate and its decays a and b must not be negative")
        if self.name in ("exp", "discexp") and self.b == 0:
            raise InputError(f"the schedule {self.name} needs a learning_rate_decay_b above 0")
        self.at(1, 0)

    def at(self, samples: int, pass_id: int) -> float:
        return _RATES[self.name](self, pass_id if self.name == "pass_manual" else samples)


def _manual(s: Schedule, n: int) -> float:
    steps = _steps(s.arguments)
    return s.rate * next((factor for bound, factor in steps if n <= bound), steps[-1][1])


_RATES: dict[str, Callable[[Schedule, int], float]] = {
    "constant": lambda s, n: s.rate,
    "poly": lambda s, n: s.rate * _power(1 + s.a * n, -s.b),
    "caffe_poly": lambda s, n: s.rate * _power(1 - n / s.a, s.b) if n < s.a else 0.0,
    "exp": lambda s, n: s.rate * _power(s.a, n / s.b),
    "discexp": lambda s, n: s.rate * _power(s.a, n // s.b),
    "linear": lambda s, n: max(s.rate - s.a * n, s.b),
    "manual": _manual,
    "pass_manual": _manual,
}
