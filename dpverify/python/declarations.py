"""The three decorators. Each records what a function promises and hands the function back untouched."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from types import CodeType, FrameType, ModuleType
from typing import Any, ClassVar, TypeAlias, TypeVar, overload

from dpverify.errors import InputError, nearest
from dpverify.ranges import Range

Function: TypeAlias = Callable[..., Any]
Sizes: TypeAlias = str | int | range
F = TypeVar("F", bound=Function)
V = TypeVar("V")


@dataclass(frozen=True, eq=False, kw_only=True)
class Declaration:
    PARAMETERS: ClassVar[tuple[str, ...]]  # passed by position, whatever the function calls them

    function: Function  # what is checked: `decorated`, or the wrapper that callers get in its place
    decorated: Function
    file: str  # where the decorator was applied
    line: int
    k: Range  # these two narrow the run's ranges
    owners: Range
    over: Mapping[str, Range] = field(default_factory=dict)  # the other sizes, in the order they are minimised
    requires: Function | None = None  # call it with `by_name`

    @property
    def name(self) -> str:
        inner = self.decorated.func if isinstance(self.decorated, functools.partial) else self.decorated
        return getattr(inner, "__name__", type(inner).__name__)

    @property
    def claims(self) -> dict[str, str]:
        """Each property's name and its sentence, in the report's order."""
        raise NotImplementedError

    @property
    def properties(self) -> tuple[str, ...]:
        return tuple(self.claims)


@dataclass(frozen=True, eq=False, kw_only=True)
class Partition(Declaration):
    """`function(k, owners, rank, **extras)` gives a rank's slots: coordinates, and None for padding.

    A rank that raises, or gives nothing iterable, breaks `no-error` and has no shard. The other ranks are
    still judged, but for `covered`, `equal-lengths` and `round-trip`, which need them all.
    """

    PARAMETERS = ("k", "owners", "rank")

    allow_repeats: bool = False
    allow_remainder: bool = False
    must_cover: Function | None = None  # call it with `by_name`
    equal_lengths: bool = False
    balanced: bool = False
    non_empty: bool = False
    gather: Function | None = None  # gather(shards, k), where shards is a list of each rank's list of slots

    @property
    def claims(self) -> dict[str, str]:
        wanted = "below k - k % owners" if self.allow_remainder else "of must_cover" if self.must_cover else "below k"
        table = (
            ("no-error", True, "Every rank returns its slots without raising."),
            ("in-bounds", True, "Every slot is padding or an integer from 0 to k - 1."),
            ("covered", True, f"Every coordinate {wanted} is held by some rank."),
            ("exclusive", not self.allow_repeats, "No coordinate is held twice, within a rank or across ranks."),
            ("equal-lengths", self.equal_lengths, "All ranks have the same number of slots, padding included."),
            ("balanced", self.balanced, "The ranks' numbers of coordinates, padding aside, differ by at most 1."),
            ("non-empty", self.non_empty, "Every rank holds at least one coordinate, padding aside."),
            ("round-trip", self.gather is not None, "Gathering the shards gives 0, 1, ..., k - 1 in order."),
        )
        return {name: claim for name, declared, claim in table if declared}


@dataclass(frozen=True, eq=False, kw_only=True)
class Mean(Declaration):
    """`function(sums, counts)` takes two lists of lists, [rank][microbatch]. `over` holds `microbatches` alone.

    `requires` may name counts, owners and microbatches. Inputs at which the function raises break `no-error` only.
    """

    PARAMETERS = ("sums", "counts")

    @property
    def claims(self) -> dict[str, str]:
        return {
            "no-error": "The mean is computed without raising, whatever the counts.",
            "total-mass": "Over the reals, the result is the sum of all sums divided by the sum of all counts.",
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Optimizer(Declaration):
    PARAMETERS = ("params", "state", "shared", "means", "rate")

    state: int
    shared: int

    @property
    def claims(self) -> dict[str, str]:
        return {
            "coordinate-wise": "Run on any owner's slice, it gives that slice of the whole result, "
            "and the same shared words."
        }


def by_name(function: Function, values: Mapping[str, V]) -> dict[str, V]:
    """Those of `values` that a `requires` or `must_cover` function asks for, as its keyword arguments."""
    names = _keywords(function)
    return dict(values) if names is None else {name: values[name] for name in names if name in values}


@overload
def partition(function: F, /) -> F: ...
@overload
def partition(
    *,
    k: Sizes | None = None,
    owners: Sizes | None = None,
    over: Mapping[str, Sizes] | None = None,
    requires: Function | None = None,
    allow_repeats: bool = False,
    allow_remainder: bool = False,
    must_cover: Function | None = None,
    equal_lengths: bool = False,
    balanced: bool = False,
    non_empty: bool = False,
    gather: Function | None = None,
) -> Callable[[F], F]: ...
def partition(function: Function | None = None, /, **keywords: Any) -> Any:
    """Declares that `f(k, owners, rank, **extras)` shares the coordinates 0..k-1 among the ranks.

    It returns the coordinates that `rank` holds, with None for a padding slot.

    k, owners: ranges such as "1..64" that narrow the run's, for this function alone.
    over: the extra integer parameters and their ranges, as in {"batch": "1..8"}.
    requires: a precondition over any of k, owners and the extras, by name.
    allow_repeats: a coordinate may be held twice.
    allow_remainder: only the coordinates below k - k % owners must be held.
    must_cover: gives the coordinates that must be held, from any of k, owners and the extras, by name.
    equal_lengths, balanced, non_empty: also check the property of that name.
    gather: also check that gather(shards, k) gives 0, 1, ..., k-1 in order.
    """
    return _decorator(Partition, _partition_fields, function, keywords)


@overload
def mean(function: F, /) -> F: ...
@overload
def mean(
    *,
    k: Sizes | None = None,
    owners: Sizes | None = None,
    over: Mapping[str, Sizes] | None = None,
    requires: Function | None = None,
) -> Callable[[F], F]: ...
def mean(function: Function | None = None, /, **keywords: Any) -> Any:
    """Declares that `f(sums, counts)`, both indexed [rank][microbatch], is the total sum over the total count.

    owners: a range that narrows the run's, for this function alone.
    over: {"microbatches": "1..3"}; the default is 1.
    requires: a precondition over any of counts, owners and microbatches, by name.
    """
    return _decorator(Mean, _mean_fields, function, keywords)


@overload
def optimizer(function: F, /) -> F: ...
@overload
def optimizer(
    *, k: Sizes | None = None, owners: Sizes | None = None, state: int = 0, shared: int = 0
) -> Callable[[F], F]: ...
def optimizer(function: Function | None = None, /, **keywords: Any) -> Any:
    """Declares that `f(params, state, shared, means, rate) -> (params, state, shared)` may be run shard by shard.

    The arrays are float64, of shapes (n,), (state, n), (shared,) and (n,).

    k, owners: ranges that narrow the run's, for this function alone.
    state: optimizer words for each coordinate.
    shared: words common to all coordinates, such as the step count.
    """
    return _decorator(Optimizer, _optimizer_fields, function, keywords)


# Each declaration with the namespaces that had a hand in it, and their modules' specs, which a reload replaces.
_declared: dict[Declaration, list[tuple[dict[str, Any], object]]] = {}
_moved: dict[tuple[Declaration, int], Declaration] = {}  # by the wrapper's id


def declared_in(module: ModuleType) -> list[Declaration]:
    """All that the module declared, itself or through a helper, also on functions that it no longer names."""
    namespace = vars(module)
    return [
        checked
        for made, scopes in list(_declared.items())
        if any(scope is namespace and spec is namespace.get("__spec__") for scope, spec in scopes)
        for checked in _as_called(made)
    ]


def declared_on(function: Any) -> list[Declaration]:
    """The latest declaration on the function, and those stacked beneath that one; so too for each that it wraps."""
    stacks = []
    for layer in _layers(function):
        found, code = [made for made in _declared if made.function is layer], code_of(layer)
        stack = found[-1:]
        for earlier in reversed(found[:-1]):
            if code and earlier.file == stack[-1].file and code.co_firstlineno <= stack[-1].line < earlier.line:
                stack.append(earlier)
        stacks += stack
    return [_moved_to(function, made) for made in stacks]


def bindings(declaration: Declaration) -> list[tuple[str, Any]]:
    """The names in the modules that had a hand in the declaration, with their values."""
    scopes = next(scopes for made, scopes in _declared.items() if made.decorated is declaration.decorated)
    return [binding for scope, _ in scopes for binding in list(scope.items())]


def _as_called(made: Declaration) -> list[Declaration]:
    """A verdict is read as being about a name, so it must hold of what the name stands for after the import."""
    layers = _layers(made.function)
    first, *rest = getattr(made.function, "__qualname__", "<").split(".")
    named: Any = getattr(layers[-1], "__globals__", {}).get(first)
    for part in rest:
        named = getattr(named, part, None)
    if _among(made.function, _layers(named)):
        return [_moved_to(named, made)]
    if not inspect.ismethod(made.function) and _layers(named) and not _among(named, layers) and not declared_on(named):
        return [_moved_to(named, made), made]  # a wrapper that does not say what it wraps, or a replacement
    values = [value for _, value in bindings(made)]
    if _among(made.function, values):
        return [made]
    return [_moved_to(value, made) for value in values if _among(made.function, _layers(value))] or [made]


def _moved_to(wrapper: Function, made: Declaration) -> Declaration:
    if wrapper is made.function:
        return made
    try:
        _accepts(wrapper, "it", made.PARAMETERS, made.over if isinstance(made, Partition) else ())
    except InputError as error:
        cause = f"callers get a wrapper in place of {made.name}, and {error.cause.partition(';')[0]}"
        raise InputError(f"{cause}; give the wrapper a name of its own", made.file, made.line) from None
    return _moved.setdefault((made, id(wrapper)), replace(made, function=wrapper))


def _layers(function: object) -> list[object]:
    """A function, what it wraps, and so on. A proxy that answers to every attribute is not asked."""
    layers: list[object] = []
    while callable(function) and not issubclass(type(function), type) and not _among(function, layers):
        layers.append(function)
        says = inspect.ismethod(function) or inspect.getattr_static(function, "__wrapped__", None) is not None
        function = getattr(function, "__wrapped__", None) if says else None
    return layers


def _among(value: object, values: Iterable[object]) -> bool:
    return any(value is other for other in values)


def _scopes(function: Function, frame: FrameType | None) -> Iterator[dict[str, Any]]:
    """The namespaces of the callers, back to the module being imported, and of the function's own module."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        yield frame.f_globals
        frame = frame.f_back if frame.f_code.co_name != "<module>" or "__spec__" not in frame.f_globals else None
    yield getattr(_layers(function)[-1], "__globals__", {})


