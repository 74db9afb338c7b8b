"""Bounded repeats, `same_as`, lists among the extras, and extras in `gather`."""

import itertools
import runpy
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dpverify as dv
from dpverify.cli import main
from dpverify.layouts.kinds.partition.comparing import first_difference, repeats
from dpverify.layouts.kinds.partition.runs import Repeat, Runs

HELPERS = """
    def cyclic(k, owners, rank):
        return range(rank, k, owners)

    def blocks(k, owners, rank):
        size = -(-k // owners)
        return range(min(rank * size, k), min(rank * size + size, k))

    def padded(k, owners, rank):
        return [c if c < k else None for c in range(rank, k + -k % owners, owners)]

    def wrapped(k, owners, rank):
        return [c % k for c in range(rank, k + -k % owners, owners)]

    def shifted(k, owners, rank, shift):
        return range(rank + shift, k + shift, owners)

    def picky(k, owners, rank):
        assert k != 700
        return cyclic(k, owners, rank)

    def overlaps(k, parts, mine):
        held = []
        for part in range(parts):
            old = blocks(k, parts, part)
            held += range(max(old.start, mine.start), min(old.stop, mine.stop))
        return held

    def buffer(sizes, mine):
        held, start = [], 0
        for size in sizes:
            held += range(max(start, mine.start), min(start + size, mine.stop))
            start += size if size < 1000 else size + 1
        return held

    def merge(shards, k, turn):
        return [(shards[c % len(shards)][c // len(shards)] + turn) for c in range(k)]

    def unmodelled(k, owners, rank):
        return range(rank, locals()["k"], owners)
"""
PAD = "allow_repeats=lambda k, owners: -k % owners"
SIZES = "over={'n': '0..3', 'sizes': dv.integers('n', low=0%s)}, requires=lambda k, sizes: sum(sizes) == k"
EXTRAS = ("n", "sizes", "parts", "unused", "shift", "turn")
ALL = "proved for all sizes"

