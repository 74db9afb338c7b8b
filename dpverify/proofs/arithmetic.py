"""Proofs of the lemmas that are added to queries. Each is built by the very function that states its instances."""

from __future__ import annotations

from itertools import permutations

from dpverify.base.queries import Query
from dpverify.ir import functions
from dpverify.ir.rewrite import subterms
from dpverify.ir.terms import Sort, Term, app, eq, implies, ite, lift, var
from dpverify.proofs.document import Document
from dpverify.solver.lemmas import LEMMAS, Instance, crossing
from dpverify.solver.smtlib import Encoding, division_facts, encode, native_division

x, y, z = map(var, "xyz")


def valid(says: str, claim: Term) -> Query:
    """A query that assumes nothing: no lemma, and no fact about the functions in it."""
    return Query(says, encode(~claim, Encoding.NATIVE, known_functions=False).text)


def _given_ordered_products(says: str, claim: Term) -> Query:
    """With the hint to multiply each comparison by z, which saves cvc5 seconds."""
    sides = [term.args[0] for term in subterms([claim]) if term.op == "nonneg" and term.args[0].free != {z}]
    earlier = [Instance("ordered-products", LEMMAS["ordered-products"](side, lift(0), z)) for side in sides]
    return Query(says, encode(~claim, Encoding.PRODUCTS, earlier).text)


def _products() -> Document:
    """Each query assumes only the lemmas that come before it."""
    declarations = "".join(f"(declare-const {name} Int)\n" for name in "abqr")
    definition = "".join(f"(assert {fact})\n" for fact in native_division("a", "b", "q", "r"))
    for name in "ab":  # Z3 finds no proof unless each negation has a name
        declarations += f"(declare-const minus_{name} Int)\n(assert (= minus_{name} (- {name})))\n"
        definition = definition.replace(f"(- {name})", f"minus_{name}")
    division = [
        Query(
            f"of Python's q, r = divmod(a, b): {fact}",
            f"{declarations}{definition}(assert {sign})\n(assert (not {fact}))\n",
        )
        for fact in division_facts("a", "b", "q", "r", "(* b q)")
        for sign in ("(>= b 0)", "(< b 0)")
    ]
    return Document(
        "arithmetic/products-and-quotients",
        "all that the other files assume of a product or quotient that they replace by a variable is true of real ones",
        [
            *(valid(name, LEMMAS[name](x, y, z)) for name in LEMMAS if "ordered" in name),
            *division,
            *(_given_ordered_products(name, LEMMAS[name](x, y, z)) for name in LEMMAS if "ordered" not in name),
        ],
    )


def _choices() -> Document:
    def f(argument: Term) -> Term:
        return app("f", Sort.INT, argument)

    lifted = eq(f(ite(x > 0, y, z)), ite(x > 0, f(y), f(z)))
    return Document("arithmetic/choices", "a choice may be moved out of any operation", [valid("for any f", lifted)])


def _crossings() -> Document:
    def fact(at: Term | int, count: Term | int) -> Term:
        return crossing(lambda position: app("holds", Sort.BOOL, position), lift(at), lift(count))

    return Document(
        "arithmetic/crossing",
        "below any count there is an index at which a condition stops holding, or else the first or last will do",
        [
            valid("by induction: for a count of 1 or less, take 0", implies(y <= 1, fact(0, y))),
            valid(
                "if x does for y, then x or y does for y + 1",
                implies((y > 0) & fact(x, y), fact(x, y + 1) | fact(y, y + 1)),
            ),
        ],
    )


def _shuffles() -> Query:
    state, size = var("state"), var("size")
    known = functions.facts([functions.shuffled(state, size, x), functions.unshuffled(state, size, y)])
    query = valid("a shuffle and its inverse each permute 0..size - 1", known)
    permutes = "".join(
        f"(assert (forall ((i Int)) (=> (and (<= 0 i) (< i size)) (let ((j ({one} state size i)))"
        f" (and (<= 0 j) (< j size) (= ({other} state size j) i))))))\n"
        for one, other in permutations((functions.SHUFFLED, functions.UNSHUFFLED))
    )
    return query._replace(script=query.script + permutes)


def _functions() -> Document:
    power, half = functions.power_above(x), var("half")
    least_power = (power >= x) & (eq(power, 1) | (eq(power, 2 * half) & (half >= 1) & (half < x)))
    lower, higher = functions.power_of_two(x), functions.power_of_two(x + 1)
    return Document(
        "arithmetic/functions",
        "what is assumed of a power of two and of a shuffle follows from what they are",
        [
            valid(
                "the least power of two from x on is 1, or twice one that is below x",
                implies(least_power, functions.facts([power])),
            ),
            valid(
                "by induction: 2 ** x is taken to be 1 up to x = 0",
                implies((x <= 0) & eq(lower, 1), functions.facts([lower])),
            ),
            valid(
                "and from there on it doubles",
                implies((x >= 0) & eq(higher, 2 * lower) & functions.facts([lower]), functions.facts([higher])),
            ),
            _shuffles(),
        ],
    )


def documents() -> list[Document]:
    return [_products(), _choices(), _crossings(), _functions()]
