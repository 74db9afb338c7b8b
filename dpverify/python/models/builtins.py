"""Models of the built-in functions, except those that give iterators."""

from __future__ import annotations

import ast
from abc import ABCMeta
from collections.abc import Callable
from functools import partial, reduce

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, ZERO, Term, any_of, eq, truth
from dpverify.python.interpreter import array_math, array_views, arrays, numbers, operators, sequences
from dpverify.python.interpreter.containers import is_true
from dpverify.python.interpreter.iteration import (
    copied,
    held,
    is_a,
    items_of,
    iterate,
    reading,
    search,
    size,
    stream,
)
from dpverify.python.interpreter.loops import each
from dpverify.python.interpreter.merging import merge
from dpverify.python.interpreter.numbers import Number, integer
from dpverify.python.interpreter.objects import MISSING, inherited
from dpverify.python.interpreter.run import Models, Run
from dpverify.python.interpreter.sequences import element, length, sites, unrolled
from dpverify.python.interpreter.strings import printable
from dpverify.python.interpreter.values import (
    Array,
    External,
    One,
    RangeValue,
    Seq,
    Slice,
    Tuple,
    UnknownString,
    Value,
    describe,
    is_int,
    kind_of,
    listed,
    pack,
)
from dpverify.python.models.builtin_types import ascending

_EMPTY = Tuple(())


def _float(run: Run, value: Value, /) -> Value:
    return float(value) if value in ("inf", "-inf") else numbers.to_float(run, array_math.number(run, value))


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


def extreme(order: type[ast.cmpop], run: Run, first: Value, /, *others: Value, default: Value = MISSING) -> Value:
    items = listed(first, *others) if others else items_of(run, first)
    if others and default is not MISSING:
        run.fail(TypeError)
    if default is not MISSING and run.decide(eq(length(run, items), 0)):
        return default
    run.require(length(run, items) > 0, ValueError)

    def better(best: Value, other: Value) -> Value:
        return merge(numbers.compare(run, order, other, best), other, best)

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


def _isinstance(run: Run, value: Value, classes: Value, /) -> Term:
    options = unrolled(classes.items) if isinstance(classes, Tuple) else [classes]
    kind = arrays.class_of(value) if isinstance(value, Array) else kind_of(value)
    if kind and inherited(kind, "__class__") is not vars(object)["__class__"]:
        kind = None  # a proxy claims another class
    if (
        kind
        and options is not None
        and all(isinstance(c, External) and type(c.obj) in (type, ABCMeta) for c in options)
    ):
        return truth(issubclass(kind, tuple(c.obj for c in options)))
    raise Unmodelled(f"this isinstance() of {describe(value)} is not modelled")


def _print(run: Run, /, *values: Value, flush: Value = FALSE) -> None:
    printable(run, values)
    is_true(run, flush)


def _text(run: Run, value: Value, /) -> UnknownString:
    printable(run, value)
    return UnknownString()


MODELS: Models = {
    "builtins.float": _float,
    "builtins.range": _range,
    "builtins.slice": _slice,
    "builtins.divmod": _divmod,
    "builtins.abs": _abs,
    "builtins.sum": add_up,
    "builtins.any": _any,
    "builtins.all": _all,
    "builtins.isinstance": _isinstance,
    "builtins.print": _print,
    "builtins.str": _text,
    "builtins.repr": _text,
    "builtins.int": lambda run, x, /: numbers.rounded(run, "trunc", array_math.number(run, x)),
    "builtins.round": lambda run, x, /: numbers.rounded(run, "round", x),
    "builtins.bool": lambda run, x, /: is_true(run, x),
    "builtins.len": lambda run, x, /: size(run, x),
    "builtins.list": lambda run, x=_EMPTY, /: run.new(list, copied(run, x, as_list=True)),
    "builtins.tuple": lambda run, x=_EMPTY, /: Tuple(copied(run, x)),
    "builtins.iter": lambda run, x, /: iterate(run, x),
    "builtins.sorted": lambda run, x, /: run.new(list, ascending(run, copied(run, x, as_list=True))),
    "builtins.min": partial(extreme, ast.Lt),
    "builtins.max": partial(extreme, ast.Gt),
}
