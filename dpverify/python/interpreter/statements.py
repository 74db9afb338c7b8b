"""The meaning of statements."""

from __future__ import annotations

import ast
import functools
import importlib
import sys
from collections.abc import Sequence

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, ZERO, Term
from dpverify.python.interpreter import (
    containers,
    objects,
    operators,
    source,
)
from dpverify.python.interpreter.expressions import assign, attribute, closure, evaluate, truth_of, unmodelled
from dpverify.python.interpreter.frames import Frame, bind, lookup
from dpverify.python.interpreter.functions import until
from dpverify.python.interpreter.iteration import is_a, reading, stream
from dpverify.python.interpreter.loops import count_up, each
from dpverify.python.interpreter.run import Jump, Run
from dpverify.python.interpreter.sequences import UNROLLED, unrolled
from dpverify.python.interpreter.source import Definition
from dpverify.python.interpreter.values import (
    UNBOUND,
    DefaultDict,
    External,
    Slice,
    Tuple,
    Unknown,
    Value,
    pack,
)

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


def execute(run: Run, node: Definition, frame: Frame) -> Value:
    """Runs a function's body."""
    if isinstance(node, ast.Lambda):
        return evaluate(run, node.body, frame)
    block(run, node.body, frame)
    return None


def block(run: Run, statements: Sequence[ast.stmt], frame: Frame) -> None:
    for statement in statements:
        run.step()
        if run.context.depth == 1:
            run.findings.last_place = frame.place(statement)
        with run.at(frame.place(statement)):
            _statement(run, statement, frame)


def _statement(run: Run, node: ast.stmt, frame: Frame) -> None:
    match node:
        case ast.Expr(ast.Yield(value)) if frame.emit:
            frame.emit(value and evaluate(run, value, frame))
        case ast.Expr(ast.YieldFrom(value)) if frame.emit:
            with reading(run, stream(run, evaluate(run, value, frame))) as items:
                each(run, items, frame.emit)
        case ast.Expr(value):
            evaluate(run, value, frame)
        case ast.Assign(targets, value):
            result = evaluate(run, value, frame)
            for target in targets:
                assign(run, target, result, frame)
        case ast.AnnAssign(target, _, value) if value or isinstance(target, ast.Name):
            if value:
                assign(run, target, evaluate(run, value, frame), frame)
        case ast.AugAssign():
            _augment(run, node, frame)
        case ast.Return(value):
            raise Jump("return", value and evaluate(run, value, frame))
        case ast.If(test, yes, no):
            condition = truth_of(run, test, frame)
            run.joined(lambda: block(run, yes if run.decide(condition) else no, frame))
        case ast.For() | ast.While():
            finished = run.joined(lambda: until("break", lambda: _loop(run, node, frame)))
            if node.orelse and run.decide(finished):
                block(run, node.orelse, frame)
        case ast.Break() | ast.Continue():
            raise Jump(type(node).__name__.lower(), FALSE)
        case ast.Assert(test, message):
            if not sys.flags.optimize:
                _assert(run, truth_of(run, test, frame), message, frame)
        case ast.Raise():
            _raise(run, node, frame)
        case ast.Try(finalbody=[]):
            run.joined(lambda: _try(run, node, frame))
        case ast.FunctionDef(name):
            decorators = [evaluate(run, decorator, frame) for decorator in node.decorator_list]
            bind(
                run,
                name,
                functools.reduce(
                    lambda f, d: run.call(d, f),
                    decorators[::-1],
                    closure(run, node, frame, functools.partial(execute, run, node)),
                ),
                frame,
            )
        case ast.Import() | ast.ImportFrom():
            for alias in node.names:
                bind(run, alias.asname or alias.name.partition(".")[0], _import(run, node, alias, frame), frame)
        case ast.Delete([ast.Subscript(container, ast.Slice(step=None) as key)]):
            target = evaluate(run, container, frame)
            if not is_a(target, list):
                raise unmodelled(node)
            containers.store(run, target, evaluate(run, key, frame), pack())
        case ast.Pass() | ast.Global() | ast.Nonlocal():
            pass
        case _:
            raise unmodelled(node)


