"""A question that was put to the solver, in the form in which another solver can be asked it."""

from __future__ import annotations

from typing import Literal, NamedTuple

TRIVIAL = "(assert false)\n"  # the script of a formula that simplified to false


class Query(NamedTuple):
    says: str  # what the answer shows
    script: str  # SMT-LIB declarations and assertions, without check-sat
    status: Literal["sat", "unsat"] = "unsat"
    case: str = ""  # the values that were put in place of variables, such as "g=0 p=1"
