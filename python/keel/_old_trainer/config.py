"""What a config has said so far, and the helpers that say all of it but the layers."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keel import fluid
from keel._errors import InputError
from keel.fluid._refusals import one_of, only, unsupported

if TYPE_CHECKING:
    from keel._old_trainer.layers import Layer

PHASES = ("train", "test")

_SETTINGS: dict[str, Any] = {
    "batch_size": None,
    "learning_rate": 1.0,
    "learning_rate_decay_a": 0.0,
    "learning_rate_decay_b": 0.0,
    "learning_rate_schedule": "poly",
    "learning_rate_args": "",
    "save_dir": "./output/model",
    "init_model_path": None,
    "start_pass": 0,
}


@dataclass(frozen=True)
class Source:
    path: Path
    arguments: Mapping[str, Any]


@dataclass
class Config:
    """Each layer goes into a program for each phase as it is named, so errors have its line."""

    arguments: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=_SETTINGS.copy)
    sources: dict[str, Source] = field(default_factory=dict)  # by phase
    # What a parameter gets unless its ParamAttr says otherwise.
    momentum: float = 0.0
    decay_rate: float = 0.0
    clipping_threshold: float = 0.0
    initial_mean: float = 0.0
    initial_std: float = 0.01

    programs: dict[str, fluid.Program] = field(
        default_factory=lambda: {phase: fluid.Program() for phase in PHASES}
    )
    startup: fluid.Program = field(default_factory=fluid.Program)
    layers: dict[str, "Layer"] = field(default_factory=dict)
    unnamed: Counter[str] = field(default_factory=Counter)  # by kind
    momenta: set[float] = field(default_factory=set)  # those that parameters have taken
    moving_variances: list[str] = field(default_factory=list)

    @contextmanager
    def building(self, phase: str) -> Iterator[None]:
        startup = self.startup if phase == "train" else fluid.Program()
        with fluid.program_guard(self.programs[phase], startup):
            yield


config = Config()  # a process reads one


def get_config_arg(name: str, type: Callable[[Any], Any], default: Any = None) -> Any:
    text = config.arguments.get(name)
    if text is None or (type is bool and not text):
        return default if default is None else type(default)
    try:
        if type is bool:
            return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
        return type(text)
    except (KeyError, ValueError):
        raise InputError(f"--config_args: {name}={text} is no {type.__name__}") from None


def define_py_data_sources2(
    train_list: str | None, test_list: str | None, module: Any, obj: Any, args: Any = None
) -> None:
    """`module` and `args` may each be a pair: for training, and for testing."""

    def of_phase(value: Any, place: int) -> Any:
        return value[place] if isinstance(value, list | tuple) and len(value) == 2 else value

    for place, path in enumerate([train_list, test_list]):
        if path is None:
            continue
        provider = str(of_phase(module, place))
        if provider.rpartition(".")[2] != "image_list_provider":
            raise unsupported(f"the data provider {provider!r}, only image_list_provider")
        if not isinstance(arguments := of_phase(args, place), Mapping):
            raise InputError(f"image_list_provider needs a dict of args, not {arguments!r}")
        config.sources[PHASES[place]] = Source(Path(path), dict(arguments))


def Settings(algorithm: str = "sgd", learning_method: str = "momentum", **given: Any) -> None:
    one_of("Settings", "algorithm", algorithm, "sgd", "async_sgd")  # one trainer has no peers
    only("Settings", learning_method=(learning_method, "momentum"))
    if unknown := sorted(given.keys() - _SETTINGS.keys()):
        raise unsupported(f"the setting {unknown[0]}")
    config.settings |= given


@dataclass(frozen=True)
class MomentumOptimizer:
    momentum: float | None = None


@dataclass(frozen=True)
class L2Regularization:
    rate: float


def settings(
    batch_size: int,
    learning_rate: float = 1e-3,
    *,
    learning_method: MomentumOptimizer | None = None,
    regularization: L2Regularization | None = None,
    gradient_clipping_threshold: float | None = None,
    is_async: bool = False,
    **others: Any,
) -> None:
    if not isinstance(learning_method, MomentumOptimizer | None):
        raise unsupported(f"settings with learning_method={learning_method!r}")
    default_momentum((learning_method and learning_method.momentum) or 0.0)
    if regularization:
        default_decay_rate(regularization.rate)
    if gradient_clipping_threshold:
        default_gradient_clipping_threshold(gradient_clipping_threshold)
    Settings(batch_size=batch_size, learning_rate=learning_rate, **others)


def default_momentum(val: float) -> None:
    config.momentum = val


def default_decay_rate(val: float) -> None:
    config.decay_rate = val


def default_gradient_clipping_threshold(val: float) -> None:
    config.clipping_threshold = val


def default_initial_mean(val: float) -> None:
    config.initial_mean = val


def default_initial_std(val: float) -> None:
    config.initial_std = val


def default_device(val: int) -> None:
    """Layers are not placed one by one: every device runs the whole network."""


def Inputs(*layers: object) -> None:
    """The photo and the label are told by their use, and the costs are what is trained."""


Outputs = inputs = outputs = Inputs
