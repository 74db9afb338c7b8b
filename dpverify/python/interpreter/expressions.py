"""The meaning of expressions."""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, Term
from dpverify.python.interpreter import containers, grids, models, numbers, objects, operators, tensors, vectors
from dpverify.python.interpreter.containers import is_true
from dpverify.python.interpreter.iteration import copied, generate, is_a, reading, stream, unpack
from dpverify.python.interpreter.loops import each
from dpverify.python.interpreter.numbers import Number
from dpverify.python.interpreter.objects import MISSING, adopt
from dpverify.python.interpreter.paths import Paths
from dpverify.python.interpreter.sequences import spelled_out
from dpverify.python.interpreter.source import Definition
from dpverify.python.interpreter.values import (
    UNBOUND,
    Array,
    Cell,
    Fixed,
    Grid,
    Host,
    Seq,
    Slice,
    Stream,
    Text,
    Tuple,
    Unknown,
    Value,
    describe,
    kind_of,
    listed,
    pack,
)
from dpverify.python.models import builtins as library

_NAMES = {
    ast.Set: "a set",
    ast.SetComp: "a set",
    ast.With: "a with statement",
    ast.Match: "a match statement",
    ast.ClassDef: "a class defined inside a function",
    ast.Delete: "this del statement",
    ast.Try: "a try statement with finally",
    ast.Yield: "a yield whose value is used",
}


@dataclass(frozen=True)
class Scope:
    """The variables of one call or comprehension. `host` is the real function whose source this is part of."""

    host: FunctionType
    cells: dict[str, Cell]
    outer: Scope | None = None
    globals: frozenset[str] = frozenset()
    emit: Callable[[Value], None] | None = None  # what `yield` does
    first: str | None = None  # the name of the first parameter, for super()
    comprehension: bool = False

    def find(self, name: str) -> Cell | None:
        if name in self.cells or name in self.globals:
            return self.cells.get(name)
        return self.outer.find(name) if self.outer else None

    def is_global(self, name: str) -> bool:
        return name in self.globals or (self.outer is not None and self.outer.is_global(name))


def unmodelled(node: ast.AST) -> Unmodelled:
    return Unmodelled(f"{_NAMES.get(type(node), f'the construct {type(node).__name__}')} is not modelled")


def public(name: str) -> str:
    if name.startswith("__") and not name.endswith("__"):
        raise Unmodelled(f"the private name {name}, which Python may rename, is not modelled")
    return name


