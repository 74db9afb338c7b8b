"""`@dv.distributed`: its keywords, its sizes and its properties."""

from __future__ import annotations

import keyword
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from dpverify.base.errors import InputError
from dpverify.loading.core.declarations import Declaration, Function, by_name
from dpverify.loading.core.decorating import declare
from dpverify.loading.core.expressions import Expression
from dpverify.loading.core.inputs import Input
from dpverify.loading.core.keywords import Sizes, named_function, parse_over, require_known, run_sizes

F = TypeVar("F", bound=Function)

NO_ERROR, COLLECTIVES_MATCH, EQUALS_REFERENCE = "no-error", "collectives-match", "equals-reference"


def distributed(
    reference: Function | None = None,
    *,
    inputs: Mapping[str, Input] | None = None,
    k: Sizes | None = None,
    owners: Sizes | None = None,
    over: Mapping[str, Sizes] | None = None,
    per_node: int | str | None = None,
    requires: Function | None = None,
    **unknown: Any,
) -> Callable[[F], F]:
    """Declares that the function, run on every rank as under torchrun, returns what `reference` does in one process.

    Both take by name any of the inputs, k, owners, rank and the extras. Each rank gets its own copy of the inputs.

    reference: without one, the function itself on one rank.
    inputs: {"grads": dv.reals("owners", "k")}.
    k, owners: ranges that narrow the run's, for this function alone.
    over: extra sizes and their ranges, such as {"tp": "1..4"}.
    per_node: how many ranks share a node, as a number or an expression. It sets LOCAL_RANK and its kin.
    requires: a precondition over any of the sizes and the inputs, by name.
    """
    given = {"inputs": inputs, "k": k, "owners": owners, "over": over, "per_node": per_node, "requires": requires}
    decorator: Callable[[F], F] = declare(Distributed, None, {"reference": reference, **given, **unknown})
    return decorator


@dataclass(frozen=True, eq=False, kw_only=True)
class Distributed(Declaration):
    CHECKER = "dpverify.parallel.loading:checker"

    reference: Function | None
    inputs: Mapping[str, Input]
    per_node: Expression | None

    @classmethod
    def fields(cls, function: Function, keywords: Mapping[str, Any]) -> dict[str, Any]:
        require_known(keywords, ("reference", "inputs", "k", "owners", "over", "per_node", "requires"))
        sizes = {**run_sizes(keywords), **parse_over(keywords["over"])}
        if "rank" in sizes:
            raise InputError("over cannot name 'rank', which each rank is given")
        inputs = _inputs(keywords["inputs"], sizes)
        reference = named_function(keywords["reference"], "the reference", (*inputs, *sizes, "rank"))
        if reference is None and (varying := [name for name, each in inputs.items() if "owners" in each.shape_names]):
            cause = f"the shape of {varying[0]!r} mentions owners, so the function on one rank cannot be the reference"
            raise InputError(f"{cause}; give a reference as the first argument")
        per_node = None if keywords["per_node"] is None else Expression.parse(keywords["per_node"], "per_node")
        if per_node and (strange := sorted(per_node.names.difference(sizes))):
            raise InputError(f"per_node mentions {strange[0]!r}, but the sizes are {', '.join(sizes)}")
        if per_node and not per_node.names and per_node.evaluate({}) < 1:
            raise InputError(f"per_node must be at least 1, not {per_node}")
        requires = named_function(keywords["requires"], "requires", (*inputs, *sizes))
        return {"sizes": sizes, "reference": reference, "inputs": inputs, "per_node": per_node, "requires": requires}

    def require_signature(self, function: Function, role: str) -> None:
        named_function(function, role, (*self.inputs, *self.sizes, "rank"))

    @property
    def requires_inputs(self) -> bool:
        """Whether `requires` names an input. One that does not is applied before shapes are computed."""
        return self.requires is not None and bool(by_name(self.requires, self.inputs))

    @property
    def reference_names_rank(self) -> bool:
        return self.reference is not None and bool(by_name(self.reference, {"rank": 0}))

    @property
    def claims(self) -> dict[str, str]:
        return {
            NO_ERROR: "No rank raises.",
            COLLECTIVES_MATCH: "The members of each group make the same collectives in the same order: nothing hangs.",
            EQUALS_REFERENCE: "Over the reals, each rank's result equals the reference's, for all inputs.",
        }


def _inputs(given: object, sizes: Mapping[str, object]) -> dict[str, Input]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"inputs must map names to inputs, as in {{'x': dv.reals('k')}}, not {given!r:.60}")
    for name, each in given.items():
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
            raise InputError(f"an input is passed by name, so it cannot be called {name!r:.60}")
        if name in sizes or name == "rank":
            raise InputError(f"an input cannot be called {name!r}, which already names a size or the rank")
        if not isinstance(each, Input):
            raise InputError(f"the input {name!r} must be dv.reals, dv.integers or dv.booleans, not {each!r:.60}")
        each.require_names(f"the input {name!r}", sizes)
    return dict(given)