def code_of(function: object) -> CodeType | None:
    """The code that a call enters first, past wrappers and partial applications."""
    while callable(function) and isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    return getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)


_Fields: TypeAlias = Callable[[Function, Mapping[str, Any]], dict[str, Any]]


def _decorator(kind: type[Declaration], fields: _Fields, function: Function | None, keywords: dict[str, Any]) -> Any:
    def declare(target: Function, caller: FrameType) -> Function:
        file, line = caller.f_code.co_filename, caller.f_lineno
        inner = target.__func__ if isinstance(target, staticmethod) else target
        try:
            if not callable(inner) or isinstance(inner, type):
                raise InputError(f"it goes on a function and its options are keywords, but it was given {inner!r}")
            own = {
                "k": _sizes(keywords.get("k"), "k", 0),
                "owners": _sizes(keywords.get("owners"), "owners", 1),
                **fields(inner, keywords),
            }
            if unknown := [name for name in keywords if name not in own]:
                raise InputError(f"there is no keyword {unknown[0]!r}; the nearest is {nearest(unknown[0], own)!r}")
        except InputError as error:
            raise InputError(f"@dv.{kind.__name__.lower()}: {error.cause}", file, line) from None
        made = kind(function=inner, decorated=inner, file=file, line=line, **own)
        scopes = {id(scope): (scope, scope.get("__spec__")) for scope in _scopes(inner, caller)}
        _declared[made] = list(scopes.values())
        return target

    if function is None:
        return lambda target: declare(target, sys._getframe(1))
    return declare(function, sys._getframe(2))


