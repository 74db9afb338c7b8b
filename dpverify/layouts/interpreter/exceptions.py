"""The meaning of raise and try.

Where nothing can catch an exception, the run only records that it fails. So a `finally` that cannot swallow one is
interpreted only on the ways that go on.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from dpverify.base.errors import Unmodelled
from dpverify.layouts.interpreter import source
from dpverify.layouts.interpreter.expressions import evaluate
from dpverify.layouts.interpreter.frames import Frame, bind
from dpverify.layouts.interpreter.run import Jump, Run
from dpverify.layouts.interpreter.sequences import unrolled
from dpverify.layouts.interpreter.values import UNBOUND, External, Raised, Tuple, Value

Block = Callable[[Sequence[ast.stmt], Frame], None]


def raise_(run: Run, node: ast.Raise, frame: Frame) -> None:
    """Which exception it is matters only where something may catch it."""
    if not (run.context.catching or run.context.may_stop):
        run.fail(Exception)
    if node.exc is None and frame.handling:
        run.fail(frame.handling)
    raised, cause = (part and evaluate(run, part, frame) for part in (node.exc, node.cause))
    if isinstance(raised, External) and isinstance(raised.obj, type):
        raised = run.call(raised)
    if not isinstance(raised, Raised) or not isinstance(cause, Raised | None):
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


def check_finishes(run: Run, node: ast.stmt, frame: Frame) -> None:
    if run.context.speculative and _suspends(node, frame):
        raise Unmodelled("cleaning up in a generator that may be dropped before its end is not modelled")


def attempt(run: Run, code: Callable[[], Value], *, catching: bool) -> Jump | None:
    """Runs the code, and gives the jump that leaves it."""
    try:
        with run.within(run.context._replace(catching=catching or run.context.catching)):
            run.joined(code)
    except Jump as jump:
        if jump.kind == "failed":
            raise
        return jump
    return None


def resume(run: Run, jump: Jump | None) -> None:
    if jump and isinstance(jump.kind, str):
        raise jump
    if jump and not isinstance(jump.kind, str):
        run.fail(jump.kind)


def try_(run: Run, node: ast.Try, frame: Frame, block: Block) -> None:
    if not node.finalbody:
        _handle(run, node, frame, block)
        return
    check_finishes(run, node, frame)
    swallows = source.contains(_cleanup(node), ast.Return, ast.Break, ast.Continue, ast.Yield, ast.YieldFrom)
    jump = attempt(run, lambda: _handle(run, node, frame, block), catching=swallows)
    block(node.finalbody, replace(frame, handling=None))
    resume(run, jump)


@functools.cache
def _cleanup(node: ast.Try) -> ast.AST:
    return ast.Module(node.finalbody, [])


def _handle(run: Run, node: ast.Try, frame: Frame, block: Block) -> None:
    if not node.handlers:
        block(node.body, frame)
        return
    if _suspends(node, frame) and any(_catches(run, handler, GeneratorExit, frame) for handler in node.handlers):
        raise Unmodelled("an except clause that runs when its generator is dropped is not modelled")
    jump = attempt(run, lambda: block(node.body, frame), catching=True)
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
    resume(run, jump)
