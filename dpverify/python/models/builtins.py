"""Models of built-in functions, of the standard library's everyday ones, and of torch's scalar helpers."""

from __future__ import annotations

import ast
from abc import ABCMeta
from collections.abc import Callable
from functools import partial, reduce

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, Term, any_of, eq, truth
from dpverify.python.interpreter import containers, numbers, operators, sequences
from dpverify.python.interpreter.containers import is_true
from dpverify.python.interpreter.iteration import (
    copied,
    dict_view,
    extend,
    held,
    is_a,
    items_of,
    iterate,
    reading,
    search,
    size,
    stream,
    unchanged,
)
from dpverify.python.interpreter.loops import each
from dpverify.python.interpreter.merging import merge
from dpverify.python.interpreter.models import MODELS, Model, model
from dpverify.python.interpreter.numbers import Number, integer
from dpverify.python.interpreter.objects import MISSING, adopt, inherited, special
from dpverify.python.interpreter.paths import Paths
from dpverify.python.interpreter.sequences import between, element, length, sites, spelled_out
from dpverify.python.interpreter.tensors import Tensor
from dpverify.python.interpreter.values import (
    Bound,
    Buckets,
    Function,
    Host,
    One,
    Ratio,
    Ref,
    Seq,
    Slice,
    Sorted,
    Span,
    Text,
    Tuple,
    Unknown,
    Value,
    View,
    describe,
    is_int,
    kind_of,
    listed,
    pack,
    parts,
)

_EMPTY = Tuple(())

for _how in ("floor", "ceil"):
    MODELS[f"math.{_how}"] = partial(lambda how, run, x, /: numbers.rounded(run, how, x), _how)
for _name, _op in (("add", ast.Add), ("sub", ast.Sub), ("mul", ast.Mult), ("floordiv", ast.FloorDiv)):
    MODELS[f"_operator.{_name}"] = partial(lambda op, run, a, b, /: operators.binary(run, op, a, b), _op)
MODELS |= {
    "builtins.int": lambda run, x, /: numbers.rounded(run, "trunc", x),
    "math.trunc": lambda run, x, /: numbers.rounded(run, "trunc", x if isinstance(x, Ratio) else _plain(x)),
    "builtins.round": lambda run, x, /: numbers.rounded(run, "round", x),
    "builtins.bool": lambda run, x, /: is_true(run, x),
    "builtins.len": lambda run, x, /: size(run, x),
    "builtins.list": lambda run, x=_EMPTY, /: run.new(list, copied(run, x, as_list=True)),
    "builtins.tuple": lambda run, x=_EMPTY, /: Tuple(copied(run, x)),
    "builtins.iter": lambda run, x, /: iterate(run, x),
    "_operator.index": lambda run, x, /: integer(x),
    "list:append": lambda run, target, x, /: run.extend(target, listed(x)),
    "list:extend": lambda run, target, x, /: extend(run, target, x),
    "list:copy": lambda run, target, /: run.new(list, held(run, target)),
    "list:clear": lambda run, target, /: run.write(target, ()),
    "list:reverse": lambda run, target, /: run.write(target, _backwards(run, held(run, target) or ())),
    "list:sort": lambda run, target, /: run.write(target, _ascending(run, held(run, target) or ())),
    "builtins.sorted": lambda run, x, /: run.new(list, _ascending(run, copied(run, x, as_list=True))),
    "dict:keys": lambda run, table, /: run.new(View, dict_view(run, table, lambda key, _: key)),
    "dict:values": lambda run, table, /: run.new(View, dict_view(run, table, lambda _, value: value)),
    "dict:items": lambda run, table, /: run.new(View, dict_view(run, table, pack)),
}


def _plain(value: Value) -> Term:
    if not isinstance(value, Term):
        raise Unmodelled(f"math.trunc() of {describe(value)} is not modelled")
    return value


@model("functools.partial")
def _partial(run: Paths, function: Value, /, *args: Value, **keywords: Value) -> Bound:
    if not isinstance(function, Function | Bound) and inherited(kind_of(function) or object, "__call__") is MISSING:
        raise Unmodelled(f"calling {describe(function)} is not modelled")
    return Bound(function, args, tuple(keywords.items()))


@model("builtins.float")
def _float(run: Paths, value: Value, /) -> Value:
    return float(value) if value in ("inf", "-inf") else numbers.to_float(run, value)


@model("builtins.range")
def _range(run: Paths, first: Value, stop: Value = MISSING, step: Value = ONE, /) -> Span:
    start, stop = (ZERO, first) if stop is MISSING else (first, stop)
    return sequences.span(run, integer(start), integer(stop), integer(step))


