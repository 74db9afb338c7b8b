"""What a result rests on, in the form in which it is exported: queries to the solver, and the source that was read."""

from __future__ import annotations

from typing import Literal, NamedTuple

TRIVIAL = "(assert false)\n"  # the script of a formula that simplified to false


class Query(NamedTuple):
    says: str  # what the answer shows
    script: str  # SMT-LIB declarations and assertions, without check-sat
    status: Literal["sat", "unsat"] = "unsat"
    case: str = ""  # the values that were put in place of variables, such as "g=0 p=1"


class Fingerprint(NamedTuple):
    """A part of the source. Exports store these, so every release must work them out in the same way."""

    name: str
    sha256: str
    installed: bool = False  # a library's file, which another release may model and not read


def digest(data: bytes) -> str:
    """The same whichever line endings a checkout has."""
    from hashlib import sha256  # a check does without it

    return sha256(data.replace(b"\r\n", b"\n")).hexdigest()
