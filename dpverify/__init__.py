"""Proves data-parallel partitioning and reduction code correct, for all sizes."""

from importlib import import_module

TYPE_CHECKING = False  # importing typing for this would cost more than the rest of the file
if TYPE_CHECKING:
    from dpverify.api import check
    from dpverify.base.errors import InputError
    from dpverify.base.results import Report, Verdict
    from dpverify.python.core.inputs import booleans, integers, reals
    from dpverify.python.kinds.distributed.declaration import distributed
    from dpverify.python.kinds.forall.declaration import forall
    from dpverify.python.kinds.mean.declaration import mean
    from dpverify.python.kinds.optimizer.declaration import optimizer
    from dpverify.python.kinds.partition.declaration import partition

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Report",
    "Verdict",
    "booleans",
    "check",
    "forall",
    "distributed",
    "integers",
    "mean",
    "optimizer",
    "partition",
    "reals",
]

_HOMES = {
    "InputError": "base.errors",
    "Report": "base.results",
    "Verdict": "base.results",
    "booleans": "python.core.inputs",
    "check": "api",
    "distributed": "python.kinds.distributed.declaration",
    "forall": "python.kinds.forall.declaration",
    "integers": "python.core.inputs",
    "mean": "python.kinds.mean.declaration",
    "optimizer": "python.kinds.optimizer.declaration",
    "partition": "python.kinds.partition.declaration",
    "reals": "python.core.inputs",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'dpverify' has no attribute {name!r}")
        return getattr(import_module(f"dpverify.{_HOMES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
