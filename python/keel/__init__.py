"""Keel, a neural-network training engine.

result = keel.train(model="resnet18", data="photos/", weights="pretrained")
for prediction in keel.load(result.run).predict("new-photos/"):
    print(prediction.input, prediction.label)
"""

from keel._errors import DeviceError, Error, InputError, NonFiniteError, OutOfMemoryError
from keel._library import version as _version
from keel._model import Box, Model, Prediction, load
from keel._training import Result, train

__version__: str = _version()

__all__ = [
    "Box",
    "DeviceError",
    "Error",
    "InputError",
    "Model",
    "NonFiniteError",
    "OutOfMemoryError",
    "Prediction",
    "Result",
    "load",
    "train",
]
