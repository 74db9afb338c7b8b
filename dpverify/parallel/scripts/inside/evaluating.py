"""Watches the source that a script gives to exec or eval, as where it reads its settings from a Python file."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from dpverify.loading.watch.swapping import compiled
from dpverify.parallel.capture.ranks.rank import Rank

STANDS_IN = True


class Evaluator:
    def __init__(self, rank: Rank, rewritten: Callable[[ast.Module], ast.Module], watched: list[CodeType]) -> None:
        """It adds what it runs to `watched`."""
        self._rank, self._rewritten, self._watched = rank, rewritten, watched

    def run(self, real: Any, source: Any, names: Any = None, local: Any = None, /, **more: Any) -> Any:
        if names is None:
            frame = sys._getframe(1)
            names, local = frame.f_globals, frame.f_locals if local is None else local
        if more or not isinstance(source, str) or names.get("__builtins__", builtins) not in (builtins, vars(builtins)):
            self._rank.stop("what is given to eval or exec is watched only as text, with the usual built-ins")
        if real is exec:
            code = compiled(self._rewritten(ast.parse(source, "<string>")), "<string>")
        else:
            value = ast.parse(source.lstrip(" \t"), "<string>", "eval").body
            (statement,) = self._rewritten(ast.Module([ast.copy_location(ast.Expr(value), value)], [])).body
            code = compile(ast.Expression(vars(statement)["value"]), "<string>", "eval", dont_inherit=True)
        self._watched.append(code)
        return real(code, names, local)
