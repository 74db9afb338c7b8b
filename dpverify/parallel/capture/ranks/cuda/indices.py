"""The index of the current GPU, as a library gets it. Most only hand it back, which does not depend on the nodes.

It is no subclass of int, since C would read that unseen, as in `groups[index]`. What refuses it raises, and the run
then begins again with plain numbers.
"""

from __future__ import annotations

import dis
import operator
import sys
from collections.abc import Callable
from typing import Any

_OWN = {"__new__", "__init__", "__class__", "__getattribute__", "__setattr__", "__delattr__", "__doc__", "__dir__"}


class Index:
    __slots__ = ("_give_up", "_reveal", "gpu")

    def __init__(self, gpu: int, reveal: Callable[[], None], give_up: Callable[[], None]) -> None:
        self.gpu, self._reveal, self._give_up = gpu, reveal, give_up

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`. Code that asks by name may be wording an error, which its caller may catch."""
        frame = sys._getframe(1)
        if dis.opname[frame.f_code.co_code[frame.f_lasti]] == "LOAD_ATTR":
            self._give_up()
        return int

    def _number(self) -> int:
        self._reveal()
        return self.gpu

    def __getattr__(self, name: str) -> Any:
        getattr(0, name)  # asking for what no int has shows nothing
        return getattr(self._number(), name)

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return int, (self._number(),)


def _using(name: str) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        first, *others = (each._number() if type(each) is Index else each for each in operands)
        if name in _BINARY and len(others) == 1:  # a float knows how to meet an int, but not this
            return _BINARY[name](first, *others)
        return getattr(first, name)(*others)

    return method


def _operators() -> dict[str, Callable[[Any, Any], Any]]:
    found = {name: vars(operator)[name] for name in (vars(int).keys() & vars(operator).keys()) - _OWN}
    mirrored = {f"__r{name[2:]}": lambda a, b, apply=apply: apply(b, a) for name, apply in found.items()}
    return mirrored | found


_BINARY = _operators()
for _name in vars(int).keys() - _OWN:
    if _name.startswith("__") and callable(vars(int)[_name]):
        setattr(Index, _name, _using(_name))
