"""Models of NumPy's functions for arrays of int64s, which are kept in range."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, Term, eq, maximum, minimum
from dpverify.python.interpreter import containers, numbers, sequences, vectors
from dpverify.python.interpreter.iteration import collect, held, items_of
from dpverify.python.interpreter.loops import each
from dpverify.python.interpreter.numbers import FLOATS, fixed, integer
from dpverify.python.interpreter.objects import MISSING, qualified_name
from dpverify.python.interpreter.run import Models, Run
from dpverify.python.interpreter.sequences import between, element, length, mapped, tabulate, unrolled
from dpverify.python.interpreter.values import (
    Array,
    External,
    Matrix,
    NumpyScalar,
    Ratio,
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
from dpverify.python.models.builtins import add_up
from dpverify.python.models.itertools import accumulate


def _is_int64(dtype: Value) -> bool:
    if dtype is not None and not (
        isinstance(dtype, External) and qualified_name(dtype.obj) in ("builtins.int", "numpy.int64")
    ):
        raise Unmodelled("an array of anything but int64 is not modelled")
    return dtype is not None


def _arange(run: Run, first: Value, stop: Value = MISSING, /, step: Value = ONE, *, dtype: Value = None) -> Array:
    _is_int64(dtype)
    start, stop, step = map(integer, (ZERO, first, step) if stop is MISSING else (first, stop, step))
    run.insist(~eq(step, 0), "arange() with a step that may be 0")
    for term in (start, stop, step, stop - start):  # NumPy takes the length from a float quotient
        run.limit(term, 2**53, FLOATS)
    return Array(mapped(held(run, sequences.span(run, start, stop, step)) or (), NumpyScalar))


def _array(run: Run, values: Value, /, dtype: Value = None) -> Array:
    typed = _is_int64(dtype)
    if isinstance(values, Array):
        return Array(_whole_numbers(values).items) if typed else values
    if (items := vectors.array_like(run, values)) is None:
        raise Unmodelled(f"an array made from {describe(values)} is not modelled")

    def word(value: Value) -> NumpyScalar:
        if not is_int(value.term if isinstance(value, NumpyScalar) else value):
            raise Unmodelled(f"an array that holds {describe(value)} is not modelled")
        return fixed(run, integer(value))

    return Array(collect(run, items, word), FALSE if typed else _may_be_empty(run, items))


def _whole_numbers(array: Array) -> Array:
    """As an index, an array of bools is a mask, and the same array turned into ints is not."""
    if array.of_bools:
        raise Unmodelled("turning an array of bools into one of ints is not modelled")
    return array


def _may_be_empty(run: Run, items: Seq) -> Term:
    try:
        return eq(length(run, items), 0)
    except Unmodelled:
        return TRUE


def _split(even: bool, run: Run, values: Value, sections: Value, /) -> Ref:
    array = _array(run, values)
    if (cuts := vectors.array_like(run, sections)) is not None:
        return _split_at(run, array, cuts)
    if even and not isinstance(values, Array):  # NumPy reads its `shape` without converting it first
        raise Unmodelled(f"split() of a {describe(values)} into equal parts is not modelled")
    count = integer(sections)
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


def _split_at(run: Run, array: Array, cuts: Seq) -> Ref:
    bounds = listed(ZERO) + cuts + listed(length(run, array.items))
    keys = tabulate(
        run, length(run, cuts) + 1, lambda j: Slice(element(run, bounds, j), element(run, bounds, j + 1), None)
    )
    return run.new(list, collect(run, keys, partial(containers.subscript, run, array)))


def _concatenate(run: Run, arrays: Value, /) -> Array:
    if isinstance(arrays, Array) or (items := held(run, arrays)) is None:
        raise Unmodelled(f"concatenating {describe(arrays)} is not modelled")
    run.require(length(run, items) > 0, ValueError)
    out = run.new(list, ())
    each(run, items, lambda part: run.extend(out, _whole_numbers(_typed(run, run.force(part))).items))
    return Array(held(run, out) or ())


def _typed(run: Run, values: Value) -> Array:
    array = _array(run, values)
    run.insist(~array.of_floats, "this use of an array made from what may be an empty list, and so of floats,")
    return array


def _pad(run: Run, values: Value, widths: Value, /, *, constant_values: Value = ZERO) -> Array:
    items = _whole_numbers(_typed(run, values)).items
    ends = unrolled(_typed(run, widths).items) if isinstance(widths, Tuple) else None
    if ends is None or len(ends) != 2:
        raise Unmodelled("pad() by anything but a pair of ints is not modelled")
    before, after = (integer(run.force(end)) for end in ends)
    run.require((before >= 0) & (after >= 0), ValueError)
    filler = listed(fixed(run, integer(constant_values)))
    return Array(sequences.repeat(run, filler, before) + items + sequences.repeat(run, filler, after))


def _reshape(run: Run, array: Array, /, *shape: Value) -> Matrix:
    sides = unrolled(shape[0].items) if len(shape) == 1 and isinstance(shape[0], Tuple) else shape
    if sides is None or len(sides) != 2 or not all(is_int(side) or isinstance(side, NumpyScalar) for side in sides):
        raise Unmodelled("reshape() to anything but two dimensions is not modelled")
    return vectors.reshaped(run, array, integer(sides[0]), integer(sides[1]))


def _flatnonzero(run: Run, values: Value, /) -> Array:
    array = _array(run, values)
    mask: Value = array if array.of_bools else vectors.compare(run, ast.NotEq, array, ZERO)
    return vectors.taken(run, _arange(run, length(run, array.items)), mask)


def _where(run: Run, mask: Value, yes: Value = MISSING, no: Value = MISSING, /) -> Value:
    if yes is MISSING:
        return pack(_flatnonzero(run, mask))
    if no is MISSING:
        run.fail(ValueError)
    return vectors.where(run, mask, yes, no)


def _clip(run: Run, values: Value, low: Value, high: Value, /) -> Value:
    if low is None and high is None:
        raise Unmodelled("clip() with no bound is not modelled")
    values = values if low is None else vectors.on_integers(run, maximum, values, low)
    return values if high is None else vectors.on_integers(run, minimum, values, high)


def _sum(run: Run, values: Value, /) -> NumpyScalar:
    items = mapped(
        _typed(run, values).items, lambda word: integer(word.term) if isinstance(word, NumpyScalar) else word
    )
    return fixed(run, integer(run.force(add_up(run, Tuple(items)))))  # partial sums may wrap round and come back


def _cumsum(run: Run, values: Value, /) -> Array:
    array = _whole_numbers(_array(run, values))
    totals = accumulate(run, Tuple(mapped(array.items, integer)))
    return replace(array, items=_array(run, Tuple(items_of(run, totals)), External(int)).items)


def _item(run: Run, value: NumpyScalar, /) -> Term:
    if not is_int(value.term):  # it may be Python's own bool, or a float if an array held it together with floats
        raise Unmodelled("item() of a bool is not modelled")
    return value.term


def _round(how: str, run: Run, value: Value, /) -> Ratio:
    if not isinstance(value, Ratio):
        raise Unmodelled(f"numpy.{how}() of {describe(value)} is not modelled")
    run.findings.numpy = True
    return Ratio(numbers.rounded(run, how, value), ONE)


MODELS: Models = {
    "numpy.arange": _arange,
    "numpy.array": _array,
    "numpy.asarray": _array,
    "numpy.concatenate": _concatenate,
    "numpy.pad": _pad,
    "ndarray:reshape": _reshape,
    "numpy.flatnonzero": _flatnonzero,
    "numpy.where": _where,
    "numpy.clip": _clip,
    "ndarray:clip": _clip,
    "numpy.sum": _sum,
    "ndarray:sum": _sum,
    "numpy.cumsum": _cumsum,
    "ndarray:cumsum": _cumsum,
    "int64:item": _item,
    "numpy.array_split": partial(_split, False),
    "numpy.split": partial(_split, True),
    "numpy.nonzero": lambda run, values, /: pack(_flatnonzero(run, values)),
    "ndarray:nonzero": lambda run, values, /: pack(_flatnonzero(run, values)),
    "numpy.minimum": lambda run, a, b, /: vectors.on_integers(run, minimum, a, b),
    "numpy.maximum": lambda run, a, b, /: vectors.on_integers(run, maximum, a, b),
    "numpy.ceil": partial(_round, "ceil"),
    "numpy.floor": partial(_round, "floor"),
    "ndarray:tolist": lambda run, array, /: run.new(list, mapped(array.items, integer)),
    "ndarray:copy": lambda run, array, /: array,
}
