"""Finds the definitions among a file's prose, and reads each one's parentheses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from dpverify.base.errors import InputError
from dpverify.ir.program import Position
from dpverify.listings.language import limits


class Atom(NamedTuple):
    text: str
    at: Position


class ListForm(NamedTuple):
    items: list[Form]
    at: Position


Form: TypeAlias = Atom | ListForm


class Definition(NamedTuple):
    name: str
    form: Form | None  # None where prose says `def NAME`, perhaps meaning to define it
    at: Position


# Runs of space are matched possessively, so that no line costs more than its length.
_HEAD = r"(?:(?<!\d)(\d{1,9})[:|]?\s{0,99})?(?<![^\W\d])(?<!`)def\s++([^\s()=]{1,200})\s*+="
_OPENS_LINE = re.compile(r"\s*+" + _HEAD)
_AFTER_PROSE = re.compile(_HEAD + r"(?=\s*+(?:$|[(\d]))")  # as when files are joined with no newline between
_LINE_NUMBER = re.compile(r"(\s*+)(\d{1,18})(?!\d)[:|]?")
_TOKEN = re.compile(r'[()]|b"(?:[^"\\]|\\.)*"?|\d++(?=[A-Z][a-z]++\s)|[^\s()]+')  # prose may be glued to a last numeral
_CODE = re.compile(r"^\s*+(?:\d++[:|]?\s*+)?\((?:lambda|let)\s++unrestricted\s")
_MENTION = re.compile(r"(?<![^\W\d])def\b\s*+[`*]*(\w*)", re.IGNORECASE)
_CALL = re.compile(
    r"\s*+(?:\d++[:|]?\s*+)?\((?:dpo?|native|natural|stdList|dataParallel)[A-Z]|\s*+\d*+\s*+\((?:succ|nat-eliminate) "
)
_CLOSERS = re.compile(r"\s*+(?:\d++\s++)?\)[\s)]*")
_INVISIBLE = re.compile(r"[\ufeff\u200b]|\x1b\[[\d;]*+m")  # BOMs inside joined files, and a terminal's colours


def read_definitions(text: str, file: str) -> list[Definition]:
    return list(_Reader(_INVISIBLE.sub("", text).split("\n"), file).definitions())


class _Reader:
    def __init__(self, lines: list[str], file: str) -> None:
        self.lines, self.file = lines, file
        self.row = self.column = 0

    def definitions(self) -> Iterator[Definition]:
        just_closed: Definition | None = None
        while self.row < len(self.lines):
            line = self.lines[self.row]
            rest = line[self.column :]
            if just_closed and (rest.lstrip().startswith(")") if self.column else _CLOSERS.fullmatch(rest)):
                cited = just_closed.at.line + self.row + 1 - just_closed.at.file_line
                raise InputError(f"unbalanced parentheses: {just_closed.name} has a `)` too many", self.file, cited)
            head = _OPENS_LINE.match(line, self.column) or _AFTER_PROSE.search(line, self.column)
            if head:
                just_closed = self._definition(head)
                yield just_closed
                continue
            if _CODE.match(rest) or (just_closed and _CALL.match(rest)):
                cause = "this is code, but it is in no definition; a definition starts with `def NAME =`"
                raise InputError(cause, self.file, self.row + 1)
            for mention in _MENTION.finditer(rest):
                following = self.lines[self.row + 1 : self.row + 2] if mention.end() == len(rest) else []
                name = mention[1] or "".join(re.findall(r"[^\W\d]\w*", "".join(following))[:1])
                yield Definition(name, None, Position(self.file, self.row + 1, self.row + 1))
            if rest.strip():
                just_closed = None
            self.row, self.column = self.row + 1, 0

    def _definition(self, head: re.Match[str]) -> Definition:
        name = head[2]
        start = Position(self.file, int(head[1] or self.row + 1), self.row + 1)
        self.column = head.end()
        open_groups: list[ListForm] = []
        for atom in self._tokens(head, start):
            form: Form = atom
            if atom.text == "(":
                if len(open_groups) >= limits.NESTING:
                    raise InputError(f"parentheses nest deeper than the limit of {limits.NESTING}", *atom.at[:2])
                open_groups.append(ListForm([], atom.at))
                continue
            if atom.text == ")":
                if not open_groups:
                    raise InputError(f"unbalanced parentheses: {name} starts with `)`", *atom.at[:2])
                form = open_groups.pop()
            if not open_groups:
                return Definition(name, form, start)
            open_groups[-1].items.append(form)
        if not open_groups:
            raise InputError(f"`def {name} =` is followed by no expression", *start[:2])
        cause = f"unbalanced parentheses: {name} ends with {len(open_groups)} `(` still open, the last on this line"
        raise InputError(cause, *open_groups[-1].at[:2])

    def _tokens(self, head: re.Match[str], at: Position) -> Iterator[Atom]:
        """The tokens up to the next definition. Lines carry numbers only if the `def` line does."""
        first = at.line
        while True:
            for token in _TOKEN.finditer(self.lines[self.row], self.column):
                self.column = token.end()
                yield Atom(token[0], at)
            self.row, self.column = self.row + 1, 0
            if self.row == len(self.lines) or _OPENS_LINE.match(line := self.lines[self.row]):
                return
            cited = at.line if head[1] else self.row + 1
            number = _LINE_NUMBER.match(line) if head[1] else None
            # A numeral on a line that was added without a number is indented, or is below the first line's number.
            if number and number.end(1) < head.end(1) - head.start() and int(number[2]) >= first:
                cited, self.column = int(number[2]), number.end()
                following = str(at.line + 1)
                if number[2].startswith(following) and number[2] != following:  # a numeral glued to the line's number
                    cited, self.column = at.line + 1, number.end(1) + len(following)
            at = Position(self.file, cited, self.row + 1)
