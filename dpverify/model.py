"""The partitioned training step: its sizes, its memory, who owns what, the five routines and their order."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from dpverify.ir.build import Builder, word
from dpverify.ir.program import Address, Block, Program, Region
from dpverify.ir.terms import ONE, IntLike, Term, eq, ite, var

# ---- Sizes

k = var("k")  # coordinates
owners = var("owners")  # processes
role = var("role")  # this process, below owners
q = var("q")  # optimizer words a coordinate
shared = var("shared")  # optimizer words common to all coordinates
s = var("s")  # words in a sample
samples = var("samples")  # this owner's samples
g = var("g")  # 1 if gradients are partitioned, else 0
p = var("p")  # 1 if parameters are partitioned, else 0
rate = var("rate")  # the learning rate's 64 bits

SIZES = (owners, k, role, q, shared, s, samples, g, p)  # in the order in which a counterexample is made small
MODES = ((0, 0), (0, 1), (1, 0), (1, 1))  # (g, p)

m = q * k + shared

# ---- Ownership: coordinates are dealt round the owners like cards


def per_owner(k: Term, owners: Term) -> Term:
    """The slots of one owner: k / owners, rounded up."""
    return (k + owners - 1) // owners


def owns(owners: Term, owner: Term, c: Term) -> Term:
    return eq(c % owners, owner)


def coordinate(owner: Term, index: Term) -> Term:
    """What an owner's slot holds. From k on, the slot is padding."""
    return owner + index * owners


per = per_owner(k, owners)

# ---- Memory

REGIONS = {
    region.name: region
    for region in (
        Region("parameters", (1 - p) * k),
        Region("samples", samples * s),
        Region("one", ONE),
        Region("contribution", 2 * k + s),  # parameters, sample, gradient
        Region("leaf", k + 1),  # numerators, mass
        Region("sum.result", (1 - g) * (k + 1)),
        Region("gradient[].leaf", per + 1, copies=g * owners),  # one owner's numerators, mass
        Region("gradient[].result", per + 1, copies=g * owners),
        Region("update", 2 * k + m + 1),  # parameters, q rows of state, shared, means, rate
        Region("shared", shared),
        Region("owned", (q + p) * per),  # a row of slots for each word; row 0 is the parameters if p
        Region("assemble.leaf", 2 * k),  # values, ownership words
        Region("assemble.result", k),
    )
}
ONE_BITS = 0x3FF0000000000000  # 1.0, which the region `one` holds

SHARED_IN_FRAME = k + q * k
MEANS_IN_FRAME = k + m
RATE_IN_FRAME = 2 * k + m


def in_frame(row: IntLike, c: Term) -> Term:
    """Where the update's frame keeps coordinate c's word from this row of `owned`."""
    return (row + 1 - p) * k + c


def in_owned(row: IntLike, c: Term) -> Term:
    return row * per + c // owners


# ---- Routines


class Helpers(Protocol):
    """What the routines call, and users' listings may define anew."""

    def owns(self, out: Builder, owner: Term, c: Term) -> Term: ...

    def per_owner(self, out: Builder) -> Term: ...

    def means(self, out: Builder) -> None: ...


def contribute(out: Builder, helpers: Helpers) -> None:
    """Adds each sample's gradient into the leaf, and counts the samples as its mass."""
    with out.each("c", k + 1) as c:
        out.store(word("leaf", c), 0)
    with out.each("sample", samples) as sample:
        with out.when(eq(p, 0)):
            out.copy(word("contribution"), word("parameters"), k)
        with out.when(eq(p, 1)):
            out.copy(word("contribution"), word("assemble.result"), k)
        out.copy(word("contribution", k), word("samples", sample * s), s)
        out.call("contribution", frame="contribution")
        with out.each("c", k) as c:
            out.compute("add", word("leaf", c), word("leaf", c), word("contribution", k + s + c))
        out.compute("add", word("leaf", k), word("leaf", k), word("one"))


def project(out: Builder, helpers: Helpers) -> None:
    """Deals the leaf out, one leaf an owner: its numerators, +0 for padding, then the mass."""
    slots = helpers.per_owner(out)
    with out.each("owner", g * owners) as owner:
        with out.each("index", slots) as index:
            c = coordinate(owner, index)
            with out.when(c < k):
                out.copy(word("gradient[].leaf", index, owner), word("leaf", c))
            with out.when(c >= k):
                out.store(word("gradient[].leaf", index, owner), 0)
        out.copy(word("gradient[].leaf", slots, owner), word("leaf", k))


