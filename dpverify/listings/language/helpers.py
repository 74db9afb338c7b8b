"""The meanings that we assume for the helpers that listings call. A user's own `def` replaces one.

Every argument is either used or checked to be the step's own: one that was ignored would let a wrong call through.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from dpverify import model
from dpverify.base.errors import InputError, Unmodelled
from dpverify.ir.program import WORD, Abort, Arithmetic, Block, Copy, Position, Store, branch, statements
from dpverify.ir.terms import ZERO, Sort, Term, app, eq, ite, lift, maximum
from dpverify.listings.language.addresses import base, unusable, using
from dpverify.listings.language.evaluate import INDEX_C, INDEX_U, Evaluator, positive
from dpverify.listings.language.recursion import recur
from dpverify.listings.language.syntax import LABEL, TYPE
from dpverify.listings.language.values import Commands, Items, Native, Placement, Value, describe

SYSTEM, LAYOUT = "the system", "the layout"


class Use(NamedTuple):
    """One call of a helper."""

    ev: Evaluator
    name: str
    at: Position

    def size(self, term: Term) -> Term:
        return self.ev.size(term)

    def divisor(self, term: Term) -> Term:
        return self.ev.divisor(term, self.name, self.at)

    def apply(self, function: Value, *arguments: Value) -> Value:
        return self.ev.apply(function, self.at, *arguments, name=f"the function given to {self.name}")


# A signature names each argument's kind. Those in PASSED must be that very value, and are not handed on.
PASSED = {"c": INDEX_C, "u": INDEX_U, "system": SYSTEM, "layout": LAYOUT, "type": TYPE, "label": LABEL}
_KINDS: dict[str, tuple[type[Any], str]] = {
    "n": (Term, "a number"),
    "tail": (Commands, "commands"),
    "list": (Items, "a list"),
    "placement": (Placement, "a placement"),
    "any": (object, "anything"),
}


def native(ev: Evaluator, name: str, signature: str, meaning: Callable[..., Value]) -> Value:
    """A function that checks its arguments against the signature before it takes on its meaning."""
    kinds = signature.split()

    def call(at: Position, given: tuple[Value, ...]) -> Value:
        arguments = []
        for number, (kind, value) in enumerate(zip(kinds, given, strict=True), start=1):
            place = f"argument {number} of {name}"
            if kind not in PASSED:
                arguments.append(ev.expect(value, *_KINDS[kind], place, at))
            elif value != PASSED[kind]:
                raise InputError(f"{place} should be {PASSED[kind]}, but is {describe(value)}", *at[:2])
        result = meaning(Use(ev, name, at), *arguments)
        return ev.bounded(result, at) if isinstance(result, Term) else result

    return Native(name, len(kinds), call) if kinds else meaning(None)


def _flag(condition: Term) -> Term:
    return ite(condition, 1, 0)


def _fold(x: Use, f: Value, zero: Value, items: Items) -> Value:
    item = items.item
    if item is None:
        raise Unmodelled("this list's items are not known, only its length", *x.at[:2])
    return recur(x.ev, items.length, zero, lambda i, rest: x.apply(f, item(items.length - 1 - i), rest), x.at)


def _each(x: Use, count: Term, body: Callable[[Term, Value], Value], tail: Value) -> Value:
    def step(i: Term, rest: Value) -> Value:
        return x.ev.commands(body(count - 1 - i, rest), f"the result of the function given to {x.name}", x.at)

    return recur(x.ev, count, tail, step, x.at)


def _each_owned(x: Use, k: Term, owners: Term, role: Term, words: Term, f: Value, tail: Commands) -> Value:
    def visit(c: Term, rest: Value) -> Value:
        owned = x.ev.natural(x.apply(x.ev.named("dpoOwns"), owners, role, c), "dpoOwns's result", x.at)
        each_word = lambda: _each(x, words, lambda word, more: x.apply(f, c, word, more), rest)  # noqa: E731
        return x.ev.choose(positive(owned), each_word, lambda: rest, x.at)

    x.divisor(owners)
    return _each(x, k, visit, tail)


def _when(x: Use, condition: Term, body: Value, tail: Commands) -> Value:
    place = f"the result of the body given to {x.name}"
    return x.ev.choose(condition, lambda: x.ev.commands(x.apply(body, tail), place, x.at), lambda: tail, x.at)


def _store(x: Use, to: Term, value: Term, tail: Value) -> Commands:
    assert isinstance(tail, Commands)
    return tail.after(using([to], lambda address: (Store(address, value, x.at),), x.at))


def _copy(x: Use, to: Term, source: Term, size: Term, tail: Commands) -> Commands:
    block = using([to, source], lambda a, b: (Copy(a, b, size, x.at),), x.at)
    if any(isinstance(statement, Abort) for statement in statements(block)):
        block = branch(positive(size), block, (), x.at)  # 0 bytes touches nothing, so any address will do
    return tail.after(block)


def arithmetic(op: Literal["add", "divide"], addresses: list[Term], at: Position) -> Block:
    return using(addresses, lambda to, a, b: (Arithmetic(op, to, a, b, at),), at)


def _retire(x: Use, tail: Commands) -> Value:
    return _each(x, x.size(model.k), lambda c, rest: _store(x, base("assemble.result") + WORD * c, ZERO, rest), tail)


def _shared(x: Use, q: Term) -> Term:
    rest = x.size(model.m) - q * x.size(model.k)
    return rest if rest is model.shared else maximum(rest, 0)


def _samples_of(x: Use, owner: Term) -> Items:
    theirs = maximum(app(model.SAMPLES_OF, Sort.INT, owner), 0)
    return Items(ite(eq(owner, x.size(model.role)), x.size(model.samples), theirs))


def _gradient(index: Term) -> Placement:
    return Placement(base("gradient[].leaf", index), base("gradient[].result", index))


def _region_if(own: Term, region: str) -> Term:
    return ite(own, base(region), unusable(region))


_STEP = "c u system"

HELPERS: dict[str, tuple[str, Callable[..., Value]]] = {
    "Nat": ("", lambda x: TYPE),
    "StdU64": ("", lambda x: TYPE),
    # Naturals and lists
    "succ": ("n", lambda x, a: a + 1),
    "naturalAdd": ("n n", lambda x, a, b: a + b),
    "naturalMultiply": ("n n", lambda x, a, b: a * b),
    "naturalLess": ("n n", lambda x, a, b: _flag(a < b)),
    "naturalNonzero": ("n", lambda x, a: _flag(positive(a))),
    "naturalDivideUnchecked": ("n n", lambda x, a, b: a // x.divisor(b)),
    "stdListLength": ("type list", lambda x, items: items.length),
    "stdListNaturalsBelow": ("n", lambda x, n: Items(n, lambda i: i)),
    "stdListFold": ("type type any any list", _fold),
    "modelWord64Natural": ("n", lambda x, n: n),
    "nativeLaunchRecipeImmediate": ("n", lambda x, n: n),
    # Sizes
    "dpK": (_STEP, lambda x: x.size(model.k)),
    "dpM": (_STEP, lambda x: x.size(model.m)),
    "dpS": (_STEP, lambda x: x.size(model.s)),
    "dpOwners": (_STEP, lambda x: x.size(model.owners)),
    "dpWord": ("", lambda x: lift(WORD)),
    "dpParameterBytes": (_STEP, lambda x: WORD * x.size(model.k)),
    "dpSampleBytes": (_STEP, lambda x: WORD * x.size(model.s)),
    "dpoShared": (f"{_STEP} n", _shared),
    "dataParallelSamplesOf": (f"{_STEP} n", _samples_of),
    "dataParallelRateWord": (_STEP, lambda x: model.rate),
    # Ownership
    "dpoOwns": ("n n n", lambda x, owners, role, c: _flag(model.owns(x.divisor(owners), role, c))),
    "dpoPerOwner": ("n n", lambda x, k, owners: model.per_owner(k, x.divisor(owners))),
    "dpoSlotOf": ("n n n n", lambda x, k, p, word, c: _slot_row(p, word) * k + c),
    "dpoWordOffset": (
        "n n n n",
        lambda x, k, owners, word, c: WORD * (word * model.per_owner(k, x.divisor(owners)) + c // owners),
    ),
    # Addresses
    "nativePointwiseAt": ("n n", lambda x, start, i: start + WORD * i),
    "dpoGeneric": ("layout", lambda x: LAYOUT),
    "dpoParametersAt": ("layout", lambda x: base("parameters")),
    "dpLeafAt": ("layout", lambda x: base("leaf")),
    "dpSamplesAt": (f"{_STEP} layout", lambda x: base("samples")),
    "dpOneAt": (f"{_STEP} layout", lambda x: base("one")),
    "dpContributionAt": (f"{_STEP} layout", lambda x: base("contribution")),
    "dpUpdateAt": (f"{_STEP} layout", lambda x: base("update")),
    "dpoSharedAt": (f"{_STEP} n layout", lambda x, p: _region_if(eq(p, x.size(model.p)), "shared")),
    "dpoOwnedAt": (
        f"{_STEP} n n layout",
        lambda x, q, p: _region_if(eq(q, x.size(model.q)) & eq(p, x.size(model.p)), "owned"),
    ),
    "dpoSum": ("layout", lambda x: Placement(base("leaf"), base("sum.result"))),
    "dpoAssemblePlacement": ("layout", lambda x: Placement(base("assemble.leaf"), base("assemble.result"))),
    "dpoGradients": ("layout", lambda x: Items(x.size(model.g * model.owners), _gradient)),
    "dpoGradientAt": ("layout n", lambda x, owner: _gradient(owner)),
    "nativeCombineRegionEnd": ("placement", lambda x, placement: placement.leaf),
    "nativeCombineResultAt": ("placement", lambda x, placement: placement.result),
    # Commands
    "nativeMemoryStoreWord64": ("label n n tail", _store),
    "dpCopy": ("n n n tail", _copy),
    "dpAdd": ("n n n tail", lambda x, to, a, b, tail: tail.after(arithmetic("add", [to, a, b], x.at))),
    "dpDivide": ("n n n tail", lambda x, to, a, b, tail: tail.after(arithmetic("divide", [to, a, b], x.at))),
    "dpEach": ("n any tail", lambda x, n, f, tail: _each(x, n, lambda i, rest: x.apply(f, i, rest), tail)),
    "dpoWhen": ("n any tail", lambda x, p, body, tail: _when(x, positive(p), body, tail)),
    "dpoUnless": ("n any tail", lambda x, p, body, tail: _when(x, ~positive(p), body, tail)),
    "dpoEachOwned": ("n n n n any tail", _each_owned),
    "dpoRetire": (f"{_STEP} layout tail", _retire),
}

CALLS = {"dpoEachOwned": ("dpoOwns",)}  # helpers whose meaning goes through another, which users may define


def _slot_row(p: Term, word: Term) -> Term:
    """word + 1 - p, which as a natural stops at 0. It cannot get there while p is 0 or 1."""
    return word + 1 - p if p is model.p or p in (ZERO, lift(1)) else maximum(word + 1 - p, 0)
