"""Calls a routine as the step does, whether the listings define it or the built-in model does."""

from __future__ import annotations

from collections.abc import Mapping

from dpverify import model
from dpverify.ir.build import Builder
from dpverify.ir.program import (
    Arithmetic,
    Block,
    Call,
    If,
    Leave,
    Loop,
    Position,
    Statement,
    branch,
    map_terms,
    statements,
)
from dpverify.ir.rewrite import substitution
from dpverify.ir.terms import ONE, Term, ite
from dpverify.listings.language.addresses import base
from dpverify.listings.language.evaluate import Evaluator, positive
from dpverify.listings.language.helpers import HELPERS, PASSED, Use, arithmetic, native
from dpverify.listings.language.recursion import eliminate
from dpverify.listings.language.syntax import Expression
from dpverify.listings.language.values import Commands, Value

# Each routine's arguments before its tail.
SIGNATURES = {
    "dpContribute": "c u system layout parameters role contribution",
    "dpoProject": "c u system layout",
    "dpoMeans": "c u system layout role frame",
    "dpoUpdate": "c u system q p layout role update",
    "dpoOffer": "c u system q p layout role",
}
# What each built-in routine calls through model.Helpers.
BUILTIN_CALLS = {
    "dpContribute": (),
    "dpoProject": ("dpoPerOwner",),
    "dpoMeans": ("dpoOwns", "dpoPerOwner"),
    "dpoUpdate": ("dpoMeans", "dpoOwns"),
    "dpoOffer": ("dpoOwns",),
}
ASSUMED = (*HELPERS, "dpoMeans")  # the names that a listing may use without defining them


class BoundDefinitions:
    """The definitions, with none, some or all of the sizes known. It serves as the model's Helpers."""

    def __init__(self, definitions: Mapping[str, Expression], sizes: Mapping[Term, int]) -> None:
        self.definitions = definitions
        self.size = substitution(sizes)
        self.ev = Evaluator(definitions, self._assumed, eliminate, self.size)

    def routine(self, name: str) -> Block:
        if name not in self.definitions or name not in SIGNATURES:
            return model.build(model.SUBJECTS[name], self)
        at = self.definitions[name].at
        arguments = [self._argument(kind) for kind in SIGNATURES[name].split()]
        tail = self.ev.next_round()
        v = tail.loop
        result, checks = self.ev.apart(lambda: self.ev.apply(self.ev.named(name), at, *arguments, tail, name=name))
        block = checks + self.ev.commands(result, f"the result of {name}", at).until(tail, at)
        jumps = any(isinstance(s, Leave) and s.loop is v for s in statements(block))
        return (Loop(v, ONE, block, at),) if jumps else block

    def owns(self, out: Builder, owner: Term, c: Term) -> Term:
        if "dpoOwns" not in self.definitions:
            return model.owns(model.owners, owner, c)
        return positive(self._number(out, "dpoOwns", model.owners, owner, c))

    def per_owner(self, out: Builder) -> Term:
        if "dpoPerOwner" not in self.definitions:
            return model.per
        return self._number(out, "dpoPerOwner", model.k, model.owners)

    def means(self, out: Builder) -> None:
        out.include(self.routine("dpoMeans"))

    def meaning(self, term: Term) -> Term:
        """What an application of dpoOwns or dpoPerOwner in a contract stands for."""
        out = Builder()
        return self.size(self.owns(out, *term.args) if term.data == "dpoOwns" else self.per_owner(out))

    def _number(self, out: Builder, name: str, *arguments: Term) -> Term:
        at = self.definitions[name].at
        given = map(self.size, arguments)
        result, checks = self.ev.apart(lambda: self.ev.apply(self.ev.named(name), at, *given, name=name))
        out.include(checks)
        return self.ev.natural(result, f"the result of {name}", at)

    def _argument(self, kind: str) -> Value:
        match kind:
            case "role" | "q" | "p":
                return self.size(getattr(model, kind))
            case "parameters":
                return ite(positive(self.size(model.p)), base("assemble.result"), base("parameters"))
            case "frame":
                return base("update")
            case _ if kind in model.CALLBACKS:
                return native(self.ev, kind, "tail", lambda x, tail: tail.after((Call(kind, kind, x.at),)))
        return PASSED[kind]

    def _assumed(self, ev: Evaluator, name: str) -> Value:
        if name == "dpoMeans":
            return native(ev, name, "c u system layout n n tail", self._builtin_means)
        return native(ev, name, *HELPERS[name])

    def _builtin_means(self, x: Use, role: Term, frame: Term, tail: Commands) -> Commands:
        """The model's dpoMeans, for whatever role and frame the listing hands it."""
        block = map_terms(self.routine("dpoMeans"), substitution({model.role: role}))
        return tail.after(_reframed(block, frame, x.at))


def _reframed(block: Block, frame: Term, at: Position) -> Block:
    out: list[Statement] = []
    for s in block:
        if isinstance(s, Loop):
            out.append(Loop(s.variable, s.count, _reframed(s.body, frame, at), s.at))
        elif isinstance(s, If):
            out += branch(s.condition, _reframed(s.then, frame, at), _reframed(s.otherwise, frame, at), s.at)
        elif isinstance(s, Arithmetic):
            a, b = (base(read.region, read.index) + read.offset for read in (s.a, s.b))
            out += arithmetic(s.op, [frame + s.to.offset, a, b], at)
        else:
            out.append(s)
    return tuple(out)
