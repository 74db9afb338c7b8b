"""What Python, NumPy and torch do behind a call: hidden calls, exceptions taken for signals, and changes of type."""

import pytest

from dpverify.base.ranges import EVERY, Range
from dpverify.layouts.kinds.mean import proof as mean
from dpverify.layouts.kinds.partition.proof import attempt
from dpverify.loading.core.attempt import Candidate, Proof, Undecided
from dpverify.loading.core.registry import declared_on
from tests.python.interpreter.oracle import broken, define

HEAD = "def f(k, owners, rank):|"
MINE = "range(rank, k, owners)"
BLOCK = (
    "class B:| def __init__(s, k, owners, rank):|  n = -(-k // owners)|  s.a, s.b = rank * n, min(rank * n + n, k)|"
    " def __iter__(s): return iter(range(s.a, s.b))| def {name}(s):|  {length}|"
    f"{HEAD} b = B(k, owners, rank)| "
)
FILLS_A_LIST = ["return list(b)", "return sorted(b)", "x = []| x.extend(b)| return x", "x = []| x += b| return x"]
MAY_MEASURE = ["return b", "return tuple(b)", "return [*b]", "try: return list(b)| except ValueError: return [0]"]


def declare(source, options=""):
    return declared_on(define(source.replace("|", "\n") + f"\ndv.partition({options})(f)"))[0]


def block(use, length="return s.b - s.a", name="__len__"):
    return declare(BLOCK.format(name=name, length=length) + use)


def verdict(declaration, prop):
    return attempt(declaration, prop, EVERY, EVERY)


def assert_refused(declaration, words):
    for prop in declaration.properties:
        outcome = verdict(declaration, prop)
        assert isinstance(outcome, Undecided)
        assert words in outcome.reason


@pytest.mark.parametrize("use", FILLS_A_LIST)
def test_a_negative_length_is_an_error_where_python_asks_for_it(use):
    declaration = block(use)
    outcome = verdict(declaration, "no-error")
    if broken(declaration, {"k": 1, "owners": 3}):
        assert isinstance(outcome, Candidate)
        assert broken(declaration, outcome.values) == {"no-error"}
    else:
        assert isinstance(outcome, Undecided)


@pytest.mark.parametrize("use", MAY_MEASURE)
def test_a_length_that_python_might_ask_for_must_not_fail(use):
    assert_refused(block(use), "ValueError")


@pytest.mark.parametrize("use", [*FILLS_A_LIST, *MAY_MEASURE])
def test_a_sound_length_is_proved(use):
    declaration = block(use, "return max(0, s.b - s.a)")
    assert all(isinstance(verdict(declaration, prop), Proof) for prop in declaration.properties)


def test_a_loop_does_not_ask_for_the_length():
    assert isinstance(verdict(block("return [c for c in b]"), "no-error"), Proof)


@pytest.mark.parametrize(
    ("length", "name", "words"),
    [
        ("raise TypeError", "__len__", "not modelled"),
        ("s.b = 0|  return 0", "__len__", "changes b"),
        ("return -1", "__length_hint__", "len() of B"),
    ],
)
def test_other_hidden_calls_of_a_length_are_refused(length, name, words):
    assert_refused(block("return list(b)", length, name), words)


@pytest.mark.parametrize(("use", "name"), [("return b", "tolist"), ("b.tolist = list| return b", "other")])
def test_a_result_with_its_own_tolist_is_refused(use, name):
    assert_refused(block(use, "return []", name), "tolist")


@pytest.mark.parametrize("stop", ["raise StopIteration", "raise Done()", "assert False, next(iter([]))"])
@pytest.mark.parametrize("use", ["map(g, x)", "filter(g, x)", "itertools.takewhile(g, x)"])
def test_stop_iteration_ends_an_iterator_and_is_no_error(use, stop):
    declaration = declare(
        f"class Done(StopIteration): pass|def g(c):| if c >= 5: {stop}| return {'c' if 'map' in use else 'True'}|"
        f"{HEAD} x = {MINE}| return list({use})"
    )
    assert broken(declaration, {"k": 6, "owners": 1}) == {"covered"}
    assert_refused(declaration, "not modelled")


@pytest.mark.parametrize(("use", "error"), [("map(g, x)", "ValueError"), ("g(c) for c in x", "StopIteration")])
def test_other_exceptions_in_iterators_are_errors(use, error):
    declaration = declare(f"def g(c):| if c >= 5: raise {error}| return c|{HEAD} x = {MINE}| return list({use})")
    assert verdict(declaration, "no-error").values == {"k": 6, "owners": 1}
    assert broken(declaration, {"k": 6, "owners": 1}) == {"no-error"}


MASK = f"{HEAD} x = np.arange(k)| m = x % owners == rank| return "


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (f"{HEAD} return [] if np.arange(k)[0] == [0] else {MINE}", "=="),
        (f"{HEAD} return [] if (0,) == np.arange(k)[0] else {MINE}", "=="),
        (f"{HEAD} return [] if np.ceil(0 / k) in [range(1)] else {MINE}", "=="),
        (f"class A: __class__ = int|{HEAD} return [] if isinstance(A(), int) else {MINE}", "isinstance"),
    ],
)
def test_a_change_of_type_is_refused(source, words):
    declaration = declare(source)
    assert "covered" in broken(declaration, {"k": 4, "owners": 1})
    assert_refused(declaration, words)


@pytest.mark.parametrize("index", ["np.asarray(m, dtype=int)", "np.array(m, np.int64)", "np.concatenate([m, x[:0]])"])
def test_a_mask_that_became_ints_is_a_list_of_positions(index):
    assert isinstance(attempt(declare(f"{MASK}x[{index}]"), "covered", EVERY, EVERY), Candidate)


@pytest.mark.parametrize(
    "line",
    [
        "t._items",
        "t.requires_grad = True",
        "a, b = t[:0].chunk(2)| if a is not b: t = t[1:]",
    ],
)
def test_the_model_of_a_tensor_does_not_show(line):
    pytest.importorskip("torch")
    declaration = declare(f"import torch|{HEAD} t = torch.arange(k)[rank::owners]| {line}| return t.tolist()")
    assert broken(declaration, {"k": 4, "owners": 1})
    assert_refused(declaration, "not modelled")


@pytest.mark.parametrize(
    ("average", "expected"),
    [("mean(np.array(n))", Undecided), ("fmean(Short(n))", Undecided), ("fmean(np.array(n))", Proof)],
)
def test_the_statistics_module(average, expected):
    function = define(f"""
        import statistics
        class Short:
            def __init__(self, items): self.items = items
            def __iter__(self): return iter(self.items)
            def __len__(self): return 1
        @dv.mean
        def f(sums, counts):
            n = [sum(row) for row in counts]
            return sum(map(sum, sums)) / len(sums) / statistics.{average}
    """)
    assert (function([[1.0], [2.0]], [[1], [2]]) == 1) == (expected is Proof)
    assert isinstance(mean.attempt(declared_on(function)[0], "total-mass", Range.between(1, 2)), expected)
