"""Declarations that carry the verdicts they must get, and a way to check them in this process."""

import pytest
import torch.distributed as dist

import dpverify as dv
from dpverify.base.ranges import Range
from dpverify.base.suite import Options
from dpverify.python.core.registry import declared_on
from dpverify.python.kinds.distributed.strategy import DistributedChecker

ERROR, MATCH, EQUAL = "no-error", "collectives-match", "equals-reference"
ROWS = {"x": dv.reals("owners", "k")}


def total(x):
    return x.sum(0)


def summed(x):
    dist.all_reduce(x)
    return x


def case(verdict, prop=EQUAL, reference=total, inputs=ROWS, says="", slow=False, **keywords):
    """Declares a function. `says` is a part of the reason, or of the counterexample's sizes."""

    def declare(function):
        dv.distributed(reference, inputs=inputs, **keywords)(function)
        function.case = pytest.param(
            function, prop, verdict, says, id=function.__name__, marks=[pytest.mark.slow] * slow
        )
        return function

    return declare


def cases_in(namespace):
    found = [value.case for value in namespace.values() if hasattr(value, "case")]
    assert found
    return pytest.mark.parametrize(("function", "prop", "verdict", "says"), found)


def checked(function, prop, k="1..", owners="1..", timeout=120):
    options = Options(Range.parse(k, "k"), Range.parse(owners, "owners"), jobs=1, timeout=timeout)
    (result,) = DistributedChecker(declared_on(function)[0], function.__name__).check([prop], options)
    return result
