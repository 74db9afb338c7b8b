"""Keeps every `unsat` that the solver gives while some code runs, whether it was solved or remembered.

A front end asks the solver about many things on its way to an obligation: whether a path can be taken, whether a
loop's invariant holds. A proof rests on those answers too. A cache in the front end would hide them from a later
recording, so a proof that is to be exported is made in a new worker, where every such cache is empty.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from dpverify.base.queries import Query

_OPEN: ContextVar[tuple[dict[Query, None], ...]] = ContextVar("recordings", default=())


@contextmanager
def recording() -> Iterator[dict[Query, None]]:
    """Gives the queries as an ordered set, which fills as the block runs. Recordings may be nested."""
    queries: dict[Query, None] = {}
    token = _OPEN.set((*_OPEN.get(), queries))
    try:
        yield queries
    finally:
        _OPEN.reset(token)


def keep(*queries: Query) -> None:
    """Adds to every open recording. Call it for queries that were recorded in another process."""
    for recorded in _OPEN.get():
        recorded.update(dict.fromkeys(queries))
