"""Fingerprints, by which a value finds the nodes that it may be equal to. They only ever suggest.

A fingerprint is the value modulo a prime, at two inputs whose tensors each hold one number everywhere. So it does not
depend on index maps or on the order of additions, and a share of a sum has that share of the sum's fingerprint.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

from dpverify.parallel.equivalence.values.scales import PRIME
from dpverify.parallel.equivalence.values.terms import Term

Print: TypeAlias = tuple[int, int]


@lru_cache(maxsize=1024)
def arbitrary(name: object) -> Print:
    digest = hashlib.blake2b(repr(name).encode(), digest_size=30).digest()
    return int.from_bytes(digest[:15]) + 1, int.from_bytes(digest[15:]) + 1


def of_operation(op: str, operands: Sequence[Term]) -> Print:
    return _at(0, op, operands) % PRIME, _at(1, op, operands) % PRIME


def _at(point: int, op: str, operands: Sequence[Term]) -> int:
    if op == "sum":
        return sum([term.count * term.scale.residue * term.node.print[point] for term in operands])
    if op == "max":
        return sum([term.count * term.scale.sign * term.scale.residue * _candidate(point, term) for term in operands])
    values = [term.scale.residue * term.node.print[point] for term in operands]
    if op in ("mul", "gate"):
        return math.prod(values)
    mixed = arbitrary(op)[point]
    for value in values:
        mixed = pow(mixed + value, 7, PRIME)
    return mixed


def _candidate(point: int, term: Term) -> int:
    value = term.node.print[point]
    return value if term.node.op == "max" and term.scale.sign > 0 else pow(value + 2**100 * term.scale.sign, 7, PRIME)


def up_to_scale(fingerprint: Print) -> int | None:
    """What a value shares with its multiples. None if it vanishes on such inputs, as x - x.mean() does."""
    return fingerprint[0] * pow(fingerprint[1], -1, PRIME) % PRIME if all(fingerprint) else None


def ratio(ours: Print, theirs: Print) -> Fraction:
    """The simplest fraction that is their quotient."""
    (before, now), (old, new) = (PRIME, ours[0] * pow(theirs[0], -1, PRIME) % PRIME), (0, 1)
    while now > math.isqrt(PRIME // 2):
        (before, now), (old, new) = (now, before % now), (new, old - before // now * new)
    return Fraction(now, new)
