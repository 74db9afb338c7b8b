"""Turns the cases of a row into calls, records those, and compares them with torch."""

import inspect
import random
from itertools import product

import torch

from tests.parallel.meanings.cases import INPUTS
from tests.parallel.meanings.comparing import STYLES, Tally, draw, results, run, with_gradients
from tests.parallel.meanings.recording import SIZES, Call, record_fixed, record_symbolic

USUAL = {"k": 3, "n": 2}
EDGES = [{"k": 1, "n": 1}, {"k": 0, "n": 2}, {"k": 2, "n": 0}, {"k": 4, "n": 4}]
_GRID = [{"k": k, "n": n} for k, n in product((0, 1, 2, 3, 5), (0, 1, 2, 3))]
_SEEDS = 64  # no result has more elements


def _names(case):
    return [name for name, each in inspect.signature(case).parameters.items() if each.kind is not each.KEYWORD_ONLY]


def shapes_of(case, dtype, sizes, backward):
    shapes = {name: INPUTS[name] for name in _names(case) if name in INPUTS}
    shapes |= {"seed": ((_SEEDS,), torch.float64, None)} if backward else {}
    return {name: ([sizes.get(size, size) for size in shape], own or dtype) for name, (shape, own, _) in shapes.items()}


def inputs_for(rng, shapes, sizes, style):
    def one(name, shape, dtype):
        if name == "seed" or INPUTS[name][2] is None:
            return draw(rng, shape, dtype, "ordinary" if name == "seed" else style)
        end = sizes.get(INPUTS[name][2], INPUTS[name][2])
        stray = (-1, end, -end - 1) if style == "awkward" or not end else ()
        values = [rng.choice([*range(end)] * 4 + [*stray]) for _ in range(torch.Size(shape).numel())]
        return torch.tensor(values, dtype=dtype).reshape(shape)

    return {name: one(name, *spec) for name, spec in shapes.items()}


def _function(case, backward):
    names = _names(case)

    def forward(arguments):
        return results(case(*[arguments[name] for name in names]))

    return with_gradients(forward, [n for n in names if n in INPUTS and not INPUTS[n][1]]) if backward else forward


def variants(cases, dtypes, backward):
    """Going backward is left out for a case that has no gradient."""
    for (number, case), dtype in product(enumerate(cases), dtypes):
        function = _function(case, backward)
        inputs = inputs_for(random.Random(0), shapes_of(case, dtype, USUAL, backward), USUAL, "ordinary")
        if not (backward and isinstance(run(function, inputs, USUAL), Exception)):
            yield f"case {number} of {dtype}{' with gradients' * backward}", case, function, dtype


def at_fixed_sizes(cases, settings):
    """`settings` has triples: dtypes, sizes, and whether to go backward too."""
    rng, tally, calls = random.Random(0), Tally(), []
    for dtypes, points, backward in settings:
        for (name, case, function, dtype), sizes in product(variants(cases, dtypes, backward), points):
            shapes = shapes_of(case, dtype, sizes, backward)
            calls.append((Call(name, function, inputs_for(rng, shapes, sizes, "ordinary"), sizes), shapes))
    for (call, shapes), recorded in zip(calls, record_fixed([call for call, _ in calls]), strict=True):
        if group := tally.replay(call.name, recorded, shapes):
            others = [inputs_for(rng, shapes, call.sizes, style) for style in (*STYLES, "awkward", "awkward")]
            for inputs in [call.inputs] if recorded.error and not group.run.branches else [call.inputs, *others]:
                tally.compare(call, recorded, group, inputs, call.sizes)
    return tally


def at_symbolic_sizes(cases, settings):
    """`settings` has triples: dtypes, whether to record the largest sizes first, and whether to go backward too."""
    rng, tally, calls, points = random.Random(0), Tally(), [], []
    for dtypes, downward, backward in settings:
        for name, case, function, dtype in variants(cases, dtypes, backward):
            calls.append(Call(name, function, shapes_of(case, dtype, SIZES, backward)))
            points.append([point for point in _GRID[:: -1 if downward else 1] if not backward or all(point.values())])
    for call, own, records in zip(calls, points, record_symbolic(calls, points), strict=True):
        for recorded in records:
            group = tally.replay(call.name, recorded, call.inputs)
            for sizes in filter(recorded.serves, own) if group else ():
                shapes = {name: (_at(shape, sizes), dtype) for name, (shape, dtype) in call.inputs.items()}
                tally.compare(call, recorded, group, inputs_for(rng, shapes, sizes, rng.choice(STYLES)), sizes)
    return tally


def _at(shape, sizes):
    return [size if isinstance(size, int) else sizes[size.data] for size in shape]
