"""The meaning of raise, try and with.

Where nothing can catch an exception, the run only records that it fails. So a `finally` or an `__exit__` that cannot
swallow one is interpreted only on the ways that go on.
"""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import FunctionType

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, ZERO, eq
from dpverify.python.interpreter import attributes, source
from dpverify.python.interpreter.containers import is_true
from dpverify.python.interpreter.expressions import assign, evaluate
from dpverify.python.interpreter.frames import Frame, bind
from dpverify.python.interpreter.iteration import is_a, stream
from dpverify.python.interpreter.objects import special
from dpverify.python.interpreter.run import Jump, Run
from dpverify.python.interpreter.sequences import unrolled
from dpverify.python.interpreter.values import UNBOUND, External, Opaque, Raised, Stream, Tuple, Value, describe, pack

Block = Callable[[Sequence[ast.stmt], Frame], None]
_TRACEBACK = Opaque(None, "a traceback is not modelled")


def raise_(run: Run, node: ast.Raise, frame: Frame) -> None:
    """Which exception it is matters only where something may catch it."""
    if not (run.context.catching or run.context.may_stop):
        run.fail(Exception)
    if node.exc is None and frame.handling:
        run.fail(frame.handling)
    raised, cause = (part and evaluate(run, part, frame) for part in (node.exc, node.cause))
    if isinstance(raised, External) and isinstance(raised.obj, type):
        raised = run.call(raised)
    if not isinstance(raised, Raised) or not isinstance(cause, Raised | None) or issubclass(raised.kind, StopIteration):
        where = "a try statement or __len__" if run.context.catching else "a function that an iterator calls"
        raise Unmodelled(f"raising this inside {where} is not modelled")
    run.fail(raised.kind)


def _catches(run: Run, handler: ast.ExceptHandler, error: type[BaseException], frame: Frame) -> bool:
    caught = evaluate(run, handler.type, frame) if handler.type else External(BaseException)
    classes = (unrolled(caught.items) if isinstance(caught, Tuple) else None) or [caught]
    if not all(isinstance(c, External) and BaseException in getattr(c.obj, "__mro__", ()) for c in classes):
        raise Unmodelled("this except clause is not modelled")
    return any(c.obj in error.__mro__ for c in classes)


def _suspends(node: ast.stmt, frame: Frame) -> bool:
    return not frame.inlined and source.contains(node, ast.Yield, ast.YieldFrom)


def _check_finishes(run: Run, node: ast.stmt, frame: Frame) -> None:
    if run.context.speculative and _suspends(node, frame):
        raise Unmodelled("cleaning up in a generator that may be dropped before its end is not modelled")


def _attempt(run: Run, code: Callable[[], Value], *, catching: bool) -> Jump | None:
    """Runs the code, and gives the jump that leaves it."""
    try:
        with run.within(run.context._replace(catching=catching or run.context.catching)):
            run.joined(code)
    except Jump as jump:
        if jump.kind == "failed":
            raise
        return jump
    return None


def _resume(run: Run, jump: Jump | None) -> None:
    if jump and isinstance(jump.kind, str):
        raise jump
    if jump and not isinstance(jump.kind, str):
        run.fail(jump.kind)


def try_(run: Run, node: ast.Try, frame: Frame, block: Block) -> None:
    if not node.finalbody:
        _handle(run, node, frame, block)
        return
    _check_finishes(run, node, frame)
    swallows = source.contains(_cleanup(node), ast.Return, ast.Break, ast.Continue, ast.Yield, ast.YieldFrom)
    jump = _attempt(run, lambda: _handle(run, node, frame, block), catching=swallows)
    block(node.finalbody, replace(frame, handling=None))
    _resume(run, jump)


@functools.cache
def _cleanup(node: ast.Try) -> ast.AST:
    return ast.Module(node.finalbody, [])


def _handle(run: Run, node: ast.Try, frame: Frame, block: Block) -> None:
    if not node.handlers:
        block(node.body, frame)
        return
    if _suspends(node, frame) and any(_catches(run, handler, GeneratorExit, frame) for handler in node.handlers):
        raise Unmodelled("an except clause that runs when its generator is dropped is not modelled")
    jump = _attempt(run, lambda: block(node.body, frame), catching=True)
    if jump is None:
        block(node.orelse, frame)
        return
    for handler in node.handlers:
        if not isinstance(jump.kind, str) and _catches(run, handler, jump.kind, frame):
            if handler.name:
                bind(run, handler.name, Raised(jump.kind), frame)
            try:
                block(handler.body, replace(frame, handling=jump.kind))
            finally:
                if handler.name:
                    bind(run, handler.name, UNBOUND, frame)
            return
    _resume(run, jump)


def with_(run: Run, node: ast.With, frame: Frame, block: Block, depth: int = 0) -> None:
    if depth == len(node.items):
        block(node.body, frame)
        return
    _check_finishes(run, node, frame)
    item = node.items[depth]

    def body(entered: Value) -> None:
        if item.optional_vars:
            assign(run, item.optional_vars, entered, frame)
        with_(run, node, frame, block, depth + 1)

    manager = evaluate(run, item.context_expr, frame)
    if is_a(manager, contextlib._GeneratorContextManager):
        _inline(run, manager, body)
        return
    enter, leave = (special(run, manager, name) for name in ("__enter__", "__exit__"))
    if not (enter and leave):
        raise Unmodelled(f"a with statement on {describe(manager)} is not modelled")
    entered = run.call(enter)
    jump = _attempt(run, lambda: body(entered), catching=_may_swallow(leave.function.obj))
    if jump is None or isinstance(jump.kind, str):
        run.call(leave, None, None, None)
    elif run.decide(is_true(run, run.call(leave, External(jump.kind), Raised(jump.kind), _TRACEBACK))):
        return
    _resume(run, jump)


def _may_swallow(leave: FunctionType) -> bool:
    """Whether __exit__ may return a true value."""
    node = source.definition(leave)
    results = [part.value for part in source.own_nodes(node) if isinstance(part, ast.Return) and part.value]
    is_plain = isinstance(node, ast.FunctionDef) and not source.contains(node, ast.Yield, ast.YieldFrom)
    return not is_plain or any(not isinstance(result, ast.Constant) or result.value for result in results)


def _inline(run: Run, manager: Value, body: Callable[[Value], None]) -> None:
    """For @contextmanager: runs the generator, with the statement's body in the place of its yield."""
    generator = run.force(attributes.find(run, manager, "gen"))
    code = stream(run, generator).body if is_a(generator, Stream) else None
    if code is None:
        raise Unmodelled("this context manager is not modelled")
    for name in ("func", "args", "kwds"):  # as its __enter__ does
        attributes.store(run, manager, name, UNBOUND)
    outside = run.context
    yields, left = run.new(object, ZERO), run.new(object, pack(None, None))  # how the body was left, and with what

    def in_place_of_yield(value: Value) -> None:
        if run.context.indices != outside.indices:
            raise Unmodelled("a context manager that yields inside a loop is not modelled")
        run.insist(eq(run.force(run.read(yields)), 0), "a context manager that may yield twice")
        run.write(yields, ONE)
        try:
            with run.within(run.context._replace(callers=outside.callers)):
                body(value)
        except Jump as jump:
            if jump.kind not in ("return", "break", "continue"):
                raise
            run.write(left, pack(jump.kind, jump.value))

    code(in_place_of_yield, inlined=True)
    run.require(eq(run.force(run.read(yields)), 1), RuntimeError)
    kind, value = (part.value for part in run.force(run.read(left)).items)
    if kind := run.force(kind):
        raise Jump(kind, value)
