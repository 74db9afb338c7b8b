"""Sets. A set's cell holds whatever was added, repeats included, in an order that no program may see."""

from __future__ import annotations

import ast
from collections.abc import Callable

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term, any_of, eq
from dpverify.layouts.interpreter.containers import contains, kept
from dpverify.layouts.interpreter.equality import check_key, equal
from dpverify.layouts.interpreter.iteration import collect, is_set, items_of, search
from dpverify.layouts.interpreter.loops import each
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import sites, twins
from dpverify.layouts.interpreter.values import One, Ref, Seq, Value, describe, is_int, listed


def added(run: Run, value: Value) -> Seq:
    """What a set holds, or what anything else yields, each fit to be in a set."""
    if is_set(value):
        held: Seq = run.force(run.read(value))
        return held
    return collect(run, items_of(run, value), lambda item: check_key(run, item))


def members(run: Run, value: Ref) -> Seq:
    """Each element once. Whoever uses them must not depend on their order."""
    items = added(run, value)
    if all(isinstance(node, One) for node in items):
        out = run.new(list, ())

        def visit(item: Value) -> None:
            if not run.decide(contains(run, out, run.force(item))):
                run.extend(out, listed(item))

        each(run, items, visit)
        distinct: Seq = run.force(run.read(out))
        return distinct
    if not all(is_int(site.value) for site in sites(items)):
        raise Unmodelled("a set of any number of things that are not ints is not modelled")
    repeated = any_of(a.guard & b.guard & eq(a.value, b.value) for a, b in twins(items))
    run.insist(~repeated, "counting or listing a set to which one element may have been added twice")
    return items


def unordered(run: Run, value: Value, otherwise: Callable[[], Seq]) -> Seq:
    """The elements for a function whose result does not depend on the order of distinct ints, or of strings."""
    if not is_set(value):
        return otherwise()
    items = members(run, value)
    if not all(is_int(site.value) or isinstance(site.value, str) for site in sites(items)):
        raise Unmodelled("going through a set of anything but ints or strings is not modelled")
    return items


def without(run: Run, items: Seq, unwanted: Value) -> Seq:
    return kept(run, items, lambda item: ~equal(run, item, unwanted))


def operate(run: Run, op: type[ast.operator], a: Ref, b: Ref) -> Seq:
    """The elements of a | b or a - b. Those of a & b may come from either side, which matters unless all are alike."""
    if op is ast.BitOr:
        return added(run, a) + added(run, b)
    if op is ast.Sub:
        return kept(run, added(run, a), lambda item: ~contains(run, b, item))
    if op is ast.BitAnd:
        for side in (a, b):
            if not all(is_int(site.value) or isinstance(site.value, str) for site in sites(added(run, side))):
                raise Unmodelled("& of sets of anything but ints or strings is not modelled")
        return kept(run, added(run, a), lambda item: contains(run, b, item))
    raise Unmodelled(f"{op.__name__} of {describe(a)} and {describe(b)} is not modelled")


def compare(run: Run, op: type[ast.cmpop], a: Ref, b: Ref) -> Term:
    def within(small: Ref, large: Ref) -> Term:
        return ~search(run, added(run, small), lambda item: ~contains(run, large, item))[0]

    if op in (ast.Gt, ast.GtE):
        a, b = b, a
    if op in (ast.LtE, ast.GtE):
        return within(a, b)
    if op in (ast.Lt, ast.Gt):
        return within(a, b) & ~within(b, a)
    same = within(a, b) & within(b, a)
    return same if op is ast.Eq else ~same
