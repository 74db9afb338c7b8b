"""The meaning of expressions, and of the targets of assignments."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, Term
from dpverify.layouts.interpreter import (
    array_math,
    attributes,
    containers,
    equality,
    modelled,
    numbers,
    objects,
    operators,
    sets,
    source,
    strings,
)
from dpverify.layouts.interpreter.equality import is_true
from dpverify.layouts.interpreter.frames import Frame, bind, lookup
from dpverify.layouts.interpreter.functions import generator, make_function
from dpverify.layouts.interpreter.iteration import copied, is_a, is_set, pairs_of, reading, stream, unpack
from dpverify.layouts.interpreter.loops import each
from dpverify.layouts.interpreter.modelled import attribute
from dpverify.layouts.interpreter.numbers import Number
from dpverify.layouts.interpreter.objects import from_python
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import unrolled
from dpverify.layouts.interpreter.source import Definition
from dpverify.layouts.interpreter.values import (
    UNBOUND,
    Array,
    Closure,
    External,
    NumpyScalar,
    Seq,
    Slice,
    Stream,
    Tuple,
    Value,
    describe,
    kind_of,
    known,
    listed,
    pack,
)

_UNARY: dict[type, str] = {ast.USub: "__neg__", ast.UAdd: "__pos__", ast.Invert: "__invert__"}
_NAMES = {
    ast.ClassDef: "a class defined inside a function",
    ast.Yield: "a yield whose value is used",
}


def unmodelled(node: ast.AST) -> Unmodelled:
    return Unmodelled(f"{_NAMES.get(type(node), f'the construct {type(node).__name__}')} is not modelled")


def evaluate(run: Run, node: ast.expr, frame: Frame) -> Value:
    """The expression's value on this path: never a Choice, nor Unknown."""
    run.step()
    return run.at(frame.place(node), _forced, run, node, frame)


def _forced(run: Run, node: ast.expr, frame: Frame) -> Value:
    return run.force(_evaluate(run, node, frame))


def truth_of(run: Run, node: ast.expr, frame: Frame) -> Term:
    """bool(expression)"""
    match node:
        case ast.BoolOp(op, [first, *rest]) if rest:
            stop = isinstance(op, ast.Or)

            def both() -> Term:
                if run.decide(truth_of(run, first, frame)) is stop:
                    return TRUE if stop else FALSE
                return truth_of(run, ast.BoolOp(op, rest) if rest[1:] else rest[0], frame)

            result: Term = run.joined(both)
            return result
    return is_true(run, evaluate(run, node, frame))


def _evaluate(run: Run, node: ast.expr, frame: Frame) -> Value:
    match node:
        case ast.Constant(obj):
            return from_python(run, obj)
        case ast.Name(name):
            return lookup(run, name, frame)
        case ast.BinOp(left, op, right):
            return operators.binary(run, type(op), evaluate(run, left, frame), evaluate(run, right, frame))
        case ast.UnaryOp(ast.Not(), operand):
            return ~truth_of(run, operand, frame)
        case ast.UnaryOp(op, operand):
            return _unary(run, op, evaluate(run, operand, frame))
        case ast.BoolOp(op, operands):
            return run.joined(lambda: _first_decisive(run, operands, isinstance(op, ast.Or), frame))
        case ast.Compare(left, ops, others):
            chain = list(zip(ops, others, strict=True))
            first = evaluate(run, left, frame)
            return (
                run.joined(lambda: _chain(run, first, chain, frame)) if chain[1:] else _chain(run, first, chain, frame)
            )
        case ast.IfExp(test, yes, no):
            condition = truth_of(run, test, frame)
            return run.joined(lambda: evaluate(run, yes if run.decide(condition) else no, frame))
        case ast.NamedExpr(target, source):
            assign(run, target, result := evaluate(run, source, frame), frame)
            return result
        case ast.Tuple(elements):
            return Tuple(_display(run, elements, frame))
        case ast.List(elements):
            return run.new(list, _display(run, elements, frame))
        case ast.Set(elements):
            return run.new(set, sets.added(run, Tuple(_display(run, elements, frame))))
        case ast.Dict(keys, values):
            pairs: Seq = ()
            for key, part in zip(keys, values, strict=True):
                if key:
                    pairs += listed(pack(evaluate(run, key, frame), evaluate(run, part, frame)))
                elif is_a(other := evaluate(run, part, frame), dict):
                    pairs += pairs_of(run, other)
                else:
                    raise Unmodelled(f"** on this {describe(other)} is not modelled")
            return containers.as_table(run, pairs)
        case ast.Slice(start, stop, step):
            return Slice(*[end and evaluate(run, end, frame) for end in (start, stop, step)])
        case ast.Subscript(container, key):
            return containers.subscript(run, evaluate(run, container, frame), evaluate(run, key, frame))
        case ast.Attribute(ast.Call(ast.Name("super"), args, []), name) if lookup(run, "super", frame) == External(
            super
        ):
            given = [evaluate(run, arg, frame) for arg in args]
            if not given and frame.first and not frame.outer:
                given = [lookup(run, "__class__", frame), run.force(lookup(run, frame.first, frame))]
            owner, instance = given if len(given) == 2 else (None, None)
            return attributes.through_parent(run, owner, instance, name)
        case ast.Attribute(holder, name):
            return attribute(run, evaluate(run, holder, frame), name)
        case ast.Call(function, args, keywords):
            return _call(run, evaluate(run, function, frame), args, keywords, frame)
        case ast.Lambda(_, body):
            return closure(run, node, frame, lambda inner: evaluate(run, body, inner))
        case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
            if any(clause.is_async for clause in node.generators):
                raise Unmodelled("async for is not modelled")
            return _comprehension(run, node, frame)
        case ast.JoinedStr(pieces):
            return strings.joined([evaluate(run, piece, frame) for piece in pieces])
        case ast.FormattedValue(part, conversion, spec):
            shown = evaluate(run, part, frame)
            how = chr(conversion) if conversion >= 0 else None
            return strings.formatted(run, shown, how, evaluate(run, spec, frame) if spec else "")
    raise unmodelled(node)


