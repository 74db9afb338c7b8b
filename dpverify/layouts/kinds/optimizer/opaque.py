"""Values that an optimizer's code may hold and pass on, but not look into."""

from __future__ import annotations

import dis
import operator
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from dpverify.layouts.kinds.optimizer.paths import LENGTH, refuse


class Opaque:
    """Gives away nothing: whatever is not defined for it is refused, not answered by a default."""

    __slots__ = ()
    _WHAT = "this value"
    _MISUSE = "is used in a way that is not modelled"

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        refuse(f"{type(self)._WHAT} {type(self)._MISUSE}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f".{name} of {type(self)._WHAT} is not modelled")

    def _text(self, *_: object) -> str:
        """Only for the message of an error that is about to be raised, where the text can change nothing."""
        frame = sys._getframe(1)
        ahead = (step.opname for step in dis.get_instructions(frame.f_code) if step.offset > frame.f_lasti)
        ending = next((name for name in ahead if re.search("RAISE|JUMP|RETURN|YIELD|STORE|FOR_ITER", name)), None)
        return "..." if ending == "RAISE_VARARGS" else Opaque._refuse(self)

    __bool__ = __eq__ = __hash__ = __index__ = __float__ = __array__ = _refuse
    __repr__ = __str__ = __format__ = _text


class Length(Opaque):
    """The number of coordinates in the slice. It is at least 1, and may serve only as a shape."""

    __slots__ = ("_size",)
    _WHAT = "the length of the slice"
    _MISUSE = "is used as a number, and it differs from owner to owner"

    def __init__(self, size: int) -> None:
        self._size = size

    def _compare(self, other: object, how: Callable[[int, int], bool]) -> bool:
        if isinstance(other, Length) and other._size == self._size:
            return how(0, 0)
        if self._size != LENGTH or type(other) is not int or other > 1 or how(1, other) != how(2, other):
            self._refuse()
        return how(1, other)

    def __bool__(self) -> bool:  # type: ignore[override]
        return self._compare(0, operator.gt)


class Modelled(Opaque):
    """A library's function or type, with what to do when it is called."""

    __slots__ = ("_model", "_real")
    _WHAT = "a library function"

    def __init__(self, real: object, model: Callable[..., Any]) -> None:
        self._real, self._model = real, model

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self._model(*args, **keywords)

    def __eq__(self, other: object) -> bool:  # type: ignore[override]
        return bool(self._real == real_of(other))


def real_of(value: Any) -> Any:
    return value._real if isinstance(value, Modelled) else value
