"""Spares a rank the import of torch's compiler, which takes seconds.

torch.optim and DTensor import it only to say that it must leave them alone, and where nothing is compiled that does
nothing. So a rank gets a module that has just those functions. If anything else is asked of it, the parent imports the
real one and begins the run again.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

NAME = "torch._dynamo"


def _disable(fn: Any = None, *_: object, **__: object) -> Any:
    return _disable if fn is None else fn


class Finder(Loader):
    def __init__(self, restart_with: Callable[[str], NoReturn]) -> None:
        self._restart_with = restart_with

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == NAME else None

    def exec_module(self, module: ModuleType) -> None:
        def missing(name: str) -> NoReturn:
            if name.startswith("__") and name != "__path__":
                raise AttributeError(name)
            self._restart_with(NAME)

        vars(module).update(disable=_disable, graph_break=lambda msg="": None, __getattr__=missing)
