"""What an undecided result says, and the notes on a proof."""

import textwrap

import pytest

import dpverify as dv
from dpverify.base.errors import Unmodelled
from dpverify.loading.core.attempt import Undecided
from dpverify.loading.core.registry import declared_on
from dpverify.loading.decide.checker import Checker
from dpverify.loading.decide.explaining import obstacles

LAYOUTS = """
    import time

    def unread(k, owners, rank):
        return range(rank, locals()["k"], owners)

    @dv.partition
    def all_open(k, owners, rank):
        return unread(k, owners, rank)

    @dv.partition(k="1..9", owners="1..3", over={"saved": "1.."})
    def only_an_extra_open(k, owners, rank, saved):
        return unread(k, owners, rank)

    @dv.partition(k="1..9", owners="1..3", over={"seed": "0..1e12", "epoch": "0..1"})
    def one_range_too_long(k, owners, rank, seed, epoch):
        return unread(k, owners, rank)

    @dv.partition(owners=2, requires=lambda k: k > 100)
    def small_sizes_not_admitted(k, owners, rank):
        return unread(k, owners, rank)

    @dv.partition(over={"n": "1..", "sizes": dv.integers("n")})
    def lists_of_any_length(k, owners, rank, n, sizes):
        return range(rank, k, owners)

    @dv.partition
    def clock_behind_an_obstacle(k, owners, rank):
        mine = unread(k, owners, rank)
        return mine if time.time() > 0 else []

    @dv.partition(over={"sizes": dv.integers(2)})
    def no_range_would_do(k, owners, rank, sizes):
        return unread(k, owners, rank)

    @dv.partition(owners=1, k="1..1e18")
    def floats_give_out(k, owners, rank):
        return range(int(k / 1))
"""
ADVICE = {
    "all_open": "for k and owners, such as --k 1..64 --owners 1..16, to have each size run in turn",
    "only_an_extra_open": 'for saved, such as over={"saved": "1..8"}, to have each size run in turn',
    "one_range_too_long": 'for seed, such as over={"seed": "0..7"}, to have each size run in turn',
    "small_sizes_not_admitted": "for k, such as --k 101..164, to have each size run in turn",
    "lists_of_any_length": 'for n, such as over={"n": "1..8"}, to have each value proved in turn',
    "clock_behind_an_obstacle": "",
    "no_range_would_do": "",
    "floats_give_out": "",
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory, check):
    path = tmp_path_factory.mktemp("advice") / "layouts.py"
    path.write_text("import dpverify as dv\n" + textwrap.dedent(LAYOUTS))
    return {result.subject: result for result in check(path, only="*/covered", jobs=1).results}


@pytest.mark.parametrize("name", ADVICE)
def test_advice_names_the_ranges_that_would_give_a_verdict(checked, name):
    assert checked[name].verdict == "undecided"
    assert checked[name].reason.partition("; give a short, finite range ")[2] == ADVICE[name]
    assert "narrow" not in checked[name].reason


def test_an_obstacle_that_only_a_run_shows_is_listed_too(checked):
    reason = checked["clock_behind_an_obstacle"].reason
    assert "layouts.py:31: " in reason and "layouts.py:6: " in reason


def test_no_range_is_advised_that_would_hide_another_propertys_fault(write, check):
    source = """
        def merge(shards, k):
            return sorted(c for shard in shards for c in shard)[: locals()["k"]]

        @dv.partition(gather=merge)
        def shard(k, owners, rank):
            assert k != 5000
            return range(rank, k, owners)
    """
    refuted, undecided = check(write(source), only=["*/no-error", "*/round-trip"]).results
    assert (refuted.verdict, undecided.verdict) == ("refuted", "undecided")
    assert "finite range" not in undecided.reason


@pytest.mark.parametrize(
    ("library", "shown"),
    [
        pytest.param("/env/site-packages/torch/sampler.py", "torch/sampler.py", id="installed"),
        pytest.param(textwrap.__file__, "textwrap.py", id="standard"),
    ],
)
def test_an_obstacle_in_a_library_is_given_at_the_users_line_too(library, shown):
    function = dv.partition(lambda k, owners, rank: [])
    error = Unmodelled("f() is not modelled", library, 88)
    error.callers = ((__file__, 3), (__file__, 7), (library, 20))
    error.others = (Unmodelled("g() is not modelled", __file__, 9),) * 2
    assert obstacles(Checker(*declared_on(function), "shard", lambda _: "own.py"), Undecided.of(error)) == (
        f"own.py:7: f() is not modelled (at {shown}:88); and own.py:9: g() is not modelled"
    )


RAISING = """
    @dv.partition
    def raises(k, owners, rank):
        assert k != 3
        return range(rank, k, owners)

    @dv.partition
    def raises_unread(k, owners, rank):
        assert locals()["k"] != 3
        return range(rank, k, owners)

    @dv.partition
    def never_raises(k, owners, rank):
        return range(rank, k, owners)
"""


@pytest.mark.parametrize(
    ("only", "note"),
    [
        pytest.param((), "Sizes at which it raises, such as k=3, owners=1, were left out; see no-error.", id="all"),
        pytest.param("*/covered", "Any sizes at which it raises were left out; see no-error.", id="without-no-error"),
    ],
)
def test_a_proof_says_when_sizes_that_raise_were_left_out(write, only, note):
    report = dv.check(write(RAISING), k="1..4", owners="1..2", only=only)
    assert {r.subject: (r.method, r.notes) for r in report.results if r.property == "covered"} == {
        "raises": ("symbolic", (note,)),
        "raises_unread": ("enumerated", (note,)),
        "never_raises": ("symbolic", ()),
    }


def test_a_large_failure_is_not_blamed_on_a_return_that_it_does_not_reach(write, check):
    source = """
        @dv.partition
        def shard(k, owners, rank):
            if k > 10**9:
                return []
            return range(rank, k, owners)
    """
    (result,) = check(write(source), only="*/covered").results
    assert (result.counterexample.values["k"], result.counterexample.line) == (10**9 + 1, result.line)
