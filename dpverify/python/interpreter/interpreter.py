"""The meaning of statements and calls."""

from __future__ import annotations

import ast
import functools
import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, ZERO, Term
from dpverify.python.interpreter import containers, models, objects, operators, source, tensors
from dpverify.python.interpreter.expressions import Expressions, Scope, public, unmodelled
from dpverify.python.interpreter.iteration import is_a, reading, seal, stream
from dpverify.python.interpreter.loops import count_up, each
from dpverify.python.interpreter.objects import adopt, identity
from dpverify.python.interpreter.paths import Jump
from dpverify.python.interpreter.sequences import UNROLLED, spelled_out
from dpverify.python.interpreter.source import Definition
from dpverify.python.interpreter.values import (
    UNBOUND,
    Bound,
    Buckets,
    Function,
    Host,
    Impure,
    Slice,
    Tuple,
    Unknown,
    Value,
    describe,
    is_int,
    listed,
    pack,
    parts,
)

_MOST_CALLS = 24  # nested
_IMPURE = ("time.", "posix.urandom", "posix.getpid", "secrets.", "uuid.", "datetime.datetime.")


class Interpreter(Expressions):
    depth = 0

    def call(self, function: Value, /, *args: Value, **keywords: Value) -> Value:
        function = self.force(function)
        if isinstance(function, Bound):
            return self.call(function.function, *function.args, *args, **{**dict(function.keywords), **keywords})
        args = tuple(map(self.force, args))
        keywords = {name: self.force(value) for name, value in keywords.items()}
        if self.depth >= _MOST_CALLS:
            raise Unmodelled("recursion whose depth depends on the sizes is not modelled")
        with self.setting(depth=self.depth + 1):
            return self.force(self._callable(function, args)(*args, **keywords))

    def _callable(self, function: Value, args: tuple[Value, ...]) -> Callable[..., Value]:
        if isinstance(function, Function):
            return function.call
        if method := objects.special(self, function, "__call__"):
            return functools.partial(self.call, method)
        if not isinstance(function, Host):
            raise Unmodelled(f"calling {describe(function)} is not modelled")
        thing = function.thing
        name = identity(thing)
        if models.find(self, name):
            return functools.partial(models.apply, self, name)
        if _is_impure(thing, name, args):
            raise Impure(f"{name or thing.__qualname__}(), which may differ from call to call, is not modelled")
        if isinstance(thing, FunctionType):
            defaults = [adopt(self, value) for value in thing.__defaults__ or ()]
            named = {name: adopt(self, value) for name, value in (thing.__kwdefaults__ or {}).items()}
            call = self._function(source.definition(thing), thing, None, defaults, named)
            return functools.partial(self._as_model, call) if thing.__globals__ is vars(tensors) else call
        if isinstance(thing, type):
            return functools.partial(objects.instantiate, self, thing)
        if type(thing) is functools._lru_cache_wrapper:
            return functools.partial(self._cached, thing)
        if thing is vars(object)["__init__"] and len(args) == 1:
            return lambda _: None
        raise Unmodelled(
            f"{name.removeprefix('builtins.') or getattr(thing, '__qualname__', 'this call')}() is not modelled"
        )

    def _as_model(self, call: Callable[..., Value], /, *args: Value, **keywords: Value) -> Value:
        """A model raises only for what it does not cover, and its lines mean nothing to the user."""
        place = self.place
        for number in filter(is_int, parts((*args, *keywords.values()))):
            self.limit(number, 2**53, "torch's sizes stop being exact")
        try:
            with self.setting(catching=False, tentative=True, place=place):
                return call(*args, **keywords)
        except Unmodelled:
            raise Unmodelled("this use of a tensor is not modelled", *place) from None

    def _cached(self, wrapper: Any, /, *args: Value, **keywords: Value) -> Value:
        result = self.call(adopt(self, wrapper.__wrapped__), *args, **keywords)
        if not all(is_int(arg) for arg in (*args, *keywords.values())):
            raise Unmodelled("a cached function of anything but ints is not modelled")
        seal(self, result, -1, objects.outside("a cached result"))
        self.assumptions.add("functools.lru_cache")
        return result

    def closure(self, node: Definition, scope: Scope) -> Value:
        args = node.args
        defaults = [self.value(default, scope) for default in args.defaults]
        named = {a.arg: self.value(d, scope) for a, d in zip(args.kwonlyargs, args.kw_defaults, strict=True) if d}
        for annotation in source.annotations_of(node) if source.evaluates_annotations(scope.host.__code__) else ():
            self._annotate(annotation, scope)
        return Function(self.indices, self._function(node, scope.host, scope, defaults, named))

    def _annotate(self, node: ast.expr, scope: Scope) -> None:
        """An annotation must not raise. One that is made of types alone is the same at every size, so it is run."""
        names = {part.id: self.value(part, scope) for part in ast.walk(node) if isinstance(part, ast.Name)}
        things = {name: value.thing for name, value in names.items() if isinstance(value, Host)}
        if len(things) < len(names) or any(isinstance(part, ast.Call) for part in ast.walk(node)):
            self.value(node, scope)
            return
        try:
            eval(compile(ast.Expression(node), "", "eval"), things)
        except Exception:
            raise Unmodelled("an annotation that raises is not modelled") from None

    def _function(
        self, node: Definition, host: FunctionType, outer: Scope | None, defaults: list[Value], named: dict[str, Value]
    ) -> Callable[..., Value]:
        def body(arguments: Mapping[str, Value], emit: Callable[[Value], None] | None = None) -> Value:
            cells = {name: self.cell(arguments.get(name, UNBOUND), name) for name in source.local_names(node)}
            first = next((arg.arg for arg in (*node.args.posonlyargs, *node.args.args)), None)
            scope = Scope(host, cells, outer, source.global_names(node), emit, first)
            if isinstance(node, ast.Lambda):
                return self.value(node.body, scope)
            return self._until("return", lambda: self.block(node.body, scope))

        def call(*args: Value, **keywords: Value) -> Value:
            arguments = self._arguments(node.args, args, keywords, defaults, named)
            if source.contains(node, ast.Yield, ast.YieldFrom):
                return self.generator(lambda emit: self.joined(lambda: body(arguments, emit)))
            return self.joined(lambda: body(arguments))

        return call

    def _arguments(
        self,
        spec: ast.arguments,
        args: tuple[Value, ...],
        keywords: dict[str, Value],
        defaults: list[Value],
        named: dict[str, Value],
    ) -> dict[str, Value]:
        positional = [arg.arg for arg in (*spec.posonlyargs, *spec.args)]
        by_name = [public(arg.arg) for arg in (*spec.args, *spec.kwonlyargs)]
        given = dict(zip(positional, args, strict=False))
        rest = args[len(positional) :]
        others = {name: value for name, value in keywords.items() if name not in by_name}
        repeated = any(name in given for name in keywords if name in by_name)
        given = {
            **dict(zip(reversed(positional), reversed(defaults), strict=False)),
            **named,
            **given,
            **{name: value for name, value in keywords.items() if name in by_name},
        }
        if repeated or (rest and not spec.vararg) or (others and not spec.kwarg) or {*positional, *by_name} - {*given}:
            self.fail(TypeError)
        if spec.vararg:
            given[spec.vararg.arg] = pack(*rest)
        if spec.kwarg:
            given[spec.kwarg.arg] = self.new(dict, listed(*[pack(*pair) for pair in others.items()]))
        return given

    def _until(self, kind: str, code: Callable[[], Value]) -> Value:
        try:
            return code()
        except Jump as jump:
            if jump.kind != kind:
                raise
            return jump.value

    def block(self, statements: Sequence[ast.stmt], scope: Scope) -> None:
        for statement in statements:
            self.step()
            self.place = (scope.host.__code__.co_filename, statement.lineno)
            try:
                self._statement(statement, scope)
            except Unmodelled as error:
                place = scope.host.__code__.co_filename, statement.lineno
                raise (error if error.file else type(error)(error.cause, *place)) from None

    def _statement(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.Expr(ast.Yield(value)) if scope.emit:
                scope.emit(value and self.value(value, scope))
            case ast.Expr(ast.YieldFrom(value)) if scope.emit:
                with reading(self, stream(self, self.value(value, scope))) as items:
                    each(self, items, scope.emit)
            case ast.Expr(value):
                self.value(value, scope)
            case ast.Assign(targets, value):
                result = self.value(value, scope)
                for target in targets:
                    self.assign(target, result, scope)
            case ast.AnnAssign(target, _, value) if value or isinstance(target, ast.Name):
                if value:
                    self.assign(target, self.value(value, scope), scope)
            case ast.AugAssign():
                self._augment(node, scope)
            case ast.Return(value):
                raise Jump("return", value and self.value(value, scope))
            case ast.If(test, yes, no):
                condition = self.test(test, scope)
                self.joined(lambda: self.block(yes if self.decide(condition) else no, scope))
            case ast.For() | ast.While():
                finished = self.joined(lambda: self._until("break", lambda: self._loop(node, scope)))
                if node.orelse and self.decide(finished):
                    self.block(node.orelse, scope)
            case ast.Break() | ast.Continue():
                raise Jump(type(node).__name__.lower(), FALSE)
            case ast.Assert(test, message):
                if not sys.flags.optimize:
                    self._assert(self.test(test, scope), message, scope)
            case ast.Raise():
                self._raise(node, scope)
            case ast.Try(finalbody=[]):
                self.joined(lambda: self._try(node, scope))
            case ast.FunctionDef(name):
                decorators = [self.value(decorator, scope) for decorator in node.decorator_list]
                self.bind(
                    name,
                    functools.reduce(lambda f, d: self.call(d, f), decorators[::-1], self.closure(node, scope)),
                    scope,
                )
            case ast.Import() | ast.ImportFrom():
                for alias in node.names:
                    self.bind(alias.asname or alias.name.partition(".")[0], self._import(node, alias, scope), scope)
            case ast.Delete([ast.Subscript(container, ast.Slice(step=None) as key)]):
                target = self.value(container, scope)
                if not is_a(target, list):
                    raise unmodelled(node)
                containers.store(self, target, self.value(key, scope), pack())
            case ast.Pass() | ast.Global() | ast.Nonlocal():
                pass
            case _:
                raise unmodelled(node)

    def _augment(self, node: ast.AugAssign, scope: Scope) -> None:
        def updated(old: Value) -> Value:
            return operators.in_place(self, type(node.op), self.force(old), self.value(node.value, scope))

        match node.target:
            case ast.Name(name):
                self.bind(name, updated(self.lookup(name, scope)), scope)
            case ast.Attribute(owner, name):
                target = self.value(owner, scope)
                objects.set_attribute(self, target, name, updated(self.attribute(target, name)))
            case ast.Subscript(container, index):
                target, key = self.value(container, scope), self.value(index, scope)
                old = self.force(containers.subscript(self, target, key))
                is_element = not isinstance(key, Slice)  # a slice is a copy, which has to be stored
                before = target.cell.value if is_element and (is_a(target, list) or is_a(target, dict)) else None
                new = updated(old)
                keeps = isinstance(target, Buckets) or (before is not None and target.cell.value is before)
                if not (keeps and is_a(old, list)):  # `buckets[r] += more` puts back the list that is there already
                    containers.store(self, target, key, new)

    def _loop(self, node: ast.For | ast.While, scope: Scope) -> Term:
        """Runs to the loop's end and gives TRUE, or jumps out with FALSE."""

        def body() -> None:
            self._until("continue", lambda: self.block(node.body, scope))

        def visit(value: Value) -> None:
            assert isinstance(node, ast.For)
            self.assign(node.target, value, scope)
            body()

        def iteration(_: Term) -> None:
            assert isinstance(node, ast.While)
            if not self.decide(self.test(node.test, scope)):
                raise Jump("break", TRUE)
            self.joined(body)

        if isinstance(node, ast.For):
            partly = source.contains(node, ast.Break, ast.Return)
            with reading(self, stream(self, self.value(node.iter, scope)), partly=partly) as items:
                each(self, items, visit)
        else:
            for _ in range(0 if isinstance(node.test, ast.Constant) else UNROLLED):
                ways = self.explore(lambda: self.test(node.test, scope))
                if [way.value for way in ways] not in ([TRUE], [FALSE]):  # the sizes have a say
                    break
                iteration(ZERO)
            count_up(self, None, iteration)
        return TRUE

    def _assert(self, condition: Term, message: ast.expr | None, scope: Scope) -> None:
        if (self.catching or self.may_stop) and message and not self.decide(condition):
            self.value(message, scope)
        self.require(condition, AssertionError)

    def _raise(self, node: ast.Raise, scope: Scope) -> None:
        """Which exception it is matters only where something may catch it."""
        if not (self.catching or self.may_stop):
            self.fail(Exception)
        call = node.exc if isinstance(node.exc, ast.Call) else None
        raised = node.exc and self.value(call.func if call else node.exc, scope)
        kind = raised.thing if isinstance(raised, Host) else None
        if kind not in _CATCHABLE or node.cause or (call and call.keywords):
            where = "a try statement or __len__" if self.catching else "a function that an iterator calls"
            raise Unmodelled(f"raising this inside {where} is not modelled")
        for arg in call.args if call else ():
            self.value(arg, scope)
        self.fail(kind)

    def _catches(self, handler: ast.ExceptHandler, error: type[BaseException], scope: Scope) -> bool:
        caught = self.value(handler.type, scope) if handler.type else Host(BaseException)
        classes = (spelled_out(caught.items) if isinstance(caught, Tuple) else None) or [caught]
        if not all(isinstance(c, Host) and BaseException in getattr(c.thing, "__mro__", ()) for c in classes):
            raise Unmodelled("this except clause is not modelled")
        return any(c.thing in error.__mro__ for c in classes)

    def _try(self, node: ast.Try, scope: Scope) -> None:
        suspends = source.contains(node, ast.Yield, ast.YieldFrom)
        if suspends and any(self._catches(handler, GeneratorExit, scope) for handler in node.handlers):
            raise Unmodelled("an except clause that runs when its generator is dropped is not modelled")
        try:
            with self.setting(catching=True):
                self.joined(lambda: self.block(node.body, scope))
        except Jump as jump:
            if isinstance(jump.kind, str):
                raise
            for handler in node.handlers:
                if self._catches(handler, jump.kind, scope):
                    if handler.name:
                        self.bind(handler.name, Unknown("using a caught exception is not modelled"), scope)
                    self.block(handler.body, scope)
                    if handler.name:
                        self.bind(handler.name, UNBOUND, scope)
                    return
            self.fail(jump.kind)
        self.block(node.orelse, scope)

    def _import(self, node: ast.Import | ast.ImportFrom, alias: ast.alias, scope: Scope) -> Value:
        try:
            if isinstance(node, ast.ImportFrom):
                module = __import__(node.module or "", scope.host.__globals__, None, [alias.name], node.level)
                return self.attribute(Host(module), alias.name)
            return Host(importlib.import_module(alias.name) if alias.asname else __import__(alias.name))
        except ImportError:
            raise Unmodelled(f"importing {alias.name}, which fails, is not modelled") from None


_CATCHABLE = (
    AssertionError,
    IndexError,
    KeyError,
    NotImplementedError,
    RuntimeError,
    TypeError,
    ValueError,
    ZeroDivisionError,
)


def _is_impure(thing: Any, name: str, args: tuple[Value, ...]) -> bool:
    """Whether it reads the clock, or a source of random numbers that exists before the call."""
    owner = args[0].thing if args and isinstance(args[0], Host) else getattr(thing, "__self__", None)
    random = type(owner).__module__.partition(".")[0] == "random" or type(owner).__module__.startswith("numpy.random")
    if random:
        return getattr(thing, "__name__", "") != "seed"
    return name.startswith(_IMPURE)
