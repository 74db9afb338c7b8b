"""A convolution of any part of an image gives what torch's kernel does, whether or not it is taken for a halo."""

import random

import pytest
import torch
import torch.nn.functional as F

from dpverify.parallel.equivalence.lowerings import halos
from dpverify.parallel.equivalence.lowerings.step import Step
from dpverify.parallel.equivalence.lowerings.table import LOWERINGS
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.sources import Sources
from dpverify.parallel.equivalence.values import tensors
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.graph.operations import Given, View
from tests.parallel.equivalence.oracle import Oracle

LENGTH = 12


def _view(tensor):
    return View(0, tensor.dtype, tuple(tensor.shape), tensor.stride(), 0)


def _is_placed(rng, found):
    taps, stride, dilation = rng.randint(2, 3), rng.randint(1, 2), rng.randint(1, 2)
    start, length, before, after = rng.choice([0, 2, 3, 4]), rng.randint(5, 8), rng.randint(0, 2), rng.randint(0, 1)
    numbers = {"x": torch.randn(1, 2, LENGTH), "w": torch.randn(2, 2, taps), "g": torch.randn(1, 2, 2 * LENGTH)}
    numbers, table = {name: each.double() for name, each in numbers.items()}, Table()
    x, w, g = (Sources(table, {name: Facts()}).given(Given(_view(each), name)) for name, each in numbers.items())
    part = tensors.cat([tensors.zeros((1, 2, before)), x.narrow(2, start, length), tensors.zeros((1, 2, after))], 2)
    real = F.pad(numbers["x"][..., start : start + length], (before, after))
    for table.rank, given, image in ((None, x, numbers["x"]), (0, part, real)):
        options = [stride], [rng.randint(0, 2 if table.rank is None else 1)], [dilation], False, [0], 1
        maps = torch.ops.aten.convolution(image, numbers["w"], None, *options)
        found.clear()
        ours = LOWERINGS["convolution"](Step(table, [_view(maps)], None), given, w, None, *options)
        assert torch.allclose(Oracle(numbers).tensor(ours), maps)
    grad, wanted = (2, 6, maps.shape[2]), [True, True, False]
    theirs = torch.ops.aten.convolution_backward(numbers["g"].narrow(*grad), real, numbers["w"], None, *options, wanted)
    step = Step(table, [_view(real), _view(numbers["w"]), None], None)
    ours = LOWERINGS["convolution_backward"](step, g.narrow(*grad), part, w, None, *options, wanted)
    assert torch.allclose(Oracle(numbers).tensor(ours[1]), theirs[1])
    assert torch.allclose(
        Oracle(numbers).tensor(ours[0].narrow(2, before, length)), theirs[0].narrow(2, before, length)
    )
    return found[0] is not None


@pytest.mark.slow
def test_random_parts_of_an_image(monkeypatch):
    rng, found, placed = random.Random(0), [], halos.placed
    monkeypatch.setattr(halos, "placed", lambda *given: found.append(placed(*given)) or found[-1])
    assert 10 < sum(_is_placed(rng, found) for _ in range(150)) < 140