@model("builtins.slice")
def _slice(run: Paths, first: Value, stop: Value = MISSING, step: Value = None, /) -> Slice:
    return Slice(None, first, None) if stop is MISSING else Slice(first, stop, step)


@model("slice:indices")
def _indices(run: Paths, key: Slice, count: Value, /) -> Tuple:
    run.require(integer(count) >= 0, ValueError)
    found = containers.slice_of(run, integer(count), key)
    return pack(found.start, found.stop, found.step)


@model("builtins.divmod")
def _divmod(run: Paths, a: Value, b: Value, /) -> Tuple:
    if not (isinstance(a, Number) and isinstance(b, Number)):
        raise Unmodelled(f"divmod() of {describe(a)} and {describe(b)} is not modelled")
    return pack(numbers.arithmetic(run, ast.FloorDiv, a, b), numbers.arithmetic(run, ast.Mod, a, b))


@model("builtins.abs")
def _abs(run: Paths, value: Value, /) -> Value:
    value = integer(value) if isinstance(value, Term) else value
    return merge(numbers.compare(run, ast.GtE, value, ZERO), value, numbers.negative(run, value))


def _extreme(order: type[ast.cmpop], run: Paths, first: Value, /, *others: Value, default: Value = MISSING) -> Value:
    items = listed(first, *others) if others else items_of(run, first)
    if others and default is not MISSING:
        run.fail(TypeError)
    if default is not MISSING and run.decide(eq(length(run, items), 0)):
        return default
    run.require(length(run, items) > 0, ValueError)

    def better(best: Value, other: Value) -> Value:
        return merge(numbers.compare(run, order, other, best), other, best)

    if (plain := spelled_out(items)) is not None:
        return reduce(lambda best, other: better(run.force(best), run.force(other)), plain)
    for end in (ZERO, length(run, items) - 1):  # in a sequence that is in order, it is at one end
        if is_int(best := element(run, items, end)) and all(
            is_int(site.value)
            and run.holds(~site.guard | ~numbers.compare(run, order, site.value, best), thorough=True)
            for site in sites(items)
        ):
            return best
    raise Unmodelled("the extreme of a sequence that is not in order is not modelled")


MODELS |= {"builtins.min": partial(_extreme, ast.Lt), "builtins.max": partial(_extreme, ast.Gt)}


def fold(run: Paths, items: Seq, start: Value, step: Callable[[Value, Value], Value]) -> Value:
    total = run.new(object, start)
    each(run, items, lambda value: run.write(total, step(run.force(run.read(total)), run.force(value))))
    return run.read(total)


@model("builtins.sum")
def add_up(run: Paths, values: Value, /, start: Value = ZERO) -> Value:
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


@model("math.fsum")
def _fsum(run: Paths, values: Value, /) -> Value:
    return numbers.to_float(
        run, run.force(fold(run, items_of(run, values), adopt(run, 0.0), partial(operators.binary, run, ast.Add)))
    )


@model("statistics.mean")
def _mean(run: Paths, values: Value, /) -> Value:
    result = _fmean(run, values)
    if run.numpy:  # the result is converted to the elements' type
        raise Unmodelled("statistics.mean() of what may be NumPy integers is not modelled")
    return result


@model("statistics.fmean")
def _fmean(run: Paths, values: Value, /) -> Value:
    if special(run, values, "__iter__"):  # it would divide by the object's own __len__
        raise Unmodelled(f"the mean of {describe(values)} is not modelled")
    items = items_of(run, values)
    run.insist(length(run, items) > 0 if run.reals else FALSE, "this use of the statistics module")
    return numbers.arithmetic(run, ast.Div, _fsum(run, Tuple(items)), length(run, items))


@model("_functools.reduce")
def _reduce(run: Paths, function: Value, values: Value, start: Value = MISSING, /) -> Value:
    with reading(run, stream(run, values)) as items:
        if start is MISSING:
            run.require(length(run, items) > 0, TypeError)
            start, items = element(run, items, ZERO), between(run, items, ONE, length(run, items))
        return fold(run, items, start, partial(run.call, function))


@model("builtins.any")
def _any(run: Paths, values: Value, /) -> Term:
    return _some(run, values, lambda value: is_true(run, value))


@model("builtins.all")
def _all(run: Paths, values: Value, /) -> Term:
    return ~_some(run, values, lambda value: ~is_true(run, value))


def _some(run: Paths, values: Value, test: Callable[[Value], Term]) -> Term:
    with reading(run, stream(run, values), partly=True) as items:
        if all(isinstance(node, One) and isinstance(node.value, Number) for node in items):
            return any_of(node.guard & test(node.value) for node in items if isinstance(node, One))
        return search(run, items, test)[0]


