"""Softmax and the common losses, forward and backward."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from operator import mul, sub
from typing import Any

from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.equivalence.lowerings.indexing import is_within, picked, spread
from dpverify.parallel.equivalence.lowerings.reductions import axes, mean
from dpverify.parallel.equivalence.lowerings.step import Lowering, Step, same
from dpverify.parallel.equivalence.values import blocks, tensors
from dpverify.parallel.equivalence.values.tensors import Tensor
from dpverify.parallel.ops.meanings.elementwise import exp, log

_NONE, _MEAN = 0, 1  # values of a loss's `reduction`


def _exponents(step: Step, x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """What a softmax takes the exponentials of, and the sum of those.

    Torch takes off each row's maximum. That changes nothing where a mask leaves each row a finite element, and
    without it the facts show that no NaN comes out.
    """
    if x.size and x.shape and _is_masked(step, x.moved(dim, -1)):
        return x, step.map(lambda total: Expr("one_for_zero", total.sort, (total,)), step.sum([dim], exp, x))
    return _shifted(step, x, dim)


def _shifted(step: Step, x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    shifted = step.map(sub, x, step.max([dim], same, x)) if x.size else x
    return shifted, step.sum([dim], exp, shifted)


def _is_masked(step: Step, rows: Tensor) -> bool:
    """Whether some elements may be -inf, but not those of the first column, the last, or a diagonal at either end."""
    known, length = step.facts(rows), rows.shape[-1]
    if known.nan or known.up or not known.down:
        return False
    lines = [rows.narrow(-1, at, 1) for at in (0, length - 1)]
    if rows.dims > 1 and rows.shape[-2] <= length:
        strides = (*rows.strides[:-2], rows.strides[-2] + rows.strides[-1], 0)
        lines += [rows.narrow(-1, at, 1)._replace(strides=strides) for at in (0, length - rows.shape[-2])]
    return any(step.facts(line, closely=True).finite for line in lines)


def _softmax(step: Step, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return step.map(lambda value, total: exp(value) / total, *_exponents(step, x, dim))


def _log_softmax(step: Step, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    """Where -inf fills whole blocks, as in a vocabulary's padding, the facts of the rest do without a closer look."""
    terms = [piece.term for piece in blocks.pieces(x.elements())]
    exponents = _shifted if all(term.is_minus_infinity or term.node.facts.finite for term in terms) else _exponents
    return step.map(lambda value, total: value - log(total), *exponents(step, x, dim))


def _softmax_backward(step: Step, grad: Tensor, y: Tensor, dim: int, input_dtype: Any) -> Tensor:
    return step.map(lambda g, value, shared: value * (g - shared), grad, y, step.sum([dim], mul, grad, y))


def _log_softmax_backward(step: Step, grad: Tensor, y: Tensor, dim: int, input_dtype: Any) -> Tensor:
    totals = step.table.memo.get(_totals_of(grad, dim)) or step.sum([dim], same, grad)
    return step.map(lambda g, value, shared: g - exp(value) * shared, grad, y, totals)


def _totals_of(x: Tensor, dim: int) -> Hashable:
    return "totals", x.elements(), x.shape, x.axis(dim)


class _Samples:
    """The arguments of a likelihood, with the classes along dimension 1, where the labels have a length of 1."""

    def __init__(self, step: Step, x: Tensor, target: Tensor, weight: Tensor | None, ignored: int) -> None:
        self.x = x if x.dims > 1 else x.unsqueeze(0)
        self.labels = target.reshape(self.x.shape[0], 1, *self.x.shape[2:])
        classes = self.x.shape[1]
        self.counted = step.map(lambda label: ~ex.equal(label, ignored), self.labels)
        if not 0 <= ignored < classes:  # code that looks the labels up by itself puts a class in its place too
            self.labels = step.map(lambda counted, label: ex.choose(counted, label, 0), self.counted, self.labels)
        valid = step.map(lambda label: is_within(label, classes), self.labels)
        step.require(valid if classes else step.map(lambda counted: ~counted, self.counted))
        self.weights = weight and picked(step, weight.reshape(1, classes, *[1] * (self.x.dims - 2)), 1, self.labels)


def _negated(counted: Expr, value: Expr, weight: Expr) -> Expr:
    return ex.choose(counted, -value * weight, 0)


def _likelihood(
    step: Step, x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int
) -> list[Tensor]:
    given = _Samples(step, x, target, weight, ignored)
    losses = step.map(_negated, given.counted, picked(step, given.x, 1, given.labels), given.weights or 1)
    if reduction == _NONE and x.dims > 1:
        return [losses.reshape(*target.shape), tensors.zeros(())]
    dims = axes(losses, None)
    mass = step.sum(dims, lambda counted, each: ex.choose(counted, each, 0), given.counted, given.weights or 1)
    loss = step.map(Expr.__truediv__, step.sum(dims, same, losses), mass if reduction == _MEAN else 1)
    return [loss.reshape(), mass.reshape()]


def _likelihood_backward(
    step: Step,
    grad: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignored: int,
    mass: Tensor,
) -> Tensor:
    given = _Samples(step, x, target, weight, ignored)
    grad = grad.reshape(*given.labels.shape) if reduction == _NONE else grad.reshape()
    if reduction == _MEAN:
        grad = step.map(Expr.__truediv__, grad, mass.reshape())
    values = step.map(_negated, given.counted, grad, given.weights or 1)
    rows = spread(step, values, 1, given.labels, given.x.shape[1])
    if rows.size:  # each value is in its row once, or else torch has raised
        step.table.memo[_totals_of(rows, 1)] = values.expand(given.labels.shape)
    return rows.reshape(*x.shape)


def _squared_error(step: Step, x: Tensor, target: Tensor, reduction: int = _MEAN) -> Tensor:
    errors = step.map(lambda a, b: ex.power(a - b, 2), x, target)
    if reduction == _NONE:
        return errors
    dims = axes(errors, None)
    return (mean(step, dims, same, errors) if reduction == _MEAN else step.sum(dims, same, errors)).reshape()


def _squared_error_backward(step: Step, grad: Tensor, x: Tensor, target: Tensor, reduction: int) -> Tensor:
    step.require_floats("the gradient of a squared error")
    share = 2 / ex.lift(x.size if reduction == _MEAN else 1)
    return step.map(lambda g, a, b: share * (a - b) * g, grad, x, target)


LOWERINGS: Mapping[str, Lowering] = {
    "_softmax": _softmax,
    "_log_softmax": _log_softmax,
    "_softmax_backward_data": _softmax_backward,
    "_log_softmax_backward_data": _log_softmax_backward,
    **dict.fromkeys(("nll_loss_forward", "nll_loss2d_forward"), _likelihood),
    **dict.fromkeys(("nll_loss_backward", "nll_loss2d_backward"), _likelihood_backward),
    "mse_loss": _squared_error,
    "mse_loss_backward": _squared_error_backward,
}
