"""Random programs with claims about them, and what exhaustive execution says of each claim.

Run it by itself for a long search: `python tests/prover/random_programs.py COUNT SEED`.
"""

import contextlib
import itertools
import sys
from collections import Counter
from unittest import mock

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from dpverify import smt
from dpverify.base.errors import Unmodelled
from dpverify.base.ranges import Range
from dpverify.ir import claims
from dpverify.ir.build import word
from dpverify.ir.claims import CALL, CallCount, Holds, Property, Safe
from dpverify.ir.evaluate import evaluate
from dpverify.ir.program import Arithmetic, Call, Copy, If, Loop, Position, Program, Region, Store
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import ONE, TRUE, ZERO, eq, ite, lift, var
from dpverify.ir.unroll import ProgramFault
from dpverify.listings.crosscheck import agree
from dpverify.listings.prover import summary
from dpverify.listings.prover.lower import lower
from dpverify.listings.witness.execution import FILLINGS, Execution
from dpverify.model import k, owners, per, role
from dpverify.solver import decide

AT = Position("random", 1, 1)
SCOPE = smt.Scope(Range.between(1, 4), Range.between(1, 3))
REGIONS = {
    "a": Region("a", 4 * k + 2 * owners + 4),
    "b": Region("b", 4 * k + 2 * owners + 4),
    "rows[]": Region("rows[]", 2 * k + 2, owners),
}
FIXED = {"q": 0, "shared": 0, "s": 0, "samples": 0, "g": 0, "p": 0}
# Every size in the scope, in order, and then some beyond it for proofs that claim all sizes.
LAYOUTS = [*itertools.product(SCOPE.owners, SCOPE.k), (2, 7), (5, 3), (4, 9)]
SIZES = [{"owners": n, "k": size, "role": r, **FIXED} for n, size in LAYOUTS for r in range(n)]

counts = st.sampled_from([k, per, owners, k + 1, lift(2), k - 1])


