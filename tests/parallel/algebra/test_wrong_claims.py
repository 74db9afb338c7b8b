"""For each side condition of the algebra, a false claim that would be proved without it.

bench/mutants/algebra.toml removes the conditions one at a time, and names the claim that must then fail here.
"""

import contextlib
import math
from itertools import product

import pytest

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import eq
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Sort, choose, equal, greatest, is_infinite, is_nan, lift, total
from dpverify.parallel.algebra.prove import Claim, prove
from dpverify.parallel.algebra.scopes import Scope
from tests.parallel.algebra.points import (
    OWNERS,
    Fragile,
    K,
    Point,
    array,
    label,
    n,
    negative,
    nonnegative,
    p,
    positive,
    q,
    same,
    small,
    u,
    unknown,
    v,
    x,
    y,
)

INF, NAN = ex.const(math.inf), ex.const(math.nan)
a, b, w = array("a", K), array("b", K), array("w", K, low=0)
mask, wild = array("mask", K, sort=Sort.BOOL), array("wild", K, finite=False)
owner = unknown("owner", Sort.INT, low=0, high=OWNERS)
count = total(K, mask)


def function(name):
    return lambda value: ex.apply(name, value)


absolute, floor, sqrt, exp, log = map(function, ("abs", "floor", "sqrt", "exp", "log"))


def maximum(*parts):
    return ex.maximum(map(lift, parts))


def strided(length):
    return total(length, lambda i: a(i * (OWNERS - 1)))


def equals(ours, theirs, given=(), finite=()):
    return Claim("", given, finite, [(lift(ours), lift(theirs))])


def never(condition, given=(), finite=()):
    return equals(condition, 0, given, finite)


