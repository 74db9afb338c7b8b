"""Which events wrote each storage, with a name for what each wrote. Writes of one name hold the same values.

So a router that is run again, as under activation checkpointing, is known to pick the same experts.
"""

from __future__ import annotations

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.capture.fake.tape import FakeTape
from dpverify.parallel.capture.recording.events import each
from dpverify.parallel.graph.collectives import Collective
from dpverify.parallel.graph.operations import (
    Completed,
    Constant,
    Drawn,
    Event,
    Given,
    Issued,
    Operation,
    Resized,
    View,
)

# Where an index is repeated, timing decides what these write.
_RACING = ("index_put", "_index_put_impl", "index_copy", "scatter.src", "put")


class Write(NamedTuple):
    at: int  # among the events
    output: int
    view: View | None  # None if the storage was resized
    name: bytes


class Writes:
    def __init__(self, tape: FakeTape) -> None:
        self._tape, self._seen = tape, 0
        self._writes: defaultdict[int, list[Write]] = defaultdict(list)
        self.calls: dict[int, Collective] = {}

    def to(self, storage: int) -> Sequence[Write]:
        for at in range(self._seen, len(self._tape.events)):
            self._note(at, self._tape.events[at])
        self._seen = len(self._tape.events)
        return self._writes[storage]

    def _note(self, at: int, event: Event) -> None:
        views: Sequence[View | None] = ()
        source: object = self._tape.process, at
        if isinstance(event, Operation):
            views = event.outputs
            if not event.name.startswith(_RACING):
                source = event.name, each(lambda item: self._named(at, item), [event.args, dict(event.kwargs)])
        elif isinstance(event, Given):
            views, source = [event.view], event.name
        elif isinstance(event, Constant):
            views, source = [event.view], hashlib.blake2b(event.data).digest()
        elif isinstance(event, Drawn):
            views = [event.view]
        elif isinstance(event, Issued):
            self.calls[event.call.number], views = event.call, event.call.received
        elif isinstance(event, Completed):
            views = self.calls[event.number].received
        elif isinstance(event, Resized):
            self._writes[event.storage].append(Write(at, 0, None, b""))
        for output, view in enumerate(views):
            if view is not None:
                name = hashlib.blake2b(repr((source, output, view[1:])).encode(), digest_size=24).digest()
                self._writes[view.storage].append(Write(at, output, view, name))

    def _named(self, at: int, item: Any) -> Any:
        if isinstance(item, Expr):
            return self._tape.process, at
        if not isinstance(item, View):
            return item
        writes = self._writes[item.storage]
        last = writes[-1].view if writes else None
        whole = last is not None and last.dtype is item.dtype and math.prod(last.shape) == span(last) - last.offset
        if whole and last is not None and last.offset <= item.offset and span(item) <= span(last):
            return writes[-1].name, item[1:]
        return self._tape.process, len(writes), item


def span(view: View) -> int:
    """The position after its last element."""
    return view.offset + sum((size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True)) + 1
