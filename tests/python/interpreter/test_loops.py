"""The loops and joins that frameworks use, held against running them."""

import inspect

import pytest

from dpverify.base.errors import Unmodelled
from dpverify.base.ranges import EVERY
from dpverify.layouts.kinds.partition.proof import attempt
from dpverify.loading.core.attempt import Candidate, Proof
from dpverify.loading.core.registry import declared_in, declared_on
from tests.python.interpreter import framework_loops
from tests.python.interpreter.oracle import assert_agrees, broken, define, first_failures, model_of

KS, OWNERS = range(1, 12), range(1, 5)
SLOW = {
    "batch_waits_for_the_round_to_end",
    "last_round_is_filled_from_the_first",
    "batches_are_evened_from_the_first_round",
    "batches_are_split_and_the_first_doubles",
}


def case(name, *values, function=None):
    return pytest.param(*values, id=name, marks=[pytest.mark.slow] * ((function or name) in SLOW))


@pytest.mark.parametrize("declaration", [case(made.name, made) for made in declared_in(framework_loops)])
def test_a_right_layout_is_proved_for_all_sizes(declaration):
    assert first_failures(declaration, KS, OWNERS) == {}
    for name in declaration.properties:
        outcome = attempt(declaration, name, EVERY, EVERY)
        assert isinstance(outcome, Proof), (name, outcome)
        assert outcome.method == "symbolic"


# A right layout, some of its text, what takes the place of that, and a property that then fails.
WRONG = {
    "running_start_overlaps": ("each_range_starts_where_the_last_stops", "[-1].stop", "[-1].start", "exclusive"),
    "uneven_step_is_too_long": ("previous_range_starts_as_none", "r < k % owners", "r <= k % owners", "in-bounds"),
    "pair_forgets_the_remainder": ("bounds_carried_as_a_pair", " + (r < k % owners)", "", "covered"),
    "only_one_bound_moves_up": ("later_bounds_move_up", "[r + 1 :]", "[r + 1]", "covered"),
    "filler_is_not_empty": ("empty_parts_fill_the_list", "[:0]", "[:1]", "exclusive"),
    "turn_skips_a_rank": ("queue_is_dealt_from_the_front", "% owners", "% (owners + 1)", "covered"),
    "stack_keeps_its_bottom": ("stack_is_dealt_from_the_back", "while stack", "while len(stack) > 1", "covered"),
    "cut_is_too_short": ("array_is_cut_at_the_front", "rest[size:]", "rest[size - 1 :]", "exclusive"),
    "list_extends_itself_once": ("list_extends_itself", "while", "if", "equal-lengths"),
    "doubled_list_is_not_cut": ("list_doubles", "rank:wanted:", "rank::", "equal-lengths"),
    "final_flush_is_missing": ("flushed_batches_are_dealt", "    if batch:\n        yield batch\n", "", "covered"),
    "waiting_batch_is_forgotten": ("batch_waits_for_the_round_to_end", " + (waiting or [])", "", "covered"),
    "last_round_is_filled_once": ("last_round_is_filled_from_the_first", "while len", "if len", "equal-lengths"),
    "head_is_not_repeated": ("batches_are_evened_from_the_first_round", "while len", "if 0 > len", "equal-lengths"),
    "overlap_drops_its_end": ("overlaps_with_saved_shards_are_joined", "min(old.stop,", "min(old.stop - 1,", "covered"),
    "join_leaves_out_a_range": ("join_of_uneven_ranges_is_strided", "range(owners)", "range(1, owners)", "covered"),
    "shift_does_not_wrap": ("strides_turn_by_a_shift", "(rank + shift) % owners", "rank + shift", "covered"),
    "shift_multiplies": ("blocks_turn_by_a_shift", "rank + shift", "rank * shift", "exclusive"),
    "snake_turns_too_far": ("snake_with_a_flag", "owners - 1 - rank", "owners - rank", "covered"),
    "count_stops_late": ("counts_until_past_the_end", "c >= k", "c > k", "in-bounds"),
    "grouper_drops_the_tail": ("grouper_is_transposed", "itertools.zip_longest", "zip", "covered"),
    "each_rank_has_its_own_seed": ("shuffled_then_strided", "Random(seed)", "Random(seed + rank)", "exclusive"),
}


