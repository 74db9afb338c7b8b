"""Random programs of primitives, carried out on nodes and on numbers at once.

The reference runs a program as it is. Each rank runs it again on a slice of its rows or columns, and in its own way:
with partial sums, in other groupings and with scales elsewhere. A rank may also stray, so that a wrong match shows.
"""

import math
from fractions import Fraction
from functools import reduce
from operator import mul
from typing import NamedTuple

import torch

from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.equivalence.lowerings.step import Step, same
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import blocks, facts, tensors
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.terms import Term
from tests.parallel.equivalence import oracle
from tests.parallel.equivalence.oracle import KERNELS, Oracle

SIDE = 4  # each value is a square of so many rows
_FINITE = (0, 0, 1, -1, 0.5, -0.5, 2, -1.5)
INPUTS = {  # their facts, and the numbers that they are drawn from
    "x": (Facts(), _FINITE),
    "y": (Facts(), _FINITE),
    "wild": (facts.ANYTHING, (*_FINITE, *_FINITE, math.nan, math.inf, math.inf, -math.inf)),
    "mask": (Facts(high=0, down=True), (0, 0, -1, -math.inf)),
    "positive": (Facts(0, nonzero=True), (0.5, 1, 2)),
    "unsigned": (Facts(0), (0, 0, 1, 2)),
    "flag": (facts.FLAG, (0, 1)),
    "index": (facts.between(0, SIDE - 1, True), range(SIDE)),
    "label": (facts.between(-1, SIDE, True), range(-1, SIDE + 1)),
}
_FUNCTIONS = ("exp", "log", "sqrt", "abs", "floor", "tanh", "reciprocal", "reciprocal", "nan", "infinite")
_NUMBERS = (0, 1, -1, -1, 2, -2, 4, Fraction(1, 2), 3)


class Value(NamedTuple):
    tensor: tensors.Tensor
    numbers: torch.Tensor  # for each of several inputs

    def narrow(self, dim, start, length):
        return Value(self.tensor.narrow(dim, start, length), self.numbers.narrow(dim + 1, start, length))

    def permute(self, *order):
        return Value(self.tensor.permute(order), self.numbers.permute(0, *(dim + 1 for dim in order)))

    def unsqueeze(self, dim):
        return Value(self.tensor.unsqueeze(dim), self.numbers.unsqueeze(dim + 1))

    def expand(self, *shape):
        return Value(self.tensor.expand(shape), self.numbers.expand(-1, *shape))

    def reshape(self, *shape):
        return Value(self.tensor.reshape(*shape), self.numbers.reshape(-1, *shape))


class _SuggestingAll(Table):
    """Fingerprints only suggest, so no rule may rely on them to keep a wrong node away."""

    def alike(self, fingerprint):
        return [] if self.rank is None else [node for node in self.nodes if node.rank is None]