FINITE_NUMBERS = {
    "clearing a negative divisor": never(1 / negative < 1),
    "dropping a factor that may be 0": equals(nonnegative * x > 0, x > 0),
    "rounding a bound on a real": equals(x > 0.5, x > 0),
    "rounding an equation": equals(equal(2 * n, 1), equal(n, 0)),
    "an equation inside the range": equals(equal(n, 0), ~(n < 0)),
    "cancelling a divisor": equals(x / x, 1),
    "abs of either sign": equals(absolute(x), -x),
    "abs of an odd power": equals(absolute(ex.power(x, 3)), -ex.power(x, 3)),
    "the root of a square": equals(sqrt(x * x), x),
    "exp of the log of 0": equals(choose(x > 0, exp(-log(x)) * x, equal(x, 0)), x > 0),
    "floor of a real": equals(floor(x), x),
    "floor of a negative number": never(floor(x) < 0),
    "floor of an inverse": equals(floor(1 / (label + 1)), 1 / (label + 1)),
    "floor of a half": equals(floor(n / 2), n / 2),
    "wrapping at the top": equals(ex.wrap(label + 1, 2, False), label + 1),
    "wrapping at the bottom": equals(ex.wrap(small, 2, False), small),
    "a negative maximum": never(maximum(x, y) < 0),
    "a maximum of 0": never(equal(maximum(x, 0), 0)),
    "a maximum of an integer and a real": equals(floor(maximum(n, x)), maximum(n, x)),
    "a maximum of unordered values": equals(maximum(x, y), y),
    "an integer that may be 0": equals(label > 0, 1),
    "an integer as a condition": equals(n * n, n),
    "a square of 0": never(equal(x * x, 0)),
    "a negative cube": never(ex.power(x, 3) < 0),
    "a sum of zeros": never(equal(x * x + y * y, 0)),
    "a lower bound of 0": never(equal(nonnegative, 0)),
}
NAN_AND_INFINITIES = {
    "an unknown that may be NaN": never(is_nan(u)),
    "infinity less infinity": never(is_nan(choose(p, INF, 0) - choose(q, INF, 0))),
    "0 times infinity": never(is_nan(x * INF)),
    "0 times NaN": equals(0 * u, 0),
    "a cube of minus infinity": never(equal(ex.power(u, 3), -INF)),
    "1 over minus 0": never(equal(1 / x, -INF)),
    "1 over infinity": never(equal(1 / (positive + INF), 0)),
    "1 over a bounded minus 0": never(equal(1 / nonnegative, -INF)),
    "1 over the root of minus 0": never(equal(1 / sqrt(x), -INF)),
    "two zeros with one sign": equals(1 / x > 0, 1 / y > 0, given=[equal(x, 0), equal(y, 0)]),
    "the root of a negative number": never(is_nan(sqrt(x))),
    "the root of a negative integer": never(is_nan(sqrt(n))),
    "the root of a product": never(is_nan(sqrt(absolute(x) * y))),
    "the root of a sum": never(is_nan(sqrt(absolute(x) + y))),
    "the root of a choice": never(is_nan(sqrt(choose(p, absolute(x), y)))),
    "1 over a maximum of zeros": never(equal(1 / maximum(x, label), -INF)),
    "the log of a negative number": never(is_nan(log(x))),
    "the log of 0": never(is_infinite(log(x))),
    "exp of minus infinity": never(equal(exp(u), 0)),
    "a maximum with NaN": never(is_nan(maximum(u, x))),
    "a maximum with minus infinity": equals(maximum(-INF, negative), 0),
    "NaN in an order": equals(positive + choose(p, NAN, 0) > 0, 1),
    "NaN in an equation": equals(equal(u, u), 1),
    "minus infinity below NaN": equals(u > -INF, ~equal(u, -INF)),
    "minus infinity below itself": equals(u > -INF, ~is_nan(u)),
    "infinity above NaN": equals(v < INF, ~equal(v, INF)),
    "infinity above itself": equals(v < INF, ~is_nan(v)),
}
ASSUMPTIONS = {
    "a finite exponential": never(is_infinite(u), finite=[exp(u)]),
    "a finite maximum": never(is_infinite(u), finite=[maximum(u, x)]),
    "a finite quotient": never(is_infinite(u), finite=[1 / u]),
    "a finite root": never(equal(x, 0), finite=[sqrt(x)]),
    "a finite root of a product": never(equal(x, 0), finite=[sqrt(x * y)]),
    "an infinite divisor": never(equal(x, 0), finite=[1 / (x + choose(p, INF, 0))]),
    "a false conjunction makes its parts true": equals(p, 1, given=[~(p & q)]),
    "a false conjunction makes its parts false": never(p, given=[~(p & q)]),
    "not positive": never(equal(x, 0), given=[~(x > 0)]),
    "a sum of 0": equals(x, 0, given=[equal(x + y, 0)]),
    "a positive product": never(x > 0, given=[x * y > 0]),
    "a positive square": never(x < 0, given=[x * x > 0]),
}
PROOF_STEPS = {
    "equal where both are finite": equals(u - u, 0),
    "equal once expanded": equals((x + 1) * (y + 1) + 0 * u, x * y + x + y + 1),
    "equal in one case": equals(absolute(x - y), y - x),
    "a model of the linear form": equals(x * y, x),
    "a root outside its domain": equals((sqrt(x) > 1) | (x < 0), x > 1),
}
SIZES = {
    "a size of 0": equals(lift(K) / K, 1),
    "an odd size": equals(K // 2, lift(K) / 2),
    "a wrapped size": equals(ex.wrap(lift(K), 2, False), K),
    "a size beside NaN": equals(lift(K) + choose(p, NAN, 0) > -1, 1),
    "the least owner": equals(owner > 0, 1),
    "an empty sum": never(equal(total(K, lambda i: exp(a(i))), 0)),
    "a finite empty sum": never(equal(x, 0), finite=[total(K, lambda i: 1 / x)]),
    "NaN in a sum": never(is_nan(total(K, wild))),
    "NaN in a maximum": never(is_nan(greatest(K + 1, wild))),
    "a maximum of nothing": never(is_infinite(greatest(K + 1, lambda i: choose(lift(i >= 1), a(i), -INF)))),
    "a maximum of minus infinities": never(is_infinite(greatest(K + 1, lambda i: -INF))),
    "a label outside the sum": equals(total(K, lambda i: equal(owner, i)), 1),
    "weights of either sign": equals(total(K, lambda i: a(i) * b(i)), 0, given=[equal(total(K, a), 0)]),
    "weights of another range": equals(total(K, lambda i: w(i) * b(i)), 0, given=[equal(total(K // 2, w), 0)]),
    "shards with a gap": equals(total(K // 2, a) + total(K // 2, lambda i: a(K // 2 + i)), total(K, a)),
    "a shorter sum": equals(total(K - 1, a), total(K, a)),
    "one term outside the sum": equals(total(K, lambda i: choose(lift(eq(i, OWNERS)), a(i), 0)), a(OWNERS)),
    "counting every other term": equals(total(K, lambda i: lift(eq(i % 2, 0))), K),
    "a clamped count of 0": equals(total(OWNERS, lambda r: count / maximum(1, count) * x), x * OWNERS),
    "an index that repeats": equals(strided(K + 1), strided(K + 2), given=[lift(eq(OWNERS, 1))]),
    "several owners of a term": equals(total(K, lambda i: total(OWNERS, lambda r: a(i))), total(K, a)),
}
CLAIMS = FINITE_NUMBERS | NAN_AND_INFINITIES | ASSUMPTIONS | PROOF_STEPS | SIZES


def fails_at(claim, point):
    with contextlib.suppress(Fragile):
        ours, theirs = map(point, claim.pairs[0])
        applies = all(map(point, claim.given)) and all(math.isfinite(point(node)) for node in claim.finite)
        return applies and not (math.isfinite(ours) and same(ours, theirs))
    return False


def is_proved(claim, sized):
    if not sized:
        return prove(claim) is None
    try:
        cases = Scope((K >= 0) & (OWNERS >= 1)).cases(lambda scope: prove(claim, scope))
        return all(left is None for _, left in cases)
    except Unmodelled:
        return False


@pytest.mark.parametrize("name", CLAIMS)
def test_it_is_not_proved(name):
    points = (Point(seed, {"k": k, "owners": n}) for seed, k, n in product(range(300), range(5), (1, 2)))
    assert any(fails_at(CLAIMS[name], point) for point in points), "the claim seems to be true"
    assert not is_proved(CLAIMS[name], sized=name in SIZES)


@pytest.mark.parametrize(
    ("claim", "sized"),
    [
        (equals(x / x, 1, finite=[1 / x]), False),
        (equals(sqrt(x * x), absolute(x)), False),
        (equals(equal(u, u), ~is_nan(u)), False),
        (equals(total(K // 2, a) + total(K - K // 2, lambda i: a(K // 2 + i)), total(K, a)), True),
        (equals(total(OWNERS, lambda i: equal(owner, i)), 1), True),
    ],
    ids=["a divisor that is not 0", "the root of a square", "NaN", "shards that tile", "a label inside the sum"],
)
def test_with_its_side_condition_it_is_proved(claim, sized):
    assert is_proved(claim, sized)
