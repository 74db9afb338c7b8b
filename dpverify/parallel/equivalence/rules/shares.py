"""Single numbers that are made of a count, such as a rank's share of the tokens, where that count is not 0."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from dpverify.parallel.equivalence.rules import folds, functions, products
from dpverify.parallel.equivalence.rules.flattening import unboxed
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import facts
from dpverify.parallel.equivalence.values.addresses import Sizes
from dpverify.parallel.equivalence.values.scales import UNIT, scale
from dpverify.parallel.equivalence.values.terms import Node, Term, facts_of, inputs_of, nodes_of, settled

_MOST_NODES, _MOST_POWER = 32, 4  # that are looked into, and of a factor that is replaced
_OF_TWO = {"mul": products.mul, "gate": products.gate, "less": functions.less, "equal": functions.equal}


def parts_of(count: Node) -> Sequence[Term]:
    """Its operands, if it is 0 exactly where all of them are."""
    operands = count.operands if count.op in ("sum", "max") and count.facts.finite else ()
    fits = all(facts_of(count.sizes, part).low >= 0 and not part.scale.factors for part in operands)
    return operands if fits else ()


def numbers_in(term: Term) -> list[Node]:
    """The single numbers that it is made of, down to totals and counts, the nearest first."""
    found = [node for node in nodes_of(term) if node.is_scalar and not node.is_constant]
    for node in found:
        if len(found) < _MOST_NODES and _is_formula(node):
            found += {
                each: None for each in inputs_of(node) if each.is_scalar and not each.is_constant and each not in found
            }
    return found


def counts_in(term: Term) -> list[Node]:
    """Those that may be 0."""
    return [node for node in numbers_in(term) if node.op == "sum" and not node.facts.nonzero and parts_of(node)]


def _is_formula(node: Node) -> bool:
    """A sum of counts is none, since the other side may have summed it in one go."""
    if node.op == "sum" and node.facts.whole and not node.facts.is_flag:
        return False
    is_known = node.op in ("sum", "max") or node.op in _OF_TWO or node.op in facts.FUNCTIONS
    return is_known and not any(operand.box for operand in node.operands)


def replaced(table: Table, sizes: Sizes, term: Term, values: Mapping[Node, Term]) -> Term:
    """The term where these single numbers have these values. Some of their uses may be left as they are."""
    new = dict(values)
    for node in sorted(numbers_in(term), key=lambda node: node.number):
        if node not in new and _is_formula(node) and not new.keys().isdisjoint(inputs_of(node)):
            operands = [_with(table, (), operand, new) for operand in node.operands]
            if node.op in ("sum", "max"):
                new[node] = folds.fold(table, node.op, (), operands)
            elif node.op in _OF_TWO:
                new[node] = _OF_TWO[node.op](table, (), *operands)
            else:
                new[node] = functions.apply(table, (), node.op, operands[0])
    return _with(table, sizes, term, new)


def _with(table: Table, sizes: Sizes, term: Term, values: Mapping[Node, Term]) -> Term:
    def spread(single: Term) -> Term:
        return single._replace(strides=(0,) * len(sizes))

    changed = [(node, power) for node, power in term.scale.factors if node in values and abs(power) <= _MOST_POWER]
    kept = scale(term.scale.rational, tuple([factor for factor in term.scale.factors if factor not in changed]))
    result = spread(values[term.node]).times(kept) if term.node in values else settled(kept, *term[1:4])
    for node, power in changed:
        factor = values[node] if power > 0 else functions.apply(table, (), "reciprocal", values[node])
        for _ in range(abs(power)):
            result = products.mul(table, sizes, result, spread(factor))
    return result


def unless_zero(table: Table, sizes: Sizes, term: Term, count: Node) -> Term:
    """A term that is equal wherever the count is not 0, in which 1 stands in for a count of 0."""
    stand_in = functions.apply(table, (), "one_for_zero", Term(UNIT, count, 0, ()))
    return replaced(table, sizes, term, {stand_in.node: stand_in.scaled(UNIT), count: stand_in})


def is_simpler(new: Term, old: Term) -> bool:
    """Anything else is left as it is, or a product would depend on the order of its factors."""
    return (not new.node.facts.finite, len(numbers_in(new))) < (not old.node.facts.finite, len(numbers_in(old)))


def where_counted(table: Table, sizes: Sizes, flag: Term, value: Term) -> Term:
    """A term that equals the value wherever the flag is 1, since no count which takes in that flag is 0 there."""
    for count in counts_in(value) if not flag.scale.factors else ():
        if is_counted(table, sizes, flag, count) and is_simpler(new := unless_zero(table, sizes, value, count), value):
            table.evidence.rules.add("share of a count")
            value = new
    return value


def is_counted(table: Table, sizes: Sizes, term: Term, count: Node) -> bool:
    """Whether each element that it reads is one of the count's parts."""
    parts = (unboxed((), part) for part in parts_of(count) if part.node is term.node)
    return any(table.embed(sizes, [term[2:4]], axes, [part[2:4]]) is not None for axes, part in parts)


def product(table: Table, sizes: Sizes, a: Term, b: Term) -> tuple[Term, Term]:
    """Two factors with the same product. A mask lets a finite number through as a gate does."""
    for flag, value in ((a, b), (b, a)):
        is_mask = flag.scale is UNIT and flag.node.facts.is_flag and not flag.node.is_scalar
        if is_mask and value.scale.factors and value.node.facts.finite:
            return flag, where_counted(table, sizes, flag, value)
    return a, b
