"""Each keyword, and the counterexamples that users read."""

import json
import runpy

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import dpverify as dv
from dpverify.cli import main
from dpverify.layouts.kinds.partition.comparing import first_difference
from dpverify.layouts.kinds.partition.comprehensions import mapped
from dpverify.layouts.kinds.partition.runs import Repeat, Runs, runs_of
from dpverify.layouts.kinds.partition.shards import Shards

INTERLEAVE = "lambda shards, k: [shards[c % len(shards)][c // len(shards)] for c in range(k)]"
CONCATENATE = "lambda shards, k: [c for shard in shards for c in shard]"
CYCLIC = "range(rank, k, owners)"
FLOOR = "range(rank * (k // owners), (rank + 1) * (k // owners))"
LAST_TAKES_REST = "range(rank * (k // owners), k if rank == owners - 1 else (rank + 1) * (k // owners))"


def source(keywords, body, extras=""):
    return f"@dv.partition({keywords})\ndef shard(k, owners, rank{extras}):\n    return {body}\n"


def failures(report):
    assert "undecided" not in {result.verdict for result in report.results}, report
    return {result.property: result.counterexample for result in report.results if result.counterexample}


@pytest.mark.parametrize(
    ("keywords", "body", "expected"),
    [
        ("", FLOOR, {"covered": (1, 2)}),
        ("allow_remainder=True", FLOOR, {}),
        ("must_cover=lambda k: range(k // 2), requires=lambda k, owners: k >= owners", FLOOR, {}),
        ("must_cover=lambda k: range(k - 1)", FLOOR, {"covered": (2, 3)}),
        ("requires=lambda k, owners: k % owners == 0", FLOOR, {}),
        ("", "range(k)", {"exclusive": (1, 2)}),
        ("allow_repeats=True", "range(k)", {}),
        ("owners=1", "range(k)", {}),
        ("k='5..'", "range(rank, k + 1, owners)", {"in-bounds": (5, 1)}),
        ("", "[*range(rank, k, owners), -1 - rank]", {"in-bounds": (1, 1)}),
        ("", "[c * 1.0 for c in range(rank, k, owners)]", {"in-bounds": (1, 1), "covered": (1, 1)}),
        ("", "None", {"no-error": (1, 1)}),
        ("", "range(rank, k, owners) if k % (owners + 1) else [][0]", {"no-error": (2, 1)}),
        ("equal_lengths=True", CYCLIC, {"equal-lengths": (1, 2)}),
        ("balanced=True", CYCLIC, {}),
        ("balanced=True", LAST_TAKES_REST, {"balanced": (2, 3)}),
        ("non_empty=True", "[*range(rank, k, owners), None]", {"non-empty": (1, 2)}),
        (f"gather={INTERLEAVE}", CYCLIC, {}),
        (f"gather={CONCATENATE}", CYCLIC, {"round-trip": (3, 2)}),
        (f"gather={INTERLEAVE}", LAST_TAKES_REST, {"round-trip": (1, 2)}),
    ],
)
def test_keywords_and_smallest_counterexamples(write, keywords, body, expected):
    file = write(source(keywords, body))
    found = failures(dv.check(file, k="1..20", owners="1..7"))
    assert {prop: (example.values["k"], example.values["owners"]) for prop, example in found.items()} == expected
    namespace = runpy.run_path(file)
    namespace["gather"] = eval(keywords.removeprefix("gather=")) if "gather" in keywords else None
    for example in found.values():
        assert example.smallest
        if "1.0" not in body or "isinstance" in example.call:
            with pytest.raises((AssertionError, IndexError, TypeError)):
                exec(example.call, namespace)


def test_fewest_owners_come_before_least_k_and_extras_last(write):
    body = "[] if (owners == 3 and k == 1) or (owners == 2 and k >= 500 - batch) else range(rank, k, owners)"
    example = failures(dv.check(write(source("over={'batch': '1..9'}", body, ", batch"))))["covered"]
    assert (list(example.values.items()), example.smallest) == ([("k", 491), ("owners", 2), ("batch", 9)], True)


