"""Makes `paddle` and its submodules other names for Keel's modules, in this process only."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType


def _own_name(name: str) -> str:
    is_fluid = name.split(".")[1:2] == ["fluid"]
    return ("keel" if is_fluid else "keel._paddle") + name.removeprefix("paddle")


class _Aliases(MetaPathFinder, Loader):
    """Each module is loaded once, under its own name, so both names share all state."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith("paddle."):
            return None
        own = _own_name(name)
        if own not in sys.modules and importlib.util.find_spec(own) is None:
            raise ModuleNotFoundError(f"Keel does not support {name}", name=name)
        return ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_own_name(module.__name__))


def install() -> None:
    sys.meta_path.insert(0, _Aliases())
    sys.modules["paddle"] = importlib.import_module(_own_name("paddle"))
    importlib.import_module("paddle.fluid")
