"""`@dv.distributed`: its keywords, its sizes and its properties."""

from __future__ import annotations

import inspect
import keyword
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from dpverify.base.errors import InputError
from dpverify.base.ranges import Range
from dpverify.base.results import assignments
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.core.declarations import Declaration, Function, by_name
from dpverify.loading.core.decorating import declare
from dpverify.loading.core.expressions import Expression
from dpverify.loading.core.inputs import Input, ModuleInput
from dpverify.loading.core.keywords import (
    RUN_SIZES,
    Sizes,
    named_function,
    parse_over,
    parse_sizes,
    require_known,
    run_sizes,
    signature_of,
)

F = TypeVar("F", bound=Function)
V = TypeVar("V")

NO_ERROR, COLLECTIVES_MATCH, EQUALS_REFERENCE = "no-error", "collectives-match", "equals-reference"
KEEPS_PRECISION = "keeps-precision"
REPLICAS_AGREE = "replicas-agree"  # only a script has it

_OF_THE_CLAIM = ("reference", "inputs", "mesh", "k", "owners", "over", "per_node", "requires")
_KEYWORDS = (*_OF_THE_CLAIM, "device", "allow_narrowing", "kernels")
_MOST_MESHES = 4096  # that are listed one by one


def distributed(
    reference: Function | None = None,
    *,
    inputs: Mapping[str, Input | ModuleInput] | None = None,
    mesh: Mapping[str, Sizes] | None = None,
    k: Sizes | None = None,
    owners: Sizes | None = None,
    over: Mapping[str, Sizes] | None = None,
    per_node: int | str | None = None,
    requires: Function | None = None,
    device: Literal["cuda", "cpu"] = "cuda",
    allow_narrowing: bool = False,
    kernels: Mapping[Any, Function] | None = None,
    **unknown: Any,
) -> Callable[[F], F]:
    """Declares that the function, run on every rank as under torchrun, returns what `reference` does in one process.

    Both take by name any of the inputs, k, owners, rank and the extras. Each rank gets its own copy of the inputs.

    reference: without one, the function itself on one rank.
    inputs: {"grads": dv.reals("owners", "k"), "model": dv.module(build)}.
    mesh: the axes of a device mesh and their ranges, such as {"dp": "1,2", "tp": 8}. owners is their product. The
        function may take each axis by name, and `mesh`, a DeviceMesh with these names.
    k, owners: ranges that narrow the run's, for this function alone.
    over: extra sizes and their ranges, such as {"tp": "1..4"}.
    per_node: how many ranks share a node, as a number or an expression. It sets LOCAL_RANK and its kin.
    requires: a precondition over any of the sizes and the inputs, by name.
    device: "cpu" for a job on CPUs and gloo. Otherwise it has GPUs and NCCL, unless the code names gloo.
    allow_narrowing: True if a rank may have in 16 bits or fewer what the reference has in more.
    kernels: for each custom kernel, plain torch that the check runs in its place, as in {flash_attn_func: attention}.
        A proof assumes that the two give the same values and gradients.
    """
    given: dict[str, Any] = {"inputs": inputs, "k": k, "owners": owners, "over": over, "per_node": per_node}
    given |= {"reference": reference, "mesh": mesh, "requires": requires, "device": device}
    given |= {"allow_narrowing": allow_narrowing, "kernels": kernels}
    decorator: Callable[[F], F] = declare(Distributed, None, {**given, **unknown})
    return decorator


