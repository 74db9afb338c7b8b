"""Walking and rebuilding terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache

from dpverify.ir.terms import IntLike, Polynomial, Term, all_of, any_of, app, eq, ite, lift, nonneg, polynomial


def subterms(roots: Iterable[Term]) -> Iterator[Term]:
    """Each distinct subterm once, after its arguments."""
    seen: set[Term] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        term, expanded = stack.pop()
        if expanded:
            yield term
        elif term not in seen:
            seen.add(term)
            stack.append((term, True))
            stack.extend([(arg, False) for arg in reversed(term.args)])


def rebuild(term: Term, args: Sequence[Term]) -> Term:
    """The same operation on other arguments, simplified."""
    new = tuple(args)
    return term if new == term.args else _rebuilt(term, new)


@cache
def _rebuilt(term: Term, args: tuple[Term, ...]) -> Term:
    match term.op:
        case "poly":
            new = dict(zip(term.args, args, strict=True))
            total: Polynomial = {}
            for monomial, coefficient in term.data:
                part = new[monomial[0]] if monomial else lift(1)
                for atom in monomial[1:]:
                    part *= new[atom]
                for m, c in part.poly.items():
                    total[m] = total.get(m, 0) + c * coefficient
            return polynomial(total)
        case "app":
            return app(term.data, term.sort, *args)
    return _BUILDERS[term.op](*args)


_BUILDERS: dict[str, Callable[..., Term]] = {
    "div": Term.__floordiv__,
    "mod": Term.__mod__,
    "ite": ite,
    "nonneg": nonneg,
    "zero": lambda a: eq(a, 0),
    "same": eq,
    "and": lambda *parts: all_of(parts),
    "or": lambda *parts: any_of(parts),
    "not": Term.__invert__,
}


def substitution(mapping: Mapping[Term, IntLike]) -> Callable[[Term], Term]:
    """A function that replaces each key (a variable, an atom or a condition) by its value, all at once."""
    done = {key: lift(value) for key, value in mapping.items()}
    variables = frozenset(mapping) if all(key.op == "var" for key in mapping) else None

    def visit(term: Term) -> Term:
        if variables is not None and variables.isdisjoint(term.free):
            return term
        if term not in done:
            done[term] = rebuild(term, [visit(arg) for arg in term.args])
        return done[term]

    return visit


def substitute(term: Term, mapping: Mapping[Term, IntLike]) -> Term:
    return substitution(mapping)(term)


def interpret(term: Term, meaning: Callable[[Term], Term]) -> Term:
    """Replaces each application, innermost first, by what `meaning` makes of it."""
    done: dict[Term, Term] = {}
    for part in subterms([term]):
        new = rebuild(part, [done[arg] for arg in part.args])
        done[part] = meaning(new) if part.op == "app" else new
    return done[term]
