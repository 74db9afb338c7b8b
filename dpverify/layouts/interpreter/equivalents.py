"""Python code that does what some C code does. It is interpreted in that code's place, and never run.

Whatever happens in it is blamed on the line that called it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def by_next(step: Callable[[], Any]) -> Iterator[Any]:
    """Iterates over an object, given its __next__."""
    while True:
        try:
            value = step()
        except StopIteration:
            return
        yield value


def by_index(get: Callable[[int], Any]) -> Iterator[Any]:
    """Iterates over an object that has no __iter__, given its __getitem__."""
    position = 0
    while True:
        try:
            value = get(position)
        except (IndexError, StopIteration):
            return
        yield value
        position += 1


def next_or(step: Callable[[], Any], default: Any) -> Any:
    try:
        return step()
    except StopIteration:
        return default


def starmap(function: Callable[..., Any], rows: Iterable[Any]) -> Iterator[Any]:
    return map(lambda row: function(*row), rows)  # noqa: C417, since a generator treats StopIteration otherwise


def filterfalse(test: Callable[[Any], Any] | None, values: Iterable[Any]) -> Iterator[Any]:
    return filter(lambda value: not (value if test is None else test(value)), values)


def fromkeys(keys: Iterable[Any], value: Any) -> dict[Any, Any]:
    return {key: value for key in keys}  # noqa: C420


def remove_from_list(items: list[Any], value: Any) -> None:
    del items[items.index(value)]


def remove_from_set(members: set[Any], value: Any) -> None:
    if value not in members:
        raise KeyError
    members.discard(value)
