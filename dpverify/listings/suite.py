"""The properties of a step's source: which rest on which, and their checking in parallel."""

from __future__ import annotations

import itertools
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

from dpverify import model, smt
from dpverify.base.errors import InputError, Unmodelled
from dpverify.base.results import Counterexample, Method, Result, Verdict, name_of
from dpverify.base.suite import Options
from dpverify.base.workers import Stopped, run_tasks
from dpverify.ir.claims import Property
from dpverify.ir.program import Position
from dpverify.listings import verdicts
from dpverify.listings.language.source import Source
from dpverify.listings.prover.theorem import ASSUMPTIONS, PRECONDITIONS, STEP
from dpverify.properties import CONTRACTS, SAFETY
from dpverify.smt import ProvedInScope, Scope

PROPERTIES = (*CONTRACTS, STEP)

_SURVEY_SECONDS = 2.0
_MOST_SWEPT = 4_096  # k * owners up to which other sizes are tried for the whole step


def rests_on(prop: Property) -> Sequence[Property]:
    """A summary of memory means nothing once an access is out of bounds, so every claim needs its subject's safety."""
    return CONTRACTS if prop is STEP else [SAFETY[prop.subject]]


class StepSuite:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.description, self.warnings = source.description, source.warnings

    def properties(self) -> Sequence[tuple[str, str]]:
        return [(prop.subject, prop.name) for prop in PROPERTIES]

    def check(self, options: Options) -> list[Result]:
        scope = Scope(options.k, options.owners)
        selected = [prop for prop in PROPERTIES if options.selects(prop.subject, prop.name)]
        names = {needed.full_name for prop in selected for needed in (prop, *rests_on(prop))}
        needed = [prop for prop in reversed(PROPERTIES) if prop.full_name in names]  # the longest come first
        tasks = [
            partial(self._derive, scope) if prop is STEP else partial(verdicts.check_property, self.source, prop, scope)
            for prop in needed
        ]
        own = dict(zip((prop.full_name for prop in needed), self._in_workers(needed, tasks, options), strict=True))
        results = {
            prop.full_name: _given_safety(own[prop.full_name], own[SAFETY[prop.subject].full_name], scope)
            for prop in CONTRACTS
            if prop.full_name in own
        }
        if STEP.full_name in own:
            results[STEP.full_name] = self._given_contracts(own[STEP.full_name], list(results.values()), options)
        return _with_causes(self.source, [self._with_call(results[prop.full_name]) for prop in selected])

    def replay(self, result: Result, options: Options) -> Counterexample | None:
        stored = result.counterexample
        assert stored is not None
        sizes = _usable(stored)
        (outcome,) = run_tasks([partial(self._caught, result, [sizes])], jobs=1, timeout=options.timeout)
        if isinstance(outcome, Stopped):
            raise Unmodelled(outcome.reason)
        if isinstance(outcome, Unmodelled):
            raise outcome
        return outcome

    def survey(self, result: Result, sizes: Sequence[tuple[int, int]], options: Options) -> list[bool | None]:
        assert result.counterexample is not None
        others = result.counterexample.values

        def visit(part: Sequence[tuple[int, int]]) -> list[bool | None]:
            deadline = time.monotonic() + _SURVEY_SECONDS
            found: list[bool | None] = []
            for k, owners in part:
                roles = {0, min(others["role"], owners - 1), k % owners, owners - 1}  # those that differ most
                cases = [{**others, "k": k, "owners": owners, "role": role} for role in roles]
                try:
                    found.append(
                        any(self._fails(result, case) for case in cases) if time.monotonic() < deadline else None
                    )
                except Unmodelled:
                    found.append(None)
            return found

        parts = [sizes[job :: options.jobs] for job in range(options.jobs)]
        outcomes = run_tasks([partial(visit, part) for part in parts], jobs=options.jobs, timeout=options.timeout)
        seen = {
            size: fails
            for part, outcome in zip(parts, outcomes, strict=True)
            if not isinstance(outcome, Stopped)
            for size, fails in zip(part, outcome, strict=True)
        }
        return [seen.get(size) for size in sizes]

    def _with_call(self, result: Result) -> Result:
        example = result.counterexample
        if example is None or result.subject not in model.ROUTINES:
            return result
        sizes = (f"--{n} {v}" if n in ("k", "owners") else f"--set {n}={v}" for n, v in example.values.items())
        call = " ".join([shlex.join(["dpverify", "trace", result.subject, *self.source.paths]), *sizes])
        return replace(result, counterexample=replace(example, call=call))

    def _fails(self, result: Result, sizes: Mapping[str, int]) -> Callable[[], Counterexample] | None:
        from dpverify.listings.witness.contracts import breach
        from dpverify.listings.witness.step import step_breach

        prop = next((prop for prop in PROPERTIES if prop.full_name == name_of(result)), None)
        if prop is None:
            raise InputError(f"there is no property {name_of(result)}")
        if prop is not STEP:
            return breach(self.source, prop, sizes)
        assert result.counterexample is not None
        found = step_breach(self.source, sizes, _position(result.counterexample))
        return (lambda: found) if found else None

    def _caught(self, result: Result, cases: Sequence[Mapping[str, int]]) -> Counterexample | Unmodelled | None:
        """The first of the cases that fails."""
        try:
            return next((explain() for sizes in cases if (explain := self._fails(result, sizes))), None)
        except Unmodelled as limit:
            return limit

    def _in_workers(
        self, props: Sequence[Property], tasks: Sequence[Callable[[], Result]], options: Options
    ) -> list[Result]:
        def timed(prop: Property, task: Callable[[], Result]) -> Result:
            start = time.perf_counter()
            result = replace(task(), seconds=time.perf_counter() - start)
            if not options.keep_queries:
                return replace(result, queries=())
            examples = verdicts.examples(self.source, prop, Scope(options.k, options.owners)) if result.queries else ()
            return replace(result, queries=(*result.queries, *examples), sources=(self.source.fingerprint(),))

        def stopped(prop: Property, why: Stopped) -> Result:
            advice = "; try a longer --timeout, or narrower ranges" if why.timed_out else ""
            return replace(
                verdicts.undecided(self.source, prop),
                reason=why.reason + advice,
                seconds=options.timeout * why.timed_out,
            )

        timed_tasks = [partial(timed, prop, task) for prop, task in zip(props, tasks, strict=True)]
        outcomes = run_tasks(timed_tasks, jobs=options.jobs, timeout=options.timeout, progress=options.progress)
        return [stopped(p, o) if isinstance(o, Stopped) else o for p, o in zip(props, outcomes, strict=True)]

    def _derive(self, scope: Scope) -> Result:
        """The theorem, supposing every contract."""
        result = replace(verdicts.undecided(self.source, STEP), assumptions=ASSUMPTIONS, preconditions=PRECONDITIONS)
        proof = smt.prove(verdicts.goals(self.source, STEP), scope)
        if not isinstance(proof, ProvedInScope):
            return replace(result, reason="the solver could not derive it from the contracts")
        return verdicts.proved(result, proof)

    def _given_contracts(self, step: Result, contracts: Sequence[Result], options: Options) -> Result:
        scope = Scope(options.k, options.owners)
        refuted = sorted((result for result in contracts if result.counterexample), key=_size)
        lacking = refuted or [result for result in contracts if result.verdict is Verdict.UNDECIDED]
        if not lacking:
            return _narrowed(step, contracts, scope)
        cause = lacking[0]
        step = replace(step, verdict=Verdict.UNDECIDED, method=None, scope={})
        step = replace(step, reason=f"rests on {name_of(cause)}, which is {cause.verdict}")
        if not refuted:
            return step

        def search() -> Result:
            for contract in refuted:
                example = contract.counterexample
                assert example is not None
                found = self._caught(replace(step, counterexample=example), _near(example, scope))
                if isinstance(found, Counterexample):
                    # Below the least size at which a contract fails, the theorem holds.
                    least = cause.counterexample is not None and _layout(found) == _layout(cause.counterexample)
                    smallest = least and all(_is_exact(result) for result in contracts)
                    found = replace(found, smallest=smallest, data={"cause": name_of(contract)})
                    return replace(step, verdict=Verdict.REFUTED, reason=None, counterexample=found)
            return step

        (outcome,) = run_tasks([search], jobs=1, timeout=options.timeout)
        return step if isinstance(outcome, Stopped) else outcome