@dataclass(frozen=True, eq=False, kw_only=True)
class Distributed(Declaration):
    CHECKER = "dpverify.parallel.loading:checker"

    reference: Function | None
    inputs: Mapping[str, Input]  # the tensors that were declared; `ConcreteRuns.inputs` adds the modules' parameters
    modules: Mapping[str, ModuleInput]
    mesh: tuple[str, ...]  # the axes, outermost first
    per_node: Expression | None
    device: str
    allow_narrowing: bool
    kernels: Mapping[Any, Function]  # the equivalent of each
    offered: Mapping[str, Range]  # every size that a function may ask for
    sizes: Mapping[str, Range] = field(init=False)  # those that something uses, which owners and the axes always are

    def __post_init__(self) -> None:
        used = {"owners", *self.mesh, *self.build_sizes, *(self.per_node.names if self.per_node else ())}
        used.update(*(each.names for each in self.inputs.values()))
        used.update(*(by_name(each, self.offered) for each in (self.function, self.reference, self.requires) if each))
        object.__setattr__(self, "sizes", {name: sizes for name, sizes in self.offered.items() if name in used})

    @classmethod
    def fields(cls, function: Function, keywords: Mapping[str, Any]) -> dict[str, Any]:
        require_known(keywords, _KEYWORDS)
        if (device := keywords["device"]) not in ("cuda", "cpu"):
            raise InputError(f"device must be 'cuda' or 'cpu', not {device!r:.60}")
        if not isinstance(allow_narrowing := keywords["allow_narrowing"], bool):
            raise InputError(f"allow_narrowing must be True or False, not {allow_narrowing!r:.60}")
        signature_of(function, "the function")
        run, over = run_sizes(keywords), parse_over(keywords["over"])
        if "rank" in over:
            raise InputError("over cannot name 'rank', which each rank is given")
        axes = _axes(keywords["mesh"], over)
        sizes = {"owners": _owners(axes, run["owners"]), **axes, "k": run["k"], **over}
        inputs, modules = _inputs(keywords["inputs"], sizes, ("rank", "mesh") if axes else ("rank",))
        reference = named_function(keywords["reference"], "the reference", (*inputs, *modules, *sizes, "rank"))
        if reference is None:
            _require_same_on_one_rank(inputs, modules, ("owners", *axes))
        per_node = None if keywords["per_node"] is None else Expression.parse(keywords["per_node"], "per_node")
        if per_node and (strange := sorted(per_node.names.difference(sizes))):
            raise InputError(f"per_node mentions {strange[0]!r}, but the sizes are {', '.join(sizes)}")
        if per_node and not per_node.names and per_node.evaluate({}) < 1:
            raise InputError(f"per_node must be at least 1, not {per_node}")
        requires = named_function(keywords["requires"], "requires", (*inputs, *modules, *sizes))
        given: dict[str, Any] = {"reference": reference, "inputs": inputs, "modules": modules, "mesh": tuple(axes)}
        given |= {"allow_narrowing": allow_narrowing, "kernels": _kernels(keywords["kernels"])}
        return {**given, "offered": sizes, "per_node": per_node, "requires": requires, "device": device}

    def require_signature(self, function: Function, role: str) -> None:
        known = (*self.inputs, *self.modules, *self.offered, "rank")
        named_function(function, role, (*known, "mesh") if self.mesh else known)

    @property
    def build_sizes(self) -> tuple[str, ...]:
        """The sizes that the modules are built from."""
        taken = {name for each in self.modules.values() for name in by_name(each.build, self.offered)}
        return tuple(name for name in self.offered if name in taken)

    def fits_mesh(self, point: Point) -> bool:
        """Whether owners is the product of the axes. No other point is claimed, or can be run."""
        return not self.mesh or point["owners"] == math.prod(point[axis] for axis in self.mesh)

    def regions(self, space: Box) -> list[Box]:
        """Boxes that hold all points of the space that fit the mesh, and no others unless the meshes are too many."""
        axes = {axis: space[axis] for axis in self.mesh}
        if not axes or (boxes.volume(axes) or math.inf) > _MOST_MESHES:
            return [space]
        meshes = [{"owners": math.prod(point.values()), **point} for point in boxes.points(axes)]
        meshes = sorted((mesh for mesh in meshes if mesh["owners"] in space["owners"]), key=lambda m: m["owners"])
        return [{**space, **boxes.around(mesh)} for mesh in meshes]

    def on_one_rank(self, sizes: Mapping[str, V]) -> dict[str, V | int]:
        """The sizes at which the function serves as its own reference."""
        return {**sizes, **dict.fromkeys(("owners", *self.mesh), 1)}

    def shown(self, point: Point) -> dict[str, int]:
        """As a report gives it. A mesh says how many owners there are."""
        return boxes.k_first({name: size for name, size in point.items() if name != "owners" or not self.mesh})

    def at(self, point: Point) -> str:
        return assignments(self.shown({name: point[name] for name in self.sizes}))

    def scope(self, box: Box) -> dict[str, str]:
        """As a report gives it. With a mesh, owners is named only if it rules some mesh out."""
        products = _products({axis: box[axis] for axis in self.mesh})
        implied = bool(self.mesh) and products & box["owners"] == products
        return boxes.scope({name: sizes for name, sizes in box.items() if name != "owners" or not implied})

    def point_of(self, values: Mapping[str, int]) -> dict[str, int]:
        if self.mesh:
            values = {**values, "owners": math.prod(values.get(axis, 1) for axis in self.mesh)}
        return super().point_of(values)

    @property
    def requires_inputs(self) -> bool:
        """Whether `requires` names an input. One that does not is applied before shapes are computed."""
        return self.requires is not None and bool(by_name(self.requires, dict.fromkeys((*self.inputs, *self.modules))))

    @property
    def reference_names_rank(self) -> bool:
        return self.reference is not None and bool(by_name(self.reference, {"rank": 0}))

    @property
    def claims(self) -> dict[str, str]:
        widths = "" if self.allow_narrowing else "No rank narrows to 16 bits or fewer what the reference has wider. "
        return {
            NO_ERROR: "No rank raises.",
            COLLECTIVES_MATCH: "The members of each group make the same collectives in the same order: nothing hangs.",
            EQUALS_REFERENCE: "Over the reals, each rank's result equals the reference's, for all inputs.",
            KEEPS_PRECISION: f"{widths}Integers stay exact in floats, and no run shows an exp to spoil a result.",
        }


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)


