"""The part that sets `@dv.distributed` beside the tests that it replaces."""

import importlib.util
import shutil
import statistics
import sys
from pathlib import Path

from bench.contenders import GRID, check, ranges
from bench.page import judged, seconds, table
from bench.processes import FOUND, PASSED, UNDECIDED, Skipped

FAULTS = "python-cases/distributed/faults"
PROVED = ("empty_padding_in_norm", "zero_pads_by_remainder")
TORCHRUN_OWNERS = 4
CAP = 90
OUTCOMES = {FOUND: "refuted", UNDECIDED: "undecided", None: "stopped"}
HEADER = ("case", "dpverify", "against", "ratio", "target")


def peer(name, file, function, k, owners):
    return [sys.executable, "-m", f"bench.peers.{name}", str(file), function, str(k), str(owners)]


def importing(file):
    return [sys.executable, str(file)]


def copied(setup, folder):
    """A folder of the cases, in the stage. All of them need torch."""
    if not (setup.cases / folder).is_dir():
        raise Skipped(f"it needs {folder}/ in {setup.cases}")
    if not importlib.util.find_spec("torch"):
        raise Skipped("it needs torch")
    return shutil.copytree(setup.cases / folder, setup.stage.folder / Path(folder).name, dirs_exist_ok=True)


def distributed(setup):
    """proofs and refutations of code with collectives, beside tests on threads, on gloo and under torchrun"""
    folder = copied(setup, FAULTS)
    files = {file.stem: file for file in sorted(folder.glob("*.py"))}
    if absent := [name for name in PROVED if name not in files]:
        raise Skipped(f"it needs {absent[0]}.py in {setup.cases / FAULTS}")
    size, repeats = ((4, 2), 1) if setup.quick else (GRID, 3)
    proved = [files[name] for name in PROVED]
    try_peers(setup.stage, files["zero_pads_by_remainder"])
    sections = {
        "Proving for k 1..{} and owners 1..{}".format(*size): [
            row for file in proved for row in on_the_grid(setup.stage, file, size, repeats)
        ],
        "Proving at k = {} with {} owners, in CPU time".format(*size): [
            row for file in proved for row in at_one_size(setup.stage, file, size, repeats)
        ],
        "Refuting": refuting(setup.stage, list(files.values())[:: 8 if setup.quick else 1]),
    }
    return "\n\n".join(f"### {title}\n\n{table(HEADER, rows)}" for title, rows in sections.items())


def try_peers(stage, file):
    """Each must catch a fault that first shows with three owners. It must pass the right code when it is timed."""
    for name in ("threaded", "forked", "torchrun"):
        stage.run(peer(name, file, "faulty", 1, 3), CAP).expect(FOUND)
    stage.run(check(file, *ranges(1, 2)), CAP)  # so that its files are in memory too


def on_the_grid(stage, file, size, repeats):
    k, owners = size[0], min(size[1], TORCHRUN_OWNERS)
    commands = {
        "grid": check(file, "--only", "mended", *ranges(*size)),
        "open": check(file, "--only", "mended"),
        "threaded": peer("threaded", file, "mended", *size),
    }
    grid, unbounded, threaded = stage.race(commands, repeats, CAP, once_over=CAP / 3).values()
    launched = stage.run(peer("torchrun", file, "mended", k, owners), CAP).expect(PASSED)
    faster, dearer = threaded.expect(PASSED).seconds / grid.seconds, unbounded.seconds / grid.seconds
    return [
        (
            f"`{file.stem}`",
            shown(seconds(grid), grid),
            f"threaded tests, {seconds(threaded)}",
            f"{faster:.2f} times faster",
            judged("at least 2", faster >= 2 and grid.status == PASSED),
        ),
        (
            "",
            shown(seconds(grid), grid),
            f"torchrun at k = {k} with {owners} owners, {seconds(launched)}",
            f"{launched.seconds / grid.seconds:.2f} times faster",
            "",
        ),
        (
            "with no ranges",
            shown(seconds(unbounded), unbounded),
            f"the grid, {seconds(grid)}",
            f"{dearer:.2f} times the cost",
            judged("at most 1.1", dearer <= 1.1 and unbounded.status == grid.status == PASSED),
        ),
    ]


def at_one_size(stage, file, size, repeats):
    k, owners = size
    commands = {
        "proof": check(file, "--only", "mended", "--k", f"{k}..{k}", "--owners", f"{owners}..{owners}"),
        "larger": check(file, "--only", "mended", "--k", f"{10 * k}..{10 * k}", "--owners", f"{owners}..{owners}"),
        "plain": peer("forked", file, "mended", k, owners),
        "import": importing(file),
    }
    proof, larger, plain, imported = stage.race(commands, repeats, CAP, once_over=CAP / 3).values()
    dearer = proof.cpu / plain.expect(PASSED).cpu
    # Importing torch costs the same at any size, and would hide the growth. The floor keeps noise out of the divisor.
    before, after = (max(run.cpu - imported.expect(PASSED).cpu, imported.cpu / 10) for run in (proof, larger))
    return [
        (
            f"`{file.stem}`",
            shown(f"{proof.cpu:.2f} s", proof),
            f"a plain run, {plain.cpu:.2f} s",
            f"{dearer:.2f} times the cost",
            judged("at most 3", dearer <= 3 and proof.status == PASSED),
        ),
        (
            f"at k = {10 * k}, less the import",
            shown(f"{after:.2f} s", larger),
            f"at k = {k}, {before:.2f} s",
            f"{after / before:.2f} times the cost",
            judged("at most 10", after / before <= 10 and larger.status == proof.status == PASSED),
        ),
    ]


def refuting(stage, files):
    """Each `faulty` on the whole grid, once, straight after an import of its file."""
    imports, checks = {}, {}
    for file in files:
        imports[file.stem] = stage.run(importing(file), CAP).expect(PASSED)
        checks[file.stem] = stage.run(check(file, "--only", "faulty", *ranges(*GRID)), CAP)
    ratios = {name: checks[name].seconds / imports[name].seconds for name in checks}
    escaped = [name for name, run in checks.items() if run.status != FOUND]
    middle, worst = statistics.median(ratios.values()), max(ratios, key=ratios.get)
    check_time, import_time = (statistics.median(run.seconds for run in runs.values()) for runs in (checks, imports))
    refuted = f"{len(files) - len(escaped)} of {len(files)}" + "".join(f"; not `{name}`" for name in escaped)
    return [
        ("faults refuted", refuted, "", "", judged("all", not escaped)),
        (
            "the median",
            f"{check_time:.3f} s",
            f"importing the file, {import_time:.3f} s",
            f"{middle:.2f} times the cost",
            judged("at most 2", middle <= 2),
        ),
        (
            f"the worst, `{worst}`",
            seconds(checks[worst]),
            f"importing the file, {seconds(imports[worst])}",
            f"{ratios[worst]:.2f} times the cost",
            "",
        ),
    ]


def shown(time, run):
    """A time that bought no proof says so."""
    return time if run.status == PASSED else f"{time}, {OUTCOMES[run.status]}"