def closure(run: Run, node: Definition, frame: Frame, execute: Callable[[Frame], Value]) -> Value:
    """The function that a def or a lambda makes."""
    args = node.args
    defaults = [evaluate(run, default, frame) for default in args.defaults]
    named = {a.arg: evaluate(run, d, frame) for a, d in zip(args.kwonlyargs, args.kw_defaults, strict=True) if d}
    for annotation in source.annotations_of(node) if source.evaluates_annotations(frame.origin.__code__) else ():
        _annotate(run, annotation, frame)
    return Closure(run.context.indices, make_function(run, node, frame.origin, frame, defaults, named, execute))


def _annotate(run: Run, node: ast.expr, frame: Frame) -> None:
    """An annotation must not raise. One that is made of types alone is the same at every size, so it is run."""
    names = {part.id: evaluate(run, part, frame) for part in ast.walk(node) if isinstance(part, ast.Name)}
    types = {name: value.obj for name, value in names.items() if isinstance(value, External)}
    if len(types) < len(names) or any(isinstance(part, ast.Call) for part in ast.walk(node)):
        evaluate(run, node, frame)
        return
    try:
        eval(compile(ast.Expression(node), "", "eval"), types)
    except Exception:
        raise Unmodelled("an annotation that raises is not modelled") from None


def assign(run: Run, target: ast.expr, value: Value, frame: Frame) -> None:
    match target:
        case ast.Name(name):
            bind(run, name, value, frame)
        case ast.Attribute(owner, name):
            attributes.assign(run, evaluate(run, owner, frame), name, value)
        case ast.Subscript(container, key):
            containers.store(run, evaluate(run, container, frame), evaluate(run, key, frame), run.force(value))
        case ast.Starred(inner):
            assign(run, inner, value, frame)
        case ast.Tuple(targets) | ast.List(targets):
            star = next((i for i, part in enumerate(targets) if isinstance(part, ast.Starred)), None)
            values = unpack(run, run.force(value), len(targets), star)
            for part, each_value in zip(targets, values, strict=True):
                assign(run, part, each_value, frame)
        case _:
            raise unmodelled(target)


def _unary(run: Run, op: ast.unaryop, value: Value) -> Value:
    if isinstance(op, ast.USub) and isinstance(value, Number):
        return numbers.negative(run, value)
    if isinstance(value, Array):
        return array_math.unary(run, type(op), value)
    if method := objects.special(run, value, _UNARY[type(op)]):
        return run.call(method)
    if not isinstance(value, Term):
        known(value)
        raise Unmodelled(f"{type(op).__name__} of {describe(value)} is not modelled")
    return numbers.integer(value) if isinstance(op, ast.UAdd) else -1 - numbers.integer(value)


