"""The `keel-paddle` command."""

import argparse
import builtins
import sys
from pathlib import Path
from types import ModuleType

import keel
from keel import _settings

_STAND_IN = Path(__file__).resolve().with_name("_stand_in")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="keel-paddle",
        usage="%(prog)s [options] SCRIPT.py [ARGUMENT...]\n"
        "       %(prog)s train --config=CONFIG.py [flags]",
        description="Runs a script for PaddlePaddle Fluid, or a config for Paddle's older trainer, "
        "on Keel. Options go before the script; all that follows it is the script's own.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {keel.__version__}")
    _settings.add_options(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _run_script(path: str, source: bytes) -> int:
    """As `python PATH` would, but a failure of Keel's gives the exit code of its kind."""
    script = ModuleType("__main__")
    vars(script).update(__file__=str(Path(path).absolute()), __builtins__=builtins)
    sys.modules["__main__"] = script
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(script))
    except Exception as error:
        assert error.__traceback__
        error.__traceback__ = error.__traceback__.tb_next  # it starts in the script
        sys.excepthook(type(error), error, error.__traceback__)
        return error.exit_code if isinstance(error, keel.Error) else 1
    return 0


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    _settings.adopt(options)
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        parser.error("a script is missing")
    if command[0] == "train":
        from keel._old_trainer import command as old_trainer

        sys.path[:0] = [str(_STAND_IN), str(Path.cwd())]
        return old_trainer.main(command[1:])

    script = Path(command[0])
    try:
        source = script.read_bytes()
    except OSError as cause:
        parser.error(f"cannot read {script}: {cause.strerror}")
    sys.argv = command
    sys.path.insert(0, str(script.resolve().parent))
    sys.path.insert(1, str(_STAND_IN))
    return _run_script(command[0], source)


if __name__ == "__main__":
    sys.exit(main())
