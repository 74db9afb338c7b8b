"""Stand-ins for an optimizer's arrays, which allow only what keeps coordinates apart.

A stand-in holds no values, only a real array of the right shape and type, its *shadow*. The axis of
coordinates is the one longer than FIXED. The rule is that every operation keeps that axis, once and
whole. Then, by induction, an array with the axis holds at each position a function of that coordinate's
inputs, and an array without it depends on constants, `shared` and `rate` alone.

A shadow holds 1 wherever the real array has been written, and 0 where it is uninitialised memory.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from dpverify.layouts.kinds.optimizer.opaque import Length, Modelled, Opaque, real_of
from dpverify.layouts.kinds.optimizer.paths import FIXED, LENGTH, current, long_axes, refuse
from dpverify.layouts.kinds.optimizer.positions import Sample, mapped, require_same_everywhere

_PAIRWISE = 8  # from so many rows on, NumPy's order of addition depends on the other axis

_KEEPERS = {
    *(np.where, np.clip, np.nan_to_num, np.round, np.around, np.isclose, np.real, np.sinc, np.isposinf, np.isneginf),
    *(np.array, np.asarray, np.asanyarray, np.copy, np.vstack, np.atleast_1d, np.atleast_2d, np.copyto),
    *(np.zeros_like, np.ones_like, np.full_like, np.empty_like),
    *(np.float64, np.float32, np.float16, np.int64, np.int32, np.bool_),
}
_SUMS = {np.sum, np.prod, np.mean, np.std, np.var, np.nansum, np.nanmean, np.linalg.norm}
_REDUCERS = {
    *_SUMS,
    np.max,
    np.min,
    np.amax,
    np.amin,
    np.any,
    np.all,
    np.median,
    np.nanmax,
    np.nanmin,
    np.count_nonzero,
}
_MOVERS = {  # these compute nothing
    *(np.array, np.asarray, np.copy, np.vstack, np.stack, np.concatenate, np.transpose, np.where),
    *(np.zeros_like, np.ones_like, np.full_like),
}
# Functions that take an axis, with how many operands come before it.
_ALONG = {**dict.fromkeys((*_REDUCERS, np.stack, np.concatenate, np.expand_dims, np.transpose), 1), np.append: 2}
_SHAPED = {np.zeros: 0, np.ones: 0, np.empty: 0, np.full: 0, np.broadcast_to: 1, np.reshape: 1}  # the shape's place
_METHODS = ("sum", "prod", "mean", "max", "min", "any", "all", "std", "var", "round", "copy")
_SETTINGS = ("axis", "axes", "keepdims", "ndmin", "shape", "copy")
_ACROSS = "{} reads across coordinates"


class Traced(Opaque):
    __slots__ = ("_shadow",)
    _WHAT = "an array or scalar"

    def __init__(self, shadow: Any) -> None:
        self._shadow = shadow

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For a library that asks `isinstance(rate, float)`."""
        return float if isinstance(self._shadow, float) else Traced

    @classmethod
    def __torch_function__(cls, function: Any, _: object, args: Any = (), keywords: Any = None) -> Any:
        """Having this makes torch take a stand-in for a number, and pass it to the mode in tensors.py."""
        return current().torch.call_directly(function, *args, **keywords or {})

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **keywords: Any) -> Any:
        if method != "__call__":
            refuse(f"{ufunc.__name__}.{method} is not modelled")
        return call(ufunc, *args, **keywords)

    def __array_function__(self, function: Any, _: object, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return call(function, *args, **keywords)

    def __bool__(self) -> bool:  # type: ignore[override]
        if _axes(self._shadow):
            refuse("a branch reads the values of the coordinates")
        bool(_shadows(self, []))  # raises where the real array would
        return current().branch()

    def __len__(self) -> int:
        size = len(self._shadow)
        return size if size <= FIXED else refuse("it goes through the coordinates one by one")

    def __iter__(self) -> Iterator[Traced]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: object) -> Traced:
        return Traced(self._shadow[vetted_key(self._shadow, key)])

    def __setitem__(self, key: object, value: object) -> None:
        real = vetted_key(self._shadow, key)
        if any(isinstance(part, np.ndarray) for part in real):
            _shadows(self, [])  # what the mask leaves out must have been written before
        self._shadow[real] = _shadows(value, [])  # for NumPy to check the shapes
        self._shadow[real] = 1
        _written(self._shadow)

    def __getattr__(self, name: str) -> Any:
        shadow = self._shadow
        if name.startswith("_") or not hasattr(shadow, name):
            raise AttributeError(f"{type(shadow).__name__!r} object has no attribute {name!r}")
        if name in _METHODS:
            return partial(call, getattr(np, name), self)
        if name in ("ndim", "dtype"):
            return getattr(shadow, name)
        if name == "shape":
            return tuple(map(extent, shadow.shape))
        if name == "size" and (shadow.size <= FIXED or shadow.size in shadow.shape):
            return extent(shadow.size)
        table = {
            "T": Traced(shadow.T),
            "astype": partial(apply, lambda array, *a, **k: array.astype(*a, **k), self),
            "clip": partial(_clip, self),
            "fill": partial(self.__setitem__, ...),
            "item": partial(apply, lambda array: array.item(), self),
            "reshape": lambda *shape: call(np.reshape, self, shape[0] if len(shape) == 1 else shape),
        }
        return table[name] if name in table else super().__getattr__(name)


