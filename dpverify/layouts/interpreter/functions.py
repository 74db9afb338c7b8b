"""Functions as values: their parameters, their frames, and generators."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from types import FunctionType

from dpverify.layouts.interpreter import source
from dpverify.layouts.interpreter.frames import Frame
from dpverify.layouts.interpreter.iteration import generate
from dpverify.layouts.interpreter.run import Jump, Run
from dpverify.layouts.interpreter.source import Definition
from dpverify.layouts.interpreter.values import UNBOUND, Value, listed, pack


def make_function(
    run: Run,
    node: Definition,
    origin: FunctionType,
    outer: Frame | None,
    defaults: list[Value],
    named: dict[str, Value],
    execute: Callable[[Frame], Value],
) -> Callable[..., Value]:
    """What calling the function does. `execute` runs its body in a frame."""

    def body(
        arguments: Mapping[str, Value], emit: Callable[[Value], None] | None = None, *, inlined: bool = False
    ) -> Value:
        cells = {name: run.cell(arguments.get(name, UNBOUND), name) for name in source.local_names(node)}
        first = next((arg.arg for arg in (*node.args.posonlyargs, *node.args.args)), None)
        frame = Frame(origin, cells, outer, source.global_names(node), emit, first, inlined=inlined)
        return until("return", lambda: execute(frame))

    def call(*args: Value, **keywords: Value) -> Value:
        arguments = _arguments(run, node.args, args, keywords, defaults, named)
        if source.contains(node, ast.Yield, ast.YieldFrom):
            return generator(
                run,
                lambda emit, inlined=False: run.joined(lambda: body(arguments, emit, inlined=inlined)),
                is_function=True,
            )
        return run.joined(lambda: body(arguments))

    return call


def _arguments(
    run: Run,
    spec: ast.arguments,
    args: tuple[Value, ...],
    keywords: dict[str, Value],
    defaults: list[Value],
    named: dict[str, Value],
) -> dict[str, Value]:
    positional = [arg.arg for arg in (*spec.posonlyargs, *spec.args)]
    by_name = [arg.arg for arg in (*spec.args, *spec.kwonlyargs)]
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
        run.fail(TypeError)
    if spec.vararg:
        given[spec.vararg.arg] = pack(*rest)
    if spec.kwarg:
        given[spec.kwarg.arg] = run.new(dict, listed(*[pack(*pair) for pair in others.items()]))
    return given


def generator(run: Run, code: Callable[..., object], *, is_function: bool = False) -> Value:
    """Python turns a StopIteration inside a generator into an error like any other."""
    callers = run.context.callers

    def work(emit: Callable[[Value], None], *, inlined: bool = False) -> None:
        with run.within(run.context._replace(may_stop=run.context.may_stop and inlined, callers=callers)):
            code(emit, inlined=True) if inlined else code(emit)

    return generate(run, work, body=work if is_function else None)


def until(kind: str, code: Callable[[], Value]) -> Value:
    """The value of the code, or of the jump of this kind that leaves it."""
    try:
        return code()
    except Jump as jump:
        if jump.kind != kind:
            raise
        return jump.value
