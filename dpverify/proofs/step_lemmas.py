"""Facts that the step's proof rests on. They do not depend on the listings, so a check does not prove them again."""

from __future__ import annotations

from dpverify import model
from dpverify.base.queries import Query
from dpverify.base.ranges import EVERY, Range
from dpverify.ir.program import WORD
from dpverify.ir.terms import Sort, Term, all_of, any_of, app, below, eq, implies, ite, var
from dpverify.listings.prover.summary import Last, last_write
from dpverify.model import k, per, q, s, samples, shared
from dpverify.proofs.arithmetic import valid
from dpverify.proofs.document import Document
from dpverify.smt import Scope
from dpverify.solver.smtlib import Encoding, encode

_ZERO, _MINUS_ZERO = "(_ +zero 11 53)", "(_ -zero 11 53)"
_ONE, _TWO_TO_53 = (f"(fp #b0 #b{1023 + exponent:011b} #x{0:013x})" for exponent in (0, 53))


def _floats(names: str, *assertions: str) -> str:
    declarations = [f"(declare-const {name} Float64)" for name in names.split()]
    return "\n".join([*declarations, *(f"(assert {assertion})" for assertion in assertions)]) + "\n"


def _binary64() -> list[Document]:
    """SMT-LIB's `=` on floats is equality bit for bit, with all NaNs equal."""
    return [
        Document(
            "binary64/adding-zero",
            "adding +0 changes nothing but -0, so assembling by sum is wrong and by selection right",
            [
                Query(
                    "x + +0 is x, unless x is -0",
                    _floats("x", f"(distinct x {_MINUS_ZERO})", f"(distinct (fp.add RNE x {_ZERO}) x)"),
                ),
                Query("-0 + +0 is +0", _floats("", f"(distinct (fp.add RNE {_MINUS_ZERO} {_ZERO}) {_ZERO})")),
                Query(
                    "if p, the other owners offer +0: some parameter does not survive the sum",
                    _floats("x", f"(distinct (fp.add RNE x {_ZERO}) x)"),
                    "sat",
                ),
                Query(
                    "if not p, every owner offers its copy: two owners' sum is wrong even for 1.0",
                    _floats("x", f"(= x {_ONE})", "(distinct (fp.add RNE x x) x)"),
                    "sat",
                ),
                Query(
                    "of two offers with one ownership word set, selection gives the owner's, whatever the other is",
                    "(declare-const owns0 Bool)\n(declare-const owns1 Bool)\n"
                    + _floats(
                        "x offer0 offer1",
                        "(xor owns0 owns1)",
                        "(and (=> owns0 (= offer0 x)) (=> owns1 (= offer1 x)))",
                        "(distinct (ite owns0 offer0 offer1) x)",
                    ),
                ),
            ],
        ),
        Document(
            "binary64/commuting",
            "addition commutes",
            [Query("x + y is y + x", _floats("x y", "(distinct (fp.add RNE x y) (fp.add RNE y x))"))],
        ),
        Document(
            "binary64/zero-mass",
            "with no samples the numerators and the mass are +0, and every mean is NaN",
            [
                Query("owners' +0s add up to +0", _floats("", f"(distinct (fp.add RNE {_ZERO} {_ZERO}) {_ZERO})")),
                Query("+0 / +0 is NaN", _floats("", f"(not (fp.isNaN (fp.div RNE {_ZERO} {_ZERO})))")),
            ],
        ),
        Document(
            "binary64/counting",
            "counting by adding 1.0 is exact up to 2^53, and no further",
            [
                Query(
                    "for a whole m from 0 to 2^53 - 1, m + 1.0 is exact: rounding it up and down give the same",
                    _floats(
                        "m",
                        f"(and (fp.leq {_ZERO} m) (fp.lt m {_TWO_TO_53}) (= (fp.roundToIntegral RTZ m) m))",
                        f"(distinct (fp.add RTP m {_ONE}) (fp.add RTN m {_ONE}))",
                    ),
                ),
                Query("2^53 + 1.0 is 2^53", _floats("", f"(distinct (fp.add RNE {_TWO_TO_53} {_ONE}) {_TWO_TO_53})")),
            ],
        ),
    ]


def _offsets() -> Document:
    sizes = Scope(Range.between(0), EVERY).condition & below(model.g, 2) & below(model.p, 2)
    small = all_of(words < 2**61 for words in ((q + 2) * k + shared + 1, 2 * k + s, samples * s))
    too_long = any_of(WORD * region.words >= 2**64 for region in model.REGIONS.values())
    at_the_edge = eq(k, 2**60) & eq(q, 0) & eq(shared, 0) & (WORD * model.REGIONS["update"].words >= 2**64)
    return Document(
        "addresses/offsets-fit",
        "byte offsets fit in 64 bits while (q + 2)*k + shared + 1, 2*k + s and samples*s are each below 2^61",
        [
            Query("an owner has at most k slots", encode(sizes & (per > k), Encoding.PRODUCTS).text),
            Query(
                "each region is then shorter than 2^64 bytes; the in-bounds properties keep offsets inside them",
                encode(sizes & (per <= k) & small & too_long, Encoding.LINEAR_WIDE).text,
            ),
            Query("at k = 2^60 the update's frame is not", encode(sizes & at_the_edge, Encoding.NATIVE).text, "sat"),
        ],
    )


def _last_write() -> Document:
    limit, last, w = map(var, ("limit", "last", "w"))

    def hit(number: Term) -> Term:
        return app("writes the cell", Sort.BOOL, number)

    def fact(last: Term, limit: Term) -> Term:
        return last_write(below(w, limit) & hit(w), w, Last(last, limit, hit(last)))

    step = implies(fact(last, limit), fact(ite(hit(limit), limit, last), limit + 1))
    return Document(
        "summaries/last-write",
        "if any round of a loop writes a cell, then one round is the last to do so",
        [
            valid("by induction: with no rounds, any will do", implies(limit <= 0, fact(last, limit))),
            valid("one more round is the last if it writes the cell, and else the same one is", step),
        ],
    )


def documents() -> list[Document]:
    return [*_binary64(), _offsets(), _last_write()]
