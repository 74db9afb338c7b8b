"""Random programs as source text, each with a reference and a method of proof."""

import re
from dataclasses import dataclass

from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

from tests.parallel.programs import steps

_FAMILIES = [
    *[steps.ELEMENTWISE, steps.COLLECTIVES] * 24,
    *[steps.ALONG, steps.WRITES, steps.GRADIENTS] * 14,
    *[steps.BRANCHES] * 9,
    steps.FAILING,
]
_METHODS = ["enumerated"] * 14 + ["per-owners", "symbolic"]  # the last two take ten times as long
_ROWS = "xyznm"  # the inputs that have a row for each rank

_MODULE = """\
import torch
import torch.distributed as dist
import torch.nn.functional as F

import dpverify as dv

{functions}

RANKS, REFERENCES = [{ranks}], [{references}]
INPUTS = {{
    "x": dv.reals("owners", "k", dtype="float64"),
    "y": dv.reals("owners", "k", dtype="float64"),
    "z": dv.reals("owners", "k", dtype="float64", finite=False),
    "n": dv.integers("owners", "k", low=0, high=3),
    "m": dv.booleans("owners", "k"),
    "w": dv.reals("k", dtype="float64"),
}}


def reference(program, x, y, z, n, m, w, k, owners):
    return REFERENCES[program](x, y, z, n, m, w, k, owners)


@dv.distributed(reference, inputs=INPUTS, over={{"program": "0..{last}"}})
def on_each_rank(program, x, y, z, n, m, w, k, owners, rank):
    return RANKS[program](x, y, z, n, m, w, k, owners, rank)
"""


@dataclass(frozen=True)
class Program:
    rank: tuple[str, ...]  # statements; the last returns
    reference: tuple[str, ...]
    method: str = "enumerated"
    k: int = 2  # where the method does not take in all
    owners: int = 2

    def functions(self, number):
        body = "\n".join(self.rank)
        rows = [f"{name} = {name}[rank]" for name in _ROWS if re.search(rf"\b{name}\b", body)]
        return "\n    ".join([f"def rank_{number}(x, y, z, n, m, w, k, owners, rank):", *rows, *self.rank]) + (
            "\n    ".join([f"\n\n\ndef reference_{number}(x, y, z, n, m, w, k, owners):", *self.reference])
        )

    def __str__(self):
        return f"# {self.method}, k={self.k}, owners={self.owners}\n{self.functions(0)}"


def module(programs):
    """One declaration serves them all, with a program's number as a size, since setting up a check is slow."""
    ranks, references = (", ".join(f"{side}_{n}" for n in range(len(programs))) for side in ("rank", "reference"))
    functions = "\n\n\n".join(program.functions(number) for number, program in enumerate(programs))
    return _MODULE.format(functions=functions, ranks=ranks, references=references, last=len(programs) - 1)


def _named(statement, names):
    return re.sub(r"\b[abv]\b", lambda found: names[found[0]], statement)


@st.composite
def programs(draw):
    """Each step reads the one before it. Half of the programs have one step whose reference is wrong."""
    rng = draw(st.randoms(use_true_random=True))  # Hypothesis's own choices would favour the first of each list
    length = rng.choice((1, 2, 2, 3, 3, 4))
    spoilt = rng.randrange(2 * length)
    variables, rank, reference = ["y", "x"], [], []
    for at in range(length):
        step = rng.choice(rng.choice(_FAMILIES))
        names = {"a": variables[-1], "b": rng.choice(variables[:-1] * 4 + variables[-1:]), "v": f"v{at}"}
        rank.append(_named(step.rank, names))
        reference.append(_named(rng.choice(step.wrong if at == spoilt and step.wrong else step.right), names))
        variables.append(names["v"])
    last, other = variables[-1], rng.choice(variables[:-1])
    if rng.random() < 0.5:
        rank += [f"t = torch.stack([{last}, {other}])", "dist.all_reduce(t)", "return t"]
        reference += [f"return torch.stack([{last}, {other}]).sum(1)"]
    else:
        rank += ["t = w.new_empty(owners * k)", f"dist.all_gather_single(t, {last})", "return t.view(owners, k)"]
        reference += [f"return {last}"]
    k, owners = rng.choice([(1, 2), (1, 3), *[(2, 2)] * 6, (2, 3), (3, 2)])
    return Program(tuple(rank), tuple(reference), rng.choice(_METHODS), k, owners)


def generate(count, number=0):
    """So many different programs. They are checked in batches afterwards, so a failing one is not shrunk."""
    found = {}

    @seed(number)
    @settings(max_examples=count + count // 4 + 10, phases=[Phase.generate], derandomize=False, database=None)
    @given(programs())
    def collect(program):
        found[program] = None

    collect()
    assert len(found) >= count
    return list(found)[:count]
