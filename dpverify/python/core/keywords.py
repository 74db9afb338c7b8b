"""Checks a decorator's keywords, and that each function takes what it will be called with."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from dpverify.base.errors import InputError, nearest
from dpverify.base.ranges import Range
from dpverify.python.core.declarations import Declaration, Function, Mean, Optimizer, Partition
from dpverify.python.core.functions import layers_of


def fields_of(kind: type[Declaration], function: Function, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a declaration that its keywords set, or leave at their defaults."""
    if not callable(function) or isinstance(function, type):
        raise InputError(f"it goes on a function and its options are keywords, but it was given {function!r}")
    own = {Partition: _partition_fields, Mean: _mean_fields, Optimizer: _optimizer_fields}[kind]
    fields = {
        "k": _sizes(keywords.get("k"), "k", 0),
        "owners": _sizes(keywords.get("owners"), "owners", 1),
        **own(function, keywords),
    }
    if unknown := [name for name in keywords if name not in fields]:
        raise InputError(f"there is no keyword {unknown[0]!r}; the nearest is {nearest(unknown[0], fields)!r}")
    return fields


def _partition_fields(function: Function, keywords: Mapping[str, Any]) -> dict[str, Any]:
    over = _over(keywords.get("over"), 0)
    if taken := [name for name in over if name in Partition.PARAMETERS]:
        raise InputError(f"over cannot name {taken[0]!r}; narrow k and owners with the keywords k= and owners=")
    require_parameters(function, "the function", Partition.PARAMETERS, over)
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
        require_parameters(fields["gather"], "gather", ("shards", "k"))
    return fields


def _mean_fields(function: Function, keywords: Mapping[str, Any]) -> dict[str, Any]:
    over = {"microbatches": Range.between(1, 1), **_over(keywords.get("over"), 1)}
    if len(over) > 1:
        raise InputError(f"over may name only 'microbatches', not {list(over)[1]!r}")
    if over["microbatches"].high is None:
        raise InputError(f"microbatches needs an upper end, such as '1..4', not {str(over['microbatches'])!r}")
    require_parameters(function, "the function", Mean.PARAMETERS)
    return {"over": over, "requires": _over_names(keywords.get("requires"), "requires", ("counts", "owners", *over))}


def _optimizer_fields(function: Function, keywords: Mapping[str, Any]) -> dict[str, Any]:
    require_parameters(function, "the function", Optimizer.PARAMETERS)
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
    for layer in layers_of(function) or [function]:  # a wrapper written in C has none, but what it wraps may
        with contextlib.suppress(ValueError):
            return inspect.signature(layer, follow_wrapped=False)  # type: ignore[arg-type]
    raise InputError(f"{role} has no signature to read; wrap {function!r} in a def")


def require_parameters(function: object, role: str, positional: tuple[str, ...], extras: Iterable[str] = ()) -> None:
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
