"""The tensors that no operation makes: inputs, random numbers and constants."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.equivalence.rules import formulas
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import blocks, facts, tensors
from dpverify.parallel.equivalence.values.blocks import Block
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.tensors import Complex, Tensor
from dpverify.parallel.equivalence.values.terms import IOTA, Node, Term, constant
from dpverify.parallel.graph.operations import Constant, Drawn, Given, View

_MOST_RUNS = 8  # of equal numbers, up to which a constant is so many pieces


def declared(dtype: Any, low: Fraction | int | None, high: Fraction | int | None, finite: bool) -> Facts:
    """Of an input. `high` is excluded."""
    if not finite:
        return facts.ANYTHING
    if dtype is torch.bool:
        return facts.FLAG
    if dtype.is_floating_point:
        return facts.between(-math.inf if low is None else low, math.inf if high is None else high, False)
    limits = torch.iinfo(dtype)
    return facts.between(limits.min if low is None else low, limits.max if high is None else high - 1, True)


class Sources:
    def __init__(self, table: Table, inputs: Mapping[str, Facts]) -> None:
        self._table, self._inputs = table, inputs
        self._tables: dict[Any, list[tuple[bytes, Node]]] = {}  # for each type
        self._constants: dict[tuple[Any, bytes], Block] = {}
        self.draws: dict[Node, Drawn] = {}

    def given(self, event: Given) -> Tensor:
        return self._whole("input", event.name, event.view, self._inputs[event.name])

    def drawn(self, event: Drawn) -> Tensor:
        low, high = (_exact(bound) for bound in event.bounds or (-math.inf, math.inf))
        known = facts.between(low, high, event.whole)
        if event.name is None:
            shape = event.view.shape
            return tensors.dense(blocks.piece(shape, formulas.unknown(self._table, shape, known, "random")), shape)
        numbers = self._whole("draw", event.name, event.view, known)
        self.draws.update((piece.term.node, event) for piece in blocks.pieces(numbers.block) if numbers.size)
        return numbers

    def _whole(self, op: str, name: str, view: View, known: Facts) -> Tensor:
        if not (size := math.prod(view.shape)):
            return tensors.zeros(view.shape)
        node = self._table.source(op, (name, view.shape), size, known)
        return tensors.dense(blocks.piece((size,), Term(UNIT, node, 0, (1,))), view.shape)

    def constant(self, event: Constant) -> Tensor | Complex:
        dtype, shape = event.view.dtype, event.view.shape
        key = dtype.to_real() if dtype.is_complex else dtype, event.data
        if key not in self._constants:
            self._constants[key] = self._block(*key) if event.data else blocks.EMPTY
        return tensors.of_numbers(self._constants[key], shape, dtype)

    def _block(self, dtype: Any, data: bytes) -> Block:
        numbers = torch.frombuffer(bytearray(data), dtype=dtype)
        numbers = numbers.double() if dtype.is_floating_point else numbers.long()
        if dtype is torch.uint64 and (numbers < 0).any():
            raise Unmodelled("a constant of 2**63 or more is not modelled")
        count, first, gaps = len(numbers), numbers[0].item(), numbers.diff()
        if not dtype.is_floating_point and count > 2 and 0 <= first < 2**40 and 0 < gaps.min() == gaps.max() < 2**20:
            return blocks.piece((count,), Term(UNIT, IOTA, first, (int(gaps[0]),)))
        values, lengths = numbers.unique_consecutive(return_counts=True)
        if len(values) == 1 or (node := self._within_table(dtype, data)) is None and len(values) <= _MOST_RUNS:
            runs = zip(values.tolist(), lengths.tolist(), strict=True)
            return blocks.stack(1, [blocks.piece((length,), constant(_exact(value), 1)) for value, length in runs])
        if node is None:
            made = self._table.source("table", (dtype, data), count, _facts_of(numbers))
            self._tables.setdefault(dtype, []).append((data, made))
            node = made, 0
        return blocks.piece((count,), Term(UNIT, node[0], node[1], (1,)))

    def _within_table(self, dtype: Any, data: bytes) -> tuple[Node, int] | None:
        for held, node in self._tables.get(dtype, ()):
            if (at := held.find(data)) >= 0 and at % dtype.itemsize == 0:
                return node, at // dtype.itemsize
        return None


def _exact(value: float) -> Fraction | int | float:
    return ex.const(value).data  # type: ignore[no-any-return]


def _facts_of(numbers: Any) -> Facts:
    known = numbers[numbers == numbers]
    if not len(known):
        return Facts(nan=True)
    low, high = known.min().item(), known.max().item()
    return facts.tidy(
        Facts(
            -math.inf if low == -math.inf else 0 if low == math.inf else _exact(low),
            math.inf if high == math.inf else 0 if high == -math.inf else _exact(high),
            nonzero=bool((known != 0).all()),
            whole=bool((known == known.floor()).all()),
            nan=len(known) < len(numbers),
            up=high == math.inf,
            down=low == -math.inf,
        )
    )
