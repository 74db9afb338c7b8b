"""Each modelled operation, interpreted once for all integers, must agree with Python at every input."""

import sys
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpverify.python.interpreter.numbers import FLOATS
from tests.python.interpreter.oracle import Model, define

EXPRESSIONS = """
a + b * c - 3, -a, +b, ~c
a // b, a % b
-a // b, -a % b, -(-a // b)
a - a % b, a + -a % 8
divmod(a * c, b)
a // -3, a % -3, a >> 2, a << 3, a & 7, a & ~3, a ** 2, 2 ** 5, 6 ^ 3
min(a, b, c), max(a, b), abs(c), min([a, b]), max((c,), default=0)
min(range(a, b)), max(range(a, b))
max(range(a), default=c)
math.ceil(a / b), math.floor(a / b), int(a / b), math.trunc(-(a / b))
round(a / b)
math.ceil(float(a) * 1.0 / (b + 2.0)), float(a) < b, bool(a / c)
a < b <= c, a == b, a != c, not a, a is None, a is not None
a and b, a or b, (a > 0 and c) or b
a > 0 and 5 // a > 1
(a < b) + (b < c), (a < b) & (b < c), (a < b) | (b < c), (a < b) ^ (b < c), (a < b) * c, abs(a < b)
a if b > c else None
max(a > 0, b), int(a > b), operator.index(a), (a > 0) is True
isinstance(a, int), isinstance(a > 0, (bool, str)), isinstance([a], tuple)
range(a, b, c), len(range(a, b, c)), list(range(a, b, c))
range(a)[b:c], range(a, 9, 2)[b::c]
range(a, b)[c]
range(a) == range(b), range(0, a, b) == range(0, c, 2), range(a) == [0]
a in range(b, 9, c), a not in (b, c), a in [x + 1 for x in range(b)]
list(range(a))[b:c]
list(range(7))[a:b:c]
tuple(range(a))[b::c], list(range(a))[:b:-1]
list(range(a))[b]
[a, None, c][b]
(list(range(a)) + [None] * b + [c])[c]
[a, b] * c, c * (a,), (list(range(a)) * b)[c:]
[a, b] == [b, c], (a, 1) != (1, b), list(range(a)) == [0, 1]
slice(a, b, c).indices(5)
[*range(a), b, *(c,)]
[x * y for x in range(a) for y in range(x) if y != c]
[x if x < b else None for x in range(a)]
[[x + y for y in range(b)] for x in range(a)][c]
len([x for x in range(a) if x % 3 == b]), len([x for x in range(a) if b <= x < c])
[x for x in range(a) if x >= b][c]
[x for x in range(a) if x % 3 == 1][b]
sum(range(a)), sum(b for _ in range(a)), sum((x < b for x in range(a)), c)
sum(([x, b] for x in range(a + 9)), []) if a > -9 else 0
any(x > b for x in range(a)), all(x < c for x in range(a)), all([a, b]), any((a > 0, c))
next((x for x in range(a) if x > b), None)
list(enumerate(range(a, b), c))
list(zip(range(a), range(b, 5), [c, 1, 2]))
list(zip(range(a), range(b), strict=True))
list(itertools.zip_longest(range(a), range(b), fillvalue=c))
list(reversed(range(a, b))), list(reversed([a, b, *range(c)]))
sorted([a, b, c]), sorted(range(a)), sorted(range(a, b, -1))
map(lambda x, y: x // y, range(a), range(1, b))
filter(None, range(a, b))
itertools.chain(range(a), [b], iter(range(c)))
itertools.chain.from_iterable(range(x) for x in range(a))
itertools.islice(range(9), a, b, c)
itertools.islice(itertools.cycle([a, b, 1]), c)
list(itertools.repeat(a, b)), list(zip(range(c), itertools.repeat(a)))
list(itertools.accumulate([b] * a)), list(itertools.accumulate(range(a), initial=c))
itertools.pairwise(range(a, b))
functools.reduce(operator.add, [b] * a), functools.partial(max, a)(c)
{"x": a, "y": b}["y"], {1: a, 2: b}.get(c), list({a: 1, b: 2}.items())
{x: x + b for x in range(a)}[c]
np.arange(a, b, 2), (np.arange(a) * b + c)[1:], np.arange(a).size
np.arange(a)[b] + c, np.array([a, b]).tolist(), int(np.ceil(a / 3)), int(np.floor(a / 3))
np.array_split(np.arange(a), abs(b) + 1)
np.split(np.arange(a), abs(b) + 1)
np.cumsum([b] * a), np.arange(a)[np.arange(a) % 3 == b]
itertools.takewhile(lambda x: x < b, range(a))
list(zip(*[range(b)] * (abs(a) + 1))), list(itertools.chain(*[range(x) for x in range(a)]))
itertools.zip_longest(*[range(x, b) for x in range(abs(a) + 1)])
np.concatenate([np.arange(a), np.arange(b)])
(x := np.arange(a))[(x >= b) & ~(c < x)], x[(x == x[::-1]) ^ (x < b)], x * x - x, b + (x < c), (x > b) // 2
np.minimum(x := np.arange(a), b), np.maximum(b, c), x.clip(b, c), np.clip(x, None, c), np.where(x < b, x, c)
np.flatnonzero(np.arange(a) - b), np.where(np.arange(a) % 3 == c), np.arange(a).cumsum()
np.arange(a).sum(), np.sum(np.arange(a) < b)
np.arange(a)[np.arange(b, c)]
np.pad(np.arange(a), (b, c), constant_values=-1)
np.split(np.arange(a), [b, c]), np.array_split(np.arange(a), range(b))
(x := np.arange(a).reshape(abs(b), -1))[c], x.shape
np.arange(a).reshape((-1, abs(b)))[:, c]
np.arange(abs(a * b)).reshape(abs(a), abs(b)).T[c, :]
itertools.compress(range(a), (x % 2 for x in range(b, c)))
itertools.product(range(a), [b], range(c))
""".strip().splitlines()
if sys.version_info >= (3, 12):
    EXPRESSIONS.append("itertools.batched(range(a), b)")

