"""Tries formulas on a few hundred small values at once.

Most questions that a run asks have the answer "not always", and small values show that far sooner than the solver.
Where they do, the solver could not have proved the claim, so no verdict changes.
"""

from __future__ import annotations

import operator
import random
from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from itertools import compress, islice, repeat

from dpverify.ir.functions import POWER_OF_TWO, example
from dpverify.ir.terms import Sort, Term

Column = Sequence[int]  # a term's value in each try; a bool is 0 or 1

_TRIES = 192
_DRAWN = 2048  # of which the first that meet the run's premise are kept
_SIZES = (0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 11, 12, 16, 17, 23, 24, 31, 36, 47, 60)
_INDICES = (0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 4, 5, 8, 11, -1)
_LARGEST_EXPONENT = 4096
_OPERATIONS: dict[str, Callable[..., int]] = {
    "div": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else a,
    "ite": lambda condition, yes, no: yes if condition else no,
    "nonneg": (0).__le__,
    "zero": operator.not_,
    "not": operator.not_,
}


class Tries:
    """Settings of all variables, of which those of the premise satisfy it."""

    def __init__(self, premise: Term) -> None:
        self._count, self._columns = _DRAWN, {v: _drawn(v, _SIZES, _DRAWN) for v in premise.free}
        kept = self._satisfying([premise])
        self._columns = {v: list(islice(compress(self._columns[v], kept), _TRIES)) for v in premise.free}
        self._count = min(sum(kept), _TRIES)

    def satisfy(self, formulas: Iterable[Term]) -> bool:
        """True only if some values make the premise and all the formulas true."""
        return any(self._satisfying(formulas))

    def _satisfying(self, formulas: Iterable[Term]) -> Column:
        found: Column = [1] * self._count
        try:
            for formula in formulas:
                if not any(found := list(map(operator.and_, found, self._column(formula)))):
                    break
        except (KeyError, OverflowError, RecursionError):  # such as a function of which there is no example
            return ()
        return found

    def _column(self, term: Term) -> Column:
        if (column := self._columns.get(term)) is None:
            column = self._columns[term] = self._computed(term)
        return column

    def _computed(self, term: Term) -> Column:
        args = [self._column(arg) for arg in term.args]
        match term.op:
            case "const":
                return [term.data] * self._count
            case "var":
                return _drawn(term, _INDICES, _TRIES)[: self._count]
            case "poly":
                products = (
                    _folded(
                        operator.mul, [*map(self._column, atoms), *[repeat(c, self._count)] * (c != 1 or not atoms)]
                    )
                    for atoms, c in term.data
                )
                return list(_folded(operator.add, products))
            case "and" | "or":
                return list(_folded(operator.and_ if term.op == "and" else operator.or_, args))
            case "app":
                if not args or term.data == POWER_OF_TWO and max(args[0], default=0) > _LARGEST_EXPONENT:
                    raise OverflowError
                return list(map(example(term.data), *args))
        return list(map(_OPERATIONS[term.op], *args))


def _folded(operation: Callable[[int, int], int], columns: Iterable[Iterable[int]]) -> Iterable[int]:
    return reduce(lambda a, b: map(operation, a, b), columns)


@cache
def _drawn(variable: Term, values: tuple[int, ...], count: int) -> Column:
    return random.Random(variable.data).choices(values if variable.sort is Sort.INT else (0, 1), k=count)
