"""What rewritten code calls, and the signs that this leaves.

Forked workers share one hash seed, and another seed often gives a small set the same order, so comparing runs
would miss much. Instead, each set becomes an instance of a subclass that notes when its order is read.
"""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import numbers
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import BuiltinFunctionType, FrameType, MethodWrapperType
from typing import Any

from dpverify.python.core.discover import is_ours, is_own

HELPERS = "__dpverify_hashing__"  # the name under which rewritten code finds this module
ORDER_FREE = {function.__name__: function for function in (sorted, min, max, sum, any, all)}

_ORDER = "reads the order of a set of strings or objects"
_HASH = "reads the hash of a string or an object"
_ADDRESS = "reads an object's address"


@dataclass(frozen=True)
class Sign:
    reason: str
    place: tuple[str, int] | None  # the innermost line of the user's own code
    statement: tuple[str, int] | None  # the innermost line of theirs that is outside any function


_signs: dict[Sign, None] = {}
_watched: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_declaring = ""


@contextlib.contextmanager
def collected(declaring: str = "") -> Iterator[dict[Sign, None]]:
    """Gives the signs, in the order in which they come. Afterwards, sets are plain sets again."""
    global _signs, _declaring
    _signs, _declaring = {}, declaring
    vars(builtins)[HELPERS] = sys.modules[__name__]
    try:
        yield _signs
    finally:
        _signs = {}
        for items in list(_watched.values()):
            _retype(items, items.PLAIN)
        _watched.clear()


def seen(value: Any) -> Any:
    """Each value that rewritten code computes passes through here."""
    kind = type(value)
    if kind is int or kind is list:
        return value
    if kind is set or kind is frozenset:
        _retype(value, _Set if kind is set else _Frozenset)
        _watched[id(value)] = value
    elif kind is BuiltinFunctionType:
        return _hash if value is hash else _id if value is id else value
    elif value is _Set or value is _Frozenset:  # from type(...)
        return value.PLAIN
    elif kind is str and " at 0x" in value:
        _note(_ADDRESS)
    elif kind is MethodWrapperType and value.__name__ == "__hash__" and not _hashes_alike(value.__self__):
        _note(_HASH)
    elif issubclass(kind, (set, frozenset)) and not issubclass(kind, _Watched) and _is_unordered(value):
        _note(_ORDER)  # another subclass, whose order could be read unseen
    return value


def applied(function: Any) -> Any:
    """For a function that C code calls, so that no rewritten code would see its results."""
    if any(function is known for known in (set, frozenset, str, repr)):
        return lambda *args: seen(function(*args))
    return function


def consumed(function: Any, items: Any, /, **keywords: Any) -> Any:
    """Calls one of ORDER_FREE. With a key, ties come out in the set's order, and so differ when it is reversed."""
    if (reverse := backwards(function, items)) is items:
        return function(items, **keywords)
    result = function(reverse[::-1], **keywords)
    other = function(reverse, **keywords)
    if other is not result and other != result:
        _note(_ORDER)
    return result


def backwards(function: Any, items: Any) -> Any:
    """A set's items on their way to one of ORDER_FREE. The order is reversed, to show any effect on the way there."""
    if issubclass(type(items), _Watched) and any(function is free for free in ORDER_FREE.values()):
        return [*_members(items)][:: -1 if _is_unordered(items) else 1]
    return items


def _hash(value: object) -> int:
    if not _hashes_alike(value):
        _note(_HASH)
    return hash(value)


def _id(value: object) -> int:
    _note(_ADDRESS)
    return id(value)


def _hashes_alike(value: object) -> bool:
    """Whether every process gives it the same hash. That of None, or of a NaN, can be its address."""
    if issubclass(type(value), frozenset):
        return all(map(_hashes_alike, _members(value)))
    if isinstance(value, tuple):
        return all(map(_hashes_alike, value))
    return type(value) in (int, range) or (isinstance(value, numbers.Number) and value == value)


def _members(items: Any) -> Iterator[Any]:
    return set.__iter__(items) if issubclass(type(items), set) else frozenset.__iter__(items)


def _is_unordered(items: Any) -> bool:
    return len(items) > 1 and not all(map(_hashes_alike, _members(items)))


def _note(reason: str) -> None:
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        frames += [frame] * (not is_ours(frame.f_code.co_filename))
        frame = frame.f_back
    own = [frame for frame in frames if is_own(frame.f_code.co_filename, _declaring)]
    if reason != _ORDER and frames and frames[0].f_code.co_name == "__hash__":
        return  # for a dict or a set to use
    if reason == _ADDRESS and frames[:1] != own[:1]:
        return  # libraries keep their locks and memos by address
    places = [(frame.f_code.co_filename, frame.f_lineno) for frame in own]
    outer = (place for place, frame in zip(places, own, strict=True) if frame.f_code.co_name == "<module>")
    place = next((place for place in places if not place[0].startswith("<")), None)
    _signs[Sign(reason, place, next((place for place in outer if not place[0].startswith("<")), None))] = None


class _Watched:
    """Adds nothing to a set's layout in memory, so that a set can become one in place."""

    __slots__ = ()
    PLAIN: Any

    def __iter__(self) -> Iterator[Any]:
        if _is_unordered(self):
            _note(_ORDER)
        return _members(self)

    def __reduce_ex__(self, _: object) -> tuple[type, tuple[list[Any]]]:
        return self.PLAIN, ([*_members(self)],)


class _Set(_Watched, set[Any]):
    __slots__ = ()
    PLAIN = set

    def pop(self) -> Any:
        iter(self)
        return super().pop()


class _Frozenset(_Watched, frozenset[Any]):
    __slots__ = ()
    PLAIN = frozenset


def _retype(items: object, kind: type) -> None:
    """`items.__class__ = kind`, which Python refuses for built-in types. A copy would part a set from its aliases."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(kind))  # an instance owns a reference to its class
    last_word_of_header = id(items) + object.__basicsize__ - ctypes.sizeof(ctypes.c_void_p)
    ctypes.c_void_p.from_address(last_word_of_header).value = id(kind)


def _watch_derived_sets() -> None:
    def watching(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args: seen(method(*args))

    operators = [f"__{side}{name}__" for name in ("and", "or", "sub", "xor") for side in ("", "r")]
    for kind in (_Set, _Frozenset):
        for name in (*operators, "copy", "union", "intersection", "difference", "symmetric_difference"):
            setattr(kind, name, watching(getattr(kind.PLAIN, name)))


_watch_derived_sets()
