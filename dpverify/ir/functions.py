"""Functions that the solver knows only by some facts: unknown permutations, and rounding up to a power of two.

Each fact is stated once for each application in a formula, so no quantifier is needed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from zlib import crc32

from dpverify.ir.terms import IntLike, Sort, Term, all_of, app, below, eq, implies, ite

SHUFFLED, UNSHUFFLED, POWER_ABOVE = "shuffle.forward", "shuffle.back", "power.above"
POWER_OF_TWO = "power.of-two"
_STATE = "generator."
_INVERSES = {SHUFFLED: UNSHUFFLED, UNSHUFFLED: SHUFFLED}
_MOST_SCRAMBLED = 4096  # a longer example is a rotation


def generator_state(step: str, *inputs: IntLike) -> Term:
    """The state of a random generator after a step, such as seeding. It depends only on the step and its inputs."""
    return app(_STATE + step, Sort.INT, *inputs)


def shuffled(state: Term, size: Term, position: Term) -> Term:
    """The element at this position of a permutation of range(size), of which nothing else is known."""
    return app(SHUFFLED, Sort.INT, state, size, position)


def unshuffled(state: Term, size: Term, element: Term) -> Term:
    """The position of the element in that permutation."""
    return app(UNSHUFFLED, Sort.INT, state, size, element)


def is_shuffle(term: Term) -> bool:
    return term.op == "app" and term.data == SHUFFLED


def power_above(number: Term) -> Term:
    """The least of 1, 2, 4, ... that is at least the number."""
    return app(POWER_ABOVE, Sort.INT, number)


def power_of_two(exponent: Term) -> Term:
    """2 ** exponent, or 1 if the exponent is negative."""
    return app(POWER_OF_TWO, Sort.INT, exponent)


def facts(terms: Iterable[Term]) -> Term:
    """What is true of each application of these functions among the terms."""
    found = []
    for term in terms:
        if term.op == "app" and term.data in _INVERSES:
            state, size, given = term.args
            undone = app(_INVERSES[term.data], Sort.INT, state, size, term)
            found.append(implies(below(given, size), below(term, size) & eq(undone, given)))
        elif term.op == "app" and term.data == POWER_ABOVE:
            (number,) = term.args
            found.append(ite(number <= 1, eq(term, 1), (term >= number) & (term <= 2 * number - 2)))
        elif term.op == "app" and term.data == POWER_OF_TWO:
            (exponent,) = term.args
            found.append(ite(exponent <= 0, eq(term, 1), (term >= 2 * exponent) & eq(term % 2, 0)))
    return all_of(found)


def example(name: str) -> Callable[..., int]:
    """A function of this name that has all the facts, to try guesses on. A KeyError if the name is none of these."""
    if name.startswith(_STATE):
        return lambda *inputs: crc32(repr((name, inputs)).encode())
    meanings: dict[str, Callable[..., int]] = {
        SHUFFLED: lambda state, size, position: _permute(state, size, position, back=False),
        UNSHUFFLED: lambda state, size, element: _permute(state, size, element, back=True),
        POWER_OF_TWO: lambda exponent: 1 << max(exponent, 0),
        POWER_ABOVE: lambda number: 1 << max(number - 1, 0).bit_length(),
    }
    return meanings[name]


def _permute(state: int, size: int, given: int, *, back: bool) -> int:
    if not 0 <= given < size:
        return given
    if size > _MOST_SCRAMBLED:
        return (given - state if back else given + state) % size
    return _order(state, size).index(given) if back else _order(state, size)[given]


@lru_cache(maxsize=256)
def _order(state: int, size: int) -> tuple[int, ...]:
    import random  # a check of listings does without it

    return tuple(random.Random(state).sample(range(size), size))
