"""What each operation on numbers means, in SMT-LIB: IEEE 754 with no rounding, no overflow and a single zero."""

from __future__ import annotations

import re
from collections.abc import Mapping

_SORT = "(declare-datatype Number ((nan) (up) (down) (real (value Real))))"

# The arguments, the sort and the body of each. A body uses only earlier ones. Unlike `same`, = holds of two NaNs.
_MEANINGS: Mapping[str, tuple[str, str, str]] = {
    "zero": ("", "Number", "(real 0.0)"),
    "one": ("", "Number", "(real 1.0)"),
    "finite": ("a", "Bool", "((_ is real) a)"),
    "whole": ("a", "Bool", "(=> (finite a) (is_int (value a)))"),
    "flag": ("a", "Bool", "(or (= a zero) (= a one))"),
    "same": ("ab", "Bool", "(and (distinct a nan) (= a b))"),
    "less": (
        "ab",
        "Bool",
        "(ite (and (finite a) (finite b)) (< (value a) (value b)) (and (distinct a b nan) (or (= a down) (= b up))))",
    ),
    "positive": ("a", "Bool", "(less zero a)"),
    "negative": ("a", "Bool", "(less a zero)"),
    "minus": ("a", "Number", "(ite (finite a) (real (- (value a))) (ite (= a up) down (ite (= a down) up nan)))"),
    "plus": (
        "ab",
        "Number",
        "(ite (finite a) (ite (finite b) (real (+ (value a) (value b))) b) (ite (or (finite b) (= a b)) a nan))",
    ),
    "times": (
        "ab",
        "Number",
        "(ite (and (finite a) (finite b)) (real (* (value a) (value b)))"
        " (ite (or (= a nan) (= b nan) (= a zero) (= b zero)) nan (ite (= (positive a) (positive b)) up down)))",
    ),
    "divided": (
        "ab",
        "Number",
        "(ite (or (= a nan) (= b nan)) nan (ite (not (finite b)) (ite (finite a) zero nan)"
        " (ite (= b zero) (ite (= a zero) nan (ite (positive a) up down))"
        " (ite (finite a) (real (/ (value a) (value b))) (ite (positive b) a (minus a))))))",
    ),
    "reciprocal": ("a", "Number", "(divided one a)"),
    "greatest": ("ab", "Number", "(ite (or (= a nan) (= b nan)) nan (ite (less a b) b a))"),
    "absolute": ("a", "Number", "(ite (negative a) (minus a) a)"),
    "floored": ("a", "Number", "(ite (finite a) (real (to_real (to_int (value a)))) a)"),
    "gate": ("ab", "Number", "(ite (= a zero) zero b)"),
    "hit": ("ab", "Number", "(ite (same a b) one zero)"),
    "one_for_zero": ("a", "Number", "(ite (= a zero) one a)"),
    "root": ("a", "Number", "(ite (negative a) nan (ite (finite a) (real (Sqrt (value a))) a))"),
    "exponential": ("a", "Number", "(ite (finite a) (real (Exp (value a))) (ite (= a down) zero a))"),
    "logarithm": (
        "a",
        "Number",
        "(ite (negative a) nan (ite (= a zero) down (ite (finite a) (real (Log (value a))) a)))",
    ),
}
_UNKNOWN = ("Sqrt", "Exp", "Log")  # functions of reals, of which a lemma states all that it assumes


def definitions(formulas: str) -> str:
    """Of all that these formulas use."""
    used, lines = set(re.findall(r"\w+", formulas)), []
    for name, (arguments, sort, body) in reversed(list(_MEANINGS.items())):
        if name in used:
            used.update(re.findall(r"\w+", body))
            lines.append(f"(define-fun {name} ({' '.join(f'({each} Number)' for each in arguments)}) {sort} {body})")
    lines += [f"(declare-fun {name} (Real) Real)" for name in _UNKNOWN if name in used]
    return "".join(f"{line}\n" for line in (_SORT, *reversed(lines)))
