"""Runs a script as `__main__` in the process of a rank, under the same watch as a declared function."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from importlib import machinery
from types import CodeType, ModuleType
from typing import Any, NoReturn

from dpverify.base.errors import Unmodelled
from dpverify.loading.core import limits
from dpverify.loading.core.discover import is_ours, is_own
from dpverify.loading.decide.checker import Checker
from dpverify.loading.watch import outside, sources
from dpverify.loading.watch.changes import Change
from dpverify.loading.watch.environment import Environment
from dpverify.loading.watch.files import Access, FileWatch
from dpverify.loading.watch.reads import Read, Reads
from dpverify.loading.watch.swapping import compiled
from dpverify.parallel.capture.ranks import network
from dpverify.parallel.capture.ranks.cuda.standing_in import when_imported
from dpverify.parallel.capture.ranks.files import FileNotes
from dpverify.parallel.capture.ranks.importing import before_group
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.declaration import Distributed
from dpverify.parallel.runs.calling import Calls
from dpverify.parallel.runs.reimporting import LibrariesOnly
from dpverify.parallel.scripts.declaration import Script
from dpverify.parallel.scripts.inside import confinement, libraries, texts
from dpverify.parallel.scripts.inside.evaluating import Evaluator
from dpverify.parallel.scripts.inside.monitor import ScriptMonitor, rewritten
from dpverify.parallel.scripts.inside.observer import ScriptObserver
from dpverify.parallel.scripts.inside.overlay import Overlay
from dpverify.parallel.scripts.inside.scratch import Scratch
from dpverify.parallel.scripts.inside.steps import Steps
from dpverify.parallel.scripts.inside.timers import Timers

_USAGE = 2  # the status with which argparse, click and their kin exit
_OF_THE_TERMINAL = re.compile(r"COLUMNS|LINES|LANG(UAGE)?|LC_\w+|TERM|\w*COLORS?")  # argparse reads these for its help


class ScriptCalls(Calls):
    def __init__(self, checker: Checker[Distributed], script: Script, folder: str) -> None:
        """Each run gets a scratch folder within this one."""
        super().__init__(checker, LibrariesOnly(checker))
        self._script, self._folder = script, folder

    def _watch_outside(self, rank: Rank) -> None:
        assert rank.settings.journal
        overlay = Overlay(os.path.join(self._folder, rank.settings.journal.name))
        self._output = os.path.join(overlay.root, f"output-{rank.role.rank}")
        for stream in (1, 2):
            os.dup2(os.open(self._output, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
        files = FileWatch(_ScratchNotes(rank, overlay), self._script.file, self._began)
        self._scratch = Scratch(overlay, files)
        confinement.confine(rank, self._scratch, overlay)
        self._scratch.install()
        network.refuse(rank, loopback=True)
        outside.watch(rank, self._script.file, files)
        rank.closing.callback(files.close)

    @contextlib.contextmanager
    def _recording(self, made: Distributed, rank: Rank, proving: bool) -> Iterator[Reads]:
        reads = Reads(made.file, libraries=False)
        (logging := texts.Texts(rank, _observer(rank).tape)).install()
        evaluator = Evaluator(rank, rewritten, _Loader.codes)
        monitor = ScriptMonitor(reads, Timers(rank, _observer(rank)), logging, evaluator)
        for name in ("random", "numpy.random"):
            when_imported(rank.patches, name, monitor.generators.follow_seeds)
        outside.refuse_new_code(rank, made.file, watched=_Loader.codes)
        with monitor.installed(), Environment(reads), sources.watching_entropy(reads):
            yield reads
            monitor.generators.compare()

    def _invoke(self, made: Distributed, part: str, arguments: Mapping[str, Any], rank: Rank, _: object) -> NoReturn:
        command, observer = self._script.command, _observer(rank)
        steps = Steps(rank, observer, command.steps)
        libraries.install(rank)
        sys.argv[:] = [command.program, *command.arguments, *((command.against or ()) if part == "reference" else ())]
        sys.path[:] = self._script.path
        sys.meta_path.insert(sys.meta_path.index(machinery.PathFinder), _Finder(self._script.file))
        try:
            with before_group(rank):
                self._run_main()
        except SystemExit as error:
            if error.code not in (None, 0):
                self._exit(error, rank)
            observer.progress.last_words = self._last_words()
        except Exception as error:
            self._raise_if_not_its_fault(error, rank)
            raise
        steps.end()

    def _report(self, reads: Iterable[Read], rank: Rank) -> None:
        super()._report((read for read in reads if not _OF_THE_TERMINAL.fullmatch(read.variable or "")), rank)

    def _run_main(self) -> None:
        command, file = self._script.command, self._script.file
        main = sys.modules["__main__"] = ModuleType("__main__")
        if command.is_module:
            name = command.program + (".__main__" if os.path.basename(file) == "__main__.py" else "")
            main.__spec__, main.__package__, sys.argv[0] = importlib.util.find_spec(name), name.rpartition(".")[0], file
        main.__file__ = file
        _Loader("__main__", file).exec_module(main)

    def _exit(self, error: SystemExit, rank: Rank) -> NoReturn:
        said = self._last_words() if isinstance(error.code, int) else ""
        place = limits.blame(error, self._script.file, 1)
        if error.code == _USAGE and not _observer(rank).progress.steps:
            rank.ending.misuse = Diagnostic(f"refuses its arguments: {said}", place)
            rank.finish()
        status = f"status {error.code}" if isinstance(error.code, int) else repr(str(error.code))
        rank.ending.error = Diagnostic(f"exits with {status}" + (f", after writing {said!r}" if said else ""), place)
        rank.finish()

    def _last_words(self) -> str:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        with open(self._output, encoding="utf-8", errors="replace") as output:
            lines = [line.strip(" \n│|") for line in output if re.search(r"\w", line)]
        return lines[-1][:300] if lines else ""

    def _raise_if_not_its_fault(self, error: Exception, rank: Rank) -> None:
        text, place = limits.describe(error), limits.blame(error, self._script.file, 1)
        if isinstance(error, ImportError) and re.search("No module named|install", text):
            rank.ending.misuse = Diagnostic(f"needs something that is not installed here ({text})", place)
            rank.finish()
        if texts.MARK in text or re.search(r"\bTime\b", text):
            raise Unmodelled(f"it uses the text of a number from a tensor, or a time ({text})", *place)
        if confinement.REFUSAL in text:
            raise Unmodelled("it runs another program, which a check refuses", *place)
        by_overlay = limits.places(error.__traceback__)[-1][0].startswith(os.path.dirname(__file__))
        words = re.findall(r"[^\s'\"(),:\0]+", text) if re.search("exist|No such file|open", text) else ()
        if not by_overlay and ("Permission denied" in text or any(map(self._scratch.is_only_here, words))):
            raise Unmodelled(f"compiled code uses a file, and cannot do so in the scratch folder ({text})", *place)


def _observer(rank: Rank) -> ScriptObserver:
    assert isinstance(rank.observer, ScriptObserver)
    return rank.observer


class _ScratchNotes(FileNotes):
    """Nothing needs guarding, and no other run can see these files."""

    def __init__(self, rank: Rank, overlay: Overlay) -> None:
        super().__init__(rank)
        self._overlay, self.exclude_others = overlay, lambda: None

    def permit(self, changes: list[Change]) -> None:
        pass

    def note(self, access: Access) -> None:
        if not access.path.startswith(os.path.join(self._overlay.root, "output-")):
            super().note(access._replace(in_scratch=True))

    def _spare_logs(self) -> None:
        pass

    def _open_files(self) -> set[str]:
        return set(map(self._overlay.logical, super()._open_files()))


class _Loader(machinery.SourceFileLoader):
    codes: list[CodeType] = []

    def exec_module(self, module: ModuleType) -> None:
        self.codes.append(code := compiled(rewritten(ast.parse(self.get_data(self.path), self.path)), self.path))
        exec(code, vars(module))


class _Finder:
    """Has the user's own modules watched, whenever and from wherever they are imported."""

    def __init__(self, script: str) -> None:
        self._is_own = partial(is_own, declaring=script)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> machinery.ModuleSpec | None:
        spec = machinery.PathFinder.find_spec(name, path, target)
        for finder in sys.meta_path[sys.meta_path.index(machinery.PathFinder) + 1 :]:  # as for an editable install
            spec = spec or (finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None)
        if (
            spec
            and spec.origin
            and spec.origin.endswith(".py")
            and self._is_own(spec.origin)
            and not is_ours(spec.origin)
        ):
            spec.loader = _Loader(name, spec.origin)
        return spec
