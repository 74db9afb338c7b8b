"""Changes the variables of a sum to the indices that its body uses.

    Σ over v with g(v) of f(e(v))  =  Σ over b with g(u(b)) and e(u(b)) = b of f(b),   if g(v) implies u(e(v)) = v

The inverse u is guessed, and the solver proves the condition. So a bad guess can lose a proof but not make one.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from dpverify.ir.rewrite import substitute, subterms
from dpverify.ir.terms import Term, all_of, eq, implies, polynomial, without
from dpverify.parallel.algebra.scopes import Scope


def linear(term: Term, atom: Term) -> tuple[Term, Term] | None:
    """(a, b) with term = a*atom + b, where neither mentions the atom."""
    factor = polynomial({rest: c for m, c in term.poly.items() if (rest := without(m, (atom,))) is not None})
    offset = term - factor * atom
    return None if not factor.poly or atom in subterms([factor, offset]) else (factor, offset)


def root(term: Term, atom: Term) -> Term | None:
    """The atom's value where the term is 0, if it has a coefficient of 1 or -1."""
    match linear(term, atom):
        case factor, offset if factor.op == "const" and abs(factor.data) == 1:
            return -factor * offset
    return None


def conjuncts(guard: Term) -> tuple[Term, ...]:
    return guard.args if guard.op == "and" else (guard,)


def inverse(
    scope: Scope, variables: Sequence[Term], guard: Term, coordinates: Mapping[Term, Term]
) -> dict[Term, Term] | None:
    """Some of the variables in terms of the others and of the new names, given what each name stands for."""
    equations = [term - name for name, term in coordinates.items()]
    equations += [
        part.args[0] for part in conjuncts(guard) if part.op == "zero" and not part.free.isdisjoint(variables)
    ]
    solved: dict[Term, Term] = {}
    while step := next(_steps(equations, [v for v in variables if v not in solved]), None):
        at, atom, value = step
        equations = [substitute(equation, {atom: value}) for n, equation in enumerate(equations) if n != at]
        solved = {variable: substitute(term, {atom: value}) for variable, term in solved.items()}
        if atom.op == "var":
            solved[atom] = value
    undone = all_of(eq(substitute(term, coordinates), variable) for variable, term in solved.items())
    return solved if scope.implies(implies(guard, undone)) else None


def _steps(equations: Sequence[Term], unknowns: Sequence[Term]) -> Iterator[tuple[int, Term, Term]]:
    """Ways to use up one equation, the exact ones first: its position, an atom, and the atom's value."""
    numbered = list(enumerate(equations))
    for (at, equation), variable in product(numbered, unknowns):
        if (value := root(equation, variable)) is not None:
            yield at, variable, value
    for at, equation in numbered:
        for atom in equation.args if equation.op == "poly" else (equation,):
            value = root(equation, atom) if atom.op == "div" and not atom.free.isdisjoint(unknowns) else None
            if value is not None and value.free.isdisjoint(unknowns):
                yield at, atom, value
    for (at, equation), variable in product(numbered, unknowns):
        if parts := linear(equation, variable):
            yield at, variable, -parts[1] // parts[0]


def determined(scope: Scope, guard: Term, variable: Term) -> Term | None:
    """The one value that the guard leaves the variable, as with the rank that owns a coordinate."""
    guesses = list(dict.fromkeys(_guesses(scope, guard, variable)))
    guesses.sort(key=lambda guess: guess.free <= scope.known.free)  # "the last rank" may be right only by chance
    return next((guess for guess in guesses if scope.implies(implies(guard, eq(variable, guess)))), None)


def _guesses(scope: Scope, guard: Term, variable: Term) -> Iterator[Term]:
    for term in subterms([guard]):
        if term.op in ("div", "mod") and variable not in term.args[1].free:
            if (value := root(term.args[0], variable)) is not None:
                yield value % term.args[1]
        elif term.op in ("nonneg", "zero") and (parts := linear(term.args[0], variable)):
            factor, offset = parts
            if (offset.free or factor.free) and (term.op == "zero" or scope.implies(factor < 0)):
                yield offset // -factor


def counted(scope: Scope, guard: Term, variable: Term, others: Sequence[Term]) -> tuple[Term, Term] | None:
    """How many values the variable takes, and the guard without it, if they are an interval of their own."""
    lows, ends = dict[Term, None](), dict[Term, None]()
    for term in subterms([guard]):
        value = root(term.args[0], variable) if term.op == "nonneg" else None
        if value is not None and value.free.isdisjoint(others):
            rising = term.args[0].poly[(variable,)] > 0
            (lows if rising else ends)[value if rising else value + 1] = None
    for low, end in product(lows, ends):
        rest = substitute(guard, {variable: low})
        if scope.implies(eq(guard, rest & (variable >= low) & (variable < end))):
            return end - low, rest
    return None