def _near(example: Counterexample, scope: Scope) -> list[Mapping[str, int]]:
    """The sizes at which a contract fails, then a few others at which that might show in the step's result."""
    owners, k = _layout(example)
    cases: list[Mapping[str, int]] = [example.values]
    later = Scope(scope.k & scope.k.between(k), scope.owners & scope.owners.between(owners))
    for more_owners, more_k in itertools.product(itertools.islice(later.owners, 3), itertools.islice(later.k, 3)):
        if len(cases) == 1 or more_k * more_owners <= _MOST_SWEPT:
            raised = {name: max(example.values[name], 2) for name in ("q", "shared", "s", "samples")}
            layout = {**example.values, "k": more_k, "owners": more_owners}
            cases += [{**layout, "samples": raised["samples"]}, {**layout, **raised}]
    return cases


def _layout(example: Counterexample) -> tuple[int, int]:
    return example.values["owners"], example.values["k"]


def _size(result: Result) -> list[int]:
    assert result.counterexample is not None
    return [result.counterexample.values[size.data] for size in model.SIZES]


def _position(example: Counterexample) -> Position:
    return Position(example.file, example.line, example.file_line or example.line)


def _is_exact(result: Result) -> bool:
    """Whether the property is known to hold at all sizes below its counterexample, if it has one."""
    return result.counterexample.smallest if result.counterexample else result.verdict is not Verdict.UNDECIDED


