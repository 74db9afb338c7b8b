"""Each property of a partition, as formulas that are true wherever it fails."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from dpverify.base.errors import Unmodelled
from dpverify.ir.evaluate import evaluate
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import FALSE, TRUE, ZERO, Term, all_of, any_of, below, constant, eq, ite, lift, var
from dpverify.layouts.interpreter.sequences import UNROLLED, length, sites, twins
from dpverify.layouts.interpreter.values import Choice, Loop, One, Seq, Sorted, Value, is_int
from dpverify.layouts.kinds.partition.cover import COORDINATE, Witness, fewest, some_guards, witnesses
from dpverify.layouts.kinds.partition.layout import RANK, Layout
from dpverify.layouts.kinds.partition.mesh import COLUMN, ROW, Mesh, mesh_of
from dpverify.layouts.proving import Violation
from dpverify.solver.decide import HARD, decide

_MOST_ROUNDS = 4
_SPARE = 3  # witnesses taken blindly, if there is no size to try them on
_SAMPLING = HARD.scaled(1 / 3).without_lemmas()
_NEARBY = ((1, 0), (1, 7), (3, 2))  # k * a + b, so that a witness is not chosen for one lucky hit
OTHER = var(f"{RANK.data}~")  # as `twins` names it


def raises(layout: Layout, *ranks: Term) -> Term:
    """One of these ranks raises, or with none given, any rank."""
    rank = var("spurious.rank")
    failures = any_of(failure.condition for failure in layout.failures)
    own = {v: var(f"spurious.{v.data}") for v in failures.free - set(layout.terms.values())}
    which = any_of(eq(rank, given) for given in ranks) if ranks else below(rank, layout.owners)
    return which & substitute(failures, own)


def all_return(layout: Layout, *ranks: Term) -> Term:
    known = constant(layout.owners)
    some = map(lift, range(known)) if known and known <= UNROLLED else (ZERO, layout.owners - 1, *ranks)
    return all_of(map(layout.returns, some))


def of_ranks(layout: Layout, cases: list[Term], *ranks: Term) -> Violation:
    judged = all_of(below(rank, layout.owners) & layout.returns(rank) for rank in ranks)
    return Violation(tuple(judged & case for case in cases), raises(layout, *ranks), {"ranks": ranks})


def no_error(layout: Layout) -> Iterator[Violation]:
    yield Violation(
        tuple(below(RANK, layout.owners) & failure.condition for failure in layout.failures), data={"ranks": (RANK,)}
    )


def _outside(layout: Layout, items: Seq) -> list[Term]:
    found = [site for site in sites(items) if is_int(site.value)]
    return [site.guard & eq(COORDINATE, site.value) & ~below(site.value, layout.k) for site in found]


def in_bounds(layout: Layout) -> Iterator[Violation]:
    yield of_ranks(layout, _outside(layout, layout.slots), RANK)


def _shared_in(mesh: Mesh) -> Iterator[Term]:
    """Two slots hold COORDINATE: in different rows, in different columns of one row, or in one rank."""
    for a, b in twins(mesh.everything):
        row, column = b.indices[:2]
        ranks = eq(RANK, mesh.rank) & eq(OTHER, substitute(mesh.rank, {ROW: row, COLUMN: column}))
        case = ranks & a.guard & b.guard & eq(a.value, b.value) & eq(COORDINATE, a.value)
        yield case & (row > ROW)
        yield substitute(case & (column > COLUMN), {row: ROW}) & eq(row, ROW)
        yield substitute(case, {row: ROW, column: COLUMN}) & eq(row, ROW) & eq(column, COLUMN)


def exclusive(layout: Layout) -> Iterator[Violation]:
    if mesh := mesh_of(layout):
        yield of_ranks(layout, list(_shared_in(mesh)), RANK, OTHER)
    pairs = twins(layout.everything)
    cases = [a.guard & b.guard & eq(a.value, b.value) & eq(COORDINATE, a.value) for a, b in pairs]
    yield of_ranks(layout, cases, RANK, OTHER)


def missing(layout: Layout, items: Seq, wanted: Term, *, in_rank: bool = False) -> Iterator[Violation]:
    """COORDINATE is wanted and is not among the items: first by the witnesses that small sizes need, then by more.

    With `in_rank` the items are those of RANK, and the caller says whether that rank returns.
    """
    inputs = (COORDINATE, *layout.terms.values(), *[RANK] * in_rank)
    every = witnesses(items)
    samples = _with_ranks(layout) if in_rank else layout.samples
    points = _points(layout, samples, wanted)
    held = any_of(site.guard & eq(site.value, COORDINATE) for site in sites(items) if is_int(site.value))
    own = {v: var(f"held.{v.data}") for v in held.free.difference(inputs)}
    chosen = fewest(every, points)
    if unlucky := _missed(chosen, _points(layout, samples, wanted, every_one=True)):
        points += unlucky
        chosen = fewest(every, points)
    for _ in range(_MOST_ROUNDS):
        returns = all_return(layout, *[witness.indices[RANK] for witness in chosen if RANK in witness.indices])
        missed = wanted & (TRUE if in_rank else returns) & all_of(witness.misses() for witness in chosen)
        yield Violation((missed,), substitute(held, own) | (FALSE if in_rank else raises(layout)))
        answer = decide(layout.admitted & missed, _SAMPLING)
        if answer.status == "sat":
            point = {term.data: answer.model.get(term.data, 0) for term in inputs}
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


def _with_ranks(layout: Layout) -> list[dict[str, int]]:
    counts = ((sizes, evaluate(layout.owners, sizes)) for sizes in layout.samples)
    return [{**sizes, RANK.data: rank} for sizes, count in counts for rank in sorted({0, count // 2, count - 1})]


def _missed(chosen: list[Witness], points: list[dict[str, int]]) -> list[dict[str, int]]:
    return list(islice((point for point in points if not any(witness.hits_at(point) for witness in chosen)), 24))


def _points(
    layout: Layout, samples: list[dict[str, int]], wanted: Term, *, every_one: bool = False
) -> list[dict[str, int]]:
    """Some wanted coordinates at each of these sizes, or every one of the first few dozen."""
    known = wanted if wanted.free <= {COORDINATE, *layout.terms.values()} else below(COORDINATE, layout.k)
    points = [
        {**sizes, COORDINATE.data: c}
        for sizes in samples
        for k in [sizes[layout.k.data]]
        for c in (range(min(k, UNROLLED)) if every_one else sorted({0, 1, k // 3, k // 2, 2 * k // 3, k - 2, k - 1}))
    ]
    return [point for point in points if evaluate(layout.admitted & known, point)]


def covered(layout: Layout) -> Iterator[Violation]:
    declaration, k = layout.declaration, layout.k
    wanted = below(COORDINATE, k - k % layout.owners if declaration.allow_remainder else k)
    if declaration.must_cover:
        wanted = any_of(site.guard & eq(site.value, COORDINATE) for site in sites(layout.wanted))
    if mesh := mesh_of(layout):
        yield from missing(layout, mesh.everything, wanted)
    yield from missing(layout, layout.everything, wanted)


def _gap(layout: Layout, items: Seq, most: int) -> Violation:
    size = length(layout.run, items)
    return of_ranks(layout, [size - substitute(size, {RANK: OTHER}) > most], RANK, OTHER)


def equal_lengths(layout: Layout) -> Iterator[Violation]:
    violation = _gap(layout, layout.slots, 0)
    yield Violation(tuple(case & all_return(layout) for case in violation.cases), raises(layout), violation.data)


def _is_padding(value: Value) -> Term:
    if isinstance(value, Choice):
        return ite(value.condition, _is_padding(value.yes), _is_padding(value.no))
    return TRUE if value is None else FALSE


def unpadded(items: Seq) -> Seq:
    return tuple(
        One(node.guard & ~_is_padding(node.value), node.value)
        if isinstance(node, One)
        else Loop(node.index, node.count, unpadded(node.body))
        if isinstance(node, Loop)
        else node
        for node in items
    )


def balanced(layout: Layout) -> Iterator[Violation]:
    yield _gap(layout, unpadded(layout.slots), 1)


def non_empty(layout: Layout) -> Iterator[Violation]:
    try:
        yield of_ranks(layout, [length(layout.run, unpadded(layout.slots)) <= 0], RANK)
    except Unmodelled:
        found = [site for site in sites(layout.slots) if is_int(site.value)]
        violation = of_ranks(layout, [~any_of(guard for site in found for guard in some_guards(site))], RANK)
        yield replace(violation, spurious=violation.spurious | any_of(site.guard for site in found))


def round_trip(layout: Layout) -> Iterator[Violation]:
    """A sequence is 0, 1, ..., k - 1 if it is in bounds, rises strictly, and misses nothing."""
    items, failures = layout.gathered
    ranks = [index for site in sites(items) for index in site.indices]
    returns = all_return(layout, *dict.fromkeys(ranks))
    cases = [failure.condition for failure in failures] + _outside(layout, items)
    cases += [site.guard for site in sites(items) if site.value is None]
    is_sorted = len(items) == 1 and isinstance(items[0], Sorted)
    for a, b in twins(items):
        cases.append(a.guard & b.guard & (eq(a.value, b.value) if is_sorted else a.value >= b.value))
    for violation in missing(layout, items, below(COORDINATE, layout.k)):
        missed = var("missed")  # tells `spurious` which case it is asked about
        others = [case & returns & eq(missed, 0) for case in cases]
        spurious = ite(eq(missed, 0), raises(layout), violation.spurious)
        yield Violation((*others, *[case & eq(missed, 1) for case in violation.cases]), spurious)
