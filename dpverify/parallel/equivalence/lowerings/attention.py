"""Fused attention, forward and backward, with masks and grouped queries.

Tensors get the dimensions (batch, key head, query head of that key head, query, key, feature).
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from operator import mul

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.equivalence.lowerings.step import Lowering, Step, number, require_layout, same
from dpverify.parallel.equivalence.values import blocks
from dpverify.parallel.equivalence.values.tensors import Tensor, positions
from dpverify.parallel.equivalence.values.terms import facts_of
from dpverify.parallel.ops.meanings.elementwise import exp, log

_GROUP, _QUERY, _KEY, _FEATURE = 2, 3, 4, 5


class _Attention:
    def __init__(
        self,
        step: Step,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        dropout: float,
        causal: bool,
        mask: Tensor | None,
        scale: float | None,
    ) -> None:
        if (
            dropout
            or not (q.size and k.size)
            or k.shape != v.shape
            or q.shape[0] != k.shape[0]
            or q.shape[1] % k.shape[1]
        ):
            raise Unmodelled("fused attention is not modelled with dropout, or on these shapes")
        step.require_finite("fused attention", q, k, v)
        require_layout("fused attention", [-1], q, k, v)
        self._step, self._causal, self._heads = step, causal, k.shape[1]
        self.q, self.k, self.v = self.of_queries(q), self.of_keys(k), self.of_keys(v)
        self.scale = ex.lift(1 / math.sqrt(q.shape[-1]) if scale is None else number(scale, "a scale"))
        if causal and self.scale.data <= 0:  # the kernel scales the -inf by which it hides a key
            raise Unmodelled("causal fused attention is modelled with a positive scale")
        self._scores = step.map(mul, self.scale, step.sum([_FEATURE], mul, self.q, self.k))
        if mask is not None:
            known = [facts_of(piece.sizes, piece.term) for piece in blocks.pieces(mask.elements())]
            if any(each.nan or each.up for each in known):
                raise Unmodelled("fused attention is modelled with a mask that holds no NaN and no +inf")
            grouped = mask.expand((*q.shape[:3], k.shape[2])).unflatten(1, *self.q.shape[1:3])
            self._scores = step.map(Expr.__add__, self._scores, grouped.unsqueeze(_FEATURE))

    def of_queries(self, x: Tensor) -> Tensor:
        return x.unflatten(1, self._heads, x.shape[1] // self._heads).unsqueeze(_KEY)

    def of_keys(self, x: Tensor) -> Tensor:
        return x.unsqueeze(_GROUP, 2)

    def weights(self, shift: Tensor | int) -> Tensor:
        """The exponentials of the scores less the shift, and 0 where a query does not see a key."""
        powers = self._step.map(lambda score, less: exp(score - less), self._scores, shift)
        if not self._causal:
            return powers
        places = (positions(powers.shape[dim], dim, powers.dims) for dim in (_QUERY, _KEY))
        return self._step.map(lambda power, query, key: ex.choose(query < key, 0, power), powers, *places)


def _forward(
    step: Step,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> list[Tensor]:
    """A query that sees no key gives zeros, and so does the logarithm of its total."""
    given = _Attention(step, q, k, v, dropout_p, is_causal, attn_mask, scale)
    total = step.sum([_KEY], same, given.weights(0))
    logarithm = step.map(lambda value: log(Expr("one_for_zero", value.sort, (value,))), total)
    output = step.sum([_KEY], mul, given.weights(logarithm), given.v)
    return [output.reshape(*q.shape), logarithm.reshape(*q.shape[:3])]


def _backward(
    step: Step,
    grad: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    output: Tensor,
    logarithm: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> list[Tensor]:
    given = _Attention(step, q, k, v, dropout_p, is_causal, attn_mask, scale)
    step.require_finite("the backward pass of fused attention", grad, output, logarithm)
    require_layout("the backward pass of fused attention", [-1], output)
    grad, weights = given.of_queries(grad), given.weights(given.of_queries(logarithm.unsqueeze(-1)))
    through = step.sum([_FEATURE], mul, grad, given.v), step.sum([_FEATURE], mul, grad, given.of_queries(output))
    scores = step.map(lambda weight, own, shared: given.scale * weight * (own - shared), weights, *through)
    return [
        step.sum([_KEY], mul, scores, given.k).reshape(*q.shape),
        step.sum([_GROUP, _QUERY], mul, scores, given.q).reshape(*k.shape),
        step.sum([_GROUP, _QUERY], mul, weights, grad).reshape(*v.shape),
    ]


LOWERINGS: Mapping[str, Lowering] = {
    "_scaled_dot_product_flash_attention_for_cpu": _forward,
    "_scaled_dot_product_flash_attention_for_cpu_backward": _backward,
}
