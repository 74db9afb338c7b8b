"""`few-repeats` and `same-as`, each as several formulas that are true wherever it fails."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from itertools import chain

from dpverify.base.errors import Unmodelled
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import FALSE, TRUE, ZERO, Term, any_of, below, constant, eq, ite, var
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import UNROLLED, element, length, sites, twins
from dpverify.layouts.interpreter.values import Loop, One, Seq, Sorted, Value, is_int, listed, put
from dpverify.layouts.kinds.partition.cover import COORDINATE
from dpverify.layouts.kinds.partition.faults import all_return, exclusive, missing, raises, unpadded
from dpverify.layouts.kinds.partition.layout import RANK, Layout
from dpverify.layouts.proving import Violation
from dpverify.solver.decide import THOROUGH, impossible

_POSITION = var("position")


def _mixed(label: str, real: list[Term], helping: list[Term], spurious: Term) -> Violation:
    """A violation of which some cases only stand in the way of this proof, and so make no counterexample."""
    is_real = eq(var(f"real.{label}"), 1)
    cases = (*(case & is_real for case in real), *(case & ~is_real for case in helping))
    return Violation(cases, ite(is_real, spurious, TRUE), {"ranks": (RANK,)})


def few_repeats(layout: Layout) -> Iterator[Violation]:
    """Repeats are slots less distinct coordinates. If n distinct ones are all held, they are at most slots - n."""
    allowed, returns, k = layout.allowed_repeats, all_return(layout), layout.k
    counts: list[tuple[Term, Term, list[Term]]] = [(k, below(COORDINATE, k), [])]
    if layout.declaration.allow_remainder:
        counts.insert(0, (k - k % layout.owners, below(COORDINATE, k - k % layout.owners), []))
    if layout.declaration.must_cover:
        with contextlib.suppress(Unmodelled):
            doubled = [a.guard & b.guard & eq(a.value, b.value) for a, b in twins(layout.wanted)]
            counts.insert(0, (length(layout.run_without_rank, layout.wanted), _holds(layout.wanted), doubled))
    yield _mixed("no-repeats", [returns & (allowed < 0)], list(next(exclusive(layout)).cases), raises(layout))
    for count, wanted, doubled in counts:
        excesses = list(_excesses(layout, count, allowed))
        refuted = (way for way in excesses if impossible(layout.admitted & returns & way[0], THOROUGH))
        if excesses:
            too_many, exact = next(refuted, excesses[0])
            is_failure = exact and count is k
            real, helping = ([too_many & returns], doubled) if is_failure else ([], [too_many & returns, *doubled])
            for lost in missing(layout, layout.everything, wanted):
                yield _mixed("count", real, [*helping, *lost.cases], raises(layout))


def _excesses(layout: Layout, count: Term, allowed: Term) -> Iterator[tuple[Term, bool]]:
    """Formulas that are true wherever more than count + allowed slots hold a coordinate; and whether only there."""
    owners, held = layout.owners, unpadded(layout.slots)
    with contextlib.suppress(Unmodelled):
        yield length(layout.run_without_rank, unpadded(layout.everything)) > count + allowed, True
    try:
        each = length(layout.run, held)
    except Unmodelled:
        return
    if (known := constant(owners)) and known <= UNROLLED:
        yield sum((substitute(each, {RANK: rank}) for rank in range(known)), ZERO) > count + allowed, True
    yield below(RANK, owners) & (each * owners > count + allowed), False  # some rank has more than its share
    with contextlib.suppress(Unmodelled):
        # Blocks that overlap. For any start(r), the slots add up to
        # start(last) + each(last) - start(0) + Σ over r < last of (each(r) - (start(r + 1) - start(r))).
        if is_int(start := element(layout.run, held, ZERO)):
            overlap = each - (substitute(start, {RANK: RANK + 1}) - start)
            span = substitute(start + each, {RANK: owners - 1}) - substitute(start, {RANK: 0})
            too_wide = below(RANK, owners - 1) & (overlap * (owners - 1) > allowed)
            yield (allowed < 0) | (span > count) | too_wide, False


def _holds(items: Seq) -> Term:
    return any_of(site.guard & eq(site.value, COORDINATE) for site in sites(items) if is_int(site.value))


def same_as(layout: Layout) -> Iterator[Violation]:
    """Sequences are equal if they agree at each position, are built alike, or both rise and hold the same integers."""
    run, theirs, failures = layout.reference
    ours, failing = layout.slots, [failure.condition for failure in failures]
    judged, raised = below(RANK, layout.owners) & layout.returns(RANK), raises(layout, RANK)

    def violation(label: str, real: list[Term], helping: list[Term], spurious: Term = FALSE) -> Violation:
        return _mixed(label, [judged & c for c in (*failing, *real)], [judged & c for c in helping], raised | spurious)

    def as_sets() -> Iterator[Violation]:
        helping = [*_not_rising(ours), *_not_rising(theirs)]
        ways = [list(missing(layout, a, judged & _holds(b), in_rank=True)) for a, b in ((ours, theirs), (theirs, ours))]
        for at in range(max(map(len, ways))):
            lost, extra = (way[min(at, len(way) - 1)] for way in ways)
            which = var("lost")
            cases = [lost.cases[0] & eq(which, 1), extra.cases[0] & eq(which, 0)]
            yield violation("sets", cases, helping, ite(eq(which, 1), lost.spurious, extra.spurious))

    try:
        by_position = [violation("position", _by_position(layout.run, ours, run, theirs), [])]
    except Unmodelled:
        by_position = []
    yield from by_position
    if (unlike := _unlike(ours, theirs)) is not TRUE:
        yield violation("structure", [], [unlike])
    yield from chain(as_sets(), by_position)  # the last is the one that a counterexample is taken from


def _differ(one: Value, other: Value) -> Term:
    cases = []
    for a in sites(listed(one)):
        for b in sites(listed(other)):
            if not all(value is None or is_int(value) for value in (a.value, b.value)):
                raise Unmodelled("an element that has no closed form is not modelled")
            if a.value is not None or b.value is not None:
                cases.append(
                    a.guard & b.guard & (TRUE if a.value is None or b.value is None else ~eq(a.value, b.value))
                )
    return any_of(cases)


def _by_position(run: Run, ours: Seq, their_run: Run, theirs: Seq) -> list[Term]:
    count, their_count = length(run, ours), length(their_run, theirs)
    inside = below(_POSITION, count) & below(_POSITION, their_count)
    if inside is FALSE:
        return [~eq(count, their_count)]
    with run.assuming(inside), their_run.assuming(inside):
        differ = _differ(element(run, ours, _POSITION), element(their_run, theirs, _POSITION))
    return [~eq(count, their_count), inside & differ]


def _unlike(ours: Seq, theirs: Seq, depth: int = 0) -> Term:
    """False only where the two have the same loops and elements."""
    if len(ours) != len(theirs):
        return TRUE
    cases = []
    for a, b in zip(ours, theirs, strict=True):
        if isinstance(a, One) and isinstance(b, One):
            try:
                cases.append(~eq(a.guard, b.guard) | a.guard & _differ(a.value, b.value))
            except Unmodelled:
                return TRUE
        elif isinstance(a, Loop) and isinstance(b, Loop):
            index = var(f"position.{depth}")
            inner = _unlike(put(a.body, {a.index: index}), put(b.body, {b.index: index}), depth + 1)
            cases.append(TRUE if inner is TRUE else ~eq(a.count, b.count) | below(index, a.count) & inner)
        else:
            cases.append(_unlike(a.body, b.body, depth) if isinstance(a, Sorted) and isinstance(b, Sorted) else TRUE)
    return any_of(cases)


def _not_rising(items: Seq) -> list[Term]:
    """It has padding, or an integer that is not above all earlier ones."""
    is_sorted = len(items) == 1 and isinstance(items[0], Sorted)
    pairs = [a.guard & b.guard & (eq(a.value, b.value) if is_sorted else a.value >= b.value) for a, b in twins(items)]
    return [*pairs, *(site.guard for site in sites(items) if site.value is None)]
