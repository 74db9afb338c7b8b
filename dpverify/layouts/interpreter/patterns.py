"""The patterns of a match statement."""

from __future__ import annotations

import ast

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import eq
from dpverify.layouts.interpreter import equality, subtyping
from dpverify.layouts.interpreter.attributes import unless_missing
from dpverify.layouts.interpreter.expressions import evaluate
from dpverify.layouts.interpreter.frames import Frame
from dpverify.layouts.interpreter.iteration import is_a, size, unpack
from dpverify.layouts.interpreter.modelled import attribute
from dpverify.layouts.interpreter.objects import MISSING, from_python
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.values import External, Tuple, Value, kind_of

_SEQUENCE = 1 << 5  # Py_TPFLAGS_SEQUENCE


def matches(run: Run, pattern: ast.pattern, value: Value, frame: Frame, captured: dict[str, Value]) -> bool:
    """Whether the value fits on this path. `captured` gains the names, which are bound once all of it fits."""
    value = run.force(value)
    match pattern:
        case ast.MatchValue(expression):
            return run.decide(equality.equal(run, value, evaluate(run, expression, frame)))
        case ast.MatchSingleton(constant):
            return run.decide(equality.identical(value, from_python(run, constant)))
        case ast.MatchOr(options):
            return any(matches(run, option, value, frame, captured) for option in options)
        case ast.MatchAs(None, name) | ast.MatchStar(name):
            captured.update({name: value} if name else {})
            return True
        case ast.MatchAs(ast.pattern() as inner, str(name)):
            captured[name] = value
            return matches(run, inner, value, frame, captured)
        case ast.MatchSequence() if (own := kind_of(value)) and (own is str or not own.__flags__ & _SEQUENCE):
            return False
        case ast.MatchSequence(inners) if isinstance(value, Tuple) or is_a(value, list):
            star = next((n for n, inner in enumerate(inners) if isinstance(inner, ast.MatchStar)), None)
            count = size(run, value)
            if not run.decide(eq(count, len(inners)) if star is None else count >= len(inners) - 1):
                return False
            pairs = zip(inners, unpack(run, value, len(inners), star), strict=True)
            return all(matches(run, inner, part, frame, captured) for inner, part in pairs)
        case ast.MatchClass(expression, [], names, inners) if len(set(names)) == len(names):
            kind = evaluate(run, expression, frame)
            if isinstance(kind, External) and isinstance(kind.obj, type):
                return run.decide(subtyping.is_instance(run, value, kind)) and all(
                    (part := _attribute(run, value, name)) is not MISSING and matches(run, inner, part, frame, captured)
                    for name, inner in zip(names, inners, strict=True)
                )
    raise Unmodelled("this pattern is not modelled")


def _attribute(run: Run, value: Value, name: str) -> Value:
    return unless_missing(run, lambda: attribute(run, value, name))
