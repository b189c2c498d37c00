"""PaddlePaddle Fluid's API, from 0.14 to 1.8, on Keel. See docs/fluid.md."""

from keel.fluid import (
    average,
    clip,
    compiler,
    core,
    executor,
    framework,
    initializer,
    io,
    layers,
    metrics,
    nets,
    optimizer,
    regularizer,
    unique_name,
)
from keel.fluid._places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    cpu_places,
    cuda_pinned_places,
    cuda_places,
    is_compiled_with_cuda,
)
from keel.fluid._refusals import missing_from
from keel.fluid._tensor import LoDTensor, Scope, create_lod_tensor
from keel.fluid.compiler import BuildStrategy, CompiledProgram, ExecutionStrategy
from keel.fluid.data_feeder import DataFeeder
from keel.fluid.executor import Executor, global_scope, scope_guard
from keel.fluid.framework import (
    Program,
    Variable,
    default_main_program,
    default_startup_program,
    in_dygraph_mode,
    name_scope,
    program_guard,
    require_version,
    set_flags,
)
from keel.fluid.input import data, embedding, one_hot
from keel.fluid.io import load, load_program_state, save, set_program_state
from keel.fluid.parallel_executor import ParallelExecutor
from keel.fluid.param_attr import ParamAttr
from keel.fluid.transpiler import memory_optimize, release_memory

__all__ = [
    "BuildStrategy",
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "CompiledProgram",
    "DataFeeder",
    "ExecutionStrategy",
    "Executor",
    "LoDTensor",
    "ParallelExecutor",
    "ParamAttr",
    "Program",
    "Scope",
    "Tensor",
    "Variable",
    "average",
    "clip",
    "compiler",
    "core",
    "cpu_places",
    "create_lod_tensor",
    "cuda_pinned_places",
    "cuda_places",
    "data",
    "default_main_program",
    "default_startup_program",
    "embedding",
    "executor",
    "framework",
    "global_scope",
    "in_dygraph_mode",
    "initializer",
    "io",
    "is_compiled_with_cuda",
    "layers",
    "load",
    "load_program_state",
    "memory_optimize",
    "metrics",
    "name_scope",
    "nets",
    "one_hot",
    "optimizer",
    "program_guard",
    "regularizer",
    "release_memory",
    "require_version",
    "save",
    "scope_guard",
    "set_flags",
    "set_program_state",
    "unique_name",
]
__getattr__ = missing_from(__name__)

Tensor = LoDTensor
