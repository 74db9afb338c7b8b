"""What an operation would return, or raise, if its tensors held data.

The meta kernel gives the shapes. It is lax about dtypes and may order strides otherwise than the CPU kernel does, so
the CPU kernel is asked too, on small tensors.
"""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.fake.operators import Operator
from dpverify.parallel.capture.fake.shrinking import Shrunk, attempts, order_of
from dpverify.parallel.capture.fake.storages import FACTORIES, Layout, dense_strides, is_small
from dpverify.parallel.capture.recording.events import each, items_of
from dpverify.parallel.capture.recording.watcher import tensors_of, value_of

_META = torch.device("meta")
_ABOUT_DTYPES = re.compile(
    r"dtype|scalar ?type|not implemented for|be cast to|to type|\b(bool|boolean|long|half)\b", re.I
)
# Their sizes are related by arithmetic, which shrinking does not keep. Autograd or their meta kernels see to those.
_ARITHMETIC = re.compile(r"(conv|pool|pad|upsample|unfold|group_norm).*backward|^(slice|select|diagonal|as_strided)_")
_INTEGERS = (0, 1)  # an index may have to be 0, and a divisor must not be


def layouts(operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any], *, checked: bool = True) -> Any:
    """What it returns, with a Layout for each tensor; an `out=` tensor counts as new. Raises what it would raise."""
    operation = operator.operation
    if operator.shape_depends_on_data(args):
        raise Unmodelled(f"the shape of what {operation.name()} gives depends on data")
    args, kwargs = _on_meta(operator, args, kwargs)
    with _quietly(operator):
        try:
            meta = _call(operator, args, kwargs, _META) if operator.returns or operator.outs or not checked else None
        except Exception as error:
            raise _explained(operator, attempts(operation, args, kwargs, ())[-1], error) from None
        ran = _first_to_run(operator, attempts(operation, args, kwargs, tensors_of(meta))) if checked else None
        if ran is None or ran[1] is None:
            return each(_layout, meta)
        shrunk, real = ran
        if len(items_of(real)) != len(items_of(meta)) or not (shrunk.exact or _agree(operator, shrunk, real)):
            raise Unmodelled(f"what {operation.name()} gives is not known without data")
        found = iter([_merged(shrunk, *pair) for pair in zip(items_of(meta), items_of(real), strict=True)])
        return each(lambda _: next(found), meta)


def gives_small(operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether an operation on constants is cheap to carry out. If the meta kernel cannot tell, the real one will."""
    if not operator.ignores_first and not all(is_small(torch.int64, each.numel()) for each in tensors_of([args])):
        return False
    with _quietly(operator):
        try:
            meta = _call(operator, *_on_meta(operator, args, kwargs), _META)
        except Exception:
            return True
    return all(is_small(tensor.dtype, tensor.numel()) for tensor in tensors_of(meta))


@contextlib.contextmanager
def _quietly(operator: Operator) -> Iterator[None]:
    state = torch.default_generator.get_state() if operator.random else None
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        if state is not None:
            torch.default_generator.set_state(state)


def _on_meta(operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    def moved(item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            return FACTORIES.empty_strided(item.shape, item.stride(), dtype=item.dtype, device=_META)
        return None if isinstance(item, torch.Generator) else value_of(item)

    def emptied(out: Any) -> Any:
        return FACTORIES.empty(0, dtype=out.dtype, device=_META)

    return each(moved, args), {name: each(emptied if name in operator.outs else moved, v) for name, v in kwargs.items()}


def _call(operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any], device: Any) -> Any:
    operation = operator.operation
    options = {name: each(_fresh, value) if name in operator.outs else value for name, value in kwargs.items()}
    if device == _META and any(each.name == "device" and each.kwarg_only for each in operation._schema.arguments):
        options["device"] = device
    if device == _META and operator.packet == "_fused_adagrad_":
        return None  # it has no meta kernel, and gives nothing
    result = operation(*args, **options)
    if device is None and not operator.mutates and any(torch._C._is_alias_of(*pair) for pair in _pairs(result, args)):
        raise Unmodelled(f"{operation.name()} gives a view, though its schema does not say so")
    if operator.outs and not operator.returns:
        return [options[name] for name in operator.outs]
    return result


def _pairs(result: Any, args: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    return product(tensors_of(result), tensors_of([args]))


def _fresh(out: Any) -> Any:
    return out.new()  # the kernel resizes it


def _real(operator: Operator, shrunk: Shrunk) -> Any:
    for integer in _INTEGERS[:-1]:
        with contextlib.suppress(Exception):
            return _call(operator, *shrunk.arguments(integer), None)
    return _call(operator, *shrunk.arguments(_INTEGERS[-1]), None)


def _explained(operator: Operator, shrunk: Shrunk, error: Exception) -> Exception:
    """The meta kernel raised. That counts only if the real one does too."""
    name = operator.operation.name()
    if isinstance(error, Unmodelled):
        return error
    if not isinstance(error, NotImplementedError) or _ABOUT_DTYPES.search(str(error)[:100]):
        try:
            _real(operator, shrunk)
        except Exception as real:
            return (
                real
                if shrunk.exact or _ABOUT_DTYPES.search(str(real))
                else type(real)(str(error)).with_traceback(real.__traceback__)
            )
    return Unmodelled(f"what {name} gives is not known without data ({str(error).partition(chr(10))[0][:100]})")


def _first_to_run(operator: Operator, tried: Sequence[Shrunk]) -> tuple[Shrunk, Any] | None:
    """With what the real kernel gives. None if the stand-ins are to blame for its errors, or no proof will care."""
    for shrunk in tried:
        try:
            return shrunk, _real(operator, shrunk)
        except Exception as error:
            text = str(error).partition("\n")[0]
            if isinstance(error, Unmodelled) or _ABOUT_DTYPES.search(text) or (shrunk.exact and operator.modelled):
                raise
    if operator.modelled and not _ARITHMETIC.search(operator.packet):
        name = operator.operation.name()
        raise Unmodelled(f"whether {name} raises is not known; at smaller sizes it does ({text[:100]})")
    return None


def _layout(tensor: Any) -> Any:
    if not isinstance(tensor, torch.Tensor):
        return tensor
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
        raise Unmodelled("a tensor that is sparse, nested or quantized is not modelled")
    return Layout.of(tensor.dtype, tensor.shape, tensor.stride())


def _agree(operator: Operator, shrunk: Shrunk, real: Any) -> bool:
    """Whether the meta kernel gives the real one's shapes at the small sizes, and so can be trusted at the large."""
    try:
        meta = _call(operator, *shrunk.arguments(0, _META), _META)
    except Exception:
        return False
    pairs = [pair for pair in zip(items_of(meta), items_of(real), strict=False) if isinstance(pair[1], torch.Tensor)]
    return all(ours is not None and (ours.shape == theirs.shape or _lacks(ours, theirs)) for ours, theirs in pairs)


def _merged(shrunk: Shrunk, meta: Any, real: Any) -> Any:
    if shrunk.exact or not isinstance(real, torch.Tensor) or _lacks(meta, real):
        return _layout(real)
    ours, theirs = ([dim for dim in order_of(tensor) if meta.size(dim) > 1] for tensor in (meta, real))
    strides = meta.stride() if ours == theirs else dense_strides(meta.shape, order_of(real))
    return Layout.of(_layout(real).dtype, meta.shape, strides)


def _lacks(meta: Any, real: Any) -> bool:
    """The CPU kernel leaves some outputs empty that others fill, such as the saved mean of a frozen batch norm."""
    return bool(real.shape == (0,) and meta.numel())
