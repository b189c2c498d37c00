"""The statuses of the C API, as exceptions."""


class Error(Exception):
    """Whatever Keel refuses or fails to do. As itself: the operating system refused something."""

    __module__ = "keel"
    exit_code = 1
    """What the `keel` command exits with after the same failure."""


class InputError(Error, ValueError):
    """Bad usage, shapes, settings or data."""

    __module__ = "keel"
    exit_code = 2


class OutOfMemoryError(Error, MemoryError):
    """The job does not fit."""

    __module__ = "keel"
    exit_code = 3


class NonFiniteError(Error, FloatingPointError):
    """A NaN or an infinity arose."""

    __module__ = "keel"
    exit_code = 4


class DeviceError(Error):
    """A device failed."""

    __module__ = "keel"
    exit_code = 5


def error_for(status: int, message: str) -> Error:
    kinds = (InputError, OutOfMemoryError, NonFiniteError, DeviceError)
    return next((kind for kind in kinds if kind.exit_code == status), Error)(message)
