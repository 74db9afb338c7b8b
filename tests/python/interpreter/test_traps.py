"""Wrong functions that a careless model of Python would prove."""

import importlib.util
import linecache

import pytest

from dpverify.base.ranges import EVERY
from dpverify.python.core.attempt import Candidate, Proof, Undecided
from dpverify.python.core.registry import declared_on
from dpverify.python.kinds.partition.proof import attempt
from tests.python.interpreter.oracle import broken, define

HEAD = "def f(k, owners, rank):|"
MINE = "range(rank, k, owners)"
TRAPS = [
    f"def min(a, b): return a + b|{HEAD} return range(rank, min(k, k), owners)",
    f"{HEAD} range = lambda *a: [0]| return {MINE}",
    f"def spoil(g): return functools.wraps(g)(lambda *a: g(*a)[1:])|@spoil|{HEAD} return {MINE}",
    f"seen = []|{HEAD} seen.extend({MINE})| return seen",
    f"def f(k, owners, rank, out=[]):| out += {MINE}| return out",
    f"calls = 0|{HEAD} global calls| calls += 1| return range(rank + calls - 1, k, owners)",
    f"class S: n = 0|{HEAD} S.n += 1| return range(rank + S.n - 1, k, owners)",
    f"class S: out = []|{HEAD} s = S()| s.out.extend({MINE})| return s.out",
    f"@functools.cache|def every(k): return list(range(k))|{HEAD} x = every(k)| x.reverse()| return x[rank::owners]",
    f"{HEAD} x = list({MINE})| y = x| y.append(0)| return x",
    f"{HEAD} x = iter({MINE})| sum(x)| return x",
    f"{HEAD} x = (c for c in {MINE})| any(x)| return x",
    f"{HEAD} x = (c for c in range(k) if c % owners == rank)| rank = 0| return x",
    f"{HEAD} fs = [lambda: c for c in {MINE}]| return [g() for g in fs]",
    f"{HEAD} x = list({MINE})| for c in x:|  if c == 0: x.append(1)| return x",
    f"{HEAD} x = list({MINE})| y = enumerate(x)| x.clear()| return [c for _, c in y]",
    f"{HEAD} x = iter({MINE})| return [a for a, _ in zip(x, x)]",
    "def g(x):| b = []| for c in x:|  b.append(c)|  yield b|  b.clear()|"
    f"{HEAD} return [c for b in g({MINE}) for c in b + b]",
    f"{HEAD} x, old = [], []| for c in {MINE}:|  old = x|  x = x + [c]| return old",
    f"{HEAD} x = y = []| for c in {MINE}:|  x = x + [c]| return y",
    f"{HEAD} o, b = [], []| for c in {MINE}:|  b.append(c)|  o.append(b)|  b = b if c else []| return sum(o, [])",
    f"{HEAD} return {MINE} if range(0) != range(k, k) else []",
    f"{HEAD} return {MINE} if range(k) == list(range(k)) else []",
    f"{HEAD} return [c + 0.5 for c in {MINE}]",
    f"{HEAD} return range(rank, k / 1, owners)",
    f"{HEAD} return range(rank, int(k * 0.1 * 10 - 1e-9), owners)",
    f"{HEAD} return filter(None, {MINE})",
    f"{HEAD} try:|  return [1 // c * 0 + c for c in {MINE}]| except ZeroDivisionError:|  return []",
    f"{HEAD} try:|  return {MINE}| finally:|  return []",
    f"{HEAD} try:|  x = (1 // c * 0 + c for c in {MINE})| except ZeroDivisionError:|  x = {MINE}| return x",
    f"{HEAD} return itertools.islice((c * k // (k - c) * 0 for c in range(k + 1)), k)",
    f"BIG = list(range(5000))|{HEAD} return list({MINE}) + BIG",
    f"{HEAD} return range(rank, next({{0: k}}.values()), owners)",
    f"{HEAD} return np.concatenate([np.array(list({MINE})), np.array([])])",
    f"{HEAD} x = iter({MINE})| return [next(x, 0) for _ in itertools.islice(x, 1)] + list(x)",
    f"{HEAD} x = iter({MINE})| y = itertools.islice(x, 1)| z = list(x)| return z + [0] * (not list(y))",
    f"{HEAD} x = iter({MINE})| next(iter(x), None)| return x",
    f"{HEAD} x = []| for i in range(k):|  x.append(0)|  if i == 0: x = list({MINE})| return x",
    f"{HEAD} x = []| for i in range(k):|  x.append(0)|  if i == 0: x.clear(); x += {MINE}| return x",
    f"{HEAD} if k > 2: x = {MINE}| return x",
    f"{HEAD} for c in range(k - 1): pass| return range(rank, c + 2, owners)",
    f"{HEAD} x = np.arange(k)| x[:1][0] = 1| return x[rank::owners]",
    f"{HEAD} x = np.arange(k)| y = x| y += 1| return x[rank::owners]",
    f"{HEAD} z = np.arange(k)[0]| return range(rank, k * ((z == 0) + (z == 0) - 1), owners)",
    f"{HEAD} return np.arange(k)[rank::owners] * 2**62 * 4 // 2**62 // 4",
    f"{HEAD} x = np.arange(k)| m = x % owners == rank| return x[m] * (m + m)[m] // 2",
    f"{HEAD} x = np.arange(k)| return x[(x % owners == rank) * 1]",
    f"{HEAD} return np.arange(k)[np.array(list({MINE}))]",
    f"{HEAD} return np.arange(k)[rank::owners] + np.array([0] * rank).sum()",
    f"{HEAD} d = {{}}| for c in {MINE}:|  d[c // 2] = c| return list(d.values())",
    f"{HEAD} d = {{False: 0}}| for c in {MINE}:|  d[c - 1] = c| return list(d.values())[1:]",
    f"{HEAD} d = {{}}| for c in range(k):|  d[c // 2] = c|  assert len(d) == c + 1| return {MINE}",
    f"{HEAD} x = [None] * owners| for r in range(owners):|  x[r] = range(r, k, owners)|  x[:r] = x[:r][::-1]"
    "| return x[rank] if x[rank].start == rank else []",
    f"{HEAD} x, y = [0] * owners, []| for r in range(owners):|  y[:] = range(r, k, owners)|  x[r] = y| return x[rank]",
    f"{HEAD} x = [1] * k| for c in range(1, k):|  x[c] += x[c // 2]| return [c - 1 for c in x[rank::owners]]",
    f"{HEAD} return [(c + rank) % (k + rank) for c in range(k - 1)]",
    f"{HEAD} x = list({MINE})| x[:1] += [0]| return x",
    f"{HEAD} return np.split(list(range(k)), 1)[0][rank::owners]",
    "class P(collections.namedtuple('P', 'a b')):| def sum(s, **_): return 0|"
    f"{HEAD} return range(rank, np.sum(P(k, 0)), owners)",
    f"{HEAD} np.ceil(k / 2)| return {MINE} if (k / 1 > 0).item() else []",
    f"{HEAD} x = ([],)| x[0] += {MINE}| return x[0]",
    f"class A:| def __getattribute__(s, n): return 0|{HEAD} a = A()| a.k = k| return range(rank, a.k, owners)",
    f"class A:| def __setattr__(s, n, v): vars(s)[n] = 0|{HEAD} a = A()| a.k = k| return range(rank, a.k, owners)",
    f"class A:| k = property(lambda s: 0, lambda s, v: 0)|{HEAD} a = A()| a.k = k| return range(rank, a.k, owners)",
    f"class A:| def __len__(s): return 0|{HEAD} return {MINE} if A() else []",
    f"class A(list):| def __iter__(s): return iter(())|{HEAD} return A({MINE})",
    f"class A:| def __init__(s, k): s.__k = k|{HEAD} return range(rank, A(k).__k, owners)",
    f"class A:| def __eq__(s, o): return False|{HEAD} a = A()| return {MINE} if a == a else []",
    f"class M(type):| def __call__(c, k): return []|class A(metaclass=M): pass|{HEAD} return {MINE} if A(k) else []",
]


