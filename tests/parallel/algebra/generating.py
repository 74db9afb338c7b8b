"""Hypothesis strategies for expressions. Each step may use any earlier one, so that parts cancel and repeat."""

import math
import os
from fractions import Fraction

from hypothesis import note, settings
from hypothesis import strategies as st

from dpverify.ir import terms
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra import functions
from dpverify.parallel.algebra.expressions import Sort
from dpverify.parallel.algebra.formulas import formula
from tests.parallel.algebra import points
from tests.parallel.algebra.points import OWNERS, K, array


def examples(count):
    """DPVERIFY_FUZZ=50 asks for 50 times as many."""
    return settings(max_examples=count * int(os.environ.get("DPVERIFY_FUZZ", "1")))


def _integer(value):
    return value if value.sort < Sort.REAL else ex.truncate(value)


STEPS = {
    "add": lambda a, b, c: a + b,
    "subtract": lambda a, b, c: a - b,
    "multiply": lambda a, b, c: a * b,
    "multiply and add": lambda a, b, c: a * b + c,
    "divide": lambda a, b, c: a / b,
    "invert": lambda a, b, c: 1 / a,
    "negate": lambda a, b, c: -a,
    "halve": lambda a, b, c: a / 2,
    "shift": lambda a, b, c: a + 1,
    "times itself": lambda a, b, c: a * a,
    "square": lambda a, b, c: ex.power(a, 2),
    "cube": lambda a, b, c: ex.power(a, 3),
    "maximum": lambda a, b, c: ex.maximum([a, b]),
    "maximum of three": lambda a, b, c: ex.maximum([a, b, c]),
    "minimum": lambda a, b, c: ex.minimum([a, b]),
    "less": lambda a, b, c: a < b,
    "at most": lambda a, b, c: a <= b,
    "equal": lambda a, b, c: ex.equal(a, b),
    "above 0": lambda a, b, c: a > 0,
    "and": lambda a, b, c: ex.truth(a) & ex.truth(b),
    "or": lambda a, b, c: ex.truth(a) | ex.truth(b),
    "not": lambda a, b, c: ~ex.truth(a),
    "where": lambda a, b, c: ex.choose(ex.truth(a), b, c),
    "where less": lambda a, b, c: ex.choose(a < b, c, a),
    "isnan": lambda a, b, c: ex.is_nan(a),
    "isinf": lambda a, b, c: ex.is_infinite(a),
    "truncate": lambda a, b, c: _integer(a),
    "floor divide": lambda a, b, c: ex.floor_divide(_integer(a), ex.lift(-2)),
    "int2": lambda a, b, c: ex.wrap(_integer(a), 2, True),
    "uint2": lambda a, b, c: ex.wrap(_integer(a), 2, False),
    **{name: lambda a, b, c, name=name: ex.apply(name, a) for name in functions.FUNCTIONS},
}
UNKNOWNS = [getattr(points, name) for name in ("x", "u", "n", "y", "v", "label", "small", "p", "q")]
UNKNOWNS += [points.nonnegative, points.positive, points.negative]
CONSTANTS = [ex.const(c) for c in (0, 1, -1, 2, 3, 8, Fraction(1, 2), Fraction(-3, 2), math.inf, -math.inf, math.nan)]


