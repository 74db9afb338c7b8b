"""What the two proofs at symbolic sizes share: getting records, covering a range, and proving under guards."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product

import torch

from dpverify.base.errors import Unmodelled
from dpverify.ir import terms
from dpverify.ir.evaluate import evaluate
from dpverify.ir.strides import count, plain
from dpverify.ir.terms import Term, all_of, any_of, below, within
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.parallel.algebra.expressions import Expr, Index, known
from dpverify.parallel.algebra.prove import Claim, Elements, OpenObligation, is_evident, prove
from dpverify.parallel.algebra.scopes import Scope
from dpverify.parallel.capture.ranks.memory import dtype_name
from dpverify.parallel.capture.ranks.outcome import Diagnostic, RankResult
from dpverify.parallel.capture.symbolic.recorder import Setting, SymbolicRecorder
from dpverify.parallel.declaration import EQUALS_REFERENCE, NO_ERROR
from dpverify.parallel.elements.attempt import Attempt
from dpverify.parallel.elements.fixed import NOT_SHOWN
from dpverify.parallel.elements.replay.process import Replay
from dpverify.parallel.elements.replays import arrays, paired, sides, sources
from dpverify.parallel.ops.meanings.arrays import Array
from dpverify.parallel.runs import samples
from dpverify.parallel.runs.concrete import Inputs
from dpverify.parallel.runs.pairing import Comparison, Misfit
from dpverify.solver.decide import HARD, decide
from dpverify.solver.shrink import least

RANK = terms.var("rank")

_MOST_RECORDS = 64  # of one process
_FEW_VALUES = 16  # a size that is pinned may have so many, each with a record of its own
_LISTED = 16  # so many elements along the fixed dimensions of a result are proved one by one
_MOST_RANKS = 2**20
_INSTEAD_OF_RANKS = "use one tensor with a row for each rank, not a list or a loop over ranks"
_INSTEAD_OF_SIZES = "use slices, views and operations on whole tensors, not a list or a loop of that length"
_BEYOND_PRACTICE = {"k": 2**40, "owners": 2**12}  # a size that went through a double must be exact up to these


def guard_of(ending: RankResult) -> Term:
    return all_of(ending.record.guards)


class Symbolic:
    def __init__(self, attempt: Attempt, sizes: Mapping[str, Index], limits: Mapping[str, Point]) -> None:
        """`sizes` has a variable for each that is symbolic. A property with a limit is wanted only below that point."""
        self.attempt, self.box, self.sizes, self._limits = attempt, attempt.box, sizes, limits
        self.variables = {name: size for name, size in sizes.items() if isinstance(size, Term)}
        made = attempt.declaration
        self.space = self._within(self.box)
        if made.mesh:
            self.space &= terms.eq(sizes["owners"], math.prod(terms.lift(sizes[axis]) for axis in made.mesh))
        if varying := [name for name in made.build_sizes if name in self.variables]:
            raise Unmodelled(f"a module that is built from {varying[0]} is modelled for one value of it at a time")
        self._declared = attempt.trials.inputs({name: self.box[name].low for name in made.build_sizes})
        self.inputs = sources(self._declared, sizes)
        self._records: dict[tuple[str, Index], list[tuple[Sequence[bool], RankResult]]] = {}

    def _within(self, box: Box) -> Term:
        return all_of(within(terms.lift(self.sizes[name]), sizes) for name, sizes in box.items())

    def wanted(self, *properties: str) -> Term:
        """The sizes at which some of these is still in question; without any, some that is open."""

        def before(prop: str) -> Term:
            fault = self.attempt.outcome.faults.get(prop)
            points = filter(None, (self._limits.get(prop), fault.trial.sizes if fault else None))
            return all_of(any_of(map(self._within, boxes.before(self.box, point))) for point in points)

        still = self.attempt.open
        return self.space & any_of(before(prop) for prop in properties or still if prop in still)

    def least(self, formula: Term, says: str) -> dict[str, int] | None:
        """The least sizes that meet the formula, and a rank if it has one. None if there are none."""
        self.attempt.seconds_left()
        if decide(formula, HARD, says).status == "unsat":
            return None
        order = [(size, self.box[name].low) for name, size in self.variables.items()]
        found = least(formula, [*order, *([(RANK, 0)] if RANK in formula.free else [])])
        if found.status != "sat" or not found.certain:
            raise Unmodelled("the solver could not tell which sizes take a branch")
        point = {name: found.model.get(name, sizes.low) for name, sizes in self.box.items()}
        return {**point, "rank": found.model.get("rank", 0)}

    def record(self, part: str, rank: Index, point: Point, decisions: Sequence[bool] = ()) -> RankResult:
        """One whose guards the point meets. `rank` is a number, or else RANK and the point has its value."""
        known_records = self._records.setdefault((part, rank), [])
        decisions = tuple(decisions[: max((n + 1 for n, taken in enumerate(decisions) if taken), default=0)])
        for taken, ending in known_records:
            if taken == decisions and evaluate(guard_of(ending), point):
                return ending
        if len(known_records) >= _MOST_RECORDS or point["owners"] > _MOST_RANKS:
            raise Unmodelled(f"it needs more than {_MOST_RECORDS} records, as sizes or data take it down many paths")
        ending = self._new_record(part, rank, point, decisions)
        known_records.append((decisions, ending))
        return ending

    def _new_record(self, part: str, rank: Index, point: Point, decisions: Sequence[bool]) -> RankResult:
        attempt, made = self.attempt, self.attempt.declaration
        sizes = {**self.sizes, "rank": rank}
        if part == "reference" and made.reference is None:
            sizes = made.on_one_rank(sizes)
        wanted = self._declared if part != "requires" or made.requires_inputs else {}
        shapes = {name: (self.inputs[name].shape, getattr(torch, each.dtype)) for name, each in wanted.items()}
        setting = Setting(sizes, point, shapes, decisions, made.per_node.names if made.per_node else ())
        own = attempt.setup.own_modules
        hints = {name: point[name] for name in self.box}
        while True:
            observer = partial(
                SymbolicRecorder, own=own, converters=frozenset(attempt.setup.converters), setting=setting
            )
            settings = attempt.trials.settings(hints, attempt.seconds_left())
            ending = attempt.trials.single(
                part, hints, {}, rank if isinstance(rank, int) else point["rank"], observer, settings
            )
            if not attempt.setup.learn([ending]):
                break
        if ending.record is None or not ending.record.obstacle:
            attempt.take_note([ending])
        self._check_pins(ending, point)
        return ending

    def _check_pins(self, ending: RankResult, point: Point) -> None:
        record, reach = ending.record, self.space & below(RANK, self.sizes["owners"])
        for size, pin in record.pins.items():
            spread = (size > record.hint(size) + _FEW_VALUES) | (size < record.hint(size) - _FEW_VALUES)
            by_rank = any(variable.data in ("rank", "owners") for variable in size.free)
            if by_rank or decide(reach & spread).status != "unsat":
                names = sorted({"owners" if v is RANK else v.data for v in size.free}, key=lambda name: name != "k")
                advice = _INSTEAD_OF_RANKS if by_rank else _INSTEAD_OF_SIZES
                cause = f"{pin.text} pins {' and '.join(names)} to one value (to avoid that, {advice})"
                raise Unmodelled(cause, *pin.place)
        if record.limits:
            usual = all_of(size <= _BEYOND_PRACTICE.get(name, 2**12) for name, size in self.variables.items())
            exact = reach & usual & guard_of(ending) & ~all_of(record.limits)
            if beyond := self.least(exact, "No size in use is too large for the double that it goes through."):
                self.attempt.outcome.suspected = True
                start = self.attempt.declaration.at(beyond)
                raise Unmodelled(f"from {start}, a size is too large for the double that it goes through")
            self.attempt.outcome.through_doubles = True

    def sizes_of(self, point: Point) -> Point:
        return {name: point[name] for name in self.box}

    def _is_cheap(self, point: Point) -> bool:
        near = all(point[name] < sizes.low + 4 for name, sizes in self.box.items())
        return near and self.attempt.trials.elements(point) <= 100_000

    def sample(self, point: Point) -> Inputs | None:
        sizes = self.sizes_of(point)
        return samples.make(self.attempt.trials.inputs(sizes), sizes) if self.attempt.trials.fits(sizes) else None

    def stop_at(self, obstacle: Unmodelled, point: Point) -> None:
        """What cannot be recorded may well be a fault, so it gets a real run."""
        sizes = self.sizes_of(point)
        self.attempt.doubt(obstacle)
        if self.attempt.trials.admitted([sizes]) and (inputs := self.sample(point)) is not None:
            self.attempt.run(sizes, inputs)

    def confirm_refusal(self, ending: RankResult, point: Point) -> None:
        """Nothing is claimed where the reference raises, so it must be seen to do so without symbolic sizes too."""
        assert ending.error
        inputs, trials = self.sample(point), self.attempt.trials
        real = None if inputs is None else trials.single("reference", self.sizes_of(point), inputs, point["rank"]).error
        if real is None or real.place != ending.error.place:
            raise Unmodelled(f"with symbolic sizes the reference {ending.error.text}", *ending.error.place)

    def suspect(self, prop: str, where: Term, reason: Diagnostic | str, data: Elements | None = None) -> bool:
        """The property may fail at these sizes. False if it is not shown to, and is not ruled out either."""
        point = self.least(where & self.wanted(prop), f"No sizes are left at which {prop} could fail in this way.")
        try:
            if point is None or self.attempt.look(self.sizes_of(point), prop, data):
                return True
            # A case such as k >= cap begins where nothing is lost yet. Nearer sizes are gone through later anyway.
            far = [size > point[name] for name, size in self.variables.items() if point[name] > self.box[name].low + 4]
            if far and (beyond := self.least(where & self.wanted(prop) & all_of(far), "No larger sizes are left.")):
                self.attempt.look(self.sizes_of(beyond), prop)
        except Unmodelled as error:
            self.attempt.doubt(error, prop)
        self.attempt.doubt(reason, prop)
        return False

    def failure(self, prop: str, where: Term, reason: Diagnostic | str) -> None:
        """A record shows the property to fail. The later ones are not judged there, once a real run has failed too."""
        properties = self.attempt.declaration.properties
        later = properties[properties.index(prop) + 1 :]
        point = self.least(where & self.wanted(prop, *later), "No sizes are left at which it fails in this way.")
        real = point and self.attempt.look(self.sizes_of(point), prop)
        if point and not (real and (isinstance(reason, str) or real.fault.place == reason.place)):
            self.attempt.doubt(reason, prop, *later)

    def doubts(self, claim: Claim, region: Term, indices: Sequence[Term]) -> Iterator[tuple[Term, OpenObligation]]:
        """The cases of the region in which the claim is not proved."""

        def work(case: Scope) -> OpenObligation | None:
            self.attempt.seconds_left()
            case.fix_sizes()
            # Each term of a sum that is written out has its own owner, which is slow to find among any number of ranks.
            any_owners = "owners" in self.variables and self.variables["owners"] not in case.fixed
            if case.fixed and any_owners and is_evident(claim, case.unfixed()):
                return None
            return prove(claim, case)

        scope = Scope(region, [*indices, *([RANK] if RANK in region.free else [])])
        return ((case.known, doubt) for case, doubt in scope.cases(work) if doubt)

    def prove_ranks(
        self, replays: Sequence[Replay], references: Sequence[Replay], region: Term, given: Sequence[Expr], agree: Term
    ) -> None:
        """`given` holds of the data on this path, and `agree` of the sizes at which the collectives match."""
        attempt = self.attempt
        if not attempt.outcome.claimed and not attempt.outcome.compared:
            point = self.least(region & self.space, "No sizes meet the guards of these records together.")
            attempt.outcome.compared = point is not None and not self._is_cheap(point)
        finite = [[cell for a in arrays(each.result) if _is_small(a) for cell in a.cells()] for each in references]
        for rank, replay in enumerate(replays):
            attempt.outcome.dtypes.update(map(dtype_name, replay.run.dtypes))
            self._prove_in_range(replay, region, given, finite[rank % len(references)])
        if EQUALS_REFERENCE not in attempt.open:
            return
        region, comparisons = region & agree, paired(replays, references)
        if isinstance(comparisons, Misfit):
            self.suspect(EQUALS_REFERENCE, region, "its shapes may differ")
            return
        lengths = (pair for each in comparisons for pair in zip(each.shape, each.expected.shape, strict=True))
        alike = all_of(terms.eq(m, n) for m, n in lengths)
        if not self.suspect(EQUALS_REFERENCE, region & ~alike, "its shapes may differ"):
            return
        for comparison in comparisons:
            in_range = [condition for rank in comparison.ranks for condition, _ in replays[rank].requirements]
            if not self._prove_equal(comparison, region, [*given, *in_range], finite[comparison.reference]):
                return

    def _prove_in_range(self, replay: Replay, region: Term, given: Sequence[Expr], finite: Sequence[Expr]) -> None:
        for condition, place in replay.requirements:
            claim = Claim("An operation's indices are in range.", [*given, ~condition], finite)
            for where, doubt in self.doubts(claim, region & self.wanted(NO_ERROR), ()):
                if not self.suspect(NO_ERROR, where, Diagnostic("an index may be out of range", place), doubt.data):
                    break

    def _prove_equal(self, comparison: Comparison, region: Term, given: Sequence[Expr], finite: Sequence[Expr]) -> bool:
        indices, inside, elements = _elements(*sides(comparison))
        claim = Claim(_EQUAL, given, [*finite, *(b for _, b in elements)], elements)
        return all(
            self.suspect(EQUALS_REFERENCE, where, Diagnostic(NOT_SHOWN, self._returns()), doubt.data)
            for where, doubt in self.doubts(claim, region & inside & self.wanted(EQUALS_REFERENCE), indices)
        )

    def _returns(self) -> tuple[str, int]:
        checker = self.attempt.trials.checker
        return checker.file, checker.returns[-1]


_EQUAL = "In one case of the sizes, an element of a rank's result equals the reference's."


def _is_small(array: Array) -> bool:
    return all(isinstance(size, int) for size in array.shape) and math.prod(map(int, array.shape)) <= _LISTED  # type: ignore[arg-type]


def _elements(ours: Array, theirs: Array) -> tuple[list[Term], Term, list[tuple[Expr, Expr]]]:
    """Pairs that stand for all elements, the variables of their indices, and the range of those."""
    shape = [b if known(b) is not None else a for a, b in zip(ours.shape, theirs.shape, strict=True)]
    few = plain(count([size for size in shape if isinstance(size, int)])) <= _LISTED
    variables = {at: terms.var(f"element.{at}") for at, size in enumerate(shape) if not (few and isinstance(size, int))}
    choices: list[Sequence[Index]] = [
        [variables[at]] if at in variables else range(known(size) or 0) for at, size in enumerate(shape)
    ]
    inside = all_of(below(variable, shape[at]) for at, variable in variables.items())
    return list(variables.values()), inside, [(ours[index], theirs[index]) for index in product(*choices)]
