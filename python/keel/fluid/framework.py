"""Programs. Python only describes them; the library works out shapes, and runs them."""

from __future__ import annotations

import contextlib
import copy
import math
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from keel._errors import InputError
from keel.fluid import _native, unique_name
from keel.fluid._places import cpu_places, cuda_pinned_places, cuda_places, is_compiled_with_cuda
from keel.fluid._refusals import missing_from, unsupported
from keel.fluid._types import VarType, var_type
from keel.fluid._variable import Parameter, Variable

if TYPE_CHECKING:
    from keel.fluid.reader import Loader

__all__ = [
    "Block",
    "Operator",
    "Parameter",
    "Program",
    "Variable",
    "cpu_places",
    "cuda_pinned_places",
    "cuda_places",
    "default_main_program",
    "default_startup_program",
    "in_dygraph_mode",
    "is_compiled_with_cuda",
    "name_scope",
    "program_guard",
    "require_version",
    "set_flags",
    "switch_main_program",
    "switch_startup_program",
]
__getattr__ = missing_from(__name__)

PADDLE_VERSION = "1.8.5"

Slots = Mapping[str, Variable | Sequence[Variable] | None]

_PACKAGE = str(Path(__file__).parents[1])
_SIZE_SLOTS = ("Shape", "OutSize")  # their values, not just their shapes, decide an op's shapes


def _script_line() -> str:
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _plain(value: Any, what: str) -> Any:
    """An attribute as JSON holds it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, VarType):
        return value.value
    if isinstance(value, list | tuple):
        return [_plain(item, what) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if not isinstance(value, int | float | str | dict):
        raise unsupported(f"a {type(value).__name__} as {what}")
    return value


class Operator:
    """An op with Paddle's type, slots and attributes. Slots hold the names of variables."""

    def __init__(
        self,
        type: str,
        inputs: Mapping[str, list[str]] = {},
        outputs: Mapping[str, list[str]] = {},
        attrs: Mapping[str, Any] = {},
    ) -> None:
        self.type, self.inputs, self.outputs, self.attrs = type, inputs, outputs, attrs
        self.serves_update = False  # a clone for testing leaves it out

    def input(self, slot: str) -> list[str]:
        return list(self.inputs.get(slot, ()))

    def output(self, slot: str) -> list[str]:
        return list(self.outputs.get(slot, ()))

    @property
    def input_arg_names(self) -> list[str]:
        return [name for names in self.inputs.values() for name in names]

    @property
    def output_arg_names(self) -> list[str]:
        return [name for names in self.outputs.values() for name in names]

    def has_attr(self, name: str) -> bool:
        return name in self.attrs

    def attr(self, name: str) -> Any:
        return self.attrs[name]

    def _set_attr(self, name: str, value: object) -> None:
        if name not in ("use_cudnn", "use_mkldnn"):
            raise unsupported(f"changing the attribute {name} of {self.type}")

    def _with(self, **attrs: object) -> Operator:
        """Ops never change, so that clones can share them."""
        changed = copy.copy(self)
        changed.attrs = {k: v for k, v in {**self.attrs, **attrs}.items() if v is not None}
        return changed

    def __repr__(self) -> str:
        outputs, inputs = ", ".join(self.output_arg_names), ", ".join(self.input_arg_names)
        return f"{outputs}{' = ' if outputs else ''}{self.type}({inputs})"


def _describe(variables: Iterable[Variable], ops: Iterable[Operator]) -> dict[str, Any]:
    return {
        "vars": [variable._describe() for variable in variables],
        "ops": [
            {"type": op.type, "inputs": op.inputs, "outputs": op.outputs, "attrs": op.attrs}
            for op in ops
        ],
    }