def means(out: Builder, helpers: Helpers) -> None:
    """Divides summed numerators by the summed mass: all of them, or if g only this owner's."""
    with out.when(eq(g, 0)), out.each("c", k) as c:
        out.compute("divide", word("update", MEANS_IN_FRAME + c), word("sum.result", c), word("sum.result", k))
    with out.when(eq(g, 1)), out.each("c", k) as c, out.when(helpers.owns(out, role, c)):
        numerator = word("gradient[].result", c // owners, role)
        mass = word("gradient[].result", helpers.per_owner(out), role)
        out.compute("divide", word("update", MEANS_IN_FRAME + c), numerator, mass)


def update(out: Builder, helpers: Helpers) -> None:
    """Fills the update's frame, runs the update, and keeps its results."""

    def each_owned_word(move: Callable[[Address, Address], None]) -> None:
        with out.each("c", k) as c, out.when(helpers.owns(out, role, c)), out.each("row", q + p) as row:
            move(word("update", in_frame(row, c)), word("owned", in_owned(row, c)))

    helpers.means(out)
    with out.when(eq(p, 0)):
        out.copy(word("update"), word("parameters"), k)
    out.copy(word("update", SHARED_IN_FRAME), word("shared"), shared)
    each_owned_word(lambda frame, owned: out.copy(frame, owned))
    out.store(word("update", RATE_IN_FRAME), rate)
    out.call("update", frame="update")
    with out.when(eq(p, 0)):
        out.copy(word("parameters"), word("update"), k)
    out.copy(word("shared"), word("update", SHARED_IN_FRAME), shared)
    each_owned_word(lambda frame, owned: out.copy(owned, frame))
    with out.when(eq(p, 1)), out.each("c", k) as c:
        out.store(word("assemble.result", c), 0)


def offer(out: Builder, helpers: Helpers) -> None:
    """Puts up this owner's parameters for assembly, each with a word that says whether it is the owner."""
    with out.when(eq(p, 0)):
        out.copy(word("assemble.leaf"), word("parameters"), k)
    with out.when(eq(p, 1)), out.each("c", k) as c:
        mine = helpers.owns(out, role, c)
        with out.when(mine):
            out.copy(word("assemble.leaf", c), word("owned", in_owned(0, c)))
        with out.when(~mine):
            out.store(word("assemble.leaf", c), 0)
    with out.each("c", k) as c:
        out.store(word("assemble.leaf", k + c), ite(helpers.owns(out, role, c), 1, 0))


ROUTINES: Mapping[str, Callable[[Builder, Helpers], None]] = {
    "dpContribute": contribute,
    "dpoProject": project,
    "dpoMeans": means,
    "dpoUpdate": update,
    "dpoOffer": offer,
}


def ownership(out: Builder, helpers: Helpers) -> None:
    """Issues no commands. It asks the ownership helpers all that a step can, so that a fault in them shows."""
    helpers.per_owner(out)
    with out.each("owner", owners) as owner, out.each("c", k) as c:
        helpers.owns(out, owner, c)


SUBJECTS = {"ownership": ownership, **ROUTINES}
CALLBACKS = ("contribution", "update")  # each has the region of its own name as its frame

# ---- The step, by p. Every owner runs each routine; `reduce` and `assemble` are the collectives, and
# `adopt` copies `assemble.result` to `parameters`.

SCHEDULES = {
    0: ("dpContribute", "dpoProject", "reduce", "dpoUpdate", "dpoOffer", "assemble", "adopt"),
    1: ("dpoOffer", "assemble", "dpContribute", "dpoProject", "reduce", "dpoUpdate"),
}


class BuiltinHelpers:
    def owns(self, out: Builder, owner: Term, c: Term) -> Term:
        return owns(owners, owner, c)

    def per_owner(self, out: Builder) -> Term:
        return per

    def means(self, out: Builder) -> None:
        means(out, self)


def build(routine: Callable[[Builder, Helpers], None], helpers: Helpers) -> Block:
    out = Builder()
    routine(out, helpers)
    return out.block


def program(name: str) -> Program:
    """One of the five routines, for all sizes."""
    return Program(build(ROUTINES[name], BuiltinHelpers()), REGIONS)


# ---- What a listing can ask about, but a correct one never depends on

BASE = "base of "  # before a region's name: the function from a copy's index to its address
SAMPLES_OF = "samples of"  # the function from another owner to its number of samples


def environment(sizes: Mapping[str, int]) -> dict[str, Any]:
    """Values for everything that a routine's terms can mention: the sizes, and one choice of all the rest."""
    values: dict[str, Any] = {"rate": 0x3FB999999999999A, **sizes}  # 0.1
    values[SAMPLES_OF] = lambda owner: sizes["samples"] + 1
    for number, name in enumerate(REGIONS, start=1):
        values[BASE + name] = lambda index, number=number: (number << 56) + (index << 40)
    return values