def _augment(run: Run, node: ast.AugAssign, frame: Frame) -> None:
    def updated(old: Value) -> Value:
        return operators.in_place(run, type(node.op), run.force(old), evaluate(run, node.value, frame))

    match node.target:
        case ast.Name(name):
            bind(run, name, updated(lookup(run, name, frame)), frame)
        case ast.Attribute(owner, name):
            target = evaluate(run, owner, frame)
            objects.set_attribute(run, target, name, updated(attribute(run, target, name)))
        case ast.Subscript(container, index):
            target, key = evaluate(run, container, frame), evaluate(run, index, frame)
            old = run.force(containers.subscript(run, target, key))
            is_element = not isinstance(key, Slice)  # a slice is a copy, which has to be stored
            before = target.cell.value if is_element and (is_a(target, list) or is_a(target, dict)) else None
            new = updated(old)
            keeps = isinstance(target, DefaultDict) or (before is not None and target.cell.value is before)
            if not (keeps and is_a(old, list)):  # `buckets[r] += more` puts back the list that is there already
                containers.store(run, target, key, new)


def _loop(run: Run, node: ast.For | ast.While, frame: Frame) -> Term:
    """Runs to the loop's end and gives TRUE, or jumps out with FALSE."""

    def body() -> None:
        until("continue", lambda: block(run, node.body, frame))

    def visit(value: Value) -> None:
        assert isinstance(node, ast.For)
        assign(run, node.target, value, frame)
        body()

    def iteration(_: Term) -> None:
        assert isinstance(node, ast.While)
        if not run.decide(truth_of(run, node.test, frame)):
            raise Jump("break", TRUE)
        run.joined(body)

    if isinstance(node, ast.For):
        partly = source.contains(node, ast.Break, ast.Return)
        with reading(run, stream(run, evaluate(run, node.iter, frame)), partly=partly) as items:
            each(run, items, visit)
    else:
        for _ in range(0 if isinstance(node.test, ast.Constant) else UNROLLED):
            ways = run.explore(lambda: truth_of(run, node.test, frame))
            if [way.value for way in ways] not in ([TRUE], [FALSE]):  # the sizes have a say
                break
            iteration(ZERO)
        count_up(run, None, iteration)
    return TRUE


def _assert(run: Run, condition: Term, message: ast.expr | None, frame: Frame) -> None:
    if (run.context.catching or run.context.may_stop) and message and not run.decide(condition):
        evaluate(run, message, frame)
    run.require(condition, AssertionError)


def _raise(run: Run, node: ast.Raise, frame: Frame) -> None:
    """Which exception it is matters only where something may catch it."""
    if not (run.context.catching or run.context.may_stop):
        run.fail(Exception)
    call = node.exc if isinstance(node.exc, ast.Call) else None
    raised = node.exc and evaluate(run, call.func if call else node.exc, frame)
    kind = raised.obj if isinstance(raised, External) else None
    if kind not in _CATCHABLE or node.cause or (call and call.keywords):
        where = "a try statement or __len__" if run.context.catching else "a function that an iterator calls"
        raise Unmodelled(f"raising this inside {where} is not modelled")
    for arg in call.args if call else ():
        evaluate(run, arg, frame)
    run.fail(kind)


def _catches(run: Run, handler: ast.ExceptHandler, error: type[BaseException], frame: Frame) -> bool:
    caught = evaluate(run, handler.type, frame) if handler.type else External(BaseException)
    classes = (unrolled(caught.items) if isinstance(caught, Tuple) else None) or [caught]
    if not all(isinstance(c, External) and BaseException in getattr(c.obj, "__mro__", ()) for c in classes):
        raise Unmodelled("this except clause is not modelled")
    return any(c.obj in error.__mro__ for c in classes)


def _try(run: Run, node: ast.Try, frame: Frame) -> None:
    suspends = source.contains(node, ast.Yield, ast.YieldFrom)
    if suspends and any(_catches(run, handler, GeneratorExit, frame) for handler in node.handlers):
        raise Unmodelled("an except clause that runs when its generator is dropped is not modelled")
    try:
        with run.within(run.context._replace(catching=True)):
            run.joined(lambda: block(run, node.body, frame))
    except Jump as jump:
        if isinstance(jump.kind, str):
            raise
        for handler in node.handlers:
            if _catches(run, handler, jump.kind, frame):
                if handler.name:
                    bind(run, handler.name, Unknown("using a caught exception is not modelled"), frame)
                block(run, handler.body, frame)
                if handler.name:
                    bind(run, handler.name, UNBOUND, frame)
                return
        run.fail(jump.kind)
    block(run, node.orelse, frame)


def _import(run: Run, node: ast.Import | ast.ImportFrom, alias: ast.alias, frame: Frame) -> Value:
    try:
        if isinstance(node, ast.ImportFrom):
            module = __import__(node.module or "", frame.origin.__globals__, None, [alias.name], node.level)
            return attribute(run, External(module), alias.name)
        return External(importlib.import_module(alias.name) if alias.asname else __import__(alias.name))
    except ImportError:
        raise Unmodelled(f"importing {alias.name}, which fails, is not modelled") from None
