"""What every decorator does: it records what a function promises, and hands the function back untouched."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

from dpverify.base.errors import InputError
from dpverify.loading.core.declarations import Declaration, Function
from dpverify.loading.core.registry import register


def declare(kind: type[Declaration], function: Function | None, keywords: Mapping[str, Any]) -> Any:
    """Declares the function, or with none gives a decorator that will. The public decorator calls this directly."""

    def apply(target: Function, caller: FrameType) -> Function:
        file, line = caller.f_code.co_filename, caller.f_lineno
        inner = target.__func__ if isinstance(target, staticmethod) else target
        try:
            if not callable(inner) or isinstance(inner, type):
                raise InputError(f"it goes on a function and its options are keywords, but it was given {inner!r}")
            made = kind(function=inner, decorated=inner, file=file, line=line, **kind.fields(inner, keywords))
            made.require_signature(inner, "the function")
        except InputError as error:
            raise InputError(f"@dv.{kind.__name__.lower()}: {error.cause}", file, line) from None
        register(made, caller)
        return target

    if function is None:
        return lambda target: apply(target, sys._getframe(1))
    return apply(function, sys._getframe(2))