class Machine:
    """The primitives. Each notes what it made, so that all can be checked."""

    def __init__(self, rng, trials=3, suggests_all=False):
        self.table, self.made, self.inputs = _SuggestingAll() if suggests_all else Table(), [], {}
        self._step = Step(self.table, (), None)
        for name, (known, pool) in INPUTS.items():
            drawn = [rng.choices(rng.choice((pool, pool, rng.sample(pool, 2))), k=SIDE**2) for _ in range(trials)]
            node = self.table.source("input", (name, (SIDE, SIDE)), SIDE**2, known)
            tensor = tensors.dense(blocks.piece((SIDE**2,), Term(UNIT, node, 0, (1,))), (SIDE, SIDE))
            self.inputs[name] = Value(tensor, torch.tensor(drawn, dtype=torch.float64).view(-1, SIDE, SIDE))
        self._trials = trials

    def problems(self):
        for trial in range(self._trials):
            numbers = Oracle({name: value.numbers[trial] for name, value in self.inputs.items()})
            for at, (name, value) in enumerate(self.made):
                ours, theirs = numbers.tensor(value.tensor), value.numbers[trial]
                if not torch.allclose(ours, theirs, 1e-7, 1e-9, equal_nan=True):
                    yield f"primitive {at}, {name}, gives {ours.tolist()} and not {theirs.tolist()}"
            yield from numbers.untrue_facts(self.table.nodes)

    @property
    def stays_in_range(self):
        """Float64 is far from overflow and underflow."""
        sizes = torch.cat([value.numbers.reshape(-1) for _, value in self.made]).abs()
        return not (((sizes > 1e2) & sizes.isfinite()) | ((sizes > 0) & (sizes < 1e-4))).any()

    def _noted(self, name, tensor, numbers):
        self.made.append((name, Value(tensor.expand(numbers.shape[1:]), numbers.double())))
        return self.made[-1][1]

    def _map(self, name, formula, kernel, *values):
        tensor = self._step.map(formula, *(value.tensor._replace(dtype=None) for value in values))
        numbers = torch.broadcast_tensors(*(value.numbers.movedim(0, -1) for value in values))
        return self._noted(name, tensor, kernel(*numbers).movedim(-1, 0))

    def number(self, value):
        numbers = torch.full((self._trials, 1, 1), float(value), dtype=torch.float64)
        return Value(self._step.map(same, value).expand((1, 1)), numbers)

    def positions(self, dim, dims=2):
        tensor = tensors.positions(SIDE, dim, dims)
        return Value(tensor, torch.arange(SIDE).double().view(tensor.shape).expand(self._trials, *tensor.shape))

    def add(self, *values):
        return self._map("add", lambda *xs: ex.add(xs), lambda *xs: oracle.total(torch.stack(xs, -1)), *values)

    def maximum(self, *values):
        return self._map("maximum", lambda *xs: ex.maximum(xs), lambda *xs: reduce(torch.maximum, xs), *values)

    def mul(self, a, b):
        return self._map("mul", mul, mul, a, b)

    def scaled(self, a, factor):
        return self.mul(a, self.number(factor))

    def apply(self, name, a):
        special = {"reciprocal": lambda x: 1 / x, "nan": ex.is_nan, "infinite": ex.is_infinite}
        return self._map(name, special.get(name, lambda x: ex.apply(name, x)), KERNELS[name], a)

    def wrap(self, a, bits):
        half = 2 ** (bits - 1)
        return self._map("wrap", lambda x: ex.wrap(x, bits, True), lambda x: (x + half) % (2 * half) - half, a)

    def compare(self, name, a, b):
        return self._map(name, ex.equal if name == "equal" else ex.Expr.__lt__, KERNELS[name], a, b)

    def where(self, flag, a, b):
        def kernel(flag, a, b):
            return torch.where(flag != 0, a, b)

        return self._map("where", lambda flag, a, b: ex.choose(ex.truth(flag), a, b), kernel, flag, a, b)

    def reduce(self, op, dim, a):
        rows = a.numbers.movedim(dim + 1, -1)
        numbers = (oracle.total(rows) if op == "sum" else rows.amax(-1)).unsqueeze(dim + 1)
        return self._noted(f"{op} over {dim}", getattr(self._step, op)([dim], same, a.tensor), numbers)

    def matched(self, dim, index, position, value):
        tensor = self._step.matched([dim], index.tensor, position.tensor, value.tensor)
        hits = torch.where(oracle.same(index.numbers, position.numbers), value.numbers, 0)
        return self._noted("matched", tensor, oracle.total(hits.movedim(dim + 1, -1)).unsqueeze(dim + 1))

    def cat(self, values, dim):
        numbers = torch.cat([value.numbers for value in values], dim + 1)
        return self._noted("cat", tensors.cat([value.tensor for value in values], dim), numbers)


def program(rng):
    """Instructions: a kind, an option, and three earlier values by position. The inputs come first."""
    options = {
        **dict.fromkeys(("add", "add three", "mul", "maximum", "where", "product", "lookup", "distribute"), [None]),
        **dict.fromkeys(("sum", "max", "softmax", "mean of some"), (0, 1)),
        **dict.fromkeys(("scaled", "shifted", "less than"), _NUMBERS),
        "apply": _FUNCTIONS,
        "compare": ("less", "equal"),
        "moved": ("transposed", "rolled", "regrouped", "one", "row", "single", "single"),
        "positions": (0, 1),
    }
    kinds = [*options, "add", "mul", "sum", "scaled", "scaled", "moved", "moved", *["apply"] * 5]
    pool, instructions = rng.sample(range(len(INPUTS)), 3), []
    for at in range(rng.randint(2, 7)):
        kind, recent = rng.choice(kinds), pool + pool[-2:] * 2
        instructions.append((kind, rng.choice(options[kind]), pool[-1], rng.choice(recent), rng.choice(recent)))
        pool.append(len(INPUTS) + at)
    return instructions


def strayed(rng, instructions):
    """One instruction takes the option or an operand of another."""
    at, other = rng.randrange(len(instructions)), program(rng)
    kind, option, *operands = instructions[at]
    option = next((each[1] for each in other if each[0] == kind), option)
    operands[rng.randrange(3)] = rng.choice((*operands, rng.randrange(len(INPUTS) + at)))
    return [*instructions[:at], (kind, option, *operands), *instructions[at + 1 :]]


