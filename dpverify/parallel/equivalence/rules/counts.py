"""Dividing by a count that may be 0, such as that of the tokens which a mask lets through."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from functools import partial

from dpverify.parallel.equivalence.rules import flattening, folds, functions, products, regions, shares
from dpverify.parallel.equivalence.rules.flattening import Side, unboxed
from dpverify.parallel.equivalence.rules.shares import parts_of
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import addresses, facts
from dpverify.parallel.equivalence.values.addresses import Refine, Sizes
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.terms import ONE, Node, Term, cone, constant, operands_of

_DEEPEST = 8  # operations between a flag and a total of what it lets through, or a count that it tests


def rule_out_zero(table: Table, flag: Term) -> None:
    """For a single flag that is 1 on all data that counts: tells each count under it if it cannot then be 0."""
    for node in cone([flag]):
        single, parts = Term(UNIT, node, 0, ()), parts_of(node)
        if node.is_scalar and parts and _excludes(table, (), flag, _is_zero(table, (), single), [node]):
            for each in (node, folds.fold(table, "sum", (), parts).node):  # `any` speaks of the sum too
                _note_nonzero(table, each)
        if node.is_scalar and node.op == "max":  # as `all` and `min` make
            for operand in node.operands:
                with contextlib.suppress(Refine):
                    _rule_out_empty_rows(table, flag, node, *unboxed((), operand))


def _is_zero(table: Table, sizes: Sizes, term: Term) -> Term:
    return functions.equal(table, sizes, term, constant(0, len(sizes)))


def _excludes(table: Table, sizes: Sizes, flag: Term, other: Term, edge: Collection[Node]) -> bool:
    return regions.are_equal(table, sizes, products.mul(table, sizes, flag, other), constant(0, len(sizes)), edge)


def _note_nonzero(table: Table, count: Node) -> None:
    if count.is_scalar and count.facts.low >= 0:
        table.evidence.rules.add("count of zero")
        count.facts = facts.tidy(count.facts._replace(low=max(count.facts.low, int(count.facts.whole)), nonzero=True))


def _rule_out_empty_rows(table: Table, flag: Term, greatest: Node, sizes: Sizes, element: Term) -> None:
    """No element is above the greatest. If the flag then says that no row's count is 0, later counts are told."""
    flag, top = (term._replace(strides=(0,) * len(sizes)) for term in (flag, Term(UNIT, greatest, 0, ())))
    for count in _counts_under(sizes, element, _DEEPEST):
        known = products.mul(
            table, sizes, flag, functions.negation(table, sizes, functions.less(table, sizes, top, element))
        )
        if _excludes(table, sizes, known, _is_zero(table, sizes, count), [greatest, count.node]):
            table.forget(count.node)  # as one of its elements, a rank's count would not be a single number
            table.watchers.append(partial(_note_row, table, sizes, operands_of(sizes, count)[0]))


def _counts_under(sizes: Sizes, term: Term, depth: int) -> Iterator[Term]:
    if depth and regions.is_elementwise(term.node):
        for operand in operands_of(sizes, term)[:2]:
            yield from _counts_under(sizes, operand, depth - 1)
    elif len(parts_of(term.node)) == 1:
        yield term.scaled(UNIT)


def _note_row(table: Table, sizes: Sizes, rows: Term, count: Node) -> None:
    """At each point of the box, `rows` takes in some element that is not 0. So does a count that takes in a row."""
    for part in parts_of(count) if count.is_scalar else ():
        if part.node is rows.node:
            with contextlib.suppress(Refine):
                axes, elements = unboxed(sizes, rows)
                if (place := addresses.embed((), [(part.offset, ())], axes, [elements[2:4]])) is None:
                    continue
                start = rows.offset + addresses.through(place[: len(sizes)], rows.strides, 0)[0]
                if shares.is_counted(table, *unboxed((), rows._replace(offset=start, strides=())), count):
                    _note_nonzero(table, count)


