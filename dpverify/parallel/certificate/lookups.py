"""The lemmas of the rules for indices that are data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from dpverify.parallel.certificate.lemmas import Lemma


def _at(integer: str) -> str:
    return f"(real (to_real {integer}))"


def _picked(count: str) -> str:
    """y if k is one of so many positions from m on, and else 0."""
    return f"(ite (and (<= m k) (< k (+ m {count}))) y zero)"


NAMED: Mapping[str, Sequence[Lemma]] = {
    "lookup by position": [
        Lemma(
            "By induction on n: the sum of the gates at n positions from m on is the value y at position k, or 0 if k"
            " is not one of them. The value at the next position is x.",
            f"(= (plus {_picked('n')} (gate (hit {_at('k')} {_at('(+ m n)')}) x)) {_picked('(+ n 1)')})",
            ["(=> (= k (+ m n)) (= x y))"],
            ["(>= n 0)"],
        ),
    ],
    "one hit": [
        Lemma(
            "By induction on n: the sum of y times the hits of an index k, at n positions from m on, is y, or 0 if k"
            " is not one of them.",
            f"(= (plus {_picked('n')} (times (hit {_at('k')} {_at('(+ m n)')}) y)) {_picked('(+ n 1)')})",
            ["(finite y)"],
            ["(>= n 0)"],
        ),
        Lemma(
            "An index i is such a k, and is one of them.",
            f"(and (= i {_at('k')}) (= {_picked('n')} y))",
            ["(finite i)", "(whole i)", f"(not (less i {_at('m')}))", f"(not (less {_at('(+ m n (- 1))')} i))"],
            ["(= k (to_int (value i)))"],
        ),
    ],
    "exclusive hits": [
        Lemma(
            "An index i is not at two positions, and two indices that differ are not at one.",
            "(= (times (hit i p) (hit j q)) zero)",
            ["(or (and (= i j) (distinct p q)) (and (distinct i j) (= p q)))"],
        ),
        Lemma(
            "The sum of flags that are never both 1 is their maximum, and a flag.",
            "(and (= (greatest f g) (plus f g)) (flag (plus f g)))",
            ["(= (times f g) zero)"],
            ["(flag f)", "(flag g)"],
        ),
    ],
    "idle mask": [
        Lemma(
            "A flag f that is a sum of flags keeps a product with one of those, g.",
            "(= (times f (times g x)) (times g x))",
            ["(flag f)"],
            ["(= f (plus g y))", "(flag g)", "(flag y)", "(finite x)"],
        ),
        Lemma(
            "It keeps a sum of what it keeps.",
            "(= (times f (plus x y)) (plus x y))",
            ["(= (times f x) x)", "(= (times f y) y)"],
            ["(flag f)", "(finite x)", "(finite y)"],
        ),
    ],
    "cases of a choice": [
        Lemma(
            "By induction on n: a function of an index k, whose value is y, is the sum of its values times the hits at"
            " n positions from m on, if k is one of them. Its value at the next position is x.",
            f"(= (plus {_picked('n')} (times (hit {_at('k')} {_at('(+ m n)')}) x)) {_picked('(+ n 1)')})",
            ["(=> (= k (+ m n)) (= x y))"],
            ["(>= n 0)", "(flag x)"],
        ),
    ],
    "masked lookup": [
        Lemma(
            "The hit of a shard's index i at a position p, times a mask f, is the hit of the whole index w at p + s."
            " The shard's positions are from a to before b. The algebra proves the last two premises as regions.",
            "(= (times (hit i p) f) (hit w (plus p s)))",
            [
                "(not (less p a))",
                "(less p b)",
                "(= (times f g) g)",
                "(= (times f i) (times f (plus w (minus s))))",
            ],
            [
                *(f"(finite {name})" for name in "abps"),
                "(flag f)",
                "(= g (ite (and (not (less w (plus a s))) (less w (plus b s))) one zero))",
            ],
        ),
    ],
}
