"""The claim as formulas that are true wherever it fails: where it raises, and where its result is false."""

from __future__ import annotations

from collections.abc import Iterator

from dpverify.ir.terms import FALSE, TRUE, Term
from dpverify.layouts.interpreter.calls import new_run
from dpverify.layouts.interpreter.equality import is_true
from dpverify.layouts.interpreter.objects import from_python
from dpverify.layouts.kinds.forall.declaration import Forall
from dpverify.layouts.models.table import MODELS
from dpverify.layouts.proving import Violation
from dpverify.layouts.symbolic import Ranges, SymbolicSizes


def formulate(declaration: Forall, ranges: Ranges) -> tuple[SymbolicSizes, Iterator[Violation]]:
    sizes = SymbolicSizes(declaration, ranges)
    run = new_run(sizes.admitted, "claim", MODELS)

    def passes() -> Term:
        if declaration.requires and run.holds(FALSE):
            return TRUE
        arguments = sizes.arguments(run)
        result = run.call(
            from_python(run, declaration.function), **{name: arguments[name] for name in declaration.takes}
        )
        return TRUE if result is None else is_true(run, result)

    passed, failures = sizes.interpret(run, passes, TRUE)
    return sizes, iter([Violation((*(failure.condition for failure in failures), ~passed))])
