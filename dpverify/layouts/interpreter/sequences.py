"""Lengths, elements and slices of symbolic sequences, with Python's rules."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

from dpverify.base.errors import Unmodelled
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, Term, any_of, below, constant, eq, ite, lift, minimum, var
from dpverify.layouts.interpreter.guesses import closed_sum, intervals, leaves, residue, whole_part
from dpverify.layouts.interpreter.merging import merge
from dpverify.layouts.interpreter.numbers import integer
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.values import (
    Choice,
    Compound,
    Hidden,
    Loop,
    NumpyScalar,
    One,
    RangeValue,
    Seq,
    Sorted,
    Unknown,
    Value,
    is_int,
    listed,
    parts,
    put,
    variables,
)

_FEW = 8
UNROLLED = 64  # a sequence of known length up to this is spelled out
STILL_BUILDING = "reading a list that the same loop is still building"


@dataclass(frozen=True)
class Site(Compound):
    """The elements `value`, one for each setting of the indices (outermost first) at which `guard` holds."""

    indices: tuple[Term, ...]
    counts: tuple[Term, ...]
    guard: Term  # the indices' ranges included
    value: Value
    position: tuple[Term, ...]  # the sequence's order is the lexicographic order of these


def sites(items: Seq, outer: Site | None = None) -> Iterator[Site]:
    """Where the elements come from. Inside a Sorted, positions give the order before sorting."""
    outer = outer or Site((), (), TRUE, None, ())
    for number, node in enumerate(items):
        position = (*outer.position, lift(number))
        if isinstance(node, One):
            for when, value in _alternatives(node.value):
                if (guard := outer.guard & node.guard & when) is not FALSE:
                    yield Site(outer.indices, outer.counts, guard, value, position)
        elif isinstance(node, Loop):
            if node.index in outer.indices:
                node = renamed(node, var(f"{node.index.data}.{len(outer.indices)}"))
            guard = outer.guard & below(node.index, node.count)
            yield from sites(
                node.body,
                Site((*outer.indices, node.index), (*outer.counts, node.count), guard, None, (*position, node.index)),
            )
        elif isinstance(node, Sorted):
            yield from sites(node.body, replace(outer, position=position))
        else:
            raise Unmodelled(f"{STILL_BUILDING} is not modelled")


def renamed(loop: Loop, index: Term) -> Loop:
    return Loop(index, loop.count, put(loop.body, {loop.index: index}))


def _alternatives(value: Value) -> list[tuple[Term, Value]]:
    """The value without choices. Its integers are merged into one."""
    if not isinstance(value, Choice):
        return [(TRUE, value.term if isinstance(value, NumpyScalar) and is_int(value.term) else value)]
    found: list[tuple[Term, Value]] = []
    for side, branch in ((value.condition, value.yes), (~value.condition, value.no)):
        for when, leaf in _alternatives(branch):
            if is_int(leaf) and found and is_int(found[0][1]):
                found[0] = (found[0][0] | side & when, merge(value.condition, found[0][1], leaf))
            else:
                found.insert(0 if is_int(leaf) else len(found), (side & when, leaf))
    return found


def tabulate(run: Run, count: Term, element: Callable[[Term], Value]) -> Seq:
    """element(0), ..., element(count - 1). `element` must not split the path."""
    if (known := constant(count)) is not None and known <= UNROLLED:
        return listed(*[element(lift(position)) for position in range(known)])
    index = run.fresh()
    with run.assuming(below(index, count)):
        return (Loop(index, count, listed(element(index))),)


def repeat(run: Run, items: Seq, times: Term) -> Seq:
    if (known := constant(times)) is not None and known * len(items) <= UNROLLED:
        return items * max(known, 0)
    return (Loop(run.fresh(), run.pick(times >= 0, times, 0), items),)


def unrolled(items: Seq) -> list[Value] | None:
    plain = [node.value for node in items if isinstance(node, One) and node.guard is TRUE]
    return plain if len(plain) == len(items) else None


def spelt_out(run: Run, items: Seq) -> Seq:
    """The elements one by one, if parts of varying lengths always add up to the same few. Else the items as given."""
    loops = [node for node in items if isinstance(node, Loop)]
    is_plain = all(isinstance(node, One | Loop) for node in items) and all(unrolled(loop.body) for loop in loops)
    if len(loops) < 2 or not is_plain or not run.holds((count := length(run, items)) <= _FEW):
        return items
    known = next((number for number in range(1, _FEW + 1) if run.holds(eq(count, number))), None)
    return items if known is None else listed(*[element(run, items, lift(at)) for at in range(known)])


def length(run: Run, items: Seq) -> Term:
    return total(run, items, None)


def total(run: Run, items: Seq, weight: Callable[[Value], Term] | None) -> Term:
    """The sum of the elements' weights or, with None, their number."""
    result = ZERO
    for node in items:
        if isinstance(node, One):
            result += ite(node.guard, weight(node.value) if weight else 1, 0)
        elif isinstance(node, Sorted):
            result += total(run, node.body, weight)
        elif isinstance(node, Loop):
            if any(node.index in known.free for known in (run.path.given, *run.path.conditions)):
                node = renamed(node, run.fresh())
            with run.assuming(below(node.index, node.count)):
                each = total(run, node.body, weight)
            hints = () if weight else _running_starts(node, each)
            if (offset := closed_sum(run, node.index, each, node.count, hints)) is None:
                what = "sum" if weight else "length"
                raise Unmodelled(f"the {what} of this sequence has no closed form that is modelled")
            result += substitute(offset, {node.index: node.count})
        elif node.length is None or weight:
            raise Unmodelled(f"{STILL_BUILDING} is not modelled")
        else:
            result += node.length
    return result


