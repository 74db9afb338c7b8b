"""A statement about numbers that may be NaN or infinite, and the queries that prove it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from dpverify.base.queries import Query
from dpverify.parallel.certificate import scalars

_INTEGERS = "kmn"


class Lemma(NamedTuple):
    """Formulas in the words of `scalars`. A single letter is a variable: k, m and n are integers, the rest numbers."""

    says: str
    claim: str
    conditions: Sequence[str] = ()  # what the prover must see to; the claim fails without any one of them
    given: Sequence[str] = ()  # what the variables stand for, and the axioms of exp, log and sqrt
    hints: Sequence[str] = ()  # for the case of finite numbers; each says that equals times a factor are equal

    @property
    def proofs(self) -> tuple[Query, Query]:
        """A solver does better at the arithmetic of reals when it has that case by itself."""
        failure = _asserted([*self.given, *self.conditions, f"(not {self.claim})"])
        finite = " ".join(f"(finite {name})" for name in _variables(failure) if name not in _INTEGERS)
        return (
            Query(f"{self.says} First, for finite numbers.", _script(_asserted(self.hints) + failure, finite=True)),
            Query("Then for the others.", _script(failure + _asserted([f"(not (and true {finite}))"]))),
        )

    @property
    def example(self) -> Query:
        return Query("Its premises can be met.", _script(_asserted([*self.given, *self.conditions])), "sat")


def _asserted(formulas: Sequence[str]) -> str:
    return "".join(f"(assert {formula})\n" for formula in formulas)


def _variables(text: str) -> list[str]:
    return sorted(set(re.findall(r"\b[a-z]\b", text)))


def _script(assertions: str, finite: bool = False) -> str:
    def declared(name: str) -> str:
        if name in _INTEGERS:
            return f"(declare-const {name} Int)\n"
        if finite:
            return f"(declare-const {name}0 Real) (define-fun {name} () Number (real {name}0))\n"
        return f"(declare-const {name} Number)\n"

    return scalars.definitions(assertions) + "".join(map(declared, _variables(assertions))) + assertions
