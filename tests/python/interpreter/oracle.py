"""Holds the interpreter and the prover against Python itself."""

import functools
import itertools
import linecache
import operator
import random
import textwrap
from collections import Counter
from numbers import Integral
from unittest.mock import ANY

import pytest

from dpverify.ir.evaluate import evaluate
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import FALSE, TRUE, Term, lift, var
from dpverify.layouts.interpreter import values
from dpverify.layouts.interpreter.calls import new_run
from dpverify.layouts.interpreter.iteration import is_a, items_of
from dpverify.layouts.interpreter.objects import from_python
from dpverify.layouts.interpreter.reals import Real
from dpverify.layouts.interpreter.run import Rank
from dpverify.layouts.models.table import MODELS
from dpverify.loading.core.declarations import by_name
from dpverify.solver.decide import HARDEST, decide
from tests.python.interpreter.shuffles import WithRealShuffles

RAISES = "raises"
RANK, OWNERS = 1, 3  # what a Model takes its process to be
_PRELUDE = """\
import collections, contextlib, dataclasses, enum, functools, itertools, logging, math, operator, os
import numpy as np
import dpverify as dv
LOG = logging.getLogger("case")
"""
_files = itertools.count()


def define(source, name="f"):
    """The function that this source defines, with the source where `linecache` finds it."""
    file, text = f"<case {next(_files)}>", _PRELUDE + textwrap.dedent(source)
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    namespace = {"__name__": "case"}
    exec(compile(text, file, "exec"), namespace)
    return namespace[name]


class Model:
    """A function of a, b and c, interpreted once for all integers."""

    def __init__(self, function, *, reals=False):
        self.function = function
        self.rows = []  # the key of each model that was called
        models = {row: self._recorded(row) for row in MODELS}
        self.run = run = new_run(TRUE, "test", models, reals=reals, rank=Rank(lift(RANK), lift(OWNERS)))
        self.result = run.evaluate(lambda: self._top(run.call(from_python(run, function), *map(var, "abc"))))

    def _recorded(self, row):
        @functools.wraps(MODELS[row])
        def model(*args, **keywords):
            self.rows.append(row)
            return MODELS[row](*args, **keywords)

        return model

    def _top(self, value):
        return self.run.new(list, items_of(self.run, value)) if is_a(value, values.Stream) else value

    def predicted(self, *args):
        inputs = dict(zip("abc", args, strict=True))
        for hazard in self.run.findings.hazards:
            here = substitute(hazard.condition, {var(name): value for name, value in inputs.items()})
            if here is not FALSE and decide(here, HARDEST).status == "sat":
                return hazard.limit or RAISES
        return self._concrete(self.result, WithRealShuffles(inputs))

    def actual(self, *args):
        try:
            result = self.function(*args)
            return _plain(list(result) if hasattr(result, "__next__") else result)
        except Exception:
            return RAISES

    def _concrete(self, value, inputs):
        match value:
            case Term():
                return _plain(evaluate(value, inputs))
            case values.NumpyScalar(term):
                return self._concrete(term, inputs)
            case values.Choice(condition, yes, no):
                return self._concrete(yes if evaluate(condition, inputs) else no, inputs)
            case values.RangeValue():
                start, stop, step, length = (evaluate(term, inputs) for term in vars(value).values())
                assert length == len(range(start, stop, step))
                return ("range", start, stop, step)
            case values.Tuple(items):
                return ("tuple", *self._items(items, inputs))
            case values.Array():
                return self._array(value, inputs)
            case values.Ref():
                return ("list", *self._items(self.run.read(value), inputs))
            case Real():
                (weight,) = [weight for when, weight in value.scalar("a case") if evaluate(when, inputs)]
                top, bottom = (evaluate(part, inputs) for part in weight.fraction())
                return pytest.approx(top / bottom)
            case values.Unknown(why):
                raise LookupError(why)
        return value

    def _array(self, array, inputs):
        memory = list(self._items(self.run.read(array.storage), inputs))
        shape = tuple(evaluate(size, inputs) for size in array.sizes) if array.sizes is not None else (len(memory),)
        offset, *strides = (evaluate(term, inputs) for term in (array.offset, *array.strides))
        places = [offset + sum(map(operator.mul, index, strides)) for index in itertools.product(*map(range, shape))]
        assert min(places, default=0) >= 0
        assert not array.whole or places == list(range(len(memory)))
        dtype = ANY if evaluate(array.of_floats, inputs) or array.may_be_ints else array.dtype
        return (array.library, dtype, shape, *[memory[place] for place in places])

    def _items(self, items, inputs):
        if not isinstance(items, tuple):
            if isinstance(items, values.Unknown):
                raise LookupError(items.why)
            yield from self._items(items.yes if evaluate(items.condition, inputs) else items.no, inputs)
            return
        for node in items:
            if isinstance(node, values.Loop):
                assert evaluate(node.count, inputs) >= 0
                for index in range(evaluate(node.count, inputs)):
                    yield from self._items(values.put(node.body, {node.index: index}), inputs)
            elif isinstance(node, values.Sorted):
                yield from sorted(self._items(node.body, inputs))
            elif isinstance(node, values.Hidden):
                raise LookupError("a list that was still being built")
            elif evaluate(node.guard, inputs):
                yield self._concrete(node.value, inputs)


