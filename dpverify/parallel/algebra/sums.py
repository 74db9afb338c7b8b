"""Sums and maxima whose length is a size, in normal form.

A `sum` atom is one monomial, summed over the values of its variables that meet its guard. The variables are the very
indices at which the monomial reads its unknowns. So the same elements give the same body however they were sharded,
and only the guards differ: sums whose guards tile a whole input become the sum over that input.

A `greatest` atom is likewise, and is any number where its guard has no solution.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from dpverify.ir import terms
from dpverify.ir.rewrite import substitute, substitution
from dpverify.ir.terms import Term, all_of, any_of, below, eq, ite
from dpverify.parallel.algebra import reindex, sizes
from dpverify.parallel.algebra.atoms import Algebra
from dpverify.parallel.algebra.expressions import Index, Rational, Sort, fresh_variable
from dpverify.parallel.algebra.extended import Value
from dpverify.parallel.algebra.polynomials import ANY, NEGATIVE, NIL, NONZERO, ONE, ZERO, Atom, Monomial, Poly, add
from dpverify.parallel.algebra.scopes import Scope

_BINDERS = ("sum", "greatest")


class Domain(NamedTuple):
    variables: tuple[Term, ...]
    guard: Term

    def without(self, variable: Term, guard: Term) -> Domain:
        return Domain(tuple(other for other in self.variables if other is not variable), guard)


class Sums:
    def __init__(self, ring: Algebra) -> None:
        self.ring = ring
        self.used = False
        self._guards: dict[tuple[Scope, Poly], list[Term]] = defaultdict(list)

    def total(self, scope: Scope, variable: Term, pieces: Sequence[tuple[Term, Poly]]) -> Poly:
        """The sum over the variable, given the body under each of some guards that exclude each other."""
        guards: dict[tuple[Monomial, Rational], list[Term]] = defaultdict(list)
        for guard, body in pieces:
            for term in add(self._unclamped(m).scaled(c) for m, c in body.terms.items()).terms.items():
                guards[term].append(guard)
        parts = (self._sum(scope, Domain((variable,), any_of(where)), Poly({m: c})) for (m, c), where in guards.items())
        return self.merged(scope, add(parts))

    def _unclamped(self, monomial: Monomial) -> Poly:
        """A count n cancels against max(1, n) beside a sum that is 0 where n is, as in a masked mean times its weight.

        At the top of a proof a split on n = 0 would show this, but the body of a sum is not split on data.
        """
        ring, powers = self.ring, dict(monomial)
        for clamp in (ring.atoms[at] for at, p in monomial if p == -1):
            parts = [part for part in clamp.args if part != ONE] if clamp.op == "max" and ONE in clamp.args else []
            count = ring.lone(parts[0]) if len(parts) == 1 else None
            if count and count.sort is Sort.INT and powers.get(count.number) == 1:
                rest = tuple(item for item in monomial if item[0] not in (clamp.number, count.number))
                sums = [ring.atoms[at] for at, p in rest if p > 0 and ring.atoms[at].op == "sum"]
                if any(self._is_factor(count, each.data, each.args[0]) for each in sums):
                    return self._unclamped(rest)
        return Poly({monomial: 1})

    def _sum(self, scope: Scope, domain: Domain, body: Poly) -> Poly:
        ring, parts = self.ring, []
        for monomial, coefficient in body.terms.items():
            inside = tuple(item for item in monomial if not ring.atoms[item[0]].free.isdisjoint(domain.variables))
            outside = Poly({tuple(item for item in monomial if item not in inside): coefficient})
            parts.append(ring.times(outside, self._sum_of_monomial(scope, domain, inside), distribute=True))
        return add(parts)

    def _sum_of_monomial(self, scope: Scope, domain: Domain, monomial: Monomial) -> Poly:
        ring, body = self.ring, Poly({monomial: 1})
        nested = [(at, p) for at, p in monomial if ring.atoms[at].op == "sum"]
        if len(nested) == 1 and nested[0][1] == 1:
            domain, inner = self._flattened(scope, domain, ring.atoms[nested[0][0]])
            rest = Poly({tuple(item for item in monomial if item not in nested): 1})
            return self._sum(scope, domain, ring.times(rest, inner, distribute=True))
        if not domain.variables:
            return body if scope.decide(domain.guard) else ZERO
        for part, variable in product(reindex.conjuncts(domain.guard), domain.variables):
            equation = part.args[0] if part.op == "not" else part
            value = reindex.root(equation.args[0], variable) if equation.op == "zero" else None
            if value is not None:  # one term of the sum, or all but one
                others = all_of(other for other in reindex.conjuncts(domain.guard) if other is not part)
                point = self._at_point(
                    scope, domain.without(variable, substitute(others, {variable: value})), body, {variable: value}
                )
                return point if part is equation else self._sum(scope, domain._replace(guard=others), body) - point
        domain, body = self._reindexed(scope, domain, body)
        count = ONE
        for variable in [v for v in domain.variables if all(v not in a.free for a in ring.atoms_of([body]))]:
            if (value := reindex.determined(scope, domain.guard, variable)) is not None:
                domain = domain.without(variable, substitute(domain.guard, {variable: value}))
            elif found := reindex.counted(scope, domain.guard, variable, domain.variables):
                count, domain = ring.times(count, self.number(scope, found[0])), domain.without(variable, found[1])
        if not domain.variables:
            return ring.times(count, body) if scope.decide(domain.guard) else ZERO
        parts = [self._bound(scope, "sum", domain, Poly({m: 1})).scaled(c) for m, c in body.terms.items()]
        return ring.times(count, add(parts), distribute=True)

    def _at_point(self, scope: Scope, domain: Domain, body: Poly, values: Mapping[Term, Term]) -> Poly:
        if not domain.variables and not scope.decide(domain.guard):
            return ZERO
        body = self.renamed(scope, body, substitution(values), settled=not domain.variables)
        return self._sum(scope, domain, body) if domain.variables else body

    def number(self, scope: Scope, term: Term) -> Poly:
        term = scope.simplify(term)
        if scope.levels.keys().isdisjoint(term.free):
            return sizes.size_value(self.ring, scope, term)
        return sizes.index_value(self.ring, scope.index(term))

    def _flattened(self, scope: Scope, domain: Domain, inner: Atom) -> tuple[Domain, Poly]:
        names = {variable: fresh_variable() for variable in inner.data.variables}
        joined = Domain((*domain.variables, *names.values()), domain.guard & substitute(inner.data.guard, names))
        return joined, self.renamed(scope, inner.args[0], substitution(names))

    def _uses(self, body: Poly) -> Iterator[tuple[Term, tuple[str, int], Index | None]]:
        """Each index in the body, with where it is used, and the length of the dimension that it is for."""
        for atom in self.ring.reachable([body]):
            if atom.op == "index":
                yield atom.data, ("~", 0), None
            elif atom.op == "cell":
                source, index = atom.data
                for at, part in enumerate(index):
                    if isinstance(part, Term):
                        yield part, (source.name, at), source.shape[at] if source.shape else None

    def _reindexed(self, scope: Scope, domain: Domain, body: Poly) -> tuple[Domain, Poly]:
        """The same sum with its variables named after the body's indices, where those determine them."""
        atoms = self.ring.reachable([body])
        bound = {variable for atom in atoms if atom.op in _BINDERS for variable in atom.data.variables}
        uses: dict[Term, set[tuple[str, int]]] = defaultdict(set)
        for term, use, _ in self._uses(body):
            if not term.free.isdisjoint(domain.variables) and term.free.isdisjoint(bound):
                uses[term].add(use)
        height = 1 + max([atom.height for atom in atoms], default=0)
        names = (terms.var(f"bound.{height}.{at}") for at in range(len(uses) + len(domain.variables)))
        ordered = sorted(uses, key=lambda term: sorted(uses[term]))
        spare = list(names)
        coordinates = dict(zip(spare, ordered, strict=False))
        solved = reindex.inverse(scope, domain.variables, domain.guard, coordinates)
        if solved is None:
            solved, coordinates = {}, {}
        guard = substitute(domain.guard & all_of(eq(name, term) for name, term in coordinates.items()), solved)
        kept = list(coordinates)
        for variable in [variable for variable in domain.variables if variable not in solved]:
            value = reindex.determined(scope, guard, variable) if coordinates else None
            if value is None:
                kept.append(value := spare[len(kept)])
            guard = substitute(guard, {variable: value})
            solved = {**{v: substitute(term, {variable: value}) for v, term in solved.items()}, variable: value}
        named, replace = {term: name for name, term in coordinates.items()}, substitution(solved)
        return Domain(tuple(kept), guard), self.renamed(scope, body, lambda term: named.get(term, replace(term)))

    def renamed(self, scope: Scope, body: Poly, change: Callable[[Term], Term], settled: bool = False) -> Poly:
        """The body with each index changed. They are `settled` if they then use only the scope's variables."""
        ring = self.ring
        done: dict[int, Poly] = {}

        def of_index(index: Index, length: Index | None) -> Index:
            if isinstance(index, int) or (new := change(index)) is index:
                return index
            if settled and not any(variable.data.startswith("bound.") for variable in new.free):
                return scope.index(new, length)
            return new.data if new.op == "const" else new

        def of_atom(atom: Atom) -> Poly:
            if not atom.free:
                return atom.poly
            if atom.op == "index":
                return sizes.index_value(ring, of_index(atom.data, None))
            if atom.op == "cell":
                source, index = atom.data
                lengths = source.shape or [None] * len(index)
                return sizes.cell(ring, scope, source, tuple(map(of_index, index, lengths)))
            args = [of_poly(arg) for arg in atom.args]
            if atom.op not in (*_BINDERS, "empty"):
                return ring.rebuilt(atom, args)
            domain = atom.data._replace(guard=substitute(atom.data.guard, {v: change(v) for v in atom.free}))
            if atom.op == "sum" and list(args[0].terms.values()) != [1]:
                return add(self._atom("sum", domain, Poly({m: 1}), ANY).scaled(c) for m, c in args[0].terms.items())
            return self._atom(atom.op, domain, args[0], atom.sign)

        def of_poly(poly: Poly) -> Poly:
            for atom in ring.atoms_of([poly]):
                if atom.number not in done:
                    done[atom.number] = of_atom(atom)
            return add(ring.product(c, [(done[at], p) for at, p in m]) for m, c in poly.terms.items())

        return of_poly(body)

    def _boxes(self, scope: Scope, variables: Sequence[Term], body: Poly) -> Iterator[Term]:
        """The guards under which each variable runs through a whole dimension."""
        lengths: dict[Term, dict[Index, None]] = {variable: {} for variable in variables}
        for term, _, length in self._uses(body):
            if term in lengths and length is not None:
                lengths[term][length] = None
        bounds = {a.data[0].high: None for a in self.ring.reachable([body]) if a.op == "cell" and a.sort is Sort.INT}
        others = [
            *(bound for bound in bounds if bound is not None),
            *sorted(scope.at(0).known.free - scope.levels.keys(), key=str),
        ]
        for box in product(*[list(lengths[variable])[:1] or others for variable in variables]):
            yield all_of(below(v, scope.simplify(terms.lift(length))) for v, length in zip(variables, box, strict=True))

    def _bound(self, scope: Scope, op: str, domain: Domain, body: Poly) -> Poly:
        """The atom, with the same guard for all that are equivalent here."""
        self.used = True
        if scope.implies(~domain.guard) and op == "sum":
            return ZERO
        seen = [guard for level in range(scope.level + 1) for guard in self._guards[scope.at(level), body]]
        boxes = list(self._boxes(scope, domain.variables, body))
        usable = (guard for guard in (*boxes, *seen) if _names(guard) == _names(domain.guard))
        domain = domain._replace(guard=next((g for g in usable if scope.implies(eq(g, domain.guard))), domain.guard))
        self._guards[scope, body].append(domain.guard)
        if op == "sum" and domain.guard in boxes and self._picks_one(scope, domain, body):
            return ONE
        sign = self.ring.sign(body)
        return self._atom(
            op, domain, body, sign if domain.guard in boxes and self._never_empty(scope, domain) else sign | NIL
        )

    def _never_empty(self, scope: Scope, domain: Domain) -> bool:
        return scope.at(0).implies(substitute(domain.guard, dict.fromkeys(domain.variables, 0)))

    def _picks_one(self, scope: Scope, domain: Domain, body: Poly) -> bool:
        """Whether the body is `label = variable`, for a label that always lies in the domain."""
        ring, (variable, *more) = self.ring, domain.variables
        atom = ring.lone(body)
        if more or atom is None or atom.op != "zero":
            return False
        for label in ring.atoms_of(atom.args):
            if label.op == "cell" and label.sort is Sort.INT and variable not in label.free:
                low, high = label.data[0].low, label.data[0].high
                if ring.zero(label.poly - sizes.index_value(ring, variable)) == body and None not in (low, high):
                    return scope.implies(terms.implies((variable >= low) & (variable < high), domain.guard))
        return False

    def _atom(self, op: str, domain: Domain, body: Poly, sign: int) -> Poly:
        ring = self.ring
        if op == "sum" and any(self._is_factor(other, domain, body) for other in ring.atoms if other.poly is ZERO):
            return ZERO
        sort = Sort.BOOL if op == "empty" else Sort.INT if ring.is_integer(body) else Sort.REAL
        sign = ANY if sign & NONZERO == NONZERO else sign
        made = ring.atom(op, (body,), domain, sort=sort, sign=sign, free=domain.guard.free)
        made.free -= set(domain.variables)
        made.height = 1 + max([atom.height for atom in ring.atoms_of([body])], default=0)
        return made.poly

    def _is_factor(self, nothing: Atom, domain: Domain, body: Poly) -> bool:
        """Whether the sum of this body is 0 where `nothing` is, since that sums a factor that is never negative."""
        if nothing.op != "sum" or nothing.data != domain or self.ring.sign(nothing.args[0]) & NEGATIVE:
            return False
        return all(set(factor) <= set(monomial) for factor in nothing.args[0].terms for monomial in body.terms)

    def merged(self, scope: Scope, value: Poly) -> Poly:
        """Joins the sums of one body whose guards, weighted by their coefficients, tile its dimensions or cancel."""
        ring = self.ring
        alike: dict[tuple[Monomial, Poly, tuple[Term, ...]], list[tuple[Monomial, Term]]] = defaultdict(list)
        for monomial in value.terms if self.used else ():
            for at, p in monomial:
                if p == 1 and (atom := ring.atoms[at]).op == "sum":
                    rest = tuple(item for item in monomial if item[0] != at)
                    alike[rest, atom.args[0], atom.data.variables].append((monomial, atom.data.guard))
        for (rest, body, variables), members in alike.items():
            if len(members) < 2 or any(monomial not in value.terms for monomial, _ in members):
                continue
            weights = [value.terms[monomial] for monomial, _ in members]
            scale = math.lcm(*[weight.denominator for weight in weights])
            count = sum(ite(guard, int(w * scale), 0) for w, (_, guard) in zip(weights, members, strict=True))
            for weight, box in product(dict.fromkeys([*weights, 0, sum(weights)]), self._boxes(scope, variables, body)):
                if scope.implies(eq(count, ite(box, int(weight * scale), 0))):
                    whole = self._bound(scope, "sum", Domain(variables, box), body)
                    joined = ring.times(Poly({rest: 1}), whole).scaled(Fraction(weight))
                    value = value - Poly({monomial: value.terms[monomial] for monomial, _ in members}) + joined
                    break
        return value

    def candidates(self, scope: Scope, variable: Term, pieces: Sequence[tuple[Term, Value]]) -> list[Value]:
        """Values whose maximum is that of the pieces over the variable. Each is -inf where it has no terms."""
        found = []
        for guard, value in pieces:
            domain, body = Domain((variable,), guard), value.poly
            if (inner := self._greatest_of(value)) is not None:
                domain, body = self._flattened(scope, domain, inner)
            found.append(self._greatest(scope, *self._reindexed(scope, domain, body), value.unsigned))
        return self.united(scope, found)

    def is_greatest(self, value: Value) -> bool:
        return self._greatest_of(value) is not None

    def _greatest_of(self, value: Value) -> Atom | None:
        atom = self.ring.lone(value.poly)
        if atom is None or atom.op != "greatest" or value.nan.terms or value.up.terms:
            return None
        empty = self.ring.lone(value.down)
        return atom if not value.down.terms or (empty and (empty.op, empty.data) == ("empty", atom.data)) else None

    def _greatest(self, scope: Scope, domain: Domain, body: Poly, unsigned: bool) -> Value:
        poly = self._bound(scope, "greatest", domain, body)
        atom = self.ring.lone(poly)
        assert atom is not None
        filled = scope.implies(substitute(atom.data.guard, dict.fromkeys(domain.variables, 0)))
        return Value(
            poly, down=ZERO if filled else self._atom("empty", atom.data, body, ANY), unsigned=unsigned and filled
        )

    def united(self, scope: Scope, values: Sequence[Value]) -> list[Value]:
        """The values of a maximum, with those of one body joined, and constants in place of maxima of constants."""
        guards: dict[tuple[tuple[Term, ...], Poly], list[Term]] = defaultdict(list)
        others = []
        for value in values:
            if (atom := self._greatest_of(value)) is None:
                others.append(value)
            else:
                guards[atom.data.variables, atom.args[0]].append(atom.data.guard)
        return others + [
            self._greatest(scope, Domain(v, any_of(where)), body, False) for (v, body), where in guards.items()
        ]

    def plain(self, value: Value) -> Value:
        """A maximum of one value, as that value."""
        atom = self._greatest_of(value)
        if atom is None or any(not a.free.isdisjoint(atom.data.variables) for a in self.ring.atoms_of(atom.args)):
            return value
        return value._replace(poly=atom.args[0])


def _names(guard: Term) -> set[Term]:
    return {variable for variable in guard.free if variable.data.startswith("bound.")}
