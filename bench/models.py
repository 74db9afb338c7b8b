"""The part that measures whole models: examples/llama.py as it is, and with one of its sizes multiplied by ten."""

import importlib.util
import re

from bench.contenders import check
from bench.distributed import HEADER, importing, shown
from bench.page import judged, table
from bench.processes import PASSED, ROOT, Skipped

EXAMPLE = ROOT / "examples" / "llama.py"
BASE = {"WIDTH": 4096, "LENGTH": 8192, "LAYERS": 4}
MOST = {"WIDTH": 1.2, "LENGTH": 1.2, "LAYERS": 12}  # what ten times each may cost, with a fifth allowed for noise
MOST_GB = 4
CAP = 240


def resized(sizes):
    """The example's source with other values for these constants."""
    source = EXAMPLE.read_text(encoding="utf-8")
    for name, size in sizes.items():
        source, count = re.subn(rf"^{name} = \d+$", f"{name} = {size}", source, flags=re.MULTILINE)
        if count != 1:
            raise ValueError(f"expected one line that sets {name} in {EXAMPLE}, found {count}")
    return source


def models(setup):
    """how the proof of a whole model grows with its width, length and layers, and its memory"""
    if not importlib.util.find_spec("torch"):
        raise Skipped("it needs torch")
    stage, repeats = setup.stage, 1 if setup.quick else 3
    base = {**BASE, "LAYERS": 1} if setup.quick else BASE
    variants = {"example": base if setup.quick else {}, "base": base}
    variants |= {name: {**base, name: 10 * size} for name, size in base.items()}
    files = {name: stage.folder / f"llama_{name.lower()}.py" for name in variants}
    for name, file in files.items():
        file.write_text(resized(variants[name]), encoding="utf-8")
    # This comes first, since it also brings torch's files into memory.
    status, peak = stage.peak_memory(check(files["example"]), proportional=True)
    commands = {"import": importing(files["example"])} | {name: check(file) for name, file in files.items()}
    runs = stage.race(commands, repeats, CAP, once_over=CAP / 3)
    runs["import"].expect(PASSED)
    return table(HEADER, [*whole(runs, status, peak), *(growth(runs, name, size) for name, size in base.items())])


def whole(runs, status, peak):
    proof, imported = runs["example"], runs["import"]
    return [
        (
            "the example",
            shown(f"{proof.seconds:.1f} s", proof),
            f"importing the file, {imported.seconds:.1f} s",
            f"{proof.seconds / imported.seconds:.1f} times the cost",
            judged("proved", proof.status == PASSED),
        ),
        (
            "its peak memory",
            f"{peak / 1e9:.2f} GB",
            "",
            "",
            judged(f"at most {MOST_GB} GB", peak <= MOST_GB * 1e9 and status == PASSED),
        ),
    ]


def growth(runs, name, size):
    base, larger, imported = runs["base"], runs[name], runs["import"]
    # The import costs the same at any size, and would hide the growth. The floor keeps noise out of the divisor.
    before, after = (max(run.cpu - imported.cpu, imported.cpu / 10) for run in (base, larger))
    return (
        f"{name.lower()} {10 * size:,}, CPU time less the import",
        shown(f"{after:.1f} s", larger),
        f"{name.lower()} {size:,}, {before:.1f} s",
        f"{after / before:.2f} times the cost",
        judged(f"at most {MOST[name]}", after / before <= MOST[name] and base.status == larger.status == PASSED),
    )
