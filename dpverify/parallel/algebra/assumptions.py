"""What a normal form may take for granted: the branches that were taken, and that the reference's result is finite."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import lift
from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.algebra.normalise import Bindings, Normaliser
from dpverify.parallel.algebra.polynomials import NEGATIVE, NIL, NONNEGATIVE, NONZERO, ONE, POSITIVE, ZERO, Poly
from dpverify.parallel.algebra.scopes import Scope, Split

# Where one of these is finite, so are its arguments.
_STRICT = ("add", "mul", "pow", "abs", "floor", "sqrt", "log", "sin", "cos")


class Assumptions:
    """Teaches them to a normaliser, and keeps them as conditions for the solver."""

    def __init__(self, normal: Normaliser, true: Sequence[Expr], finite: Sequence[Expr]) -> None:
        self._normal, self._ring = normal, normal.ring
        self._seen: set[object] = set()
        self.conditions: list[Poly] = []
        for node in finite:
            self._finite(node, {}, normal.scope)
        for _ in range(2 if true else 0):  # a later one may simplify an earlier one
            normal.forget()
            for node in true:
                self._assume(node, True)
        if self.conditions:
            normal.forget()
        self.conditions += [ONE - normal.arithmetic.not_finite(normal(node)) for node in finite]
        self.conditions = [condition for condition in dict.fromkeys(self.conditions) if condition != ONE]

    def _assume(self, node: Expr, holds: bool) -> None:
        if node.op == "not":
            self._assume(node.args[0], not holds)
        elif node.op == "all" and holds:
            for arg in node.args:
                self._assume(arg, True)
        else:
            condition = self._normal(node).poly
            self._learn(condition if holds else ONE - condition)

    def _learn(self, condition: Poly) -> None:
        ring = self._ring
        self.conditions.append(condition)
        holds = len(condition.terms) == 1
        literals = condition if holds else ONE - condition
        if list(literals.terms.values()) != [1] or not (holds or ring.lone(literals)):
            return
        for atom in ring.atoms_of([literals]):
            if atom.op not in ("cell", "positive", "zero", "all") or (atom.op == "cell" and atom.sort):
                continue
            atom.poly = ONE if holds else ZERO
            if atom.op == "positive":
                self._restrict(atom.args[0], POSITIVE if holds else NEGATIVE | NIL)
            elif atom.op == "zero":
                self._restrict(atom.args[0], NIL if holds else NONZERO)
            elif atom.op == "all" and holds:
                for part in atom.args:
                    self._learn(part)

    def _restrict(self, value: Poly, sign: int) -> None:
        ring = self._ring
        if ring.sign(value) & sign != NIL:
            ring.restrict(value, sign)
            return
        # It is 0. So is each part if none is negative, and a lone unknown has the value that is left.
        varying = [(ring.lone(Poly({monomial: 1})), c) for monomial, c in value.terms.items() if monomial]
        signs = [ring.sign(Poly({monomial: c})) for monomial, c in value.terms.items()]
        alike = not any(own & NEGATIVE for own in signs) or not any(own & POSITIVE for own in signs)
        for atom, coefficient in varying if alike or len(varying) == 1 else ():
            if atom and atom.op in ("cell", "sum"):
                atom.poly = ZERO if () not in value.terms else ONE.scaled(Fraction(-value.terms[()], coefficient))

    def _finite(self, node: Expr, bindings: Bindings, scope: Scope) -> None:
        """Follows the parts that must be finite if the node is, and learns that their divisors are not 0."""
        key = (node, *[bindings.get(variable) for variable in node.free])
        if key in self._seen or node.op == "const":
            return
        self._seen.add(key)
        try:
            node, bindings = self._normal.resolve(node, bindings, scope) if node.free else (node, bindings)
        except Split:
            return
        op = node.data if node.op == "apply" else node.op
        for arg in node.args if op in (*_STRICT, "copy") else node.args[:1] if op == "div" else ():
            self._finite(arg, bindings, scope)
        if op == "sum" and scope.implies(scope.simplify(substitute(node.data[1], bindings)) > 0):
            self._finite(node.args[0], {**bindings, node.data[0]: lift(0)}, scope)
        if op in ("div", "sqrt", "log") and (value := self._normal.value(node.args[-1], bindings, scope)).finite:
            ring, sign = self._ring, {"div": NONZERO, "sqrt": NONNEGATIVE, "log": POSITIVE}[op]
            self._normal.arithmetic.note_sign(value)
            if ring.sign(value.poly) & ~sign:
                broken = {"div": ring.zero(value.poly), "sqrt": ring.positive(-value.poly)}
                self.conditions.append(ONE - broken[op] if op in broken else ring.positive(value.poly))
                ring.restrict(value.poly, sign)
        if op == "cell" and not node.data[0].finite:
            flags = self._normal.value(node, bindings, scope)
            for atom in self._ring.atoms_of(flags[1:4]):
                self._learn(ONE - atom.poly)
