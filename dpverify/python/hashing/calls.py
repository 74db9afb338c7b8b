"""Watches the code that a function has been seen to run, while it runs again."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from types import CodeType

from dpverify.python.concrete.purity import Impure
from dpverify.python.discover import is_ours, is_own, is_standard
from dpverify.python.hashing import rewrite, signs


@contextlib.contextmanager
def watched(ran: Iterable[CodeType], sets: Iterable[object], declaring: str) -> Iterator[None]:
    """Raises Impure at the first sign, in the user's own code or in a library's. `sets` outlive the calls."""
    files = {}
    for code in ran:
        file = code.co_filename
        if is_ours(file) or is_standard(file) or not (rewrite.may_hash(code) or is_own(file, declaring)):
            continue
        if (twins := rewrite.for_calls(file)) and twins.of(code):
            files[file] = twins
        elif rewrite.may_hash(code):
            raise Impure(f"{code.co_qualname} may depend on hashes, and its source cannot be found to tell")
    with signs.collected(declaring) as found, rewrite.swapped(files):
        try:
            for items in sets:
                signs.seen(items)
            yield
        finally:
            for sign in found:
                raise Impure(f"it {sign.reason}, which differs from one process to the next", *sign.place or ())
