"""Functions that are right at small sizes, and go wrong beyond them through a corner of Python or NumPy."""

import pytest

from dpverify.base.ranges import EVERY, Range
from dpverify.layouts.kinds.mean import proof as mean
from dpverify.layouts.kinds.partition.proof import attempt
from dpverify.loading.core.attempt import Candidate, Proof, Undecided
from dpverify.loading.core.registry import declared_on
from tests.python.interpreter.oracle import broken, define

LARGE = {"k": 5001, "owners": 2}


def declare(rare, before="", options=""):
    """`x` is a rank's right shard, and the lines in `rare` run only where k > 5000."""
    lines = "".join(f"|  {line}" for line in rare.split("|"))
    source = f"{before}|def f(k, owners, rank):| x = list(range(rank, k, owners))| if k > 5000:{lines}| return x"
    return declared_on(define(source.replace("|", "\n") + f"\ndv.partition({options})(f)"))[0]


def case(rare, before="", *, words):
    return rare, before, words


HOLDER = "class A:| def __init__(s, x): s.x = x|"
REFUSED = {
    # a list that a loop has put another in the place of
    "alias_of_a_rebound_list": case(
        "todo = rest = x|x = []|while rest:| todo.clear()| x += rest[:1]| rest = rest[1:]", words="rebinds rest"
    ),
    "method_of_a_rebound_list": case("add = x.append|for _ in range(k - 5001): x = x[1:]|add(0)", words="rebinds x"),
    "identity_of_a_rebound_list": case("old = x|for _ in range(k - 5001): x = x[1:]|if x is old: x = []", words="`is`"),
    # other objects that the model copies
    "identity_of_a_cached_list": case(
        "if every(k) is every(k): x = []", "@functools.cache|def every(k): return [k]", words="`is`"
    ),
    "identity_of_an_iterator": case(
        "a = A(iter(x[:]))|if iter(a) is a.x: x = []", f"{HOLDER} def __iter__(s): return s.x", words="`is`"
    ),
    "cached_builtin": case(
        "same((1,)).append(2)|x = x[len(same((1,))) - 1 :]", "same = functools.cache(list)", words="not modelled"
    ),
    # comparisons and arithmetic that have nothing to work out
    "array_against_infinity": case("if np.arange(k) < float('inf'): pass", words="array"),
    "empty_array_of_floats": case("x = np.concatenate([np.arange(0) / 2, np.arange(k)[rank::owners]])", words="floats"),
    "list_as_a_key": case("[k] in {1: 2}", words="as a key"),
    "list_in_keys": case("[k] in {1: 2}.keys()", words="as a key"),
    # methods that Python prefers
    "radd_comes_first": case(
        "y = []|y += A(x)|x = y", f"{HOLDER} def __iter__(s): return iter(s.x)| __radd__ = lambda s, o: o", words="A"
    ),
    "list_subclass": case(
        "if k in odd: x = []", "class L(list):| def __iter__(s): return iter(())|odd = L([5001])", words="`in`"
    ),
    "cached_property_with_slots": case(
        "C().n", "class C:| __slots__ = ()| n = functools.cached_property(lambda s: 1)", words="attribute"
    ),
    "attribute_of_a_view": case("{}.keys().n = 1", words="attribute"),
    # code that runs between two elements, or after the last that is taken
    "radd_clears_the_list": case(
        "y = [0]|y += [A(y), 1]|x = x[1 - sum(y) :]",
        f"{HOLDER} def __radd__(s, o):|  s.x.clear()|  return o",
        words="while a loop reads",
    ),
    "bool_clears_the_list": case(
        "y = []|y += [A(y), 1]|if not any(y): x = []",
        f"{HOLDER} def __bool__(s):|  s.x.clear()|  return False",
        words="while a loop reads",
    ),
    "handler_runs_on_close": case("def g():| try: yield 1| except BaseException: x.clear()|next(g())", words="dropped"),
    "yielded_on_one_way": case(
        "x = x[sum(1 - b.n for b in g(k)) :]",
        "class B: n = 0|def g(k):| b = B()| if k % 2: yield b| else: b.n| b.n = 1",
        words="yielded",
    ),
    # errors in code that seems to do nothing
    "annotation_missing": case("def g(a: np.nothing): pass", words="annotation"),
    "annotation_raises": case("def g(a: int[int]): pass", words="annotation"),
    "partial_of_an_int": case("functools.partial(k)", words="calling int"),
    "logging_without_a_message": case("logging.info()", "import logging", words="arguments"),
    "array_as_flush": case("print(flush=np.arange(2))", words="truth"),
    "async_for": case("(c async for c in x)", words="async"),
}


