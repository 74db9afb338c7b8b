"""What the strategy needs of each kind of declaration: its sizes, a concrete run, and a try at a proof."""

from __future__ import annotations

import ast
import dis
import linecache
import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from types import FunctionType
from typing import Any, ClassVar, Generic, TypeVar

from dpverify.base.errors import InputError
from dpverify.base.results import Counterexample, assignments
from dpverify.base.suite import Options
from dpverify.python.core import boxes, limits
from dpverify.python.core.attempt import Attempt, Candidate, Undecided
from dpverify.python.core.boxes import Box, Point
from dpverify.python.core.declarations import Declaration, Function, by_name
from dpverify.python.core.discover import is_library, is_ours, is_own
from dpverify.python.core.functions import closed_over, code_of, nested
from dpverify.python.core.registry import origins
from dpverify.python.watch.imports import IMPORTS

D = TypeVar("D", bound=Declaration)
Failures = dict[str, Counterexample]  # by property
# For each size name, and "" for the extras: how many of its least values to run, and the greatest value to run.
Extent = Mapping[str, tuple[int, int | None]]


class Runner(ABC, Generic[D]):
    PROBE: ClassVar[Extent]  # before any proof
    HUNT: ClassVar[Extent]  # when there is no proof
    ADVICE: ClassVar[str]  # what to try when there is no proof

    def __init__(self, declaration: D, name: str) -> None:
        self.declaration = declaration
        self.name = name  # what the user's code calls it
        self.file, self.line = self.definition(declaration.decorated)

    def doubt(self) -> Undecided | None:
        """Why no proof counts, given what this process has imported so far. A failure still does."""
        made = self.declaration
        return IMPORTS.doubt([(self.file, self.line), self.definition(made.function), *origins(made)])

    def definition(self, function: object) -> tuple[str, int]:
        """Where a function's `def` is, past any decorators. For a library's, where the declaration is."""
        code = code_of(function)
        if code is None or not is_own(code.co_filename, self.declaration.file):
            return self.declaration.file, self.declaration.line
        lines, start = linecache.getlines(code.co_filename), code.co_firstlineno
        if start <= len(lines) and lines[start - 1].lstrip().startswith("@"):
            start += next((n for n, text in enumerate(lines[start:], 1) if text.lstrip().startswith("def ")), 0)
        return code.co_filename, start

    @cached_property
    def returns(self) -> list[int]:
        """The lines at which the function can return. The last is cited for a wrong result."""
        code = code_of(self.declaration.function)
        steps = dis.get_instructions(code) if code and code.co_filename == self.file else ()
        places = (step.positions for step in steps if step.opname in ("RETURN_VALUE", "RETURN_CONST"))
        return sorted({place.lineno for place in places if place and place.lineno}) or [self.line]

    def space(self, options: Options) -> Box:
        """The sizes asked for."""
        made = self.declaration
        return {"owners": options.owners & made.owners, "k": options.k & made.k, **made.over}

    def admits(self, point: Point) -> bool:
        """Whether the precondition can hold at these sizes."""
        return self.declaration.requires is None or self.ask(self.declaration.requires, "requires", point, bool)

    def admits_candidate(self, candidate: Candidate) -> bool:
        return self.admits(candidate.values)

    @abstractmethod
    def run(self, point: Point, properties: Collection[str], thorough: bool = False) -> Failures:
        """Those of the properties that are seen to fail at these sizes. May raise NotRun."""

    @abstractmethod
    def replay(self, point: Point, prop: str, data: Mapping[str, Any]) -> Counterexample | None:
        """Runs the inputs that a counterexample's `data` records."""

    @abstractmethod
    def attempt(self, prop: str, box: Box) -> Attempt: ...

    def confirm(self, candidate: Candidate, prop: str) -> Counterexample | None:
        return self.replay(candidate.values, prop, {"ranks": list(candidate.ranks)})

    def settles(self, box: Box, swept: Sequence[Box]) -> bool:
        """Whether nothing can fail in the box, given that `run` saw nothing fail in those that were swept."""
        return False

    def preconditions(self) -> tuple[str, ...]:
        requires = self.declaration.requires
        return (f"Only where `{_wording(requires)}` holds.",) if requires else ()

    def corner(self, box: Box, extent: Extent) -> Box:
        """The box's least sizes. Many extras share one extra's number of values."""
        extras = max(1, sum(name not in extent for name in box))
        each = (max(2, round(extent[""][0] ** (1 / extras))), extent[""][1])
        return {name: boxes.first(sizes, *extent.get(name, each)) for name, sizes in box.items()}

    def ask(self, function: Function, role: str, values: Mapping[str, Any], convert: Function) -> Any:
        """Calls a part of the declaration. If that raises, it is the declaration that is wrong."""
        try:
            return convert(function(**by_name(function, values)))
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            cause = f"{role} of {self.name} raises {limits.describe(error)} at {assignments(boxes.k_first(values))}"
            raise InputError(cause, *limits.blame(error, self.file, self.declaration.line)) from None

    def raised(self, error: BaseException) -> tuple[str, int, str]:
        """Where the user's code raised, and what, with the library line if that is where it began."""
        file, line = limits.blame(error, self.file, self.line)
        origin, number = limits.places(error.__traceback__)[-1]
        foreign = is_library(origin) and not is_ours(origin) and origin != file
        within = f" (from {origin.rpartition('-packages/')[2]}:{number})" if foreign else ""
        return file, line, limits.describe(error) + within

    @cached_property
    def constants(self) -> list[float]:
        """The magnitudes that the user's code mentions, ascending. Rare faults tend to begin at them."""
        found: set[float] = set()
        waiting: list[object] = [self.declaration.function, self.declaration.requires]
        seen: set[int] = set()
        while waiting:
            value = waiting.pop()
            if isinstance(value, int | float) and 0 < abs(value) < math.inf:
                found.add(abs(value))
            elif isinstance(value, FunctionType) and id(value) not in seen and is_own(_file(value), self.file):
                seen.add(id(value))
                waiting += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
                waiting += [closed_over(cell) for cell in value.__closure__ or ()]
                for code in nested(value.__code__):
                    waiting += [*code.co_consts, *(value.__globals__.get(name) for name in code.co_names)]
        return sorted(found)


def _file(function: FunctionType) -> str:
    return function.__code__.co_filename


def _wording(function: Function) -> str:
    """A lambda's body as it was written, or else the function's name."""
    code = code_of(function)
    name = getattr(function, "__name__", "requires")
    if code is None or name != "<lambda>":
        return name
    text = "".join(linecache.getlines(code.co_filename))
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return "requires"
    spans = {(line, column) for line, _, column, end in code.co_positions() if column or end}
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            start, end = (node.body.lineno, node.body.col_offset), (node.body.end_lineno, node.body.end_col_offset)
            if any(start <= span < end for span in spans):
                return " ".join((ast.get_source_segment(text, node.body) or "requires").split())
    return "requires"
