"""Merges the values of two paths into one."""

from __future__ import annotations

from dataclasses import replace

from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import FALSE, TRUE, ZERO, Sort, Term, ite, polynomial
from dpverify.layouts.interpreter.reals import Real, emptied
from dpverify.layouts.interpreter.values import (
    Array,
    Choice,
    Hidden,
    Loop,
    NumpyScalar,
    One,
    RangeValue,
    Seq,
    Sorted,
    Tuple,
    Value,
    as_real,
    is_int,
    put,
    variables,
)


def choose(condition: Term, yes: Term, no: Term) -> Term:
    """ite, with what both sides share moved out, so that `total + 1 if c else total` is a sum."""
    if yes.sort is not Sort.INT:
        return ite(condition, yes, no)
    for empty, other in ((condition, no), (~condition, yes)):
        if (zeros := emptied(empty)) and substitute(yes - no, zeros) is ZERO:
            return other
    shared = polynomial({monomial: c for monomial, c in yes.poly.items() if no.poly.get(monomial) == c})
    return shared + ite(condition, yes - shared, no - shared)


def merge(condition: Term, yes: Value, no: Value) -> Value:
    """`yes if condition else no`"""
    if condition is TRUE or (type(yes) is type(no) and yes == no):
        return yes
    if condition is FALSE:
        return no
    match yes, no:
        case Term(), Term() if yes.sort is no.sort:
            return choose(condition, yes, no)
        case NumpyScalar(a), NumpyScalar(b) if a.sort is b.sort:
            return NumpyScalar(choose(condition, a, b))
        case tuple(), tuple():
            return _merge_items(condition, yes, no)
        case Tuple(), Tuple() if yes.kind is no.kind:
            return replace(yes, items=_merge_items(condition, yes.items, no.items))
        case Array(), Array() if yes.sizes and no.sizes and _frame(yes) == _frame(no):
            sizes, strides = (
                tuple(choose(condition, *pair) for pair in zip(a, b, strict=True))
                for a, b in ((yes.sizes, no.sizes), (yes.strides, no.strides))
            )
            offset = choose(condition, yes.offset, no.offset)
            return replace(yes, offset=offset, sizes=sizes, strides=strides, whole=yes.whole and no.whole)
        case Array(), Array() if empty := _as_empty_view(no, yes):
            return merge(condition, yes, empty)
        case Array(), Array() if empty := _as_empty_view(yes, no):
            return merge(condition, empty, no)
        case RangeValue(), RangeValue():
            return RangeValue(*[choose(condition, a, vars(no)[name]) for name, a in vars(yes).items()])
        case (Real(), _) | (_, Real()) if all(isinstance(side, Real) or is_int(side) for side in (yes, no)):
            return as_real(yes).where(condition, as_real(no))
    return Choice(condition, yes, no)


def _frame(array: Array) -> tuple[int, Array]:
    """What two views of one storage have in common."""
    return array.ndim, replace(array, offset=ZERO, sizes=None, strides=(), whole=False)


def _as_empty_view(empty: Array, view: Array) -> Array | None:
    """An array with no elements may as well lie in another's storage, since nothing can be read or written there."""
    if not (empty.sizes and ZERO in empty.sizes and view.sizes and not view.whole and view.order <= empty.order):
        return None
    moved = replace(empty, storage=view.storage, offset=ZERO, whole=False, order=view.order)
    return moved if _frame(moved) == _frame(view) else None


def _merge_items(condition: Term, yes: Seq, no: Seq) -> Seq:
    shared = 0
    while shared < min(len(yes), len(no)) and yes[shared] == no[shared]:
        shared += 1
    head, yes, no = yes[:shared], yes[shared:], no[shared:]
    if len(yes) == len(no):
        nodes = [_merge_node(condition, a, b) for a, b in zip(yes, no, strict=True)]
        if all(nodes):
            return head + tuple(node for node in nodes if node)
    return head + guarded(condition, yes) + guarded(~condition, no)


def _merge_node(condition: Term, yes: Value, no: Value) -> One | Loop | None:
    match yes, no:
        case One(), One():
            return One(ite(condition, yes.guard, no.guard), merge(condition, yes.value, no.value))
        case Loop(body=(One(),)), Loop(body=(One(),)) if yes.index is no.index or yes.index not in variables(no):
            body = _merge_items(condition, yes.body, put(no.body, {no.index: yes.index}))
            return Loop(yes.index, choose(condition, yes.count, no.count), body)
    return None


def guarded(condition: Term, items: Seq) -> Seq:
    """The items where the condition holds, and none elsewhere."""
    if condition is TRUE or condition is FALSE:
        return items if condition is TRUE else ()

    def guard(node: One | Loop | Hidden | Sorted) -> One | Loop | Hidden | Sorted:
        match node:
            case One():
                return One(condition & node.guard, node.value)
            case Loop():
                return Loop(node.index, ite(condition, node.count, ZERO), node.body)
            case Sorted():
                return Sorted(guarded(condition, node.body))
        return Hidden(object(), None if node.length is None else ite(condition, node.length, ZERO), node.last)

    return tuple(map(guard, items))
