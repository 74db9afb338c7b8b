"""Formulas as SMT-LIB, with products and quotients either as they are or made linear.

In the linear form a quotient and a product are fresh variables, tied to the rest only by facts that are
true of real quotients and products. So it has every model of the formula, and perhaps more:
`unsat` carries over, `sat` does not.
"""

from __future__ import annotations

import enum
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import chain, combinations, product
from typing import NamedTuple, TypeAlias

from dpverify.ir.functions import facts
from dpverify.ir.rewrite import subterms
from dpverify.ir.terms import TRUE, Monomial, Polynomial, Sort, Term, constant, var
from dpverify.solver.lemmas import Instance, ordered, ordered_widely

Expression: TypeAlias = "str | list[Expression]"


class Encoding(enum.Enum):
    LINEAR = enum.auto()  # products are ordered as their factors are
    LINEAR_WIDE = enum.auto()  # and also where the factors differ by 2, the common one is negative, or none is common
    NATIVE = enum.auto()  # the solver's own products, div and mod
    PRODUCTS = enum.auto()  # LINEAR, with each product's definition as well


class Script(NamedTuple):
    """Declarations and assertions, without check-sat."""

    text: str
    exact: bool  # a model of the text is a model of the formula
    products: tuple[tuple[str, tuple[str, ...]], ...]  # each stand-in variable, with its factors


_RESERVED = re.compile(
    "abs|and|as|distinct|div|exists|false|forall|implies|ite|iff|let|match|mod|not|or|par|rem|select|store|true|xor"
    "|exp|sin|cos|tan|sqrt|pi|to_int|to_real|is_int|divisible"
)


@cache
def symbol(name: str) -> str:
    """A name that SMT-LIB accepts. Different names get different symbols, and none starts with `$`."""
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9_.]*", name):
        return name + "~" if _RESERVED.fullmatch(name) else name
    return "|" + re.sub(r"[^A-Za-z0-9_.'\[\] ]|^[^A-Za-z]", lambda match: f"?{ord(match[0]):x}?", name) + "|"


