"""`run`: training steps on real numbers, held against the replicated step."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from dpverify import model
from dpverify.base.errors import InputError
from dpverify.cli import UNDECIDED, terminal
from dpverify.cli.arguments import add_targets, number, routine_source, settings
from dpverify.listings.training import ranks
from dpverify.listings.training.collectives import OneProcess, ProcessGroup
from dpverify.listings.training.footprint import KEPT, available_bytes, in_units, region_bytes
from dpverify.listings.training.job import Job, ModeResult, spell_sizes
from dpverify.listings.training.optimizers import OPTIMIZERS
from dpverify.report.escape import visible

_SETTABLE = ("g", "p", "q", "shared", "s", "samples", "role")
_OWNERS_SHOWN = 16

# One model has one q, shared and s, and some faults show only at others. A small run has time to probe those too.
_VARIATIONS = ({"q": 0, "shared": 0, "s": 0}, {"q": 1, "shared": 3, "s": 1}, {"q": 4, "shared": 0, "s": 2})
_MOST_PROBED = {"k": 10_000, "owners": 16}


def configure(parser: ArgumentParser) -> None:
    parser.description = (
        "Train a small model with the partitioned step, in each (g, p) mode, beside a replicated step in NumPy.\n"
        "Exit 0 if they agree and every routine keeps its contract, else 1 with the first word that differs."
    )
    parser.epilog = (
        "examples:\n"
        "  dpverify run --k 1000003 --owners 7\n"
        "  dpverify run listings --k 5 --owners 3 --optimizer momentum --set g=1 --set samples=40\n"
        "  dpverify run --backend torch --owners 3\n"
        "  torchrun --nproc-per-node 3 -m dpverify run --backend torch"
    )
    add_targets(parser)
    add = parser.add_argument
    add("--k", default="1000", metavar="N", help="coordinates (default: 1000)")
    add("--owners", metavar="N", help="owners (default: 4, or the number of ranks under torchrun)")
    add("--steps", default="3", metavar="N", help="steps in each mode (default: 3)")
    add("--optimizer", choices=OPTIMIZERS, help="default: adam, or a simpler one if q or shared is set too low for it")
    add("--seed", default="0", metavar="N", help="of the data and the first parameters (default: 0)")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help=f"fix one of {', '.join(_SETTABLE)}")
    add("--backend", choices=("numpy", "torch"), default="numpy", help="torch runs one process per owner, on gloo")
    add("--timeout", default="300", metavar="SECONDS", help="that a torch rank waits for another (default: 300)")


def run(args: Namespace) -> int:
    on_torch = args.backend == "torch"
    job = _job(args, ranks.launched() if on_torch else None)
    owners, timeout = job.sizes["owners"], number(args.timeout, "--timeout", least=1)
    source = routine_source(args)
    needed = job.needed_bytes(owners) + owners * ranks.PROCESS_BYTES if on_torch else job.needed_bytes(1)
    too_large = f"this run needs about {in_units(needed)} of memory"
    if needed > (available := available_bytes()):
        raise InputError(f"{too_large}, but {in_units(available)} is available; lower --k, --owners or a --set size")

    def work(group: ProcessGroup) -> tuple[list[ModeResult], float]:
        with terminal.progress("training") as progress:
            shown = progress if 0 in group.roles else lambda done, total: None
            return list(job.train(source.program_at, group, shown)), group.tolerance

    def show(result: tuple[list[ModeResult], float]) -> None:
        lines = [f"Ran {source.description}", *_heading(job, on_torch), "", *_results(*result)]
        terminal.write("".join(visible(line) + "\n" for line in lines))

    try:
        if on_torch:
            result = ranks.on_ranks(owners, work, show, timeout)
        else:
            show(result := work(OneProcess(owners)))
    except MemoryError:
        raise InputError(f"{too_large}, and could not get it; lower --k, --owners or a --set size") from None
    except ranks.RankLost as lost:
        terminal.say(f"the run was ended, with no result: {lost}")
        return UNDECIDED
    return int(any(outcome.difference for outcome in result[0]))


def _job(args: Namespace, launched: int | None) -> Job:
    given = settings(args.set, _SETTABLE)
    owners = (launched or 4) if args.owners is None else number(args.owners, "--owners", least=1)
    if launched not in (None, owners):
        raise InputError(f"--owners is {owners}, but {launched} ranks were started; each owner is one rank")
    modes = [(g, p) for g, p in model.MODES if (given.get("g", g), given.get("p", p)) == (g, p)]
    if not modes:
        raise InputError("--set: g and p must each be 0 or 1")
    fitting = [
        name
        for name, needs in OPTIMIZERS.items()
        if given.get("q", needs.q) >= needs.q and given.get("shared", needs.shared) >= needs.shared
    ]
    name = args.optimizer or fitting[-1]
    needs = OPTIMIZERS[name]
    if name not in fitting:
        raise InputError(f"--optimizer {name} needs q of at least {needs.q} and shared of at least {needs.shared}")
    sizes = {"k": number(args.k, "--k"), "owners": owners, "q": needs.q, "shared": needs.shared}
    sizes |= {"s": 5, "samples": 3, "role": 0} | given
    if sizes["role"] >= owners:
        raise InputError(f"--set role is {sizes['role']}, but must be below --owners, which is {owners}")
    if owners == 1 and not sizes["samples"]:
        raise InputError("with one owner and no samples the total mass is 0, and every mean is NaN; set samples=1")
    fixed = {*given, *(("q", "shared") if args.optimizer else ())}
    variations = [{size: value for size, value in v.items() if size not in fixed} for v in _VARIATIONS]
    probed = args.backend == "numpy" and any(variations) and all(sizes[n] <= most for n, most in _MOST_PROBED.items())
    steps, seed = number(args.steps, "--steps", least=1), number(args.seed, "--seed")
    return Job(sizes, modes, name, steps, seed, variations if probed else ())


def _heading(job: Job, on_torch: bool) -> list[str]:
    sizes = spell_sizes({name: job.sizes[name] for name in ("k", "owners", "q", "shared", "s")})
    counts = job.counts(0)
    shares = " ".join(map(str, counts[:_OWNERS_SHOWN])) + " ..." * (len(counts) > _OWNERS_SHOWN)
    where = "one process per owner on gloo" if on_torch else "all owners in one process"
    return [
        f"{sizes}; {job.steps} step{'s' * (job.steps > 1)} of {job.optimizer}, seed {job.seed}; {where}",
        f"samples by owner in the first step: {shares}",
        *([f"probes after training: {'; '.join(map(spell_sizes, job.variations))}"] if job.variations else []),
    ]


def _results(outcomes: Sequence[ModeResult], tolerance: float) -> list[str]:
    agreement = f"within {tolerance:g} * (1 + |x|) in each step" if tolerance else "bit for bit"
    rows = [("mode", "first loss", "last loss", "state per owner", "memory per owner", "result")]
    problems = []
    for sizes, losses, difference in outcomes:
        mode = spell_sizes({name: sizes[name] for name in "gp"})
        memory = in_units(region_bytes(sizes, KEPT)), in_units(region_bytes(sizes))
        last = "-" if difference else f"{losses[-1]:.6g}"
        rows.append((mode, f"{losses[0]:.6g}", last, *memory, "DIFFERS" if difference else "agrees"))
        if difference:
            place = f"{difference.at.file}:{difference.at.line}: " if difference.at else ""
            problems.append(f"{place}{mode}, {difference.message}")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return [*table, "", *(problems or [f"The partitioned step equals the replicated step {agreement}."])]
