"""To a listing an address is a number. Where one is used, it must be one region's base plus an offset."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dpverify.base.errors import InputError, Unmodelled
from dpverify.ir.program import Abort, Address, Block, Position, branch
from dpverify.ir.rewrite import substitute, subterms
from dpverify.ir.terms import FALSE, TRUE, ZERO, IntLike, Sort, Term, all_of, app, eq, polynomial
from dpverify.model import BASE

_UNUSABLE = {
    "owned": "dpoOwnedAt was given a q or p that is not the step's own",
    "shared": "dpoSharedAt was given a p that is not the step's own",
}
_MOST_CASES = 256


def base(region: str, index: IntLike = 0) -> Term:
    return app(BASE + region, Sort.INT, index)


def unusable(region: str) -> Term:
    """What a helper gives in place of this region's base when it is asked wrongly."""
    return base(region, -1)


def using(addresses: Sequence[Term], command: Callable[..., Block], at: Position) -> Block:
    """The command on these addresses, under branches that tell which regions they lie in, if any."""
    cases = 0

    def resolve(known: tuple[Address, ...], pending: Sequence[Term]) -> Block:
        nonlocal cases
        if (cases := cases + 1) > _MOST_CASES:
            raise InputError(f"this command's addresses split into more than the limit of {_MOST_CASES} cases", *at[:2])
        if not pending:
            return command(*known)
        address = pending[0]
        for atom in _atoms(address):
            if atom.op == "ite" and _mentions_base(atom):
                condition = atom.args[0]
                yes, no = ([substitute(term, {condition: side}) for term in pending] for side in (TRUE, FALSE))
                return branch(condition, resolve(known, yes), resolve(known, no), at)
        multiples, offset = _split(address, at)
        block: Block = (Abort("uses an address that is not one region's base plus an offset", at),)
        for atom in multiples:
            region, (index,) = atom.data.removeprefix(BASE), atom.args
            alone = all_of(eq(multiple, int(other is atom)) for other, multiple in multiples.items())
            if region in _UNUSABLE and atom is unusable(region):
                use: Block = (Abort(f"uses an address that names no region: {_UNUSABLE[region]}", at),)
            else:
                use = resolve((*known, Address(region, offset, index)), pending[1:])
            block = branch(alone, use, block, at)
        return block

    return resolve((), addresses)


def _atoms(term: Term) -> list[Term]:
    return [atom for monomial in term.poly for atom in monomial]


def _is_base(term: Term) -> bool:
    return term.op == "app" and term.data.startswith(BASE)


def _mentions_base(term: Term) -> bool:
    return any(map(_is_base, subterms([term])))


def _split(address: Term, at: Position) -> tuple[dict[Term, Term], Term]:
    """address = sum of multiple * base, plus offset."""
    if _mentions_base(address) and not any(map(_is_base, _atoms(address))):
        raise Unmodelled("an address is computed by dividing another, so it depends on where regions lie", *at[:2])
    multiples: dict[Term, Term] = {}
    offset = ZERO
    for monomial, coefficient in address.poly.items():
        position = next((i for i, atom in enumerate(monomial) if _is_base(atom)), None)
        if position is None:
            offset += polynomial({monomial: coefficient})
        else:
            atom, rest = monomial[position], monomial[:position] + monomial[position + 1 :]
            multiples[atom] = multiples.get(atom, ZERO) + polynomial({rest: coefficient})
    return multiples, offset