def _first_values(loop: Loop) -> list[Term]:
    """The int with which each part of a join may begin."""
    found = [site for site in sites(loop.body) if is_int(site.value) and site.indices] if _is_known(loop) else []
    return [substitute(site.value, dict.fromkeys(site.indices, 0)) for site in found[:2]]


def _is_known(loop: Loop) -> bool:
    return not any(isinstance(part, Hidden) for part in parts(loop))


def _running_starts(loop: Loop, each: Term) -> Iterator[Term]:
    """Guesses at how much comes before each part of a join: ranges that lie end to end count that themselves."""
    for start in _first_values(loop):
        yield start
        stops = [leaf for leaf in leaves(start + each, loop.index, most=24) if loop.index not in leaf.free]
        yield from (minimum(start, stop) for stop in stops[:4])


def position_of(run: Run, count: Term, key: Value) -> Term:
    """Where an index points, which counts from the end if it is negative."""
    index = integer(key)
    run.require((index >= -count) & (index < count), IndexError)
    return run.pick(index >= 0, index, index + count)


def element(run: Run, items: Seq, position: Term) -> Value:
    """The element at a position that is known to be in range."""
    if (known := constant(position)) is not None and (plain := unrolled(items)) and 0 <= known < len(plain):
        return plain[known]
    ways, start = [], ZERO
    for node in items[:-1]:
        end = start + length(run, (node,))
        inside = position < end if isinstance(node, One) else run.simplify(position < end)
        if inside is not FALSE:
            ways.append((inside, _element_of(run, node, position - start)))
        if inside is TRUE:
            break
        start = end
    else:
        ways += [(TRUE, _element_of(run, node, position - start)) for node in items[-1:]]
    result = ways.pop()[1] if ways else Unknown("an element of an empty sequence is not modelled")
    for inside, value in reversed(ways):
        result = merge(inside, value, result)
    return result


def _element_of(run: Run, node: One | Loop | Hidden | Sorted, position: Term) -> Value:
    if isinstance(node, One):
        return node.value
    if isinstance(node, Sorted):
        return Unknown("taking apart a sequence that had to be sorted is not modelled")
    if isinstance(node, Hidden):
        if node.first and run.holds(position < length(run, node.first)):
            return element(run, node.first, position)
        if run.context.guessing and is_int(node.last):  # for a guess, any int will do
            return ite(eq(position, length(run, (node,)) - 1), node.last, run.fresh())
        last = eq(position, length(run, (node,)) - 1)
        return merge(last, node.last, Unknown(f"{STILL_BUILDING} is not modelled"))
    index = run.fresh()
    body = put(node.body, {node.index: index})
    with run.assuming(below(index, node.count)):
        each = length(run, body)
        if each is ONE:
            return put(element(run, body, ZERO), {index: position})
        if index not in each.free:
            inner = run.fresh()
            with run.assuming(below(inner, each)):
                value = element(run, body, inner)
            return put(value, dict(zip((index, inner), _divided(run, position, each), strict=True)))
    if len(body) == 1 and isinstance(body[0], One) and (kept := _kept(run, index, node.count, body[0].guard)):
        return put(body[0].value, {index: kept[0] + position * kept[1]})
    return _of_a_join(run, Loop(index, node.count, body), each, position)


