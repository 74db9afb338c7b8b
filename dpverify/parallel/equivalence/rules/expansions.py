"""Shows that a rank's weighted sum is a part of one of the reference's, by the normal forms of both.

This is for algorithms that rescale as they go, and leave out what a mask hides. Few of their steps match a step of the
reference's, and fingerprints do not see through exponentials and masks.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Hashable, Iterator, Sequence

from dpverify.parallel.equivalence.rules.expanding import MOST_CHUNKS, MOST_STEPS, Expansion, Indices
from dpverify.parallel.equivalence.rules.neighbourhoods import Neighbourhood, Neighbourhoods
from dpverify.parallel.equivalence.rules.outlines import Outlines
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import addresses, forms
from dpverify.parallel.equivalence.values.addresses import Address, Cut, Refine, Sizes, Split, row_major
from dpverify.parallel.equivalence.values.forms import NOTHING, Intractable
from dpverify.parallel.equivalence.values.masks import Finer
from dpverify.parallel.equivalence.values.scales import UNIT, scale
from dpverify.parallel.equivalence.values.terms import ONE, Node, Term, constant

_MOST_CELLS = 256  # parts of a box that are tried
_STEPS_A_PAIR = 1000  # of ranks. A ring meets each pair, but most programs have none, and then all the work is lost.
_REMEMBERED = 16  # neighbourhoods
_DEEPEST = 20_000  # Python's frames; each step round a ring adds some dozens


def as_reference(table: Table, sizes: Sizes, term: Term) -> Term | None:
    """Raises Refine if only some parts of the box are one of the reference's, or 0."""
    if term.node.rank is None or not term.node.is_weight:
        return None
    if (matchers := table.memo.get(_Matchers)) is None:
        matchers = table.memo[_Matchers] = _Matchers(table)
    found = matchers.match(sizes, term)
    if found:
        table.evidence.rules.add("expansion")
        table.restated.setdefault(found.node, []).append((sizes, found, term))
    return found


class _Matchers:
    """Works out each problem once, however many layers pose it."""

    def __init__(self, table: Table) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST))
        self._neighbourhoods = Neighbourhoods(table)
        self._budget = min(_STEPS_A_PAIR * max(table.owners, 2) ** 2, MOST_STEPS)
        self._matchers: dict[Neighbourhood, _Matcher] = {}  # the one that was last used comes last
        self._outlines: dict[Neighbourhood, Outlines] = {}
        self._numbers: dict[Hashable, int] = {}
        # A match comes with the goals of the neighbourhood in which it was found.
        self._answers: dict[Hashable, tuple[Term, Sequence[Node]] | Refine | None] = {}

    def match(self, sizes: Sizes, term: Term) -> Term | None:
        around = self._neighbourhoods.of(term.node)
        if around is None or not around.goals:
            return None
        if (outlines := self._outlines.get(around)) is None:
            outlines = self._outlines[around] = Outlines(around, self._numbers)
        key = outlines.whole, sizes, outlines.of_term(term)
        if key not in self._answers:
            try:
                found = self._matcher(around).match(sizes, term)
                self._answers[key] = found and (found, around.goals)
            except Refine as asked:
                self._answers[key] = type(asked)(asked.digit, asked.at)
        answer = self._answers[key]
        if isinstance(answer, Refine):
            raise type(answer)(answer.digit, answer.at)
        if answer is None:
            return None
        part, goals = answer
        return part if part.node is ONE else part._replace(node=around.goals[goals.index(part.node)])

    def _matcher(self, around: Neighbourhood) -> _Matcher:
        is_known = around in self._matchers
        self._matchers[around] = self._matchers.pop(around) if is_known else _Matcher(around, self._budget)
        if len(self._matchers) > _REMEMBERED:
            del self._matchers[next(iter(self._matchers))]
        return self._matchers[around]