def test_the_drawing_marks_what_is_lost_and_doubled(write):
    example = failures(dv.check(write(source("k=3, owners=2", "[0, None, 1 + 4 * rank]"))))["covered"]
    assert (example.file, example.line, example.message) == ("layout.py", 4, "coordinate 2 is lost: no rank holds it")
    assert {row.label: [(slot.found, slot.mark) for slot in row.slots] for row in example.layout.rows} == {
        "rank 0": [("0", "doubled"), ("pad", "padding"), ("1", "ok")],
        "rank 1": [("0", "doubled"), ("pad", "padding"), ("5", "wrong")],
        "no rank": [("2", "lost")],
    }


def test_an_exception_is_placed_in_the_helper_that_raised_it(write):
    write("def size(k, owners):\n    return k // (owners - 2)\n", "sizes.py", header="")
    file = write("import sizes\n" + source("", "range(rank, k + 0 * sizes.size(k, owners), owners)"))
    (example,) = failures(dv.check(file)).values()
    assert (example.file, example.line, example.values) == ("sizes.py", 2, {"k": 1, "owners": 2})
    assert example.message.startswith("rank 0 raises ZeroDivisionError")


@pytest.mark.slow
@pytest.mark.lengthy
@pytest.mark.parametrize(
    "body",
    [
        "range(rank, min(k, 2**32 - 1), owners)",
        "list(range(k))[: 2**32 - 1][rank::owners]",
        "tuple(range(k))[rank : 2**32 - 1 : owners] + (None,)",
        "iter((list(range(k)) + [None] * owners)[rank : min(k, 2**32 - 1) : owners])",
        "[c for c in range(k) if c % owners == rank and c < 2**32 - 1]",
        "[c if c < min(k, 2**32 - 1) else None for c in (rank + i * owners for i in range(k))]",
        "([*range(min(k, 2**32 - 1))] + [None] * k)[rank::owners]",
    ],
)
def test_a_fault_at_four_billion_is_replayed_without_the_list(write, body):
    (example,) = failures(dv.check(write(source("owners='3..'", body)), only="*/covered")).values()
    assert (example.values, example.replayed) == ({"k": 2**32, "owners": 3}, True)
    assert example.message == "coordinate 4294967295 is lost: no rank holds it"


@pytest.mark.parametrize(
    ("keywords", "ranges"),
    [
        ("requires=lambda k: k > 100", {"k": "1..64", "owners": "1..4"}),
        ("requires=lambda k, owners: k < owners < k", {}),
        ("k='100..'", {"k": "1..64"}),
    ],
)
def test_assumptions_that_no_size_meets_are_an_error(write, keywords, ranges):
    with pytest.raises(dv.InputError, match=r"layout\.py:2: nothing to check"):
        dv.check(write(source(keywords, CYCLIC)), **ranges)


@pytest.mark.slow
@pytest.mark.lengthy
def test_code_that_tells_a_stand_in_from_a_list_is_not_refuted_for_it(write):
    file = write("""
        import zlib

        @dv.partition(k="7e9..", owners=2)
        def shard(k, owners, rank):
            items = list(range(k))
            assert type(items).__name__ == "list" and zlib.crc32(str(k).encode()) >= 0
            return items[rank::owners]
    """)
    assert dv.check(file, only="*/no-error").verdict == "undecided"


def test_a_precondition_that_only_a_large_size_meets_is_reported(write):
    report = dv.check(write(source("requires=lambda k: k % 977 == 500 and k > 10**7", CYCLIC)))
    assert report.ok
    assert "k % 977 == 500 and k > 10**7" in report.results[0].preconditions[0]


def test_a_precondition_that_raises_is_an_error(write):
    with pytest.raises(dv.InputError, match=r"layout\.py:2: requires of shard raises ZeroDivisionError.* owners=1"):
        dv.check(write(source("requires=lambda k, owners: k % (owners - 1)", CYCLIC)))


def test_a_closed_range_past_exact_floats_is_not_proved(write, check):
    file = write("import math\n" + source("", "range(k)[rank * math.ceil(k / owners) :][: math.ceil(k / owners)]"))
    assert dv.check(file, k="1..1e15", only="*/covered").ok
    assert not check(file, k="1..1e17", only="*/covered").ok


def test_replay_follows_the_source(write):
    file = write(source("", FLOOR))
    assert main(["check", file, "--report", "json=report.json", "--report", "html=report.html"]) == 1
    assert main(["replay", "report.json"]) == 1
    write(source("", "[][k]"))
    assert main(["replay", "report.json"]) == 1
    write(source("", CYCLIC))
    assert main(["replay", "report.json"]) == 0
    with open("report.json") as stream:
        assert json.load(stream)["verdict"] == "refuted"


