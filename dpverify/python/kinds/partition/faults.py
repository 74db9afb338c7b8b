"""Each property of a partition, as formulas that are true wherever it fails."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from dpverify.base.errors import Unmodelled
from dpverify.ir.evaluate import evaluate
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import FALSE, TRUE, ZERO, Term, all_of, any_of, below, constant, eq, ite, lift, var
from dpverify.python.interpreter.sequences import UNROLLED, length, sites, twins
from dpverify.python.interpreter.values import Choice, Loop, One, Seq, Sorted, Value, is_int
from dpverify.python.kinds.partition.cover import COORDINATE, fewest, some_guards, witnesses
from dpverify.python.kinds.partition.layout import RANK, Layout
from dpverify.solver.decide import HARD, decide

_MOST_ROUNDS = 4
_SPARE = 3  # witnesses taken blindly, if there is no size to try them on
_SAMPLING = HARD.scaled(1 / 3).without_lemmas()
_NEARBY = ((1, 0), (1, 7), (3, 2))  # k * a + b, so that a witness is not chosen for one lucky hit
OTHER = var(f"{RANK.data}~")  # as `twins` names it


@dataclass(frozen=True)
class Fault:
    """The property can fail only where one of the cases holds. A solution is a real fault unless `excuse` has one."""

    cases: tuple[Term, ...]
    excuse: Term = FALSE  # over the cases' variables and others of its own
    ranks: tuple[Term, ...] = ()  # those at fault


def _raises(layout: Layout, *ranks: Term) -> Term:
    """One of these ranks raises, or with none given, any rank."""
    rank = var("excuse.rank")
    failures = any_of(failure.condition for failure in layout.failures)
    own = {v: var(f"excuse.{v.data}") for v in failures.free - set(layout.terms.values())}
    which = any_of(eq(rank, given) for given in ranks) if ranks else below(rank, layout.owners)
    return which & substitute(failures, own)


def _all_return(layout: Layout, *ranks: Term) -> Term:
    known = constant(layout.owners)
    some = map(lift, range(known)) if known and known <= UNROLLED else (ZERO, layout.owners - 1, *ranks)
    return all_of(map(layout.returns, some))


def _of_ranks(layout: Layout, cases: list[Term], *ranks: Term) -> Fault:
    judged = all_of(below(rank, layout.owners) & layout.returns(rank) for rank in ranks)
    return Fault(tuple(judged & case for case in cases), _raises(layout, *ranks), ranks)


def no_error(layout: Layout) -> Iterator[Fault]:
    yield Fault(tuple(below(RANK, layout.owners) & failure.condition for failure in layout.failures), ranks=(RANK,))


def _outside(layout: Layout, items: Seq) -> list[Term]:
    found = [site for site in sites(items) if is_int(site.value)]
    return [site.guard & eq(COORDINATE, site.value) & ~below(site.value, layout.k) for site in found]


def in_bounds(layout: Layout) -> Iterator[Fault]:
    yield _of_ranks(layout, _outside(layout, layout.slots), RANK)


def exclusive(layout: Layout) -> Iterator[Fault]:
    pairs = twins(layout.everything)
    cases = [a.guard & b.guard & eq(a.value, b.value) & eq(COORDINATE, a.value) for a, b in pairs]
    yield _of_ranks(layout, cases, RANK, OTHER)


def _missing(layout: Layout, items: Seq, wanted: Term) -> Iterator[Fault]:
    """COORDINATE is wanted and is not among the items: first by the witnesses that small sizes need, then by more."""
    every = witnesses(items)
    points = _points(layout, layout.samples, wanted)
    held = any_of(site.guard & eq(site.value, COORDINATE) for site in sites(items) if is_int(site.value))
    own = {v: var(f"held.{v.data}") for v in held.free - {COORDINATE, *layout.terms.values()}}
    chosen = fewest(every, points)
    for _ in range(_MOST_ROUNDS):
        returns = _all_return(layout, *[witness.indices[RANK] for witness in chosen if RANK in witness.indices])
        missed = wanted & returns & all_of(witness.misses() for witness in chosen)
        yield Fault((missed,), substitute(held, own) | _raises(layout))
        answer = decide(layout.admitted & missed, _SAMPLING)
        if answer.status == "sat":
            point = {term.data: answer.model.get(term.data, 0) for term in (COORDINATE, *layout.terms.values())}
            if not any(witness.hits_at(point) for witness in every):
                return
            nearby = [{**point, layout.k.data: point[layout.k.data] * times + more} for times, more in _NEARBY]
            points += [point, *_points(layout, nearby, wanted)]
            better = fewest(every, points)
        else:
            every = [witness for witness in every if witness not in chosen[:1]]  # others may suit the solver better
            better = fewest(every, points) if points else every[:_SPARE]
        if better == chosen:
            return
        chosen = better


def _points(layout: Layout, samples: list[dict[str, int]], wanted: Term) -> list[dict[str, int]]:
    """Some wanted coordinates at each of these sizes."""
    known = wanted if wanted.free <= {COORDINATE, *layout.terms.values()} else below(COORDINATE, layout.k)
    points = [
        {**sizes, COORDINATE.data: c}
        for sizes in samples
        for k in [sizes[layout.k.data]]
        for c in sorted({0, 1, k // 3, k // 2, 2 * k // 3, k - 2, k - 1})
    ]
    return [point for point in points if evaluate(layout.admitted & known, point)]


def covered(layout: Layout) -> Iterator[Fault]:
    declaration, k = layout.declaration, layout.k
    wanted = below(COORDINATE, k - k % layout.owners if declaration.allow_remainder else k)
    if declaration.must_cover:
        wanted = any_of(site.guard & eq(site.value, COORDINATE) for site in sites(layout.wanted))
    return _missing(layout, layout.everything, wanted)


def _gap(layout: Layout, items: Seq, most: int) -> Fault:
    size = length(layout.run, items)
    return _of_ranks(layout, [size - substitute(size, {RANK: OTHER}) > most], RANK, OTHER)


def equal_lengths(layout: Layout) -> Iterator[Fault]:
    fault = _gap(layout, layout.slots, 0)
    yield Fault(tuple(case & _all_return(layout) for case in fault.cases), _raises(layout), fault.ranks)


def _is_padding(value: Value) -> Term:
    if isinstance(value, Choice):
        return ite(value.condition, _is_padding(value.yes), _is_padding(value.no))
    return TRUE if value is None else FALSE


def _unpadded(items: Seq) -> Seq:
    return tuple(
        One(node.guard & ~_is_padding(node.value), node.value)
        if isinstance(node, One)
        else Loop(node.index, node.count, _unpadded(node.body))
        if isinstance(node, Loop)
        else node
        for node in items
    )


def balanced(layout: Layout) -> Iterator[Fault]:
    yield _gap(layout, _unpadded(layout.slots), 1)


def non_empty(layout: Layout) -> Iterator[Fault]:
    try:
        yield _of_ranks(layout, [length(layout.run, _unpadded(layout.slots)) <= 0], RANK)
    except Unmodelled:
        found = [site for site in sites(layout.slots) if is_int(site.value)]
        fault = _of_ranks(layout, [~any_of(guard for site in found for guard in some_guards(site))], RANK)
        yield replace(fault, excuse=fault.excuse | any_of(site.guard for site in found))


def round_trip(layout: Layout) -> Iterator[Fault]:
    """A sequence is 0, 1, ..., k - 1 if it is in bounds, rises strictly, and misses nothing."""
    items, failures = layout.gathered
    ranks = [index for site in sites(items) for index in site.indices]
    returns = _all_return(layout, *dict.fromkeys(ranks))
    cases = [failure.condition for failure in failures] + _outside(layout, items)
    cases += [site.guard for site in sites(items) if site.value is None]
    is_sorted = len(items) == 1 and isinstance(items[0], Sorted)
    for a, b in twins(items):
        cases.append(a.guard & b.guard & (eq(a.value, b.value) if is_sorted else a.value >= b.value))
    for fault in _missing(layout, items, below(COORDINATE, layout.k)):
        missed = var("missed")  # tells the excuse which case it is asked about
        others = [case & returns & eq(missed, 0) for case in cases]
        excuse = ite(eq(missed, 0), _raises(layout), fault.excuse)
        yield Fault((*others, *[case & eq(missed, 1) for case in fault.cases]), excuse)


FAULTS: dict[str, Callable[[Layout], Iterator[Fault]]] = {
    "no-error": no_error,
    "in-bounds": in_bounds,
    "covered": covered,
    "exclusive": exclusive,
    "equal-lengths": equal_lengths,
    "balanced": balanced,
    "non-empty": non_empty,
    "round-trip": round_trip,
}