class _Matcher:
    def __init__(self, around: Neighbourhood, budget: int) -> None:
        self._around, self._expansion, self._cells = around, Expansion(around, budget), 0
        self._read: dict[tuple[Indices, Term], tuple[Term, ...]] = {}
        # Of two that are equal, more is known of the newer, as where a total is kept from being 0.
        self._goals = [(node, *found) for node in reversed(around.goals) if (found := self._axes(node))]

    def match(self, sizes: Sizes, term: Term) -> Term | None:
        self._cells = 0
        return None if self._expansion.is_spent else self._match(sizes, term)

    def _match(self, sizes: Sizes, term: Term) -> Term | None:
        self._cells += 1
        indices = _indices(sizes)
        try:
            return self._whole(indices, term) if self._cells <= _MOST_CELLS else None
        except Finer as asked:
            digit, inner = indices.index(asked.index), asked.inner
        with contextlib.suppress(Refine):
            if not any(self._match(*part) for part in _parts(sizes, term, digit, inner)):
                return None
        raise Split(digit, inner) if inner else Cut(digit, 1)

    def _whole(self, indices: Indices, term: Term) -> Term | None:
        for guess in self._guesses(indices, term):
            with contextlib.suppress(Intractable):
                if self._expansion.forms(indices, [term]) == [NOTHING]:
                    return constant(0, len(indices))
                if factor := self._expansion.ratio(indices, term, guess):
                    return guess.scaled(scale(factor))
        return None

    def _leaves(self, indices: Indices, term: Term) -> tuple[Term, ...]:
        """What it reads of the leaves, at the first element of each sum."""
        term = Term(UNIT, term.node, term.offset, term.strides)
        if term.node in self._around.leaves:
            return (term,)
        if term.node.is_constant or (term.node.rank is None and term.node not in self._around.inside):
            return ()
        if (found := self._read.get((indices, term))) is None:
            below = [leaf for each in Expansion.operands(indices, term) for leaf in self._leaves(indices, each)]
            found = self._read[indices, term] = tuple({(leaf.node, leaf.strides): leaf for leaf in below}.values())
        return found

    def _axes(self, node: Node) -> tuple[Sizes, Sequence[Term]] | None:
        """A goal's axes, split as far as its leaves need, and what it reads of those."""
        axes = node.sizes
        while True:
            try:
                return axes, self._leaves(_indices(axes), Term(UNIT, node, 0, row_major(axes)))
            except Finer as asked:
                if not asked.inner:
                    return None
                axes = addresses.split_sizes(axes, _indices(axes).index(asked.index), asked.inner)

    def _guesses(self, indices: Indices, term: Term) -> Iterator[Term]:
        """The part of each goal that reads the leaves where the term does."""
        sizes, ours = tuple([index.size for index in indices]), self._leaves(indices, term)
        for node, axes, theirs in self._goals:
            try:
                maps = tuple(_coordinate(sizes, ours, axis, length, theirs) for axis, length in enumerate(axes))
            except Refine as asked:
                raise Finer(indices[asked.digit], asked.at if isinstance(asked, Split) else None) from None
            guess = Term(UNIT, node, *addresses.through(maps, row_major(axes), len(sizes)))
            if [*map(bool, guess.strides)] == [*map(bool, term.strides)]:
                yield guess


def _coordinate(sizes: Sizes, ours: Sequence[Term], axis: int, length: int, theirs: Sequence[Term]) -> Address:
    """Along an axis of a goal. It is always below the length."""
    found = [(0, (0,) * len(sizes))]
    for their in sorted(theirs, key=lambda each: -each.node.number):
        for our in ours:
            if our.node is their.node and their.strides[axis] and our.offset >= their.offset:
                steps = addresses.divide(sizes, our.offset - their.offset, our.strides, their.strides[axis])[0]
                found.insert(-1, addresses.divide(sizes, *steps, length)[1])
                if any(found[-2][1]):
                    return found[-2]
    return found[0]


def _indices(sizes: Sizes) -> Indices:
    indices: Indices = ()
    for size in sizes:
        indices += (forms.fresh(size, indices),)
    return indices


def _parts(sizes: Sizes, term: Term, digit: int, inner: int | None) -> Iterator[tuple[Sizes, Term]]:
    if inner:
        strides = addresses.split_strides(term.strides, digit, inner)
        yield addresses.split_sizes(sizes, digit, inner), term._replace(strides=strides)
    elif sizes[digit] <= MOST_CHUNKS:
        rest, strides = ((*each[:digit], *each[digit + 1 :]) for each in (sizes, term.strides))
        for value in range(sizes[digit]):
            yield rest, term._replace(offset=term.offset + value * term.strides[digit], strides=strides)
