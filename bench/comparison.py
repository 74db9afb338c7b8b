"""The parts that set dpverify beside its peers."""

import re

from bench.contenders import CROSSHAIR, GRID, HYPOTHESIS, LOOP, OURS, PEERS, Z3
from bench.page import PAGE, seconds, table
from bench.processes import FOUND, PASSED, UNDECIDED

SHOWN = {
    OURS: "proved for all sizes and all data",
    Z3: "proved at each size, for all real data",
    LOOP: "passed at each size, on one set of data",
    HYPOTHESIS: "passed at 100 sizes or fewer",
    CROSSHAIR: "confirmed at each size, on one set of data",
}
OTHERWISE = {FOUND: "a false alarm", UNDECIDED: "undecided", None: "stopped with no verdict"}
RANGES = ((4, 2), (16, 4), (32, 8), GRID, (128, 16), (256, 32), (512, 64), (4096, 64), (2**16, 256), (2**20, 1024))
PLOT = PAGE.parent / "images" / "bench-scaling.png"


def peers(setup):
    """dpverify and its peers on the same work"""
    runs = setup.stage.race(setup.contenders.commands(*GRID), setup.repeats, setup.cap)
    rows = [
        (
            name,
            seconds(run),
            f"{run.cpu:.2f} s",
            f"{'over ' * (run.status is None)}{run.seconds / runs[OURS].seconds:.2f}",
            SHOWN[name] if run.status == PASSED else OTHERWISE[run.status],
        )
        for name, run in runs.items()
    ]
    return table(("way", "time", "CPU time", "time / dpverify's", "result"), rows)


def rare(setup):
    """who finds a fault at one size in 1,024"""
    commands, seeds = setup.contenders.commands(*GRID, "rare"), 20 if setup.quick else 200
    runs = setup.stage.race(commands, min(setup.repeats, 3), setup.cap)
    results = {name: "found" if run.status == FOUND else "not found" for name, run in runs.items()}
    for name, run in runs.items():
        if run.status == FOUND and not (re.search(r"\b61\b", run.output) and re.search(r"\b13\b", run.output)):
            raise RuntimeError(f"{name} found another fault than the planted one:\n{run.output}")
    lucky = int(setup.stage.run([*commands[HYPOTHESIS], str(seeds)]).expect(PASSED).output)
    results[HYPOTHESIS] = f"found with {lucky} of {seeds} seeds"
    return table(("way", "time", "the fault"), [(name, seconds(run), results[name]) for name, run in runs.items()])


def scaling(setup):
    """time against the size of the range, with a plot"""
    from bench.plot import draw

    sizes, cap = RANGES[::3] if setup.quick else RANGES, setup.cap / 2
    series = {name: {} for name in setup.contenders.commands(*GRID)}
    for size in sizes:
        commands = setup.contenders.commands(*size)
        left = {name: commands[name] for name, runs in series.items() if all(r.status == PASSED for r in runs.values())}
        for name, run in setup.stage.race(left, min(setup.repeats, 3), cap, once_over=2).items():
            series[name][size] = run if run.status is None else run.expect(PASSED)
    wins = [size for size, run in series[LOOP].items() if run.seconds < series[OURS].get(size, run).seconds]
    if setup.write:
        draw(series, wins, cap, PLOT)

    names = [name for name in (OURS, *PEERS) if name in series]
    rows = [
        (f"{k:,} by {owners:,}", *(seconds(series[n][k, owners]) if (k, owners) in series[n] else "" for n in names))
        for k, owners in sizes
    ]
    winning = "up to {:,} by {:,}".format(*wins[-1]) if wins else "on none of these ranges"
    return (
        f"![Time against the number of sizes, on log axes](images/{PLOT.name})\n\n"
        f"{table(('k by owners, up to', *names), rows)}\n\nThe plain loop is faster than dpverify {winning}."
    )
