"""Sums, maxima, norms and products of matrices."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import mul, neg
from typing import Any, TypeAlias

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.equivalence.lowerings.elementwise import converted
from dpverify.parallel.equivalence.lowerings.step import Lowering, Step, number, same
from dpverify.parallel.equivalence.values import tensors
from dpverify.parallel.equivalence.values.tensors import Tensor
from dpverify.parallel.ops.meanings.arrays import cast
from dpverify.parallel.ops.meanings.elementwise import absolute, exp, log, power, sqrt

Dims: TypeAlias = int | Sequence[int] | None


def axes(x: Tensor, dim: Dims) -> list[int]:
    listed = [dim] if isinstance(dim, int) else dim or range(x.dims)
    return sorted({x.axis(each) for each in listed}) if x.shape else []


def count(x: Tensor, dims: Sequence[int]) -> int:
    return math.prod([x.shape[dim] for dim in dims])


def mean(step: Step, dims: Sequence[int], function: Callable[..., Expr], x: Tensor, *others: Any) -> Tensor:
    """The first operand has the whole shape."""
    return step.map(Expr.__truediv__, step.sum(dims, function, x, *others), count(x, dims))


def _of_type(step: Step, total: Tensor) -> Tensor:
    """A sum of whole numbers wraps in a narrow type, and one of flags is a flag."""
    dtype = step.output.dtype
    return total if dtype.is_floating_point else step.map(partial(cast, dtype=dtype), total._replace(dtype=int))


def _reduction(reduce: Callable[..., Tensor]) -> Lowering:
    """For an operator with the arguments of `sum`."""

    def lowering(step: Step, x: Tensor, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
        return reduce(step, axes(x, dim), x).reshape(*step.output.shape)

    return lowering


def _sum(step: Step, dims: Sequence[int], x: Tensor) -> Tensor:
    return _of_type(step, step.sum(dims, same, converted(step, x, step.output.dtype)))


def _sum_of_numbers(step: Step, dims: Sequence[int], x: Tensor) -> Tensor:
    return _sum(step, dims, step.map(lambda v: ex.choose(ex.is_nan(v), 0, v), x)._replace(dtype=x.dtype))


def _least(step: Step, dims: Sequence[int], x: Tensor) -> Tensor:
    return step.map(neg, step.max(dims, neg, x))


def _with_place(least: bool, step: Step, x: Tensor, dim: int | None = None, keepdim: bool = False) -> list[Tensor]:
    x, dim = (x.reshape(x.size), 0) if dim is None or not x.shape else (x, x.axis(dim))
    best = _least(step, [dim], x) if least else step.max([dim], same, x)
    place = first_place(step, x, dim, best)
    step.mark_choices([place])
    return [each.reshape(*step.output.shape) for each in (best, place)]


def first_place(step: Step, x: Tensor, dim: int, best: Tensor) -> Tensor:
    """The first position along a dimension that holds the best value or a NaN."""
    length, places = x.shape[dim], tensors.positions(x.shape[dim], dim, x.dims)
    found = step.map(lambda v, b, at: ex.choose(ex.equal(v, b) | ex.is_nan(v), at, length - 1), x, best, places)
    return _least(step, [dim], found)


def _quantifier(every: bool, step: Step, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    flags = step.map(ex.truth, x)
    dims = [] if dim is not None and not isinstance(dim, int) and not dim else axes(x, dim)
    if not count(x, dims):
        return step.map(same, int(every))
    return (_least(step, dims, flags) if every else step.max(dims, same, flags)).reshape(*step.output.shape)


def _are_equal(step: Step, a: Tensor, b: Tensor) -> Tensor:
    return _quantifier(True, step, step.map(ex.equal, a, b)) if a.shape == b.shape else tensors.zeros(())


def _power_sums(
    step: Step, x: Tensor, order: Any = 2, dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    if not 0 < (order := number(order, "the order of a norm")) < math.inf:
        raise Unmodelled(f"a norm of order {order} is not modelled")
    total = step.sum(axes(x, dim), lambda v: power(v if order % 2 == 0 else absolute(v), ex.lift(order)), x)
    return total.reshape(*step.output.shape)


def _norm(step: Step, x: Tensor, order: Any = 2, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    if (order := number(order, "the order of a norm")) == math.inf:
        return step.max(axes(x, dim), absolute, x).reshape(*step.output.shape)
    return step.map(lambda total: power(total, 1 / ex.lift(order)), _power_sums(step, x, order, dim))


def _moments(
    root: bool, step: Step, x: Tensor, dim: Dims = None, *, correction: Any = None, keepdim: bool = False
) -> list[Tensor]:
    step.require_finite("a variance", x)
    dims = axes(x, dim)
    centre = mean(step, dims, same, x)
    freedom = max(count(x, dims) - number(1 if correction is None else correction, "a correction"), 0)
    squares = step.sum(dims, lambda v, c: ex.power(v - c, 2), x, centre)
    step.mark([squares], x)
    spread = step.map(lambda total: sqrt(total / freedom) if root else total / freedom, squares)
    return [each.reshape(*step.output.shape) for each in (spread, centre)[: len(step.outputs)]]


def _log_sum_exp(step: Step, dims: Sequence[int], x: Tensor) -> Tensor:
    return step.map(log, step.sum(dims, exp, x))


def _running_sum(step: Step, x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    x = converted(step, x, step.output.dtype).expand(x.shape)
    if not x.shape:
        return x
    dim, length = x.axis(dim), x.shape[dim]
    ends, starts = (tensors.positions(length, at, x.dims + 1) for at in (dim, dim + 1))
    total = step.sum([dim + 1], lambda v, end, at: ex.choose(end < at, 0, v), x.unsqueeze(dim), ends, starts)
    return _of_type(step, total).reshape(*x.shape)


def _product(step: Step, a: Tensor, b: Tensor) -> Tensor:
    """Of two vectors, a matrix and a vector, two matrices, or two batches of matrices."""
    if b.dims > 1:
        a, b = a.unsqueeze(-2), b.moved(-2, -1).unsqueeze(-3)
    total = _of_type(step, step.sum([-1], mul, a, b))
    step.mark_product(total, a, b)
    return total.reshape(*total.shape[:-1])


def _added_product(step: Step, x: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """With beta = 0, a NaN in x is left out. With alpha = 0, one in the product may be."""
    beta, alpha = number(beta, "a factor of a product"), number(alpha, "a factor of a product")
    if not step.output.dtype.is_floating_point:
        raise Unmodelled("a product of integer matrices with an addend is not modelled")
    if not alpha:
        step.require_finite("a product with alpha=0", a, b)
    return step.map(lambda v, p: beta * v + alpha * p, x if beta else 0, _product(step, a, b))


LOWERINGS: Mapping[str, Lowering] = {
    "sum": _reduction(_sum),
    "nansum": _reduction(_sum_of_numbers),
    "count_nonzero": _reduction(lambda step, dims, x: step.sum(dims, ex.truth, x)),
    "mean": _reduction(lambda step, dims, x: mean(step, dims, same, x)),
    **dict.fromkeys(("amax", "max.default"), _reduction(lambda step, dims, x: step.max(dims, same, x))),
    **dict.fromkeys(("amin", "min.default"), _reduction(_least)),
    "max.dim": partial(_with_place, False),
    "min.dim": partial(_with_place, True),
    "argmax": lambda *args: _with_place(False, *args)[1],
    "argmin": lambda *args: _with_place(True, *args)[1],
    "logsumexp": _reduction(_log_sum_exp),
    "any": partial(_quantifier, False),
    "all": partial(_quantifier, True),
    "equal": _are_equal,
    "cumsum": _running_sum,
    "linalg_vector_norm": _norm,
    "linalg__powsum": _power_sums,
    **dict.fromkeys(("var.correction", "var_mean.correction"), partial(_moments, False)),
    **dict.fromkeys(("std.correction", "std_mean.correction"), partial(_moments, True)),
    **dict.fromkeys(("dot", "vdot", "mv", "mm.default", "bmm.default"), _product),
    **dict.fromkeys(("addmv", "addmm.default", "baddbmm.default"), _added_product),
}
