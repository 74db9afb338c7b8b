"""The listing language's expressions, with each local name tied to its binder."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from dpverify.base.errors import InputError
from dpverify.ir.program import Position
from dpverify.listings.language import limits
from dpverify.listings.language.reader import Atom, Form, ListForm


class Literal(NamedTuple):
    value: int | str  # a natural; or "a label" or "a type", whose contents do not affect the commands
    at: Position


class Local(NamedTuple):
    distance: int  # binders between the use and its own
    at: Position


class Global(NamedTuple):
    name: str
    at: Position
    locals: Binder | None  # for suggesting what a misspelt name meant


class Lambda(NamedTuple):
    body: Expression
    uses_argument: bool
    at: Position


class Let(NamedTuple):
    value: Expression
    body: Expression
    at: Position


class Eliminate(NamedTuple):
    zero: Expression
    step: Expression
    number: Expression
    at: Position


class Apply(NamedTuple):
    function: Expression
    arguments: tuple[Expression, ...]
    in_routine: bool  # as opposed to a helper
    at: Position


Expression: TypeAlias = Literal | Local | Global | Lambda | Let | Eliminate | Apply

LABEL, TYPE = "a label", "a type"


class Binder:
    def __init__(self, name: str, outer: Binder | None) -> None:
        self.name, self.outer, self.used = name, outer, False
        self.depth: int = outer.depth + 1 if outer else 0

    def names(self) -> list[str]:
        return [self.name, *(self.outer.names() if self.outer else ())]


_SHAPES = {
    "lambda": ("lambda", "unrestricted", "NAME", ":", "TYPE", ".", "BODY"),
    "let": ("let", "unrestricted", "NAME", "=", "VALUE", "in", "BODY"),
    "nat-eliminate": ("nat-eliminate", "MOTIVE", "ZERO", "STEP", "N"),
}


def parse(form: Form, *, is_routine: bool) -> tuple[Expression, list[Global]]:
    """The expression, and each use in it of a name that it does not bind."""
    parser = _Parser(is_routine)
    return parser.expression(form), parser.globals


class _Parser:
    def __init__(self, is_routine: bool) -> None:
        self.is_routine = is_routine
        self.globals: list[Global] = []
        self.scope: Binder | None = None
        self.binders: dict[str, list[Binder]] = {}

    def expression(self, form: Form) -> Expression:
        if isinstance(form, Atom):
            return self._atom(form)
        items, at = form.items, form.at
        if not items:
            raise InputError("`()` is not an expression", *at[:2])
        keyword = items[0].text if isinstance(items[0], Atom) else ""
        if keyword in ("family", "pi"):
            return Literal(TYPE, at)
        if keyword in _SHAPES:
            _require_shape(form, _SHAPES[keyword])
        if keyword == "lambda":
            return Lambda(*self._bound(items[2], items[6]), at)
        if keyword == "let":
            return Let(self.expression(items[4]), self._bound(items[2], items[6])[0], at)
        if keyword == "nat-eliminate":
            return Eliminate(self.expression(items[2]), self.expression(items[3]), self.expression(items[4]), at)
        function, *arguments = [self.expression(item) for item in items]
        return Apply(function, tuple(arguments), self.is_routine, at) if arguments else function

    def _bound(self, name: Form, body: Form) -> tuple[Expression, bool]:
        if not isinstance(name, Atom) or name.text.isdigit():
            raise InputError("expected a name to bind", *name.at[:2])
        scope = self.scope = Binder(name.text, self.scope)
        self.binders.setdefault(name.text, []).append(scope)
        expression = self.expression(body)
        self.binders[name.text].pop()
        self.scope = scope.outer
        return expression, scope.used

    def _atom(self, atom: Atom) -> Expression:
        text, at = atom
        if text.isascii() and text.isdigit():
            if len(text) > limits.NUMBER_BITS or int(text).bit_length() > limits.NUMBER_BITS:
                raise InputError(f"this number is beyond the limit of {limits.NUMBER_BITS} bits", *at[:2])
            return Literal(int(text), at)
        if text.startswith('b"'):
            if len(text) < 3 or not text.endswith('"'):
                raise InputError('this label has no closing `"`', *at[:2])
            return Literal(LABEL, at)
        if self.scope and (binders := self.binders.get(text)):
            binders[-1].used = True
            return Local(self.scope.depth - binders[-1].depth, at)
        self.globals.append(Global(text, at, self.scope))
        return self.globals[-1]


def _require_shape(form: ListForm, shape: tuple[str, ...]) -> None:
    expected = f"expected ({' '.join(shape)})"
    for item, part in zip(form.items, shape, strict=False):
        if not part.isupper() and not (isinstance(item, Atom) and item.text == part):
            raise InputError(f"{expected}, but `{part}` is missing; check the parentheses before it", *item.at[:2])
    if len(form.items) > len(shape):
        cause = f"{expected}, but this comes after the {shape[-1]}; check the parentheses before it"
        raise InputError(cause, *form.items[len(shape)].at[:2])
    if len(form.items) < len(shape):
        raise InputError(f"{expected}, but it ends before `{shape[len(form.items)]}`", *form.at[:2])
