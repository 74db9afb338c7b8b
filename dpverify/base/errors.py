"""The two ways in which a check stops short: input that is wrong, and input that is right but not modelled."""

from collections.abc import Iterable


class _Placed(Exception):
    def __init__(self, cause: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(cause, file, line)
        self.cause, self.file, self.line = cause, file, line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}: {self.cause}" if place else self.cause


class InputError(_Placed):
    """Bad usage or input. The command line prints it as one message and exits with 2."""


class Unmodelled(_Placed):
    """A valid program uses something that has no model here. Whatever rests on it is undecided."""

    callers: tuple[tuple[str, int], ...] = ()  # the lines that led to it, outermost first
    others: tuple["Unmodelled", ...] = ()  # further obstacles, each with its own place
    statement: object = None  # the innermost one that it stopped


def nearest(name: str, known: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The known name most like `name`, if any is at least `cutoff` (0 to 1) alike."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in sorted(known)}
    matches = get_close_matches(name[:200].casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None
