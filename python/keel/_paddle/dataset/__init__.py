"""paddle.dataset, read from Paddle's cache. Nothing is downloaded."""

from keel._paddle.dataset import cifar, common, imikolov, mnist, uci_housing
from keel.fluid._refusals import missing_from

__all__ = ["cifar", "common", "imikolov", "mnist", "uci_housing"]
__getattr__ = missing_from(__name__)
