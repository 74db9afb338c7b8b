"""Watches the user's modules while they are imported, and follows each sign to the functions that it may affect.

What a module computes once is a constant to the prover, but each rank computes it afresh.
"""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Collection, Iterator
from types import CodeType

from dpverify.python.core.attempt import Undecided
from dpverify.python.watch import instrument as rewrite
from dpverify.python.watch import monitor as signs
from dpverify.python.watch.dependencies import Place, Spread


class ImportWatch:
    def __init__(self) -> None:
        self._sources: dict[str, bytes] = {}
        self._twins: dict[str, rewrite.Twins] | None = None  # while watching
        self._signs: dict[Place, signs.Sign] = {}  # the first of each top-level line
        self._spread = Spread({})

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """After the outermost of these, every function has the code that its source gives, as the prover demands."""
        if self._twins is not None:
            yield
            return
        twins = self._twins = {}
        gc.freeze()  # so that only new objects are gone through
        try:
            with signs.collected() as found:
                yield
        finally:
            made = gc.get_objects() if twins else ()
            rewrite.swap(made, lambda code: twins[code.co_filename].of(code) if code.co_filename in twins else None)
            self._twins = None
        for sign in found:
            if sign.statement:
                self._signs.setdefault(sign.statement, sign)
        self._spread = Spread(self._sources if self._signs else {})
        for start in self._signs:
            self._spread.add(start)

    def code(self, source: bytes, plain: CodeType) -> CodeType:
        """What to run in place of a module's plain code."""
        if self._twins is None:
            return plain
        self._sources[plain.co_filename] = source
        code, twins = rewrite.for_import(source, plain)
        if twins:
            self._twins[plain.co_filename] = twins
        return code

    def doubt(self, places: Collection[Place]) -> Undecided | None:
        """Why nothing can be proved of what is defined at these places, if there is a reason."""
        if not (start := next(filter(None, map(self._spread.cause, places)), None)):
            return None
        sign = self._signs[start]
        file, line = sign.place or start
        reason = f"when imported, this line {sign.reason}, which differs from one process to the next"
        return Undecided(f"{reason}; the function may depend on that", file, line, impure=True)


IMPORTS = ImportWatch()
