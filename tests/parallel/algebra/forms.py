"""The value of a normal form at a point, from what each atom means. It shares no arithmetic with the normaliser.

Whatever the ring claims to know of an atom, which the solver is told too, is asserted each time the atom is evaluated.
"""

import math

import mpmath

from dpverify.ir.evaluate import evaluate
from dpverify.ir.terms import Term
from dpverify.parallel.algebra.expressions import Sort
from dpverify.parallel.algebra.normalise import Normaliser
from dpverify.parallel.algebra.polynomials import NEGATIVE, NIL, POSITIVE
from tests.parallel.algebra.points import Fragile

MP = mpmath.MPContext()
MP.prec = 500
_NOISE = MP.mpf(10) ** -100
_UNDEFINED = MP.mpf(7) / 3  # a root of a negative number, or a logarithm of one or of 0, may be any number
_INDICES = range(-10, 58)  # more than the generated sums reach at k <= 4 and owners <= 3


class Watched(Normaliser):
    """Remembers which division each unknown sign of a zero belongs to."""

    def __init__(self, scope=None, expands=False):
        super().__init__(scope, expands)
        self.divisions = {}

    def _sign_of_zero(self, node, bindings, scope):
        made = super()._sign_of_zero(node, bindings, scope)
        self.divisions[self.ring.lone(made).data[0].name] = node
        return made


def _number(rational):
    return MP.mpf(rational.numerator) / rational.denominator


def _exact(parts):
    """Their sum, as an integer if it is one but for rounding."""
    total = MP.fsum(parts)
    whole = MP.nint(total)
    return whole if abs(total - whole) <= _NOISE * max(map(abs, parts), default=0) else total


class Forms:
    """The normal forms of one normaliser, at one point."""

    def __init__(self, normal, point):
        self._normal, self._ring, self._point = normal, normal.ring, point
        self._known = {}

    def __call__(self, value):
        flags = [self.poly(flag) for flag in (value.nan, value.up, value.down)]
        assert sorted(flags) in ([0, 0, 0], [0, 0, 1]), f"NaN, +inf and -inf are {flags} at {self._point}"
        if 1 in flags:
            return (math.nan, math.inf, -math.inf)[flags.index(1)]
        return float(self.poly(value.poly))

    def poly(self, poly, variables=None):
        variables = variables or self._point.sizes
        parts = []
        for monomial, coefficient in poly.terms.items():
            powers = [self.atom(self._ring.atoms[at], variables) ** _number(p) for at, p in monomial]
            parts.append(MP.fprod([_number(coefficient), *powers]))
        return _exact(parts)

    def atom(self, atom, variables):
        key = (atom, *[variables[variable.data] for variable in atom.free])
        if key not in self._known:
            value = self._known[key] = MP.mpf(self._meaning(atom, variables))
            says = f"a {atom.op} atom is {float(value)} at {self._point}"
            assert atom.sign & (POSITIVE if value > 0 else NEGATIVE if value < 0 else NIL), f"wrong sign: {says}"
            assert atom.sort is Sort.REAL or MP.isint(value), f"not an integer: {says}"
            assert atom.sort is not Sort.BOOL or value in (0, 1), f"not a condition: {says}"
            assert _exact([self.poly(atom.poly, variables), -value]) == 0, f"wrong known value: {says}"
            if atom.square is not None:
                assert _exact([self.poly(atom.square, variables), -value * value]) == 0, f"wrong square: {says}"
        return self._known[key]

    def _meaning(self, atom, variables):
        if atom.op == "cell":
            source, index = atom.data
            return self._cell(source, tuple(evaluate(i, variables) if isinstance(i, Term) else i for i in index))
        if atom.op in ("size", "index"):
            return evaluate(atom.data, variables)
        if atom.op in ("sum", "greatest", "empty"):
            inside = list(_solutions(atom.data.variables, atom.data.guard, variables))
            if atom.op == "empty":
                return int(not inside)
            parts = [self.poly(atom.args[0], each) for each in inside]
            return _exact(parts) if atom.op == "sum" else max(parts, default=0)
        return _function(atom.op, [self.poly(arg, variables) for arg in atom.args])

    def _cell(self, source, index):
        point = self._point
        if (division := self._normal.divisions.get(source.name)) is not None:
            divisor = point(division.args[1], {v.data: at for v, at in zip(division.free, index, strict=True)})
            return int(math.copysign(1, divisor) < 0)
        name, _, which = source.name.partition("#")
        if which:
            value = point.cell(type(source)(name, source.shape, Sort.REAL, finite=False), index)
            return int(value != value or value == (math.inf, -math.inf)[int(which)])
        value = point.cell(source, index)
        return value if math.isfinite(value) else _UNDEFINED


def _solutions(bound, guard, variables):
    if not bound:
        if evaluate(guard, variables):
            yield variables
        return
    first, *rest = bound
    ready = [part for part in (guard.args if guard.op == "and" else ()) if part.free.isdisjoint(rest)]
    for index in _INDICES:
        extended = {**variables, first.data: index}
        if all(evaluate(part, extended) for part in ready):
            for solution in _solutions(rest, guard, extended):
                assert index not in (_INDICES[0], _INDICES[-1]), f"{guard} does not bound {first}"
                yield solution


def _function(op, args):
    a = args[0]
    match op:
        case "group":
            return a
        case "positive":
            return int(a > 0)
        case "zero":
            return int(a == 0)
        case "all":
            return int(all(args))
        case "max":
            return max(args)
        case "abs":
            return abs(a)
        case "inverse":
            return 1 / a if a else 0
        case "sqrt":
            assert a >= 0, "the square root of a negative number"
            return MP.sqrt(a)
        case "root":
            return MP.sqrt(a) if a >= 0 else _UNDEFINED
        case "log":
            return MP.log(a) if a > 0 else _UNDEFINED
    if op != "floor" and abs(a) > 10:
        raise Fragile
    return getattr(MP, op)(a)
