"""Draws time against the size of the range."""

from math import prod

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from bench.contenders import CROSSHAIR, HYPOTHESIS, LOOP, OURS, Z3

STYLES = {  # colours that the colour-blind can tell apart
    OURS: {"color": "#0072B2", "marker": "o", "linewidth": 2.6, "zorder": 3},
    Z3: {"color": "#D55E00", "marker": "s"},
    LOOP: {"color": "#009E73", "marker": "D"},
    HYPOTHESIS: {"color": "#CC79A7", "marker": "v", "linestyle": "--"},
    CROSSHAIR: {"color": "#E69F00", "marker": "P"},
}
NOTES = {OURS: " (proves all sizes)", HYPOTHESIS: " (tries 100 sizes)"}


def draw(series, wins, cap, path):
    """`series[name][k, owners]` is a run; `wins` are the ranges on which the plain loop beats dpverify."""
    figure = Figure(figsize=(8, 5.2), layout="constrained")
    axes = figure.subplots()
    for name, runs in series.items():
        sizes, times = list(map(prod, runs)), [run.seconds for run in runs.values()]
        finished = [run.status is not None for run in runs.values()]
        axes.loglog(sizes, times, label=name + NOTES.get(name, ""), markevery=finished, markersize=5, **STYLES[name])
        if not finished[-1]:
            axes.plot(sizes[-1], cap, "^", color=STYLES[name]["color"], markerfacecolor="white", markersize=9)
    if wins:
        loop, ours = ([series[name][size].seconds for size in wins] for name in (LOOP, OURS))
        shade = {"color": STYLES[LOOP]["color"], "alpha": 0.15, "linewidth": 0}
        axes.fill_between(list(map(prod, wins)), loop, ours, label="the plain loop wins", **shade)
    axes.axhline(cap, color="0.5", linewidth=0.8, linestyle=":", zorder=1)
    axes.text(0.99, cap * 1.15, f"△ stopped at {cap:g} s", transform=axes.get_yaxis_transform(), ha="right")
    axes.set(xlabel="sizes in the range (k × owners)", ylabel="seconds, whole process", ylim=(None, 2 * cap))
    axes.set_title("Checking dpoProject and dpoMeans", loc="left")
    axes.yaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    figure.savefig(path, dpi=130)
