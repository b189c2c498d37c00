"""`import paddle` finds this only where `keel-paddle` has put its folder on sys.path, which
multiprocessing passes on to its children. It gives way to Keel's own modules."""

from keel import _aliases

_aliases.install()
