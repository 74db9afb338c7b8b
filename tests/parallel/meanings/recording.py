"""Records many calls in one forked process, since a recorder changes torch's classes for good."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import torch
from torch.utils._python_dispatch import _disable_current_modes

from dpverify.base.errors import Unmodelled
from dpverify.ir import terms
from dpverify.ir.evaluate import evaluate
from dpverify.parallel.capture.ranks import launch
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.capture.ranks.process import Program
from dpverify.parallel.capture.ranks.rank import Settings
from dpverify.parallel.capture.recording.events import Operation, Record
from dpverify.parallel.capture.recording.recorder import Recorder
from dpverify.parallel.capture.symbolic.recorder import Setting, SymbolicRecorder
from dpverify.parallel.ops.meanings.views import VIEWS

SIZES = {"k": terms.var("k"), "n": terms.var("n")}


@dataclass
class Call:
    """`function` takes one dict with the inputs and the sizes, and gives a list of tensors and numbers."""

    name: str
    function: Callable
    inputs: dict  # tensors; at symbolic sizes, a shape and a dtype for each
    sizes: dict = field(default_factory=dict)


@dataclass
class Recorded:
    record: Record
    error: str | None  # what the call raised
    rows: set  # of both tables, and the decompositions

    def serves(self, sizes):
        return all(evaluate(guard, sizes) for guard in self.record.guards)


def record_fixed(calls):
    """A record of each call."""
    return _in_fork(partial(Recorder, own=(), converters=()), lambda one: [one(call) for call in calls])


def record_symbolic(calls, points):
    """For each call, records that serve all its points. Each is made at the first point that no earlier one serves."""

    def cover(one, call, points):
        found = []
        for point in points:
            if not any(each.serves(point) for each in found):
                found.append(one(call, Setting(SIZES, point, call.inputs)))
        return found

    observer = partial(SymbolicRecorder, own=(), converters=(), setting=Setting({}, {}, {}))
    return _in_fork(observer, lambda one: [cover(one, *pair) for pair in zip(calls, points, strict=True)])


def _in_fork(observer, work):
    def main(_, rank):
        views = set()
        VIEWS.update({name: partial(_noting, views, name, meaning) for name, meaning in VIEWS.items()})
        table = torch._decomp.decomposition_table
        table.update({op: partial(_noting, views, getattr(op, "_opname", ""), each) for op, each in table.items()})
        made = work(partial(_record, rank.observer, views))
        _reset(rank.observer.tape, None)
        rank.observer.record = lambda: made

    ending = launch.run_one(Program(main, {}, {}, observer), 0, None, Settings(lambda _: False, (__file__, 1), 600))
    assert isinstance(ending.record, list), ending.error or ending.stopped
    return ending.record


def _noting(used, name, meaning, *args, **options):
    used.add(name)
    return meaning(*args, **options)


def _reset(tape, hints):
    place, traced = tape.place, tape.traced
    tape.__init__(0, hints, ())
    tape.place, tape.traced = place, traced


def _record(recorder, views, call, setting=None):
    tape, error = recorder.tape, None
    views.clear()
    _reset(tape, setting and setting.hints)
    recorder._setting = setting
    try:
        with _disable_current_modes():
            tape.record.obstacle = None  # which turning the modes off has just made
            inputs = {} if setting else {name: torch.clone(tensor) for name, tensor in call.inputs.items()}
            arguments = recorder.arguments(inputs, call.sizes)
        recorder.result(call.function(arguments))
    except Unmodelled as obstacle:
        tape.record.obstacle = tape.record.obstacle or Diagnostic(obstacle.cause, tape.place())
    except Exception as raised:
        error = f"{type(raised).__name__}: {raised}"[:300]
    rows = {event.name for event in tape.record.events if isinstance(event, Operation) and not event.raised}
    return Recorded(tape.record, error, rows | views)
