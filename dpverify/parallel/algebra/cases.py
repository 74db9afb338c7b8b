"""Values by cases, for code in which data decides where other data goes, as in a mixture of experts.

A count of choices, a slot or a one-hot mask is a constant in each case. A row that was dispatched through such a mask
is then one token's in each case, and so is all that is computed from it. Each value has only the cases that it needs,
so the routings are never gone through one by one.

The questions are taken to be independent. That adds cases which no data is in, and loses none.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from dpverify.parallel.algebra.diagrams import Diagram, Diagrams
from dpverify.parallel.algebra.expressions import Expr, Sort
from dpverify.parallel.algebra.interning import Interner

_MOST_CASES = 256  # of a sum


@dataclass(eq=False, slots=True)
class Cases:
    diagram: Diagram
    terms: tuple[Expr, ...]  # the value in each case; no two are the same
    constant: bool  # in each case


class Casework:
    def __init__(self) -> None:
        self.diagrams, self.terms = Diagrams(), Interner()
        self.counts: dict[Expr, Cases] = {}  # what the unknowns in long sums stand for
        self._names: dict[Cases, Expr] = {}
        self._cases: dict[Hashable, Cases] = {}
        self._done: dict[Hashable, Cases] = {}
        self._collected: dict[Hashable, tuple[list[Cases], bool]] = {}

    def of(self, diagram: Diagram, terms: Sequence[Expr]) -> Cases:
        distinct = tuple(dict.fromkeys(terms))
        if len(distinct) == 1:
            diagram = 0
        elif len(distinct) < len(terms):
            numbers = {term: at for at, term in enumerate(distinct)}
            diagram = self.diagrams.merged(diagram, tuple([numbers[term] for term in terms]))
        if (found := self._cases.get((diagram, distinct))) is None:
            constant = all(term.op == "const" for term in distinct)
            found = self._cases[diagram, distinct] = Cases(diagram, distinct, constant)
        return found

    def plain(self, term: Expr) -> Cases:
        return self.of(0, (term,))

    def each(self, function: Callable[[Sequence[Expr]], Expr], args: Sequence[Cases]) -> Cases:
        """The function of the arguments' terms, in each of their joint cases."""
        varying = tuple(dict.fromkeys([arg.diagram for arg in args if arg.diagram]))
        if len(varying) < 2:
            diagram, count = varying[0] if varying else 0, max([len(arg.terms) for arg in args])
            columns: list[Sequence[Expr]] = [arg.terms if arg.diagram else arg.terms * count for arg in args]
        else:
            diagram, rows = self.diagrams.joint(varying)
            numbers = {0: (0,) * len(rows), **dict(zip(varying, zip(*rows, strict=True), strict=True))}
            columns = [[arg.terms[at] for at in numbers[arg.diagram]] for arg in args]
        self.diagrams.spend(len(columns[0]) * len(columns))
        return self.of(diagram, list(map(function, zip(*columns, strict=True))))

    def operate(self, op: str, args: tuple[Cases, ...], data: Any = None) -> Cases:
        if (found := self._done.get((op, args, data))) is None:
            constant = all(arg.constant for arg in args)
            if len(args) > 2 and (op == "all" or (constant and op in ("add", "max"))):  # cases merge on the way
                found = reduce(lambda a, b: self.operate(op, (a, b)), args)
            elif op == "add" and not constant and len({arg.diagram for arg in args if arg.diagram}) > 1:
                found = self._sum(args)
            else:
                found = self.each(lambda terms: self.terms.make(op, terms, data), args)
            if op != "div" or all(map(self.terms.is_finite, found.terms)):  # zeros that look alike may differ in sign
                self._done[op, args, data] = found
        return found

    def _sum(self, args: Sequence[Cases]) -> Cases:
        """Each term as many times as there are parts that it is the value of. So a sum over slots is one over tokens.

        If many terms can be there at once, as in a gradient, the cases are too many, and the counts become unknowns.
        """
        numbers = {self.terms.zero: 0}
        pattern = tuple(
            [(arg.diagram, *[numbers.setdefault(term, len(numbers)) for term in arg.terms]) for arg in args]
        )
        self.diagrams.spend(sum(map(len, pattern)))
        if pattern not in self._collected:
            counts = self._counted(args, list(numbers)[1:])
            self._collected[pattern] = counts, self._are_few(counts)
        (counts, few), terms, make = self._collected[pattern], list(numbers)[1:], self.terms.make

        def times(count: Expr, term: Expr) -> Expr:
            return count if count is self.terms.zero else make("mul", (count, term))

        if few:
            return self.each(lambda row: make("add", list(map(times, row, terms))), counts)
        names = list(map(self._name, counts))
        parts = [
            times(name, term) if self.terms.is_finite(term) else self._unless_absent(name, term)
            for name, term in zip(names, terms, strict=True)
        ]
        return self.plain(make("add", parts))

    def _unless_absent(self, count: Expr, term: Expr) -> Expr:
        zero, make = self.terms.zero, self.terms.make
        return make("if", (make("equal", (count, zero)), zero, make("mul", (count, term))))

    def _counted(self, args: Sequence[Cases], terms: Iterable[Expr]) -> list[Cases]:
        zero, one = self.terms.zero, self.terms.one
        flags: dict[Expr, list[Cases]] = {}
        for arg in args:
            for term in arg.terms:
                flags.setdefault(term, []).append(self.of(arg.diagram, [one if t is term else zero for t in arg.terms]))
        return [self.operate("add", tuple(flags[term])) for term in terms]

    def _are_few(self, counts: Sequence[Cases]) -> bool:
        """Whether they have no more joint cases than if at most two terms were there at once."""
        diagram: Diagram = 0
        for count in counts:
            diagram, rows = self.diagrams.joint((diagram, count.diagram))
            if len(rows) > min(2 + len(counts) * (len(counts) + 1) // 2, _MOST_CASES):
                return False
        return True

    def _name(self, count: Cases) -> Expr:
        if not count.diagram:
            return count.terms[0]
        if count not in self._names:
            self._names[count] = self.terms.unknown(max(term.sort for term in count.terms) and Sort.INT)
            self.counts[self._names[count]] = count
        return self._names[count]