BODIES = """
x = list(range(a)); x[b] = None; return x
x = list(range(a)); x[b:c] = [7, 8]; return x
x = list(range(6)); x[a::b] = range(c); return x
x = list(range(a)); x[:b] = x; return x
x = list(range(a)); del x[b:c]; return x
x = list(range(a)); x.insert(b, c); x.reverse(); return x
x = list(range(a)); y = x.pop(b); return x, y
x = [a]; y = x; z = x.copy(); y += range(b); y *= c; x.extend(x); return x, z, x is y, x is z
x = [[]] * 2; x[0].append(a); y = [[] for _ in range(3)]; y[b].append(c); return x, y
x = [a]; y = [b]; (x if c > 0 else y).append(0); x.sort(); y.clear(); return x, y
x, *y, z = range(a); return x, y, z
x, y = range(a); return x + y
x = [a]; g = (v + b for v in x); x.append(1); b = c; return list(g)
fs = [lambda: v for v in range(3)]; return fs[0]() + (lambda p, q=b, *r, s=1, **t: p + q + s + len(r))(a, c, 4, s=2)
assert a > b, f"{a} is small"; return (d := a - b) * d
t = c|for i in range(a):|  t += b|return t
t = c|for i in range(a):|  t = i * b|return t
t = 0|for i in range(a):|  t = min(t + 2, abs(b))|return t
t = 0|for i in range(a):|  t = (t + 1) % 3|return t
t = []|for i in range(a):|  if i >= c:|    break|  if i == b:|    continue|  t.append(i)|else:|  t.append(None)|return t
t = []|for i in range(a):|  t.append(9 // (i - b))|return t
for i in range(a):|  for j in range(3):|    if i > b:|      return i, j|return None
t = []|while a < b:|  t.append(a)|  a += 2|return t, a
t = 0|while True:|  t += 3|  if t > a:|    break|return t
t = [c]|for i in range(a):|  t.append(t[-1] + b)|return t
t = [0] * a|for i in range(b):|  t[i] += c|return t
t = [[] for _ in range(a)]|for i in range(b):|  t[i % 3].append(i)|return t
t = collections.defaultdict(list)|for i in range(a):|  t[i % 3].append(i)|return t[b]
t = [[] for _ in range(a)]|for i in range(b):|  t[i % 3] += [i]|return t
x = list(range(a)); x[b:c] += [9]; x[:1] *= 2; return x
t = [[0], [1]]|t[a] += [t.pop(0)[0]]|return t
t = [None] * a|for i in range(b):|  t[i + 1] = list(range(i))|return t
t = [(0, c)] * a|for i in range(b):|  if i != c:|    t[i] = i, range(i)|return t
t = {-1: 0}|for i in range(a):|  t[i] = [i, b]|return t.get(c), len(t), list(t)
t = [c] * a|for i in range(1, a):|  t[i] += t[i - 1] + b|return t
t = ()|for i in range(a):|  t += (i, b)|return t
t = list(range(a))|for i in range(b):|  t = t[2:]|return t
t = abs(b)|for i in range(a):|  if t > 0:|    t -= 1|return t
while a % 4:|  a += 1|return a
x = iter(range(a)); y = list(itertools.islice(x, abs(b))); return y, next(x, None), next(x, c), list(x)
x = iter(list(range(a))); return [list(itertools.islice(x, 2)) for _ in range(b)], list(x)
t = None|for i in range(a):|  if i == b:|    t = i + c|return t
t, u = [], []|for i in range(a):|  u.append(i)|  if len(u) == 3:|    t.append(u)|    u = []|return t, u
try:|  t = [1, 2][a] // b|except IndexError:|  t = c|else:|  t += 1|return t
try:|  if a > b:|    raise ValueError("no")|except (KeyError, ValueError):|  return 0|return 1
def g(n):|  yield n|  yield from range(n)|  if n > b:|    return|  yield c|return g(a)
v = Vector(a); return (v + Vector(b)).x, (c * v).x
def g():|  nonlocal a|  a += b|g()|g()|return a
""".strip().splitlines()

