"""Programs: loops and branches around commands on regions of 8-byte words.

The prover and the executor both take exactly this form. Sizes are free variables of its terms.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from dpverify.ir.rewrite import substitution
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, IntLike, Term, constant

WORD = 8  # bytes


class Position(NamedTuple):
    file: str
    line: int  # as reports cite it: a listing's own line number where it has one
    file_line: int  # its position in the file
    caller: Position | None = None  # for a line of a helper: the line of the routine that led there


class Region(NamedTuple):
    """`copies` separate blocks of `words` words each. A name with `[]` is a family: `gradient[].leaf`."""

    name: str
    words: Term
    copies: Term = ONE


class Address(NamedTuple):
    """A place in copy number `index` of a region."""

    region: str
    offset: Term  # in bytes
    index: Term = ZERO  # type: ignore[assignment]


def region_label(region: str, index: int) -> str:
    """The name of one block as users see it: `gradient[2].leaf`."""
    return region.replace("[]", f"[{index}]")


class Store(NamedTuple):
    """Writes the integer `value`, modulo 2^64, as one word. 0 is +0."""

    to: Address
    value: Term
    at: Position


class Copy(NamedTuple):
    """Copies `size` bytes word by word, lowest first. 0 bytes touches nothing."""

    to: Address
    source: Address
    size: Term
    at: Position


class Arithmetic(NamedTuple):
    """binary64 arithmetic on the words at a and b."""

    op: Literal["add", "divide"]
    to: Address
    a: Address
    b: Address
    at: Position


class Call(NamedTuple):
    """Runs the caller's function `name`, which may read and write all of the region `frame`."""

    name: str
    frame: str
    at: Position


class Abort(NamedTuple):
    """To reach this is an error, such as a division of sizes by zero."""

    message: str
    at: Position


class Leave(NamedTuple):
    """Skips the rest of this round of the enclosing loop over `loop`."""

    loop: Term
    at: Position


class Loop(NamedTuple):
    """Runs the body for variable = 0, 1, ... count - 1."""

    variable: Term
    count: Term  # type: ignore[assignment]
    body: Block
    at: Position


class If(NamedTuple):
    condition: Term
    then: Block
    otherwise: Block
    at: Position


Command: TypeAlias = Store | Copy | Arithmetic | Call
Statement: TypeAlias = Command | Abort | Leave | Loop | If
Block: TypeAlias = tuple[Statement, ...]


@dataclass(frozen=True, eq=False)
class Program:
    body: Block
    regions: Mapping[str, Region]


def branch(condition: Term, then: Block, otherwise: Block, at: Position) -> Block:
    """An If, or just one side where the condition is known."""
    if condition is TRUE or condition is FALSE:
        return then if condition is TRUE else otherwise
    return (If(condition, then, otherwise, at),) if then or otherwise else ()


def statements(block: Block) -> Iterator[Statement]:
    """Every statement at any depth, in the order written."""
    for statement in block:
        yield statement
        if isinstance(statement, Loop):
            yield from statements(statement.body)
        elif isinstance(statement, If):
            yield from statements(statement.then + statement.otherwise)


def map_terms(block: Block, change: Callable[[Term], Term]) -> Block:
    """The block with each term changed, less the branches and loops that then cannot run."""

    def moved(address: Address) -> Address:
        return Address(address.region, change(address.offset), change(address.index))

    out: list[Statement] = []
    for s in block:
        match s:
            case Store():
                out.append(Store(moved(s.to), change(s.value), s.at))
            case Copy():
                out.append(Copy(moved(s.to), moved(s.source), change(s.size), s.at))
            case Arithmetic():
                out.append(Arithmetic(s.op, moved(s.to), moved(s.a), moved(s.b), s.at))
            case Loop():
                count = change(s.count)
                if constant(count) != 0 and (body := map_terms(s.body, change)):
                    out.append(s._replace(count=count, body=body))
            case If():
                out += branch(change(s.condition), map_terms(s.then, change), map_terms(s.otherwise, change), s.at)
            case _:
                out.append(s)
    return tuple(out)


def terms_in(block: Block) -> list[Term]:
    found: list[Term] = []

    def note(term: Term) -> Term:
        found.append(term)
        return term

    map_terms(block, note)
    return found


def specialise(program: Program, values: Mapping[Term, IntLike]) -> Program:
    """The program with some sizes, or conditions on them, fixed."""
    change = substitution(values)
    regions = {name: Region(name, change(r.words), change(r.copies)) for name, r in program.regions.items()}
    return Program(map_terms(program.body, change), regions)
