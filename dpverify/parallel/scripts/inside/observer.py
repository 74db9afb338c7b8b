"""Records a script. Its branches on data go as they are told, and even its seeded integers are unknowns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.capture.fake.calls import Arguments
from dpverify.parallel.capture.fake.observer import GraphObserver, Report
from dpverify.parallel.capture.fake.operators import Operator
from dpverify.parallel.capture.fake.storages import Layout
from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.ranks.outcome import Holding
from dpverify.parallel.capture.ranks.patching import caller, is_inner
from dpverify.parallel.capture.rows.observer import RowsObserver
from dpverify.parallel.graph.operations import Drawn, Operation, Read
from dpverify.parallel.scripts.progress import Progress, ScriptGraph, Start


@dataclass(frozen=True)
class Choices:
    """What may differ from one recording of a job to the next."""

    decisions: Mapping[tuple[str, int], Sequence[bool]] = field(default_factory=dict)  # the first, by part and rank
    real_draws: bool = False  # seeded integers are taken as they come, since Python needs some of them


class ScriptObserver(GraphObserver):
    def __init__(self, choices: Choices, *rest: Any) -> None:
        super().__init__(*rest)
        role = self.role
        self.progress, self._real_draws = Progress(), choices.real_draws
        told, made, branch = (
            choices.decisions.get((role.part, role.rank), ()),
            self.progress.decisions,
            self.tape.branch,
        )

        def decide(condition: Expr, value: bool) -> bool:
            if condition.op != "const":
                made.append(value := told[len(made)] if len(made) < len(told) else value)
            return branch(condition, value)

        vars(self.tape)["branch"] = decide

    def _has_room(self, operator: Operator, given: Arguments, *rest: Any) -> bool:
        """Torch's own draws are of seeds and of orders, which it needs as numbers."""
        if operator.random and operator.packet != "randperm" and not self._real_draws and not is_inner(caller()):
            self.progress.hides_draws = True
            return False
        return super()._has_room(operator, given, *rest)

    def either_way(self, usual: bool) -> bool:
        """A branch on something that may be anything."""
        with memory.unseen():
            flag, view = self.tape.allocator.tensor(Layout.dense(torch.bool, ()))
        self.tape.events.append(Drawn(view, None, self.tape.sites.here(), (0, 1), True))
        ((condition, _),) = self.tape.read(flag)
        return self.tape.branch(condition, usual)

    def forget(self, tensor: Any) -> None:
        """It holds any numbers, which are like no others."""
        view = self.tape.told(tensor)
        self.tape.hollow_out(tensor, self.tape.storage(tensor))
        self.tape.events.append(Drawn(view, None, self.tape.sites.here()))

    def copy_of(self, tensor: Any) -> Any:
        """What it holds now. The program's streams and autograd know nothing of it."""
        view = self.tape.told(tensor)
        with memory.unseen():
            copy, into = self.tape.allocator.tensor(Layout.dense(view.dtype, view.shape))
        self.tape.events.append(Operation("clone.default", [view], {}, [into], self.tape.sites.here()))
        return copy

    def start(self, names: tuple[str, ...], tensor: Any, holding: Holding | None) -> None:
        """From here on, the parent makes the tensor hold any numbers."""
        tape = self.tape
        view = tape.told(tensor)
        tape.hollow_out(tensor, tape.storage(tensor))
        self.progress.starts.append(Start(names, len(tape.events), view, holding, tape.sites.here()))
        tape.events.append(Read(view, (tape.process, len(tape.events))))

    def record(self) -> Report:
        report = super().record()
        return report._replace(graph=ScriptGraph(**vars(report.graph), progress=self.progress))


class ScriptRowsObserver(ScriptObserver, RowsObserver):
    """For a script whose shapes depend on data."""
