"""Finds code that could tell an `Index` from a true int, as in `type(device) is int`. Nothing else sees that happen."""

from __future__ import annotations

import ast
import linecache
import re
import sys
from collections.abc import Callable, Collection
from types import FrameType

from dpverify.loading.core.discover import is_standard
from dpverify.parallel.capture.ranks.patching import is_inner

_KINDS = r"[\s(\[{]*(?:[\w.]+,\s*)*int\b(?!\()"
_BEFORE = (r"is\b", r"not\b", r"in\b", "==", "!=", r"issubclass\(.*?,")
# A search for a pattern that begins with plain letters is many times as fast.
_MENTIONS = [re.compile(each) for each in (*(word + _KINDS for word in _BEFORE), r"int (?:is\b|[=!]=)")]


class Receivers:
    """The code that an index may reach: the user's, and each package that was running when one was asked for."""

    def __init__(self, is_own: Callable[[str], bool]) -> None:
        self._is_own = is_own
        self._files: set[str] = set()
        self._packages: set[str] = set()

    def note(self, frames: Collection[FrameType]) -> None:
        for frame in frames:
            file = frame.f_globals.get("__file__")
            if isinstance(file, str) and file not in self._files and not (is_inner(frame) or is_standard(file)):
                self._files.add(file)
                self._packages.add(str(frame.f_globals.get("__name__")).partition(".")[0])

    def may_tell(self) -> bool:
        files = set(self._files)
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and (name.partition(".")[0] in self._packages or self._is_own(file)):
                files.add(file)
        return any(compares_with_int("".join(linecache.getlines(file))) for file in files if file.endswith(".py"))


def compares_with_int(source: str) -> bool:
    """Parsing is slow, so the text is searched first."""
    if not any(each.search(source) for each in _MENTIONS):
        return False
    compared: list[ast.expr] = []
    try:
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Compare():
                    compared += [node.left, *node.comparators]
                case ast.Call(func=ast.Name(id="issubclass")):
                    compared += node.args
    except SyntaxError:  # it has been edited since it was imported
        return True
    kinds = (kind for each in compared for kind in getattr(each, "elts", [each]))
    return any(isinstance(kind, ast.Name) and kind.id == "int" for kind in kinds)
