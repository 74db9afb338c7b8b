"""The lemmas of each rule by which the whole-tensor prover rewrites a value.

A sum or a maximum of many terms follows from that of two by induction. The letters s and t are scales, and f is a flag.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from dpverify.parallel.certificate import expansions, lookups
from dpverify.parallel.certificate.lemmas import Lemma

_SCALES = ("(finite s)", "(finite t)")


_S, _X, _Y = (f"(value {name})" for name in "sxy")
_ROOT_AXIOM = f"(=> (>= {_X} 0.0) (and (>= (Sqrt {_X}) 0.0) (= (* (Sqrt {_X}) (Sqrt {_X})) {_X})))"


def _only_root(root: str, square: str) -> str:
    return f"(=> (and (>= {root} 0.0) (= (* {root} {root}) {square})) (= (Sqrt {square}) {root}))"


def _multiplied(factor: str, left: str, right: str) -> str:
    """Always true. It shows a solver the product that it needs."""
    return f"(=> (= {left} {right}) (= (* {factor} {left}) (* {factor} {right})))"


def _cancelled(factor: str, divisor: str) -> str:
    return _multiplied(factor, f"(* {divisor} (/ 1.0 {divisor}))", "1.0")


_QUOTIENT_HINTS = (_cancelled(f"(/ {_X} {_Y})", _Y), _multiplied(f"(/ 1.0 {_Y})", f"(* {_Y} (/ {_X} {_Y}))", _X))
_RECIPROCAL_HINTS = (
    _cancelled(f"(/ 1.0 {_S}) (/ 1.0 {_X})", f"(* {_S} {_X})"),
    _cancelled(f"(/ 1.0 (* {_S} {_X})) {_X} (/ 1.0 {_X})", _S),
    _cancelled(f"(/ 1.0 (* {_S} {_X}))", _X),
)


# These are part of how the prover writes any value, so it does not name them.
ALWAYS: Mapping[str, Sequence[Lemma]] = {
    "scale of a product": [
        Lemma("Factors may be swapped.", "(= (times x y) (times y x))"),
        Lemma("Factors may be regrouped, scales among them.", "(= (times (times x y) z) (times x (times y z)))"),
        Lemma("A factor of 1 may be dropped.", "(= (times one x) x)"),
        Lemma(
            "A scale cancels its reciprocal.", "(= (times s (reciprocal s)) one)", ["(finite s)", "(distinct s zero)"]
        ),
        Lemma("A quotient is a product.", "(= (divided x y) (times x (reciprocal y)))", hints=_QUOTIENT_HINTS),
        Lemma("A product with 0 loses its scale.", "(= (times zero (times s x)) (times zero x))", ["(finite s)"]),
    ],
    "scale of a sum": [
        Lemma("A scale leaves a sum.", "(= (plus (times s x) (times s y)) (times s (plus x y)))", ["(finite s)"]),
    ],
    "regrouped sum": [
        Lemma("Terms may be swapped.", "(= (plus x y) (plus y x))"),
        Lemma("Terms may be regrouped.", "(= (plus (plus x y) z) (plus x (plus y z)))"),
        Lemma("A term of 0 may be dropped.", "(= (plus zero x) x)"),
    ],
    "like terms": [
        Lemma(
            "Multiples of a finite number are added.",
            "(= (plus (times s x) (times t x)) (times (plus s t) x))",
            ["(finite x)"],
            _SCALES,
        ),
        Lemma(
            "Multiples of any number are added if their signs are the same.",
            "(= (plus (times s x) (times t x)) (times (plus s t) x))",
            ["(positive (times s t))"],
            _SCALES,
        ),
        Lemma("Multiples of a finite number cancel.", "(= (plus x (minus x)) zero)", ["(finite x)"]),
    ],
    "scale of a maximum": [
        Lemma(
            "A positive number leaves a maximum.",
            "(= (greatest (times s x) (times s y)) (times s (greatest x y)))",
            ["(finite s)", "(positive s)"],
        ),
    ],
    "regrouped maximum": [
        Lemma("Terms may be swapped.", "(= (greatest x y) (greatest y x))"),
        Lemma("Terms may be regrouped.", "(= (greatest (greatest x y) z) (greatest x (greatest y z)))"),
        Lemma("A repeated term may be dropped.", "(= (greatest x x) x)"),
    ],
    "dominated term": [
        Lemma(
            "A term x is dropped if a bound b lies between it and another term.",
            "(= (greatest x y) y)",
            ["(distinct x nan)", "(not (less b x))", "(not (less y b))"],
            ["(distinct b nan)"],
        ),
    ],
    "choice": [
        Lemma(
            "A choice is a sum of two gates.",
            "(= (ite (= f one) x y) (plus (gate f x) (gate (plus one (minus f)) y)))",
            ["(flag f)"],
        ),
        Lemma("A scale leaves a gate.", "(= (gate f (times s x)) (times s (gate f x)))", ["(finite s)"]),
        Lemma("A conjunction is a product.", "(= (times f g) (gate f g))", ["(flag g)", "(flag f)"]),
    ],
    "settled by bounds": [
        Lemma("What is not negative is its absolute value.", "(= (absolute x) x)", ["(not (negative x))"]),
        Lemma("What is not positive is negated.", "(= (absolute x) (minus x))", ["(not (positive x))"]),
        Lemma("A whole number is its floor.", "(= (floored x) x)", ["(whole x)"]),
        Lemma(
            "Numbers whose bounds a and b are apart are in that order.",
            "(and (less x y) (not (same x y)))",
            ["(distinct x nan)", "(distinct y nan)", "(not (less a x))", "(less a b)", "(not (less y b))"],
        ),
        Lemma(
            "A number that is at least b is not below one that is at most b.",
            "(not (less x y))",
            ["(not (less x b))", "(not (less b y))"],
            ["(distinct b nan)"],
        ),
        Lemma("A number equals itself.", "(same x x)", ["(distinct x nan)"]),
        Lemma(
            "A flag is compared with 1 or 0.",
            "(and (= (hit f one) f) (= (hit f zero) (plus one (minus f))) (= (less zero f) (= f one)))",
            ["(flag f)"],
        ),
    ],
}

NAMED: Mapping[str, Sequence[Lemma]] = {
    **expansions.NAMED,
    **lookups.NAMED,
    "division by zero": [
        Lemma(
            "A divisor of 0 is +0, as the recorded operations show.", "(= (reciprocal (minus x)) up)", ["(= x zero)"]
        ),
    ],
    "reciprocal of a maximum": [
        Lemma(
            "One over the greater of two positive numbers is the lesser of their reciprocals.",
            "(= (reciprocal (greatest x y)) (minus (greatest (minus (reciprocal x)) (minus (reciprocal y)))))",
            ["(positive x)", "(positive y)"],
            ["(finite x)", "(finite y)"],
        ),
    ],
    "scale of a reciprocal": [
        Lemma(
            "Any scale leaves the reciprocal of what is not 0.",
            "(= (reciprocal (times s x)) (times (reciprocal s) (reciprocal x)))",
            ["(distinct (times s x) zero)"],
            ["(finite s)", "(distinct s zero)"],
            _RECIPROCAL_HINTS,
        ),
        Lemma(
            "A positive scale leaves any reciprocal.",
            "(= (reciprocal (times s x)) (times (reciprocal s) (reciprocal x)))",
            ["(positive s)"],
            ["(finite s)"],
            _RECIPROCAL_HINTS,
        ),
    ],
    "scale of a root": [
        Lemma(
            "A positive scale leaves a root. The axiom: a root is the one number from 0 up with that square.",
            "(= (root (times (times s s) x)) (times s (root x)))",
            ["(positive s)"],
            ["(finite s)", _ROOT_AXIOM, _only_root(f"(* {_S} (Sqrt {_X}))", f"(* {_S} {_S} {_X})")],
            [_multiplied(f"{_S} {_S}", f"(* (Sqrt {_X}) (Sqrt {_X}))", _X)],
        ),
    ],
    "scale of an absolute value": [
        Lemma(
            "A number s and a positive scale t leave an absolute value.",
            "(= (absolute (times (times s t) x)) (times (times (absolute s) t) (absolute x)))",
            ["(positive t)"],
            _SCALES,
        ),
    ],
    "scale of a comparison": [
        Lemma(
            "Both sides may be divided by a positive number.",
            "(and (= (less (times s x) (times s y)) (less x y)) (= (same (times s x) (times s y)) (same x y)))",
            ["(finite s)", "(positive s)"],
        ),
    ],
    "exponential of a logarithm": [
        Lemma(
            "exp(x - log(y)) is exp(x) / y. The axioms: exp is positive, undoes log, and takes a difference to a"
            " quotient.",
            "(= (exponential (plus x (minus (logarithm y)))) (times (exponential x) (reciprocal y)))",
            ["(not (negative y))"],
            [
                "(> (Exp (value x)) 0.0)",
                "(=> (> (value y) 0.0) (= (Exp (Log (value y))) (value y)))",
                "(= (Exp (- (value x) (Log (value y)))) (* (Exp (value x)) (/ 1.0 (Exp (Log (value y))))))",
            ],
        ),
    ],
    "share of a count": [
        Lemma(
            "Where a flag s * x is 1, a count that takes in t * x is not 0. The rest of the count is y.",
            "(= (gate (times s x) (reciprocal c)) (gate (times s x) (reciprocal (one_for_zero c))))",
            ["(= c (plus (times t x) y))", "(distinct t zero)", "(not (negative (times t x)))", "(not (negative y))"],
            [*_SCALES, "(finite c)", "(flag (times s x))"],
        ),
    ],
    "minus infinity": [
        Lemma("It takes in a finite number, and itself.", "(= (plus down x) (plus down down) down)", ["(finite x)"]),
        Lemma(
            "It leaves a maximum, and its exponential is 0.",
            "(and (= (greatest down x) x) (= (exponential down) zero))",
        ),
        Lemma(
            "An index i that is below b does not find it at a position p from b on.",
            "(= (gate (hit i p) down) zero)",
            ["(less i b)", "(not (less p b))"],
        ),
    ],
    "clamped count": [
        Lemma(
            "A whole number that is not negative is 0 or at least 1.",
            "(= (one_for_zero x) (greatest x one))",
            ["(whole x)", "(not (negative x))"],
        ),
    ],
    "count of zero": [
        Lemma(
            "A sum or a maximum of numbers that are not negative is 0 exactly where each of them is.",
            "(= (= (plus x y) zero) (= (greatest x y) zero) (and (= x zero) (= y zero)))",
            ["(not (negative x))", "(not (negative y))"],
        ),
        Lemma(
            "A total x that is 0 with its count c gives a quotient that is NaN, or else c is not 0.",
            "(or (= (times x (reciprocal c)) nan) (= (reciprocal c) (reciprocal (one_for_zero c))))",
            ["(=> (= c zero) (= x zero))"],
        ),
    ],
    "common factor": [
        Lemma(
            "A finite factor leaves a sum.", "(= (plus (times z x) (times z y)) (times z (plus x y)))", ["(finite z)"]
        ),
        Lemma("A gate leaves a sum.", "(= (plus (gate f x) (gate f y)) (gate f (plus x y)))"),
    ],
    "polynomial": [
        Lemma(
            "A product of finite numbers is multiplied out.",
            "(= (times z (plus x y)) (plus (times z x) (times z y)))",
            ["(finite z)"],
            ["(finite x)", "(finite y)"],
        ),
        Lemma(
            "One over a product is the product of one over each factor.",
            "(= (reciprocal (times s x)) (times (reciprocal s) (reciprocal x)))",
            ["(distinct (times s x) zero)"],
            ["(finite s)", "(finite x)"],
            _RECIPROCAL_HINTS,
        ),
        Lemma(
            "Two reciprocals undo each other.",
            "(= (reciprocal (reciprocal x)) x)",
            given=["(finite x)", "(distinct x zero)"],
        ),
        Lemma(
            "A square undoes a finite root.", "(= (times (root x) (root x)) x)", ["(finite (root x))"], [_ROOT_AXIOM]
        ),
    ],
    "square of a root": [
        Lemma("A square undoes a root.", "(= (times (root x) (root x)) x)", ["(not (negative x))"], [_ROOT_AXIOM]),
    ],
    "square of a flag": [Lemma("A flag is its square.", "(= (times f f) f)", ["(flag f)"])],
    "zero times a finite number": [Lemma("The product is 0.", "(= (times zero x) zero)", ["(finite x)"])],
    "gate of a finite number": [
        Lemma("The gate is a product.", "(= (gate f x) (times f x))", ["(flag f)", "(finite x)"])
    ],
}
