"""The whole step equals the replicated step: the theorem, and the meanings that it takes as given.

It is stated as an invariant. If memory holds some replicated state before a step, it holds the next one after it,
and so it does after any number of steps.
"""

from __future__ import annotations

from collections.abc import Callable

from dpverify import model
from dpverify.ir.claims import CALL, OUT, Claim, Holds, Property, bits, divide, old, running_sum, vector
from dpverify.ir.terms import TRUE, IntLike, Sort, Term, app, eq, ite, lift
from dpverify.model import (
    MEANS_IN_FRAME,
    RATE_IN_FRAME,
    SHARED_IN_FRAME,
    g,
    in_owned,
    k,
    owners,
    p,
    per,
    q,
    rate,
    role,
    s,
    shared,
)
from dpverify.properties import c, i, mine, row, unchanged

STEP = Property(
    "step",
    "equals-replicated",
    "after any number of steps, each parameter, state word and shared word is the replicated step's, bit for bit",
    (),
)

ASSUMPTIONS = (
    "reduce adds the owners' leaves word by word, in one fixed order",
    "assemble selects, for each coordinate, the offer whose ownership word is 1",
    "`contribution` is a function of the parameters and one sample",
    "`update` is coordinate-wise, and all owners give it the same rate",
)
PRECONDITIONS = (
    "The total mass is positive: with no samples at all, every mean is NaN.",
    "There are at most 2^53 samples a step: beyond that, adding 1.0 no longer counts them.",
    "(q + 2)*k + shared + 1, 2*k + s and samples*s are each below 2^61, so that byte offsets fit in 64 bits.",
    "Assembly selects and does not add: -0 + +0 is +0, so a sum would lose the sign of a zero.",
)

PEER, FRAME = "peer ", "frame of "  # before a region's name, and a callback's


def peer(owner: Term, region: str, word: IntLike, copy: IntLike = 0) -> Term:
    """What another owner's cell held when the collective began."""
    return app(PEER + region, Sort.WORD, owner, copy, word)


def samples_of(owner: Term) -> Term:
    return app(model.SAMPLES_OF, Sort.INT, owner)


# ---- What both steps compute with. Nothing is known of these but what they are functions of.

Words = Callable[[Term], Term]


def _reduced(leaf_of: Words) -> Term:
    return app("reduce", Sort.WORD, vector("owner", owners, leaf_of))


def _gradient(coordinate: Term, frame: Words) -> Term:
    return app("gradient", Sort.WORD, coordinate, vector("input", k + s, frame))


def _updated(word: Term, coordinate: Term, own: Words, mean: Term, common: Words, step_rate: Term) -> Term:
    """A coordinate's new word: word 0 is its parameter, and 1 to q its state."""
    inputs = vector("word", q + 1, own), mean, vector("shared", shared, common), step_rate
    return app("updated", Sort.WORD, word, coordinate, *inputs)


def _updated_shared(word: Term, common: Words, step_rate: Term) -> Term:
    return app("updated shared", Sort.WORD, word, vector("shared", shared, common), step_rate)


# ---- The replicated step: sum all leaves, divide by the total mass, update everything.


def state(word: Term, coordinate: Term) -> Term:
    return app("state", Sort.WORD, word, coordinate)


def shared_state(word: Term) -> Term:
    return app("shared state", Sort.WORD, word)


def _sample(owner: Term, word: Term) -> Term:
    return app("sample", Sort.WORD, owner, word)


def _mean(coordinate: Term) -> Term:
    def gradient(owner: Term, j: Term) -> Term:
        return _gradient(coordinate, lambda n: ite(n < k, state(lift(0), n), _sample(owner, j * s + n - k)))

    numerator = _reduced(lambda owner: running_sum(samples_of(owner), lambda j: gradient(owner, j)))
    mass = _reduced(lambda owner: running_sum(samples_of(owner), lambda j: bits(model.ONE_BITS)))
    return divide(numerator, mass)


def next_state(word: Term, coordinate: Term) -> Term:
    return _updated(word, coordinate, lambda n: state(n, coordinate), _mean(coordinate), shared_state, bits(rate))


def next_shared_state(word: Term) -> Term:
    return _updated_shared(word, shared_state, bits(rate))


# ---- The invariant: where each owner keeps a replicated state.


def _holding(words: Callable[[Term, Term], Term], common: Words) -> tuple[Holds, ...]:
    return (
        Holds("parameters", c, words(lift(0), c), "each parameter", {c: k}, eq(p, 0)),
        Holds("owned", in_owned(row, c), words(row + 1 - p, c), "each owned word", {c: k, row: q + p}, mine),
        Holds("shared", i, common(i), "each shared word", {i: shared}),
        Holds("one", lift(0), bits(model.ONE_BITS), "the word 1.0"),
    )


_THIS_STEPS_SAMPLES = Holds("samples", i, _sample(role, i), "a sample's word", {i: model.samples * s})

BEFORE = (*_holding(state, shared_state), _THIS_STEPS_SAMPLES)
AFTER = _holding(next_state, next_shared_state)

# ---- The callbacks: what each leaves in its frame, from what the frame held.


def _frame(callback: str, start: IntLike = 0) -> Words:
    return lambda word: old(FRAME + callback, start + word, CALL)


_update_frame, _common = _frame("update"), _frame("update", SHARED_IN_FRAME)
_rate = _update_frame(RATE_IN_FRAME)

CALLBACKS = {
    "contribution": (Holds(OUT + "contribution", k + s + c, _gradient(c, _frame("contribution")), "", {c: k}),),
    "update": (
        Holds(
            OUT + "update",
            row * k + c,
            _updated(row, c, lambda n: _update_frame(n * k + c), _update_frame(MEANS_IN_FRAME + c), _common, _rate),
            "",
            {c: k, row: q + 1},
            mine,
        ),
        Holds(OUT + "update", SHARED_IN_FRAME + i, _updated_shared(i, _common, _rate), "", {i: shared}),
    ),
}

# ---- The stages that are not the users' routines: what each ensures, and what it requires.

COLLECTIVES: dict[str, tuple[Claim, ...]] = {
    "reduce": (
        Holds("sum.result", i, _reduced(lambda owner: peer(owner, "leaf", i)), "", {i: k + 1}, eq(g, 0)),
        Holds(
            "gradient[].result",
            i,
            _reduced(lambda owner: peer(owner, "gradient[].leaf", i, role)),
            "",
            {i: per + 1},
            eq(g, 1),
            copy=role,
        ),
        *unchanged("reduce", {"sum.result": TRUE, "gradient[].result": TRUE}),
    ),
    # Given its requirement, the one owner whose ownership word is 1 is c mod owners.
    "assemble": (
        Holds("assemble.result", c, peer(c % owners, "assemble.leaf", c), "", {c: k}),
        *unchanged("assemble", {"assemble.result": TRUE}),
    ),
    "adopt": (
        Holds("parameters", c, old("assemble.result", c), "", {c: k}),
        *unchanged("adopt", {"parameters": TRUE}),
    ),
}

REQUIRES = {
    "assemble": (
        Holds("assemble.leaf", k + c, bits(ite(mine, 1, 0)), "each ownership word, 1 at one owner alone", {c: k}),
    )
}
