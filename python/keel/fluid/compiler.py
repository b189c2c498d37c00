"""Data parallelism, as scripts ask for it."""

import enum
from collections.abc import Sequence
from typing import ClassVar

from keel.fluid._places import Place
from keel.fluid._refusals import missing_from, only, unsupported
from keel.fluid.framework import Program, _checked

__getattr__ = missing_from(__name__)


class _Strategy:
    """Fields that tune Paddle's speed are kept and have no effect. Those that would change a result
    are held to their defaults."""

    _tuning: ClassVar[dict[str, object]]
    _fixed: ClassVar[dict[str, object]]

    def __init__(self) -> None:
        self.__dict__.update(self._tuning | self._fixed)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self.__dict__:
            raise unsupported(f"{type(self).__name__}.{name}")
        if name in self._fixed:
            only(type(self).__name__, **{name: (value, self._fixed[name])})
        self.__dict__[name] = value


class BuildStrategy(_Strategy):
    class ReduceStrategy(enum.Enum):
        AllReduce = 0
        Reduce = 1

    class GradientScaleStrategy(enum.Enum):
        CoeffNumDevice = 0
        One = 1
        Customized = 2

    _tuning = dict.fromkeys(
        """cache_runtime_context enable_addto enable_auto_fusion enable_backward_optimizer_op_deps
        enable_data_balance enable_inplace enable_sequential_execution fuse_all_optimizer_ops
        fuse_all_reduce_ops fuse_bn_act_ops fuse_broadcast_ops fuse_elewise_add_act_ops
        fuse_relu_depthwise_conv memory_optimize remove_unnecessary_lock""".split(),
        False,
    ) | {"reduce_strategy": ReduceStrategy.AllReduce, "mkldnn_enabled_op_types": frozenset()}
    _fixed = {  # noqa: RUF012
        "gradient_scale_strategy": GradientScaleStrategy.CoeffNumDevice,
        "sync_batch_norm": False,
        "debug_graphviz_path": "",
        "num_trainers": 1,
        "trainer_id": 0,
    }


class ExecutionStrategy(_Strategy):
    _tuning = dict.fromkeys(
        """allow_op_delay num_iteration_per_drop_scope num_threads use_cuda
        use_experimental_executor use_thread_barrier""".split(),
        0,
    )
    _fixed = {"num_iteration_per_run": 1}  # noqa: RUF012


class CompiledProgram:
    def __init__(
        self, program_or_graph: Program, build_strategy: BuildStrategy | None = None
    ) -> None:
        self._program = _checked(program_or_graph)
        self._is_data_parallel = False
        self._places: list[Place] | None = None  # None: all that are like the executor's

    def with_data_parallel(
        self,
        loss_name: str | None = None,
        build_strategy: BuildStrategy | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        share_vars_from: "CompiledProgram | None" = None,
        places: Place | Sequence[Place] | None = None,
    ) -> "CompiledProgram":
        """Variables are always shared, through the scope."""
        if loss_name is not None:
            self._program.global_block().var(loss_name)
        self._is_data_parallel = True
        if places is not None:
            self._places = list(places) if isinstance(places, Sequence) else [places]
        return self
