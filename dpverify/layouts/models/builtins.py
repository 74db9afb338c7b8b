"""Models of the built-in functions, except those that give iterators."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable
from functools import partial, reduce

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, ZERO, Term, any_of, eq, lift
from dpverify.layouts.interpreter import array_conversions, array_views, constants, numbers, operators, sequences, sets
from dpverify.layouts.interpreter.equality import is_true
from dpverify.layouts.interpreter.iteration import (
    copied,
    held,
    is_a,
    is_set,
    items_of,
    iterate,
    reading,
    search,
    size,
    stream,
    unpack,
)
from dpverify.layouts.interpreter.loops import each
from dpverify.layouts.interpreter.merging import merge
from dpverify.layouts.interpreter.numbers import Number, integer
from dpverify.layouts.interpreter.objects import MISSING, special
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.sequences import element, length, sites, unrolled
from dpverify.layouts.interpreter.strings import formatted, is_text, printable
from dpverify.layouts.interpreter.values import (
    External,
    Numeral,
    One,
    Opaque,
    RangeValue,
    Ref,
    Seq,
    Slice,
    Tuple,
    Value,
    describe,
    is_int,
    listed,
    pack,
)
from dpverify.layouts.models.sorting import in_order, keyed

_EMPTY = Tuple(())


def _float(run: Run, value: Value, /) -> Value:
    if isinstance(value, str):
        return constants.fold(run, float, value)
    return numbers.to_float(run, value.number if isinstance(value, Numeral) else array_conversions.number(run, value))


def _range(run: Run, first: Value, stop: Value = MISSING, step: Value = ONE, /) -> RangeValue:
    start, stop = (ZERO, first) if stop is MISSING else (first, stop)
    return sequences.span(run, *[integer(array_views.plain(run, end)) for end in (start, stop, step)])


def _slice(run: Run, first: Value, stop: Value = MISSING, step: Value = None, /) -> Slice:
    return Slice(None, first, None) if stop is MISSING else Slice(first, stop, step)


def _divmod(run: Run, a: Value, b: Value, /) -> Tuple:
    if not (isinstance(a, Number) and isinstance(b, Number)):
        raise Unmodelled(f"divmod() of {describe(a)} and {describe(b)} is not modelled")
    return pack(numbers.arithmetic(run, ast.FloorDiv, a, b), numbers.arithmetic(run, ast.Mod, a, b))


def _abs(run: Run, value: Value, /) -> Value:
    value = integer(value) if isinstance(value, Term) else value
    return merge(numbers.compare(run, ast.GtE, value, ZERO), value, numbers.negative(run, value))


def extreme(
    order: type[ast.cmpop], run: Run, first: Value, /, *others: Value, default: Value = MISSING, key: Value = None
) -> Value:
    if others or key is not None:
        items = listed(first, *others) if others else items_of(run, first)
    else:
        items = sets.unordered(run, first, lambda: items_of(run, first))
    if others and default is not MISSING:
        run.fail(TypeError)
    if default is not MISSING and run.decide(eq(length(run, items), 0)):
        return default
    run.require(length(run, items) > 0, ValueError)

    if key is not None:
        if (pairs := unrolled(keyed(run, items, key))) is None:
            raise Unmodelled("the extreme of any number of elements by a key is not modelled")
        (best, chosen), *rest = (unpack(run, run.force(pair), 2) for pair in pairs)
        for measure, value in rest:
            wins = operators.order(run, order, run.force(measure), run.force(best))
            best, chosen = merge(wins, measure, best), merge(wins, value, chosen)
        return chosen

    def better(best: Value, other: Value) -> Value:
        return merge(operators.order(run, order, other, best), other, best)

    if (plain := unrolled(items)) is not None:
        return reduce(lambda best, other: better(run.force(best), run.force(other)), plain)
    for end in (ZERO, length(run, items) - 1):  # in a sequence that is in order, it is at one end
        if is_int(best := element(run, items, end)) and all(
            is_int(site.value)
            and run.holds(~site.guard | ~numbers.compare(run, order, site.value, best), thorough=True)
            for site in sites(items)
        ):
            return best
    raise Unmodelled("the extreme of a sequence that is not in order is not modelled")


def fold(run: Run, items: Seq, start: Value, step: Callable[[Value, Value], Value]) -> Value:
    total = run.new(object, start)
    each(run, items, lambda value: run.write(total, step(run.force(run.read(total)), run.force(value))))
    return run.read(total)


def add_up(run: Run, values: Value, /, start: Value = ZERO) -> Value:
    if is_set(values) and is_int(start):
        values = Tuple(sets.unordered(run, values, tuple))
    if not is_a(start, list):
        with reading(run, stream(run, values)) as items:
            return fold(run, items, start, partial(operators.binary, run, ast.Add))
    items = items_of(run, values)
    run.insist(length(run, items) > 0, "a sum of what may be no lists")
    total = run.new(list, held(run, start))
    each(run, items, lambda part: run.extend(total, held(run, _only_list(run.force(part))) or ()))
    return total


def _only_list(value: Value) -> Value:
    if not is_a(value, list):
        raise Unmodelled(f"adding {describe(value)} to a list is not modelled")
    return value


def _any(run: Run, values: Value, /) -> Term:
    return _some(run, values, lambda value: is_true(run, value))


def _all(run: Run, values: Value, /) -> Term:
    return ~_some(run, values, lambda value: ~is_true(run, value))


def _some(run: Run, values: Value, test: Callable[[Value], Term]) -> Term:
    with reading(run, stream(run, values), partly=True) as items:
        if all(isinstance(node, One) and isinstance(node.value, Number) for node in items):
            return any_of(node.guard & test(node.value) for node in items if isinstance(node, One))
        return search(run, items, test)[0]


def _print(
    run: Run, /, *values: Value, sep: Value = None, end: Value = None, file: Value = None, flush: Value = FALSE
) -> None:
    if file not in (None, External(sys.stdout), External(sys.stderr)) or not all(
        x is None or is_text(x) for x in (sep, end)
    ):
        raise Unmodelled("print() with these arguments is not modelled")
    printable(run, values)
    is_true(run, flush)


def _repr(run: Run, value: Value, /) -> Value:
    return Numeral(value) if is_int(value) else formatted(run, value, "r")


def _str(run: Run, value: Value, /) -> Value:
    return value if is_text(value) else Numeral(value) if is_int(value) else formatted(run, value, "s")


def _int(run: Run, value: Value, /) -> Value:
    if isinstance(value, str):
        return constants.fold(run, int, value)
    if (method := special(run, value, "__int__")) and is_int(result := run.call(method)):
        return result
    return (
        value.number
        if isinstance(value, Numeral)
        else numbers.rounded(run, "trunc", array_conversions.number(run, value))
    )


def _round(run: Run, value: Value, digits: Value = None, /) -> Value:
    if digits is None:
        return numbers.rounded(run, "round", value)
    run.insist((integer(digits) >= 0) & (integer(digits) < 100), "round() to a number of digits that may be negative")
    if not numbers.is_rounded(value) or run.reals:
        raise Unmodelled(f"round() of this {describe(value)} to some digits is not modelled")
    return value if isinstance(value, Opaque) and value.varies else numbers.ROUNDED


def _len(run: Run, value: Value, /) -> Term:
    if isinstance(value, str):
        return lift(len(value))
    return length(run, sets.members(run, value)) if is_set(value) else size(run, value)


def _sorted(run: Run, values: Value, /, *, key: Value = None, reverse: Value = FALSE) -> Ref:
    if is_set(values) and key is not None:
        raise Unmodelled("sorting a set by a key, which leaves ties in the set's order, is not modelled")
    items = sets.unordered(run, values, lambda: copied(run, values, as_list=True))
    return run.new(list, in_order(run, items, key, reverse))


MODELS: Models = {
    "builtins.float": _float,
    "builtins.range": _range,
    "builtins.slice": _slice,
    "builtins.divmod": _divmod,
    "builtins.abs": _abs,
    "builtins.pow": lambda run, a, b, /: operators.binary(run, ast.Pow, a, b),
    "builtins.sum": add_up,
    "builtins.any": _any,
    "builtins.all": _all,
    "builtins.print": _print,
    "builtins.str": _str,
    "builtins.repr": _repr,
    "builtins.format": lambda run, value, spec="", /: formatted(run, value, None, spec),
    "builtins.int": _int,
    "builtins.round": _round,
    "builtins.bool": lambda run, x, /: is_true(run, x),
    "builtins.len": _len,
    "builtins.list": lambda run, x=_EMPTY, /: run.new(list, copied(run, x, as_list=True)),
    "builtins.tuple": lambda run, x=_EMPTY, /: Tuple(copied(run, x)),
    "builtins.iter": lambda run, x, /: iterate(run, x),
    "builtins.sorted": _sorted,
    "builtins.min": partial(extreme, ast.Lt),
    "builtins.max": partial(extreme, ast.Gt),
}