class Expressions(Paths):
    @abstractmethod
    def closure(self, node: Definition, scope: Scope) -> Value:
        """The function that a def or lambda makes."""

    def value(self, node: ast.expr, scope: Scope) -> Value:
        """The expression's value on this path: never a Choice, nor Unknown."""
        self.step()
        before, self.place = self.place, (scope.host.__code__.co_filename, node.lineno)
        try:
            return self.force(self._value(node, scope))
        except Unmodelled as error:
            raise (error if error.file else type(error)(error.cause, *self.place)) from None
        finally:
            self.place = before

    def test(self, node: ast.expr, scope: Scope) -> Term:
        """bool(expression)"""
        match node:
            case ast.BoolOp(op, [first, *rest]) if rest:
                stop = isinstance(op, ast.Or)

                def both() -> Term:
                    if self.decide(self.test(first, scope)) is stop:
                        return TRUE if stop else FALSE
                    return self.test(ast.BoolOp(op, rest) if rest[1:] else rest[0], scope)

                result: Term = self.joined(both)
                return result
        return is_true(self, self.value(node, scope))

    def _value(self, node: ast.expr, scope: Scope) -> Value:
        match node:
            case ast.Constant(thing):
                return adopt(self, thing)
            case ast.Name(name):
                return self.lookup(name, scope)
            case ast.BinOp(left, op, right):
                return operators.binary(self, type(op), self.value(left, scope), self.value(right, scope))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.test(operand, scope)
            case ast.UnaryOp(op, operand):
                return self._unary(op, self.value(operand, scope))
            case ast.BoolOp(op, operands):
                return self.joined(lambda: self._first_decisive(operands, isinstance(op, ast.Or), scope))
            case ast.Compare(left, ops, others):
                chain = list(zip(ops, others, strict=True))
                first = self.value(left, scope)
                return (
                    self.joined(lambda: self._chain(first, chain, scope))
                    if chain[1:]
                    else self._chain(first, chain, scope)
                )
            case ast.IfExp(test, yes, no):
                condition = self.test(test, scope)
                return self.joined(lambda: self.value(yes if self.decide(condition) else no, scope))
            case ast.NamedExpr(target, source) if not scope.comprehension:
                self.assign(target, result := self.value(source, scope), scope)
                return result
            case ast.Tuple(elements):
                return Tuple(self._display(elements, scope))
            case ast.List(elements):
                return self.new(list, self._display(elements, scope))
            case ast.Dict(keys, values) if all(keys):
                pairs = [
                    pack(self.value(k, scope), self.value(v, scope)) for k, v in zip(keys, values, strict=True) if k
                ]
                return containers.as_table(self, listed(*pairs))
            case ast.Slice(start, stop, step):
                return Slice(*[end and self.value(end, scope) for end in (start, stop, step)])
            case ast.Subscript(container, key):
                return containers.subscript(self, self.value(container, scope), self.value(key, scope))
            case ast.Attribute(ast.Call(ast.Name("super"), args, []), name) if self.lookup("super", scope) == Host(
                super
            ):
                given = [self.value(arg, scope) for arg in args]
                if not given and scope.first and not scope.outer:
                    given = [self.lookup("__class__", scope), self.force(self.lookup(scope.first, scope))]
                owner, instance = given if len(given) == 2 else (None, None)
                return objects.parent_view(self, owner, instance, public(name))
            case ast.Attribute(holder, name):
                return self.attribute(self._holder(holder, name, scope), name)
            case ast.Call(function, args, keywords):
                return self._call(self.value(function, scope), args, keywords, scope)
            case ast.Lambda():
                return self.closure(node, scope)
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                if any(clause.is_async for clause in node.generators):
                    raise Unmodelled("async for is not modelled")
                return self._comprehension(node, scope)
            case ast.JoinedStr(pieces):
                for piece in pieces:
                    if isinstance(piece, ast.FormattedValue):
                        if piece.format_spec:
                            raise Unmodelled("a format specification is not modelled")
                        library.printable(self, self.value(piece.value, scope))
                return Text()
        raise unmodelled(node)

    def generator(self, code: Callable[[Callable[[Value], None]], object]) -> Value:
        """Python turns a StopIteration inside a generator into an error like any other."""

        def work(emit: Callable[[Value], None]) -> None:
            with self.setting(may_stop=False):
                code(emit)

        return generate(self, work)

    def _holder(self, node: ast.expr, name: str, scope: Scope, *, writing: bool = False) -> Value:
        """The owner of an attribute. How the model of a tensor keeps its elements is hidden from the user's code."""
        owner = self.value(node, scope)
        if is_a(owner, tensors.Tensor) and (writing or name[0] == "_") and scope.host.__globals__ is not vars(tensors):
            raise Unmodelled(f"this use of the attribute {name} of a tensor is not modelled")
        return owner

    def lookup(self, name: str, scope: Scope) -> Value:
        if cell := scope.find(public(name)):
            self.reads.add(cell)
            return cell.value
        host: Any = scope.host
        captured = dict(zip(host.__code__.co_freevars, host.__closure__ or (), strict=True))
        if name in captured and not scope.is_global(name):
            try:
                return adopt(self, captured[name].cell_contents)
            except ValueError:
                return UNBOUND
        for namespace in (host.__globals__, host.__builtins__):
            if name in namespace:
                return adopt(self, namespace[name])
        return Unknown(f"the name {name}, which is not defined, is not modelled")

    def attribute(self, owner: Value, name: str) -> Value:
        found = models.method(self, owner, public(name))
        return objects.attribute(self, owner, name) if found is MISSING else found

    def assign(self, target: ast.expr, value: Value, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, value, scope)
            case ast.Attribute(owner, name):
                objects.set_attribute(self, self._holder(owner, name, scope, writing=True), public(name), value)
            case ast.Subscript(container, key):
                containers.store(self, self.value(container, scope), self.value(key, scope), self.force(value))
            case ast.Starred(inner):
                self.assign(inner, value, scope)
            case ast.Tuple(targets) | ast.List(targets):
                star = next((i for i, part in enumerate(targets) if isinstance(part, ast.Starred)), None)
                values = unpack(self, self.force(value), len(targets), star)
                for part, each_value in zip(targets, values, strict=True):
                    self.assign(part, each_value, scope)
            case _:
                raise unmodelled(target)

    def bind(self, name: str, value: Value, scope: Scope) -> None:
        if (cell := scope.find(public(name))) is None:
            raise objects.outside(name)
        self.store(cell, value)

    def _unary(self, op: ast.unaryop, value: Value) -> Value:
        if isinstance(op, ast.USub) and isinstance(value, Number):
            return numbers.negative(self, value)
        if isinstance(op, ast.Invert) and vectors.is_mask(value):
            return vectors.broadcast(self, Term.__invert__, value, of_bools=True)
        if not isinstance(value, Term):
            raise Unmodelled(f"{type(op).__name__} of {describe(value)} is not modelled")
        return numbers.integer(value) if isinstance(op, ast.UAdd) else -1 - numbers.integer(value)

    def _first_decisive(self, operands: Sequence[ast.expr], stop: bool, scope: Scope) -> Value:
        for operand in operands[:-1]:
            value = self.value(operand, scope)
            if self.decide(is_true(self, value)) is stop:
                return (TRUE if stop else FALSE) if kind_of(value) is bool else value
        return self.value(operands[-1], scope)

    def _chain(self, left: Value, chain: Sequence[tuple[ast.cmpop, ast.expr]], scope: Scope) -> Value:
        (op, node), *rest = chain
        right = self.value(node, scope)
        if type(op) in numbers.ORDERS and not rest:
            if isinstance(left, Array) or isinstance(right, Array):
                return vectors.compare(self, type(op), left, right)
            if isinstance(left, Grid) or isinstance(right, Grid):
                return grids.compare(self, type(op), left, right)
        outcome = self._compare(op, left, right)
        if rest and self.decide(outcome):
            return self._chain(right, rest, scope)
        outcome = FALSE if rest else outcome
        membership = isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn)
        numpy = any(numbers.from_numpy(self, v) for v in (left, right))
        return Fixed(outcome) if numpy and not membership else outcome

    def _compare(self, op: ast.cmpop, a: Value, b: Value) -> Term:
        match op:
            case ast.Eq() | ast.NotEq():
                outcome = containers.equal(self, a, b)
                if isinstance(op, ast.NotEq) and any(objects.special(self, side, "__ne__") for side in (a, b)):
                    raise Unmodelled("a class's own != is not modelled")
            case ast.Is() | ast.IsNot():
                outcome = containers.identical(a, b)
            case ast.In() | ast.NotIn():
                outcome = containers.contains(self, b, a)
            case _:
                return numbers.compare(self, type(op), a, b)
        return ~outcome if isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn) else outcome

    def _display(self, elements: Sequence[ast.expr], scope: Scope) -> Seq:
        items: Seq = ()
        for node in elements:
            starred = isinstance(node, ast.Starred)
            value = self.value(node.value if isinstance(node, ast.Starred) else node, scope)
            items += copied(self, value) if starred else listed(value)
        return items

    def _call(self, function: Value, args: list[ast.expr], keywords: list[ast.keyword], scope: Scope) -> Value:
        # A lone *argument is taken apart only after the keywords have been worked out.
        lone = [self.value(args[0].value, scope)] if len(args) == 1 and isinstance(args[0], ast.Starred) else []
        given = () if lone else self._display(args, scope)
        named: dict[str, Value] = {}
        for keyword in keywords:
            value = self.value(keyword.value, scope)
            for name, argument in [(keyword.arg, value)] if keyword.arg else self._keywords(value):
                if name in named:
                    self.fail(TypeError)
                named[name] = argument
        given = copied(self, lone[0]) if lone else given
        if (positional := spelled_out(given)) is not None:
            return self.call(function, *positional, **named)
        if isinstance(function, Host) and (name := f"{objects.identity(function.thing)}*") in models.MODELS:
            return models.apply(self, name, Tuple(given), **named)
        raise Unmodelled("a call with a number of arguments that depends on the sizes is not modelled")

    def _keywords(self, table: Value) -> list[tuple[str, Value]]:
        pairs = spelled_out(self.force(self.read(table))) if is_a(table, dict) else None
        found = [unpack(self, self.force(pair), 2) for pair in pairs or ()]
        if pairs is None or not all(isinstance(name, str) for name, _ in found):
            raise Unmodelled(f"** on this {describe(table)} is not modelled")
        return [(name, value) for name, value in found]

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp, scope: Scope) -> Value:
        outermost = stream(self, self.value(node.generators[0].iter, scope))
        targets = [part for clause in node.generators for part in ast.walk(clause.target)]
        names = [part.id for part in targets if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]

        def work(emit: Callable[[Value], None]) -> None:
            inner = Scope(scope.host, {name: self.cell(UNBOUND, name) for name in names}, scope, comprehension=True)

            def clause(depth: int, source: Stream) -> None:
                this, *deeper = node.generators[depth:]

                def body(value: Value) -> None:
                    self.assign(this.target, value, inner)
                    if not all(self.decide(self.test(condition, inner)) for condition in this.ifs):
                        return
                    if deeper:
                        clause(depth + 1, stream(self, self.value(deeper[0].iter, inner)))
                    elif isinstance(node, ast.DictComp):
                        emit(pack(self.value(node.key, inner), self.value(node.value, inner)))
                    else:
                        emit(self.value(node.elt, inner))

                with reading(self, source) as items:
                    each(self, items, body)

            clause(0, outermost)

        if isinstance(node, ast.GeneratorExp):
            return self.generator(work)
        out = self.new(list, ())
        work(lambda value: self.extend(out, listed(value)))
        return out if isinstance(node, ast.ListComp) else containers.as_table(self, self.force(self.read(out)))
