"""Watches the code that a function has been seen to run, while it runs again."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Collection, Iterable, Iterator
from types import CodeType

from dpverify.python.core.discover import is_ours, is_own, is_standard
from dpverify.python.watch import instrument as rewrite
from dpverify.python.watch import monitor as signs
from dpverify.python.watch.purity import Impure


@contextlib.contextmanager
def watched(ran: Collection[CodeType], sets: Iterable[object], declaring: str) -> Iterator[None]:
    """Raises Impure at the first sign, in the user's own code or in a library's. `sets` outlive the calls."""
    files: dict[str, list[CodeType]] = {}
    for code in ran:
        file = code.co_filename
        if not is_ours(file) and not is_standard(file) and (is_own(file, declaring) or rewrite.may_hash(code)):
            files.setdefault(file, []).append(code)
    twin_of: dict[int, CodeType] = {}
    for file, codes in files.items():
        twins = rewrite.for_calls(file, codes)
        for code in codes:
            if twin := twins.of(code):
                twin_of[id(code)] = twin
            elif rewrite.may_hash(code):
                raise Impure(f"{code.co_qualname} may depend on hashes, and its source cannot be found to tell")
    gc.unfreeze()  # a worker freezes what it inherits, which hides it from get_referrers
    holders = gc.get_referrers(*(code for code in ran if id(code) in twin_of))
    gc.freeze()
    changed = rewrite.swap(holders, lambda code: twin_of.get(id(code)))
    with signs.collected(declaring) as found:
        try:
            for items in sets:
                signs.seen(items)
            yield
        finally:
            for function, code in changed.items():
                function.__code__ = code
            for sign in found:
                raise Impure(f"it {sign.reason}, which differs from one process to the next", *sign.place or ())
