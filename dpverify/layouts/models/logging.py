"""Models of logging and warnings, which are assumed neither to raise nor to change what the function computes."""

from __future__ import annotations

import logging

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE
from dpverify.layouts.interpreter.numbers import WORDS, integer
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.strings import is_text
from dpverify.layouts.interpreter.values import External, Value

_LEVELS = ("debug", "info", "warning", "error", "exception", "critical")


def _log(run: Run, _message: Value, /, *_: Value, exc_info: Value = FALSE, stacklevel: Value = ONE) -> None:
    integer(exc_info), integer(stacklevel)
    run.findings.assumptions.add("logging")


def _log_to(
    run: Run, _logger: Value, message: Value, /, *_: Value, exc_info: Value = FALSE, stacklevel: Value = ONE
) -> None:
    _log(run, message, exc_info=exc_info, stacklevel=stacklevel)


def _logger(run: Run, name: Value = None) -> External:
    if not isinstance(name, str | None):
        raise Unmodelled("a logger whose name depends on the sizes is not modelled")
    return External(logging.getLogger(name))


def _warn(run: Run, message: Value, category: Value = None, stacklevel: Value = ONE) -> None:
    is_warning = isinstance(category, External) and Warning in getattr(category.obj, "__mro__", ())
    if not is_text(message) or not (category is None or is_warning):
        raise Unmodelled("warnings.warn() with these arguments is not modelled")
    run.limit(integer(stacklevel), 2**63, WORDS)
    run.findings.assumptions.add("warnings.warn")


MODELS: Models = {
    "logging.getLogger": _logger,
    **{f"logging.{level}": _log for level in _LEVELS},
    **{f"logging.Logger.{level}": _log_to for level in _LEVELS},
    "_warnings.warn": _warn,
}
