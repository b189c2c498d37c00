"""Keel, a neural-network training engine."""

from keel._errors import DeviceError, Error, InputError, NonFiniteError, OutOfMemoryError

__all__ = ["DeviceError", "Error", "InputError", "NonFiniteError", "OutOfMemoryError"]