SOURCES = [f"return {text}" for text in EXPRESSIONS] + BODIES
VECTOR = """
class Vector:
  def __init__(self, x): self.x = x
  def __add__(self, other): return Vector(self.x + other.x)
  def __rmul__(self, times): return Vector(self.x * times)
"""
small = st.integers(-7, 9)


@cache
def model_of(source):
    lines = source.split("|") if source in BODIES else [source]
    return Model(define(VECTOR + "def f(a, b, c):\n" + "".join(f"  {line}\n" for line in lines)))


@pytest.mark.parametrize("source", SOURCES)
@settings(max_examples=5)
@given(st.lists(st.tuples(small, small, small), min_size=6, max_size=6, unique=True))
def test_operation_means_what_python_does(source, inputs):
    model = model_of(source)
    for args in inputs:
        assert model.predicted(*args) == model.actual(*args), args


@pytest.mark.parametrize("call", ["t[b:c:2]", "t.chunk(n)[c]", "t.split(n)[c]", "torch.tensor_split(t, n)[c]"])
@settings(max_examples=40)
@given(st.integers(0, 12), small, small)
def test_a_tensor_model_means_what_torch_does(call, a, b, c):
    pytest.importorskip("torch")
    model = model_of(f"import torch; t, n = torch.arange(abs(a)), abs(b) + 1; return {call}.tolist()")
    assert model.predicted(a, b, c) == model.actual(a, b, c)


@pytest.mark.parametrize("rounding", ["math.ceil", "math.floor", "int", "round"])
@given(st.integers(-(2**54), 2**54), st.integers(1, 2**54), st.integers(-2, 2))
def test_a_rounded_quotient_is_right_or_is_declared_inexact(rounding, a, b, nudge):
    model = model_of(f"return {rounding}(a / b)")
    for dividend in (a, a // b * b + nudge, a // b * b + b // 2 + nudge):
        predicted = model.predicted(dividend, b, 0)
        assert predicted == model.actual(dividend, b, 0) or (predicted == FLOATS and max(abs(dividend), b) >= 2**52)


def test_floats_really_do_go_wrong_beyond_the_limit():
    model = model_of("return math.ceil(a / b)")
    assert model.actual(2**53 + 1, 1, 0) != 2**53 + 1
    assert model.predicted(2**53 + 1, 1, 0) == FLOATS
