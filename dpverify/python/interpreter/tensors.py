"""Models of torch's index tensors, written in Python for the interpreter to read.

torch implements these in C++, so a proof that uses them lists them among its assumptions. Where one of them
might raise, the function that calls it is not modelled.
"""

from __future__ import annotations

from typing import Any


class Tensor:
    """An int64 tensor of one dimension that is never written to. Its elements are seen only through `tolist`."""

    def __init__(self, items: range) -> None:
        self._items = items

    def __getitem__(self, key: Any) -> Tensor:
        if not isinstance(key, slice) or not (key.step is None or key.step > 0):
            raise NotImplementedError
        return Tensor(self._items[key])

    def __len__(self) -> int:
        return len(self._items)

    def __bool__(self) -> bool:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        raise NotImplementedError

    def numel(self) -> int:
        return len(self)

    def tolist(self) -> list[int]:
        return list(self._items)

    def split(self, size: int, /) -> tuple[Tensor, ...]:
        if not _is_count(size) or size == 0:
            raise NotImplementedError
        return tuple([self[start : start + size] for start in range(0, max(len(self), 1), size)])

    def chunk(self, chunks: int) -> tuple[Tensor, ...]:
        if not _is_count(chunks) or chunks == 0:
            raise NotImplementedError
        return self.split((len(self) + chunks - 1) // chunks) if len(self) else (self,) * chunks

    def tensor_split(self, sections: int, /) -> tuple[Tensor, ...]:
        if not _is_count(sections) or sections == 0:
            raise NotImplementedError
        size, spare = divmod(len(self), sections)
        bounds = [part * size + min(part, spare) for part in range(sections + 1)]
        return tuple([self[bounds[part] : bounds[part + 1]] for part in range(sections)])


def _is_count(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and value >= 0


def arange(*args: int) -> Tensor:
    items = range(*args)
    if not (_is_count(args[0]) and _is_count(args[-1]) and _is_count(items.stop - items.start)):
        raise NotImplementedError
    return Tensor(items)
