"""The solver knows of a permutation what is true of all of them, and no more."""

import pytest

from dpverify.ir.evaluate import evaluate
from dpverify.ir.functions import facts, generator_state, power_above, shuffled, unshuffled
from dpverify.ir.terms import below, eq, var
from dpverify.solver.decide import decide

i, j, n, seed = map(var, ("i", "j", "n", "seed"))
STATE, OTHER = generator_state("seed", seed), generator_state("seed", seed + 1)
INSIDE = below(i, n) & below(j, n)
CASES = {
    "leaves its range": (~below(shuffled(STATE, n, i), n), "unsat"),
    "repeats an element": (~eq(i, j) & eq(shuffled(STATE, n, i), shuffled(STATE, n, j)), "unsat"),
    "misses an element": (~eq(shuffled(STATE, n, unshuffled(STATE, n, i)), i), "unsat"),
    "moves an element": (~eq(shuffled(STATE, n, i), i), "sat"),
    "differs by seed": (~eq(shuffled(STATE, n, i), shuffled(OTHER, n, i)), "sat"),
    "differs by length": (~eq(shuffled(STATE, n, i), shuffled(STATE, n + 1, i)), "sat"),
    "a power is too small": (power_above(n) < n, "unsat"),
    "a power is larger": (power_above(n) > n, "sat"),
}


@pytest.mark.parametrize("case", CASES)
def test_what_the_solver_knows(case):
    formula, status = CASES[case]
    assert decide(INSIDE & formula).status == status


@pytest.mark.parametrize("size", [0, 1, 2, 3, 8, 9, 5000])
def test_the_examples_have_the_facts(size):
    known = facts([shuffled(STATE, n, i), unshuffled(STATE, n, i), power_above(n)])
    assert all(evaluate(known, {"i": at, "n": size, "seed": 7}) for at in range(-1, 11))
