"""The meaning of with. An `__exit__` that cannot swallow an exception is interpreted only on the ways that go on."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable
from types import FunctionType

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, ZERO, eq
from dpverify.layouts.interpreter import attributes, source
from dpverify.layouts.interpreter.equality import is_true
from dpverify.layouts.interpreter.exceptions import Block, attempt, check_finishes, resume
from dpverify.layouts.interpreter.expressions import assign, evaluate
from dpverify.layouts.interpreter.frames import Frame
from dpverify.layouts.interpreter.iteration import is_a, stream
from dpverify.layouts.interpreter.objects import special
from dpverify.layouts.interpreter.run import Jump, Run
from dpverify.layouts.interpreter.values import UNBOUND, External, Opaque, Raised, Stream, Value, describe, pack

_TRACEBACK = Opaque(None, "a traceback is not modelled")


def with_(run: Run, node: ast.With, frame: Frame, block: Block, depth: int = 0) -> None:
    if depth == len(node.items):
        block(node.body, frame)
        return
    check_finishes(run, node, frame)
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
    jump = attempt(run, lambda: body(entered), catching=_may_swallow(leave.function.obj))
    if jump is None or isinstance(jump.kind, str):
        run.call(leave, None, None, None)
    elif run.decide(is_true(run, run.call(leave, External(jump.kind), Raised(jump.kind), _TRACEBACK))):
        return
    resume(run, jump)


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

    try:
        code(in_place_of_yield, inlined=True)
    except Jump as jump:
        if isinstance(jump.kind, type) and issubclass(jump.kind, StopIteration):  # it may become a RuntimeError
            raise Unmodelled("StopIteration in a context manager is not modelled") from None
        raise
    run.require(eq(run.force(run.read(yields)), 1), RuntimeError)
    kind, value = (part.value for part in run.force(run.read(left)).items)
    if kind := run.force(kind):
        raise Jump(kind, value)
