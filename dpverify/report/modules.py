"""A model's modules as a tree that is small enough to draw."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from dpverify.base.results import Origin

_Branches: TypeAlias = "dict[str, _Branches]"

_DEPTH = 32  # what lies deeper in a path is drawn as one name
_FOLDED = 6  # the fewest modules, at any depth, that are worth folding; so w1, w2 and w3 stay apart
_NUMBERED = re.compile(r"(\D*)([0-9]{1,9})")


class Module(NamedTuple):
    """One module, or a run of siblings that have consecutive numbers and the same modules inside."""

    first: str
    last: str
    copies: int
    children: tuple[Module, ...]
    marked: bool = False  # it is the origin's module
    on_path: bool = False  # it is that module, or holds it

    @property
    def label(self) -> str:
        return self.first if self.copies == 1 else f"{self.first}..{self.last}"

    @property
    def size(self) -> int:
        """How many modules it stands for."""
        return self.copies * (1 + sum(child.size for child in self.children))


def tree(origin: Origin) -> tuple[Module, ...]:
    """The outermost modules. Siblings are in the order of their first calls."""
    root: _Branches = {}
    for path in (*origin.modules, origin.module):
        branches = root
        for name in _names(path):
            branches = branches.setdefault(name, {})
    return _siblings(root, _names(origin.module))


def _names(path: str) -> list[str]:
    return path.split(".", _DEPTH) if path else []


def _siblings(branches: _Branches, path: Sequence[str]) -> tuple[Module, ...]:
    """`path` leads from here to the marked module, and is empty if that is elsewhere."""
    runs: list[list[Module]] = []
    for name, inside in branches.items():
        on_path = bool(path) and path[0] == name
        children = _siblings(inside, path[1:] if on_path else ())
        module = Module(name, name, 1, children, marked=on_path and len(path) == 1, on_path=on_path)
        if runs and _continues(runs[-1][-1], module):
            runs[-1].append(module)
        else:
            runs.append([module])
    return tuple(module for run in runs for module in _folded(run))


def _continues(previous: Module, module: Module) -> bool:
    if previous.on_path or module.on_path or previous.children != module.children:
        return False
    before, after = _NUMBERED.fullmatch(previous.first), _NUMBERED.fullmatch(module.first)
    return bool(before and after and before[1] == after[1] and int(before[2]) + 1 == int(after[2]))


def _folded(run: list[Module]) -> list[Module]:
    whole = run[0]._replace(last=run[-1].last, copies=len(run))
    return [whole] if whole.size >= _FOLDED else run
