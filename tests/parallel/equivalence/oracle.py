"""What the prover believes that a tensor holds, computed element by element from the definitions of its nodes.

It shares no index arithmetic with the prover. Numbers that differ only by rounding count as equal, so a sum that
cancels is 0 however it is scaled. A zero has no sign, and one over it is +inf.
"""

import math
from functools import reduce

import torch

from dpverify.parallel.algebra.expressions import const
from dpverify.parallel.equivalence.values.blocks import Stack
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.terms import IOTA

_ROUNDING = 1e-12
_MOST_KEPT = 2**14  # elements of a node that is computed whole; a larger one is computed only where it is read
_CONSTANTS = {"one": 1.0, "infinity": math.inf, "not a number": math.nan}


def same(a, b):
    return (a == b) | ((a - b).abs() < _ROUNDING * torch.minimum(a.abs(), b.abs()))


def total(parts):
    """Over the last dimension."""
    exact = parts.sum(-1)
    return torch.where(exact.abs() < _ROUNDING * parts.abs().sum(-1), 0, exact)


def _near_whole(x):
    return torch.where(same(x, x.round()), x.round(), x)


KERNELS = {
    **{name: getattr(torch, name) for name in ("exp", "sqrt", "abs", "tanh", "erf", "sin", "cos", "mul")},
    "log": lambda x: _near_whole(x).log(),
    "floor": lambda x: _near_whole(x).floor(),
    "reciprocal": lambda x: 1 / (x + 0.0),
    "less": lambda a, b: (a < b) & ~same(a, b),
    "equal": same,
    "hit": same,
    "nan": torch.isnan,
    "infinite": torch.isinf,
    "gate": lambda flag, x: torch.where(flag != 0, x, 0),
    "times_zero": lambda x: x * 0,
    "one_for_zero": lambda x: torch.where(x == 0, 1, x),
}


def addresses(sizes, offset, strides):
    """Of each point of a box, with a dimension for each digit."""
    found = torch.tensor(offset)
    for size, stride in zip(sizes, strides, strict=True):
        found = found[..., None] + torch.arange(size) * stride
    return found


class Oracle:
    def __init__(self, inputs, unknown=0):
        """`inputs` has a tensor for each name. `unknown` is 0 or 1, and chooses the numbers that nothing defines."""
        self._inputs, self._unknown, self._values = inputs, unknown, {}
        self.read_unknown = self.divided_by_zero = False

    def term(self, sizes, term):
        return self._read(term, addresses(sizes, term.offset, term.strides))

    def block(self, block):
        if isinstance(block, Stack):
            return torch.cat([self.block(part).view(block.rows, -1) for part in block.parts], 1).view(-1)
        assert block.size == math.prod(block.sizes)
        return self.term(block.sizes, block.term).reshape(-1)

    def tensor(self, tensor):
        return self.block(tensor.block)[addresses(tensor.shape, tensor.offset, tensor.strides)]

    def untrue_facts(self, nodes):
        """Those of the nodes whose facts do not hold of their numbers."""
        found = [(node, self._whole(node)) for node in nodes if node.size <= _MOST_KEPT]
        return [f"{node} has {node.facts}, but holds {each}" for node, each in found if not holds(node.facts, each)]

    def _read(self, term, places):
        values = self._elements(term.node, places) * float(term.scale.rational)
        for node, power in term.scale.factors:
            assert node.size == 1 and node.facts.finite and (power > 0 or node.facts.nonzero), term.scale
            values = values * self._whole(node)[0] ** power
        return values

    def _elements(self, node, places):
        assert bool(((places >= 0) & (places < node.size)).all()), f"{node} is read beyond its ends"
        return self._whole(node)[places] if node.size <= _MOST_KEPT else self._computed(node, places)

    def _whole(self, node):
        if node not in self._values:
            self._values[node] = self._computed(node, torch.arange(node.size))
        return self._values[node]

    def _computed(self, node, places):
        if not node.operands:
            return self._source(node, places)
        digits, rest = [], places
        for size in reversed(node.sizes):
            digits, rest = [rest % size, *digits], rest // size
        operands = []
        for term in node.operands:
            start = reduce(torch.add, map(torch.mul, digits, term.strides), torch.full_like(places, term.offset))
            box = addresses([size for size, _ in term.box], 0, [stride for _, stride in term.box])
            operands.append(self._read(term, start[..., None] + box.view(-1)))
        if node.op in ("sum", "max"):
            return total(torch.cat(operands, -1)) if node.op == "sum" else torch.cat(operands, -1).amax(-1)
        operands = [each.view(places.shape) for each in operands]
        if node.op == "wrap":
            low = -(2 ** (node.data[0] - 1)) * node.data[1]
            whole = operands[0].nan_to_num(0, 0, 0).round()  # it is not finite only where torch raises, or ignores it
            return (whole - low) % 2 ** node.data[0] + low if node.data[0] < 64 else whole
        self.divided_by_zero |= node.op == "reciprocal" and bool((operands[0] == 0).any())
        return KERNELS[node.op](*operands).double()

    def _source(self, node, places):
        if node is IOTA:
            return places.double()
        if node.op == "input":
            return self._inputs[node.data[0]].double().reshape(-1)[places]
        if node.op == "table":
            return torch.frombuffer(bytearray(node.data[1]), dtype=node.data[0]).double()[places]
        if node.op == "priorities":
            return (places + 1).double()
        if node.op == "windows":
            return _flags(*node.data).reshape(-1)[places]
        self.read_unknown |= node.op not in _CONSTANTS
        value = _CONSTANTS.get(node.op, max(node.facts.low, 0) + self._unknown)
        return torch.full(places.shape, float(value), dtype=torch.float64)


def _flags(number, taps, length, stride, padding, dilation, clamped, weights):
    flags = torch.zeros(number, taps, length, dtype=torch.float64)
    for place, weight in weights:
        flags.view(-1)[place] = weight
    for window in () if weights else range(number):
        if stride is None:
            reads = range(window * length // number, math.ceil((window + 1) * length / number))
            assert len(reads) <= taps
        else:
            reads = [window * stride + tap * dilation - padding for tap in range(taps)]
        inside = {tap: position for tap, position in enumerate(reads) if 0 <= position < length}
        for tap in range(taps) if clamped else inside:
            flags[window, tap, inside[min(max(tap, min(inside)), max(inside))]] = 1
    return flags


def holds(facts, values):
    """Whether the facts are true of these numbers, but for rounding."""
    nan, up, down = values.isnan(), values == math.inf, values == -math.inf
    if any(bool(found.any()) and not may for found, may in zip((nan, up, down), facts[4:], strict=True)):
        return False
    numbers, finite = values[~nan], values[values.isfinite()]
    low, high = float(facts.low), float(facts.high)
    within = (numbers >= low - 1e-7 * abs(low)) & (numbers <= high + 1e-7 * abs(high))
    whole = not facts.whole or torch.allclose(finite, finite.round(), rtol=1e-9, atol=1e-9)
    return whole and bool(within.all()) and not (facts.nonzero and bool((numbers == 0).any()))


def facts_like(values):
    """The strongest facts that are true of these numbers."""
    values = values.double()
    numbers, finite = values[~values.isnan()], values[values.isfinite()]
    up, down = bool((values == math.inf).any()), bool((values == -math.inf).any())
    low = -math.inf if down else const(finite.min().item() if len(finite) else 0).data
    high = math.inf if up else const(finite.max().item() if len(finite) else 0).data
    whole = bool((finite == finite.round()).all())
    return Facts(low, high, bool((numbers != 0).all()), whole, bool(values.isnan().any()), up, down)