def _clip(array: Traced, min: object = None, max: object = None, **keywords: Any) -> Any:
    return call(np.clip, array, min, max, **keywords)


def extent(size: int) -> int | Length:
    return Length(size) if size > FIXED else size


def length_of(value: Any) -> int | Length:
    """`len`, whose result Python would turn into a plain integer."""
    if is_tensor(value):
        return value.size(0)  # type: ignore[no-any-return]
    return extent(len(value._shadow)) if isinstance(value, Traced) else len(value)


def is_array(value: Traced) -> bool:
    return isinstance(value._shadow, np.ndarray)


def shape_of(value: object) -> tuple[int, ...]:
    """The shape that np.array(value) would have. All of it must have been written."""
    return tuple(np.shape(_shadows(_without_tensors(value), [])))


def _without_tensors(value: Any) -> Any:
    return mapped(value, lambda part: part.numpy() if is_tensor(part) else part)


def shadow_of(value: object) -> Any:
    return _shadows(value, [])


def size_of(length: Length) -> int:
    return length._size


def is_writable(value: Traced) -> bool:
    return not is_array(value) or bool(value._shadow.flags.writeable)


def is_tensor(value: object) -> bool:
    return current().torch is not None and issubclass(type(value), sys.modules["torch"].Tensor)


def sampled(sample: Sample, operand: Any) -> Any:
    """The operand for a real run at the sample's coordinates."""
    if isinstance(operand, Length):
        return sample.length
    if not isinstance(operand, Traced):
        return real_of(operand)
    shadow = np.asarray(operand._shadow)
    values = sample.of(operand, shadow.shape, shadow.dtype.kind).astype(shadow.dtype)
    return values if is_array(operand) else type(operand._shadow)(values)


def signature(operand: Any) -> object:
    """All about an operand that a test in positions.py depends on."""
    if isinstance(operand, Traced):
        return type(operand._shadow), np.shape(operand._shadow), np.asarray(operand._shadow).dtype
    return ("length", operand._size) if isinstance(operand, Length) else real_of(operand)


def _test(function: Any, name: str, lengths: list[int], args: Any, keywords: dict[str, Any], computes: bool) -> None:
    def run(sample: Sample) -> list[Any]:
        given, named = mapped((args, keywords), partial(sampled, sample))
        found = function(*given, **named)
        return [*found] if isinstance(found, tuple) else [found]

    require_same_everywhere(name, repr((name, mapped((args, keywords), signature))), lengths, run, computes)


def _written(shadow: Any) -> None:
    if shadow.dtype == bool:
        current().forget_masks()


def _axes(shadow: Any) -> list[int]:
    return long_axes(np.shape(shadow))


