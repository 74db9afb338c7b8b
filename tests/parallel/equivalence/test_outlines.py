"""A second layer takes over what an expansion has shown of the first, but only if it poses the same problem."""

import random

import pytest

from dpverify.parallel.equivalence.rules import expansions
from tests.parallel.equivalence.fuzzing import Machine
from tests.parallel.equivalence.test_expansions import _average, _greatest, _masked, _online, _total
from tests.parallel.equivalence.test_wrong_claims import _is_proved, _Square


def _proved(machine, *layers):
    """Each layer has the names of its inputs, the reference's formula and the rank's."""
    at, sides = _Square(machine, machine.positions(1)), []
    for ahead in (1, 2):  # operands go by age, so the masks must be older than all layers
        _masked(_Square(machine, machine.inputs["label"]), at, ahead)
    for machine.table.rank, side in ((None, 1), (0, 2)):
        inputs = ([_Square(machine, machine.inputs[name]) for name in layer[0].split()] for layer in layers)
        sides.append([layer[side](*given, at).spread.value for layer, given in zip(layers, inputs, strict=True)])
    return [_is_proved(machine, *pair) for pair in zip(*sides, strict=True)]


def _attention(names, ahead=1, runs=((0, 2), (2, 2))):
    return (
        names,
        lambda x, y, at: _average(_masked(x.apply("tanh"), at, 1), y.apply("floor")),
        lambda x, y, at: _online(_masked(x.apply("tanh"), at, ahead), y.apply("floor"), runs),
    )


def _shift(names, factor=1):
    def shifted(x, y, at):
        return _total(x - _greatest(x), y) * (_greatest(x) * factor).apply("exp")

    return names, lambda x, y, at: _total(x, y), shifted


def test_a_second_layer_expands_nothing(monkeypatch):
    match, asked = expansions._Matcher.match, []
    monkeypatch.setattr(expansions._Matcher, "match", lambda *args: asked.append(args) or match(*args))
    assert _proved(Machine(random.Random(0)), _attention("x y")) == [True]
    once, machine = len(asked), Machine(random.Random(0))
    assert _proved(machine, _attention("x y"), _attention("y x")) == [True, True]
    assert len(asked) == 2 * once
    assert next(machine.problems(), None) is None


_OTHER = {
    "another mask": (_attention("x y"), _attention("y x", ahead=2)),
    "other elements": (_attention("x y"), _attention("y x", runs=((0, 2), (1, 2)))),
    "another scale": (_shift("x flag"), _shift("y flag", factor=2)),
    "other facts": (_shift("x y"), _shift("wild positive")),
}


@pytest.mark.parametrize("name", _OTHER)
def test_a_layer_that_differs_is_not_proved(name):
    machine = Machine(random.Random(0))
    assert _proved(machine, *_OTHER[name]) == [True, False]
    assert next(machine.problems(), None) is None
