"""Random stacks of layers, and what the whole-tensor prover says of them beside what real runs show."""

import gc
import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import torch

from dpverify.base.results import Counterexample
from dpverify.loading.core.registry import declared_in
from dpverify.parallel import whole
from dpverify.parallel.certificate.evidence import Certificate
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.declaration import EQUALS_REFERENCE
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.runs import concrete, graphs
from dpverify.parallel.runs.calling import Calls
from tests.parallel.programs.judging import loaded
from tests.parallel.programs.layers import IGNORED, LAYERS, WIDTH, Stack, shapes
from tests.parallel.programs.running import Run, carry_out

_SECONDS, _RUNS = 300, 3
_BLOCKS = ("relu", "gelu", "silu", "fused attention", "window attention", "plain attention")
_MODULE = """\
import dpverify as dv
from tests.parallel.programs.layers import IGNORED, WIDTH, Stack, Training, shapes

STACKS, MANY = {stacks}, "owners * k"
INPUTS = {{name: dv.reals(*shape, dtype="float64") for name, shape in shapes("owners", MANY).items()}}
INPUTS["x"] = dv.reals(MANY, MANY, WIDTH, dtype="float64")
INPUTS["tokens"] = dv.integers(MANY, MANY, low=0, high=MANY)
INPUTS["labels"] = dv.integers(MANY, MANY, low=IGNORED, high=WIDTH)


def reference(program, {names}, k, owners):
    return Training(STACKS[program]._replace(split=None, fault=None), {inputs}).run()


@dv.distributed(reference, inputs=INPUTS, over={{"program": "0..{last}"}})
def on_each_rank(program, {names}, k, owners, rank):
    return Training(STACKS[program], {inputs}, rank).run()
"""


def _faults(stack):
    """Those that may matter to it."""
    shards, shares = stack.split != "data", stack.split != "tensor"
    blocks, embeds = any(layer in _BLOCKS for layer in stack.layers), stack.first == "embedding"
    applies = {
        "a gradient is not summed": shards and blocks and (embeds or len(stack.layers) > 1),
        "a gradient is summed twice": not shares and (blocks or embeds),
        "partial sums are averaged": shards and (blocks or embeds),
        "each rank adds the bias": shards and blocks,
        "every rank has the first samples": shares and not (shards and embeds),
        "a shard loses its first token": shards and embeds,
        "no mask": shards and embeds,
        "another epsilon": any(layer.endswith("norm") for layer in stack.layers),
        "a rank sees ahead": any(layer.endswith("attention") for layer in stack.layers),
        "means are summed": shares and stack.loss != "some labels",
        "means are averaged": shares and stack.loss == "some labels",
        "the last gradient is not summed": shares,
        "copies count in the norm": shards and stack.clipping == "length",
        "the norm is local": shards and stack.clipping and (blocks or embeds),
    }
    return [fault for fault, does in applies.items() if does]


def generate(count, seed):
    """Every other one has a fault."""
    rng, stacks = random.Random(seed), []
    for number in range(count):
        stack = Stack(
            ("data", "tensor", "sequence")[number % 3],
            rng.choice(("features", "embedding")),
            tuple(rng.choices((*_BLOCKS, "layer norm", "rms norm"), k=rng.randint(1, LAYERS))),
            rng.choice(("squares", "all labels", "some labels")),
            rng.choice((None, None, "length", "length", "largest")),
            rng.choice((None, None, "sgd", "adamw", "fused adam", "fused adagrad")),
            owners=rng.choice((2, 2, 2, 3)),
            k=rng.choice((1, 1, 2, 2, 5)),
        )
        stacks.append(stack._replace(fault=rng.choice(_faults(stack))) if number % 2 else stack)
    return stacks


