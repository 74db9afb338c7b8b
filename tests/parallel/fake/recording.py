"""Declares a function and records it."""

import dpverify as dv
from dpverify.loading.core.registry import declared_on
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.equivalence.lowerings.table import LOWERINGS
from dpverify.parallel.graph.operations import Operation
from dpverify.parallel.runs import samples
from dpverify.parallel.runs.concrete import ConcreteRuns
from dpverify.parallel.runs.graphs import record
from tests.parallel.fake.executing import assert_same, execute

HUGE = 2**20  # a square of this side has 4 TB


def runs_of(function, inputs, owners, reference=lambda: 0, mesh=None):
    """Without inputs, the function is declared already."""
    if inputs is not None:
        dv.distributed(reference, inputs=inputs, **({"mesh": mesh} if mesh else {"owners": str(owners)}))(function)
    runs = ConcreteRuns(DistributedChecker(declared_on(function)[-1], function.__name__), 300)
    return runs, {name: sizes.low for name, sizes in runs.declaration.sizes.items()}


def recording(function, inputs, owners=1, lowered=LOWERINGS, **keywords):
    return record(*runs_of(function, inputs, owners, **keywords), lowered, 300)


def ranks(function, inputs, owners=1, **keywords):
    return recording(function, inputs, owners, **keywords).outcome.ranks


def problems(rank_results):
    """A test's module is imported unwatched, so what it may have read then is doubted. That is left out."""
    found = [(each.error, each.stopped, each.race, *each.obstacles) for each in rank_results]
    return [each.text for some in found for each in some if each and not each.text.startswith("when imported")]


def events(function, inputs, kind=object, **keywords):
    (rank,) = ranks(function, inputs, **keywords)
    assert not problems([rank])
    return [event for event in rank.record.events if isinstance(event, kind)]


def names(function, inputs, **keywords):
    return [event.name for event in events(function, inputs, Operation, **keywords)]


def assert_faithful(function, inputs, owners=1, **keywords):
    """The graphs, carried out on data, give what a real run on that data gives. Returns the recorded ranks."""
    runs, sizes = runs_of(function, inputs, owners, **keywords)
    outcome = record(runs, sizes, LOWERINGS, 300).outcome
    assert not problems(outcome.ranks)
    assert outcome.mismatch is None
    data = samples.make(runs.inputs(sizes), sizes)
    real = runs.run(sizes, data).outcome.ranks
    assert all(each.returned for each in real)
    assert_same(execute(outcome.ranks, data), [each.result for each in real], rtol=1e-4, atol=1e-5)
    return outcome.ranks
