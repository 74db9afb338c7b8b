"""The report for a terminal or a log. Other formats quote its account of a fault."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest

from dpverify.base.results import Counterexample, Origin, Report, Result, Slot, SlotTable, Timeline, Verdict, name_of
from dpverify.report import sources, wording
from dpverify.report.escape import visible

Paint = Callable[[str, str], str]  # (text, SGR code)

_BOLD, _DIM, RED, GREEN, _YELLOW = "1", "2", "1;31", "32", "33"
_COLOURS = {Verdict.PROVED: GREEN, Verdict.REFUTED: RED, Verdict.UNDECIDED: _YELLOW, Verdict.VACUOUS: _DIM}
_SIGNS = {"met": " ", "unmet": "?", "wrong": "!"}
_WIDTH = 120
_BRACKETS = {"wrong": "[]", "lost": "<>", "doubled": "{}"}


def _plain(text: str, _: str) -> str:
    return visible(text)


def _coloured(text: str, code: str) -> str:
    return f"\x1b[{code}m{visible(text)}\x1b[0m"


def painter(colour: bool) -> Paint:
    return _coloured if colour else _plain


def render(report: Report, *, colour: bool = False) -> str:
    paint = painter(colour)
    blocks = [
        [visible(wording.heading(report)), *(paint(f"warning: {text}", _YELLOW) for text in report.warnings)],
        table(report, paint),
    ]
    for fault in wording.faults(report):
        blocks.append(explain(fault, paint))
    for obstacle in wording.obstacles(report):
        lines = unmatched(obstacle.origin, paint) if obstacle.origin else []
        title = f"{paint('undecided', _YELLOW)} {visible(obstacle.names)}"
        blocks.append([title, *(f"  {line}" for line in [*lines, visible(obstacle.reason)])])
    blocks.append([paint(wording.mended(entry), RED) for entry in report.mended])
    for title, items in wording.small_print(report).items():
        blocks.append([paint(title, _BOLD), *(f"  {visible(item)}" for item in items)])
    code = {0: GREEN, 3: _YELLOW}.get(report.exit_code, RED)
    blocks.append([f"{paint(wording.status(report).capitalize(), code)}: {wording.summary(report)}"])
    return paragraphs(blocks)


def paragraphs(blocks: Sequence[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def table(report: Report, paint: Paint = _plain) -> list[str]:
    """A line a property."""
    names = [visible(name_of(result)) for result in report.results]
    width = min(max(map(len, names), default=0), 56)
    return [
        f"{paint(result.verdict, _COLOURS[result.verdict])}{' ' * (9 - len(result.verdict))}  {name:<{width}}  "
        + visible(wording.outcome(report, result))
        for result, name in zip(report.results, names, strict=True)
    ]


def explain(fault: wording.RootCause, paint: Paint = _plain) -> list[str]:
    """Where the fault is, what it breaks, at which sizes, and how it looks."""
    example = fault.example
    lines = [f"{paint(wording.place(example), _BOLD)}: {paint(wording.headline(example), RED)}"]
    if example.origin and example.origin.consequence:
        lines.append(f"  {visible(example.origin.consequence)}")
    lines += _quoted(example, paint)
    pairs = [*wording.findings(example), ("breaks", fault.names + " (known failure)" * fault.known)]
    pairs += [*wording.facts(example), *(("also", symptom) for symptom in fault.symptoms)]
    lines += _labelled(pairs, paint)
    if example.layout:
        lines += ["", *(f"  {line}" for line in draw(example.layout, paint))]
    if example.timeline and example.timeline.mismatched:
        lines += ["", *(f"  {line}".rstrip() for line in side_by_side(example.timeline, paint))]
    if example.call:
        lines += ["", f"  {paint('to see it again:', _DIM)}"]
        lines += [f"    {visible(line)}".rstrip() for line in example.call.split("\n")]
    return lines


def unmatched(origin: Origin, paint: Paint = _plain) -> list[str]:
    """The first operation that a proof could not match."""
    lines = [f"{paint(wording.place(origin), _BOLD)}: {visible(wording.unmatched(origin))}"]
    if origin.consequence:
        lines.append(f"  {visible(origin.consequence)}")
    return [*lines, *_quoted(origin, paint), *_labelled(wording.operation(origin), paint)]


def _quoted(where: Counterexample | Origin, paint: Paint) -> list[str]:
    quoted = sources.excerpt(where)
    numbers = [str(line.number or "") for line in quoted]
    width = max(map(len, numbers), default=0)
    return [
        f"  {paint(f'{number:>{width}} |', _DIM)} {line.text}".rstrip()
        for number, line in zip(numbers, quoted, strict=True)
    ]


def _labelled(pairs: Sequence[tuple[str, str]], paint: Paint) -> list[str]:
    return [f"  {paint(f'{label:<9}', _DIM)} {visible(value)}" for label, value in pairs]


def account(result: Result) -> str:
    """All that is known of one result that failed, for a format that gives each its own entry."""
    example = result.counterexample
    lines = explain(wording.RootCause((result,), example)) if example else why_not(result)
    return "\n".join(visible(line) for line in [*lines, *result.notes])


def why_not(result: Result) -> list[str]:
    """Why a result that is not refuted is not proved either."""
    if result.origin is None:
        return [wording.one_line(result)]
    return [*unmatched(result.origin), wording.one_line(replace(result, origin=None))]


def side_by_side(timeline: Timeline, paint: Paint = _plain) -> list[str]:
    """A column for each rank's collectives. Columns that do not fit in the width go below."""
    columns = []
    for lane in timeline.lanes:
        cells = [(lane.label, _BOLD), *[(f"  ({lane.first} earlier)", _DIM)] * bool(lane.first)]
        for step in lane.steps:
            cells += [(f"{_SIGNS[step.state]} {step.text}", RED if step.state == "wrong" else "0")]
            cells += [(f"    at {step.place}", _DIM)]
        columns.append([*cells, *[("  ...", _DIM)] * lane.more, (f"  {lane.end}", "0")])
    width = 3 + max((len(visible(text)) for column in columns for text, _ in column), default=0)
    across = max(2, _WIDTH // width)
    lines: list[str] = []
    for start in range(0, len(columns), across):
        lines += [""] * bool(start)
        for row in zip_longest(*columns[start : start + across], fillvalue=("", "0")):
            lines.append("".join(paint(text, code) + " " * (width - len(visible(text))) for text, code in row))
    hidden = [f"and {wording.counted(timeline.hidden_lanes, 'more rank')}"] * bool(timeline.hidden_lanes)
    return [*lines, *hidden, paint("! at fault   ? never completed", _DIM)]


def draw(layout: SlotTable, paint: Paint = _plain) -> list[str]:
    """Owners by slots, as found. Under a row that differs stands what was expected."""
    slots = [slot for row in layout.rows for slot in row.slots]
    columns = layout.columns
    texts = [*(visible(text) for slot in slots for text in (slot.found, slot.expected)), *map(str, columns)]
    width = max(map(len, texts), default=0)
    margin = max(len(label) for label in ["expected", *(visible(row.label) for row in layout.rows)])
    lead = "... " if any(row.first for row in layout.rows) else ""

    def line(label: str, cells: Sequence[str], before: str = "", after: str = "") -> str:
        return f"{visible(label):>{margin}}  {before:<{len(lead)}}{''.join(cells)}{after}".rstrip()

    def cell(text: str, slot: Slot | None = None) -> str:
        mark = slot.mark if slot else "ok"
        shown = f"{visible(text):>{width}}"
        if mark in _BRACKETS:
            return paint(shown.join(_BRACKETS[mark]), RED)
        return f" {paint(shown, _DIM) if mark == 'padding' else shown} "

    lines = [visible(layout.title)]
    if columns:
        lines.append(paint(line("slot", [cell(str(index)) for index in columns]), _DIM))
    for row in layout.rows:
        after = " ..." * row.more + (f"  (from slot {row.first})" if row.first and not columns else "")
        found = [cell(slot.found, slot) for slot in row.slots] or [" (nothing)"]
        lines.append(line(row.label, found, lead if row.first else "", after))
        if row.differs:
            lines.append(line("expected", [cell("" if s.expected == s.found else s.expected) for s in row.slots]))
    if layout.hidden_rows:
        lines.append(line("", [f" and {wording.counted(layout.hidden_rows, 'more row')}"]))
    used = [mark for mark in _BRACKETS if mark in layout.marks]
    if used:
        lines.append(paint(line("", ["  ".join(" ".join(_BRACKETS[mark]) + f" {mark}" for mark in used)]), _DIM))
    return lines
