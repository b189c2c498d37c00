"""What `import paddle` gives under keel-paddle."""

from keel import fluid
from keel._paddle import dataset, reader
from keel.fluid._readers import batch
from keel.fluid._refusals import missing_from
from keel.fluid.framework import PADDLE_VERSION

__all__ = ["batch", "dataset", "enable_static", "fluid", "reader"]
__getattr__ = missing_from(__name__)
__version__ = PADDLE_VERSION


def enable_static() -> None:
    """Programs are always static. Scripts kept alive into Paddle 2 start with this."""
