"""Models of logging, which is assumed neither to raise nor to change what the function computes."""

from __future__ import annotations

from dpverify.python.interpreter.run import Models, Run
from dpverify.python.interpreter.values import (
    Value,
)


def _log(run: Run, _message: Value, /, *_: Value) -> None:
    run.findings.assumptions.add("logging")


def _log_to(run: Run, _logger: Value, message: Value, /, *_: Value) -> None:
    _log(run, message)


MODELS: Models = {
    "logging.debug": _log,
    "logging.info": _log,
    "logging.warning": _log,
    "logging.error": _log,
    "logging.Logger.debug": _log_to,
    "logging.Logger.info": _log_to,
    "logging.Logger.warning": _log_to,
    "logging.Logger.error": _log_to,
}
