"""Models of contextlib. A with statement on what `contextmanager` makes is in `interpreter/managers.py`."""

from __future__ import annotations

from dpverify.base.errors import Unmodelled
from dpverify.layouts.interpreter import attributes, modelled
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.sequences import unrolled
from dpverify.layouts.interpreter.values import Tuple, Unknown, Value

_DOC = Unknown("the docstring of a context manager is not modelled")


def _manager(run: Run, manager: Value, func: Value, args: Value, kwds: Value, /) -> None:
    """As the real one, which also copies the function's docstring."""
    if not isinstance(args, Tuple) or (given := unrolled(args.items)) is None:
        raise Unmodelled("this context manager is not modelled")
    generator = run.call(func, *given, **dict(modelled.keywords_of(run, kwds)))
    for name, value in {"gen": generator, "func": func, "args": args, "kwds": kwds, "__doc__": _DOC}.items():
        attributes.store(run, manager, name, value)


MODELS: Models = {"contextlib._GeneratorContextManagerBase.__init__": _manager}
