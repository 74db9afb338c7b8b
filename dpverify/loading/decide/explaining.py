"""The text of an undecided result: each obstacle with the user's own line, and what to try next."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from dpverify.base.ranges import Range
from dpverify.loading.core import boxes
from dpverify.loading.core.attempt import Undecided
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.core.discover import is_ours, is_own, within_library
from dpverify.loading.core.keywords import RUN_SIZES
from dpverify.loading.decide.checker import Checker
from dpverify.loading.decide.enumeration import cost
from dpverify.loading.decide.runner import Runner

_MOST_OBSTACLES = 8
_WIDTHS, _EXTRA_WIDTH = {"k": 64, "owners": 16}, 8  # how many values a suggested range has
_QUICK = 0.5  # by `cost`, which is for the very cheapest function


def obstacles(checker: Checker[Any], doubt: Undecided) -> str:
    """`file:line: reason`, for the first obstacle and each further one."""
    others = [_placed(checker, other) if other.file else other.reason for other in _further(doubt)]
    texts = list(dict.fromkeys([_placed(checker, doubt), *others]))
    more = [f"{len(texts) - _MOST_OBSTACLES} more"] if len(texts) > _MOST_OBSTACLES else []
    return "; and ".join([*texts[:_MOST_OBSTACLES], *more])


def _further(doubt: Undecided) -> list[Undecided]:
    return [found for other in doubt.others for found in (other, *_further(other))]


def _placed(checker: Checker[Any], doubt: Undecided) -> str:
    """An obstacle inside a library is given at the user's line that leads there, followed by the library's."""
    file, line = doubt.file or checker.file, doubt.line or checker.line
    declaring = checker.declaration.file
    if file == checker.file or is_own(file, declaring):
        return f"{checker.shown(file)}:{line}: {doubt.reason}"
    own = [(checker.file, checker.line), *(place for place in doubt.callers if is_own(place[0], declaring))][-1]
    library = "" if is_ours(file) or file.startswith("<frozen ") else f" (at {within_library(file)}:{line})"
    return f"{checker.shown(own[0])}:{own[1]}: {doubt.reason}{library}"


def ranges_to_prove(space: Box, names: Iterable[str], admitted: Point | None) -> Box:
    """Shorter ranges for these sizes, whose values the solver can then take in turn."""
    names = list(names)
    return {name: _shortened(space, name, admitted, None if len(names) == 1 else 4) for name in names}


def ranges_to_run(runner: Runner[Any], space: Box, admitted: Point | None) -> Box:
    """The ranges to shorten so that each size can be run: the open ones, and then the longest."""
    extras = sum(name not in _WIDTHS and (sizes.count or math.inf) > _EXTRA_WIDTH for name, sizes in space.items())
    each = max(2, int(_EXTRA_WIDTH ** (1 / max(extras, 1))))  # several extras share one extra's number of values
    short = {name: _shortened(space, name, admitted, _WIDTHS.get(name, each)) for name in space}
    changed = {name: short[name] for name, sizes in space.items() if sizes.count is None}
    for name in sorted(space, key=lambda name: -(space[name].count or 0)):
        if cost(runner, {**space, **changed}) > _QUICK and short[name] != space[name]:
            changed[name] = short[name]
    return changed


def _shortened(space: Box, name: str, admitted: Point | None, width: int | None = None) -> Range:
    """Its first few values or, if the precondition admits none of those, the first few from one that it does."""
    width = width or _WIDTHS.get(name, _EXTRA_WIDTH)
    first = boxes.first(space[name], width)
    if admitted is None or admitted[name] in first:
        return first
    return boxes.first(space[name] & Range.between(admitted[name]), width)


def advice(ranges: Box, then: str) -> str:
    """Names the sizes, and spells their ranges as the user would type them."""
    ranges = boxes.k_first(ranges)
    flags = " ".join(f"--{name} {sizes}" for name, sizes in ranges.items() if name in RUN_SIZES)
    over = ", ".join(f'"{name}": "{sizes}"' for name, sizes in ranges.items() if name not in RUN_SIZES)
    *most, last = ranges
    names = f"{', '.join(most)} and {last}" if most else last
    example = " and ".join(filter(None, (flags, over and f"over={{{over}}}")))
    return f"give a short, finite range for {names}, such as {example}, {then}"
