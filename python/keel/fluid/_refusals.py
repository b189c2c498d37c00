"""Errors for what Fluid has and Keel does not."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

from keel._errors import InputError


def unsupported(what: str) -> InputError:
    return InputError(f"Keel does not support {what}")


def only(where: str, **arguments: tuple[object, object]) -> None:
    """Refuses each argument, given as (value, the one supported value), that differs."""
    for name, (value, supported) in arguments.items():
        if value is not supported and (supported is None or value != supported):
            raise unsupported(f"{where} with {name}={value!r}")


def one_of(where: str, name: str, value: object, *choices: object) -> None:
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise unsupported(f"{where} with {name}={value!r}; the choices are {listed}")


def missing_from(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`. It raises AttributeError, so scripts can probe with hasattr()."""
    public = module.replace("keel._paddle", "paddle").replace("keel.", "paddle.")

    def refuse(name: str) -> NoReturn:
        raise AttributeError(f"Keel does not support {public}.{name}")

    return refuse


def any_layer(name: str) -> Any:
    """The `__getattr__` of the modules under `layers`, among which Fluid kept moving its layers."""
    layers = sys.modules["keel.fluid.layers"]
    if name.startswith("_") or name not in vars(layers):
        missing_from(layers.__name__)(name)
    return getattr(layers, name)
