"""Models of collections."""

from __future__ import annotations

from collections import OrderedDict
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.values import DefaultDict, External, Value
from dpverify.layouts.models.builtin_types import new_dict


def _defaultdict(run: Run, factory: Value, /) -> DefaultDict:
    if factory != External(list):
        raise Unmodelled("a defaultdict of anything but lists is not modelled")
    with run.within(run.context._replace(indices=(*run.context.indices, run.fresh()))):
        return DefaultDict(run.new(list, ()))


MODELS: Models = {
    "collections.OrderedDict": partial(new_dict, OrderedDict),
    "collections.defaultdict": _defaultdict,
}
