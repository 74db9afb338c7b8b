"""Proofs by cases, at one size: that results are equal on a path, and that the paths leave out no data."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.cases import Cases, Casework
from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.algebra.normalise import Normaliser
from dpverify.parallel.algebra.polynomials import Monomial, Poly, TooLarge
from dpverify.parallel.algebra.questions import TESTS, Questions, deciding, reached

_STEPS, _STEPS_A_NODE = 3_000_000, 100
_OPAQUE = ("size", "sum", "greatest", "let", "byte", "hole")


class Routings:
    """What one path has worked out serves the next. Each method raises TooLarge if it cannot go on."""

    def __init__(self) -> None:
        self.work = Casework()
        self.questions = Questions(self.work)
        self.left = self.work.plain(self.work.terms.one)  # it is 0 in the cases that some path takes in
        self.differing: Cases | None = None  # it is 1 in the last case in which a pair was not shown to be equal
        self._vanishing: dict[tuple[Cases, frozenset[tuple[Monomial, ex.Rational]], bool], bool] = {}

    def cover(self, paths: Sequence[Expr]) -> bool:
        """Takes in these paths. False if they compare no count of conditions, so that cases are of no use."""
        if (values := self._values(paths)) is None:
            return False
        avoided = [self.work.operate("not", (values[path],)) for path in paths]
        self.left = self.work.operate("all", (self.left, *avoided))
        return True

    @property
    def is_covered(self) -> bool:
        return self.left.terms == (self.work.terms.zero,)

    def are_equal(self, path: Expr, pairs: Sequence[tuple[Expr, Expr]]) -> bool:
        """Whether it shows that, on the path, each pair is equal or else NaN on both sides."""
        if (values := self._values([path], [side for pair in pairs for side in pair])) is None:
            return False
        work, zero, one = self.work, self.work.terms.zero, self.work.terms.one
        taken = work.of(values[path].diagram, [zero if term is zero else one for term in values[path].terms])
        return all(self._agree(taken, values[ours], values[theirs]) for ours, theirs in pairs)

    def _values(self, paths: Sequence[Expr], results: Sequence[Expr] = ()) -> dict[Expr, Cases] | None:
        nodes, work, questions = reached([*paths, *results]), self.work, self.questions
        if not (asking := deciding(paths, nodes)) and not questions.asked:
            return None
        work.diagrams.budget = _STEPS + _STEPS_A_NODE * len(nodes)
        values: dict[Expr, Cases] = {}
        new = set(asking)
        for node in (*reached(asking), *nodes):  # the questions come first, so that all that follows knows of them
            if node in values:
                continue
            if node.op in _OPAQUE or node.free:
                raise TooLarge
            if not node.args:
                value = work.plain(work.terms.leaf(node))
            elif node.op == "copy":
                value = values[node.args[0]]
            else:
                value = work.operate(node.op, tuple([values[arg] for arg in node.args]), node.data)
            if not value.constant and (node.op in TESTS or (node.op == "cell" and node.sort < ex.Sort.REAL)):
                value = questions.settled(value, questions.group_of(node) if node in new else None)
            values[node] = value
        return values

    def _agree(self, taken: Cases, ours: Cases, theirs: Cases) -> bool:
        if ours is theirs:
            return True
        work, zero, one = self.work, self.work.terms.zero, self.work.terms.one
        diagram, rows = work.diagrams.joint((ours.diagram, theirs.diagram))
        possible = {at for at, way in work.diagrams.joint((diagram, taken.diagram))[1] if taken.terms[way] is one}
        for at in possible:
            a, b = ours.terms[rows[at][0]], theirs.terms[rows[at][1]]
            if a is not b:
                case = work.of(diagram, [one if other == at else zero for other in range(len(rows))])
                if not any(
                    self._is_same(normal, (taken, case), a, b) for normal in (work.terms.normal, self._expanding)
                ):
                    self.differing = work.operate("all", (taken, case))
                    return False
        return True

    @cached_property
    def _expanding(self) -> Normaliser:
        return Normaliser(expands=True)

    def _is_same(self, normal: Normaliser, where: tuple[Cases, Cases], a: Expr, b: Expr) -> bool:
        """The difference is a polynomial in the counts and the rest. Each coefficient of the rest must be 0 there."""
        ours, theirs = normal(a), normal(b)
        if not ours.finite or not theirs.finite:
            return False
        difference = ours.poly - theirs.poly
        if not difference.terms:
            return True
        counts = {normal.ring.atoms_of([normal(name).poly])[0].number: each for name, each in self.work.counts.items()}
        coefficients: dict[Monomial, dict[Monomial, ex.Rational]] = {}
        for monomial, factor in difference.terms.items():
            rest = tuple([item for item in monomial if item[0] not in counts or item[1] < 0])
            coefficients.setdefault(rest, {})[tuple([item for item in monomial if item not in rest])] = factor
        inside = self.work.operate("all", where)
        left = {
            tuple(sorted((*rest, *own))): factor
            for rest, terms in coefficients.items()
            if not self._vanishes(inside, Poly(terms), counts, normal)
            for own, factor in terms.items()
        }
        return not left or (normal.ring.expands and normal.ring.vanishes(Poly(left)))

    def _vanishes(self, inside: Cases, value: Poly, counts: dict[int, Cases], normal: Normaliser) -> bool:
        work, unit = self.work, normal.ring.factors(value)[0]
        value = value.scaled(1 / Fraction(unit))
        if (key := (inside, frozenset(value.terms.items()), normal.ring.expands)) not in self._vanishing:
            parts = []
            for monomial, factor in value.terms.items():
                part = work.plain(work.terms.leaf(ex.const(factor)))
                for at, power in monomial:
                    part = work.operate("mul", (part, work.operate("pow", (counts[at],), power)))
                parts.append(part)
            total = work.operate("mul", (inside, work.operate("add", tuple(parts))))
            self._vanishing[key] = total.terms == (work.terms.zero,)
        return self._vanishing[key]