def model_of(body, before="", *, reals=False):
    """The model of f(a, b, c) with this body, in a module that starts with `before`."""
    lines = textwrap.indent(textwrap.dedent(body), "    ")
    return Model(define(f"{textwrap.dedent(before)}\ndef f(a, b, c):\n{lines}\n"), reals=reals)


def assert_agrees(model):
    """At some small inputs, the model gives what the function does. The function must return at one of them."""
    pick = random.Random(0).randint
    inputs = [(0, 0, 0), (1, 1, 1), (6, 2, 1), *[tuple(pick(low, 9) for _ in "abc") for low in (-7, -7, 0) * 10]]
    actual = {args: model.actual(*args) for args in inputs}
    assert {args: model.predicted(*args) for args in inputs} == actual
    assert any(result != RAISES for result in actual.values())


def _plain(value):
    """A form in which True differs from 1, and a list from a tuple."""
    if isinstance(value, range):
        return ("range", value.start, value.stop, value.step)
    if type(value).__name__ in ("ndarray", "Tensor", "int32"):
        dtype = str(value.dtype).removeprefix("torch.")
        elements = map(_plain, value.reshape(-1).tolist())
        return (type(value).__module__, "real" if "float" in dtype else dtype, tuple(value.shape), *elements)
    if isinstance(value, list | tuple):
        return ("list" if isinstance(value, list) else "tuple", *map(_plain, value))
    value = value.item() if hasattr(value, "item") else value
    return str(value) if isinstance(value, bool) else value


def broken(declaration, sizes):
    """The properties of a partition that fail at these sizes, by running every rank."""
    k, owners = sizes["k"], sizes["owners"]
    if declaration.requires and not declaration.requires(**by_name(declaration.requires, sizes)):
        return set()
    shards = []
    for rank in range(owners):
        try:
            shards.append(list(declaration.function(k, owners, rank, **{n: sizes[n] for n in declaration.over})))
        except Exception:
            continue
    complete = len(shards) == owners
    live = [[c for c in shard if c is not None] for shard in shards]
    times = Counter(itertools.chain(*live))
    wanted = range(k - k % owners if declaration.allow_remainder else k)
    if declaration.must_cover:
        wanted = declaration.must_cover(**by_name(declaration.must_cover, sizes))
    fails = {
        "no-error": not complete,
        "in-bounds": any(not isinstance(c, Integral) or not 0 <= c < k for c in times),
        "covered": complete and any(c not in times for c in wanted),
        "exclusive": any(n > 1 for n in times.values()),
        "equal-lengths": complete and len(set(map(len, shards))) > 1,
        "balanced": any(len(a) - len(b) > 1 for a in live for b in live),
        "non-empty": not all(live),
        "round-trip": complete and bool(declaration.gather) and not _comes_back(declaration.gather, shards, k),
    }
    return {name for name in declaration.properties if fails[name]}


def _comes_back(gather, shards, k):
    try:
        return list(gather(shards, k)) == list(range(k))
    except Exception:
        return False


def first_failures(declaration, ks, owner_counts):
    """For each property that fails at some small size, the least such size."""
    found = {}
    extras = [itertools.islice(values, 4) for values in declaration.over.values()]
    for row in itertools.product(owner_counts, ks, *extras):
        sizes = dict(zip(("owners", "k", *declaration.over), row, strict=True))
        for name in broken(declaration, sizes):
            found.setdefault(name, sizes)
    return found