class Block:
    """A program's variables and ops. There is one to a program."""

    idx = 0

    def __init__(self, program: Program) -> None:
        self.program = program
        self.vars: dict[str, Variable] = {}
        self.ops: list[Operator] = []
        self._condition: Variable | None = None  # of the Switch case being described

    def has_var(self, name: str) -> bool:
        return name in self.vars

    def var(self, name: str) -> Variable:
        if name not in self.vars:
            raise InputError(f"the program has no variable named {name!r}")
        return self.vars[name]

    def all_parameters(self) -> list[Parameter]:
        return [variable for variable in self.vars.values() if isinstance(variable, Parameter)]

    def create_var(self, name: str | None = None, **fields: Any) -> Variable:
        name = name or unique_name.generate("_generated_var")
        variable = self.vars[name] = Variable(self, name, **fields)
        return variable

    def _adopt(self, variable: Variable) -> Variable:
        """Declares a variable like one of another program."""
        twin = self.vars[variable.name] = copy.copy(variable)
        twin.block = self
        return twin

    def _names(self, op_type: str, slots: Slots) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for slot, given in slots.items():
            if given is None:
                continue
            variables = given if isinstance(given, list | tuple) else [given]
            for variable in variables:
                if not isinstance(variable, Variable):
                    kind = type(variable).__name__
                    raise InputError(f"{op_type}: {slot} must be a Variable, and is a {kind}")
                if variable.name not in self.vars:
                    raise InputError(f"{op_type}: {variable.name} belongs to another program")
                names.setdefault(slot, []).append(variable.name)
        return names

    def append_op(
        self, type: str, inputs: Slots, outputs: Slots, attrs: Mapping[str, Any] = {}
    ) -> Operator:
        """Checks the op, and gives its outputs their types and shapes."""
        condition, out = self._condition, outputs.get("Out")
        if condition is not None and isinstance(out, Variable) and self._has_value(out):
            # Every case of a Switch is computed, and only the one that is taken may overwrite.
            new = self.create_var()
            self._append(type, inputs, {**outputs, "Out": new}, attrs)
            return self._append("where", {"Condition": condition, "X": new, "Y": out}, outputs, {})
        return self._append(type, inputs, outputs, attrs)

    def _has_value(self, variable: Variable) -> bool:
        return variable.persistable or bool(self._ops_behind([variable.name]))

    def _append(
        self, type: str, inputs: Slots, outputs: Slots, attrs: Mapping[str, Any]
    ) -> Operator:
        plain = {k: _plain(v, f"{k} of {type}") for k, v in attrs.items() if v is not None}
        op = Operator(
            type,
            self._names(type, inputs),
            self._names(type, outputs),
            {**plain, "origin": _script_line()},
        )
        op.serves_update = self.program._describing_update
        if "Loss" not in op.inputs:  # an update is checked with the whole program, when it runs
            self._infer(op)
        self.ops.append(op)
        self.program._changed()
        return op

    def _infer(self, op: Operator) -> None:
        sizes = [name for slot in _SIZE_SLOTS for name in op.input(slot)]
        ops = [*self._ops_behind(sizes), op]
        variables = (self.vars[name] for name in _names_in(ops))
        for name, found in _native.Program(_describe(variables, ops)).infer().items():
            if name in op.output_arg_names:
                variable = self.vars[name]
                variable.shape, variable.dtype = tuple(found["shape"]), var_type(found["dtype"])
                variable.lod_level = found["lod_level"]

    def _ops_behind(self, targets: Iterable[str], given: Collection[str] = ()) -> list[Operator]:
        """The ops, in order, that compute the targets from the given variables."""
        needed, kept = set(targets).difference(given), []
        for op in reversed(self.ops if needed else ()):
            if not needed.isdisjoint(op.output_arg_names):
                needed.update(name for name in op.input_arg_names if name not in given)
                kept.append(op)
        return kept[::-1]


def _names_in(ops: Iterable[Operator]) -> dict[str, None]:
    return {name: None for op in ops for name in op.input_arg_names + op.output_arg_names}


