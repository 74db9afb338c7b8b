"""Checks that two sums take in the same elements with the same weights, and states that for a solver.

Write D(s) f for the difference f(a) - f(a + s). Its sum over n points that are s apart telescopes to D(n * s) f.
Any array is a difference, at any strides, of some f. So the sum of an array over a box is a few values of that f,
however large the box is, and a tiling holds if and only if those values cancel for every f.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

from dpverify.base.queries import Query
from dpverify.parallel.graph.evidence import Tiling


def holds(tiling: Tiling) -> bool:
    if any(size < 1 or stride < 1 for tile in tiling for size, stride in tile.digits):
        return False
    total: defaultdict[int, int] = defaultdict(int)  # the coefficient of f at each address
    for gaps, starts in _differences(tiling):
        values: defaultdict[int, int] = defaultdict(int)
        for weight, offset in starts:
            values[offset] += weight
        for gap in gaps:
            for address, weight in list(values.items()):
                if weight:
                    values[address + gap] -= weight
        for address, weight in values.items():
            total[address] += weight
    return not any(total.values())


def _differences(tiling: Tiling) -> Iterator[tuple[list[int], list[tuple[int, int]]]]:
    """For each shape of tile: the differences of f that its sum is, and each tile's whole weight and offset."""
    denominator = math.lcm(*(tile.weight.denominator for tile in tiling))
    shapes: dict[tuple[tuple[int, int], ...], list[tuple[int, int]]] = {}
    for weight, offset, digits in tiling:
        shapes.setdefault(digits, []).append((weight.numerator * (denominator // weight.denominator), offset))
    strides: list[int] = []  # the array is the difference of f at all of these
    for digits in shapes:
        strides += _without([stride for _, stride in digits], strides)
    for digits, starts in shapes.items():
        unsummed = _without(strides, [stride for _, stride in digits])
        yield [*(size * stride for size, stride in digits), *unsummed], starts


def _without(numbers: list[int], others: list[int]) -> list[int]:
    """Each of the others takes away one copy."""
    left = list(numbers)
    for other in others:
        if other in left:
            left.remove(other)
    return left


def query(tiling: Tiling) -> Query:
    """Asks for an f at which the tiles' sums do not cancel."""
    lines, sums = ["(declare-fun f (Int) Int)"], []
    for shape, (gaps, starts) in enumerate(_differences(tiling)):
        name = "f"
        for at, gap in enumerate(gaps):
            inner, name = name, f"box{shape}.{at}"
            lines.append(f"(define-fun {name} ((a Int)) Int (- ({inner} a) ({inner} (+ a {gap}))))")
        sums += [f"(* {_number(weight)} ({name} {_number(offset)}))" for weight, offset in starts]
    lines.append(f"(assert (distinct 0 (+ 0 0 {' '.join(sums)})))")
    shapes = dict.fromkeys(" ".join(f"{size}:{stride}" for size, stride in tile.digits) for tile in tiling)
    says = f"A tiling by {len(tiling)} boxes, whose sizes and strides are {', '.join(f'[{each}]' for each in shapes)}."
    return Query(says, "".join(f"{line}\n" for line in lines))


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"
