"""Looks for an input that `requires` admits, at sizes that are too large to run. Without one, anything would follow."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from functools import partial

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.equivalence.values import blocks
from dpverify.parallel.equivalence.values.blocks import Block
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.tensors import Tensor
from dpverify.parallel.equivalence.values.terms import Node
from dpverify.parallel.witness.evaluation import Evaluation, array_of, numbers

_TRIALS, _BLOCKS = 64, 8
_PLAIN = (1, 0, 2, -1, 0.5, 100, -100, 1e4)


def admits_some(flags: Tensor) -> bool:
    """Whether all are 1 on one of some inputs that are made of constant blocks. No constant is made coarser."""
    pieces = list(blocks.pieces(flags.elements()))
    for count in (1, _BLOCKS):
        evaluation = Evaluation(partial(_source, count, torch.Generator().manual_seed(0)))
        with contextlib.suppress(Unmodelled):
            evaluation.compute([piece.term for piece in pieces])
            admitted = torch.ones(_TRIALS, dtype=torch.bool)
            for part in (part for piece in pieces for part in blocks.pieces(evaluation.block(*piece[1:]))):
                values = array_of(part.sizes, part.term)
                admitted &= (values == 1).reshape(len(values), -1).all(1)
            if admitted.any():
                return True
    return False


def _source(count: int, generator: torch.Generator, node: Node) -> Block:
    if node.op == "table":
        return numbers((node.size,), torch.frombuffer(bytearray(node.data[1]), dtype=node.data[0])[None])
    if node.op != "input":
        raise Unmodelled("it rests on numbers that no run can choose")
    count, values = math.gcd(count, node.size), torch.tensor([*_values(node.facts)], dtype=torch.float64)
    chosen = torch.randint(len(values), (_TRIALS, count, 1), generator=generator)
    return numbers((count, node.size // count), values[chosen])


def _values(known: Facts) -> Iterator[float]:
    """The upper bound of a real input is excluded."""
    for value in dict.fromkeys((known.low, known.high, (known.low + known.high) / 2, *_PLAIN)):
        fits = value % 1 == 0 if known.whole else value < known.high
        if fits and math.isfinite(value) and known.low <= value <= known.high:
            yield float(value)