def _first_decisive(run: Run, operands: Sequence[ast.expr], stop: bool, frame: Frame) -> Value:
    for operand in operands[:-1]:
        value = evaluate(run, operand, frame)
        if run.decide(is_true(run, value)) is stop:
            return (TRUE if stop else FALSE) if kind_of(value) is bool else value
    return evaluate(run, operands[-1], frame)


def _chain(run: Run, left: Value, chain: Sequence[tuple[ast.cmpop, ast.expr]], frame: Frame) -> Value:
    (op, node), *rest = chain
    right = evaluate(run, node, frame)
    if type(op) in numbers.ORDERS and not rest and (isinstance(left, Array) or isinstance(right, Array)):
        return array_math.compare(run, type(op), left, right)
    outcome = _compare(run, op, left, right)
    if rest and run.decide(outcome):
        return _chain(run, right, rest, frame)
    outcome = FALSE if rest else outcome
    membership = isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn)
    numpy = any(numbers.from_numpy(run, v) for v in (left, right))
    return NumpyScalar(outcome) if numpy and not membership else outcome


def _compare(run: Run, op: ast.cmpop, a: Value, b: Value) -> Term:
    match op:
        case ast.Eq() | ast.NotEq() if is_set(a) and is_set(b):
            return sets.compare(run, type(op), a, b)
        case ast.Eq() | ast.NotEq():
            outcome = equality.equal(run, a, b)
            if isinstance(op, ast.NotEq) and any(objects.special(run, side, "__ne__") for side in (a, b)):
                raise Unmodelled("a class's own != is not modelled")
        case ast.Is() | ast.IsNot():
            outcome = equality.identical(a, b)
        case ast.In() | ast.NotIn():
            outcome = containers.contains(run, b, a)
        case _:
            return operators.order(run, type(op), a, b)
    return ~outcome if isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn) else outcome


def _display(run: Run, elements: Sequence[ast.expr], frame: Frame) -> Seq:
    items: Seq = ()
    for node in elements:
        starred = isinstance(node, ast.Starred)
        value = evaluate(run, node.value if isinstance(node, ast.Starred) else node, frame)
        items += copied(run, value) if starred else listed(value)
    return items


def _call(run: Run, function: Value, args: list[ast.expr], keywords: list[ast.keyword], frame: Frame) -> Value:
    # A lone *argument is taken apart only after the keywords have been worked out.
    lone = [evaluate(run, args[0].value, frame)] if len(args) == 1 and isinstance(args[0], ast.Starred) else []
    given = () if lone else _display(run, args, frame)
    named: dict[str, Value] = {}
    for keyword in keywords:
        value = evaluate(run, keyword.value, frame)
        for name, argument in [(keyword.arg, value)] if keyword.arg else modelled.keywords_of(run, value):
            if name in named:
                run.fail(TypeError)
            named[name] = argument
    given = copied(run, lone[0]) if lone else given
    if (positional := unrolled(given)) is not None:
        return run.call(function, *positional, **named)
    if isinstance(function, External) and (name := f"{objects.qualified_name(function.obj)}*") in run.models:
        return modelled.apply(run, name, Tuple(given), **named)
    raise Unmodelled("a call with a number of arguments that depends on the sizes is not modelled")


def _comprehension(run: Run, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp, frame: Frame) -> Value:
    outermost = stream(run, evaluate(run, node.generators[0].iter, frame))
    targets = [part for clause in node.generators for part in ast.walk(clause.target)]
    names = [part.id for part in targets if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]

    def work(emit: Callable[[Value], None]) -> None:
        inner = Frame(frame.origin, {name: run.cell(UNBOUND, name) for name in names}, frame)

        def clause(depth: int, source: Stream) -> None:
            this, *deeper = node.generators[depth:]

            def body(value: Value) -> None:
                assign(run, this.target, value, inner)
                if not all(run.decide(truth_of(run, condition, inner)) for condition in this.ifs):
                    return
                if deeper:
                    clause(depth + 1, stream(run, evaluate(run, deeper[0].iter, inner)))
                elif isinstance(node, ast.DictComp):
                    emit(pack(evaluate(run, node.key, inner), evaluate(run, node.value, inner)))
                else:
                    emit(evaluate(run, node.elt, inner))

            with reading(run, source) as items:
                each(run, items, body)

        clause(0, outermost)

    if isinstance(node, ast.GeneratorExp):
        return generator(run, work)
    out = run.new(list, ())
    work(lambda value: run.extend(out, listed(value)))
    if isinstance(node, ast.SetComp):
        return run.new(set, sets.added(run, out))
    return out if isinstance(node, ast.ListComp) else containers.as_table(run, run.force(run.read(out)))
