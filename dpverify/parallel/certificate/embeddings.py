"""Checks that a rank's operation reads the same elements as a part of the reference's, and states that for a solver."""

from __future__ import annotations

from collections.abc import Sequence

from dpverify.base.queries import Query
from dpverify.parallel.graph.evidence import Address, Embedding


def holds(step: Embedding) -> bool:
    """Both sides are affine in the digits, so they agree on the box if they do at its origin and along each edge."""
    if not _is_well_formed(step):
        return False
    lasts = [size - 1 for size in step.sizes]
    for length, (start, strides) in zip(step.axes, step.maps, strict=True):
        if start + sum(last * stride for last, stride in zip(lasts, strides, strict=True)) >= length:
            return False
    for (offset, strides), (their_offset, their_strides) in zip(step.ours, step.theirs, strict=True):
        gaps = [offset - their_offset, *strides]
        for weight, (start, moves) in zip(their_strides, step.maps, strict=True):
            if weight:
                gaps = [gap - weight * move for gap, move in zip(gaps, (start, *moves), strict=True)]
        if gaps[0] or any(gap and last for gap, last in zip(gaps[1:], lasts, strict=True)):
            return False
    return True


def _is_well_formed(step: Embedding) -> bool:
    """No map runs backwards, so each is least at the origin and greatest at the far corner."""
    return (
        (len(step.ours), len(step.maps)) == (len(step.theirs), len(step.axes))
        and all(size >= 0 for size in step.sizes)
        and all(len(strides) == len(step.sizes) for _, strides in (*step.ours, *step.maps))
        and all(len(strides) == len(step.axes) for _, strides in step.theirs)
        and all(min((start, *strides)) >= 0 for start, strides in step.maps)
    )


def query(step: Embedding) -> Query:
    """Asks for a point d of our box whose image a is outside their axes, or has another address."""
    digits, axes = [f"d{at}" for at in range(len(step.sizes))], [f"a{at}" for at in range(len(step.axes))]
    lines = [
        f"(declare-const {digit} Int) (assert (< (- 1) {digit} {size}))"
        for digit, size in zip(digits, step.sizes, strict=True)
    ]
    lines += [f"(define-fun {axis} () Int {_affine(each, digits)})" for axis, each in zip(axes, step.maps, strict=True)]
    claims = [f"(< (- 1) {axis} {length})" for axis, length in zip(axes, step.axes, strict=True)]
    claims += [f"(= {_affine(a, digits)} {_affine(b, axes)})" for a, b in zip(step.ours, step.theirs, strict=True)]
    lines.append(f"(assert (not (and true true {' '.join(claims)})))")
    return Query("An embedding.", "".join(f"{line}\n" for line in lines))


def _affine(address: Address, names: Sequence[str]) -> str:
    offset, strides = address
    parts = [f"(* {_number(stride)} {name})" for stride, name in zip(strides, names, strict=True) if stride]
    return f"(+ {_number(offset)} {' '.join(parts)})" if parts else _number(offset)


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"
