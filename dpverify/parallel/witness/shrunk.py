"""Confirms a difference at sizes that are too large to run, by running the records on inputs of constant blocks.

Such inputs are real ones. Only long constants, such as positions, masks and windows, must be made coarser to keep the
blocks, so a difference counts only if both sides have the same ones and read them in whole blocks.
"""

from __future__ import annotations

import contextlib
import math
import operator
import time
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.equivalence.replay import Proof
from dpverify.parallel.equivalence.results import Unmatched
from dpverify.parallel.equivalence.values import blocks
from dpverify.parallel.equivalence.values.addresses import Sizes, row_major
from dpverify.parallel.equivalence.values.blocks import Block
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.terms import ENDLESS, IOTA, Node, Term, cone, constant, inputs_of
from dpverify.parallel.witness import collisions, singled
from dpverify.parallel.witness.evaluation import Evaluation, array_of, numbers
from dpverify.parallel.witness.points import Point

_SCALES = (1.0, 8.0, 1 / 8, 1 / 512)  # of the inputs that are tried; the last suits weights that are no module's
_NUDGE = 1e-11  # each is run again, changed by so much, to tell a difference from rounding
_BLUR = 1e-13  # and in that run, so is all that goes into a sum
_CLEAR, _STEADY = 1e-6, 1e-3  # a difference relative to the values, and its change relative to itself
_TINY = 1e-12  # a smaller difference is shown only if there is no other
_NOTHING = 1e-150  # and one below this may come of an exponential that vanished
_FEWEST_RUNS, _MOST_RUNS, _MOST_BLOCKS, _MOST_WHOLE = 8, 24, 2**12, 16

# How an input is cut. With "odd", a dimension of odd length, such as that of tokens with one more label, has several
# blocks too. With "stripes", all blocks are alike and each is cut again, which tells small groups of channels apart.
# With "empty", the first half of each mask is 0, and that of the labels is ignored, so a rank has nothing to count.
Pattern: TypeAlias = Literal["blocks", "odd", "stripes", "empty"]


class Gap(NamedTuple):
    position: int  # in the rank's tensor, in row-major order
    found: float
    expected: float
    exact: bool = False  # it was computed alone, with no tensor shrunk


def confirm(proof: Proof, results: Sequence[Unmatched], groups: Sequence[int]) -> tuple[Unmatched, Gap] | None:
    """The first of the results that a run shows to be wrong.

    `groups` are the sizes of the process groups, at whose multiples tensors are likely to be cut.
    """
    runs = _FEWEST_RUNS
    for size in groups:
        runs = math.lcm(runs, size) if math.lcm(runs, size) <= _MOST_RUNS else runs
    cones = [set(cone([result.ours, result.theirs])) for result in results]
    near = [each for each, nodes in zip(results, cones, strict=True) if len(nodes - cones[0]) <= len(cones[0]) / 8]
    tries: list[tuple[Sequence[Unmatched], Pattern]] = [(near, "blocks")] if len(near) < len(results) else []
    has_masks = any(node.op == "input" and node.facts.is_flag for node in proof.table.nodes)
    special = singled.tested_for(proof.table.nodes)
    counts = has_masks or special
    tries += [(results, each) for each in get_args(Pattern) if counts or each != "empty"]
    sides = {node.data.length for nodes in cones for node in nodes if node.op == "windows"}
    for level, (tried, pattern) in product([sides, ()] if sides else [()], tries):
        with contextlib.suppress(Unmodelled):
            if found := _run(proof, tried, _Inputs(runs, special, pattern, level)):
                return found
    with contextlib.suppress(Unmodelled):
        edges = singled.at_edges(proof.table.nodes)
        if edges and (found := _run(proof, results, _Inputs(runs, edges, "blocks", sides))):
            return found
    with contextlib.suppress(Unmodelled):
        return _at_points(proof, results[0])
    return None


