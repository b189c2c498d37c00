"""Fluid's places, and the devices that stand behind them."""

import functools
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from keel._command import perform
from keel._console import Console
from keel._errors import DeviceError, InputError
from keel._settings import settings


@functools.cache
def notice(text: str) -> None:
    """Says a thing once."""
    print(f"keel-paddle: {text}", file=sys.stderr)


@functools.cache
def _gpus() -> tuple[str, ...]:
    # Asking loads every driver, which a machine with no GPU's device file is spared.
    files = ("nvidiactl", "dri/renderD*", "kfd", "dxg", "mali0", "kgsl-3d0", "galcore")
    if not any(any(Path("/dev").glob(pattern)) for pattern in files):
        return ()
    devices = perform("devices", [], [], Console(quiet=True)).result()["devices"]
    return tuple(d["name"] for d in devices if d["auto"] and d["name"] != "cpu")


def get_cuda_device_count() -> int:
    """With --device, the devices that it names stand in for the cards."""
    if settings.device == "auto":
        return len(_gpus()) or 1
    return len(settings.device.split(",") if settings.device else _gpus())


def is_compiled_with_cuda() -> bool:
    return get_cuda_device_count() > 0


@dataclass(frozen=True)
class CPUPlace:
    def __repr__(self) -> str:
        return "CPUPlace"


class CUDAPinnedPlace(CPUPlace):
    """Host memory, like any other to Keel."""


@dataclass(frozen=True)
class CUDAPlace:
    device_id: int

    def __post_init__(self) -> None:
        if not settings.device and not 0 <= self.device_id < len(_gpus()):
            has = f"only {', '.join(_gpus())}" if _gpus() else "no GPU that Keel can use"
            raise DeviceError(
                f"{self}: this machine has {has} (`keel devices` says why). To run the script as "
                "it is, name a device: keel-paddle --device cpu SCRIPT.py"
            )

    def __repr__(self) -> str:
        return f"CUDAPlace({self.device_id})"


Place = CPUPlace | CUDAPlace


def _numbers_in(variable: str) -> list[int]:
    text = os.environ.get(variable, "")
    try:
        return [int(word) for word in text.split(",") if word.strip()]
    except ValueError:
        raise InputError(f"{variable} is {text!r}, and must hold whole numbers") from None


def cpu_places(device_count: int | None = None) -> list[Place]:
    count = (_numbers_in("CPU_NUM") or [1])[0] if device_count is None else device_count
    if count < 1:
        raise InputError(f"CPU_NUM, or the count of places, is {count}, and must be at least 1")
    return [CPUPlace()] * count


def cuda_places(device_ids: Sequence[int] | int | None = None) -> list[Place]:
    if device_ids is None:
        device_ids = _numbers_in("FLAGS_selected_gpus") or range(get_cuda_device_count() or 1)
    return [CUDAPlace(i) for i in ([device_ids] if isinstance(device_ids, int) else device_ids)]


def cuda_pinned_places(device_count: int | None = None) -> list[Place]:
    return [CUDAPinnedPlace() for _ in cpu_places(device_count)]


def places_like(place: Place) -> list[Place]:
    """All the places of this kind that a data-parallel run takes by default."""
    return cuda_places() if isinstance(place, CUDAPlace) else cpu_places()


def devices_for(places: Sequence[Place]) -> str:
    """As --device spells it."""
    if settings.device:
        return settings.device
    cards = (_gpus()[place.device_id] for place in places if isinstance(place, CUDAPlace))
    return ",".join(dict.fromkeys(cards)) or "cpu"


def mention_idle_gpus(devices: str) -> None:
    if settings.device or not (idle := [g for g in _gpus() if g not in devices.split(",")]):
        return
    notice(
        f"the script trains on {devices} and leaves {', '.join(idle)} idle. To use every GPU, run "
        f"keel-paddle --device {','.join(_gpus())}; with several, --group N cuts each batch into "
        "shares for them"
    )