def _partition_fields(function: Function, keywords: Mapping[str, Any]) -> dict[str, Any]:
    over = _over(keywords.get("over"), 0)
    if taken := [name for name in over if name in Partition.PARAMETERS]:
        raise InputError(f"over cannot name {taken[0]!r}; narrow k and owners with the keywords k= and owners=")
    _accepts(function, "the function", Partition.PARAMETERS, over)
    fields: dict[str, Any] = {"over": over}
    for name in ("requires", "must_cover"):
        fields[name] = _over_names(keywords.get(name), name, ("k", "owners", *over))
    for name in ("allow_repeats", "allow_remainder", "equal_lengths", "balanced", "non_empty"):
        fields[name] = keywords.get(name, False)
        if not isinstance(fields[name], bool):
            raise InputError(f"{name} must be True or False, not {fields[name]!r}")
    if fields["allow_remainder"] and fields["must_cover"]:
        raise InputError("allow_remainder and must_cover both say what must be covered; give one of them")
    fields["gather"] = keywords.get("gather")
    if fields["gather"] is not None:
        _accepts(fields["gather"], "gather", ("shards", "k"))
    return fields


def _mean_fields(function: Function, keywords: Mapping[str, Any]) -> dict[str, Any]:
    over = {"microbatches": Range.between(1, 1), **_over(keywords.get("over"), 1)}
    if len(over) > 1:
        raise InputError(f"over may name only 'microbatches', not {list(over)[1]!r}")
    if over["microbatches"].high is None:
        raise InputError(f"microbatches needs an upper end, such as '1..4', not {str(over['microbatches'])!r}")
    _accepts(function, "the function", Mean.PARAMETERS)
    return {"over": over, "requires": _over_names(keywords.get("requires"), "requires", ("counts", "owners", *over))}


