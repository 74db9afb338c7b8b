"""Watches calls of the user's code. All of it changes the process, so it is for forked ones only."""

from __future__ import annotations

import contextlib
import linecache
from collections.abc import Collection, Iterator
from functools import lru_cache
from types import CodeType, FunctionType

from dpverify.loading.core.discover import is_ours, is_own, is_standard
from dpverify.loading.watch import sets, sources
from dpverify.loading.watch.environment import Environment
from dpverify.loading.watch.generators import GlobalGenerators, RestoredGenerators
from dpverify.loading.watch.instrument import Instrumenter, may_hash
from dpverify.loading.watch.monitor import Monitor
from dpverify.loading.watch.purity import Impure, refuse
from dpverify.loading.watch.reads import Reads
from dpverify.loading.watch.swapping import CodePairs, live_functions, replacements, swapped

_NO_SOURCE = "{} may depend on hashes, and its source cannot be found to tell"


@contextlib.contextmanager
def recording(declaring: str) -> Iterator[Reads]:
    """Records the environment variables and the fresh entropy that any code reads. It rewrites nothing."""
    reads = Reads(declaring)
    with Environment(reads), sources.watching_entropy(reads):
        yield reads


class OwnCodeWatch:
    """Records what the user's own code reads that differs between real processes. Libraries run at full speed.

    Making one goes through the whole heap, so make it once, before forking. `recording` is cheap. After one more import
    under watch, make another with the first as `before`, whose work is then not done again.
    """

    def __init__(self, declaring: str, before: OwnCodeWatch | None = None) -> None:
        self._declaring = declaring
        found = live_functions(lambda code: is_own(code.co_filename, declaring), recent=before is not None)
        self._functions: set[FunctionType] = {
            function for function in found if sets.is_own_function(function, declaring)
        }
        new = self._functions - before._functions if before else self._functions
        pairs = {file: _instrumented(file, _source(file)) for file in {each.__code__.co_filename for each in new}}
        self._codes: dict[FunctionType, CodeType] = {**(before._codes if before else {}), **replacements(new, pairs)}
        holders = [*(before._holders if before else ()), *sets.convert_all(new, lambda same: same, declaring)]
        self._holders: list[object] = list({id(holder): holder for holder in holders}.values())

    @contextlib.contextmanager
    def recording(self) -> Iterator[Reads]:
        """torch's generators are left to the caller, who sees torch's operations."""
        reads = Reads(self._declaring, libraries=False)
        monitor = Monitor(reads, GlobalGenerators(reads, ("random", "numpy.random")))
        with (
            monitor.installed(),
            swapped(self._codes),
            _sets_watched(self._holders, self._declaring, deep=False),
            Environment(reads),
            sources.watching_entropy(reads),
        ):
            yield reads
            monitor.generators.compare()


def _source(file: str) -> str:
    return "".join(linecache.getlines(file))


@lru_cache(maxsize=4096)
def _instrumented(file: str, _source: str) -> CodePairs:
    return CodePairs.of_file(file, Instrumenter())


@contextlib.contextmanager
def hashing_refused(ran: Collection[CodeType], declaring: str) -> Iterator[None]:
    """Rewrites the code that has been seen to run, the user's own or a library's, to see what no hook can.

    Raises Impure if it uses a hash, an address, the order of a set or the state that it found a global generator in.
    """
    files: dict[str, list[CodeType]] = {}
    for code in ran:
        file = code.co_filename
        if not is_ours(file) and not is_standard(file) and (is_own(file, declaring) or may_hash(code)):
            files.setdefault(file, []).append(code)
    pairs = {file: CodePairs.of_file(file, Instrumenter(codes)) for file, codes in files.items()}
    wanted = {id(code): code for codes in files.values() for code in codes}
    for code in wanted.values():
        if may_hash(code) and not pairs[code.co_filename].other(code):
            raise Impure(_NO_SOURCE.format(code.co_qualname))
    functions = live_functions(lambda code: id(code) in wanted)
    reads = Reads(declaring)
    generators = RestoredGenerators(reads)
    with (
        Monitor(reads, generators, fills=True).installed(),
        generators.watching_torch(),
        swapped(replacements(functions, pairs)),
        _sets_watched(functions, declaring),
    ):
        try:
            yield
        finally:
            refuse(reads.varying)


@contextlib.contextmanager
def _sets_watched(roots: Collection[object], declaring: str, deep: bool = True) -> Iterator[None]:
    sets.convert_all(roots, sets.watched, declaring, deep)
    try:
        yield
    finally:
        sets.convert_all(roots, sets.plain, declaring, deep)