def _at_points(proof: Proof, result: Unmatched) -> tuple[Unmatched, Gap] | None:
    """Tries an element near the start of the box, the first, and the last."""
    own = set(cone([result.ours])) ^ set(cone([result.theirs]))
    rounded = any(node.op == "table" and not node.facts.whole for node in own)  # the other side may have it exactly
    if rounded or proof.conditions.assumed or not proof.table.is_strict:
        return None
    for point in dict.fromkeys(tuple(min(at, size - 1) for size in result.sizes) for at in (1, 0, ENDLESS)):
        ours, theirs, place = (
            term._replace(offset=term.offset + sum(map(operator.mul, point, term.strides)))
            for term in (result.ours, result.theirs, result.positions)
        )
        if time.monotonic() > proof.deadline:
            break
        element = Point([ours, theirs])
        a, b = element.values(0)
        if abs(a - b) > max(_CLEAR * (abs(a) + abs(b)), _NOTHING):
            again = operator.sub(*element.values(_NUDGE))
            if abs(a - b - again) < _STEADY * abs(a - b):
                return result, Gap(place.offset, a, b, exact=True)
    return None


def _run(proof: Proof, results: Sequence[Unmatched], inputs: _Inputs) -> tuple[Unmatched, Gap] | None:
    def pause() -> None:
        if time.monotonic() > proof.deadline:
            raise Unmodelled("the time ran out")

    assumed, evaluation = proof.conditions.assumed, Evaluation(inputs.numbers, inputs.runs, inputs.blurred)
    terms = [term for result in results for term in (result.ours, result.theirs)]
    evaluation.compute([*terms, *(piece.term for piece in assumed)], pause)
    if evaluation.divides_by_zero and not proof.table.is_strict:
        return None  # nothing has shown that the zero is not -0.0
    flags = [each.term.node.data for piece in assumed for each in blocks.pieces(evaluation.block(*piece[1:]))]
    for result in results if all(bool((each == 1).all()) for each in flags) else ():
        ours, theirs = (evaluation.block(result.sizes, term) for term in (result.ours, result.theirs))
        by_zero = evaluation.divides_by_zero and all(node.op != "junk" for node in cone([result.ours]))
        gap = None if _differs_in_blends(result, evaluation.blended) else _widest(result, ours, theirs, by_zero)
        if gap and _is_fair(result, evaluation.sampled | inputs.sampled, inputs.runs) and _can_be_drawn(proof, result):
            return result, gap
    return None


