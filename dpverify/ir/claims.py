"""The vocabulary in which contracts are written. The prover, the whole-step proof and the replay all read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from dpverify.ir.terms import TRUE, ZERO, IntLike, Sort, Term, all_of, app, below, lift, var

# ---- Words. Each is an application, named as below, to which every reader gives its own meaning.

OLD, OUT = "old ", "out "  # before a region's name, and a callback's


def old(region: str, word: IntLike = 0, copy: IntLike = 0) -> Term:
    """What a cell held when the routine began."""
    return app(OLD + region, Sort.WORD, copy, word)


def out(callback: str, call: IntLike, word: IntLike) -> Term:
    """What the callback left in a word of its frame, when it ran for time number `call`, from 0."""
    return app(OUT + callback, Sort.WORD, call, word)


def bits(integer: IntLike) -> Term:
    return app("bits", Sort.WORD, integer)


def add(a: Term, b: Term) -> Term:
    return app("add", Sort.WORD, a, b)


def divide(a: Term, b: Term) -> Term:
    return app("divide", Sort.WORD, a, b)


def vector(name: str, length: IntLike, item: Callable[[Term], Term]) -> Term:
    """The words item(0) ... item(length - 1) as one value. Vectors inside one another need different names."""
    index = var(f"each {name}")
    return app("vector", Sort.WORD, index, length, item(index))


def running_sum(length: IntLike, item: Callable[[Term], Term]) -> Term:
    """((+0 + item(0)) + item(1)) + ..., in that order."""
    return app("running sum", Sort.WORD, vector("term", length, item))


PLUS_ZERO = bits(0)
CALL = var("call")  # in a claim about a callback's frame: how many times the callback has run before

# ---- Claims

Each: TypeAlias = Mapping[Term, Term]  # variables, each from 0 up to its count


def ranges(each: Each) -> Term:
    return all_of(below(variable, count) for variable, count in each.items())


class Holds(NamedTuple):
    """A cell holds a value, for each value of the variables that meets `where`."""

    region: str
    word: Term
    value: Term
    what: str  # the cell's role, for messages; may name the variables: "the mean of coordinate {c}"
    each: Each = {}
    where: Term = TRUE
    copy: Term = ZERO
    when: str | None = None  # whenever this callback is about to run; with None, when the routine ends
    slot: tuple[Term, Term] | None = None  # the (owner, index) in the layout that the cell belongs to

    def changed(self, change: Callable[[Term], Term]) -> Holds:
        each = {variable: change(count) for variable, count in self.each.items()}
        word, copy, value, where = map(change, (self.word, self.copy, self.value, self.where))
        return self._replace(word=word, copy=copy, value=value, where=where, each=each)


class CallCount(NamedTuple):
    """A callback runs exactly so many times."""

    callback: str
    times: Term = lift(1)


class Law(NamedTuple):
    """A fact about integers, for each value of the variables that meets `where`."""

    holds: Term
    failure: str  # says that it does not hold; may name the variables
    each: Each
    where: Term = TRUE
    slot: tuple[Term, Term] | None = None


class Safe:
    """Every access is aligned and within its region, and no other fault is reached."""


Claim: TypeAlias = Holds | CallCount | Law | Safe


class Property(NamedTuple):
    subject: str
    name: str
    sentence: str
    claims: tuple[Claim, ...]

    @property
    def full_name(self) -> str:
        return f"{self.subject}/{self.name}"
