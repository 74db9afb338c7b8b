"""The part that times each kind of parallelism at real sizes, in the cases that are not in the project."""

import re
import time

from bench.contenders import check
from bench.distributed import copied
from bench.models import MOST_GB
from bench.page import judged, table
from bench.processes import FOUND, PASSED, UNDECIDED

MODELS = "python-cases/models"
MOST_SECONDS = 120
OUTCOMES = {PASSED: "proved", FOUND: "refuted", UNDECIDED: "undecided"}


def kinds(setup):
    """the time and memory of each kind of parallelism at real sizes, right and with a fault"""
    folder = copied(setup, MODELS)
    cases = [(file, name) for file in sorted(folder.glob("*.py")) for name in declared(file)]
    rows = [measured(setup.stage, *case) for case in cases[:: 8 if setup.quick else 1]]
    return table(("case", "verdict", "time", "peak memory", "target"), rows)


def declared(file):
    return re.findall(r"^def (mended\w*|faulty\w*)\(", file.read_text(encoding="utf-8"), re.MULTILINE)


def measured(stage, file, name):
    """One run gives both figures, so the time takes in the sampling of memory."""
    started = time.perf_counter()
    status, peak = stage.peak_memory(check(f"{file}::{name}"), proportional=True)
    taken, wanted = time.perf_counter() - started, FOUND if name.startswith("faulty") else PASSED
    met = status == wanted and taken <= MOST_SECONDS and peak <= MOST_GB * 1e9
    target = judged(f"{OUTCOMES[wanted]} within {MOST_SECONDS} s and {MOST_GB} GB", met)
    return f"{file.stem}, {name}", OUTCOMES.get(status, "not run"), f"{taken:.0f} s", f"{peak / 1e9:.2f} GB", target