def _axes(given: object, over: Collection[str]) -> dict[str, Range]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not given or not all(map(_is_name, given)):
        raise InputError(f"mesh must map the names of axes to sizes, as in {{'dp': '1,2', 'tp': 8}}, not {given!r:.60}")
    if "mesh" in over:
        raise InputError("over cannot name 'mesh', which each rank is given")
    if taken := [name for name in given if name in (*RUN_SIZES, *over, "rank", "mesh")]:
        raise InputError(f"an axis of the mesh cannot be called {taken[0]!r}, which already has a meaning")
    if empty := [name for name, sizes in given.items() if sizes is None]:
        raise InputError(f"the mesh's axis {empty[0]} must be a range such as '1..64' or a whole number, not None")
    return {name: parse_sizes(sizes, f"the mesh's axis {name}", 1) for name, sizes in given.items()}


def _products(axes: Box) -> Range:
    """Holds the number of ranks of each mesh, and no others unless the meshes are too many."""
    if (boxes.volume(axes) or math.inf) <= _MOST_MESHES:
        return Range.of((n, n) for n in (math.prod(point.values()) for point in boxes.points(axes)))
    highs = [sizes.high or 0 for sizes in axes.values()]
    return Range.between(math.prod(sizes.low for sizes in axes.values()), math.prod(highs) or None)


def _owners(axes: Box, declared: Range) -> Range:
    if not axes:
        return declared
    if not (products := _products(axes)) & declared:
        raise InputError(f"owners={declared} contradicts the mesh ({boxes.phrase(axes)}), which has {products} ranks")
    return products & declared


def _inputs(
    given: object, sizes: Collection[str], taken: Collection[str]
) -> tuple[dict[str, Input], dict[str, ModuleInput]]:
    if given is None:
        return {}, {}
    if not isinstance(given, Mapping):
        raise InputError(f"inputs must map names to inputs, as in {{'x': dv.reals('k')}}, not {given!r:.60}")
    tensors, modules = {}, {}
    for name, each in given.items():
        if not _is_name(name):
            raise InputError(f"an input is passed by name, so it cannot be called {name!r:.60}")
        if name in sizes or name in taken:
            raise InputError(f"an input cannot be called {name!r}, which already names a size, the rank or the mesh")
        if isinstance(each, ModuleInput):
            named_function(each.build, f"the build of {name!r}", sizes)
            modules[name] = each
        elif isinstance(each, Input):
            each.require_names(f"the input {name!r}", sizes)
            tensors[name] = each
        else:
            kinds = "dv.reals, dv.integers, dv.booleans or dv.module"
            raise InputError(f"the input {name!r} must be {kinds}, not {each!r:.60}")
    return tensors, modules


def _kernels(given: object) -> dict[Any, Function]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        example = "{flash_attn_func: attention}"
        raise InputError(f"kernels must map kernels to their equivalents, as in {example}, not {given!r:.60}")
    for kernel, equivalent in given.items():
        if not _can_be_replaced(kernel):
            kinds = "a function or a method that is written in Python, an autograd.Function or an operator"
            raise InputError(f"a kernel must be {kinds}, not {kernel!r:.60}; give the function that calls it")
        if not callable(equivalent) or equivalent == kernel:
            raise InputError(f"the equivalent of {kernel!r:.60} must be another function, not {equivalent!r:.60}")
    return dict(given)


def _can_be_replaced(kernel: object) -> bool:
    if isinstance(kernel, type):
        return hasattr(kernel, "setup_context")  # as an autograd.Function has; torch may not be imported here
    function = getattr(kernel, "__func__", kernel)
    return callable(kernel) and (inspect.isfunction(function) or inspect.isfunction(type(kernel).__call__))


def _require_same_on_one_rank(
    inputs: Mapping[str, Input], modules: Mapping[str, ModuleInput], sizes: Collection[str]
) -> None:
    """`sizes` are those that are 1 there."""
    causes = [f"the shape of {name!r} mentions {n}" for name in inputs for n in sizes if n in inputs[name].shape_names]
    for name, each in modules.items():
        causes += [f"the build of {name!r} takes {size}" for size in by_name(each.build, dict.fromkeys(sizes))]
    if causes:
        cause = f"{causes[0]}, so the function on one rank cannot be the reference"
        raise InputError(f"{cause}; give a reference as the first argument")
