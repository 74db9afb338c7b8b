"""A verdict is about what callers get by that name, and no declaration is dropped."""

import functools

import pytest

import dpverify as dv

HELPERS = """
    import functools

    def sharding(function):
        return dv.partition(balanced=True)(function)

    def silently(function):
        return lambda k, owners, rank: function(k, owners, rank)[:-1]

    def drop_last(function):
        return functools.wraps(function)(silently(function))
"""
HEADER = "import functools\nimport dpverify as dv\nfrom contracts import *\n"
CYCLIC = "def shard(k, owners, rank): return range(rank, k, owners)\n"


@pytest.fixture
def verdicts(write):
    write(HELPERS, "contracts.py")

    def verdicts(source, name=""):
        report = dv.check(write(source, header=HEADER) + name, only="*/covered", k="1..4", owners="1..2")
        return {result.subject: result.verdict for result in report.results}

    return verdicts


def test_all_that_a_helper_declares_is_checked(verdicts):
    source = """
        @sharding
        def good(k, owners, rank): return range(rank, k, owners)

        class Layouts:
            @staticmethod
            @sharding
            def method(k, owners, rank): return []

        @functools.cache
        @sharding
        def cached(k, owners, rank): return ()

        def nothing(k, owners, rank, step): return []
        bound = sharding(functools.partial(nothing, step=1))
        TABLE = [sharding(lambda k, owners, rank: [])]
    """
    broken = dict.fromkeys(["method", "cached", "bound", "<lambda>"], "refuted")
    assert verdicts(source) == {"good": "proved", **broken}


@pytest.mark.parametrize("name", ["", "::shard"])
@pytest.mark.parametrize(
    "source",
    [
        f"@drop_last\n@dv.partition\n{CYCLIC}",
        f"@silently\n@sharding\n{CYCLIC}",
        f"@dv.partition\n{CYCLIC}shard = drop_last(shard)",
        f"@dv.partition\n{CYCLIC}def shard(k, owners, rank): return []",
        f"def make():\n @drop_last\n @dv.partition\n {CYCLIC} return shard\nshard = make()",
        f"class Layouts:\n @staticmethod\n @drop_last\n @dv.partition\n {CYCLIC}",
        f"{CYCLIC}dv.partition(drop_last(shard))\ndel shard",
    ],
    ids=[
        "wrapped above",
        "wrapped silently",
        "rebound",
        "redefined",
        "from a factory",
        "a static method",
        "declared by a call",
    ],
)
def test_what_the_name_stands_for_is_checked(verdicts, source, name):
    assert verdicts(source, name)["shard"] == "refuted"


def test_a_wrapper_with_its_own_name_is_checked_when_named(verdicts):
    source = f"@dv.partition\n{CYCLIC}short = drop_last(shard)"
    assert (verdicts(source), verdicts(source, "::short")) == ({"shard": "proved"}, {"short": "refuted"})


@pytest.mark.parametrize("marks", ["@dv.partition()\n@functools.cache\n", "@functools.cache\n@dv.partition()\n"])
def test_a_cache_may_go_above_or_below(verdicts, marks):
    assert verdicts(marks + CYCLIC) == {"shard": "proved"}


def test_a_wrapper_that_takes_other_parameters_is_refused(verdicts):
    with pytest.raises(dv.InputError, match="callers get a wrapper in place of shard"):
        verdicts(f"@(lambda f: lambda k: f(k, 1, 0))\n@dv.partition\n{CYCLIC}")


def test_a_wrapper_given_as_an_object_is_what_is_checked():
    inner = dv.partition(lambda k, owners, rank: range(rank, k, owners))
    outer = functools.wraps(inner)(lambda k, owners, rank: inner(k, owners, rank)[:-1])
    assert [dv.check(f, only="*/covered").verdict for f in (inner, outer)] == ["proved", "refuted"]