def _optimizer_fields(function: Function, keywords: Mapping[str, Any]) -> dict[str, Any]:
    _accepts(function, "the function", Optimizer.PARAMETERS)
    fields = {name: keywords.get(name, 0) for name in ("state", "shared")}
    for name, words in fields.items():
        if type(words) is not int or words < 0:
            raise InputError(f"{name} must be a number of words, 0 or more, not {words!r}")
    return fields


def _sizes(value: object, name: str, least: int) -> Range:
    if value is None:
        return Range.between(least)
    if isinstance(value, range) and value:
        value = f"{value[0]}..{value[-1]}" if value.step == 1 else ",".join(map(str, value))
    if isinstance(value, bool) or not isinstance(value, str | int | Range):
        raise InputError(f"{name} must be a range such as '1..64' or a whole number, not {value!r}")
    return Range.parse(value, name, least)


def _over(value: object, least: int) -> dict[str, Range]:
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(name, str) and name.isidentifier() for name in value):
        raise InputError(f"over must map parameter names to ranges, as in {{'batch': '1..8'}}, not {value!r}")
    return {name: _sizes(sizes, name, least) for name, sizes in value.items()}


def _signature(function: object, role: str) -> inspect.Signature:
    if not callable(function):
        raise InputError(f"{role} must be a function, not {function!r}")
    for layer in _layers(function) or [function]:  # a wrapper written in C has none, but what it wraps may
        with contextlib.suppress(ValueError):
            return inspect.signature(layer, follow_wrapped=False)  # type: ignore[arg-type]
    raise InputError(f"{role} has no signature to read; wrap {function!r} in a def")


def _accepts(function: object, role: str, positional: tuple[str, ...], extras: Iterable[str] = ()) -> None:
    signature = _signature(function, role)
    try:
        signature.bind(*positional, **dict.fromkeys(extras))
    except TypeError as error:
        call = ", ".join((*positional, *(f"{name}=..." for name in extras)))
        hint = "; give each extra parameter a range in over=" if "rank" in positional else ""
        raise InputError(f"{role} is called with ({call}), but takes {signature}: {error}{hint}") from None
    ours = list(signature.parameters)[: len(positional)]
    if sorted(ours) == sorted(positional) and tuple(ours) != positional:
        raise InputError(f"{role} is called with ({', '.join(positional)}) in that order, but takes {signature}")


def _over_names(function: Any, role: str, known: tuple[str, ...]) -> Function | None:
    if function is None:
        return None
    for name, parameter in _signature(function, role).parameters.items():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise InputError(f"{role} is called by name, so its parameter {name!r} cannot be positional-only")
        starred = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if name not in known and parameter.default is parameter.empty and not starred:
            raise InputError(f"{role} asks for {name!r}, but may ask only for {', '.join(known)}")
    checked: Function = function
    return checked


@functools.lru_cache(maxsize=64)
def _keywords(function: Function) -> tuple[str, ...] | None:
    parameters = inspect.signature(function).parameters
    return None if any(p.kind is p.VAR_KEYWORD for p in parameters.values()) else tuple(parameters)
