"""Models of bisect, for sequences that are shown to be in order."""

from __future__ import annotations

import ast
from functools import partial
from itertools import combinations

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term, any_of
from dpverify.layouts.interpreter import operators
from dpverify.layouts.interpreter.containers import kept
from dpverify.layouts.interpreter.iteration import held, is_a
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.sequences import disorder, length, sites
from dpverify.layouts.interpreter.values import Array, Seq, Value, describe, is_int, listed
from dpverify.layouts.models.sorting import shape_of_key


def _sides(run: Run, values: Value, new: Value, goes_right: bool) -> tuple[Seq, Seq]:
    """The elements before and after the place for the new one."""
    if isinstance(values, Array) or (items := held(run, values)) is None:
        raise Unmodelled(f"bisecting {describe(values)} is not modelled")
    found = list(sites(items))
    are_ints = all(is_int(site.value) for site in found)
    if len({shape_of_key(value) for value in (new, *[site.value for site in found])}) > 1 or not (
        are_ints or not any(site.indices for site in found)
    ):
        raise Unmodelled("bisecting these elements is not modelled")
    less = partial(operators.order, run, ast.Lt)
    pairs = (a.guard & b.guard & less(b.value, a.value) for a, b in combinations(found, 2))
    run.insist(~(disorder(items) if are_ints else any_of(pairs)), "bisecting what may not be in order")

    def is_before(item: Value) -> Term:
        return ~less(new, item) if goes_right else less(item, new)

    return kept(run, items, is_before), kept(run, items, lambda item: ~is_before(item))


def _bisect(goes_right: bool, run: Run, values: Value, new: Value, /) -> Term:
    return length(run, _sides(run, values, new, goes_right)[0])


def _insort(goes_right: bool, run: Run, target: Value, new: Value, /) -> None:
    if not is_a(target, list):
        raise Unmodelled(f"insort() into {describe(target)} is not modelled")
    before, after = _sides(run, target, new, goes_right)
    run.write(target, before + listed(new) + after)


MODELS: Models = {
    "_bisect.bisect_left": partial(_bisect, False),
    "_bisect.bisect_right": partial(_bisect, True),
    "_bisect.insort_left": partial(_insort, False),
    "_bisect.insort_right": partial(_insort, True),
}
