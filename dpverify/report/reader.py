"""Reads a JSON report back. Keys that it does not know are passed over, since a format only ever gains keys."""

import dataclasses
import json
import types
from collections.abc import Mapping
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from dpverify.base.errors import InputError
from dpverify.base.files import read_text
from dpverify.base.results import Report, Verdict, name_of
from dpverify.report.json import FORMAT

_MAX_BYTES = 64 * 2**20
_KINDS = {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}


def read(path: str) -> Report:
    try:
        document = json.loads(read_text(path, _MAX_BYTES))
    except (ValueError, RecursionError) as error:
        cause = f"not JSON ({getattr(error, 'msg', error)}); write a report with `dpverify check --format json`"
        raise InputError(cause, path, getattr(error, "lineno", None)) from None
    if not isinstance(document, dict) or "format" not in document:
        raise InputError('not a dpverify report: it has no "format"', path)
    if document["format"] != FORMAT:
        raise InputError(f"the report has format {document['format']!r}, and this version reads {FORMAT}", path)
    try:
        ranges = _build(Mapping[str, str], document.get("ranges", {}), "ranges")
        fields = {**document, **ranges, "description": document.get("checked", ""), "surveys": {}}
        fields.pop("known_failures", None)
        report: Report = _build(Report, fields, "report")
        for at, result in enumerate(report.results):
            if (result.verdict is Verdict.REFUTED) != bool(result.counterexample):
                raise InputError(f"report.results[{at}] must have a counterexample if it is refuted, and only then")
            sizes = result.counterexample.values if result.counterexample else {}
            _require(sizes.get("k", 0) >= 0, f"report.results[{at}].counterexample.values.k", "0 or more")
            _require(sizes.get("owners", 1) >= 1, f"report.results[{at}].counterexample.values.owners", "1 or more")
    except InputError as error:
        raise InputError(error.cause, path) from None
    pairs = zip(report.results, document["results"], strict=True)
    known = frozenset(name_of(result) for result, stored in pairs if stored.get("known_failure"))
    return dataclasses.replace(report, known_failures=known)


def _build(kind: Any, value: Any, where: str) -> Any:
    """The JSON value as the annotated type `kind`."""
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if origin in (Union, types.UnionType):  # always `X | None`
        return None if value is None else _build(parts[0], value, where)
    if origin is Literal or kind is Verdict:
        choices = list(parts or Verdict)
        _require(value in choices, where, f"one of {', '.join(choices)}")
        return choices[choices.index(value)]
    if origin is tuple:
        _require(isinstance(value, list), where, "a list")
        return tuple(_build(parts[0], item, f"{where}[{at}]") for at, item in enumerate(value))
    if kind in _KINDS:
        _require(type(value) is kind or (kind is float and type(value) is int), where, _KINDS[kind])
        return value
    _require(isinstance(value, dict), where, "an object")
    if origin is Mapping:
        return {key: _build(parts[1], item, f"{where}.{key}") for key, item in value.items()}
    hints, built = get_type_hints(kind), {}
    for field in dataclasses.fields(kind):
        if field.name in value:
            built[field.name] = _build(hints[field.name], value[field.name], f"{where}.{field.name}")
        else:
            optional = not (field.default is field.default_factory is dataclasses.MISSING)
            _require(optional, f"{where}.{field.name}", "given")
    return kind(**built)


def _require(holds: bool, where: str, what: str) -> None:
    if not holds:
        raise InputError(f"{where} must be {what}")
