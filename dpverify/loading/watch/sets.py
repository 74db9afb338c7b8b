"""Sets that report when their order is read, and how they get into the user's data and out again.

Forked workers share one hash seed, and another seed often gives a small set the same order, so comparing runs
would miss much. A set cannot change its class, so a watched copy takes its place.
"""

from __future__ import annotations

import builtins
import functools
import numbers
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

from dpverify.loading.core.discover import is_own
from dpverify.loading.core.functions import closed_over

MONITOR = "__dpverify_monitor__"  # the name, among the builtins, under which rewritten code and sets find the monitor
ORDER_FREE_METHODS = {name for name in vars(set) if not name.startswith("_")} - {"pop"}
GIVE_SETS = ("copy", "union", "intersection", "difference", "symmetric_difference")
_ATOMS = {int, float, str, bytes, bool, type(None)}


def hashes_alike(value: object) -> bool:
    """Whether every process gives it the same hash. That of None, or of a NaN, can be its address."""
    if issubclass(type(value), frozenset):
        return all(map(hashes_alike, members(value)))
    if isinstance(value, tuple):
        return all(map(hashes_alike, value))
    return type(value) in (int, range) or (isinstance(value, numbers.Number) and value == value)


def members(items: Any) -> Iterator[Any]:
    return set.__iter__(items) if issubclass(type(items), set) else frozenset.__iter__(items)


def is_unordered(items: Any) -> bool:
    return len(items) > 1 and not all(map(hashes_alike, members(items)))


def watched(items: Any) -> Any:
    """A watched copy of a plain set. A set of numbers stays, since a copy might not keep its order."""
    kind = type(items)
    if (kind is not set and kind is not frozenset) or (items and all(map(hashes_alike, items))):
        return items
    return (WatchedSet if kind is set else WatchedFrozenset)(items)


def plain(items: Any) -> Any:
    """A plain copy of a watched set, unless that would change an order that every process shares."""
    if not issubclass(type(items), Watched):
        return items
    copies = (items.PLAIN(source) for source in (items, [*members(items)]))
    return next((copy for copy in copies if is_unordered(items) or [*copy] == [*members(items)]), items)


class Watched:
    __slots__ = ()
    PLAIN: Any

    def __iter__(self) -> Iterator[Any]:
        if is_unordered(self):
            getattr(builtins, MONITOR).order_is_read()
        return members(self)

    def __repr__(self) -> str:
        return repr(self.PLAIN(iter(self)))

    def __reduce_ex__(self, _: object) -> tuple[type, tuple[list[Any]]]:
        if sys._getframe(1).f_globals.get("__name__") != "copy":  # a pickle has the items in their order
            iter(self)
        return self.PLAIN, ([*members(self)],)


def _derived_sets_are_watched(kind: Any) -> Any:
    def watching(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args: getattr(builtins, MONITOR).made(method(*args))

    operators = [f"__{side}{name}__" for name in ("and", "or", "sub", "xor") for side in ("", "r")]
    for name in (*operators, *GIVE_SETS):
        setattr(kind, name, watching(getattr(kind.PLAIN, name)))
    return kind


@_derived_sets_are_watched
class WatchedSet(Watched, set[Any]):
    __slots__ = ()
    PLAIN = set

    def pop(self) -> Any:
        iter(self)
        return super().pop()


@_derived_sets_are_watched
class WatchedFrozenset(Watched, frozenset[Any]):
    __slots__ = ()
    PLAIN = frozenset


def convert_all(roots: Iterable[object], convert: Callable[[Any], Any], declaring: str, deep: bool = True) -> list[Any]:
    """Replaces each set in the user's own data by `convert` of it, one copy for all of its aliases.

    It goes through containers, and the user's own functions, classes and objects, but not into other modules. It gives
    those that hold a set themselves or in a tuple. With these as `roots`, it need not be `deep` to find the same sets.
    """
    done: dict[int, tuple[object, Any, bool]] = {}  # each with what it becomes, and whether it is or holds a set
    waiting: list[Any] = [*roots]
    done.update({id(root): (root, root, False) for root in waiting})
    holders: list[Any] = []
    met = 0

    def new(value: Any) -> Any:
        nonlocal met
        kind, before = type(value), met
        if kind in _ATOMS:
            return value
        if id(value) not in done:
            if issubclass(kind, (set, frozenset)):
                result, met = convert(value), met + 1
            elif issubclass(kind, tuple) and (kind is tuple or hasattr(kind, "_make")):
                result = tuple.__new__(kind, items) if (items := changed(value)) else value
            else:
                result = value
                waiting.extend([value] * deep)
            done[id(value)] = value, result, met > before
        met += done[id(value)][2]
        return done[id(value)][1]

    def changed(old: Iterable[Any]) -> list[Any] | None:
        items = [*map(new, old)]
        return items if any(a is not b for a, b in zip(items, old, strict=True)) else None

    while waiting:
        kind, earlier = type(holder := waiting.pop()), met
        if issubclass(kind, dict):
            keys, values = [*dict.keys(holder)], [*dict.values(holder)]
            if "__builtins__" in dict.keys(holder):  # a module's globals, whose own machinery is left alone
                keys = [key for key in keys if not key.startswith("__")]
                values = [holder[key] for key in keys]
            new_keys, new_values = changed(keys), changed(values)
            if new_keys:
                holder.clear()
            if new_keys or new_values:
                for key, value in zip(new_keys or keys, new_values or values, strict=True):
                    holder[key] = value
        elif issubclass(kind, list) and (items := changed(list.copy(holder))):
            holder[:] = items
        elif kind is CellType and (items := changed([closed_over(holder)])):
            holder.cell_contents = items[0]
        elif kind is FunctionType and is_own_function(holder, declaring):
            holder.__defaults__ = new(holder.__defaults__)
            changed([holder.__globals__, holder.__kwdefaults__, holder.__closure__, vars(holder)])
        elif kind is functools.partial:
            changed([holder.func, holder.args, holder.keywords])
        elif issubclass(kind, type) and _is_own_class(holder, declaring):
            for name, value in [*vars(holder).items()]:
                if not name.startswith("__") and new(value) is not value:
                    type.__setattr__(holder, name, new(value))
        if kind is SimpleNamespace or (_is_own_class(kind, declaring) and not issubclass(kind, type)):
            changed([kind, getattr(holder, "__dict__", None) if kind.__dictoffset__ else None])
        holders += [holder] * (met > earlier)
    return holders


def is_own_function(function: FunctionType, declaring: str) -> bool:
    """One that was generated, such as a dataclass's __init__, belongs to the module whose globals it has."""
    file, namespace = function.__code__.co_filename, function.__globals__
    if file.startswith("<") and "_tuple_new" in namespace:  # a named tuple's __new__, which holds nothing
        return False
    return is_own(namespace.get("__file__") or file if file.startswith("<") else file, declaring)


def _is_own_class(kind: type, declaring: str) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return is_own(file, declaring) if file else kind.__module__ == "__main__"
