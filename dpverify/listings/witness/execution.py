"""One routine, run at one size on memory with telling contents, and its claims checked on what it left."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, Literal

import numpy as np

from dpverify import exec as executor
from dpverify import model
from dpverify.base.errors import Unmodelled
from dpverify.exec import Callbacks, Memory, Words
from dpverify.ir import claims
from dpverify.ir.claims import Holds
from dpverify.ir.evaluate import Values, evaluate
from dpverify.ir.program import Call, Program, statements
from dpverify.ir.terms import Term
from dpverify.ir.unroll import shapes
from dpverify.ir.vector.terms import evaluate_array

MOST_WORDS = 50_000_000

Filling = Literal["distinct", "negative zero", "awkward"]
Runner = Callable[[Program, Values, Memory, Callbacks], None]
FILLINGS: tuple[Filling, ...] = ("distinct", "negative zero")  # the second tells x from +0 + x

_AWKWARD = np.array([0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 5e-324, -2e-308, 1.7e308, 2.0**53, 0.1])


@dataclass(frozen=True)
class Comparison:
    """Every instance of a claim, as parallel arrays."""

    claim: Holds
    call: int | None
    values: Mapping[str, Any]  # with each of the claim's variables as an array
    found: Words
    expected: Words

    @property
    def wrong(self) -> Any:
        return ~executor.same_words(self.found, self.expected)

    def of(self, term: Term) -> Any:
        return np.broadcast_to(evaluate_array(term, self.values), self.found.shape)

    def instance(self, number: int) -> dict[str, Any]:
        return {**self.values, **{v.data: int(self.values[v.data][number]) for v in self.claim.each}}


class Execution:
    """Making one runs the program, and raises ProgramFault if it faults. Callbacks overwrite their whole frame."""

    def __init__(
        self,
        program: Program,
        sizes: Mapping[str, int],
        filling: Filling = "distinct",
        seed: int = 0,
        run: Runner = executor.run,
    ) -> None:
        self.program, self.filling = program, filling
        self.values = model.environment(sizes)
        self._random = np.random.default_rng(seed)
        self._words = 0
        self.before = {name: self._fill(shape) for name, shape in shapes(program, self.values).items()}
        if "one" in self.before:
            self.before["one"][:] = model.ONE_BITS
        self.after: Memory = {name: words.copy() for name, words in self.before.items()}
        frames = {s.name: s.frame for s in statements(program.body) if isinstance(s, Call)}
        self.inputs: dict[str, list[Words]] = {name: [] for name in (*frames, *model.CALLBACKS)}
        self.outputs: dict[str, list[Words]] = {name: [] for name in self.inputs}
        run(program, self.values, self.after, {name: partial(self._callback, name) for name in frames})
        self.values |= {claims.OLD + name: partial(_lookup, words) for name, words in self.before.items()}
        self.values |= {claims.OUT + name: partial(_lookup, np.array(left)) for name, left in self.outputs.items()}
        self.values |= {"bits": _bits, "add": partial(_arithmetic, np.add), "divide": partial(_arithmetic, np.divide)}

    def compare(self, claim: Holds) -> Iterator[Comparison]:
        if claim.when is None:
            yield self._compare(claim, None, self.after[claim.region])
        else:
            for call, frame in enumerate(self.inputs[claim.when]):
                yield self._compare(claim, call, frame[None, :])

    def _compare(self, claim: Holds, call: int | None, memory: Words) -> Comparison:
        values = {**self.values, claims.CALL.data: call}
        names = [variable.data for variable in claim.each]
        shape = [max(evaluate(count, values), 0) for count in claim.each.values()]
        grid = dict(zip(names, np.indices(shape, sparse=True), strict=True))
        applies = np.broadcast_to(evaluate_array(claim.where, values | grid), shape or [1])
        values |= dict(zip(names, np.nonzero(applies), strict=False))
        count = int(np.count_nonzero(applies))
        found = _lookup(memory, evaluate_array(claim.copy, values), evaluate_array(claim.word, values))
        expected = self._word(claim.value, values) if count else found
        return Comparison(claim, call, values, np.broadcast_to(found, count), np.broadcast_to(expected, count))

    def _word(self, value: Term, values: Mapping[str, Any]) -> Any:
        if value.op != "app" or value.data != "running sum":
            return evaluate_array(value, values)
        index, length, item = value.args[0].args
        total = _bits(0)
        for j in range(evaluate(length, values)):
            total = _arithmetic(np.add, total, evaluate_array(item, {**values, index.data: j}))
        return total

    def _callback(self, name: str, frame: Words) -> None:
        self.inputs[name].append(frame.copy())
        frame[:] = self._fill(frame.shape)
        self.outputs[name].append(frame.copy())

    def _fill(self, shape: tuple[int, ...]) -> Words:
        self._words += prod(shape) + 100
        if self._words > MOST_WORDS:
            raise Unmodelled(f"a run at this size needs more than the limit of {MOST_WORDS:,} words")
        if self.filling == "negative zero":
            return np.full(shape, -0.0).view(np.uint64)
        if self.filling == "awkward":
            return self._random.choice(_AWKWARD, shape).view(np.uint64)
        return self._random.standard_normal(shape).view(np.uint64)


def _lookup(words: Words, copy: Any, word: Any) -> Any:
    """Any index will do: the side of a choice that is not taken is evaluated too."""
    if not words.size:
        return np.uint64(executor.POISON)
    return words[np.clip(copy, 0, words.shape[0] - 1), np.clip(word, 0, words.shape[1] - 1)]


def _bits(integer: Any) -> Any:
    return np.uint64(integer % 2**64) if isinstance(integer, int) else np.asarray(integer).astype(np.uint64)


def _arithmetic(operation: np.ufunc, a: Any, b: Any) -> Any:
    with np.errstate(all="ignore"):
        return operation(a.view(np.float64), b.view(np.float64)).view(np.uint64)
