"""The meaning of calls. This is the interpreter's top: `new_run` ties its parts together."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term
from dpverify.python.interpreter import (
    modelled,
    objects,
    source,
)
from dpverify.python.interpreter.functions import make_function
from dpverify.python.interpreter.iteration import seal
from dpverify.python.interpreter.objects import from_python, qualified_name
from dpverify.python.interpreter.run import Models, Run
from dpverify.python.interpreter.statements import execute
from dpverify.python.interpreter.values import (
    Bound,
    Closure,
    External,
    Impure,
    Value,
    describe,
    is_int,
)

_MOST_CALLS = 24  # nested
_IMPURE = ("time.", "posix.urandom", "posix.getpid", "secrets.", "uuid.", "datetime.datetime.")


def new_run(given: Term, label: str, models: Models, *, reals: bool = False) -> Run:
    """A run that may assume `given`. `label` keeps its variables apart from those of other runs."""
    return Run(given, label, models, call, reals=reals)


def call(run: Run, function: Value, /, *args: Value, **keywords: Value) -> Value:
    function = run.force(function)
    if isinstance(function, Bound):
        return run.call(function.function, *function.args, *args, **{**dict(function.keywords), **keywords})
    args = tuple(map(run.force, args))
    keywords = {name: run.force(value) for name, value in keywords.items()}
    if run.context.depth >= _MOST_CALLS:
        raise Unmodelled("recursion whose depth depends on the sizes is not modelled")
    with run.within(run.context._replace(depth=run.context.depth + 1)):
        return run.force(_callable(run, function, args)(*args, **keywords))


def _callable(run: Run, function: Value, args: tuple[Value, ...]) -> Callable[..., Value]:
    if isinstance(function, Closure):
        return function.call
    if method := objects.special(run, function, "__call__"):
        return functools.partial(run.call, method)
    if not isinstance(function, External):
        raise Unmodelled(f"calling {describe(function)} is not modelled")
    obj = function.obj
    name = qualified_name(obj)
    if name in run.models:
        return functools.partial(modelled.apply, run, name)
    if _is_impure(obj, name, args):
        raise Impure(f"{name or obj.__qualname__}(), which may differ from call to call, is not modelled")
    if isinstance(obj, FunctionType):
        defaults = [from_python(run, value) for value in obj.__defaults__ or ()]
        named = {name: from_python(run, value) for name, value in (obj.__kwdefaults__ or {}).items()}
        node = source.definition(obj)
        return make_function(run, node, obj, None, defaults, named, functools.partial(execute, run, node))
    if isinstance(obj, type):
        return functools.partial(objects.instantiate, run, obj)
    if type(obj) is functools._lru_cache_wrapper:
        return functools.partial(_cached, run, obj)
    if obj is vars(object)["__init__"] and len(args) == 1:
        return lambda _: None
    raise Unmodelled(f"{name.removeprefix('builtins.') or getattr(obj, '__qualname__', 'this call')}() is not modelled")


def _cached(run: Run, wrapper: Any, /, *args: Value, **keywords: Value) -> Value:
    result = run.call(from_python(run, wrapper.__wrapped__), *args, **keywords)
    if not all(is_int(arg) for arg in (*args, *keywords.values())):
        raise Unmodelled("a cached function of anything but ints is not modelled")
    seal(run, result, -1, objects.outside("a cached result"))
    run.findings.assumptions.add("functools.lru_cache")
    return result


def _is_impure(obj: Any, name: str, args: tuple[Value, ...]) -> bool:
    """Whether it reads the clock, or a source of random numbers that exists before the call."""
    owner = args[0].obj if args and isinstance(args[0], External) else getattr(obj, "__self__", None)
    random = type(owner).__module__.partition(".")[0] == "random" or type(owner).__module__.startswith("numpy.random")
    if random:
        return getattr(obj, "__name__", "") != "seed"
    return name.startswith(_IMPURE)
