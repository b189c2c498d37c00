"""The older spelling of a data-parallel run."""

from collections.abc import Sequence
from typing import Any

from keel.fluid._places import cpu_places, cuda_places
from keel.fluid._refusals import missing_from, only
from keel.fluid._tensor import Scope
from keel.fluid.compiler import BuildStrategy, CompiledProgram, ExecutionStrategy
from keel.fluid.executor import Executor, Feed, Fetches, global_scope
from keel.fluid.framework import Program, default_main_program

__getattr__ = missing_from(__name__)


class ParallelExecutor:
    def __init__(
        self,
        use_cuda: bool,
        loss_name: str | None = None,
        main_program: Program | None = None,
        share_vars_from: "ParallelExecutor | None" = None,
        exec_strategy: ExecutionStrategy | None = None,
        build_strategy: BuildStrategy | None = None,
        num_trainers: int = 1,
        trainer_id: int = 0,
        scope: Scope | None = None,
        *,
        num_threads: int | None = None,
        allow_op_delay: bool = False,
    ) -> None:
        only("ParallelExecutor", num_trainers=(num_trainers, 1), trainer_id=(trainer_id, 0))
        places = cuda_places() if use_cuda else cpu_places()
        self.device_count = len(places)
        self._executor = Executor(places[0])
        self._scope: Scope = share_vars_from._scope if share_vars_from else scope or global_scope()
        self._program = CompiledProgram(main_program or default_main_program())
        self._program.with_data_parallel(loss_name, places=places)

    def run(
        self,
        fetch_list: Fetches,
        feed: Feed | Sequence[Feed] | None = None,
        feed_dict: Feed | None = None,
        return_numpy: bool = True,
    ) -> list[Any]:
        return self._executor.run(
            self._program,
            feed_dict if feed is None else feed,
            fetch_list,
            scope=self._scope,
            return_numpy=return_numpy,
        )

    def drop_local_exe_scopes(self) -> None:
        """A run leaves nothing behind to drop."""
