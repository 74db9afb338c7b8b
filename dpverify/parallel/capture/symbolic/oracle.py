"""Asks torch for what a meaning does not say: the dtypes of an operation's outputs, their order in memory, its errors.

The operation is run on small stand-ins for its tensors.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from dpverify.base.errors import Unmodelled
from dpverify.ir.strides import Strided, count
from dpverify.ir.terms import Term
from dpverify.parallel.algebra.expressions import Expr, Sort, known
from dpverify.parallel.capture.recording.events import Record, View, each, items_of
from dpverify.parallel.capture.recording.tape import Tape
from dpverify.parallel.ops.meanings.arrays import same

_SMALL, _CLAMPED = 1 << 14, 8
_DIVIDING = ("div", "floor_divide", "remainder", "fmod")
_ALWAYS_ROW_MAJOR = (
    "mm",
    "addmm",
    "bmm",
    "baddbmm",
    "mv",
    "addmv",
    "dot",
    "new_empty",
    "new_zeros",
    "new_ones",
    "new_full",
)


class Answer(NamedTuple):
    outputs: Sequence[Any]  # as the operation gave them, in one list
    exact: bool  # the stand-ins had the very sizes of the recorded run


def ask(record: Record, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Answer:
    """The arguments have views, terms and expressions in place of tensors and symbolic numbers."""
    items = items_of([args, dict(kwargs)])
    counts = [math.prod(map(record.hint, item.layout.shape)) for item in items if isinstance(item, View)]
    sizes = [abs(record.hint(item)) for item in items if type(item) in (int, Term)]
    small = max(counts, default=0) <= _SMALL and math.prod(size for size in sizes if size) <= _SMALL**2 >> 6
    problem = ""
    for device, limit in [("cpu", None)] if small else [("cpu", _CLAMPED), ("meta", None)]:
        given = each(lambda item: _stand_in(record, operation, item, device, limit), [list(args), dict(kwargs)])  # noqa: B023
        if device == "meta" and any(argument.name == "device" for argument in operation._schema.arguments):
            given[1]["device"] = torch.device(device)
        try:
            return Answer(items_of(operation(*given[0], **given[1])), limit is None)
        except Exception as error:
            problem = str(error).partition("\n")[0][:200]
            if "type" in problem.lower():  # which meta kernels do not check
                break
    raise Unmodelled(f"{operation.name()} raises ({problem})")


def _stand_in(record: Record, operation: Any, item: Any, device: str, limit: int | None) -> Any:
    def size(value: Any) -> int:
        whole = record.hint(value)
        return whole if limit is None else max(-limit, min(whole, limit))

    value = int(operation._opname.rstrip("_") in _DIVIDING)
    if isinstance(item, Expr):
        return float(value) if item.sort is Sort.REAL else value
    if not isinstance(item, View):
        return size(item) if type(item) in (int, Term) else item
    shape, strides = list(map(size, item.layout.shape)), list(map(record.hint, item.layout.strides))
    stored = [1 if known(stride) == 0 else length for length, stride in zip(shape, item.layout.strides, strict=True)]
    order = sorted(range(len(shape)), key=lambda at: -strides[at])
    return torch.empty_permuted(stored, order, dtype=item.dtype, device=device).fill_(value).expand(shape)


def layout_of(tape: Tape, operation: Any, inputs: Sequence[View], shape: Sequence[Any], found: Any) -> Strided:
    """Where a new output's elements lie. Torch mostly follows the order in which its inputs lie."""
    if len([size for size in shape if known(size) != 1]) < 2:
        return Strided.dense(shape)
    if operation._opname in _ALWAYS_ROW_MAJOR or all(_in_order(tape, view.layout) for view in inputs):
        if not found.is_contiguous():
            raise Unmodelled(f"the order in memory of what {operation.name()} gives is modelled only at fixed sizes")
        return Strided.dense(shape)
    for layout in (view.layout for view in inputs):  # all that torch's choice depends on
        long = [at for at, size in enumerate(layout.shape) if tape.holds(size >= 1) and tape.holds(size >= 2)]
        for first in long:
            for second in long:
                tape.holds(layout.strides[first] < layout.strides[second])
    return Strided.dense(shape, order=sorted(range(len(shape)), key=lambda at: -found.stride(at)))


def check_order(tape: Tape, row: str, args: Sequence[Any], options: Mapping[str, Any], outputs: Sequence[Any]) -> None:
    """Refuses an order in memory that the call asks for, unless it is the one that its output was given."""
    if options.get("memory_format") in (torch.channels_last, torch.channels_last_3d):
        raise Unmodelled("channels_last is modelled only at fixed sizes")
    if row.endswith("empty_strided"):
        for size, stride, wanted in zip(*outputs[0].layout[:2], args[-1], strict=True):
            if not (tape.holds(same(stride, wanted)) or tape.holds(size <= 1) or tape.holds(same(count(args[-2]), 0))):
                raise Unmodelled(f"{row} with such strides is modelled only at fixed sizes")


def _in_order(tape: Tape, layout: Strided) -> bool:
    if layout.is_dense:
        return True
    pairs = zip(layout.shape, layout.strides, strict=True)
    strides = [stride for size, stride in pairs if known(size) != 1 and known(stride) != 0]
    return all(tape.holds(outer >= inner) for outer, inner in zip(strides, strides[1:], strict=False))
