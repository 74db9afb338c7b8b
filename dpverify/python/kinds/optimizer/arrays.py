"""Stand-ins for an optimizer's arrays, which allow only what keeps coordinates apart.

A stand-in holds no values, only a real array of the right shape and type, its *shadow*. The axis of
coordinates is the one longer than FIXED. The rule is that every operation keeps that axis, once and
whole. Then, by induction, an array with the axis holds at each position a function of that coordinate's
inputs, and an array without it depends on constants, `shared` and `rate` alone.

A shadow holds 1 wherever the real array has been written, and 0 where it is uninitialised memory.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar, NoReturn

import numpy as np

from dpverify.base.errors import Unmodelled

LENGTH = 1009  # of the axis of coordinates. What each boolean mask selects gets a length of its own, just below.
FIXED = 900
_PAIRWISE = 8  # from so many rows on, NumPy's order of addition depends on the other axis

_KEEPERS = {
    *(np.where, np.clip, np.nan_to_num, np.round, np.around, np.isclose, np.real, np.sinc, np.isposinf, np.isneginf),
    *(np.array, np.asarray, np.asanyarray, np.copy, np.vstack, np.atleast_1d, np.atleast_2d, np.copyto),
    *(np.zeros_like, np.ones_like, np.full_like, np.empty_like),
    *(np.float64, np.float32, np.float16, np.int64, np.int32, np.bool_),
}
_REDUCERS = {
    *(np.sum, np.prod, np.mean, np.max, np.min, np.amax, np.amin, np.any, np.all, np.std, np.var, np.median),
    *(np.nansum, np.nanmean, np.nanmax, np.nanmin, np.count_nonzero, np.linalg.norm),
}
# Functions that take an axis, with how many operands come before it.
_ALONG = {**dict.fromkeys((*_REDUCERS, np.stack, np.concatenate, np.expand_dims, np.transpose), 1), np.append: 2}
_SHAPED = {np.zeros: 0, np.ones: 0, np.empty: 0, np.full: 0, np.broadcast_to: 1, np.reshape: 1}  # the shape's place
_METHODS = ("sum", "prod", "mean", "max", "min", "any", "all", "std", "var", "round", "copy")
_SETTINGS = ("axis", "axes", "keepdims", "ndmin", "shape", "copy")
_ACROSS = "{} reads across coordinates"


def refuse(cause: str) -> NoReturn:
    raise Unmodelled(cause)


class Path:
    """The branches taken in the run under way, and the masks that it has used."""

    current: ClassVar[Path]
    DEPTH = 48

    def __init__(self, forced: list[bool]) -> None:
        self.taken, self._at = list(forced), 0
        self._masks: dict[int, tuple[object, int]] = {}
        self._lengths = iter(range(LENGTH - 1, FIXED, -1))
        Path.current = self

    def branch(self) -> bool:
        if self._at == self.DEPTH:
            refuse(f"one run takes more than {self.DEPTH} branches on its scalars")
        if self._at == len(self.taken):
            self.taken.append(True)
        self._at += 1
        return self.taken[self._at - 1]

    def selected(self, mask: object) -> int:
        if id(mask) not in self._masks:
            self._masks[id(mask)] = (mask, next(self._lengths, 0) or refuse("it uses too many masks"))
        return self._masks[id(mask)][1]

    def written(self, shadow: Any) -> None:
        if shadow.dtype == bool:  # it may be a mask, or a view of one, and now selects other coordinates
            self._masks.clear()


class Opaque:
    """Gives away nothing: whatever is not defined for it is refused, not answered by a default."""

    __slots__ = ()
    _WHAT = "this value"
    _MISUSE = "is used in a way that is not modelled"

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        refuse(f"{type(self)._WHAT} {type(self)._MISUSE}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f".{name} of {type(self)._WHAT} is not modelled")

    __bool__ = __eq__ = __hash__ = __repr__ = __str__ = __format__ = __index__ = __float__ = _refuse
    __array__ = _refuse


class Length(Opaque):
    """The number of coordinates in the slice. It is at least 1, and may serve only as a shape."""

    __slots__ = ("_size",)
    _WHAT = "the length of the slice"
    _MISUSE = "is used as a number, and it differs from owner to owner"

    def __init__(self, size: int) -> None:
        self._size = size

    def _compare(self, other: object, how: Callable[[int, int], bool]) -> bool:
        if isinstance(other, Length) and other._size == self._size:
            return how(0, 0)
        if self._size != LENGTH or type(other) is not int or other > 1 or how(1, other) != how(2, other):
            self._refuse()
        return how(1, other)

    def __bool__(self) -> bool:  # type: ignore[override]
        return self._compare(0, operator.gt)


class Traced(Opaque):
    __slots__ = ("_shadow",)
    _WHAT = "an array or scalar"

    def __init__(self, shadow: Any) -> None:
        self._shadow = shadow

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
        return Path.current.branch()

    def __len__(self) -> int:
        size = len(self._shadow)
        return size if size <= FIXED else refuse("it goes through the coordinates one by one")

    def __iter__(self) -> Iterator[Traced]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: object) -> Traced:
        return Traced(self._shadow[_key(self._shadow, key)])

    def __setitem__(self, key: object, value: object) -> None:
        real = _key(self._shadow, key)
        if any(isinstance(part, np.ndarray) for part in real):
            _shadows(self, [])  # what the mask leaves out must have been written before
        self._shadow[real] = _shadows(value, [])  # for NumPy to check the shapes
        self._shadow[real] = 1
        Path.current.written(self._shadow)

    def __getattr__(self, name: str) -> Any:
        shadow = self._shadow
        if name.startswith("_") or not hasattr(shadow, name):
            raise AttributeError(f"{type(shadow).__name__!r} object has no attribute {name!r}")
        if name in _METHODS:
            return partial(call, getattr(np, name), self)
        if name in ("ndim", "dtype"):
            return getattr(shadow, name)
        if name == "shape":
            return tuple(map(_extent, shadow.shape))
        if name == "size" and (shadow.size <= FIXED or shadow.size in shadow.shape):
            return _extent(shadow.size)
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


def _extent(size: int) -> int | Length:
    return Length(size) if size > FIXED else size


def length_of(value: Any) -> int | Length:
    """`len`, whose result Python would turn into a plain integer."""
    return _extent(len(value._shadow)) if isinstance(value, Traced) else len(value)


def is_array(value: Traced) -> bool:
    return isinstance(value._shadow, np.ndarray)


def shape_of(value: object) -> tuple[int, ...]:
    """The shape that np.array(value) would have. All of it must have been written."""
    return tuple(np.shape(_shadows(value, [])))


def _axes(shadow: Any) -> list[int]:
    return [size for size in np.shape(shadow) if size > FIXED]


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
    refuse(f"a {type(value).__name__} as an operand is not modelled")


def _key(shadow: Any, key: object) -> tuple[Any, ...]:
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
            parts[at] = np.arange(LENGTH) < Path.current.selected(part._shadow)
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
        return tuple(_wrapped(part, name, expected, inputs) for part in result)
    return _wrapped(result, name, expected, inputs)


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
        Path.current.written(result)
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
    if function in _REDUCERS and args and any(_PAIRWISE <= size <= FIXED for size in shape_of(args[0])):
        refuse(f"{name} over {_PAIRWISE} rows or more adds in an order that depends on the length")
    return apply(function, *args, **keywords)


def _shaped(function: Any, args: list[Any], keywords: dict[str, Any]) -> Traced:
    """A function that takes a shape, the one place where the length may stand."""
    at = _SHAPED[function]
    given = keywords.pop("shape") if "shape" in keywords else args.pop(at)
    extents = list(given) if isinstance(given, tuple | list) else [given]
    if any(not isinstance(extent, Length) and operator.index(extent) > FIXED for extent in extents):
        refuse("an array of a fixed size is as long as a slice might be")
    shape = tuple(extent._size if isinstance(extent, Length) else extent for extent in extents)
    inputs: list[Any] = []
    real = _shadows(args, inputs)
    result = function(*real[:at], shape, *real[at:], **{k: _shadows(v, inputs) for k, v in keywords.items()})
    if function is np.reshape and [n for n in result.shape if n != 1] != [n for n in np.shape(real[0]) if n != 1]:
        refuse("reshape moves values from one coordinate to another")
    expected = {size for size in shape if size > FIXED}.union(*map(_axes, inputs))
    traced: Traced = _wrapped(result, function.__name__, sorted(expected), inputs)
    if function is np.empty:
        result[...] = 0
    return traced


class Modelled(Opaque):
    """A library's function or type, with what to do when it is called."""

    __slots__ = ("_model", "_real")
    _WHAT = "a library function"

    def __init__(self, real: object, model: Callable[..., Any]) -> None:
        self._real, self._model = real, model

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self._model(*args, **keywords)

    def __eq__(self, other: object) -> bool:  # type: ignore[override]
        return bool(self._real == real_of(other))


def real_of(value: Any) -> Any:
    return value._real if isinstance(value, Modelled) else value


def _define_operators() -> None:
    def forward(function: Any) -> Callable[..., Any]:
        return lambda *args: apply(function, *args)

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
