"""Sums, maxima, norms and products of matrices."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch

from dpverify.base.errors import Unmodelled
from dpverify.ir.strides import count, replaced
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Expr, known
from dpverify.parallel.ops.meanings.arrays import (
    Array,
    Meaning,
    Position,
    Step,
    concrete,
    everywhere,
    fold,
    or_nan,
    same,
    where_finite,
)
from dpverify.parallel.ops.meanings.elementwise import absolute, converted, exp, log, power, sqrt

Dims: TypeAlias = int | Sequence[int] | None


def axes(x: Array, dim: Dims) -> list[int]:
    listed = [dim] if isinstance(dim, int) else dim or range(len(x.shape))
    return sorted({x.axis(each) for each in listed}) if x.shape else []


def reduced(x: Array, dim: Dims, keepdim: bool, combine: Callable[[Array], Expr]) -> Array:
    """Combines, for each index of the other dimensions, the array that lies along these."""
    gone = axes(x, dim)
    kept = [at for at in range(len(x.shape)) if at not in gone]
    order = sorted(range(len(x.shape)), key=[*kept, *gone].__getitem__)

    def element(index: Position) -> Expr:
        outer = [index[at] for at in kept] if keepdim else index
        return combine(Array([x.shape[at] for at in gone], lambda i: x[tuple(map((*outer, *i).__getitem__, order))]))

    return Array([1 if at in gone else size for at, size in enumerate(x.shape) if keepdim or at in kept], element)


def total(part: Array) -> Expr:
    return fold(part.shape, part.__getitem__)


def mean(part: Array) -> Expr:
    return total(part) / count(part.shape)


def greatest(part: Array) -> Expr:
    return fold(part.shape, part.__getitem__, ex.greatest)


def least(part: Array) -> Expr:
    return -greatest(part.map(Expr.__neg__))


def _of_type(combine: Callable[[Array], Expr]) -> Meaning:
    def meaning(step: Step, x: Array, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Array:
        return reduced(converted(x, step.dtype), dim, keepdim, combine)

    return meaning


def _product(part: Array) -> Expr:
    return math.prod(part.cells(), start=ex.ONE)


def _extreme(combine: Callable[[Array], Expr], step: Step, x: Array, dim: Dims = None, keepdim: bool = False) -> Array:
    for at in axes(x, dim):
        step.need(x.shape[at] > 0)
    return reduced(x, dim, keepdim, combine)


def _place(
    combine: Callable[[Array], Expr], step: Step, x: Array, dim: int | None = None, keepdim: bool = False
) -> Array:
    """The first position of the extreme, or of a NaN."""

    def first(part: Array) -> Expr:
        cells, best = part.cells(), combine(part)
        found = ex.lift(len(cells) - 1)
        for at in reversed(range(len(cells) - 1)):
            found = ex.choose(ex.equal(cells[at], best) | ex.is_nan(cells[at]), at, found)
        return found

    result = _extreme(first, step, x, dim, keepdim)
    return (
        result
        if all(known(x.shape[at]) is not None for at in axes(x, dim))
        else step.unknown(result.shape, torch.int64)
    )


def _with_place(combine: Callable[[Array], Expr], *args: Any) -> tuple[Array, Array]:
    return _extreme(combine, *args), _place(combine, *args)


def _quantifier(negated: bool, step: Step, x: Array, dim: Dims = None, keepdim: bool = False) -> Array:
    def test(part: Array) -> Expr:
        return ~everywhere(part, lambda v: ~ex.truth(v)) if negated else everywhere(part, ex.truth)

    return x.map(ex.truth) if dim == [] else reduced(x, dim, keepdim, test)


def _norm(step: Step, x: Array, order: Any = 2, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Array:
    if not isinstance(order, int | float):
        raise Unmodelled("a norm whose order depends on data or sizes is not modelled")
    if abs(order) == math.inf:
        return _extreme(greatest if order > 0 else least, step, x.map(absolute), dim, keepdim)
    if order < 0:
        raise Unmodelled("a norm of negative order is not modelled")
    if order == 0:
        return reduced(x.map(ex.truth), dim, keepdim, total)
    parts = _power_sums(step, x, order, dim, keepdim)
    return parts if order == 1 else parts.map(lambda value: power(value, 1 / ex.lift(order)))


def _power_sums(
    step: Step, x: Array, order: Any = 2, dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Array:
    if not isinstance(order, int | float) or not 0 < abs(order) < math.inf:
        raise Unmodelled("a sum of powers is modelled for a constant order that is finite and not 0")
    powers = x.map(lambda value: power(value if order % 2 == 0 else absolute(value), ex.lift(order)))
    return reduced(powers, dim, keepdim, total)


def _variance(step: Step, x: Array, dim: Dims = None, *, correction: Any = None, keepdim: bool = False) -> Array:
    def combine(part: Array) -> Expr:
        centre, freedom = mean(part), ex.lift(count(part.shape)) - (1 if correction is None else correction)
        return total(part.map(lambda value: ex.power(value - centre, 2))) / ex.maximum((freedom, ex.ZERO))

    return reduced(x, dim, keepdim, combine)


def _deviation(*args: Any, **options: Any) -> Array:
    return _variance(*args, **options).map(sqrt)


def _with_mean(spread: Callable[..., Array], step: Step, x: Array, dim: Dims = None, **options: Any) -> list[Array]:
    return [spread(step, x, dim, **options), or_nan(step, reduced(x, dim, options.get("keepdim", False), mean))]


def _running_sum(step: Step, x: Array, dim: int, dtype: Any = None) -> Array:
    x, at = converted(x, step.dtype), x.axis(dim)
    return Array(x.shape, lambda i: ex.total(i[at] + 1, lambda j: x[replaced(i, at, j)])) if x.shape else x


def _product_of_matrices(step: Step, a: Array, b: Array) -> Array:
    """Of two vectors, a matrix and a vector, two matrices, or two batches of matrices."""
    inner = max(len(b.shape) - 2, 0)
    step.need(same(a.shape[-1], b.shape[inner]))
    step.need_shape(a.shape[:inner], b.shape[:inner])
    rows = len(a.shape) - 1

    def element(index: Position) -> Expr:
        return ex.total(a.shape[-1], lambda j: a[(*index[:rows], j)] * b[(*index[:inner], j, *index[rows:])])

    return Array((*a.shape[:-1], *b.shape[inner + 1 :]), element)


def _added_product(step: Step, x: Array, a: Array, b: Array, *, beta: Any = 1, alpha: Any = 1) -> Array:
    """With beta = 0, a NaN in x is left out. With alpha = 0, one in the product may be."""
    if step.dtype.is_floating_point is False and not (isinstance(alpha, int) and isinstance(beta, int)):
        raise Unmodelled("a product of integer matrices with a factor that is no constant integer is not modelled")
    result, beta, alpha = _product_of_matrices(step, a, b), ex.lift(beta), ex.lift(alpha)
    x, scaled = step.expanded(x, result.shape), result.map(alpha.__mul__)
    loose = where_finite(step, scaled)
    return Array(
        result.shape,
        lambda at: ex.choose(ex.equal(beta, 0), 0, beta * x[at]) + ex.choose(ex.equal(alpha, 0), loose[at], scaled[at]),
    )


def log_sum_exp(part: Array) -> Expr:
    return log(total(part.map(exp)))


def _equal(step: Step, a: Array, b: Array) -> Array:
    if len(a.shape) != len(b.shape) or not all(step.holds(same(m, n)) for m, n in zip(a.shape, b.shape, strict=True)):
        return Array.of(False)
    return Array((), lambda _: everywhere(step.elementwise(ex.equal, a, b), ex.truth))


def _close(step: Step, a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Array:
    def close(x: Expr, y: Expr) -> Expr:
        near = ex.is_finite(x - y) & (absolute(x - y) <= atol + rtol * absolute(y))
        return ex.any_of((ex.equal(x, y), near, ex.lift(equal_nan) & ex.is_nan(x) & ex.is_nan(y)))

    near = step.elementwise(close, a, b)
    return Array((), lambda _: everywhere(near, ex.truth))


def _running_product(step: Step, x: Array, dim: int, dtype: Any = None) -> Array:
    x, at = converted(x, step.dtype), x.axis(dim)

    def element(index: Position) -> Expr:
        return _product(Array([concrete(index[at], "cumprod") + 1], lambda j: x[replaced(index, at, *j)]))

    return Array(x.shape, element) if x.shape else x


MEANINGS: Mapping[str, Meaning] = {
    "sum": _of_type(total),
    "nansum": _of_type(lambda part: total(part.map(lambda value: ex.choose(ex.is_nan(value), 0, value)))),
    "mean": _of_type(mean),
    "prod": _of_type(_product),
    "cumsum": _running_sum,
    "cumprod": _running_product,
    "amax": partial(_extreme, greatest),
    "amin": partial(_extreme, least),
    "max.default": partial(_extreme, greatest),
    "min.default": partial(_extreme, least),
    "max.dim": partial(_with_place, greatest),
    "min.dim": partial(_with_place, least),
    "argmax": partial(_place, greatest),
    "argmin": partial(_place, least),
    "any": partial(_quantifier, True),
    "all": partial(_quantifier, False),
    "count_nonzero": lambda step, x, dim=None: reduced(x.map(ex.truth), dim, False, total),
    "linalg_vector_norm": _norm,
    "linalg__powsum": _power_sums,
    "var.correction": _variance,
    "std.correction": _deviation,
    "var_mean.correction": partial(_with_mean, _variance),
    "std_mean.correction": partial(_with_mean, _deviation),
    "logsumexp": lambda step, x, dim, keepdim=False: reduced(x, dim, keepdim, log_sum_exp),
    **dict.fromkeys(("dot", "vdot", "mv", "mm.default", "bmm.default"), _product_of_matrices),
    **dict.fromkeys(("addmv", "addmm.default", "baddbmm.default"), _added_product),
    "equal": _equal,
    "allclose": _close,
}
