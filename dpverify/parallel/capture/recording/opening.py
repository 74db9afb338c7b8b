"""The ways to record an operation that has no meaning of its own: by its kernel's calls, or by its decomposition."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import torch

from dpverify.parallel.ops.meanings.table import DECOMPOSED

aten = torch.ops.aten
Key = torch._C.DispatchKey

# The kernels of these only call other operations.
_OPENED = (
    "_chunk_cat",
    "split_with_sizes_copy",
    "roll",
    "index_fill",
    "diagonal_scatter",
    "_unsafe_index",
    "_safe_softmax",
)


@cache
def kernel_to_open(operation: Any) -> Any:
    """The key of a kernel that does nothing but call other operations, so that those can be recorded in its place."""
    name, has = operation._opname, operation.has_kernel_for_dispatch_key
    if torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), Key.CompositeImplicitAutograd):
        return Key.CompositeImplicitAutograd
    if operation.namespace == "aten":
        safe = (
            name.startswith("_foreach_")
            or name.endswith("_copy")
            and torch.Tag.view_copy in operation.tags
            or name in _OPENED
        )
    else:
        table = torch._C._dispatch_dump(operation.name()).splitlines()
        safe = all(".py" in line or "/dev/null" in line for line in table if line.startswith(("CPU", "Composite")))
    keys = (Key.CPU, Key.CompositeExplicitAutograd, Key.CompositeExplicitAutogradNonFunctional)
    return next(filter(has, keys[operation.namespace == "aten" :]), None) if safe else None


def decomposition_of(operation: Any) -> Callable[..., Any] | None:
    """Torch's own, if it is one that means what the kernel does."""
    decomposition = torch._decomp.decomposition_table.get(operation)
    if decomposition is None or operation._opname not in DECOMPOSED:
        return None

    def decompose(args: Sequence[Any], options: Mapping[str, Any]) -> Any:
        for tensor in args[:2] if operation is aten.binary_cross_entropy.default else ():
            _require((tensor >= 0) & (tensor <= 1))
        return decomposition(*args, **options)

    return decompose


def _require(flags: Any) -> None:
    """Records an operation that raises unless all are true."""
    aten.floor_divide(flags.long(), flags.long())