def _of_a_join(run: Run, loop: Loop, each: Term, position: Term) -> Value:
    """The element of parts whose lengths differ, if the ints run on from part to part, or only the last are short."""
    index, inner = loop.index, run.fresh()
    before = closed_sum(run, index, each, loop.count, _running_starts(loop, each))
    with run.assuming(below(index, loop.count) & below(inner, each)):
        value = element(run, loop.body, inner)
        if before is not None and is_int(value):
            first = substitute(value, {index: 0, inner: 0})
            if run.holds(eq(value, first + before + inner), thorough=True):
                return first + position
        for width in [leaf for leaf in leaves(each, index) if index not in leaf.free and leaf is not ZERO][:4]:
            if before is not None and run.holds(eq(before, index * width) & (inner < width), thorough=True):
                return put(value, {index: position // width, inner: position % width})
    return Unknown("indexing a sequence that was filtered or joined from uneven parts is not modelled")


def _divided(run: Run, position: Term, width: Term) -> tuple[Term, Term]:
    """divmod(position, width), which for row * width + column is (row, column) where the column is in range."""
    row = ZERO if width.op == "const" else whole_part(position, width)
    if row is not ZERO and run.holds(below(position - row * width, width)):
        return row, position - row * width
    return position // width, position % width


def _kept(run: Run, index: Term, count: Term, guard: Term) -> tuple[Term, Term] | None:
    """(first, step), if the indices that pass the guard are first, first + step, ... up to some point."""
    progression = residue(guard, index)
    forms = [(*progression, count)] if progression else []
    forms += [(start, ONE, count if stop is None else stop) for start, stop in islice(intervals(guard, index), 8)]
    with run.assuming(below(index, count)):
        for first, step, stop in (form for form in forms if index not in variables(form)):
            member = (index >= first) & (index < stop) & eq((index - first) % step, 0)
            if run.holds((first >= 0) & (step > 0) & eq(guard, member), thorough=True):
                return first, step
    return None


def span(run: Run, start: Term, stop: Term, step: Term) -> RangeValue:
    run.require(~eq(step, 0), ValueError)
    distance, stride = (stop - start, step) if run.decide(step > 0) else (start - stop, -step)
    return RangeValue(start, stop, step, run.pick(distance > -stride, (distance + stride - 1) // stride, 0))


def positions(run: Run, size: Term, start: Term | None, stop: Term | None, step: Term | None) -> RangeValue:
    """range(*slice(start, stop, step).indices(size))"""
    step = ONE if step is None else step
    run.require(~eq(step, 0), ValueError)
    forward = run.decide(step > 0)
    low, high = (ZERO, size) if forward else (-ONE, size - 1)

    def end(given: Term | None, default: Term) -> Term:
        return default if given is None else run.clamp(run.pick(given >= 0, given, given + size), low, high)

    return span(run, end(start, low if forward else high), end(stop, high if forward else low), step)


def select(run: Run, items: Seq, where: RangeValue) -> Seq:
    return tabulate(run, where.length, lambda j: element(run, items, where.start + j * where.step))


def between(run: Run, items: Seq, start: Term, stop: Term) -> Seq:
    """items[start:stop], given 0 <= start <= stop <= its length."""
    return select(run, items, RangeValue(start, stop, ONE, stop - start))


def overwrite(run: Run, items: Seq, where: RangeValue, new: Seq) -> Seq:
    """The items, with those at `where` replaced by as many new ones."""

    def updated(position: Term) -> Value:
        number, off = (position - where.start) // where.step, (position - where.start) % where.step
        hit = eq(position, where.start) if where.length is ONE else eq(off, 0) & below(number, where.length)
        if hit is FALSE:
            return element(run, items, position)
        return merge(hit, element(run, new, number), element(run, items, position))

    return tabulate(run, length(run, items), updated)


def mapped(items: Seq, change: Callable[[Value], Value]) -> Seq:
    """Each element changed. `change` must not split the path, nor upset the order of a Sorted."""

    def inside(value: Value) -> Value:
        return (
            merge(value.condition, inside(value.yes), inside(value.no)) if isinstance(value, Choice) else change(value)
        )

    def visit(node: One | Loop | Hidden | Sorted) -> One | Loop | Sorted:
        if isinstance(node, Hidden):
            raise Unmodelled(f"{STILL_BUILDING} is not modelled")
        if isinstance(node, One):
            return One(node.guard, inside(node.value))
        body = mapped(node.body, change)
        return Sorted(body) if isinstance(node, Sorted) else Loop(node.index, node.count, body)

    return tuple(map(visit, items))


def twins(items: Seq) -> Iterator[tuple[Site, Site]]:
    """Each two sites that hold integers, the second with its own indices and a guard that puts it after the first."""
    found = [site for site in sites(items) if is_int(site.value)]
    for first, second in product(found, repeat=2):
        second = put(second, {index: var(f"{index.data}~") for index in second.indices})
        earlier, tied = FALSE, TRUE
        for a, b in zip(first.position, second.position, strict=False):
            earlier, tied = earlier | tied & (a < b), tied & eq(a, b)
        if earlier is not FALSE:
            yield first, replace(second, guard=second.guard & earlier)


def disorder(items: Seq) -> Term:
    """Some integer is greater than a later one. The contents of a Sorted count as they were before sorting."""
    return any_of(a.guard & b.guard & (a.value > b.value) for a, b in twins(items))