def are_equal_or_nan(table: Table, sizes: Sizes, ours: Term, theirs: Term) -> bool:
    """Whether they are equal wherever `theirs`, if it is a total over its count, is not 0 / 0.

    Where the count is not 0, one over it is finite, and may leave a sum as any scale does.
    """
    mean = _mean(table, sizes, theirs)
    if mean is None and not theirs.node.is_scalar:
        return False
    side = Side("sum", sizes, [ours], own_box=False)
    while own := [node for node in side.groups if _adds_terms(node)]:
        if not flattening.open_all(side, own):
            return False
    terms = [term for term in side.terms if not term.box]
    if mean:
        total, inverse, share = mean
        theirs, quotients = total.times(share.scale), [_quotient(sizes, term) for term in terms]
        terms = [
            found[0].times(share.scale) if found and found[1] is inverse else term
            for term, found in zip(terms, quotients, strict=True)
        ]
        terms = [shares.replaced(table, sizes, term, {inverse: share}) for term in terms]
    table.evidence.rules.add("count of zero")
    terms = [*(_without_counts(table, sizes, term) for term in terms), *(term for term in side.terms if term.box)]
    return flattening.are_equal(table, sizes, folds.fold(table, "sum", sizes, terms), theirs)


def _adds_terms(node: Node) -> bool:
    return node.rank is not None and node.op == "sum" and not any(term.box for term in node.operands)


def _mean(table: Table, sizes: Sizes, term: Term) -> tuple[Term, Node, Term] | None:
    """A total that is 0 where its count is; one over that count; and a scale that equals that elsewhere."""
    if (quotient := _quotient(sizes, term)) is None:
        return None
    total, inverse = quotient
    count = inverse.operands[0]
    if count.scale is not UNIT or count.node.op != "sum" or not _vanishes(table, sizes, total, count.node):
        return None
    share = functions.apply(table, (), "reciprocal", functions.apply(table, (), "one_for_zero", count))
    return (total, inverse, share) if share.node is ONE else None


def _without_counts(table: Table, sizes: Sizes, term: Term) -> Term:
    """Cancels a count by which a mean is weighted, if the term stays the same where that count is 0."""
    for count in shares.counts_in(term):
        new, singles = shares.unless_zero(table, sizes, term, count), shares.numbers_in(term)
        vanishing = [node for node in singles if _vanishes(table, (), Term(UNIT, node, 0, ()), count)]
        zeros = dict.fromkeys([count, *vanishing], constant(0, 0))
        at_zero = {shares.replaced(table, sizes, each, zeros) for each in (term, new)}
        if len(at_zero) == 1 and shares.is_simpler(new, term):
            term = new
    return term


def _quotient(sizes: Sizes, term: Term) -> tuple[Term, Node] | None:
    """The term as something times one over a single number."""
    factors = operands_of(sizes, term) if term.node.op == "mul" else [term.scaled(UNIT), constant(1, len(sizes))]
    for inverse, rest in (factors, factors[::-1]):
        if inverse.node.op == "reciprocal" and inverse.node.size == inverse.node.operands[0].node.size == 1:
            return rest.times(term.scale), inverse.node
    return None


def _vanishes(table: Table, sizes: Sizes, term: Term, count: Node, depth: int = _DEEPEST) -> bool:
    """Whether the term is 0 wherever the count is."""
    node = term.node
    if not depth or not node.facts.finite:
        return False
    singles = [Term(UNIT, factor, 0, ()) for factor, power in term.scale.factors if power > 0]
    if any(_vanishes(table, (), single, count, depth - 1) for single in singles):
        return True
    try:
        if shares.is_counted(table, sizes, term, count):
            return True
        operands = [unboxed(sizes, each) for each in operands_of(sizes, term)] if node.op in ("sum", "mul") else []
    except Refine:
        return False
    answers = (_vanishes(table, *operand, count, depth - 1) for operand in operands)
    return all(answers) if node.op == "sum" else any(answers)
