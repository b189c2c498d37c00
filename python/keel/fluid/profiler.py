"""Many scripts import the profiler and never use it. Using it is refused."""

from keel.fluid._refusals import missing_from

__getattr__ = missing_from(__name__)