class Program:
    def __init__(self) -> None:
        self._block = Block(self)
        self._seed = 0
        self._loaders: list[Loader] = []  # those that a run takes its feed from
        self._describing_update = False
        self._frozen: _native.Program | None = None

    def _changed(self) -> None:
        self._frozen = None

    def _native(self) -> _native.Program:
        """The same object for as long as the program is unchanged, as plans are cached by it."""
        if self._frozen is None:
            ops = (
                op._with(seed=self._seed) if op.attrs.get("seed") == 0 else op
                for op in self._block.ops
            )
            self._frozen = _native.Program(_describe(self.list_vars(), ops))
        return self._frozen

    def _trains(self) -> bool:
        return any("Loss" in op.inputs for op in self._block.ops)

    @property
    def random_seed(self) -> int:
        return self._seed

    @random_seed.setter
    def random_seed(self, seed: int) -> None:
        if not isinstance(seed, int | np.integer):
            raise InputError(f"random_seed must be a whole number, and is {seed!r}")
        self._seed = int(seed)
        self._changed()

    num_blocks = 1

    @property
    def blocks(self) -> list[Block]:
        return [self._block]

    def block(self, index: int) -> Block:
        return self.blocks[index]

    def global_block(self) -> Block:
        return self._block

    current_block = global_block

    def list_vars(self) -> Iterator[Variable]:
        return iter(list(self._block.vars.values()))

    def all_parameters(self) -> list[Parameter]:
        return self._block.all_parameters()

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        return "\n".join(map(repr, [*self.list_vars(), *self._block.ops]))

    def __str__(self) -> str:
        return self.to_string()

    def clone(self, for_test: bool = False) -> Program:
        ops, variables = self._block.ops, list(self.list_vars())
        if for_test:
            dropped = _names_in(op for op in ops if op.serves_update)
            ops = [
                op._with(is_test=True) if op.has_attr("is_test") else op
                for op in ops
                if not op.serves_update
            ]
            used = _names_in(ops)
            variables = [
                variable
                for variable in variables
                if variable.name in used
                or not (variable.name in dropped or variable.name.endswith("@GRAD"))
            ]
        twin = Program()
        twin._seed, twin._loaders, twin._block.ops = self._seed, list(self._loaders), list(ops)
        for variable in variables:
            twin._block._adopt(variable)
        return twin

    def _prune(self, targets: Sequence[str], given: Sequence[str]) -> Program:
        """Only what computes the targets from the given variables, in testing."""
        twin = self.clone(for_test=True)
        block = twin._block
        block.ops = block._ops_behind(targets, given)
        block.vars = {name: block.var(name) for name in [*given, *_names_in(block.ops), *targets]}
        twin._loaders = []
        return twin

    @contextlib.contextmanager
    def _lr_schedule_guard(self, is_with_opt: bool = False) -> Iterator[None]:
        previous, self._describing_update = self._describing_update, True
        try:
            yield
        finally:
            self._describing_update = previous


_main, _startup = Program(), Program()


def default_main_program() -> Program:
    return _main


def default_startup_program() -> Program:
    return _startup


def _checked(program: object) -> Program:
    if not isinstance(program, Program):
        raise InputError(f"a Program is needed, and this is a {type(program).__name__}")
    return program


def switch_main_program(program: Program) -> Program:
    global _main
    previous, _main = _main, _checked(program)
    return previous


def switch_startup_program(program: Program) -> Program:
    global _startup
    previous, _startup = _startup, _checked(program)
    return previous


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        undo.callback(switch_main_program, switch_main_program(main_program))
        if startup_program is not None:
            undo.callback(switch_startup_program, switch_startup_program(startup_program))
        yield


@contextlib.contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """In Fluid it only labels ops for drawing; no name depends on it."""
    yield


def set_flags(flags: Mapping[str, object]) -> None:
    """Takes those for Paddle's allocator, which Keel's plan replaces."""
    for name in flags:
        if not re.search("memory|eager_delete|allocator", name):
            raise unsupported(name)


def in_dygraph_mode() -> bool:
    return False


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Keel takes the spellings of every release up to 1.8, so only a later minimum fails."""

    def numbers(version: str) -> list[int]:
        return [int(part) for part in version.split(".")[:3]]

    if numbers(min_version) > numbers(PADDLE_VERSION):
        raise unsupported(f"scripts for Paddle {min_version}, only for those to {PADDLE_VERSION}")
