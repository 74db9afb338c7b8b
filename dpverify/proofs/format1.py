"""Whether an export in format 1 is that of today's listings. Such an export does not say what it was made from.

So its queries are read back as formulas, without the lemmas that were added to them, and held against the goals of
today's source. That does not depend on how a formula is encoded or solved.

Most goals also depend on how the prover summarises memory. If that is no longer as it was, as the built-in model
shows, only the goals that restate the source are compared: each command's kind, addresses, size and conditions, and
the ownership helpers.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, reduce
from math import inf, prod
from operator import add, mul

from dpverify import model, smt
from dpverify.base.queries import digest
from dpverify.base.ranges import Range
from dpverify.ir.claims import Property
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import FALSE, TRUE, Sort, Term, all_of, any_of, app, eq, ite, lift, var
from dpverify.listings.language.source import Source
from dpverify.listings.prover.summary import UNKNOWN
from dpverify.listings.suite import PROPERTIES
from dpverify.listings.verdicts import goals
from dpverify.proofs.document import INDEX, queries_in
from dpverify.properties import SAFETY
from dpverify.solver.engine import Goal
from dpverify.solver.smtlib import Expression, parse

_PROPERTY_FILES = 28
_LEMMA_DIGESTS = {
    "addresses.offsets-fit.smt2": "2f3c2f2e2fb86a9a",
    "arithmetic.ordered-products.smt2": "d5d2242ff78185ff",
    "binary64.adding-zero.smt2": "035e2d9944d9d32b",
    "binary64.counting.smt2": "c73370e1350b8d94",
    "binary64.zero-mass.smt2": "9ee1ade478224fd3",
}
_GOALS_OF_THE_MODEL = -1039362907823420017  # what `_goals_of_the_model` gave in the release that wrote format 1
_MOST_IN_TURN = 4_096


def damage(present: Mapping[str, str], source: Source, scope: smt.Scope) -> Iterator[tuple[str, str]]:
    """Each file that is not as that release would write it for this source, and how."""
    listed = re.findall(r"^\| \[.*?\]\((.+?\.smt2)\)", present.get(INDEX, ""), re.M)
    properties = {prop.full_name.replace("/", ".") + ".smt2": prop for prop in PROPERTIES}
    if len(set(listed) - set(_LEMMA_DIGESTS)) != _PROPERTY_FILES:
        yield INDEX, "stale or edited: it does not list every property"
    same_summaries = cache(lambda: _goals_of_the_model() == _GOALS_OF_THE_MODEL)
    for name in dict.fromkeys((*listed, *_LEMMA_DIGESTS, *(name for name in present if name != INDEX))):
        if name not in present:
            yield name, "missing"
        elif name in _LEMMA_DIGESTS:
            if not digest(present[name].encode()).startswith(_LEMMA_DIGESTS[name]):
                yield name, "stale or edited: it is not the file that was exported"
        elif name not in listed or name not in properties:
            yield name, "not an obligation of this source"
        elif (formulas := _formulas(present[name])) is None or (
            not _are_the_proof(formulas, goals(source, properties[name], pruned=False), scope)
            and (_restates_the_source(properties[name]) or same_summaries())
        ):
            yield name, "stale or edited: its queries are not this source's obligations"


def _restates_the_source(prop: Property) -> bool:
    return prop.subject == "ownership" or prop is SAFETY.get(prop.subject)


def _goals_of_the_model() -> int:
    built_in = Source()
    every = (goal for prop in PROPERTIES for goal in goals(built_in, prop, pruned=False))
    proofs = (proof for goal in every for thorough in (False, True) for proof in goal.proofs(thorough))
    return hash(frozenset(_shape(obligation.violation) for proof in proofs for obligation in proof))


@cache
def _shape(term: Term) -> int:
    """Like `Term.key`, but the same in whichever order the parts of an `and` or an `or` stand."""
    if term.op in ("and", "or"):
        return hash((len(term.op), frozenset(map(_shape, term.args))))
    return hash((_shape(term.args[0]),)) if term.op == "not" else term.key


def _are_the_proof(formulas: Sequence[Term], wanted: Sequence[Goal], scope: smt.Scope) -> bool:
    """Whether they are the obligations of some proof of each goal, and nothing else."""
    present = {_shape(formula) for formula in (*formulas, FALSE)}
    unused = present - {_shape(FALSE)}

    def shown(formula: Term, in_turn: Sequence[tuple[Term, Range]]) -> bool:
        unused.discard(_shape(formula))
        if _shape(formula) in present:
            return True
        if not in_turn:
            return False
        (variable, sizes), *rest = in_turn
        return all(shown(substitute(formula, {variable: size}), rest) for size in sizes)

    sizes = [(model.owners, scope.owners), (model.k, scope.k)]
    while prod(values.count or inf for _, values in sizes) > _MOST_IN_TURN:
        sizes.pop()

    ways = ((scope.widest.condition, sizes[:0]), (scope.condition, sizes))

    def proved(goal: Goal) -> bool:
        proofs = (*goal.proofs(False), *goal.proofs(True))
        found = [
            [shown(given & goal.given & violation, in_turn) for _, violation in proof]
            for proof in proofs
            for given, in_turn in ways
        ]
        return any(map(all, found))

    return all(map(proved, wanted)) and not unused


def _formulas(text: str) -> list[Term] | None:
    """What each `unsat` query asserts. None if the file is not as that release writes one."""
    queries = queries_in(text)
    if len(queries) != text.count("(check-sat)") or not queries:
        return None
    try:
        return [_Reader().formula(query.script) for query in queries if query.status == "unsat"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


class _Reader:
    """Reads one script. Its comments say which product or quotient each fresh variable stands for."""

    def __init__(self) -> None:
        self.terms: dict[str, Term] = {"true": TRUE, "false": FALSE}
        self.functions: dict[str, Sort] = {}

    def formula(self, script: str) -> Term:
        claims: list[Expression] = []
        for line in script.splitlines():
            note = parse(line.partition(" ; ")[2])
            match parse(line):
                case [["declare-fun", str(q), [], "Int"], ["declare-fun", str(r), [], "Int"]]:
                    dividend, divisor = map(self._term, note[1:])
                    self.terms[q], self.terms[r] = dividend // divisor, dividend % divisor
                case [["declare-fun", str(name), [], "Int"]] if note:
                    self.terms[name] = reduce(mul, map(self._term, note[::2]))
                case [["declare-fun", str(name), [], str(sort)]]:
                    self.terms[name] = (app if _name(name).startswith(UNKNOWN) else var)(_name(name), Sort(sort))
                case [["declare-fun", str(name), list(), str(sort)]]:
                    self.functions[name] = Sort(sort)
                case [["define-fun", str(name), [], _, body]]:
                    self.terms[name] = self._term(body)
                case [["assert", ["=>", [">", _, "0"], ["and", ["<=", *_], _]]]]:
                    claims.pop()  # a = b*q + r, which comes before the bounds on r
                case [["assert", ["=>" | "$ordered", *_]]] | [["define-fun", "$ordered", *_]] | [["declare-sort", *_]]:
                    pass
                case [["assert", claim]]:
                    claims.append(claim)
                case _:
                    raise ValueError(line)
        formula = all_of(map(self._term, claims))
        if formula is FALSE and len(claims) > 1:
            raise ValueError("the encoder would have simplified this")
        return formula

    def _term(self, expression: Expression) -> Term:
        if isinstance(expression, str):
            return lift(int(expression)) if expression.isdigit() else self.terms[expression]
        head, *rest = expression
        parts = [self._term(part) for part in rest]
        match head:
            case "+" | "*":
                return reduce(add if head == "+" else mul, parts)
            case "and" | "or":
                return (all_of if head == "and" else any_of)(parts)
            case "-":
                return -parts[0]
            case "not":
                return ~parts[0]
            case ">=":
                return parts[0] >= parts[1]
            case "=":
                return eq(*parts)
            case "ite":
                return ite(*parts)
        return app(_name(str(head)), self.functions[str(head)], *parts)


def _name(symbol: str) -> str:
    return re.sub(r"\?(\w+)\?", lambda match: chr(int(match[1], 16)), symbol.strip("|").removesuffix("~"))