def _given_safety(own: Result, safety: Result, scope: Scope) -> Result:
    """A run that faults leaves no memory to speak of, so it breaks every property of the routine."""
    if own.verdict is Verdict.VACUOUS and safety.verdict is Verdict.PROVED:
        return own
    failing = [result for result in (safety, own) if result.counterexample]
    if failing:
        example = min(failing, key=_size).counterexample
        assert example is not None
        smallest = _layout(example) == (scope.owners.low, scope.k.low) or (_is_exact(own) and _is_exact(safety))
        example = replace(example, smallest=smallest)
        return replace(
            own, verdict=Verdict.REFUTED, counterexample=example, method=None, scope={}, reason=None, notes=()
        )
    if own.verdict is not Verdict.UNDECIDED and safety.verdict is not Verdict.PROVED:
        reason = f"rests on {name_of(safety)}, which is {safety.verdict}"
        return replace(own, verdict=Verdict.UNDECIDED, method=None, scope={}, reason=reason)
    return _narrowed(own, [safety], scope)


def _narrowed(result: Result, premises: Sequence[Result], scope: Scope) -> Result:
    """A proof reaches no further than those that it rests on, and assumes all that they do."""
    if result.verdict is not Verdict.PROVED:
        return result
    assumptions = tuple(dict.fromkeys(name for part in (*premises, result) for name in part.assumptions))
    if any(premise.scope != result.scope for premise in premises):
        result = replace(result, scope={"k": str(scope.k), "owners": str(scope.owners)})
    method = max((part.method or "symbolic" for part in (*premises, result)), key=get_args(Method).index)
    return replace(result, assumptions=assumptions, method=method)


def _with_causes(source: Source, results: list[Result]) -> list[Result]:
    """Where an ownership helper is wrong, the routines that call it fail for that reason."""
    cause = next((result for result in results if result.subject == "ownership" and result.counterexample), None)

    def blamed(result: Result) -> Result:
        example = result.counterexample
        if cause is None or example is None or result is cause or _size(result)[:2] < _size(cause)[:2]:
            return result
        if not source.uses_own_ownership(example.data.get("cause", name_of(result)).partition("/")[0]):
            return result
        return replace(result, counterexample=replace(example, data={**example.data, "cause": name_of(cause)}))

    return [blamed(result) for result in results]


def _usable(stored: Counterexample) -> dict[str, int]:
    """A stored counterexample's sizes, which anyone may have edited."""
    sizes = {**stored.data.get("instance", {}), **stored.values}
    natural = all(isinstance(sizes.get(size.data), int) and sizes[size.data] >= 0 for size in model.SIZES)
    if not natural or sizes["role"] >= sizes["owners"] or (sizes["g"], sizes["p"]) not in model.MODES:
        raise InputError(f"the counterexample's values are not the sizes of a step: {dict(stored.values)}")
    return sizes