# name: (property, keywords, what a rank returns, its verdict or its smallest failure)
CASES = {
    "no_repeats_at_all": ("few-repeats", "allow_repeats=0", "cyclic(k, owners, rank)", ALL),
    "padding_is_no_repeat": ("few-repeats", "allow_repeats=0", "padded(k, owners, rank)", ALL),
    "wraps_round": ("few-repeats", PAD, "wrapped(k, owners, rank)", ALL),
    "one_repeat": ("few-repeats", "allow_repeats=1", "[*cyclic(k, owners, rank), *[0] * (rank == 0)]", ALL),
    "repeat_beside_a_remainder": (
        "few-repeats",
        "allow_repeats=lambda owners: owners, allow_remainder=True, requires=lambda k, owners: k >= owners",
        "[*range(rank, k - k % owners, owners), 0]",
        ALL,
    ),
    "overlapping_blocks": (
        "few-repeats",
        "allow_repeats=lambda owners: 2 * (owners - 1), requires=lambda k, owners: k >= owners",
        "range(max(rank * k // owners - 1, 0), min((rank + 1) * k // owners + 1, k))",
        ALL,
    ),
    "blocks_overlap_too_far": (
        "few-repeats",
        "allow_repeats=lambda owners: 2 * (owners - 1), k='40..', owners='1..9'",
        "range(max(rank * k // owners - 1, 0), min((rank + 1) * k // owners + 1 + (rank == 7), k))",
        {"k": 40, "owners": 9},
    ),
    "gives_everything": ("few-repeats", PAD, "range(k)", {"k": 2, "owners": 2}),
    "bound_too_small": ("few-repeats", "allow_repeats=20", "wrapped(k, owners, rank)", {"k": 1, "owners": 22}),
    "repeats_far_out": ("few-repeats", "allow_repeats=1", "[*range(k), *[0] * (k // 500)]", {"k": 1000, "owners": 1}),
    "negative_bound": (
        "few-repeats",
        "allow_repeats=lambda k: 99 - k",
        "blocks(k, owners, rank)",
        {"k": 100, "owners": 1},
    ),
    "loses_what_it_repeats": (
        "few-repeats",
        "allow_repeats=0",
        "[c - (c == 5) for c in cyclic(k, owners, rank)]",
        {"k": 6, "owners": 1},
    ),
    "same_by_a_filter": ("same-as", "same_as=cyclic", "[c for c in range(k) if c % owners == rank]", ALL),
    "same_with_padding": (
        "same-as",
        "same_as=padded",
        "[*cyclic(k, owners, rank), *[None] * (-(-k // owners) - len(cyclic(k, owners, rank)))]",
        ALL,
    ),
    "same_after_resharding": (
        "same-as",
        "same_as=blocks, over={'parts': '1..'}",
        "overlaps(k, parts, blocks(k, owners, rank))",
        ALL,
    ),
    "other_layout": ("same-as", "same_as=cyclic", "blocks(k, owners, rank)", {"k": 3, "owners": 2}),
    "other_order": (
        "same-as",
        "same_as=cyclic",
        "cyclic(k, owners, rank)[:: 1 - 2 * (k > 99)]",
        {"k": 100, "owners": 1},
    ),
    "padding_missing": ("same-as", "same_as=padded", "cyclic(k, owners, rank)", {"k": 1, "owners": 2}),
    "other_raises": ("same-as", "same_as=picky", "cyclic(k, owners, rank)", {"k": 700, "owners": 1}),
    "other_names_an_extra": (
        "same-as",
        "same_as=shifted, over={'unused': '1..2', 'shift': '0,50'}",
        "cyclic(k, owners, rank)",
        {"k": 1, "owners": 1, "unused": 1, "shift": 50},
    ),
    "gather_names_an_extra": (
        "round-trip",
        "gather=merge, over={'unused': '1..2', 'turn': '0..'}",
        "[c - turn for c in cyclic(k, owners, rank)]",
        ALL,
    ),
    "gather_ignores_it": (
        "round-trip",
        "gather=merge, over={'turn': '0..'}",
        "cyclic(k, owners, rank)",
        {"k": 1, "owners": 1, "turn": 1},
    ),
    "bounded_list": ("covered", SIZES % ", high=1000", "buffer(sizes, blocks(k, owners, rank))", ALL),
    "large_element": (
        "covered",
        SIZES % "",
        "buffer(sizes, blocks(k, owners, rank))",
        {"k": 1001, "owners": 1, "n": 2, "sizes[0]": 1000, "sizes[1]": 1},
    ),
    "each_rank_has_its_own_list": (
        "covered",
        "over={'sizes': dv.integers(1, low=0)}",
        "cyclic(k, owners, rank) if sizes.pop() >= 0 else []",
        ALL,
    ),
}


def source(*declarations):
    functions = (
        f"@dv.partition({keywords})\ndef {name}(k, owners, rank{extras}):\n    return {body}\n"
        for name, keywords, body in declarations
        for extras in ["".join(f", {extra}" for extra in EXTRAS if f"'{extra}':" in keywords)]
    )
    return textwrap.dedent(HELPERS) + "\n".join(functions)


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    path = tmp_path_factory.mktemp("contracts") / "layouts.py"
    declarations = [(name, keywords, body) for name, (_, keywords, body, _) in CASES.items()]
    path.write_text("import dpverify as dv\n" + source(*declarations))
    return path


@pytest.fixture(scope="module")
def checked(layouts, check):
    only = [f"{name}/{prop}" for name, (prop, *_) in CASES.items()]
    return {result.subject: result for result in check(layouts, only=only, jobs=1).results}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_each_contract_has_its_verdict(checked, layouts, name):
    result, expected = checked[name], CASES[name][-1]
    if expected == ALL:
        assert (result.verdict, result.method, result.scope["k"][:3]) == ("proved", "symbolic", "1..")
        return
    assert (result.counterexample.values, result.counterexample.smallest) == (expected, True)
    with pytest.raises(AssertionError):
        exec(result.counterexample.call, runpy.run_path(str(layouts)))


def test_a_bound_replaces_exclusive_and_true_carries_a_note(write):
    file = write(source(("bounded", "allow_repeats=1", "range(k)"), ("unbounded", "allow_repeats=True", "range(k)")))
    report = dv.check(file, owners=1)
    assert [r.property for r in report.results if r.subject == "bounded"] == [
        "no-error",
        "in-bounds",
        "covered",
        "few-repeats",
    ]
    assert {r.subject for r in report.results if any("Repeats are unbounded" in note for note in r.notes)} == {
        "unbounded"
    }