def _numeral(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _apply(head: str, parts: list[str], empty: str = "") -> str:
    return f"({head} {' '.join(parts)})" if len(parts) > 1 else parts[0] if parts else empty


def encode(
    formula: Term, encoding: Encoding, instances: Sequence[Instance] = (), known_functions: bool = True
) -> Script:
    """With `known_functions`, the facts of those in `ir.functions` are added."""
    return _Encoder(encoding).encode(formula, instances, known_functions)


def parse(text: str) -> list[Expression]:
    """The S-expressions in the text. A comment is left out."""
    stack: list[list[Expression]] = [[]]
    for token in re.findall(r'[()]|\|[^|]*\||"[^"]*"|;.*|[^\s();]+', text):
        if token == "(":
            stack.append([])
        elif token == ")" and len(stack) > 1:
            inner = stack.pop()
            stack[-1].append(inner)
        elif not token.startswith(";"):
            stack[-1].append(token)
    return stack[0]


class _Encoder:
    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.lines: list[str] = []
        self.text: dict[Term, str] = {}
        self.declared: set[str] = set()
        self.quotients: dict[tuple[Term, ...], tuple[str, str]] = {}
        self.products: dict[tuple[str, ...], str] = {}

    def encode(self, formula: Term, instances: Sequence[Instance], known_functions: bool) -> Script:
        assumed = [instance.formula for instance in instances]
        terms = list(subterms([formula, *assumed]))
        if known_functions and (known := facts(terms)) is not TRUE:
            formula &= known
            terms = list(subterms([formula, *assumed]))
        uses = Counter(chain.from_iterable([term.args for term in terms]))
        if any(term.sort is Sort.WORD for term in terms):
            self.lines.append("(declare-sort Word 0)")
        for term in terms:
            if term.op == "poly":
                continue  # written where it is used, so that a comparison can put each monomial on its own side
            text = self.term(term)
            if term.op == "ite" and term.sort is Sort.INT or (uses[term] > 1 and len(text) > 24):
                name = f"$t{len(self.lines)}"
                self.lines.append(f"(define-fun {name} () {term.sort} {text})")
                text = name
            self.text[term] = text
        conjuncts = formula.args if formula.op == "and" else (formula,)
        claims = [f"(assert {self.text[conjunct]})" for conjunct in conjuncts]
        claims += [f"(assert {self.text[instance]}) ; lemma {lemma}" for lemma, instance in instances]
        self._order_products()
        exact = self.encoding is Encoding.PRODUCTS or not self.products
        products = tuple((name, factors) for factors, name in self.products.items())
        return Script("\n".join(self.lines + claims) + "\n", exact, products)

    def _of(self, term: Term) -> str:
        if term not in self.text:
            self.text[term] = self._sum(term.poly)
        return self.text[term]

    def term(self, term: Term) -> str:
        match term.op:
            case "const":
                return str(term.data).lower() if term.sort is Sort.BOOL else _numeral(term.data)
            case "var" | "app":
                name = symbol(term.data)
                if name not in self.declared:
                    self.declared.add(name)
                    self.lines.append(f"(declare-fun {name} ({' '.join(a.sort for a in term.args)}) {term.sort})")
                return f"({name} {' '.join(map(self._of, term.args))})" if term.args else name
            case "div" | "mod":
                return self._division(*term.args)[term.op == "mod"]
            case "nonneg" | "zero":
                poly = term.args[0].poly
                left = {m: c for m, c in poly.items() if c > 0}
                right = {m: -c for m, c in poly.items() if c < 0}
                if self.encoding is Encoding.LINEAR_WIDE:
                    self._bridge(left, right)
                return f"({'=' if term.op == 'zero' else '>='} {self._sum(left)} {self._sum(right)})"
        return f"({'=' if term.op == 'same' else term.op} {' '.join(map(self._of, term.args))})"

    def _sum(self, poly: Polynomial) -> str:
        return _apply("+", [self._scaled(c, monomial) for monomial, c in poly.items()], "0")

    def _scaled(self, coefficient: int, monomial: Monomial, *more: str) -> str:
        factors = [*(self.text[atom] for atom in monomial), *more]
        if not factors:
            return _numeral(coefficient)
        text = self._product(factors)
        return text if coefficient == 1 else f"(* {_numeral(coefficient)} {text})"

    def _product(self, factors: list[str]) -> str:
        if len(factors) == 1 or self.encoding is Encoding.NATIVE:
            return _apply("*", factors)
        key = tuple(sorted(factors))
        if key not in self.products:
            name = self.products[key] = f"$p{len(self.products)}"
            self.lines.append(f"(declare-fun {name} () Int) ; {' * '.join(key)}")
            if self.encoding is Encoding.PRODUCTS:
                self.lines.append(f"(assert (= {name} {_apply('*', list(key))}))")
            for position in range(len(key)):
                self._product([*key[:position], *key[position + 1 :]])
        return self.products[key]

    def _division(self, dividend: Term, divisor: Term) -> tuple[str, str]:
        if (dividend, divisor) not in self.quotients:
            a, b, known = self._of(dividend), self._of(divisor), constant(divisor)
            q, r = f"$q{len(self.quotients)}", f"$r{len(self.quotients)}"
            self.quotients[dividend, divisor] = q, r
            self.lines.append(f"(declare-fun {q} () Int) (declare-fun {r} () Int) ; divmod {a} {b}")
            if self.encoding is Encoding.NATIVE and known is None:
                assumed = native_division(a, b, q, r)
            else:
                multiple = [self._scaled(c, monomial, q) for monomial, c in divisor.poly.items()]
                assumed = division_facts(a, b, q, r, " ".join(multiple))
            self.lines += [f"(assert {fact})" for fact in assumed]
        return self.quotients[dividend, divisor]

    def _bridge(self, left: Polynomial, right: Polynomial) -> None:
        """To compare a*b with c*d, which share no factor, brings in a*d and the like, which share one with each."""
        for one, other in product(left, right):
            if len(one) == len(other) == 2 and set(one).isdisjoint(other):
                for pair in product(one, other):
                    self._product([self.text[atom] for atom in pair])

    def _order_products(self) -> None:
        """For each two products a*f and b*f, with b = 0 among them, says how they are ordered."""
        by_factor: dict[str, dict[str, str]] = {}
        for factors, name in self.products.items():
            for position, factor in enumerate(factors):
                cofactor = self._product([*factors[:position], *factors[position + 1 :]])
                by_factor.setdefault(factor, {"0": "0"})[cofactor] = name
        template = _ordering(self.encoding is Encoding.LINEAR_WIDE)
        for factor, multiples in by_factor.items():
            for (b, bf), (a, af) in combinations(multiples.items(), 2):
                self.lines.append(template.format(a, b, factor, af, bf))


def native_division(a: str, b: str, q: str, r: str) -> list[str]:
    """q, r = divmod(a, b) as Python has it, by SMT-LIB's div and mod. Where b = 0, q = 0."""
    return [
        f"(=> (> {b} 0) (and (= {q} (div {a} {b})) (= {r} (mod {a} {b}))))",
        f"(=> (< {b} 0) (and (= {q} (div (- {a}) (- {b}))) (= {r} (- (mod (- {a}) (- {b}))))))",
        f"(=> (= {b} 0) (and (= {q} 0) (= {r} {a})))",
    ]


def division_facts(a: str, b: str, q: str, r: str, bq: str) -> list[str]:
    """The same without div and mod: a = b*q + r, with r between 0 and b."""
    return [
        f"(= {a} (+ {bq} {r}))",
        f"(=> (> {b} 0) (and (<= 0 {r}) (< {r} {b})))",
        f"(=> (< {b} 0) (and (< {b} {r}) (<= {r} 0)))",
        f"(=> (= {b} 0) (and (= {q} 0) (= {r} {a})))",
    ]


@cache
def _ordering(wide: bool) -> str:
    """The lemma's assertion, with a numbered blank for each argument. Z3 is far slower to expand a define-fun."""
    blanks = [var(f"blank{number}") for number in range(5)]
    lemma = (ordered_widely if wide else ordered)(*blanks)
    encoder = _Encoder(Encoding.NATIVE)
    for term in subterms([lemma]):
        if term.op != "poly":
            encoder.text[term] = f"{{{blanks.index(term)}}}" if term in blanks else encoder.term(term)
    return f"(assert {encoder.text[lemma]}) ; lemma {'widely-' * wide}ordered-products"
