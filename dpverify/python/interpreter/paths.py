"""The state of a symbolic run: which way it went, what it knows, and what it has written.

Code is run once for each way through it, its writes undone in between, and the outcomes are merged. An
exception does not split the path: its condition is recorded as a failure and the run goes on as if it had not
happened. So values are right wherever nothing has failed yet, and the first real failure is always recorded.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, ZERO, IntLike, Term, all_of, any_of, eq, implies, ite, lift, var
from dpverify.python.interpreter.merging import merge
from dpverify.python.interpreter.prove import impossible
from dpverify.python.interpreter.values import Cell, Choice, Ref, Seq, Stream, Unknown, Value, put

_MOST_STEPS = 400_000
_NAMES = {Stream: "an iterator", object: "a running total"}


class Jump(Exception):
    """Leaves a block: by "return", "break", "continue" or "found", by an exception, or as "failed".

    An exception's kind is its class. "failed" is one that nothing catches, and that has been recorded.
    """

    def __init__(self, kind: str | type[BaseException], value: Value = None) -> None:
        self.kind, self.value = kind, value


@dataclass(frozen=True)
class Branch:
    condition: Term
    facts: Term
    jump: str | type[BaseException] | None
    value: Value
    writes: dict[Cell, Value]


@dataclass(frozen=True)
class Hazard:
    """Where a run raises or, if `limit` is given, leaves the sizes at which its model is exact."""

    condition: Term  # over the inputs and the indices of the loops around it
    place: tuple[str | None, int | None]
    limit: str | None = None


@dataclass
class _Script:
    """The choices that this run must repeat, those it has made, and the runs still to do."""

    given: list[tuple[Term, bool]]
    pending: list[list[tuple[Term, bool]]]
    made: list[tuple[Term, bool]] = field(default_factory=list)


class Paths(ABC):
    def __init__(self, given: Term, label: str, *, reals: bool = False) -> None:
        self.given = given
        self.label = label  # keeps this run's variables apart from those of others
        self.reals = reals  # floats are real numbers, and ways are not pruned: a mean has too many
        self.path: list[Term] = []
        self.facts: list[Term] = []
        self.hazards: list[Hazard] = []
        self.assumptions: set[str] = set()
        self.place: tuple[str | None, int | None] = (None, None)
        self.indices: tuple[Term, ...] = ()
        self.catching = False  # inside a try, where an exception is one more way to go
        self.tentative = False  # in code that Python might not run, or run later, so it must not fail
        self.may_stop = False  # called by an iterator, which takes StopIteration for its own end
        self.numpy = False  # some float may be NumPy's, whose division by zero does not raise
        self.reads: set[Cell] = set()
        self.pinned: frozenset[Cell] = frozenset()
        self.sealed: list[Cell] = []  # frozen during the run
        self.clock = 0
        self.trail: list[tuple[Cell, Value]] = []
        self._names = 0
        self._steps = 0
        self._script = _Script([], [])

    @abstractmethod
    def call(self, function: Value, /, *args: Value, **keywords: Value) -> Value:
        """What the call returns on this path: never a Choice, nor Unknown."""

    @contextmanager
    def setting(self, **values: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        try:
            yield
        finally:
            vars(self).update(before)

    def assuming(self, condition: Term, *indices: Term) -> Any:
        """A context in which the condition holds. Whatever splits the path in it must be inside `explore`."""
        return self.setting(path=[*self.path, condition], facts=list(self.facts), indices=self.indices + indices)

    def step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise Unmodelled(f"code that takes more than {_MOST_STEPS} steps to interpret is not modelled")

    def fresh(self) -> Term:
        self._names += 1
        return var(f"{self.label}!{self._names}")

    def holds(self, claim: Term, *, thorough: bool = False) -> bool:
        """True only if the claim follows from what is known here."""
        if claim is TRUE or claim in self.path:
            return True
        return impossible(all_of((self.given, *self.path, *self.facts, ~claim)), thorough=thorough)

    def settled(self, condition: Term) -> Term:
        """TRUE or FALSE if the condition is known here, else the condition."""
        if condition.op == "const":
            return condition
        return TRUE if self.holds(condition) else FALSE if self.holds(~condition) else condition

    def pick(self, condition: Term, yes: IntLike, no: IntLike) -> Term:
        return ite(self.settled(condition), yes, no)

    def clamp(self, term: Term, low: IntLike, high: Term) -> Term:
        """The nearest value from low to high, given that low <= high."""
        return self.pick(term >= low, self.pick(term <= high, term, high), lift(low))

    def decide(self, condition: Term) -> bool:
        """Goes one way, and leaves the other for a later run."""
        if condition in self.path or ~condition in self.path:
            return condition in self.path
        if not self.reals:
            condition = self.settled(condition)
        if condition.op == "const":
            return condition is TRUE
        script, way = self._script, True
        if len(script.made) < len(script.given):
            expected, way = script.given[len(script.made)]
            if expected is not condition:
                raise Unmodelled("code that does not run the same way twice is not modelled")
        else:
            script.pending.append([*script.made, (condition, False)])
        script.made.append((condition, way))
        self.path.append(condition if way else ~condition)
        return way

    def force(self, value: Value) -> Value:
        while isinstance(value, Choice):
            value = value.yes if self.decide(value.condition) else value.no
        if isinstance(value, Unknown):
            raise Unmodelled(value.why)
        return value

    def require(self, condition: Term, error: type[BaseException]) -> None:
        """Python raises `error` here unless the condition holds."""
        if condition is TRUE:
            return
        if self.catching:
            if not self.decide(condition):
                raise Jump(error)
        elif self.tentative:
            self.insist(condition, f"a lazy iterator that may raise {error.__name__}")
        elif self.reals or condition is FALSE or not self.holds(condition):
            self.hazards.append(Hazard(all_of(self.path) & ~condition, self.place))
            self.facts.append(condition)
        if condition is FALSE:
            raise Jump("failed")

    def fail(self, error: type[BaseException]) -> NoReturn:
        self.require(FALSE, error)
        raise AssertionError("require(FALSE) does not return")

    def insist(self, condition: Term, otherwise: str) -> None:
        """The model is right only where the condition holds."""
        if not self.holds(condition, thorough=True):
            raise Unmodelled(f"{otherwise} is not modelled")

    def limit(self, term: Term, bound: int, why: str) -> None:
        """The model is exact only while |term| < bound."""
        beyond = (term >= bound) | (term <= -bound)
        if beyond is not FALSE:
            self.hazards.append(Hazard(all_of((*self.path, *self.facts, beyond)), self.place, why))

    def cell(self, value: Value, name: str) -> Cell:
        self.clock += 1
        return Cell(value, self.clock, name, self.indices)

    def new(self, kind: type, content: Value) -> Ref:
        return Ref(kind, self.cell(content, _NAMES.get(kind, f"a {kind.__name__}")), self.indices)

    def iterator(self, produce: Callable[[], Seq], *, endless: bool = False) -> Ref:
        return self.new(Stream, Stream(self.indices, produce, endless))

    def read(self, ref: Ref) -> Value:
        self.reads.add(ref.cell)
        return put(ref.cell.value, dict(zip(ref.cell.indices, ref.at, strict=True)))

    def write(self, ref: Ref, value: Value) -> None:
        this = all_of(eq(index, at) for index, at in zip(ref.cell.indices, ref.at, strict=True))
        self.store(ref.cell, merge(this, value, ref.cell.value))

    def extend(self, ref: Ref, items: Seq) -> None:
        """Appends to a list without reading it, so that what it held stays in front, untouched."""
        this = all_of(eq(index, at) for index, at in zip(ref.cell.indices, ref.at, strict=True))
        held = ref.cell.value
        self.store(ref.cell, merge(this, _extended(held, items), held))

    def store(self, cell: Cell, value: Value) -> None:
        if cell.frozen:
            raise type(cell.frozen)(cell.frozen.cause)
        if isinstance(value, Ref) and value == cell.value:  # as `items += more` does
            return
        if cell in self.pinned:
            raise Unmodelled(f"changing {cell.name} while a loop reads from it is not modelled")
        self._put(cell, value)

    def _put(self, cell: Cell, value: Value) -> None:
        self.trail.append((cell, cell.value))
        cell.value = value

    def explore(self, code: Callable[[], Value]) -> list[Branch]:
        """Each way through the code, with its writes undone."""
        branches, names, most = [], self._names, self._names
        mark, clock, depth, known = len(self.trail), self.clock, len(self.path), len(self.facts)
        outer, sealed = self._script, len(self.sealed)
        seals: dict[Cell, Unmodelled | None] = {}
        pending: list[list[tuple[Term, bool]]] = [[]]
        while pending:
            self.step()
            self._script = _Script(pending.pop(), pending)
            self._names = names  # the same names give the same queries, whose answers are remembered
            try:
                jump, value = self._outcome(code)
                facts = FALSE if jump == "failed" else all_of(self.facts[known:])
                writes = {cell: cell.value for cell, _ in self.trail[mark:] if cell.born <= clock}
                branches.append(Branch(all_of(self.path[depth:]), facts, jump, value, writes))
            finally:
                for cell, old in reversed(self.trail[mark:]):
                    if cell.born <= clock:
                        cell.value = old
                del self.trail[mark:], self.path[depth:], self.facts[known:]
                seals |= self.unseal(sealed)
                self._script = outer
                self._names = most = max(most, self._names)
        for cell, complaint in seals.items():
            self.seal(cell, complaint)
        return branches

    def seal(self, cell: Cell, complaint: Unmodelled | None) -> None:
        """From here on this path, a write to the cell or to one of its attributes raises the complaint."""
        for part in (cell, *cell.attributes.values()):
            if not part.frozen:
                part.frozen = complaint
                self.sealed.append(part)

    def unseal(self, keep: int) -> dict[Cell, Unmodelled | None]:
        """Lifts all but the first `keep` seals, and gives them."""
        lifted = {cell: cell.frozen for cell in self.sealed[keep:]}
        for cell in lifted:
            cell.frozen = None
        del self.sealed[keep:]
        return lifted

    def _outcome(self, code: Callable[[], Value]) -> tuple[str | type[BaseException] | None, Value]:
        try:
            return None, code()
        except Jump as jump:
            return jump.kind, jump.value
        except Unmodelled:
            if self._script.made and self.holds(FALSE):
                return "failed", None
            raise

    def joined(self, code: Callable[[], Value]) -> Value:
        """Runs the code every way, and goes on once for each kind of exit, with the outcomes merged."""
        branches = self.explore(code)
        self.facts += [implies(branch.condition, branch.facts) for branch in branches if branch.facts is not TRUE]
        exits: dict[Any, list[Branch]] = {}
        for branch in branches:
            if branch.jump != "failed":
                exits.setdefault(branch.jump, []).append(branch)
        if not exits:
            raise Jump("failed")
        *others, last = exits.values()
        outcome = merged(next((g for g in others if self.decide(any_of(b.condition for b in g))), last))
        for cell, value in outcome.writes.items():
            self._put(cell, value)
        if outcome.jump:
            raise Jump(outcome.jump, outcome.value)
        return outcome.value

    def evaluate(self, code: Callable[[], Value], default: Value = ZERO) -> Value:
        """The outermost run. `default` is its value if it always fails."""
        try:
            return self.joined(code)
        except Jump:
            return default
        except RecursionError:
            raise Unmodelled("recursion this deep is not modelled", *self.place) from None


def merged(branches: Sequence[Branch]) -> Branch:
    """One branch that does what each of these does, given that one of them is taken."""
    *others, total = branches
    for branch in reversed(others):
        when = branch.condition
        writes = {
            cell: merge(when, branch.writes.get(cell, cell.value), total.writes.get(cell, cell.value))
            for cell in branch.writes | total.writes
        }
        facts = ite(when, branch.facts, total.facts)
        total = Branch(when | total.condition, facts, total.jump, merge(when, branch.value, total.value), writes)
    return total


def _extended(held: Value, items: Seq) -> Value:
    if isinstance(held, Choice):
        return Choice(held.condition, _extended(held.yes, items), _extended(held.no, items))
    return Unknown(held.why) if isinstance(held, Unknown) else held + items  # the same Unknown would mean unchanged