def _grown(draw, leaves, most):
    """The steps' results, in order. The newest value is the simplest choice of an operand."""
    pool = list(leaves)
    for name in draw(st.lists(st.sampled_from(list(STEPS)), min_size=most // 3 + 1, max_size=most)):
        pool.append(STEPS[name](*(pool[-1 - draw(st.integers(0, len(pool) - 1))] for _ in range(3))))
    return pool[len(leaves) :]


def _noted(nodes):
    note("\n".join(map(formula, nodes)))
    return nodes


@st.composite
def expressions(draw, most=12):
    leaves = draw(st.lists(st.sampled_from(CONSTANTS), max_size=2))
    leaves += draw(st.lists(st.sampled_from(UNKNOWNS), min_size=1, max_size=3))
    return _noted(_grown(draw, leaves, most))


reals, weights, mask = array("reals", K), array("weights", K, low=0), array("mask", K, sort=Sort.BOOL)
labels = array("labels", K, sort=Sort.INT, low=0, high=OWNERS)
ARRAYS = [reals, array("b", K * OWNERS), weights, mask, labels, array("wild", K, finite=False), ex.lift]
LENGTHS = [K, OWNERS, K - 1, K // 2, (K + 1) // 2, K * OWNERS, terms.lift(2)]
INDICES = [  # of the innermost variable and the one outside it
    lambda i, outer: i,
    lambda i, outer: outer,
    lambda i, outer: i + 1,
    lambda i, outer: K - 1 - i,
    lambda i, outer: 2 * i,
    lambda i, outer: i // 2,
    lambda i, outer: i % 2,
    lambda i, outer: i + outer,
    lambda i, outer: outer * K + i,
    lambda i, outer: i + K // 2,
]
GUARDS = [
    lambda i, outer: terms.TRUE,
    lambda i, outer: i < K // 2,
    lambda i, outer: i >= 1,
    lambda i, outer: terms.eq(i, outer),
    lambda i, outer: ~terms.eq(i, outer),
    lambda i, outer: terms.eq(i % 2, 0),
]


@st.composite
def folds(draw):
    """Two sums or maxima, whose lengths are sizes and which may be nested, and what some steps make of them."""
    arrays = st.sampled_from(draw(st.lists(st.sampled_from(ARRAYS), min_size=1, max_size=2)))

    def fold(outer, depth):
        def body(i):
            i = terms.lift(i)
            leaves = [draw(arrays)(draw(st.sampled_from(INDICES))(i, outer)) for _ in range(draw(st.integers(1, 2)))]
            if depth and draw(st.booleans()):
                leaves.append(fold(i, depth - 1))
            value = _grown(draw, leaves, 2)[-1] if draw(st.booleans()) else leaves[-1]
            return ex.choose(ex.lift(draw(st.sampled_from(GUARDS))(i, outer)), value, 0)

        length = draw(st.sampled_from(LENGTHS))
        if draw(st.integers(0, 3)) < 3:
            return ex.total(length, body)
        return ex.choose(ex.lift(length > 0), ex.greatest(terms.ite(length > 0, length, 1), body), 0)

    first, second = fold(OWNERS - 1, 1), fold(OWNERS - 1, 0)
    return _noted([first, second, first + second, *_grown(draw, [first, second], 2)])


BODIES = [
    reals,
    lambda i: ex.apply("exp", reals(i)),
    mask,
    lambda i: mask(i) * reals(i),
    lambda i: reals(i) * weights(i),
    lambda i: ex.equal(labels(0), i),
    lambda i: 1 / points.x,
]
SHARDS = [  # of the sum or maximum, and its body
    lambda fold, body: fold(K, body),
    lambda fold, body: fold(K // 2, body),
    lambda fold, body: fold(K // 2, lambda i: body(K // 2 + i)),
    lambda fold, body: fold(K - K // 2, lambda i: body(K // 2 + i)),
    lambda fold, body: fold(K // 2, lambda i: body(2 * i + 1)),
    lambda fold, body: fold((K + 1) // 2, lambda i: body(2 * i)),
    lambda fold, body: fold(OWNERS, body),
    lambda fold, body: fold(K, lambda i: body(i * (OWNERS - 1))),
    lambda fold, body: fold(OWNERS, lambda r: fold(K // OWNERS, lambda i: body(r * (K // OWNERS) + i))),
]


def _greatest(length, body):
    return ex.choose(ex.lift(length > 0), ex.greatest(length, body), -math.inf)


@st.composite
def shards(draw):
    """Parts of one sum or maximum that may or may not tile it, and what some steps make of them and of sizes."""
    fold, join = draw(st.sampled_from([(ex.total, ex.add), (ex.total, ex.add), (_greatest, ex.maximum)]))
    bodies = st.sampled_from(draw(st.lists(st.sampled_from(BODIES), min_size=1, max_size=2)))
    parts = [draw(st.sampled_from(SHARDS))(fold, draw(bodies)) for _ in range(3)]
    others = draw(st.lists(st.sampled_from([*map(ex.lift, LENGTHS), labels(0), points.u, points.x]), max_size=2))
    return _noted([*parts, join(parts[:2]), join(parts), *_grown(draw, [*parts, *others], 4)])
