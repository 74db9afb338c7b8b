"""Models of NumPy's and torch's functions for integer arrays of one dimension, whose int64s are kept in range."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from dpverify.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, Term, eq, minimum
from dpverify.python.symbolic import numbers, sequences, tensors
from dpverify.python.symbolic.iteration import collect, held, is_a, items_of
from dpverify.python.symbolic.library import MODELS, model
from dpverify.python.symbolic.loops import each
from dpverify.python.symbolic.numbers import FLOATS, fixed, integer
from dpverify.python.symbolic.objects import MISSING, identity
from dpverify.python.symbolic.paths import Paths
from dpverify.python.symbolic.sequences import between, length, mapped, tabulate
from dpverify.python.symbolic.values import Array, Fixed, Host, Ratio, Ref, Seq, Tuple, Value, describe, is_int, parts


def _is_int64(dtype: Value) -> bool:
    if dtype is not None and not (isinstance(dtype, Host) and identity(dtype.thing) in ("builtins.int", "numpy.int64")):
        raise Unmodelled("an array of anything but int64 is not modelled")
    return dtype is not None


@model("numpy.arange")
def _arange(run: Paths, first: Value, stop: Value = MISSING, /, step: Value = ONE, *, dtype: Value = None) -> Array:
    _is_int64(dtype)
    start, stop, step = map(integer, (ZERO, first, step) if stop is MISSING else (first, stop, step))
    run.insist(~eq(step, 0), "arange() with a step that may be 0")
    for term in (start, stop, step, stop - start):  # NumPy takes the length from a float quotient
        run.limit(term, 2**53, FLOATS)
    return Array(mapped(held(run, sequences.span(run, start, stop, step)) or (), Fixed))


@model("numpy.array", "numpy.asarray")
def _array(run: Paths, values: Value, /, dtype: Value = None) -> Array:
    typed = _is_int64(dtype)
    if isinstance(values, Array):
        return Array(_whole_numbers(values.items)) if typed else values
    if (items := held(run, values)) is None:
        raise Unmodelled(f"an array made from {describe(values)} is not modelled")

    def word(value: Value) -> Fixed:
        if not is_int(value.term if isinstance(value, Fixed) else value):
            raise Unmodelled(f"an array that holds {describe(value)} is not modelled")
        return fixed(run, integer(value))

    return Array(collect(run, items, word), FALSE if typed else _may_be_empty(run, items))


def _whole_numbers(items: Seq) -> Seq:
    """As an index, an array of bools is a mask, and the same array turned into ints is not."""
    if any(isinstance(part, Fixed) and not is_int(part.term) for part in parts(items)):
        raise Unmodelled("turning an array of bools into one of ints is not modelled")
    return items


def _may_be_empty(run: Paths, items: Seq) -> Term:
    try:
        return eq(length(run, items), 0)
    except Unmodelled:
        return TRUE


def _split(even: bool, run: Paths, values: Value, sections: Value, /) -> Ref:
    array, count = _array(run, values), integer(sections)
    items = array.items
    total = length(run, items)
    run.insist(count > 0, "splitting an array into what may be no parts")
    if even:
        run.require(eq(total % count, 0), ValueError)

    def start(part: Term) -> Term:
        return part * (total // count) + (ZERO if even else minimum(part, total % count))

    return run.new(
        list, tabulate(run, count, lambda part: replace(array, items=between(run, items, start(part), start(part + 1))))
    )


@model("numpy.concatenate")
def _concatenate(run: Paths, arrays: Value, /) -> Array:
    if isinstance(arrays, Array) or (items := held(run, arrays)) is None:
        raise Unmodelled(f"concatenating {describe(arrays)} is not modelled")
    run.require(length(run, items) > 0, ValueError)
    out = run.new(list, ())
    each(run, items, lambda part: run.extend(out, _whole_numbers(_typed(run, run.force(part)).items)))
    return Array(held(run, out) or ())


def _typed(run: Paths, values: Value) -> Array:
    array = _array(run, values)
    run.insist(~array.of_floats, "joining an array made from what may be an empty list, and so of floats,")
    return array


@model("numpy.cumsum")
def _cumsum(run: Paths, values: Value, /) -> Array:
    array = _array(run, values)
    totals = MODELS["itertools.accumulate"](run, Tuple(mapped(array.items, integer)))
    return replace(array, items=_array(run, Tuple(items_of(run, totals)), Host(int)).items)


def _from_torch(name: str, meaning: Callable[..., object], run: Paths, /, *args: Value) -> Value:
    if name != "torch.arange" and not (args and is_a(args[0], tensors.Tensor)):
        raise Unmodelled(f"this use of {name}() is not modelled")
    run.assumptions.add("torch.Tensor")
    return run.call(Host(meaning), *args)


def _round(how: str, run: Paths, value: Value, /) -> Ratio:
    if not isinstance(value, Ratio):
        raise Unmodelled(f"numpy.{how}() of {describe(value)} is not modelled")
    run.numpy = True
    return Ratio(numbers.rounded(run, how, value), ONE)


MODELS |= {
    "numpy.array_split": partial(_split, False),
    "numpy.split": partial(_split, True),
    "numpy.ceil": partial(_round, "ceil"),
    "numpy.floor": partial(_round, "floor"),
    "torch.arange": partial(_from_torch, "torch.arange", tensors.arange),
    "torch.chunk": partial(_from_torch, "torch.chunk", tensors.Tensor.chunk),
    "torch.functional.split": partial(_from_torch, "torch.split", tensors.Tensor.split),
    "torch.tensor_split": partial(_from_torch, "torch.tensor_split", tensors.Tensor.tensor_split),
    "ndarray:tolist": lambda run, array, /: run.new(list, mapped(array.items, integer)),
    "ndarray:copy": lambda run, array, /: array,
    "int64:item": lambda run, value, /: value.term,
}
