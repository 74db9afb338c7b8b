"""Declarations that carry the verdicts they must get, and a way to check them in this process."""

import pytest
import torch.distributed as dist

import dpverify as dv
from dpverify.base.errors import Unmodelled
from dpverify.base.ranges import Range
from dpverify.base.suite import Options
from dpverify.ir import terms
from dpverify.loading.core import boxes
from dpverify.loading.core.registry import declared_on
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.elements.all_owners import AllOwners
from dpverify.parallel.elements.attempt import Attempt
from dpverify.parallel.elements.fixed import AtOneSize
from dpverify.parallel.elements.per_owners import PerOwners

ERROR, MATCH, EQUAL = "no-error", "collectives-match", "equals-reference"
ROWS = {"x": dv.reals("owners", "k")}


def total(x):
    return x.sum(0)


def summed(x):
    dist.all_reduce(x)
    return x


def case(verdict, prop=EQUAL, reference=total, inputs=ROWS, says="", **keywords):
    """Declares a function. `says` is a part of the reason, or of the counterexample's sizes."""

    def declare(function):
        dv.distributed(reference, inputs=inputs, **keywords)(function)
        function.case = pytest.param(function, prop, verdict, says, id=function.__name__, marks=pytest.mark.slow)
        return function

    return declare


def cases_in(namespace):
    found = [value.case for value in namespace.values() if hasattr(value, "case")]
    assert found
    return pytest.mark.parametrize(("function", "prop", "verdict", "says"), found)


def checked(function, prop, k="1..", owners="1..", timeout=600):
    options = Options(Range.parse(k, "k"), Range.parse(owners, "owners"), jobs=1, timeout=timeout)
    (result,) = DistributedChecker(declared_on(function)[0], function.__name__).check([prop], options)
    return result


def rare():
    """760,761, which no search guesses, since it is in no source."""
    return sum(range(1234))


def attempted(function, prop):
    """The verdict of one prover and its reason, with no search beside it to hide a false proof.

    The declared ranges choose the prover: one size, one number of owners, or any.
    """
    checker = DistributedChecker(declared_on(function)[0], function.__name__)
    space = checker.space(Options(Range.parse("1..", "k"), Range.parse("1..", "owners"), jobs=1))
    attempt = Attempt(checker._setup(600), space, [prop])
    attempt.trials.prepare_to_prove()
    sizes = {name: terms.var(name) for name in space}
    try:
        if boxes.volume(space) == 1:
            AtOneSize(attempt, {name: each.low for name, each in space.items()}, 3).prove()
        elif space["owners"].count == 1:
            PerOwners(attempt, {**sizes, "owners": space["owners"].low}, {}).prove(0)
        else:
            AllOwners(attempt, sizes, {}).prove(0)
    except Unmodelled as obstacle:
        attempt.doubt(obstacle)
    if fault := attempt.outcome.faults.get(prop):
        return "refuted", str(fault.trial.sizes)
    doubt = attempt.outcome.doubts.get(prop)
    return ("undecided", doubt.text) if doubt else ("proved", "")
