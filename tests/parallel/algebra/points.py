"""Unknowns of every kind, and the evaluator at seeded values of them."""

import math
from random import Random

from dpverify.ir.terms import Term, var
from dpverify.parallel.algebra.evaluate import Evaluator
from dpverify.parallel.algebra.expressions import Sort, Source, cell

K, OWNERS = var("k"), var("owners")

_REALS = (0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 0.25, 1.5, -2.5, 3.0)
_NOT_FINITE = (math.nan, math.inf, -math.inf) * 3
_SMALLEST, _LARGEST = 1e-4, 1e4


def unknown(name, sort=Sort.REAL, **facts):
    return cell(Source(name, (), sort, given=True, **facts), ())


def array(name, *shape, sort=Sort.REAL, **facts):
    source = Source(name, shape, sort, given=True, **facts)
    return lambda *index: cell(source, index)


x, y = unknown("x"), unknown("y")
u, v = unknown("u", finite=False), unknown("v", finite=False)
nonnegative, positive, negative = unknown("nonnegative", low=0), unknown("positive", low=1), unknown("negative", high=0)
n, label, small = (
    unknown("n", Sort.INT),
    unknown("label", Sort.INT, low=0, high=4),
    unknown("small", Sort.INT, low=-1, high=1),
)
p, q = unknown("p", Sort.BOOL), unknown("q", Sort.BOOL)


class Fragile(Exception):
    """Rounding may decide the value, so the point says nothing about real numbers."""


class Point(Evaluator):
    """The evaluator in doubles, which have a -0. It raises Fragile where they may not act as the reals do."""

    def __init__(self, seed, sizes=None):
        super().__init__(self.cell, sizes)
        self.seed, self.sizes, self.read = seed, dict(sizes or {}), {}

    def __repr__(self):
        return f"{self.sizes} {self.read}"

    def cell(self, source, index):
        if (source.name, index) not in self.read:
            self.read[source.name, index] = Random(f"{self.seed} {source.name} {index}").choice(self._values(source))
        return self.read[source.name, index]

    def _values(self, source):
        values = {Sort.BOOL: (0, 1), Sort.INT: range(-3, 6), Sort.REAL: _REALS}[source.sort]
        low, high = self._bound(source.low, -math.inf), self._bound(source.high, math.inf)
        return [*(value for value in values if low <= value < high), *(() if source.finite else _NOT_FINITE)]

    def _bound(self, bound, default):
        if isinstance(bound, Term):
            return self.sizes[bound.data]
        return default if bound is None else bound

    def _compute(self, node, variables):
        value = super()._compute(node, variables)
        delicate = [value]
        if node.op in ("less", "equal", "apply"):
            first, *second = (self._value(arg, variables) for arg in node.args)
            if second:
                delicate.append(first - second[0])
            elif node.data == "floor" and math.isfinite(first):
                delicate.append(first - round(first))
            elif node.data in ("tanh", "erf") and 4 < abs(first) < math.inf:  # these round to 1
                raise Fragile
        if any(0 < abs(each) < _SMALLEST or _LARGEST < abs(each) < math.inf for each in delicate):
            raise Fragile
        return value


def same(a, b):
    return (a != a and b != b) or math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9)
