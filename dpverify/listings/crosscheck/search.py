"""Hypothesis looks for sizes and data at which the prover and the executor disagree, and shrinks what it finds."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import get_args

from hypothesis import HealthCheck, Phase, Verbosity, configuration, given, seed, settings
from hypothesis import strategies as st

from dpverify import model, smt
from dpverify.base.errors import InputError, Unmodelled
from dpverify.base.results import assignments
from dpverify.base.suite import Progress
from dpverify.ir.claims import Property
from dpverify.ir.program import specialise
from dpverify.ir.unroll import ProgramFault
from dpverify.listings.crosscheck import agree
from dpverify.listings.language.source import Source
from dpverify.listings.prover.lower import lower
from dpverify.listings.prover.theorem import STEP
from dpverify.listings.training.compare import step_difference
from dpverify.listings.witness.contracts import breach
from dpverify.listings.witness.execution import Execution, Filling
from dpverify.smt import Scope

_MOST_K, _MOST_OWNERS = 24, 8  # of the range's smallest sizes: every cell's summary is evaluated by brute force
_LARGEST = 2_000


@dataclass(frozen=True)
class Disagreement:
    subject: str
    sizes: Mapping[str, int]
    filling: Filling
    message: str

    def __str__(self) -> str:
        return f"{self.subject} at {assignments(self.sizes)}, on {self.filling} data: {self.message}"


class _Found(Exception):
    pass


@st.composite
def _sizes(draw: st.DrawFn, scope: Scope) -> dict[str, int]:
    owners = draw(st.sampled_from(list(itertools.islice(scope.owners, _MOST_OWNERS))))
    edges = [k for k in (owners - 1, owners, owners + 1, 2 * owners + 1) if k in scope.k]
    ks = list(itertools.islice(scope.k, _MOST_K))
    k = draw(st.sampled_from(ks) | st.sampled_from(edges or ks))
    small = {name: draw(st.integers(0, 3)) for name in ("q", "shared", "s", "samples")}
    g, p = draw(st.sampled_from(model.MODES))
    return {"k": k, "owners": owners, "role": draw(st.integers(0, owners - 1)), **small, "g": g, "p": p}


class Crosscheck:
    def __init__(self, source: Source, proved: Sequence[Property], scope: Scope) -> None:
        if max(scope.k.low, scope.owners.low) > _LARGEST:
            raise InputError(f"crosscheck runs small sizes: start the ranges at {_LARGEST} or below")
        self.source, self.proved, self.scope = source, proved, scope
        self._reading = cache(self._read)

    def search(self, examples: int, random_seed: int, progress: Progress | None = None) -> Disagreement | None:
        """The smallest disagreement in so many examples, if there is one."""
        found: list[Disagreement] = []
        tried = itertools.count(1)

        @seed(random_seed)
        @settings(
            max_examples=examples,
            derandomize=False,
            database=None,
            deadline=None,
            phases=(Phase.generate, Phase.shrink),
            verbosity=Verbosity.quiet,
            suppress_health_check=list(HealthCheck),
        )
        @given(_sizes(self.scope), st.sampled_from(get_args(Filling)), st.integers(0, 2**16))
        def example(sizes: dict[str, int], filling: Filling, data_seed: int) -> None:
            if progress:
                progress(min(next(tried), examples), examples)
            if disagreement := self.at(sizes, filling, data_seed):
                found.append(disagreement)
                raise _Found

        with contextlib.suppress(_Found):
            example()
        return found[-1] if found else None  # Hypothesis runs the shrunk example last

    def at(self, sizes: Mapping[str, int], filling: Filling, data_seed: int) -> Disagreement | None:
        for routine in model.ROUTINES:
            if message := self._routine(routine, sizes, filling, data_seed):
                return Disagreement(routine, sizes, filling, message)
        for prop in self.proved:
            if prop is STEP:
                difference = step_difference(self.source.program_at, sizes, data_seed)
                message = difference.message if difference else None
            else:
                explain = breach(self.source, prop, sizes, [filling], data_seed)
                message = explain().message if explain else None
            if message:
                return Disagreement(prop.full_name, sizes, filling, f"it was proved, but when run, {message}")
        return None

    def _routine(self, routine: str, sizes: Mapping[str, int], filling: Filling, data_seed: int) -> str | None:
        program = self.source.program_at(routine, sizes)
        if message := agree.paths(program, sizes, filling, data_seed):
            return message
        try:
            return self._reading(routine, (sizes["g"], sizes["p"])).against(
                Execution(program, sizes, filling, data_seed)
            )
        except (ProgramFault, Unmodelled):
            return None  # there is no final memory, or no summary of it, so nothing was proved from one

    def _read(self, routine: str, mode: smt.Mode) -> agree.Reading:
        program = specialise(self.source.program(routine), smt.fixing(mode))
        return agree.Reading(lower(program), program.regions, thorough=True)


def keep_no_files(scratch: str) -> None:
    """Hypothesis keeps caches in the working directory unless it is told of another."""
    configuration.set_hypothesis_home_dir(scratch)