@dataclass
class Report:
    verdicts: Counter = field(default_factory=Counter)  # by what real runs show, and what the prover says
    disagreements: list = field(default_factory=list)
    unproved: list = field(default_factory=list)  # of the right programs
    unconfirmed: list = field(default_factory=list)  # of those with a fault

    def __str__(self):
        verdicts = ", ".join(f"{count} {' and '.join(key)}" for key, count in sorted(self.verdicts.items()))
        undecided = [*map("not proved: {}".format, self.unproved), *map("not refuted: {}".format, self.unconfirmed)]
        return "\n".join([verdicts, *undecided, *self.disagreements])


def judge(stacks, folder):
    names = [*shapes(1, 1), "x", "tokens", "labels"]
    inputs = f"dict({', '.join(f'{name}={name}' for name in names)})"
    source = _MODULE.format(stacks=stacks, names=", ".join(names), inputs=inputs, last=len(stacks) - 1)
    module, report = loaded(source, folder / "random_stacks.py"), Report()
    runs = concrete.ConcreteRuns(DistributedChecker(declared_in(module)[0], "on_each_rank"), _SECONDS)
    real = [[_run(number, stack, turn) for turn in range(_RUNS)] for number, stack in enumerate(stacks)]
    carry_out(_with_one_result(module), [run for own in real for run in own])
    for stack, own in zip(stacks, real, strict=True):
        assert any(run.claimed for run in own) and not any(run.failure for run in own), (stack, own[0].failure)
        wrong = any(run.differs for run in own)
        assert stack.fault or not wrong, f"{stack} is meant to be right"
        answer, *others = _answers(runs, own[0].sizes, again=not stack.fault)
        verdict = {Certificate: "proved", Counterexample: "refuted"}.get(type(answer), "undecided")
        report.verdicts["wrong" if wrong else "harmless" if stack.fault else "right", verdict] += 1
        if wrong and verdict == "proved":
            report.disagreements.append(f"{stack} is proved, but a real run differs")
        if not stack.fault:
            refuted = [each for each in (answer, *others) if isinstance(each, Counterexample)]
            report.disagreements += [f"{stack} is right, but {each.message}" for each in refuted]
        if verdict == "undecided":
            where = answer.origin and f"{answer.origin.operation} at line {answer.origin.line}"
            (report.unconfirmed if stack.fault else report.unproved).append(f"{stack}: {answer.reason}, {where}")
    return report


def _with_one_result(module):
    def joined(function):
        return lambda **arguments: torch.cat([each.reshape(-1) for each in function(**arguments)])

    functions = {name: joined(getattr(module, name)) for name in ("reference", "on_each_rank")}
    return SimpleNamespace(__file__=module.__file__, **functions)


def _run(number, stack, turn):
    generator, many = torch.Generator().manual_seed(number * _RUNS + turn), stack.owners * stack.k
    sizes = {**shapes(stack.owners, many), "x": (many, many, WIDTH)}
    inputs = {name: torch.randn(shape, generator=generator, dtype=torch.float64) for name, shape in sizes.items()}
    inputs["tokens"] = torch.randint(many, (many, many), generator=generator)
    inputs["labels"] = torch.randint(IGNORED, WIDTH, (many, many), generator=generator)
    return Run({"program": number, "k": stack.k, "owners": stack.owners}, inputs)


def _answers(runs, sizes, again):
    """The prover's, with its shrunk witness in place of a real run.

    `again`, it is asked with no partial sums joined, so that the witness has both sides to compute.
    """
    record = graphs.record
    recording = cache(lambda: record(runs, sizes, whole.LOWERINGS, _SECONDS))
    with ExitStack() as patches:
        patches.callback(gc.enable)
        patches.enter_context(patch.object(Calls, "_report_imports"))  # it doubts helpers that were imported unwatched
        patches.enter_context(patch.object(runs, "is_cheap", lambda _: False))
        patches.enter_context(patch.object(graphs, "record", lambda *_, **__: recording()))
        found = [whole.answers(runs, sizes, _SECONDS)]
        if again:
            patches.enter_context(patch.object(Table, "alike", lambda *_: ()))
            found.append(whole.answers(runs, sizes, _SECONDS))
    return [each[EQUALS_REFERENCE] for each in found]