def test_unmodelled_contracts_are_enumerated_with_every_list(write):
    keywords = "same_as=unmodelled, allow_repeats=0, over={'n': '1..2', 'sizes': dv.integers('n', low=0, high=6)}"
    right = ("right", keywords, "unmodelled(k, owners, rank)")
    wrong = ("wrong", keywords, "unmodelled(k, owners, rank)[sizes == [4, 3] :]")
    report = dv.check(write(source(right, wrong)), k="1..2", owners="1..2", only=["right", "wrong/same-as"])
    *proved, refuted = report.results
    assert [result.method for result in proved] == ["enumerated"] * 5
    assert refuted.counterexample.values == {"k": 1, "owners": 1, "n": 2, "sizes[0]": 4, "sizes[1]": 3}


def test_runs_prove_nothing_of_a_list_without_an_upper_bound(write, check):
    file = write(source(("shard", "over={'sizes': dv.integers(2, low=0)}", "unmodelled(k, owners, rank)")))
    (result,) = check(file, k="1..2", owners=1, only="*/covered").results
    assert (result.verdict, result.scope) == ("undecided", {})


def test_replay_runs_the_stored_list(write):
    keywords = "over={'n': '1..2', 'sizes': dv.integers('n', low=0)}"
    file = write(source(("shard", keywords, "cyclic(k, owners, rank) if sum(sizes) != 4321 else []")))
    assert main(["check", file, "--only", "*/covered", "--report", "json=report.json"]) == 1
    assert main(["replay", "report.json"]) == 1
    write(source(("shard", keywords, "cyclic(k, owners, rank)")))
    assert main(["replay", "report.json"]) == 0


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        pytest.param({"allow_repeats": -1}, "a number of 0 or more, or a function, not -1", id="negative"),
        pytest.param({"allow_repeats": 1.5}, "or a function, not 1.5", id="fraction"),
        pytest.param({"allow_repeats": lambda rank: 0}, "allow_repeats asks for 'rank'", id="repeats-by-rank"),
        pytest.param({"same_as": lambda k: []}, "same_as is called with (k, owners, rank)", id="too-few"),
        pytest.param({"same_as": lambda k, owners, rank, n: []}, "missing a required argument: 'n'", id="no-extra"),
        pytest.param({"same_as": "blocks"}, "same_as must be a function", id="no-function"),
        pytest.param({"over": {"xs": dv.integers("n")}}, "xs mentions 'n'", id="unknown-length"),
        pytest.param({"over": {"xs": dv.integers(2, 2)}}, "dv.integers with one length", id="matrix"),
        pytest.param({"over": {"xs": dv.reals(2)}}, "dv.integers with one length", id="reals"),
    ],
)
def test_a_wrong_keyword_says_what_is_wrong(keywords, message):
    with pytest.raises(dv.InputError) as raised:
        dv.partition(**keywords)(lambda k, owners, rank, **extras: [])
    assert message in raised.value.cause


def test_a_bound_that_is_no_integer_is_an_error(write):
    with pytest.raises(dv.InputError, match="allow_repeats of shard raises TypeError"):
        dv.check(write(source(("shard", "allow_repeats=lambda k: k / 2", "range(k)"))))


NUMBERS = st.integers(-3, 30)
RUN = st.builds(range, NUMBERS, NUMBERS, st.sampled_from([-3, -1, 1, 2, 3, 4])) | st.builds(
    Repeat, st.none() | NUMBERS, st.integers(0, 3)
)
LISTS = st.lists(RUN, max_size=3).map(Runs)


@given(st.lists(LISTS, max_size=4))
def test_repeats_are_counted_as_in_the_lists_that_runs_stand_for(shards):
    held = [slot for shard in shards for slot in shard if slot is not None]
    assert repeats(shards) == repeats([[*shard] for shard in shards]) == len(held) - len(set(held))


@given(LISTS, LISTS, LISTS)
def test_runs_first_differ_where_their_lists_do(start, left, right):
    one, other = start + left, [*start, *right]
    pairs = enumerate(itertools.zip_longest(one, other, fillvalue="end"))
    assert first_difference(one, other) == next((at for at, (a, b) in pairs if a != b), None)
