"""For commands that make sense only of a source that is proved."""

from __future__ import annotations

from collections.abc import Sequence

from dpverify.base.results import Result, Verdict, name_of
from dpverify.cli import terminal
from dpverify.listings.language.source import Source


def unproved(source: Source, results: Sequence[Result], consequence: str) -> int:
    """0 if every property holds. Otherwise says which does not, and gives the exit code that `check` would."""
    worst = Verdict.worst(result.verdict for result in results)
    if worst is Verdict.PROVED:
        return 0
    first = next(name_of(result) for result in results if result.verdict is worst)
    terminal.say(f"{first} is {worst} for {source.description}, so {consequence}; `dpverify check` says why")
    return 1 if worst is Verdict.REFUTED else 3