def test_a_survey_maps_where_it_fails(write, monkeypatch):
    from dpverify.base.suite import Options
    from dpverify.project.suite import load

    monkeypatch.setattr("dpverify.loading.decide.dispatch._SURVEY_SECONDS", 60)
    suite = load([write(source("requires=lambda k: k != 3", FLOOR))], Options())
    (result,) = suite.check(Options(only=("*/covered",)))
    assert suite.survey(result, [(1, 1), (1, 2), (2, 2), (3, 2)], Options()) == [False, True, False, None]


SMALL = st.integers(-3, 60)
RUN = st.builds(range, SMALL, SMALL, st.sampled_from([1, 1, 2, 3, 4, -1, -2])) | st.builds(
    Repeat, st.sampled_from([None, None, 0, 7]), st.integers(0, 3)
)
RUNS = st.lists(RUN, max_size=3).map(Runs)
END = st.none() | st.integers(-70, 70)
SLICES = st.builds(slice, END, END, st.sampled_from([None, 1, 2, 5, -1, -3]))


@given(RUNS, RUNS, SLICES)
def test_runs_behave_as_lists(left, right, key):
    plain, other = list(left), list(right)
    assert list((left * 2 + right)[key]) == (plain * 2 + other)[key]
    assert list(Runs(runs_of(plain))) == plain
    assert list(other + left) == other + plain
    assert (len(left), left.count(7), 7 in left) == (len(plain), plain.count(7), 7 in plain)
    assert [left[at] for at in range(-len(plain), len(plain))] == plain * 2
    left[key.start : key.stop], plain[key.start : key.stop] = right, other
    assert list(left) == plain


NUMBER = st.integers(-9, 40).map("({})".format)
TERM = st.recursive(
    st.just("c"),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "//", "%"]), NUMBER)
        | st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner | NUMBER)
        | st.builds("({} - {})".format, inner | NUMBER, inner)
    ),
    max_leaves=4,
)
TEST = st.builds("{} {} {}".format, TERM, st.sampled_from(["<", "<=", "==", "!=", ">", ">="]), TERM | NUMBER)


@given(TERM, TEST | TERM, st.builds(range, SMALL, SMALL, st.sampled_from([1, 2, 3, -1, -2])))
def test_a_comprehension_over_a_progression_gives_what_python_gives(element, test, run):
    step = eval(f"lambda c: ({element},) if {test} else ()")
    try:
        expected, found = [item for c in run for item in step(c)], mapped(step, [run])
    except (ZeroDivisionError, TypeError) as error:
        assume(not isinstance(error, ZeroDivisionError) and "interleaves" not in str(error))
        raise
    assert list(Runs(found)) == expected


@given(st.lists(RUNS, min_size=1, max_size=4), st.integers(0, 60))
def test_runs_are_judged_as_the_lists_that_they_stand_for(shards, k):
    def judged(form):
        found = Shards(k, len(shards), dict(enumerate(map(form, shards))), form(Runs([range(k)])), str)
        exact = [found.covered(), found.exclusive(), found.equal_lengths(), found.balanced(), found.non_empty()]
        return [fault and fault.message for fault in exact], found.in_bounds() is None

    assert judged(Runs.copy) == judged(list)
    merged = Runs([range(k // 2), *shards[0].runs])
    wrong = (at for at in range(max(k, len(merged))) if at >= min(k, len(merged)) or merged[at] != at)
    assert first_difference(merged, Runs([range(k)])) == next(wrong, None)


def test_a_returned_sampler_of_negative_length_is_refuted(write):
    file = write("""
        class Sampler:
            def __init__(self, start, stop):
                self.start, self.stop = start, stop

            def __len__(self):
                return self.stop - self.start

            def __iter__(self):
                return iter(range(self.start, self.stop))

        @dv.partition
        def shard(k, owners, rank):
            size = -(-k // owners)
            return Sampler(rank * size, min(k, (rank + 1) * size))
    """)
    (example,) = failures(dv.check(file, k="1..8", owners="1..4")).values()
    assert example.values == {"k": 1, "owners": 3}
    assert "rank 2 raises ValueError" in example.message
