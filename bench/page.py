"""Markdown for the figures, and their place in docs/benchmarks.md."""

import re

from bench.processes import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
MISSED = "**MISSED**"


def table(header, rows):
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def seconds(run):
    return f"over {run.seconds:g} s" if run.status is None else f"{run.seconds:.3f} s"


def judged(target, met):
    return f"{target}: {'met' if met else MISSED}"


def splice(page, part, text):
    """The page, with `text` between this part's markers."""
    opening, closing = f"<!-- {part} -->", f"<!-- end of {part} -->"
    page, count = re.subn(f"{opening}.*?{closing}", lambda _: f"{opening}\n{text}\n{closing}", page, flags=re.DOTALL)
    if count != 1:
        raise ValueError(f"expected {opening} and then {closing} once in the page, found them {count} times")
    return page