@pytest.mark.parametrize(("rare", "before", "words"), REFUSED.values(), ids=REFUSED)
def test_what_is_not_modelled_is_refused(rare, before, words):
    declaration = declare(rare, before)
    assert not broken(declaration, {"k": 7, "owners": 2})
    failing = broken(declaration, LARGE)
    if not failing and rare.startswith("def g(a:"):
        pytest.skip("this Python does not work out annotations")
    assert failing
    for prop in failing:
        outcome = attempt(declaration, prop, EVERY, EVERY)
        assert isinstance(outcome, Undecided)
        assert words in outcome.reason


@pytest.mark.parametrize(
    ("rare", "before"),
    [
        ("y = [1]|x = (lambda a, *, b: x[1 - a :])(*y, b=y.append(y.pop() - 1))", ""),
        ("n = 0|def g():| return lambda a=(n := 1): a|g()|x = x[1 - n :]", ""),
        ("if not p.on: x = []", "class P(collections.namedtuple('P', 'a')): on = True|p = P(1)|p.on = False"),
        ("if not c.on: x = []", "class D:| def __set__(s, o, v): vars(o)['on'] = v|class C: on = D()|c = C()|c.on = 0"),
        ("try: min(math.inf, None)|except TypeError: x = []", ""),
        ("try: A().m(__n=1)|except TypeError: x = []", "class A:| def m(s, __n=0): pass"),
    ],
    ids=[
        "star_unpacked_after_keywords",
        "walrus_in_a_default",
        "attribute_of_a_named_tuple",
        "descriptor_without_get",
        "min_of_none",
        "private_keyword",
    ],
)
def test_what_is_modelled_is_refuted(rare, before):
    declaration = declare(rare, before)
    outcome = attempt(declaration, "covered", EVERY, EVERY)
    assert isinstance(outcome, Candidate)
    assert outcome.values == {"k": 5001, "owners": 1}
    assert broken(declaration, outcome.values) == {"covered"}


@pytest.mark.parametrize(
    "rare",
    [
        "def g(a: list[int], b: 'later' = 0, *c: collections.abc.Iterable[int]) -> None: pass",
        "def g():| try: yield from x| except Exception: pass|x = list(x)",
        "if x is x[:] or (k, 1) in {1: 2} or min(k, math.inf) < k: x = []",
        "x += [None] * -1",
    ],
    ids=["annotations", "handler_in_a_generator", "comparisons", "negative_repeat"],
)
def test_their_harmless_kin_are_proved(rare):
    declaration = declare(rare)
    assert all(attempt(declaration, p, EVERY, EVERY).scope["k"] == "1.." for p in declaration.properties)


@pytest.mark.parametrize("line", ["[].insert(k, 0)", "[None] * (-k - 1)", "np.arange(0) + k"])
def test_the_scope_ends_where_a_machine_word_does(line):
    function = define(f"@dv.partition\ndef f(k, owners, rank):\n {line}\n return range(rank, k, owners)")
    proof = attempt(declared_on(function)[0], "no-error", EVERY, EVERY)
    assert isinstance(proof, Proof)
    function(Range.parse(proof.scope["k"], "k").high, 1, 0)


def test_an_equation_with_the_index_on_both_sides_does_not_name_one_iteration():
    declaration = declare("last = 0|for i in range(k):| if i % 3 == i: last = i|assert last == 2|x = []")
    assert broken(declaration, LARGE) == {"covered"}
    assert not isinstance(attempt(declaration, "covered", EVERY, EVERY), Proof)


def test_gather_is_given_pythons_integers():
    gather = "gather=lambda shards, k: [c.item() if c >= 5000 else c for c in shards[0]]"
    source = f"@dv.partition({gather})\ndef f(k, owners, rank): return list(np.arange(k))"
    assert isinstance(attempt(declared_on(define(source))[0], "round-trip", EVERY, Range.between(1, 1)), Candidate)


def test_a_module_is_not_taken_for_a_class_whose_methods_are_modelled():
    function = define("""
        __name__ = "grid"
        def sum(rows): return rows[0][0]
        @dv.mean
        def f(sums, counts): return sum(sums) / np.sum(counts)
    """)
    assert isinstance(mean.attempt(declared_on(function)[0], "total-mass", Range.between(1, 2)), Candidate)