class _Inputs:
    def __init__(
        self, runs: int, special: Mapping[Node, Sequence[int]], pattern: Pattern, level: Collection[int]
    ) -> None:
        """With `level`, the lengths along which windows slide, each image holds one number for each channel."""
        self._special, self._pattern, self._level = special, pattern, level
        self.runs, self._generator = runs, torch.Generator().manual_seed(0)
        self._noise = torch.Generator().manual_seed(1)
        self.sampled: set[Node] = set()

    def numbers(self, node: Node) -> Block:
        if node.op == "table":
            return self._table(node)
        if node.op == "windows":
            return self._windows(node)
        if node.op == "priorities":
            return numbers((node.size,), torch.arange(node.size, 0, -1)[None])
        if node.op == "junk" and node.data[0] == "unwritten":
            return numbers(node.sizes, self._drawn(node.facts, (1,), 1.0))
        if (
            node.op == "junk" and node.data[0] == "undefined" and node.facts.is_flag
        ):  # that torch leaves open; if it matters, nothing is shown
            return numbers(node.sizes, torch.full((1, 1), math.nan))
        if node.op not in ("input", "draw"):
            raise Unmodelled("a result rests on numbers that no run can choose")
        shape: Sizes = node.data[1]
        sliding = [dim > 1 if len(shape) > 3 else dim > 0 and size in self._level for dim, size in enumerate(shape)]
        level = sliding if self._level else [False] * len(shape)
        counts = [1 if level[dim] else math.gcd(size, self.runs) for dim, size in enumerate(shape)]
        while math.prod(counts) > (_MOST_WHOLE if node.facts.whole and not node.facts.is_flag else _MOST_BLOCKS):
            longest = max(reversed(range(len(counts))), key=counts.__getitem__)
            counts[longest] = math.gcd(counts[longest], counts[longest] // 2)
        lengths = [size // count for size, count in zip(shape, counts, strict=True)]
        repeats = [1] * len(shape)
        for dim, size in enumerate(shape):
            if self._pattern == "odd" and counts[dim] == 1 and size > 1 and size % 2 and not level[dim]:
                counts[dim], lengths[dim] = 3, size // 2  # two halves, and the start of a third block
            if self._pattern == "stripes" and (inner := math.gcd(lengths[dim], counts[dim])) > 1:
                repeats[dim], counts[dim], lengths[dim] = counts[dim], inner, lengths[dim] // inner
        # A parameter's rows are scaled so that a product with it keeps the size of its input.
        spread = math.sqrt(counts[-1]) / shape[-1] if len(shape) > 1 and "." in node.data[0] else 1.0
        values = self._drawn(node.facts, tuple(n for count in counts for n in (1, count, 1)), spread)
        for at, value in enumerate(self._special.get(node, ())[: values.numel() // 2]):
            values.view(-1)[at] = value  # only early on, so that some ranks have more of them than others
        if self._pattern == "empty" and (empty := [0] if node.facts.is_flag else self._special.get(node)):
            values.view(-1)[: values.numel() // 2] = empty[0]
        digits = list(zip(repeats, counts, lengths, strict=True))
        block = numbers(tuple(n for each in digits for n in each), values)
        return blocks.read(block, shape, 0, row_major(tuple(map(math.prod, digits))))

    def blurred(self, summands: Any) -> Any:
        """A sum that cancels leaves only rounding, which other inputs may leave as it is. This does not."""
        blurred = summands.expand(2 * len(_SCALES), *summands.shape[1:]).to(torch.float64, copy=True)
        noise = torch.randn(blurred[1::2].shape, generator=self._noise, dtype=torch.float32)  # float64 is far slower
        blurred[1::2].mul_(noise.double().mul_(_BLUR).add_(1))
        return blurred

    def _drawn(self, known: Facts, shape: Sizes, spread: float) -> Any:
        low, high = float(known.low), float(known.high)
        if known.whole:
            first = int(max(low, min(0, high - 8)) if high > 0 else max(low, high - 8))
            last = int(min(high, first + 2**20 if math.isfinite(high) else first + 8))
            return torch.randint(first, last + 1, (1, *shape), generator=self._generator)
        values = torch.randn(shape, generator=self._generator, dtype=torch.float64) * spread
        nudged = values * (1 + _NUDGE * torch.randn(shape, generator=self._generator, dtype=torch.float64))
        values = torch.stack([each * factor for factor in _SCALES for each in (values, nudged)])
        if math.isfinite(low) and math.isfinite(high):
            return low + (high - low) * (0.5 + 0.49 * values.tanh())
        return low + values.abs() if math.isfinite(low) else high - values.abs() if math.isfinite(high) else values

    def _table(self, node: Node) -> Block:
        dtype, data = node.data
        values = torch.frombuffer(bytearray(data), dtype=dtype).double()
        count = node.size if node.size <= _MOST_WHOLE else math.gcd(node.size, self.runs)
        if count < node.size:
            self.sampled.add(node)
        return numbers((count, node.size // count), values.reshape(1, count, -1)[..., :1])

    def _windows(self, node: Node) -> Block:
        """Each tap of a block of windows reads the mean of the positions that lie under that block."""
        number, taps, length = node.data[:3]
        rows, columns = math.gcd(number, self.runs), math.gcd(length, self.runs)
        under = torch.eye(rows * columns, dtype=torch.float64).view(rows, columns, columns, rows).sum((1, 3))
        self.sampled.add(node)
        shares = (under / length).view(1, rows, 1, columns, 1)
        return numbers((rows, number // rows * taps, columns, length // columns), shares)


def _is_fair(unmatched: Unmatched, sampled: set[Node], runs: int) -> bool:
    """Whether making constants coarser, and choosing what is drawn, changed both sides in the same way."""
    ours, theirs = (set(cone([term])) for term in (unmatched.ours, unmatched.theirs))
    if sampled.isdisjoint(ours - theirs) and any(node.op == "junk" and node.data[0] == "unwritten" for node in ours):
        theirs &= ours  # unwritten memory stands where the reference has its constants
    drawn = [
        {node.data[1] for node in side - other if node.op == "draw"} for side, other in ((ours, theirs), (theirs, ours))
    ]
    if sampled & (ours ^ theirs) or IOTA in sampled or (all(drawn) and drawn[0] != drawn[1]):
        return False
    coarse: set[Node] = set()  # constants that were made from those
    varying: set[Node] = set()
    for node in sorted(ours | theirs, key=lambda node: node.number):
        given = inputs_of(node)
        if node.op in ("input", "draw", "junk") or not varying.isdisjoint(given):
            varying.add(node)
        elif node in sampled or not coarse.isdisjoint(given):
            coarse.add(node)
    if coarse and not collisions.used_alike(ours, theirs, coarse):
        return False
    readers = [term for node in ours - theirs for term in node.operands] + [unmatched.ours]
    return coarse <= ours & theirs and all(_starts_a_block(term, runs) for term in readers if term.node in coarse)


def _differs_in_blends(unmatched: Unmatched, blended: set[Node]) -> bool:
    """A side with a convolution or a pooling of its own may rely on what true taps do, and move a ReLU past them."""

    def layers(nodes: set[Node]) -> set[str]:
        return {node.operation.partition(".")[0].removesuffix("_backward") for node in nodes}

    if not blended:
        return False
    ours, theirs = (set(cone([term])) for term in (unmatched.ours, unmatched.theirs))
    return not layers(blended & (ours | theirs)).isdisjoint(layers(ours ^ theirs))


def _can_be_drawn(proof: Proof, unmatched: Unmatched) -> bool:
    """Whether the numbers that were chosen for random ones may come up. Two calls from one seed may give the same."""
    draws = proof.sources.draws
    ours, theirs = (draws.keys() & set(cone([term])) for term in (unmatched.ours, unmatched.theirs))
    related = {draws[node].seed for node in ours - theirs} & {draws[node].seed for node in theirs - ours}
    return not related and all(draws[node].free for node in ours | theirs)


def _starts_a_block(term: Term, runs: int) -> bool:
    operands = [each for each in term.node.operands if each.node.size > 1]
    if operands and all(each.node.size == term.node.size and each[2:] == (0, (1,), ()) for each in operands):
        return all(_starts_a_block(term._replace(node=each.node), runs) for each in operands)  # it has their blocks
    places = zip(term.node.sizes, row_major(term.node.sizes), strict=True)
    return all(term.offset // stride % size % (size // math.gcd(size, runs)) == 0 for size, stride in places)


def _widest(unmatched: Unmatched, ours: Block, theirs: Block, by_zero: bool) -> Gap | None:
    """With `by_zero`, a NaN or an infinity counts, if it comes at every scale of the inputs and so of no overflow."""
    gaps: list[tuple[float, Gap]] = []

    def leaf(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
        a, b = torch.broadcast_tensors(*(array_of(sizes, term) for term in terms[:2]))
        a, b = (each.expand(2 * len(_SCALES), *each.shape[1:]) for each in (a, b))
        gap, again = (a - b)[::2], (a - b)[1::2]
        relative = gap.abs() / (a[::2].abs() + b[::2].abs())
        steady = (relative > _CLEAR) & (gap.abs() > _NOTHING) & ((gap - again).abs() < _STEADY * gap.abs())
        if by_zero:
            steady[0] |= (b.isfinite() & ~a.isfinite()).all(0)
            gap, relative = gap.nan_to_num(1, 1, 1), relative.nan_to_num(1)
        for trial, (wrong, widths) in enumerate(zip(steady, gap.abs(), strict=True)):
            if wrong.any():
                at = tuple(map(int, torch.unravel_index(torch.where(wrong, widths, 0).argmax(), wrong.shape)))
                position = terms[2].offset + sum(n * stride for n, stride in zip(at, terms[2].strides, strict=True))
                found = Gap(position, a[2 * trial][at].item(), b[2 * trial][at].item())
                rank = trial + len(_SCALES) * (abs(found.found - found.expected) < _TINY)
                gaps.append((relative[trial][at].item() - rank, found))
        return constant(0, kept)

    sizes = unmatched.sizes
    places = blocks.piece(sizes, unmatched.positions)
    blocks.over(sizes, len(sizes), [(block, 0, row_major(sizes)) for block in (ours, theirs, places)], leaf)
    return max(gaps)[1] if gaps else None
