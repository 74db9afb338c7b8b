"""Holds what a record means against what torch gives, on data and at sizes that the record never saw."""

import math
from dataclasses import dataclass, field

import torch
from torch.utils._pytree import tree_leaves

from dpverify.base.errors import Unmodelled
from dpverify.ir.evaluate import evaluate
from dpverify.parallel.algebra.evaluate import Evaluator
from dpverify.parallel.algebra.expressions import Source
from dpverify.parallel.capture.ranks.outcome import RankResult
from dpverify.parallel.capture.recording.events import View
from dpverify.parallel.elements.replay.process import Shared
from dpverify.parallel.elements.replay.samples import Disagreement
from dpverify.parallel.elements.replays import Group
from dpverify.parallel.ops.meanings.arrays import positions, sort_of

STYLES = ("ordinary", "ties", "awkward")
_TOLERANCES = {torch.float64: 1e-7, torch.float32: 2e-4, torch.float16: 2e-2, torch.bfloat16: 1e-1}


def draw(rng, shape, dtype, style):
    """Floats are multiples of 1/4, so that no comparison is a near thing."""

    def one():
        if dtype is torch.bool:
            return rng.random() < 0.5
        if style == "ties":
            return rng.choice((0, 0, 1, 2, -1) if dtype.is_signed else (0, 1, 2))
        if style == "awkward" and rng.random() < 0.4:
            if dtype.is_floating_point:
                return rng.choice((math.nan, math.inf, math.inf, -math.inf, -math.inf, 0))
            if dtype is not torch.int64:
                return rng.choice((torch.iinfo(dtype).min, torch.iinfo(dtype).max, 100))
        size = rng.randint(1, 12) * (rng.choice((1, 1, -1)) if dtype.is_signed else 1)
        return size / 4 if dtype.is_floating_point else size

    return torch.tensor([one() for _ in range(math.prod(shape))], dtype=dtype).reshape(shape)


def results(value):
    return [leaf for leaf in tree_leaves(value) if leaf is not None]


def with_gradients(function, names):
    """Its results, and then the gradients of these inputs. The input "seed" gives the gradients of the results."""

    def both(arguments):
        leaves = [arguments[name].requires_grad_() for name in names]
        made = function({**arguments, **{name: leaf.clone() for name, leaf in zip(names, leaves, strict=True)}})
        roots = [each for each in made if isinstance(each, torch.Tensor) and each.requires_grad]
        seeds = [arguments["seed"][: root.numel()].view(root.shape).to(root.dtype) for root in roots]
        return made + results(torch.autograd.grad(roots, leaves, seeds, allow_unused=True))

    return both


def run(function, inputs, sizes):
    """What torch gives, or the exception that it raises."""
    try:
        return function({**{name: tensor.clone() for name, tensor in inputs.items()}, **sizes})
    except Exception as error:
        return error


class _Unknown(Exception):
    """The value depends on unwritten memory, or on something else that the meaning leaves open."""


class _Values(Evaluator):
    def __init__(self, inputs, sizes):
        listed = {name: tensor.tolist() for name, tensor in inputs.items()}

        def cell(source, index):
            if not source.given:
                raise _Unknown
            value = listed[source.name]
            for part in index:
                assert part >= 0, "a meaning reads before the start of an input"
                value = value[part]
            return value + 0

        super().__init__(cell, sizes)
        self.divided_by_zero = False  # the algebra does not say which infinity that gives

    def _compute(self, node, variables):
        self.divided_by_zero |= node.op == "div" and self._value(node.args[1], variables) == 0
        return super()._compute(node, variables)

    def size(self, length):
        return length if isinstance(length, int) else evaluate(length, self._sizes)


@dataclass
class Tally:
    wrong: list = field(default_factory=list)
    unmodelled: list = field(default_factory=list)
    compared: int = 0  # runs of torch
    rows: set = field(default_factory=set)  # that those runs used

    def replay(self, name, recorded, inputs):
        """The replayed record, or None if it is not modelled. `inputs` has the shape and dtype of each."""
        sources = {
            key: Source(key, tuple(shape), sort_of(dtype), finite=not dtype.is_floating_point, given=True)
            for key, (shape, dtype) in inputs.items()
        }
        try:
            return Group([RankResult(record=recorded.record)], Shared("rank", sources)).replay()
        except Disagreement as error:
            self.wrong.append(f"{name}: {error.cause}")
        except Unmodelled as error:
            self.unmodelled.append(f"{name}: {error.cause}")
        return None

    def compare(self, call, recorded, group, inputs, sizes):
        try:
            problem = self._problem(call, recorded, group, inputs, sizes)
        except Unmodelled as error:
            self.unmodelled.append(f"{call.name}: {error.cause}")
        except _Unknown:
            pass
        else:
            shown = {name: tensor.tolist() for name, tensor in inputs.items() if name != "seed"}
            self.wrong += [f"{call.name}: {problem}, at {sizes} on {shown}"] if problem else []

    def _problem(self, call, recorded, group, inputs, sizes):
        value, replay = _Values(inputs, sizes), group.replays[0]
        if not all(value(turn.condition) for turn in group.run.branches):
            return None
        real, symbolic = run(call.function, inputs, sizes), recorded.record.sizes is not None
        raises = recorded.error or not all(map(value, group.requirements))
        if isinstance(real, Exception):
            return None if raises else f"torch raises {real!r:.200}"
        if raises and symbolic and recorded.error:  # a real run has the last word on such an error
            self.unmodelled.append(f"{call.name}: {recorded.error}")
            return None
        if raises:
            return f"torch does not raise ({recorded.error})"
        self.compared += 1
        self.rows |= recorded.rows
        if len(real) != len(replay.result):
            return f"torch gives {len(real)} results"
        floats = [each.dtype for each in (*inputs.values(), *real) if isinstance(each, torch.Tensor)]
        tolerance = max(_TOLERANCES.get(dtype, 0) for dtype in (torch.float64, *floats))
        for at, (array, view, tensor) in enumerate(zip(replay.result, recorded.record.result, real, strict=True)):
            tensor = torch.as_tensor(tensor).detach()
            problem = _layout_problem(view, tensor, value) if isinstance(view, View) else None
            if problem := problem or _value_problem(array, tensor, value, tolerance):
                return f"result {at} {problem}"
        return None


def _layout_problem(view, tensor, value):
    shape, strides = (tuple(map(value.size, side)) for side in view.layout[:2])
    if (shape, view.dtype) != (tuple(tensor.shape), tensor.dtype):
        return f"has {view.dtype} {shape}, but in torch {tensor.dtype} {tuple(tensor.shape)}"
    if tensor.numel() and any(n > 1 and a != b for n, a, b in zip(shape, strides, tensor.stride(), strict=True)):
        return f"has strides {strides}, but in torch {tensor.stride()}"
    return None


def _value_problem(array, tensor, value, tolerance):
    for index, real in zip(positions(tuple(tensor.shape)), tensor.reshape(-1).tolist(), strict=True):
        try:
            ours = value(array[index])
        except _Unknown:
            continue
        if ours != ours and real != real or (value.divided_by_zero and abs(ours) == abs(real) == math.inf):
            continue
        if abs(real) == math.inf and torch.finfo(tensor.dtype).max < ours * math.copysign(1, real):
            continue  # overflow is not judged
        slack = tolerance * tensor.is_floating_point()
        if not math.isclose(ours, real, rel_tol=slack, abs_tol=10 * slack):
            return f"has {ours} at {index}, but in torch {real}"
    return None
