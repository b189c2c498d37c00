"""What the options of `keel-paddle` set for the whole process. None: the option was not given."""

import argparse
import json
import os
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass

# Carries the settings to the children that multiprocessing starts afresh.
_VARIABLE = "KEEL_PADDLE_SETTINGS"


@dataclass
class Settings:
    group: int | None = None
    memory: int | None = None  # bytes
    threads: int | None = None
    device: str | None = None


settings = Settings(**json.loads(os.environ.get(_VARIABLE, "{}")))


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) == 0:
        raise argparse.ArgumentTypeError(f"needs a whole number from 1, not {text!r}")
    return int(text)


def _size(text: str) -> int:
    spelled = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([KMGT])(?:i?B)?", text, re.IGNORECASE)
    size = int(float(spelled[1]) * 1024 ** " KMGT".index(spelled[2].upper())) if spelled else 0
    if size == 0:
        raise argparse.ArgumentTypeError(f"needs a size like 900M or 2G, not {text!r}")
    return size


def add_options(parser: argparse.ArgumentParser) -> None:
    options = parser.add_argument_group("Keel's options")
    rows: list[tuple[str, Callable[[str], object], str, str]] = [
        ("group", count, "N", "the most samples that share memory and batch-norm statistics"),
        ("memory", _size, "SIZE", "a cap like 900M or 2G (default: what is free)"),
        ("threads", count, "N", "default: the cores that Keel may use"),
        ("device", str, "LIST", "auto, or a comma list of cpu, opencl:N and cuda:N"),
    ]
    for name, kind, argument, meaning in rows:
        options.add_argument(f"--{name}", type=kind, metavar=argument, help=meaning)


def adopt(options: argparse.Namespace) -> None:
    """Takes over those of add_options() that were given."""
    for name in asdict(settings):
        if (value := getattr(options, name)) is not None:
            setattr(settings, name, value)
    os.environ[_VARIABLE] = json.dumps(asdict(settings))
