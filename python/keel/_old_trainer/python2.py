"""Runs a config as Python 2 would, as far as configs rely on that."""

import ast
import builtins
import functools
import importlib.util
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

_PRINT_STATEMENT = re.compile(r"^(\s*)print +(?![(=>])(.*)$")


class _Divisor(int):
    """An int that divides another to a whole number. As a subclass, it is asked first."""

    def __rtruediv__(self, dividend: int) -> int:  # type: ignore[misc]
        return dividend // int(self)


def _divisor(value: object) -> object:
    return _Divisor(value) if isinstance(value, int) else value


def _listed(function: Callable[..., Iterable[Any]]) -> Callable[..., list[Any]]:
    return lambda *arguments: list(function(*arguments))


_BUILTINS = vars(builtins) | {
    "__divisor__": _divisor,
    "basestring": str,
    "long": int,
    "reduce": functools.reduce,
    "unicode": str,
    "xrange": range,
    **{function.__name__: _listed(function) for function in [filter, map, range, zip]},
}


def _parse(source: str, path: Path) -> ast.Module:
    """Takes print statements of one line too."""
    lines = source.split("\n")
    while True:
        try:
            return ast.parse("\n".join(lines), str(path))
        except SyntaxError as error:
            place = (error.lineno or 0) - 1
            statement = 0 <= place < len(lines) and _PRINT_STATEMENT.match(lines[place])
            if not statement:
                raise
            try:
                values = ast.unparse(ast.parse(f"[{statement[2]}\n]"))
            except SyntaxError:
                raise error from None
            lines[place] = f"{statement[1]}print(*{values})"


def _divide_classically(tree: ast.Module) -> None:
    def wrapped(operand: ast.expr) -> ast.expr:
        return ast.Call(ast.Name("__divisor__", ast.Load()), [operand], [])

    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom("__future__", names) if any(n.name == "division" for n in names):
                return
            case ast.BinOp(op=ast.Div()):
                node.right = wrapped(node.right)
            case ast.AugAssign(op=ast.Div()):
                node.value = wrapped(node.value)


def execute(path: Path, names: Mapping[str, object]) -> None:
    tree = _parse(importlib.util.decode_source(path.read_bytes()), path)
    _divide_classically(tree)
    code = compile(ast.fix_missing_locations(tree), str(path), "exec", dont_inherit=True)
    exec(
        code, {**names, "__name__": "__config__", "__file__": str(path), "__builtins__": _BUILTINS}
    )
