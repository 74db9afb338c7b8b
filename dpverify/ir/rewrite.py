"""Walking and rebuilding terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache

from dpverify.ir.terms import IntLike, Polynomial, Term, all_of, any_of, app, eq, ite, lift, nonneg, polynomial


def subterms(roots: Iterable[Term]) -> Iterator[Term]:
    """Each distinct subterm once, after its arguments."""
    seen: set[Term] = set()
    stack: list[tuple[Term, Iterator[Term]]] = []
    pending = iter(roots)
    while True:
        for term in pending:
            if term not in seen:
                seen.add(term)
                if term.args:
                    stack.append((term, pending))
                    pending = iter(term.args)
                    break
                yield term
        else:
            if not stack:
                return
            term, pending = stack.pop()
            yield term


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
    return _substitution(tuple(mapping.items()))


@lru_cache(maxsize=512)  # the same values are put into many terms, which share their parts
def _substitution(pairs: tuple[tuple[Term, IntLike], ...]) -> Callable[[Term], Term]:
    done = {key: lift(value) for key, value in pairs}
    variables = frozenset(done) if all(key.op == "var" for key in done) else None

    def visit(term: Term) -> Term:
        if term in done:
            return done[term]
        if variables is not None and variables.isdisjoint(term.free):
            return term
        args = tuple(map(visit, term.args))
        new = done[term] = term if args == term.args else _rebuilt(term, args)
        return new

    return visit


def substitute(term: Term, mapping: Mapping[Term, IntLike]) -> Term:
    return _substitution(tuple(mapping.items()))(term)


def interpret(term: Term, meaning: Callable[[Term], Term]) -> Term:
    """Replaces each application, innermost first, by what `meaning` makes of it."""
    done: dict[Term, Term] = {}
    for part in subterms([term]):
        args = tuple(map(done.__getitem__, part.args))
        new = part if args == part.args else _rebuilt(part, args)
        done[part] = meaning(new) if part.op == "app" else new
    return done[term]