class Runner:
    def __init__(self, machine, rng=None):
        """With no `rng`, it is the reference."""
        self._machine, self._rng = machine, rng

    def run(self, instructions):
        values = list(self._machine.inputs.values())
        for kind, option, *operands in instructions:
            values.append(self._instruction(kind, option, *(values[at] for at in operands)).expand(SIDE, SIDE))
        return values[-1]

    def _varies(self, share=0.5):
        return self._rng is not None and self._rng.random() < share

    def _runs(self):
        """The start and the length of each shard."""
        if not self._varies(0.7):
            return [(0, SIDE)]
        return self._rng.choice([[(0, 2), (2, 2)], [(0, 1), (1, 3)], [(0, 3), (3, 1)], [(n, 1) for n in range(SIDE)]])

    def _sharded(self, function, *values):
        """An elementwise function, a slice at a time."""
        dim = int(self._varies())
        parts = [function(*(value.narrow(dim, *run) for value in values)) for run in self._runs()]
        return self._machine.cat(parts, dim)

    def _grouped(self, combine, *values):
        if not self._varies() or len(values) < 2:
            return combine(*values)
        return reduce(combine, self._rng.sample(values, len(values)))

    def _reduced(self, op, dim, part):
        """`part` takes a start and a length along the dimension."""
        m, runs = self._machine, self._runs()
        if self._varies(0.1):  # shards that overlap, and leave a gap
            runs[-1] = (runs[-1][0] // 2, runs[-1][1])
        factor = self._rng.choice((2, Fraction(1, 4), -1 if op == "sum" else 1)) if self._varies(0.3) else 1
        parts = [m.reduce(op, dim, m.scaled(part(*run), factor)) for run in runs]
        return m.scaled(self._grouped(m.add if op == "sum" else m.maximum, *parts), 1 / Fraction(factor))

    def _over(self, op, dim, a):
        return self._reduced(op, dim, lambda *run: a.narrow(dim, *run))

    def _instruction(self, kind, option, a, b, c):
        m = self._machine
        match kind:
            case "add" | "mul" | "maximum":
                return self._sharded(lambda *xs: self._grouped(getattr(m, kind), *xs), a, b)
            case "add three":
                return self._sharded(lambda *xs: self._grouped(m.add, *xs), a, b, m.scaled(c, -1))
            case "where":
                return self._sharded(m.where, b, a, c)
            case "scaled":
                return m.scaled(a, option)
            case "shifted":
                return self._sharded(lambda x: m.add(x, m.number(option)), a)
            case "less than":
                return self._sharded(lambda x: m.compare("less", x, m.number(option)), a)
            case "apply":
                return self._sharded(lambda x: m.apply(option, x), a)
            case "compare":
                return self._sharded(lambda *xs: m.compare(option, *xs), a, b)
            case "sum" | "max":
                return self._over(kind, option, a)
            case "positions":
                return m.add(m.positions(option), m.scaled(m.positions(1), -2) if a is b else a)
            case "moved":
                return self._moved(option, a)
            case "product":
                left, right = a.unsqueeze(1), b.permute(1, 0).unsqueeze(0)
                total = self._reduced("sum", 2, lambda *run: m.mul(left.narrow(2, *run), right.narrow(2, *run)))
                return total.reshape(SIDE, SIDE)
            case "distribute":
                if not self._varies(0.8):
                    return m.mul(m.reduce("sum", 1, a), b)
                return m.add(*(m.mul(m.reduce("sum", 1, a.narrow(1, *run)), b) for run in self._runs()))
            case "softmax":
                total = self._over("sum", option, m.apply("exp", b) if b is c else b)
                if self._varies():
                    return m.mul(m.apply("exp", a), m.apply("reciprocal", total))
                return m.apply("exp", m.add(a, m.scaled(m.apply("log", total), -1)))
            case "mean of some":
                flags = m.inputs["flag"] if option else b
                count = self._reduced("sum", 1, lambda *run: flags.narrow(0, *run).reshape(1, run[1] * SIDE))
                share = m.where(flags if b is c else m.inputs["flag"], m.apply("reciprocal", count), m.number(0))
                return m.mul(a, share)
        return self._lookup(a, m.inputs["index"] if b is c else m.inputs["label"] if a is b else b)

    def _moved(self, how, a):
        match how:
            case "transposed":
                return a.permute(1, 0)
            case "rolled":
                return self._machine.cat([a.narrow(1, 1, SIDE - 1), a.narrow(1, 0, 1)], 1)
            case "single":  # a node of one element, which may become a scale
                return self._machine.reduce("sum", 1, a.narrow(0, 0, 1).narrow(1, 0, 2))
            case "regrouped":
                return a.reshape(2, SIDE, 2).permute(1, 0, 2).reshape(SIDE, SIDE)
        return a.narrow(0, 1, 1) if how == "row" else a.narrow(0, 1, 1).narrow(1, 2, 1)

    def _lookup(self, table, index):
        """Each row of the table, at that row's indices. A shard shifts the indices, and masks those of others."""
        m, parts = self._machine, []
        for start, length in self._runs():
            rows, places = table.narrow(1, start, length).unsqueeze(1), m.positions(2, 3).narrow(2, 0, length)
            if length == SIDE:
                return m.matched(2, index.unsqueeze(2), places, rows).reshape(SIDE, SIDE)
            low, high = (m.number(bound + self._varies(0.1) - self._varies(0.1)) for bound in (start, start + length))
            inside = m.mul(
                m.add(m.number(1), m.scaled(m.compare("less", index, low), -1)), m.compare("less", index, high)
            )
            own = m.where(inside, m.add(index, m.number(self._varies(0.1) - start)), m.number(0))
            found = m.matched(2, own.unsqueeze(2), places, rows).reshape(SIDE, SIDE)
            parts.append(m.where(inside, found, m.number(0)) if self._varies() else m.mul(inside, found))
        return m.add(*parts)