@model("builtins.isinstance")
def _isinstance(run: Paths, value: Value, classes: Value, /) -> Term:
    options = spelled_out(classes.items) if isinstance(classes, Tuple) else [classes]
    kind = kind_of(value)
    if kind is Tensor or (kind and inherited(kind, "__class__") is not vars(object)["__class__"]):
        kind = None  # a model's class is not the real one, and a proxy claims another
    if kind and options is not None and all(isinstance(c, Host) and type(c.thing) in (type, ABCMeta) for c in options):
        return truth(issubclass(kind, tuple(c.thing for c in options)))
    raise Unmodelled(f"this isinstance() of {describe(value)} is not modelled")


def printable(run: Paths, value: Value) -> None:
    """Turning the value into text must not run any of the user's code."""
    for part in parts(value):
        if is_a(part, list) or is_a(part, dict):
            printable(run, run.read(part))
        elif isinstance(part, Ref | Host | Unknown) or (isinstance(part, Tuple) and part.kind is not tuple):
            raise Unmodelled(f"turning {describe(part)} into text is not modelled")


@model("builtins.print")
def _print(run: Paths, /, *values: Value, flush: Value = FALSE) -> None:
    printable(run, values)
    is_true(run, flush)


@model("builtins.str", "builtins.repr")
def _text(run: Paths, value: Value, /) -> Text:
    printable(run, value)
    return Text()


def _log(run: Paths, _message: Value, /, *_: Value) -> None:
    run.assumptions.add("logging")


for _level in ("debug", "info", "warning", "error"):
    MODELS[f"logging.{_level}"] = _log
    MODELS[f"logging.Logger.{_level}"] = lambda run, _logger, message, /, *_: _log(run, message)


@model("collections.defaultdict")
def _defaultdict(run: Paths, factory: Value, /) -> Buckets:
    if factory != Host(list):
        raise Unmodelled("a defaultdict of anything but lists is not modelled")
    with run.setting(indices=(*run.indices, run.fresh())):
        return Buckets(run.new(list, ()))


@model("list:insert")
def _insert(run: Paths, target: Ref, at: Value, value: Value, /) -> None:
    run.limit(integer(at), 2**63, numbers.WORDS)
    containers.store(run, target, Slice(integer(at), integer(at), None), pack(value))


@model("list:pop")
def _pop(run: Paths, target: Ref, at: Value = -ONE, /) -> Value:
    items = held(run, target) or ()
    if run.catching:  # a larger index raises OverflowError, not IndexError
        run.limit(integer(at), 2**63, numbers.WORDS)
    index = sequences.position_of(run, length(run, items), at)
    run.write(target, between(run, items, ZERO, index) + between(run, items, index + 1, length(run, items)))
    return element(run, items, index)


@model("dict:get")
def _get(run: Paths, table: Ref, key: Value, default: Value = None, /) -> Value:
    found, value = containers.lookup(run, table, key)
    return value if found is TRUE else default


def _backwards(run: Paths, items: Seq) -> Seq:
    count = length(run, items)
    return sequences.select(run, items, Span(count - 1, -ONE, -ONE, count))


@model("builtins.reversed")
def _reversed(run: Paths, value: Value, /) -> Ref:
    if (items := held(run, value)) is None:
        raise Unmodelled(f"reversed() of {describe(value)} is not modelled")
    result = _backwards(run, items)
    return run.iterator(lambda: unchanged(run, value, items, result) if is_a(value, list) else result)


def _ascending(run: Paths, items: Seq) -> Seq:
    for site in sites(items):
        if not is_int(site.value):
            run.insist(~site.guard, f"sorting {describe(site.value)}")
    return items if run.holds(~sequences.disorder(items), thorough=True) else (Sorted(items),)


def _on_scalars(name: str, meaning: Model) -> Model:
    """torch's helpers for symbolic shapes do the plain thing on plain values."""

    def checked(run: Paths, /, *args: Value) -> Value:
        if not all(isinstance(arg, Term) for arg in args) or len(args) != (2 if "sym_m" in name else 1):
            raise Unmodelled(f"{name}() with these arguments is not modelled")
        run.assumptions.add(name)
        return meaning(run, *args)

    return checked


def _guard(run: Paths, condition: Term) -> Term:
    if is_int(condition):
        raise Unmodelled("a guard on an int is not modelled")
    return condition


for _name, _meaning in (("torch.sym_min", MODELS["builtins.min"]), ("torch.sym_max", MODELS["builtins.max"])):
    MODELS[_name] = _on_scalars(_name, _meaning)
for _name in ("guard_or_false", "guard_or_true"):
    _name = f"torch.fx.experimental.symbolic_shapes.{_name}"
    MODELS[_name] = _on_scalars(_name, _guard)
