"""`keel-paddle train`"""

import argparse
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from keel._errors import Error, InputError
from keel._old_trainer import flags as old_flags
from keel._old_trainer import python2
from keel._old_trainer.config import config
from keel._old_trainer.trainer import Trainer
from keel._paddle import trainer_config_helpers as helpers


def _explain(error: Exception, path: Path) -> str:
    """A fault in a config, with the last of the config's lines that led to it."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: {error.msg}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    where = f"{path}:{frames[-1].lineno}: " if frames else f"{path}: "
    if isinstance(error, NameError):
        return f"{where}{error}; if it is one of Paddle's helpers, Keel does not support it"
    text = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    return text if f"{path.name}:" in text else where + text


def _read_config(flags: argparse.Namespace) -> None:
    config.arguments = flags.config_args
    for program in [config.startup, *config.programs.values()]:
        program.random_seed = flags.seed
    if not flags.config.is_file():
        raise InputError(f"there is no config {flags.config}")
    try:
        # Paddle gave a config some of these unasked.
        python2.execute(flags.config, {name: getattr(helpers, name) for name in helpers.__all__})
    except Exception as error:
        raise InputError(_explain(error, flags.config)) from None


def main(arguments: Sequence[str]) -> int:
    flags = old_flags.parse(arguments)
    try:
        _read_config(flags)
        Trainer(flags).work()
    except Error as error:
        print(f"keel-paddle: {error}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        print("\nkeel-paddle: stopped; --start_pass goes on from a saved pass", file=sys.stderr)
        return 130
    return 0
