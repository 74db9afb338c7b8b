"""The report for a terminal or a log. Other formats quote its account of a fault."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dpverify.report import sources, wording
from dpverify.report.escape import visible
from dpverify.results import Counterexample, Layout, Report, Slot, Verdict, name_of

Paint = Callable[[str, str], str]  # (text, SGR code)

_BOLD, _DIM, _RED, _GREEN, _YELLOW = "1", "2", "1;31", "32", "33"
_COLOURS = {Verdict.PROVED: _GREEN, Verdict.REFUTED: _RED, Verdict.UNDECIDED: _YELLOW, Verdict.VACUOUS: _DIM}
_BRACKETS = {"ok": "  ", "padding": "  ", "wrong": "[]", "lost": "<>", "doubled": "{}"}
_WIDTH = 100


def _plain(text: str, _: str) -> str:
    return visible(text)


def _coloured(text: str, code: str) -> str:
    return f"\x1b[{code}m{visible(text)}\x1b[0m"


def render(report: Report, *, colour: bool = False) -> str:
    paint = _coloured if colour else _plain
    blocks = [
        [visible(wording.heading(report)), *(paint(f"warning: {text}", _YELLOW) for text in report.warnings)],
        table(report, paint),
    ]
    for fault in wording.faults(report):
        blocks.append(explain(fault.example, fault.names + " (known failure)" * fault.known, paint))
    for reason, results in wording.doubts(report).items():
        names = ", ".join(name_of(result) for result in results)
        blocks.append([f"{paint('undecided', _YELLOW)} {visible(names)}", f"  {visible(reason)}"])
    blocks.append([paint(wording.mended(entry), _RED) for entry in report.mended])
    blocks.append(_section("Notes", wording.notes(report), paint))
    blocks.append(_section("Assumptions", _packed(wording.assumptions(report)), paint))
    blocks.append(_section("Preconditions", wording.preconditions(report), paint))
    code = {0: _GREEN, 3: _YELLOW}.get(report.exit_code, _RED)
    blocks.append([f"{paint(wording.status(report).capitalize(), code)}: {wording.summary(report)}"])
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


def explain(example: Counterexample, breaks: str, paint: Paint = _plain) -> list[str]:
    """Where the fault is, what it breaks, at which sizes, and how it looks."""
    lines = [f"{paint(wording.place(example), _BOLD)}: {paint(example.message, _RED)}"]
    lines += [f"  {paint(f'{line.number} |', _DIM)} {line.text}" for line in sources.excerpt(example)]
    pairs = [("breaks", breaks), *wording.facts(example)]
    lines += [f"  {paint(f'{label:<9}', _DIM)} {visible(value)}" for label, value in pairs]
    if example.layout:
        lines += ["", *(f"  {line}" for line in draw(example.layout, paint))]
    if example.call:
        lines += ["", f"  {paint('to see it again:', _DIM)}"]
        lines += [f"    {visible(line)}" for line in example.call.split("\n")]
    return lines


def draw(layout: Layout, paint: Paint = _plain) -> list[str]:
    """Owners by slots, as found. Under a row that differs stands what was expected."""
    slots = [slot for row in layout.rows for slot in row.slots]
    starts = {row.first for row in layout.rows if row.slots}
    columns = range(min(starts), max(row.first + len(row.slots) for row in layout.rows)) if len(starts) == 1 else ()
    texts = [*(visible(text) for slot in slots for text in (slot.found, slot.expected)), *map(str, columns)]
    width = max(map(len, texts), default=0)
    margin = max(len(label) for label in ["expected", *(visible(row.label) for row in layout.rows)])
    lead = "... " if any(starts) else ""

    def line(label: str, cells: Sequence[str], before: str = "", after: str = "") -> str:
        return f"{visible(label):>{margin}}  {before:<{len(lead)}}{''.join(cells)}{after}".rstrip()

    def cell(text: str, slot: Slot | None = None) -> str:
        mark = slot.mark if slot else "ok"
        left, right = _BRACKETS[mark]
        shown = f"{left}{visible(text):>{width}}{right}"
        return shown if mark == "ok" else paint(shown, _DIM if mark == "padding" else _RED)

    lines = [visible(layout.title)]
    if columns:
        lines.append(paint(line("slot", [cell(str(index)) for index in columns]), _DIM))
    for row in layout.rows:
        after = " ..." * row.more + (f"  (from slot {row.first})" if row.first and not columns else "")
        found = [cell(slot.found, slot) for slot in row.slots] or [" (nothing)"]
        lines.append(line(row.label, found, lead if row.first else "", after))
        if any(slot.expected not in ("", slot.found) for slot in row.slots):
            lines.append(line("expected", [cell("" if s.expected == s.found else s.expected) for s in row.slots]))
    if layout.hidden_rows:
        lines.append(line("", [f" and {wording.counted(layout.hidden_rows, 'more row')}"]))
    used = [mark for mark in ("wrong", "lost", "doubled") if any(slot.mark == mark for slot in slots)]
    if used:
        lines.append(paint(line("", ["  ".join(" ".join(_BRACKETS[mark]) + f" {mark}" for mark in used)]), _DIM))
    return lines


def _section(title: str, items: Sequence[str], paint: Paint) -> list[str]:
    return [paint(title, _BOLD), *(f"  {visible(item)}" for item in items)] if items else []


def _packed(items: Sequence[str]) -> list[str]:
    """Names run on, comma after comma; a sentence gets a line of its own."""
    lines: list[str] = []
    for name in (item for item in items if " " not in item):
        if lines and len(lines[-1]) + len(name) < _WIDTH:
            lines[-1] += f" {name},"
        else:
            lines.append(f"{name},")
    return [*lines[:-1], *(line[:-1] for line in lines[-1:]), *(item for item in items if " " in item)]
