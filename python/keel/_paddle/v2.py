"""Early Fluid scripts take their readers from paddle.v2. The rest of it is another API."""

from keel._paddle import batch, dataset, reader
from keel.fluid._refusals import missing_from

__all__ = ["batch", "dataset", "reader"]
__getattr__ = missing_from(__name__)
