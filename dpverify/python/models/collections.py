"""Models of collections."""

from __future__ import annotations

from dpverify.base.errors import Unmodelled
from dpverify.python.interpreter.run import Models, Run
from dpverify.python.interpreter.values import (
    DefaultDict,
    External,
    Value,
)


def _defaultdict(run: Run, factory: Value, /) -> DefaultDict:
    if factory != External(list):
        raise Unmodelled("a defaultdict of anything but lists is not modelled")
    with run.within(run.context._replace(indices=(*run.context.indices, run.fresh()))):
        return DefaultDict(run.new(list, ()))


MODELS: Models = {
    "collections.defaultdict": _defaultdict,
}