def _shadows(value: Any, found: list[Any]) -> Any:
    """The value with each stand-in replaced by its shadow, which is also added to `found`."""
    if isinstance(value, Traced):
        if not np.all(value._shadow):
            refuse("it reads memory that np.empty left unwritten")
        found.append(value._shadow)
        return value._shadow
    if isinstance(value, Modelled):
        return value._real
    if isinstance(value, Opaque):
        Opaque._refuse(value)
    if isinstance(value, list | tuple):
        if len(value) > FIXED:
            refuse("a table of constants is as long as a slice might be")
        return (list if isinstance(value, list) else tuple)(_shadows(item, found) for item in value)
    if value is None or isinstance(value, int | float | str | np.number | np.bool_ | np.dtype):
        return value
    return refuse(f"a {type(value).__name__} as an operand is not modelled")


def vetted_key(shadow: Any, key: object) -> tuple[Any, ...]:
    """An index for the shadow, if it takes the axis of coordinates whole or through a mask."""
    parts = list(key) if isinstance(key, tuple) else [key]
    taking = [part for part in parts if part is not None and part is not ...]
    gap = next((at for at, part in enumerate(parts) if part is ...), len(parts))
    before = sum(part is not None for part in parts[:gap])
    shape = np.shape(shadow)
    sizes = iter([*shape[:before], *shape[len(shape) - len(taking) + before :], *[0] * len(taking)])
    for at, part in enumerate(parts):
        if part is None or part is ...:
            continue
        size = next(sizes)
        if size == LENGTH and isinstance(part, Traced) and shape_of(part) == (LENGTH,) and part.dtype == bool:
            parts[at] = np.arange(LENGTH) < current().selected(part._shadow)
        elif size > FIXED and not (isinstance(part, slice) and part.start is part.stop is part.step is None):
            refuse("it picks coordinates by their position")
        elif type(part) not in (int, slice) and not isinstance(part, np.integer):
            refuse("an index that is not a constant or a mask over the coordinates is not modelled")
    return tuple(parts)