def declare(source):
    return declared_on(define(source.replace("|", "\n") + "\ndv.partition(f)"))[0]


@pytest.mark.parametrize("source", TRAPS)
def test_what_fails_when_run_is_not_proved(source):
    declaration, fresh = declare(source), declare(source)
    proved = {p for p in declaration.properties if isinstance(attempt(declaration, p, EVERY, EVERY), Proof)}
    failing = set().union(*[broken(fresh, {"k": k, "owners": n}) for n in (1, 2, 3) for k in (1, 2, 3, 7)])
    assert failing
    assert not failing & proved


@pytest.mark.parametrize(
    "source",
    [
        f"import random|{HEAD} return range(rank, k + random.randrange(1), owners)",
        f"import time|{HEAD} return range(rank, k + (time.time() < 0), owners)",
        f"{HEAD} return np.random.permutation(k)[rank::owners]",
        f"seen = []|{HEAD} seen.append(k)| return {MINE}",
    ],
)
def test_outside_state_is_called_impure(source):
    assert attempt(declare(source), "covered", EVERY, EVERY).impure


def test_the_environment_is_not_read():
    source = f"import os|{HEAD} return range(rank, k + len(os.environ.get('NO_SUCH_NAME', '')), owners)"
    assert isinstance(attempt(declare(source), "covered", EVERY, EVERY), Undecided)


def test_a_loop_that_never_ends_is_not_proved():
    source = f"{HEAD} c = 0| while c != k:|  c += 2| return {MINE}"
    assert isinstance(attempt(declare(source), "no-error", EVERY, EVERY), Undecided)


def test_the_construct_and_its_line_are_named():
    declaration = declare(f"{HEAD} x = 1| return sorted({{c for c in {MINE}}})")
    outcome = attempt(declaration, "covered", EVERY, EVERY)
    assert outcome.reason == "a set is not modelled"
    assert "sorted" in linecache.getline(outcome.file, outcome.line)


def test_source_that_changed_after_import_is_not_trusted(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("import dpverify as dv\n@dv.partition\ndef f(k, n, r):\n    return range(r, k - 1, n)\n")
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text(path.read_text().replace("k - 1", "k - 0"))
    assert "is not the code that runs" in attempt(declared_on(module.f)[0], "covered", EVERY, EVERY).reason


def test_lambdas_on_one_line_are_told_apart():
    pair = define(f"f = [dv.partition(g) for g in (lambda k, owners, rank: {MINE}, lambda k, owners, rank: [])]")
    assert [type(attempt(declared_on(g)[0], "covered", EVERY, EVERY)) for g in pair] == [Proof, Candidate]


def test_an_assert_that_pytest_rewrote_is_still_read():
    import dpverify as dv

    @dv.partition
    def picky(k, owners, rank):
        assert k != 777
        return range(rank, k, owners)

    assert attempt(declared_on(picky)[0], "no-error", EVERY, EVERY).values["k"] == 777