def offsets(loops):
    fixed = [ZERO, ONE, k, role, per]
    if not loops:
        return st.sampled_from(fixed)
    i, j = loops[-1], loops[0]
    moving = [i, i, i, i + 1, k + i, 2 * i, i // owners, i % owners, role + i * owners, i // 2, k + owners - i]
    moving += [ite(k > 2, i, i + 1), j, j + i, j * per + i, j + i * owners, 2 * j + i, i * per + j // owners]
    return st.sampled_from([*moving, *fixed])


def guards(loops):
    i, j = (loops[-1], loops[0]) if loops else (role, k)
    return st.sampled_from([eq(i % owners, role), i < k, role + i * owners < k, eq(i % 2, 0), k > 2, i > 0, eq(i, j)])


@st.composite
def addresses(draw, loops):
    region = draw(st.sampled_from(["a", "a", "b", "b", "rows[]"]))
    copy = draw(st.sampled_from([role, ZERO, *(i % owners for i in loops)])) if region == "rows[]" else 0
    return word(region, draw(offsets(loops)), copy)


@st.composite
def blocks(draw, loops=(), depth=3):
    block = []
    for _ in range(draw(st.integers(1, 3 if depth == 3 else 2))):
        nested = ["loop"] * (4 - 2 * len(loops)) + ["if"] * 2 if depth else []
        kind = draw(st.sampled_from(["store", "copy", "copy", "run", "add", "accumulate", "call", *nested * 2]))
        address = addresses(loops)
        if kind == "loop":
            i = var("ij"[len(loops)])
            count = draw(counts | st.sampled_from(loops)) if loops else draw(counts)
            block.append(Loop(i, count, draw(blocks((*loops, i), depth - 1)), AT))
        elif kind == "if":
            sides = draw(blocks(loops, depth - 1)), draw(st.just(()) | blocks(loops, 0))
            block.append(If(draw(guards(loops)), *sides, AT))
        elif kind == "store":
            block.append(Store(draw(address), draw(st.sampled_from([ZERO, ONE, *loops])), AT))
        elif kind in ("copy", "run"):
            block.append(Copy(draw(address), draw(address), 8 * (draw(counts) if kind == "run" else ONE), AT))
        elif kind == "call":
            block.append(Call("update", "b", AT))
        else:
            to = draw(address)
            op, a = ("add", to) if kind == "accumulate" else (draw(st.sampled_from(["add", "divide"])), draw(address))
            block.append(Arithmetic(op, to, a, draw(address), AT))
    return tuple(block)


def plausible_claims(block, each=None, where=TRUE):
    """What each command would ensure if it were alone: true unless another command, or another round, interferes."""
    each = each or {}
    for s in block:
        if isinstance(s, Loop):
            yield from plausible_claims(s.body, {**each, s.variable: s.count}, where)
        elif isinstance(s, If):
            yield from plausible_claims(s.then, each, where & s.condition)
            yield from plausible_claims(s.otherwise, each, where & ~s.condition)
        elif isinstance(s, Call):
            yield CallCount("update", next(iter(each.values()), ONE))
            yield Holds("b", ONE, claims.old("b", 1), "", when="update")
            yield Holds(
                "b", ZERO, ite(eq(CALL, 0), claims.old("b"), claims.out("update", CALL - 1, 0)), "", when="update"
            )
        elif all(count.free <= {k, owners} for count in each.values()):
            yield from claims_of_command(s, each, where)


def claims_of_command(s, each, where):
    def old(address, step=0):
        return claims.old(address.region, address.offset // 8 + step, address.index)

    def holds(value, each=each, step=0):
        return Holds(s.to.region, s.to.offset // 8 + step, value, "", each, where, s.to.index)

    if isinstance(s, Store):
        yield holds(claims.bits(s.value))
    elif isinstance(s, Copy):
        n = var("n")
        yield holds(old(s.source, n), {**each, n: s.size // 8}, n)
    else:
        yield holds((claims.add if s.op == "add" else claims.divide)(old(s.a), old(s.b)))
        if each and s.a == s.to:
            (j, count), *inner = each.items()
            total = claims.running_sum(count, lambda n: substitute(old(s.b), {j: n}))
            if j not in (where.free | s.to.offset.free | s.to.index.free):
                yield holds(total, dict(inner))


@st.composite
def cases(draw):
    body = draw(blocks())
    if draw(st.integers(0, 7)) == 0:  # a sum as users write one, with random commands in its loop and after it
        i, cell = var("i"), word("a", draw(offsets(())))
        adding = Arithmetic("add", cell, cell, draw(addresses((i,))), AT)
        loop = Loop(i, draw(counts), (adding, *draw(st.just(()) | blocks((i,), 1))), AT)
        body = (Store(cell, ZERO, AT), loop, *body[: draw(st.integers(0, 1))])
    n = var("n")
    kept = Holds(
        region := draw(st.sampled_from("ab")), n, claims.old(region, n), "", {n: 2 * k}, n >= draw(offsets(()))
    )
    return Program(body, REGIONS), draw(st.sampled_from([*list(plausible_claims(body))[::-1], kept, Safe()]))


def fails(program, claim, sizes):
    """True or False; None if the run faults and so leaves no memory to speak of."""
    sums = isinstance(claim, Holds) and claim.value.data == "running sum"
    try:
        trials = [Execution(program, sizes, filling) for filling in FILLINGS[: 1 + sums]]
    except ProgramFault:
        return True if isinstance(claim, Safe) else None
    if isinstance(claim, Safe):
        return False
    if isinstance(claim, CallCount):
        return len(trials[0].inputs["update"]) != evaluate(claim.times, sizes)
    return any(c.wrong.any() for trial in trials for c in trial.compare(claim))


def verdict(program, claim, run):
    try:
        goals = smt.goals_of(Property("random", "claim", "", (claim,)), program)
    except Unmodelled:
        return None
    goals = [goal for goal in goals if goal.fixed == smt.fixing((0, 0))]
    outcome = smt.decide_goals(goals, SCOPE, run, [*smt.LINEAR_STAGES, *smt.stages_in_turn(SCOPE)])
    return None if isinstance(outcome, smt.Undecided) else outcome


def hold_against_execution(program, claim):
    """Asserts that the prover agrees with running every size, and gives its verdict."""
    runs = [fails(program, claim, sizes) for sizes in SIZES]
    failing = [sizes for sizes, failed in zip(SIZES, runs, strict=True) if failed]

    def run(found):
        sizes = {name: found[name] for name in ("owners", "k", "role")} | FIXED
        return sizes if sizes in failing else None

    outcome = verdict(program, claim, run)
    if isinstance(outcome, smt.ProvedInScope):
        covered = [s for s in failing if s["k"] in outcome.scope.k and s["owners"] in outcome.scope.owners]
        assert not covered, f"a false proof: it fails at {covered[0]}"
    elif outcome is not None and outcome.smallest:
        assert [outcome.failure[n] for n in ("owners", "k")] == [failing[0][n] for n in ("owners", "k")]
    sizes = SIZES[8]  # k = 3, owners = 2
    disagreement = agree.paths(program, sizes, "awkward", 0)
    with contextlib.suppress(Unmodelled, ProgramFault):
        reading = agree.Reading(lower(program), REGIONS, thorough=True)
        disagreement = disagreement or reading.against(Execution(program, sizes))
    assert disagreement is None, disagreement
    return type(outcome).__name__.removesuffix("InScope").lower() if outcome else "undecided"


def skip_races(monkeypatch):
    """The planted bug: a round is taken to read memory as it was before the loop."""
    monkeypatch.setattr(summary.Summary, "round_start", lambda self, loop, rounds, j, before: before)


def unless_huge(context, script, *rest, solve=decide._solve):
    """A few programs have queries that spend their budget, over seconds. They would take most of the run."""
    return solve(context, script, *rest) if len(script.text) < 120_000 else decide.Answer("unknown")


def search(count, random_seed, shrink=True):
    tally = Counter()

    @seed(random_seed)
    @settings(
        max_examples=count,
        phases=[Phase.generate, Phase.shrink][: 1 + shrink],
        report_multiple_bugs=False,
        derandomize=False,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(cases())
    def one(case):
        tally[hold_against_execution(*case)] += 1

    with mock.patch.object(decide, "_solve", unless_huge):
        one()
    return tally


if __name__ == "__main__":
    print(dict(search(int(sys.argv[1]), int(sys.argv[2]))))