def edited(function, old, new):
    """The declaration, with one edit in its own text or else in the helpers above it."""
    module, own = inspect.getsource(framework_loops), inspect.getsource(getattr(framework_loops, function))
    if old in own:
        source = module.replace(own, own.replace(old, new, 1))
    else:
        source = new.join(module[: module.index(own)].rsplit(old, 1)) + own
    assert source != module
    return declared_on(define(source, function))[0]


@pytest.mark.parametrize(("function", "old", "new", "prop"), [case(n, *r, function=r[0]) for n, r in WRONG.items()])
def test_a_wrong_variant_gets_a_counterexample(function, old, new, prop):
    declaration = edited(function, old, new)
    least = first_failures(declaration, KS, OWNERS)[prop]
    outcome = attempt(declaration, prop, EVERY, EVERY)
    assert isinstance(outcome, Candidate), (outcome, least)
    assert "seed" in least or prop in broken(declaration, outcome.values)  # the solver's shuffle has no seed


BATCHES = """
def batches(count, size):
    source = iter(range(count))
    while batch := list(itertools.islice(source, size)):
        yield batch
"""
MODELLED = {
    "count_with_a_step": "for n in itertools.count(a, 3):|  if n >= b:|    return n",
    "takewhile_of_a_count": "return list(itertools.takewhile(lambda n: n < b, itertools.count(a, 2)))",
    "pairs_from_one_iterator": "it = iter(range(a, b))|return list(zip(it, it))",
    "one_iteration_appends": "p = []|for i in range(a):|  if i == b:|    p += [i, c]|return p",
    "list_doubles": "p = list(range(a, a + 3))|while len(p) < b * 2:|  p += p|return p",
    "doubling_is_seen_through_another_name": "p = q = [a, c]|while len(p) < b:|  p += p|return q",
    "one_of_many_lists_doubles": "q = [[i, c] for i in range(a)]|p = q[-1]|while len(p) < b:|  p += p|return q",
    "last_batch_grows_after_its_generator": (
        "assert a > 0 < b|rows = []|for batch in batches(a, b):|  rows.append(batch)|batch.append(c)|return rows"
    ),
    "either_of_two_lists_is_rebound": "p = [a] if c > 0 else [b, c]|for i in range(a):|  p = p + [i]|return p",
    "length_is_first_read_late": (
        "p, n, s = [], 0, 0|for i in range(a):|  if n == 2:|    s = len(p)|  p.append(i)|  n += 1|return s"
    ),
}


def lines(body):
    return body.replace("|", "\n")


@pytest.mark.parametrize("body", MODELLED.values(), ids=MODELLED)
def test_a_loop_means_what_python_does(body):
    assert_agrees(model_of(lines(body), BATCHES))


REFUSED = {
    "yielded_list_grows_before_each_yield": (
        "def g():|  p = []|  for i in range(a):|    p.append(i)|    yield p|return [len(p) for p in g()]"
    ),
    "yielded_list_grows_after_each_yield": (
        "def g():|  p = []|  for i in range(a):|    yield p|    p.append(i)|return [len(p) for p in g()]"
    ),
    "yielded_list_grows_after_the_loop": (
        "def g():|  for i in range(a):|    p = [i]|    yield p|  p.append(0)|return [len(p) for p in g()]"
    ),
    "yielded_list_doubles": "def g():|  p = [a]|  yield p|  while len(p) < b:|    p += p|return [len(p) for p in g()]",
    "consumer_changes_what_the_generator_reads": (
        "def g():|  p = [a]|  yield p|  yield [len(p)]|s = 0|for p in g():|  s += p[0]|  p.append(0)|return s"
    ),
    "list_is_first_cleared_late": "p, n = [], 0|for i in range(a):|  if n == 2: p.clear()|  p += [i]|  n += 1|return p",
    "earlier_element_is_read": "p = []|for i in range(a):|  p.append(p[i // 2] + 1 if i else b)|return p",
    "list_grows_by_other_elements": "p = [a, c]|while len(p) < b:|  p += p[::-1]|return p",
    "two_of_many_lists_grow": (
        "rows = [[i] for i in range(a)]|p, q = rows[0], rows[-1]|while len(p) < b:|  q += [7]|  p += p|return rows"
    ),
}


@pytest.mark.parametrize("body", REFUSED.values(), ids=REFUSED)
def test_what_a_summary_would_get_wrong_is_refused(body):
    with pytest.raises((Unmodelled, LookupError)):
        assert_agrees(model_of(lines(body)))
