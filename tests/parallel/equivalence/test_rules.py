"""Whatever the rules make of random primitives, each term holds what torch gives, and what they call equal is."""

import random
from collections import Counter

import torch

from dpverify.parallel.equivalence import results
from tests.parallel.equivalence.budget import ROUNDS, SEED
from tests.parallel.equivalence.fuzzing import Machine, Runner, program, strayed


def _trial(number, tally):
    rng = random.Random(f"{SEED} {number}")
    machine, instructions = Machine(rng, suggests_all=number % 8 == 0), program(rng)
    expected, problems = Runner(machine).run(instructions), []
    for machine.table.rank, own in enumerate((instructions, strayed(rng, instructions))):
        found = Runner(machine, rng).run(own)
        if results._first_unmatched(machine.table, None, found.tensor, expected.tensor, thorough=True) is None:
            tally["matched"] += 1
            if not torch.allclose(found.numbers, expected.numbers, 1e-7, 1e-9, equal_nan=True):
                problems.append(f"{own} is taken to be equal")
    if not machine.stays_in_range:
        return []
    tally.update(["programs", *machine.table.evidence.rules])
    return [f"trial {number}, {instructions}: {each}" for each in (*machine.problems(), *problems)][:1]


def test_random_programs():
    tally, count = Counter(), 150 * ROUNDS
    problems = [problem for number in range(count) for problem in _trial(number, tally)]
    print(tally)
    assert not problems, "\n".join(problems[:8])
    assert min(tally["programs"], tally["matched"]) > 0.7 * count
    assert tally.keys() >= {"common factor", "masked lookup", "share of a count", "exponential of a logarithm"}
