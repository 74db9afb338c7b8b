"""Carries out, on terms, an expression of the algebra. So an elementwise operator has one meaning for both provers."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any, Literal, TypeAlias

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra.expressions import Expr, Sort, Source
from dpverify.parallel.equivalence.rules import choices, folds, functions, lookups, offsets, shares, updates
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import facts
from dpverify.parallel.equivalence.values.addresses import Sizes, row_major
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.scales import MINUS, UNIT
from dpverify.parallel.equivalence.values.terms import ENDLESS, Term, constant, facts_of

Unknown: TypeAlias = Literal["unwritten", "random", "undefined"]  # the last is where the model of a kernel is loose
ANY_VALUE = {Sort.BOOL: facts.FLAG, Sort.INT: Facts(whole=True), Sort.REAL: facts.ANYTHING}
_PLAIN, _ROUNDING = 2**16, Fraction(1, 2**48)  # the longest square that is recognised, and how far it may be off


def unknown(table: Table, sizes: Sizes, known: Facts, why: Unknown) -> Term:
    """Numbers that are like no others."""
    table.unknowns += 1
    return Term(UNIT, table.source("junk", (why, table.unknowns), ENDLESS, known), 0, row_major(sizes))


@lru_cache(maxsize=1024)
def _square_of(value: Fraction) -> Fraction | None:
    square = (value * value).limit_denominator(_PLAIN)
    close = abs(value * value - square) < square * _ROUNDING
    return square if close and value.denominator > _PLAIN and square.numerator * square.denominator <= _PLAIN else None


class Formula:
    """A `hole` stands for the term that `holes` gives for its data, and an `unknown` for any number of its sort."""

    def __init__(self, table: Table, sizes: Sizes, holes: Callable[[Any], Term]) -> None:
        self._table, self._sizes, self._holes = table, sizes, holes
        self._terms: dict[Expr, Term] = {}

    def __call__(self, expr: Expr) -> Term:
        if expr.op == "hole":
            return self._holes(expr.data)
        if (term := self._terms.get(expr)) is None:
            term = self._terms[expr] = self._choice(*expr.args) if expr.op == "if" else self._operation(expr)
        return term

    def _operation(self, expr: Expr) -> Term:
        table, sizes = self._table, self._sizes
        args = [self(arg) for arg in expr.args]
        match expr.op:
            case "const":
                return self._constant(expr.data)
            case "mul" | "all":
                result = reduce(self._times, args)
                return choices.as_hits(table, sizes, result) if expr.sort is Sort.BOOL else result
            case "add":
                return offsets.add(table, sizes, updates.as_increment(table, sizes, args))
            case "div":
                return self._times(args[0], functions.apply(table, sizes, "reciprocal", args[1]))
            case "pow":
                return self._power(args[0], expr.data)
            case "apply":
                return functions.apply(table, sizes, expr.data, args[0])
            case "nan" | "infinite" | "one_for_zero":
                return functions.apply(table, sizes, expr.op, args[0])
            case "copy":
                return args[0]
            case "max":
                return folds.fold(table, "max", sizes, args)
            case "less":
                return choices.as_hits(table, sizes, functions.less(table, sizes, *args))
            case "equal":
                return choices.equal(table, sizes, *args)
            case "not":
                return choices.as_hits(table, sizes, functions.negation(table, sizes, args[0]))
            case "wrap":
                return functions.wrap(table, sizes, args[0], *expr.data)
            case "unknown":
                return unknown(table, sizes, ANY_VALUE[expr.sort], "undefined")
            case "cell":
                return self._named(expr.data[0])
        raise Unmodelled(f"a value of the kind '{expr.op}' is not modelled")

    def _constant(self, value: Fraction | int | float) -> Term:
        """A double such as math.sqrt(2) stands for that root, so that its square is exact."""
        if (square := _square_of(value) if type(value) is Fraction else None) is None:
            return constant(value, len(self._sizes))
        self._table.evidence.rules.add("square of a root")
        root = functions.apply(self._table, self._sizes, "sqrt", constant(square, len(self._sizes)))
        return root if value > 0 else root.times(MINUS)

    def _times(self, a: Term, b: Term) -> Term:
        return lookups.mul(self._table, self._sizes, *shares.product(self._table, self._sizes, a, b))

    def _power(self, base: Term, exponent: int) -> Term:
        if exponent == 1:
            return base
        half = self._power(base, exponent // 2)
        return self._times(self._times(half, half), base) if exponent % 2 else self._times(half, half)

    def _choice(self, condition: Expr, then: Expr, otherwise: Expr) -> Term:
        table, sizes, flag = self._table, self._sizes, self(condition)
        if flag.rational is not None:
            return self(then if flag.rational else otherwise)
        yes, no = self(then), self(otherwise)
        if yes == no:
            return yes
        other = functions.negation(table, sizes, flag)
        other = other if no.rational == 0 else choices.as_hits(table, sizes, other)
        yes, no = (shares.where_counted(table, sizes, *side) for side in ((flag, yes), (other, no)))
        sides = (flag, yes), (other, no)
        parts = updates.as_increment(table, sizes, [lookups.gate(table, sizes, *side) for side in sides])
        return folds.fold(table, "sum", sizes, parts, facts.either(facts_of(sizes, yes), facts_of(sizes, no)))

    def _named(self, source: Source) -> Term:
        """A number that is not known, but is the same wherever it has this name."""
        known = Facts(whole=source.sort < Sort.REAL)
        known = facts.between(source.low, known.high, known.whole) if isinstance(source.low, int) else known
        return Term(UNIT, self._table.source("named", source.name, 1, known), 0, (0,) * len(self._sizes))
