"""A partition function, interpreted once for all ranks, and the sizes at which that interpretation is exact."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from itertools import islice, product

from dpverify.base.errors import Unmodelled
from dpverify.base.ranges import Range
from dpverify.ir.evaluate import evaluate
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import FALSE, TRUE, ZERO, Term, all_of, any_of, below, eq, implies, lift, truth, var, within
from dpverify.python.core.declarations import Function, by_name
from dpverify.python.interpreter.calls import new_run
from dpverify.python.interpreter.containers import is_true
from dpverify.python.interpreter.guesses import turning_points
from dpverify.python.interpreter.iteration import copied, is_a
from dpverify.python.interpreter.objects import MISSING, attribute, from_python, inherited
from dpverify.python.interpreter.run import Hazard, Run
from dpverify.python.interpreter.sequences import mapped, sites, tabulate
from dpverify.python.interpreter.tensors import Tensor
from dpverify.python.interpreter.values import (
    Array,
    External,
    Loop,
    NumpyScalar,
    Ref,
    Seq,
    Tuple,
    Unknown,
    Value,
    describe,
    is_int,
    kind_of,
    pack,
    put,
)
from dpverify.python.kinds.partition.declaration import Partition
from dpverify.python.models.table import MODELS
from dpverify.solver.decide import HARD, impossible

RANK = var("rank")
Ranges = tuple[tuple[str, Range], ...]  # owners, k, then the extras: the order in which they are minimised

# The ends that are tried, in turn, for a range whose larger sizes are not modelled exactly.
_ENDS = (2**63 - 1, 2**62, 2**53 - 1, 2**52 - 1, 2**51, 2**50, 2**48, 2**40, 2**31, 2**26, 2**24, 2**20, 2**16)


class Sizes:
    """The sizes that were asked for, and those of them that `requires` admits."""

    def __init__(self, declaration: Partition, ranges: Ranges) -> None:
        self.declaration, self.ranges = declaration, dict(ranges)
        self.terms = {name: lift(r.low) if r.count == 1 and name != "k" else var(f"size.{name}") for name, r in ranges}
        self.limits: list[Hazard] = []
        self.assumptions: set[str] = set()
        self.admitted = self.inside(self.ranges)
        if declaration.requires:
            self.admitted &= self.total(declaration.requires, "requires", is_true)

    def inside(self, ranges: Mapping[str, Range]) -> Term:
        return all_of(within(self.terms[name], sizes) for name, sizes in ranges.items())

    def interpret(self, run: Run, code: Callable[[], Value], default: Value) -> tuple[Value, list[Hazard]]:
        """The code's value, and where it raises."""
        value = run.evaluate(code, default)
        hazards = list(dict.fromkeys(run.findings.hazards))
        self.limits += [Hazard(run.path.given & h.condition, h.place, h.limit) for h in hazards if h.limit]
        self.assumptions |= run.findings.assumptions
        return value, [hazard for hazard in hazards if not hazard.limit]

    def total(self, function: Function, role: str, convert: Callable[[Run, Value], Value]) -> Value:
        """The value of a function of the sizes, which may not raise."""
        run = new_run(self.admitted, role, MODELS)
        arguments = by_name(function, self.terms)
        value, failures = self.interpret(
            run, lambda: convert(run, run.call(from_python(run, function), **arguments)), None
        )
        for failure in failures:
            if not impossible(self.admitted & failure.condition, HARD, f"`{role}` does not raise"):
                raise Unmodelled(f"{role} may raise", *failure.place)
        if value is None:
            raise Unmodelled(f"{role} is asked about no size")
        return value

    def exact_ranges(self) -> tuple[dict[str, Range], Hazard | None]:
        """As much of the ranges as is modelled exactly, and what stops that being all of them."""

        def obstacle(ranges: Mapping[str, Range]) -> Hazard | None:
            beyond = (h for h in self.limits if not _never(h.condition & self.inside(ranges)))
            return next(beyond, None)

        if (first := obstacle(self.ranges)) is None:
            return self.ranges, None
        for end in _ENDS:
            cut = {name: sizes & Range.between(0, end) for name, sizes in self.ranges.items()}
            if all(cut.values()) and obstacle(cut) is None:
                for name, sizes in self.ranges.items():
                    if sizes != cut[name] and obstacle({**cut, name: sizes}) is None:
                        cut[name] = sizes
                return cut, first
        raise Unmodelled(f"it cannot be shown for these sizes where {first.limit}", *first.place)

    @cached_property
    def samples(self) -> list[dict[str, int]]:
        """Some small admitted sizes, to try guesses on."""
        picks = {"owners": (0, 1, 2, 4), "k": (0, 1, 2, 5, 6, 11, 19, 29)}
        columns = []
        for name, sizes in self.ranges.items():
            first = list(islice(sizes, 30))
            columns.append([first[n] for n in picks.get(name, (0, 1, 2)) if n < len(first)])
        points = [{f"size.{name}": n for name, n in zip(self.ranges, row, strict=True)} for row in product(*columns)]
        points = [point for point in points if evaluate(self.admitted, point)]
        return points[:: 1 + len(points) // 48 * 2]


def _never(formula: Term) -> bool:
    return impossible(formula, HARD.scaled(1 / 6), "the model is exact at these sizes")


class Layout(Sizes):
    """`slots` is what RANK returns. With `by_rank`, each rank is interpreted as a constant in its turn."""

    def __init__(self, declaration: Partition, ranges: Ranges, by_rank: bool) -> None:
        super().__init__(declaration, ranges)
        self.k, self.owners = self.terms["k"], self.terms["owners"]
        self.run = run = new_run(self.admitted & below(RANK, self.owners), "slot", MODELS)
        extras = {name: self.terms[name] for name in declaration.over}
        nothing = pack(Tuple(()), FALSE, FALSE)

        def shard() -> Tuple:
            if declaration.requires and run.holds(FALSE):
                return nothing
            rank = RANK
            if by_rank:
                last = self.ranges["owners"].low - 1
                rank = lift(next((r for r in range(last) if run.decide(eq(RANK, r))), last))
            result = run.call(from_python(run, declaration.function), self.k, self.owners, rank, **extras)
            if is_a(result, Tensor) and not declaration.gather:
                result = run.call(attribute(run, result, "tolist"))
            is_array = isinstance(result, Array)
            if is_array and result.of_bools:
                raise Unmodelled("an array of bools in place of coordinates is not modelled", *run.place)
            return pack(_slots(run, result), truth(is_array), result.of_floats if is_array else FALSE)

        outcome, self.failures = self.interpret(run, shard, nothing)
        self.slots: Seq = outcome.items[0].value.items
        self.is_array: Term = outcome.items[1].value
        self.of_floats: Term = outcome.items[2].value
        self.everything: Seq = (Loop(RANK, self.owners, self.slots),)
        check_elements(run, self.slots)

    def returns(self, rank: Term) -> Term:
        """True, at least, wherever this rank does not exist or does not raise."""
        inputs = {RANK, *self.terms.values()}
        instances = []
        for failure in self.failures:
            some = [failure.condition]
            for index in sorted(failure.condition.free - inputs, key=lambda term: term.data):
                some = [
                    substitute(condition, {index: value})
                    for condition in some
                    for value in (ZERO, *[point - 1 for point in turning_points(condition, index)[1:2]])
                ]
            instances += [condition for condition in some if condition.free <= inputs]
        return implies(below(rank, self.owners), substitute(~any_of(instances), {RANK: rank}))

    @cached_property
    def gathered(self) -> tuple[Seq, list[Hazard]]:
        """What `gather` makes of the shards, and where it raises."""
        run = new_run(self.admitted, "gather", MODELS)

        def shard(rank: Term) -> Value:
            slots = put(self.slots, {RANK: rank})
            if self.is_array is TRUE:
                return Array(slots, put(self.of_floats, {RANK: rank}))
            cell = run.cell(mapped(slots, lambda slot: slot.term if isinstance(slot, NumpyScalar) else slot), "a shard")
            cell.indices = tuple(rank.free)
            return Ref(list, cell, cell.indices)

        def gather() -> Tuple:
            if self.is_array.op != "const":
                raise Unmodelled("gathering a mixture of arrays and lists is not modelled")
            shards = run.new(list, tabulate(run, self.owners, shard))
            return _slots(run, run.call(from_python(run, self.declaration.gather), shards, self.k))

        result, failures = self.interpret(run, gather, Tuple(()))
        check_elements(run, result.items)
        return result.items, failures

    @cached_property
    def wanted(self) -> Seq:
        """What `must_cover` gives."""
        assert self.declaration.must_cover is not None
        items: Seq = self.total(self.declaration.must_cover, "must_cover", _slots).items
        if not all(is_int(site.value) for site in sites(items)):
            raise Unmodelled("must_cover gives what may not be an int")
        return items


def _slots(run: Run, result: Value) -> Tuple:
    """What a result holds. A caller may take that by a loop, by list() or by tolist(), and these must agree."""
    if (kind := kind_of(result)) and kind is not Tensor:
        thing = result.obj if isinstance(result, External) else None
        own = result.cell.attributes if isinstance(result, Ref) else getattr(thing, "__dict__", ())
        if "tolist" in own or any(inherited(kind, name) is not MISSING for name in ("tolist", "__getattr__")):
            raise Unmodelled(f"a {describe(result)} that may have a tolist() of its own is not modelled", *run.place)
    return Tuple(copied(run, result))


def check_elements(run: Run, items: Seq) -> None:
    for site in sites(items):
        if site.value is not None and not is_int(site.value) and not run.holds(~site.guard, thorough=True):
            other = f"a {describe(site.value)} in place of a coordinate is not modelled"
            raise Unmodelled(site.value.why if isinstance(site.value, Unknown) else other, *run.place)


@lru_cache(maxsize=256)
def _layout(declaration: Partition, ranges: Ranges, by_rank: bool) -> Layout | Unmodelled:
    try:
        return Layout(declaration, ranges, by_rank)
    except Unmodelled as error:
        return error


def layout_of(declaration: Partition, ranges: Ranges, by_rank: bool) -> Layout:
    if isinstance(found := _layout(declaration, ranges, by_rank), Unmodelled):
        raise found
    return found
