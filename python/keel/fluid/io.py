"""Saving and loading, in Paddle's formats."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keel._errors import InputError
from keel.fluid import _native, _pickles, layers
from keel.fluid._native import Value
from keel.fluid._places import notice
from keel.fluid._readers import (
    ComposeNotAligned,
    batch,
    buffered,
    cache,
    chain,
    compose,
    firstn,
    map_readers,
    multiprocess_reader,
    shuffle,
    xmap_readers,
)
from keel.fluid._refusals import missing_from, only
from keel.fluid._staging import Stage, all_or_none
from keel.fluid._types import NUMPY_TYPES, VarType
from keel.fluid.compiler import CompiledProgram
from keel.fluid.executor import Executor, global_scope
from keel.fluid.framework import (
    Operator,
    Parameter,
    Program,
    Variable,
    _checked,
    _describe,
    default_main_program,
    program_guard,
)
from keel.fluid.reader import DataLoader, PyReader

__all__ = [
    "ComposeNotAligned",
    "DataLoader",
    "PyReader",
    "batch",
    "buffered",
    "cache",
    "chain",
    "compose",
    "firstn",
    "get_program_parameter",
    "get_program_persistable_vars",
    "is_parameter",
    "is_persistable",
    "load",
    "load_inference_model",
    "load_params",
    "load_persistables",
    "load_program_state",
    "load_vars",
    "map_readers",
    "multiprocess_reader",
    "save",
    "save_inference_model",
    "save_params",
    "save_persistables",
    "save_vars",
    "set_program_state",
    "shuffle",
    "xmap_readers",
]
__getattr__ = missing_from(__name__)

PathLike = str | os.PathLike[str]
AnyProgram = Program | CompiledProgram | None
Predicate = Callable[[Variable], bool] | None
State = dict[str, NDArray[Any]]


def is_parameter(var: Variable) -> bool:
    return isinstance(var, Parameter)


def is_persistable(var: Variable) -> bool:
    return var.persistable and var.type == VarType.LOD_TENSOR


def _program(given: AnyProgram) -> Program:
    if isinstance(given, CompiledProgram):
        return given._program
    return default_main_program() if given is None else _checked(given)


def get_program_parameter(program: AnyProgram) -> list[Variable]:
    return list(filter(is_parameter, _program(program).list_vars()))


def get_program_persistable_vars(program: AnyProgram) -> list[Variable]:
    return list(filter(is_persistable, _program(program).list_vars()))


def _chosen(
    program: AnyProgram, variables: Iterable[Variable] | None, predicate: Predicate
) -> list[Variable]:
    return list(
        filter(predicate, _program(program).list_vars()) if variables is None else variables
    )


def _files(
    dirname: PathLike | None, filename: PathLike | None, variables: Sequence[Variable]
) -> dict[Path, list[str]]:
    """The names of the variables in each file."""
    if dirname is None and filename is None:
        raise InputError("dirname and filename are both None")
    folder, names = Path(dirname or ""), sorted({variable.name for variable in variables})
    if filename is None:
        return {folder / name: [name] for name in names}
    return {folder / filename: names} if names else {}


def _write(files: Mapping[Path, Sequence[str]], stage: Stage) -> None:
    for path, names in files.items():
        global_scope()._native.save(names, stage(path))


def save_vars(
    executor: Executor | None,
    dirname: PathLike | None,
    main_program: AnyProgram = None,
    vars: Iterable[Variable] | None = None,
    predicate: Predicate = None,
    filename: PathLike | None = None,
) -> None:
    files = _files(dirname, filename, _chosen(main_program, vars, predicate))
    if not files:
        notice(f"there is no variable to save in {dirname}")
    with all_or_none() as stage:
        _write(files, stage)


def _read(files: Mapping[Path, Sequence[str]], variables: Sequence[Variable]) -> dict[str, Value]:
    """Into a scope of its own, so that a bad file leaves the script's untouched."""
    staging = _native.Scope()
    declared = _native.Program(_describe(variables, [])) if variables else None
    for path, names in files.items():
        staging.load(declared, names, path)
    return {name: staging.get(name) for names in files.values() for name in names}


def load_vars(
    executor: Executor | None,
    dirname: PathLike | None,
    main_program: AnyProgram = None,
    vars: Iterable[Variable] | None = None,
    predicate: Predicate = None,
    filename: PathLike | None = None,
) -> None:
    variables = _chosen(main_program, vars, predicate)
    if not variables:
        notice(f"no variable was chosen, so nothing is loaded from {dirname}")
    for name, value in _read(_files(dirname, filename, variables), variables).items():
        global_scope()._native.set(name, value)


