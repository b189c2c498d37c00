"""The flags of `paddle train`, as gflags spells them."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from keel import _settings
from keel._settings import count

_SWITCHES = ("use_gpu", "parallel_nn", "test_all_data_in_one_period", "local")


def _truth(text: str) -> bool:
    if text.lower() not in ("1", "t", "true", "y", "yes", "0", "f", "false", "n", "no"):
        raise argparse.ArgumentTypeError(f"needs true or false, not {text!r}")
    return text.lower()[0] in "1ty"


def _number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise argparse.ArgumentTypeError(f"needs a whole number from 0, not {text!r}")
    return int(text)


def _numbers(text: str) -> list[int]:
    return [_number(piece.strip()) for piece in text.strip("[]").split(",")]


def _pairs(text: str) -> dict[str, str]:
    pieces = [piece.strip().partition("=") for piece in text.split(",") if piece.strip()]
    if not all(equals for _, equals, _ in pieces):
        raise argparse.ArgumentTypeError(f"needs NAME=VALUE,NAME=VALUE..., not {text!r}")
    return {name: value for name, _, value in pieces}


def _folder(text: str) -> Path | None:
    return Path(text) if text else None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="keel-paddle train",
        usage="%(prog)s --config=CONFIG.py [flags]",
        description="Trains or tests an image classifier from a config for Paddle's older trainer.",
        allow_abbrev=False,
    )
    rows: list[tuple[str, Callable[[str], object], object, str, str]] = [
        ("config", _folder, None, "FILE", "the config"),
        ("config_args", _pairs, {}, "K=V,...", "for get_config_arg()"),
        ("num_passes", count, 100, "N", "passes over the data, in all (default: 100)"),
        ("log_period", count, 100, "N", "batches between reports (default: 100)"),
        ("dot_period", _number, 1, "N", "batches between dots (default: 1)"),
        ("test_period", _number, 0, "N", "batches between tests (default: 0, after each pass)"),
        ("save_dir", _folder, None, "DIR", "where passes are saved (default: output/model)"),
        ("saving_period", count, 1, "N", "passes between saves (default: 1)"),
        ("start_pass", _number, None, "N", "go on from the pass before this, in --save_dir"),
        ("init_model_path", _folder, None, "DIR", "a pass's folder to start from"),
        ("seed", _number, 1, "N", "for first weights, crops and dropout (default: 1)"),
        ("gpu_id", _numbers, [0], "LIST", "the first GPU, or a list of them (default: 0)"),
        ("trainer_count", count, 1, "N", "how many GPUs (default: 1)"),
    ]
    for name, kind, default, argument, meaning in rows:
        parser.add_argument(f"--{name}", type=kind, default=default, metavar=argument, help=meaning)
    parser.add_argument("--job", choices=["train", "test"], default="train")
    parser.add_argument(
        "--load_missing_parameter_strategy", choices=["fail", "rand", "zero"], default="fail"
    )
    for name in _SWITCHES:
        meaning = "default: if there is a GPU" if name == "use_gpu" else "has no effect"
        parser.add_argument(f"--{name}", type=_truth, nargs="?", const=True, help=meaning)
        parser.add_argument(f"--no{name}", dest=name, action="store_false", help=argparse.SUPPRESS)
    _settings.add_options(parser)
    return parser


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    # gflags takes one dash or two.
    flags = parser.parse_args([re.sub(r"^-(?=[a-z]\w)", "--", word) for word in arguments])
    if flags.config is None:
        parser.error("--config is missing")
    if flags.local is False:
        parser.error("Keel does not support parameter servers, which --local=false asks for")
    _settings.adopt(flags)
    return flags
