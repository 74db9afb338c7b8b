"""The parts that hold dpverify to a target."""

import json
import shutil
import statistics
import subprocess
import sys
import zipfile

from bench.contenders import GRID, TWO_ROUTINES, Z3, check, faulty, ranges
from bench.page import MISSED, judged, seconds, table
from bench.processes import FOUND, PASSED, ROOT, Skipped, every_core_busy, median

RELEASE = "d658d06"  # the commit of the first release


def green_sources(setup):
    return {"built-in model": ()} | ({"listings": (setup.listings,)} if setup.listings else {})


def speed(setup):
    """the speed-ups over one Z3 query a size, and the cost of an open range"""
    source = (setup.listings,) if setup.listings else ()
    ways = {"grid": ranges(*GRID), "two": (*ranges(*GRID), *TWO_ROUTINES), "open": ()}
    per_size = setup.contenders.commands(*GRID)[Z3]
    commands = {way: check(*source, *options) for way, options in ways.items()}
    commands |= {"one solver": per_size, "a solver a size": [*per_size, "fresh"]}
    repeats = 1 if setup.quick else 15  # with five, a quarter-second check varies by a tenth from run to run
    grid, two, unbounded, *solvers = (run.expect(PASSED) for run in setup.stage.race(commands, repeats).values())
    z3, rows = min(solvers, key=lambda run: run.seconds), []
    for what, run, least in (("everything", grid, 6), ("the two routines", two, 20)):
        ratio = z3.seconds / run.seconds
        verdict = judged(f"at least {least}", ratio >= least)
        rows.append((what, seconds(run), f"Z3, {seconds(z3)}", f"{ratio:.1f} times faster", verdict))
    ratio = unbounded.seconds / grid.seconds
    figures = seconds(unbounded), f"the grid, {seconds(grid)}", f"{ratio:.2f} times the cost"
    rows.append(("everything, no ranges", *figures, judged("at most 1.2", ratio <= 1.2)))
    return table(
        (f"check of the {'listings' if source else 'built-in model'}", "time", "against", "ratio", "target"), rows
    )


def release(setup):
    """a check of the listings, against the first release"""
    if not setup.listings:
        raise Skipped(f"it needs listings/ in {setup.cases}")
    folder = setup.stage.folder / "release"
    archive = folder.with_suffix(".zip")
    git = ["git", "-C", ROOT, "archive", "--output", archive, RELEASE, "dpverify"]
    if not shutil.which("git") or subprocess.run(git, capture_output=True).returncode:
        raise Skipped(f"it needs a git checkout that has commit {RELEASE}")
    with zipfile.ZipFile(archive) as files:
        files.extractall(folder)
    shutil.copy(folder / "dpverify" / "__main__.py", folder)  # Python runs a folder with that folder first on its path
    setup.stage.compile()
    commands = {"now": check(setup.listings), "then": [sys.executable, str(folder), "check", str(setup.listings)]}
    now, then = (run.expect(PASSED) for run in setup.stage.race(commands, 1 if setup.quick else 15).values())
    rows = [
        (what, f"{ours:.3f} s", f"{theirs:.3f} s", f"{theirs / ours:.2f} times faster", target)
        for what, ours, theirs, target in (
            ("time", now.seconds, then.seconds, judged("at least 1.3", then.seconds / now.seconds >= 1.3)),
            ("CPU time", now.cpu, then.cpu, ""),
        )
    ]
    return table(("what", "now", "the first release", "ratio", "target"), rows)


def edited(setup, case):
    """A copy of the listings, changed as the case says."""
    folder = setup.stage.folder / "edited"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    texts = {path.name: path.read_bytes().decode() for path in setup.listings.iterdir()} | case.get("extra", {})
    if edit := case.get("edit"):
        text = texts[edit["file"]]
        texts[edit["file"]] = text[: edit["start"]] + edit["new"] + text[edit["end"] :]
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())
    return folder


def edits(setup):
    """refuting each wrong edit of the listings, against a green run"""
    path = setup.cases / "listing-edits.jsonl"
    if not (setup.listings and path.is_file()):
        raise Skipped(f"it needs listings/ and {path.name} in {setup.cases}")
    cases = [case for case in map(json.loads, path.read_text().splitlines()) if case["verdict"] == "refuted"]
    greens, reds = [], {}
    for number, case in enumerate(cases[:: 12 if setup.quick else 1]):
        if number % 6 == 0:
            greens.append(setup.stage.run(check(setup.listings)).expect(PASSED))
        reds[case["name"]] = setup.stage.run(check(edited(setup, case)), setup.cap)
    green, middle = median(greens).seconds, statistics.median(run.seconds for run in reds.values())
    slowest, ratio = max(reds, key=lambda name: reds[name].seconds), middle / green
    escaped = [name for name, run in reds.items() if run.status != FOUND]
    refuted = f"{len(reds) - len(escaped)} of {len(reds)}" + "".join(f"; not `{name}`" for name in escaped)
    quick_enough = reds[slowest].status is not None and reds[slowest].seconds <= 10
    rows = [
        ("wrong edits refuted", refuted, judged("all", not escaped)),
        ("median green run", f"{green:.3f} s", ""),
        ("median refutation", f"{middle:.3f} s, {ratio:.2f} times a green run", judged("at most 2", ratio <= 2)),
        ("slowest refutation", f"{seconds(reds[slowest])}, `{slowest}`", judged("at most 10 s", quick_enough)),
    ]
    return table(("what", "measured", "target"), rows)


def green_and_red(setup):
    """The name, targets and exit status of each source."""
    greens = [(name, targets, PASSED) for name, targets in green_sources(setup).items()]
    return [*greens, ("slots rounded down", faulty("common"), FOUND)]


def memory(setup):
    """the peak memory of a check, with all its workers"""
    rows = []
    for name, targets, expected in green_and_red(setup):
        statuses, peaks = zip(*(setup.stage.peak_memory(check(*targets)) for _ in range(setup.repeats)), strict=True)
        if set(statuses) != {expected}:
            raise RuntimeError(f"exit statuses {statuses} on {name}, where {expected} was expected")
        rows.append((name, f"{max(peaks) / 1e6:.0f} MB", judged("under 300 MB", max(peaks) < 300e6)))
    return table(("source", "peak", "target"), rows)


def without_times(report):
    return json.dumps(json.loads(report, object_hook=lambda fields: fields | {"seconds": None}))


def steadiness(setup):
    """whether reports stay the same while every core is busy"""
    count, rows = 3 if setup.quick else 20, []
    with every_core_busy():
        for name, targets, expected in green_and_red(setup)[-2:]:
            runs = [setup.stage.run(check(*targets, "--format", "json")) for _ in range(count)]
            reports, right = {without_times(run.output) for run in runs}, sum(run.status == expected for run in runs)
            verdict = judged("all right and the same", len(reports) == 1 and right == count)
            rows.append((name, f"{right} of {count}", len(reports), verdict))
    return table(("source", "right verdicts", "different reports", "target"), rows)


def executor(setup):
    """the executor beside hand-written NumPy; needs 10 GB, and runs only when named"""
    smaller = ["--k", "1000000"] if setup.quick else []
    run = setup.stage.run([sys.executable, "-m", "bench.executor", *smaller], cap=3600)
    return run.output.strip().replace("MISSED", MISSED)