def save_params(
    executor: Executor | None,
    dirname: PathLike | None,
    main_program: AnyProgram = None,
    filename: PathLike | None = None,
) -> None:
    save_vars(executor, dirname, main_program, None, is_parameter, filename)


def save_persistables(
    executor: Executor | None,
    dirname: PathLike | None,
    main_program: AnyProgram = None,
    filename: PathLike | None = None,
) -> None:
    save_vars(executor, dirname, main_program, None, is_persistable, filename)


def load_params(
    executor: Executor | None,
    dirname: PathLike | None,
    main_program: AnyProgram = None,
    filename: PathLike | None = None,
) -> None:
    load_vars(executor, dirname, main_program, None, is_parameter, filename)


def load_persistables(
    executor: Executor | None,
    dirname: PathLike | None,
    main_program: AnyProgram = None,
    filename: PathLike | None = None,
) -> None:
    load_vars(executor, dirname, main_program, None, is_persistable, filename)


def _save_program(program: Program, path: Path) -> None:
    ops = (op._with(origin=None) for op in program.global_block().ops)
    _native.Program(_describe(program.list_vars(), ops)).save(path)


def save_inference_model(
    dirname: PathLike,
    feeded_var_names: str | Sequence[str],
    target_vars: Variable | Sequence[Variable],
    executor: Executor | None,
    main_program: AnyProgram = None,
    model_filename: str | None = None,
    params_filename: str | None = None,
    export_for_deployment: bool = True,
    program_only: bool = False,
) -> list[str]:
    only("save_inference_model", export_for_deployment=(export_for_deployment, True))
    fed = [feeded_var_names] if isinstance(feeded_var_names, str) else list(feeded_var_names)
    targets = [target_vars] if isinstance(target_vars, Variable) else target_vars
    whole = _program(main_program).clone()
    with program_guard(whole):
        outputs = [
            layers.scale(target, name=f"save_infer_model/scale_{index}").name
            for index, target in enumerate(targets)
        ]
    program = whole._prune(outputs, fed)
    block = program.global_block()
    known = {*fed, *(name for op in block.ops for name in op.output_arg_names)}
    if unfed := [v.name for v in program.list_vars() if not (v.persistable or v.name in known)]:
        raise InputError(f"the targets need {', '.join(unfed)}, which feeded_var_names lacks")

    block.create_var("feed", persistable=True, type=VarType.FEED_MINIBATCH)
    block.create_var("fetch", persistable=True, type=VarType.FETCH_LIST)
    for column, name in enumerate(fed):
        block.ops.insert(0, Operator("feed", {"X": ["feed"]}, {"Out": [name]}, {"col": column}))
    for column, name in enumerate(outputs):
        block.ops.append(Operator("fetch", {"X": [name]}, {"Out": ["fetch"]}, {"col": column}))
    kept = [] if program_only else get_program_persistable_vars(program)
    with all_or_none() as stage:
        _write(_files(dirname, params_filename and Path(params_filename).name, kept), stage)
        _save_program(program, stage(Path(dirname, Path(model_filename or "__model__").name)))
    return outputs


def _load_program(path: Path) -> Program:
    description, program = _native.Program(path).describe(), Program()
    block = program.global_block()
    for fields in description["vars"]:
        kind = VarType[fields.pop("kind", "lod_tensor").upper()]
        if (
            not fields["name"]
            or fields["name"].startswith("/")
            or ".." in Path(fields["name"]).parts
        ):
            raise InputError(f"{path}: a variable is named {fields['name']!r}")
        block.create_var(**fields, type=kind)
    block.ops = [Operator(**fields) for fields in description["ops"]]
    return program


def load_inference_model(
    dirname: PathLike,
    executor: Executor | None,
    model_filename: str | None = None,
    params_filename: str | None = None,
    pserver_endpoints: None = None,
) -> list[Any]:
    """Gives the program, the names of its feeds and the variables to fetch."""
    only("load_inference_model", pserver_endpoints=(pserver_endpoints, None))
    program = _load_program(Path(dirname, Path(model_filename or "__model__").name))
    if get_program_persistable_vars(program):
        load_persistables(
            executor, dirname, program, params_filename and Path(params_filename).name
        )
    block = program.global_block()

    def columns(kind: str) -> list[Operator]:
        return sorted((op for op in block.ops if op.type == kind), key=lambda op: op.attr("col"))

    fed = [op.output("Out")[0] for op in columns("feed")]
    targets = [block.var(op.input("X")[0]) for op in columns("fetch")]
    block.ops = [op for op in block.ops if op.type not in ("feed", "fetch")]
    return [program, fed, targets]


