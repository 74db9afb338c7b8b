"""Runs a claim at one setting of its sizes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

from dpverify.base.results import Counterexample
from dpverify.layouts import proving
from dpverify.layouts.kinds.forall.declaration import Forall
from dpverify.layouts.kinds.forall.proof import formulate
from dpverify.loading.core import boxes, limits
from dpverify.loading.core.attempt import Attempt, Undecided
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.core.declarations import Function
from dpverify.loading.decide.runner import EnumerableRunner, Failures

_PROPERTY = "holds"
_CALL_SECONDS = 1e-5  # roughly, for the very cheapest function


class Outcome(NamedTuple):
    """There is neither an error nor a false value if the claim held."""

    error: BaseException | None = None
    false: str | None = None  # the false value that it returned, as text
    returned: bool = False  # so an error came from asking whether the result is true


class ForallRunner(EnumerableRunner[Forall, Outcome]):
    PROBE = {"owners": (6, 64), "k": (16, 4096), "": (36, None)}
    HUNT = {"owners": (16, 2**12), "k": (64, 2**40), "": (256, None)}

    @property
    def functions(self) -> list[Function | None]:
        return [self.declaration.function, self.declaration.requires]

    def doubt(self) -> Undecided | None:
        if sys.flags.optimize:
            return Undecided("Python's -O flag, or PYTHONOPTIMIZE, may have removed an `assert`; check without it")
        return super().doubt()

    def attempt(self, prop: str, box: Box) -> Attempt:
        return proving.attempt(self.declaration, prop, box, partial(formulate, self.declaration))

    def seconds(self, box: Box) -> float:
        return _CALL_SECONDS

    def run(self, point: Point, properties: Collection[str], thorough: bool = False) -> Failures:
        return self.judge(point, self.call(point, properties), properties)

    def replay(self, point: Point, prop: str, data: Mapping[str, Any]) -> Counterexample | None:
        return self.run(point, [prop]).get(prop)

    def call(
        self,
        point: Point,
        properties: Collection[str],
        after: Callable[[], None] | None = None,
        backwards: bool = False,
    ) -> Outcome:
        returned = False
        try:
            result = self.declaration.function(**self.named(point, self.declaration.takes))
            returned = True
            outcome = Outcome() if result is None or result else Outcome(false=f"{result!r:.60}", returned=True)
        except BaseException as error:
            limits.raise_if_ours(error)
            outcome = Outcome(error, returned=returned)
        if after:
            after()
        return outcome

    def fingerprint(self, outcome: Outcome) -> object:
        return type(outcome.error), outcome.false is None

    def judge(self, point: Point, outcome: Outcome, properties: Collection[str]) -> Failures:
        if _PROPERTY not in properties or (outcome.error is None and outcome.false is None):
            return {}
        arguments = self.named(point, self.declaration.takes)
        call = f"{self.name}({', '.join(f'{name}={value}' for name, value in boxes.k_first(arguments).items())})"
        if outcome.error is not None:
            file, line, what = self.raised(outcome.error)
            message = "this assertion fails" if what == "AssertionError" else f"it raises {what}"
        else:
            file, line = self.file, self.return_line(lambda: self.call(point, properties))
            message = f"it returns {outcome.false}"
        return {
            _PROPERTY: Counterexample(
                boxes.k_first(point), file, line, message, call="assert " * outcome.returned + call
            )
        }