def apply(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Applies an operation that treats each position alike, and checks that it kept the axis of coordinates."""
    name = getattr(function, "__name__", "an operation")
    if "order" in keywords:
        refuse(f"{name} with order= copies or not depending on the length")
    inputs: list[Any] = []
    all_keywords = dict(keywords)
    targets = keywords.pop("out", None)
    if targets is not None:
        targets = targets if isinstance(targets, tuple) else (targets,)
        # With `where`, part of the target is left as it was, so it counts as read.
        inputs += [_shadows(target, []) if "where" in keywords else target._shadow for target in targets]
    elif "where" in keywords:
        refuse(f"{name} with where= and no out= leaves memory unwritten")
    out = {"out": inputs[0] if len(inputs) == 1 else tuple(inputs)} if inputs else {}
    real = _shadows(args, inputs)
    result = function(*real, **out, **{word: _shadows(value, inputs) for word, value in keywords.items()})
    expected = sorted({size for shadow in inputs for size in _axes(shadow)})
    if isinstance(result, tuple) and (isinstance(function, np.ufunc) or function is divmod):
        result = tuple(_wrapped(part, name, expected, inputs) for part in result)
    else:
        result = _wrapped(result, name, expected, inputs)
    _test(function, name, expected, args, all_keywords, computes=function not in _MOVERS)
    return result


def _wrapped(result: Any, name: str, expected: list[int], inputs: list[Any]) -> Any:
    if not isinstance(result, np.ndarray | np.number | np.bool_ | int | float):
        refuse(f"this use of {name} is not modelled")
    if _axes(result) != expected or len(expected) > 1:
        refuse(_ACROSS.format(name))
    if not isinstance(result, np.ndarray):
        return Traced(type(result)(1)) if inputs else result
    if result.dtype.kind not in "fiub" or (expected and "pow" in name and result.dtype.kind == "i"):
        refuse(f"{name} on arrays of {result.dtype} is not modelled")  # it may raise at some coordinates only
    if result.flags.writeable:
        result[...] = 1
    if any(result is shadow for shadow in inputs):
        _written(result)
    return Traced(result)


def is_modelled(function: object) -> bool:
    if isinstance(function, np.ufunc):
        return function.signature is None and any("O" not in kinds for kinds in function.types)
    return any(function is known for known in (*_KEEPERS, *_ALONG, *_SHAPED))


def call(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Calls one of NumPy's functions on stand-ins."""
    name = f"np.{function.__name__}"
    if not is_modelled(function):
        refuse(f"{name} is not known to work coordinate by coordinate")
    if function is np.copyto:
        target, source = args
        return target.__setitem__(..., call(np.where, keywords["where"], source, target) if keywords else source)
    if function in _SHAPED:
        return _shaped(function, list(args), keywords)
    if function is np.empty_like:
        blank = apply(np.ones_like, Traced(np.ones_like(args[0]._shadow)), *args[1:], **keywords)
        blank._shadow[...] = 0
        return blank
    computed: list[Any] = []
    _shadows([*args[_ALONG.get(function, len(args)) :], *(keywords.get(word) for word in _SETTINGS)], computed)
    if computed:
        refuse(f"{name} with a computed axis or shape is not modelled")
    if function in (np.array, np.asarray):
        args = _without_tensors(args)
    result = apply(function, *args, **keywords)
    if function in _SUMS and long_axes(shape_of(result)) and not _adds_in_order(result, *args, **keywords):
        refuse(f"{name} over these rows adds in an order or a precision that depends on the length")
    return result


def _adds_in_order(result: Traced, rows: Any = None, *more: object, **keywords: object) -> bool:
    """With one coordinate the rows are NumPy's inner loop, which adds in pairs, and float16 in float32."""
    shadow = np.asarray(_shadows(rows, []))
    fixed = [size for size in shadow.shape if 1 < size <= FIXED]
    plain = len(more) < 2 and set(keywords) <= {"axis", "keepdims", "ddof"} and shadow.dtype != np.float16
    one_axis = len(fixed) - sum(1 < size <= FIXED for size in shape_of(result)) < 2
    return plain and one_axis and shadow.size < _PAIRWISE * math.prod(shape_of(result))


def _shaped(function: Any, args: list[Any], keywords: dict[str, Any]) -> Traced:
    """A function that takes a shape, the one place where the length may stand."""
    at = _SHAPED[function]
    given = keywords.pop("shape") if "shape" in keywords else args.pop(at)
    extents = list(given) if isinstance(given, tuple | list) else [given]
    if any(not isinstance(size, Length) and operator.index(size) > FIXED for size in extents):
        refuse("an array of a fixed size is as long as a slice might be")
    shape = tuple(size._size if isinstance(size, Length) else size for size in extents)
    inputs: list[Any] = []
    real = _shadows(args, inputs)
    result = function(*real[:at], shape, *real[at:], **{k: _shadows(v, inputs) for k, v in keywords.items()})
    if function is np.reshape and [n for n in result.shape if n != 1] != [n for n in np.shape(real[0]) if n != 1]:
        refuse("reshape moves values from one coordinate to another")
    expected = {size for size in shape if size > FIXED}.union(*map(_axes, inputs))
    traced: Traced = _wrapped(result, function.__name__, sorted(expected), inputs)
    if function is np.empty:
        result[...] = 0
    else:
        _test(
            function, function.__name__, sorted(expected), [*args[:at], extents, *args[at:]], keywords, computes=False
        )
    return traced


def _define_operators() -> None:
    def forward(function: Any) -> Callable[..., Any]:
        return lambda *args: NotImplemented if any(map(is_tensor, args)) else apply(function, *args)

    def backward(function: Any) -> Callable[..., Any]:
        return lambda right, left: apply(function, left, right)

    def comparing(how: Any) -> Callable[..., Any]:
        return lambda length, other: length._compare(other, how)

    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
        setattr(Traced, f"__{name}__", forward(getattr(operator, f"__{name}__")))
        setattr(Traced, f"__i{name}__", forward(getattr(operator, f"__i{name}__")))
        setattr(Traced, f"__r{name}__", backward(getattr(operator, f"__{name}__")))
        setattr(Length, f"__{name}__", Length._refuse)
        setattr(Length, f"__r{name}__", Length._refuse)
    for name in ("lt", "le", "gt", "ge", "eq", "ne"):
        setattr(Traced, f"__{name}__", forward(getattr(operator, name)))
        setattr(Length, f"__{name}__", comparing(getattr(operator, name)))
    for function in (operator.neg, operator.pos, operator.invert, abs, round, divmod):
        setattr(Traced, f"__{function.__name__}__", forward(function))
    for name in ("matmul", "rmatmul"):
        setattr(Traced, f"__{name}__", lambda *_: refuse(_ACROSS.format("@")))


_define_operators()