def _write_pickle(path: Path, variables: Iterable[Variable]) -> None:
    arrays = {v.name: global_scope()._native.get(v.name).array for v in variables}
    with path.open("wb") as file:
        _pickles.write(file, arrays)


def save(program: AnyProgram, model_path: PathLike) -> None:
    """Writes PATH.pdparams, PATH.pdopt, and the program as it is in testing to PATH.pdmodel."""
    if not os.path.basename(model_path):  # noqa: PTH119, as a Path drops the final slash
        raise InputError(f"save: {model_path} must end with a file's name")
    kept = get_program_persistable_vars(program)
    with all_or_none() as stage:
        _save_program(_program(program).clone(for_test=True), stage(Path(f"{model_path}.pdmodel")))
        _write_pickle(stage(Path(f"{model_path}.pdparams")), filter(is_parameter, kept))
        _write_pickle(stage(Path(f"{model_path}.pdopt")), (v for v in kept if not is_parameter(v)))


def _pickle_paths(model_path: PathLike) -> tuple[Path, Path]:
    path = Path(model_path)
    prefix = path.with_suffix("") if path.suffix in (".pdparams", ".pdopt", ".pdmodel") else path
    return Path(f"{prefix}.pdparams"), Path(f"{prefix}.pdopt")


def load_program_state(model_path: PathLike, var_list: Sequence[Variable] | None = None) -> State:
    """What save() wrote, or else a folder or a file that save_vars() did."""
    path, pickles = Path(model_path), _pickle_paths(model_path)
    if pickles[0].exists():
        state: State = {}
        for source in filter(Path.exists, pickles):
            with source.open("rb") as file:
                items = _pickles.read(file, source).items()
            state |= {name: value for name, value in items if isinstance(value, np.ndarray)}
        return state
    if not path.exists():
        raise InputError(f"neither {pickles[0]} nor {path} exists")
    if var_list is not None:
        files = _files(path, None, var_list) if path.is_dir() else _files(None, path, var_list)
    elif path.is_dir():
        found = (
            file for file in path.rglob("[!.]*") if file.is_file() and file.name != "__model__"
        )
        files = {file: [str(file.relative_to(path))] for file in found}
    else:
        raise InputError(f"{path} does not name its variables, so var_list must")
    return {name: value.array for name, value in _read(files, var_list or ()).items()}


def _set_all(variables: Sequence[Variable], state: Mapping[str, NDArray[Any]]) -> None:
    for variable in variables:
        array = state[variable.name]
        if array.shape != variable.shape or array.dtype != NUMPY_TYPES[variable.dtype]:
            raise InputError(f"{array.dtype}{list(array.shape)} cannot be loaded into {variable}")
    for variable in variables:
        global_scope()._native.set(variable.name, Value(state[variable.name]))


def set_program_state(program: AnyProgram, state_dict: Mapping[str, NDArray[Any]]) -> None:
    variables = [v for v in get_program_persistable_vars(program) if v.name in state_dict]
    _set_all(variables, state_dict)
    if unused := sorted(state_dict.keys() - {variable.name for variable in variables}):
        notice(f"the program has no variable for {', '.join(unused)}")


def load(
    program: AnyProgram,
    model_path: PathLike,
    executor: Executor | None = None,
    var_list: Sequence[Variable] | None = None,
) -> None:
    """From save()'s files, every persistable variable. From a folder, those that it has."""
    variables = get_program_persistable_vars(program)
    if _pickle_paths(model_path)[0].exists():
        state = load_program_state(model_path)
        if lacking := [variable.name for variable in variables if variable.name not in state]:
            raise InputError(f"{model_path}.pdparams and .pdopt lack {', '.join(lacking)}")
        _set_all(variables, state)
    elif Path(model_path).is_dir():
        present = [variable for variable in variables if Path(model_path, variable.name).is_file()]
        load_vars(executor, model_path, vars=present)
    else:
        set_program_state(program, load_program_state(model_path, var_list))
