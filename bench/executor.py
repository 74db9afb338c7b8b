"""The executor beside hand-written NumPy, as ratios taken in one run.

    python bench/executor.py [LISTINGS...] [--k N] [--owners N] [--repeats N]

At the default size it needs about 10 GB. It prints a Markdown table, and exits with 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import time
from functools import partial
from typing import NamedTuple

import numpy as np

from dpverify import exec as executor
from dpverify import model
from dpverify.listings.language.source import load
from dpverify.listings.training.collectives import OneProcess
from dpverify.listings.training.footprint import in_units, region_bytes
from dpverify.listings.training.optimizers import OPTIMIZERS
from dpverify.listings.training.regression import Regression
from dpverify.listings.training.step import Partitioned
from dpverify.listings.training.workload import deal, uneven_counts

SIZES = {"role": 0, "q": 2, "shared": 1, "s": 5, "samples": 3}  # those of `dpverify run`


class Row(NamedTuple):
    what: str
    ours: str
    baseline: str
    ratio: float
    target: float


class Idle:
    """A workload that costs nothing, which leaves the routines and the collectives."""

    rate = 0.0

    def gradient(self, parameters, sample, out):
        pass

    def update(self, state, means, rate, coordinates):
        pass


def transpose(leaf, out):
    owners, k = len(out), len(leaf) - 1
    whole, left = divmod(k, owners)
    out[:, :whole] = leaf[: whole * owners].reshape(whole, owners).T
    if left:
        out[:left, whole], out[left:, whole] = leaf[whole * owners : k], 0
    out[:, -1] = leaf[k]


def step_by_hand(owners, workload):
    """The same step, regions and callbacks, as slices. It checks nothing: not bounds, not the ownership words."""
    k, n, q, shared, s, g, p = (owners[0].sizes[name] for name in ("k", "owners", "q", "shared", "s", "g", "p"))

    def assemble():
        for owner in owners:
            offer, mine = owner.words("assemble.leaf"), slice(owner.role, k, n)
            if p:
                offer[:] = 0
                offer[mine] = owner.words("owned")[: len(owner.owned)]
            else:
                offer[:k], offer[k:] = owner.words("parameters"), 0
            offer[k:][mine] = 1
            owners[0].words("assemble.result")[mine] = offer[mine]
        for owner in owners[1:]:
            owner.words("assemble.result")[:] = owners[0].words("assemble.result")

    def add_up(total, leaves):
        total[:] = leaves[0]
        for leaf in leaves[1:]:
            total += leaf

    if p:
        assemble()
    for owner in owners:
        leaf, frame = owner.floats("leaf"), owner.floats("contribution")
        leaf[:] = 0
        for sample in owner.floats("samples").reshape(-1, s):
            frame[:k], frame[k : k + s] = owner.floats("assemble.result" if p else "parameters"), sample
            owner.callbacks(workload)["contribution"](owner.words("contribution"))
            leaf[:k] += frame[k + s :]
            leaf[k] += 1
        if g:
            transpose(owner.words("leaf"), owner.memory["gradient[].leaf"])
    for owner in owners:
        if g:
            leaves = [other.floats("gradient[].leaf", owner.role) for other in owners]
            add_up(owner.floats("gradient[].result", owner.role), leaves)
        elif owner.role == 0:
            add_up(owner.floats("sum.result"), [other.floats("leaf") for other in owners])
        else:
            owner.words("sum.result")[:] = owners[0].words("sum.result")
    for owner in owners:
        frame, mine, count = owner.floats("update"), slice(owner.role, k, n), len(owner.owned)
        rows, common = frame[: (1 + q) * k].reshape(1 + q, k), frame[(1 + q) * k :][:shared]
        means, kept = frame[-1 - k : -1], owner.floats("owned").reshape(q + p, owner.per)[:, :count]
        total = owner.floats("gradient[].result", owner.role) if g else owner.floats("sum.result")
        np.divide(total[:count] if g else total[:k], total[-1], out=means[mine] if g else means)
        if not p:
            rows[0] = owner.floats("parameters")
        rows[1 - p :, mine], common[:], frame[-1] = kept, owner.floats("shared"), workload.rate
        owner.callbacks(workload)["update"](owner.words("update"))
        kept[:], owner.floats("shared")[:] = rows[1 - p :, mine], common
        if p:
            owner.words("assemble.result")[:] = 0
        else:
            owner.floats("parameters")[:] = rows[0]
    if not p:
        assemble()
        for owner in owners:
            owner.words("parameters")[:] = owner.words("assemble.result")


def fastest(repeats, *works):
    """The least CPU time of each. They take turns, so that a busy spell falls on all."""

    def seconds(work):
        start = time.process_time()
        work()
        return time.process_time() - start

    return [min(times) for times in zip(*[list(map(seconds, works)) for _ in range(repeats)], strict=True)]


def timed(what, ours, baseline, target):
    return Row(what, f"{ours * 1e3:,.1f} ms", f"{baseline * 1e3:,.1f} ms", ours / baseline, target)


def time_project(source, k, owners, repeats):
    values = model.environment({**SIZES, "k": k, "owners": owners, "g": 1, "p": 0})
    program = source.program_at("dpoProject", values)
    memory = executor.allocate(program, values)
    memory["leaf"][0] = np.arange(k + 1)
    by_hand = memory["gradient[].leaf"].copy()
    works = partial(executor.run, program, values, memory, {}), partial(transpose, memory["leaf"][0], by_hand)
    times = fastest(repeats, *works)
    assert np.array_equal(memory["gradient[].leaf"], by_hand)
    return times


def start(source, sizes):
    random, workload = np.random.default_rng(0), Regression(sizes["k"], OPTIMIZERS["adam"])
    state = workload.start(sizes["q"], sizes["shared"], random)
    counts = uneven_counts(sizes["owners"], sizes["role"], sizes["samples"])
    partitioned = Partitioned(source.program_at, sizes, state, OneProcess(sizes["owners"]))
    partitioned.take(deal(workload.data(sum(counts), sizes["s"], random), counts))
    return partitioned, workload


def time_step(source, sizes, repeats):
    """Ours and by hand with the real model, then both with idle callbacks."""
    ours, workload = start(source, {**sizes, "k": 1003})
    by_hand, _ = start(source, {**sizes, "k": 1003})
    ours.step(workload)
    step_by_hand(by_hand.owners, workload)
    for a, b in zip(ours.owners, by_hand.owners, strict=True):
        assert all(np.array_equal(a.memory[name], b.memory[name]) for name in a.memory)

    partitioned, workload = start(source, sizes)
    steps = partitioned.step, partial(step_by_hand, partitioned.owners)
    return fastest(repeats, *[partial(step, work) for work in (workload, Idle()) for step in steps])


def peak_bytes(targets, sizes):
    """Of a whole `dpverify run`, with its replicated step and its checks."""
    options = f"--k {sizes['k']} --owners {sizes['owners']} --steps 1 --set g={sizes['g']} --set p={sizes['p']}"
    command = [sys.executable, "-m", "dpverify", "run", *targets, *options.split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(targets, k, owners, repeats):
    source = load(targets)
    modes = {f"g={g} p={p}": {**SIZES, "k": k, "owners": owners, "g": g, "p": p} for g, p in model.MODES}
    for mode, sizes in modes.items():  # first, because a child's peak starts from its parent's
        peak = peak_bytes(targets, sizes)
        regions = sum(region_bytes({**sizes, "samples": count}) for count in uneven_counts(owners, 0, sizes["samples"]))
        yield Row(f"peak memory, {mode} / the regions", in_units(peak), in_units(regions), peak / regions, 1.3)
    yield timed("dpoProject / a transpose by hand", *time_project(source, k, owners, 5 * repeats), 1.2)
    for mode, sizes in modes.items():
        ours, by_hand, *idle = time_step(source, sizes, repeats)
        yield timed(f"step, {mode} / by hand", ours, by_hand, 2)
        yield timed(f"step with idle callbacks, {mode} / by hand", *idle, 2)
        tenth = time_step(source, {**sizes, "k": k // 10}, repeats)[0]
        yield timed(f"step, {mode} / ten steps at a tenth of k", ours, 10 * tenth, 1.5)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="LISTINGS", help="default: the built-in model")
    parser.add_argument("--k", type=int, default=10**7)
    parser.add_argument("--owners", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args(argv)
    print(f"k = {args.k:,} and {args.owners} owners; the least CPU time of {args.repeats} runs or more.\n")
    print("| measured / baseline | measured | baseline | ratio | target |\n| --- | ---: | ---: | ---: | --- |")
    missed = False
    for row in measure(args.targets, args.k, args.owners, args.repeats):
        missed |= row.ratio > row.target
        verdict = f"at most {row.target:g}: {'MISSED' if row.ratio > row.target else 'met'}"
        print(f"| {row.what} | {row.ours} | {row.baseline} | {row.ratio:.2f} | {verdict} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
