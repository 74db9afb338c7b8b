"""Proofs by cases: dispatch through slots, right and wrong, and random expressions against the evaluator."""

import contextlib
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.diagrams import Fork
from dpverify.parallel.algebra.formulas import formula
from dpverify.parallel.algebra.polynomials import TooLarge
from dpverify.parallel.algebra.routings import Routings
from tests.parallel.algebra.generating import examples, expressions
from tests.parallel.algebra.points import Fragile, Point, array, p, q, same, x

TOKENS, EXPERTS = range(5), range(3)
rows, wild, scores = array("rows"), array("wild", finite=False), array("scores")
COUNTED = p + q < 3  # always true; it makes the prover ask questions


def chosen(s, e):
    best = ex.maximum(scores(s, each) for each in EXPERTS)
    return ex.all_of([*(~ex.equal(scores(s, each), best) for each in range(e)), ex.equal(scores(s, e), best)])


def ahead(s, e):
    return ex.add(chosen(t, e) for t in range(s))


LOAD = ex.maximum(ahead(len(TOKENS), e) for e in EXPERTS)


def expert(e, row):
    return ex.apply("tanh", row * (e + 2) + 1)


def sent(s, e, c, slot=ahead):
    return chosen(s, e) * ex.equal(slot(s, e), c)


def arrived(e, c, tokens=rows, slot=ahead):
    return ex.add(sent(t, e, c, slot) * tokens(t) for t in TOKENS)


def dispatched(s, capacity, tokens=rows, slot=ahead):
    places = [(e, c) for e in EXPERTS for c in range(capacity)]
    return ex.add(sent(s, e, c, slot) * expert(e, arrived(e, c, tokens, slot)) for e, c in places)


def dense(s, tokens=rows, capacity=math.inf):
    return ex.add(chosen(s, e) * (ahead(s, e) < capacity) * expert(e, tokens(s)) for e in EXPERTS)


def shown(path, ours, theirs):
    return Routings().are_equal(path, [(ours(s), theirs(s)) for s in TOKENS])


def test_a_capacity_that_holds_the_load_drops_nothing():
    assert shown(ex.equal(LOAD, 3), lambda s: dispatched(s, 3), dense)
    assert not shown(ex.equal(LOAD, 4), lambda s: dispatched(s, 3), dense)


def test_dropped_tokens_must_be_the_same():
    assert shown(ex.ONE, lambda s: dispatched(s, 2), lambda s: dense(s, capacity=2))
    assert not shown(ex.ONE, lambda s: dispatched(s, 2), lambda s: dense(s, capacity=3))


def test_a_slot_that_is_shared_on_one_routing_alone():
    def slot(s, e):
        return ex.minimum([ahead(s, e), ex.lift(3 if e == 1 else 4)])

    assert not shown(ex.ONE, lambda s: dispatched(s, 5, slot=slot), dense)
    assert shown(LOAD < 5, lambda s: dispatched(s, 5, slot=slot), dense)


def test_another_tokens_nan_passes_through_a_mask():
    assert not shown(ex.ONE, lambda s: dispatched(s, 5, wild), lambda s: dense(s, wild))


@pytest.mark.parametrize(("capacity", "factor", "equal"), [(5, 1, True), (4, 1, False), (5, 2, False)])
def test_a_sum_over_slots_is_one_over_tokens(capacity, factor, equal):
    ours = ex.add(ex.power(arrived(0, c), 3) * x for c in range(capacity))
    theirs = ex.add(chosen(s, 0) * (rows(s) * x) * ex.power(rows(s), 2) * (factor if s == 2 else 1) for s in TOKENS)
    assert Routings().are_equal(ex.ONE, [(ours, theirs)]) is equal


def test_zeros_of_either_sign_give_other_quotients():
    assert not Routings().are_equal(COUNTED, [(1 / (0 * x), 1 / (0 * -x))])


def test_every_load_is_needed_but_those_that_cannot_be():
    routings = Routings()
    for load in (5, 2, 4):
        assert routings.cover([ex.equal(LOAD, load)]) and not routings.is_covered
    assert routings.cover([ex.equal(LOAD, 3)]) and routings.is_covered


def test_it_stands_aside_where_nothing_is_counted():
    assert not Routings().cover([x < 0, ~(x < 0)])


def _value(routings, point, cases):
    """Raises Fragile if it rests on a quotient that was given up."""

    def cell(source, index):
        if source.given or not source.name.startswith("unknown#"):
            return point.cell(source, index)
        counts = [count for name, count in routings.work.counts.items() if name.data[0] is source]
        if not counts:
            raise Fragile
        return _value(routings, point, counts[0])

    evaluate, diagram = Point(point.seed), cases.diagram
    evaluate._cells = cell
    while isinstance(diagram, Fork):
        term, answers = routings.questions.asked[diagram.level]
        diagram = diagram.ways[answers.index(evaluate(term))]
    return evaluate(cases.terms[diagram])


@pytest.mark.slow
@examples(80)
@given(expressions(), st.integers(0, 10**6))
def test_each_case_has_the_value_of_its_expression(nodes, seed):
    routings = Routings()
    nodes = [*nodes, ex.add(nodes)]
    with contextlib.suppress(TooLarge):
        values = routings._values([COUNTED, *map(ex.truth, nodes[::2])], nodes)
        for point in map(Point, range(seed, seed + 6)):
            for node in nodes:
                with contextlib.suppress(Fragile):
                    assert same(_value(routings, point, values[node]), point(node)), f"{formula(node)} at {point}"
