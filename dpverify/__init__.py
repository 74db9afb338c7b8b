"""Proves data-parallel partitioning and reduction code correct, for all sizes."""

from importlib import import_module

TYPE_CHECKING = False  # importing typing for this would cost more than the rest of the file
if TYPE_CHECKING:
    from dpverify.api import check
    from dpverify.base.errors import InputError
    from dpverify.base.results import Report, Verdict
    from dpverify.layouts.kinds.forall.declaration import forall
    from dpverify.layouts.kinds.mean.declaration import mean
    from dpverify.layouts.kinds.optimizer.declaration import optimizer
    from dpverify.layouts.kinds.partition.declaration import partition
    from dpverify.loading.core.inputs import booleans, integers, module, reals
    from dpverify.parallel.declaration import distributed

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
    "module",
    "optimizer",
    "partition",
    "reals",
]

_HOMES = {
    "InputError": "base.errors",
    "Report": "base.results",
    "Verdict": "base.results",
    "booleans": "loading.core.inputs",
    "check": "api",
    "distributed": "parallel.declaration",
    "forall": "layouts.kinds.forall.declaration",
    "integers": "loading.core.inputs",
    "mean": "layouts.kinds.mean.declaration",
    "module": "loading.core.inputs",
    "optimizer": "layouts.kinds.optimizer.declaration",
    "partition": "layouts.kinds.partition.declaration",
    "reals": "loading.core.inputs",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'dpverify' has no attribute {name!r}")
        return getattr(import_module(f"dpverify.{_HOMES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
