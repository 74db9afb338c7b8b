"""Copies of the user's functions that can reach nothing but constants and modelled operations.

Stand-ins alone would not do: code could read a clock or a global counter, ask for a value's type, or catch
the refusal. So each name that a function reads is looked up ahead, and either replaced or refused.
"""

from __future__ import annotations

import builtins
import dis
import enum
import functools
import inspect
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from types import CellType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from dpverify.base.errors import Unmodelled
from dpverify.layouts.kinds.optimizer import arrays
from dpverify.layouts.kinds.optimizer.arrays import Traced
from dpverify.layouts.kinds.optimizer.opaque import Modelled, Opaque, real_of
from dpverify.layouts.kinds.optimizer.paths import FIXED, refuse
from dpverify.loading.core.discover import is_own
from dpverify.loading.core.functions import closed_over, nested

_CONSTANTS = (bool, int, float, str, range, type(None), type(...))
# These reach a stand-in only through the special methods that it defines.
_PLAIN = (
    *(abs, all, any, dict, divmod, enumerate, list, map, max, min, pow, range, reversed, round, slice, sorted, sum),
    *(tuple, zip, functools.partial, functools.reduce, operator.add, operator.mul, operator.sub, operator.truediv),
)
_INTEGRAL = {"floor": int, "ceil": int, "trunc": int, "isnan": bool, "isinf": bool, "isfinite": bool, "isclose": bool}
_NOT_SCALAR = {"frexp", "modf", "prod", "dist", "sumprod", "fsum", "factorial", "comb", "perm", "gcd", "lcm", "isqrt"}
_STATEMENTS = {
    "STORE_GLOBAL": "it changes a global variable",
    "DELETE_GLOBAL": "it changes a global variable",
    "LOAD_BUILD_CLASS": "a class statement is not modelled",
    **dict.fromkeys(("MATCH_CLASS", "MATCH_SEQUENCE", "MATCH_MAPPING"), "a match on a value's type is not modelled"),
}
_CHANGES = "it changes {}, which outlives the call"


class Guard:
    def __init__(self, file: str) -> None:
        self._file = file
        self._admitted: dict[int, tuple[object, Any]] = {}

    def admit(self, value: Any, name: str) -> Any:
        """What the copy of a function sees in place of a value from outside it."""
        if type(value) in _CONSTANTS or isinstance(value, np.number | np.bool_ | np.dtype):
            return value
        if id(value) not in self._admitted:
            self._admitted[id(value)] = (value, self._stand_in(value, name))
        return self._admitted[id(value)][1]

    def _stand_in(self, value: Any, name: str) -> Any:
        kind = type(value)
        if any(value is plain for plain in _PLAIN) or (kind is type and value in _exceptions()):
            return value
        if model := _model(value):
            return Modelled(value, model)
        if kind is FunctionType and is_own(value.__code__.co_filename, self._file):
            return self._function(value)
        if _is_torch(value) and kind is not MethodType:
            from dpverify.layouts.kinds.optimizer import tensors

            if isinstance(value, ModuleType):
                return _Proxy(_Outside(value, self, name))
            return tensors.admit(value, name, self._file, self.admit)
        if kind is MethodType:
            return MethodType(self.admit(value.__func__, name), self.admit(value.__self__, name))
        if kind is functools.partial:
            parts = self.admit((value.func, *value.args), name)
            return functools.partial(*parts, **self.admit(value.keywords, name))
        if kind in (tuple, list):
            return (tuple if kind is tuple else _FrozenList)(self.admit(item, name) for item in value)
        if kind is dict and all(type(key) in _CONSTANTS for key in value):
            return MappingProxyType({key: self.admit(item, f"{name}[{key!r}]") for key, item in value.items()})
        if kind is np.ndarray and value.size <= FIXED and value.dtype.kind in "fiub":
            return Traced(np.broadcast_to(np.ones((), value.dtype), value.shape))  # which cannot be written to
        if isinstance(value, ModuleType) and (value.__name__ in _LIBRARIES or self._is_own(value)):
            return _Proxy(_Outside(value, self, name))
        holder = value if isinstance(value, type) else kind
        if kind is SimpleNamespace or holder.__module__ == "argparse" or self._is_own(inspect.getmodule(holder)):
            return _Proxy(_Outside(value, self, name))
        if (getattr(value, "__module__", None) or "").partition(".")[0] == "numpy" and "random" not in name:
            refuse(f"{name} is not known to work coordinate by coordinate")
        raise Unmodelled(f"{name} is not modelled, and may bring in more than the arguments")

    def _is_own(self, module: ModuleType | None) -> bool:
        file = getattr(module, "__file__", None)
        return is_own(file, self._file) if file else module is None or module.__name__ == "__main__"

    def _function(self, function: FunctionType) -> FunctionType:
        code = function.__code__
        namespace: dict[str, Any] = {"__builtins__": {"__import__": functools.partial(self._import, function)}}
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(code, namespace, function.__name__, None, cells)
        self._admitted[id(function)] = (function, copy)  # it may call itself
        line = code.co_firstlineno
        try:
            copy.__defaults__ = self.admit(function.__defaults__, "a default argument")
            copy.__kwdefaults__ = dict(self.admit(function.__kwdefaults__ or {}, "a default argument"))
            for name, cell, old in zip(code.co_freevars, cells, function.__closure__ or (), strict=True):
                cell.cell_contents = self.admit(closed_over(old), name)
            for inner in nested(code):
                steps = [step for step in dis.get_instructions(inner) if step.opname != "EXTENDED_ARG"]
                for before, step, after in zip([steps[0], *steps], steps, [*steps[1:], steps[-1]], strict=False):
                    line = (
                        (step.positions and step.positions.lineno)
                        or (after.positions and after.positions.lineno)
                        or line
                    )
                    _vet(before, step, after, code.co_freevars)
                    if step.opname == "LOAD_GLOBAL":
                        scope = function.__globals__ if step.argval in function.__globals__ else vars(builtins)
                        if step.argval in scope:
                            namespace[step.argval] = self.admit(scope[step.argval], step.argval)
        except Unmodelled as error:
            raise error if error.file else Unmodelled(error.cause, code.co_filename, line) from None
        return copy

    def _import(self, function: FunctionType, name: str, _: object, __: object, names: Any, level: int) -> Any:
        return self.admit(builtins.__import__(name, function.__globals__, None, names, level), name)


def _is_torch(value: Any) -> bool:
    if isinstance(value, FunctionType):  # a wrapper takes the __module__ of what it wraps
        home = value.__globals__.get("__name__")
    elif isinstance(value, ModuleType):
        home = value.__name__
    else:
        home = (value if isinstance(value, type) or inspect.isbuiltin(value) else type(value)).__module__
    return (home or "").partition(".")[0] == "torch"


def _vet(before: dis.Instruction, step: dis.Instruction, after: dis.Instruction, outer: tuple[str, ...]) -> None:
    if step.opname in _STATEMENTS:
        refuse(_STATEMENTS[step.opname])
    if step.opname in ("STORE_DEREF", "DELETE_DEREF") and step.argval in outer:
        refuse(_CHANGES.format(step.argval))
    if step.opname == "PUSH_EXC_INFO" and after.opname != "WITH_EXCEPT_START":
        refuse("try is not modelled")
    # From Python 3.14, the compiler itself tests `all is <the builtin>` before it inlines such a call.
    constant = before.opname in ("LOAD_CONST", "LOAD_COMMON_CONSTANT") and not step.is_jump_target
    harmless = constant and re.fullmatch(r"None|.*\b(all|any|tuple|list|set|frozenset)\b\W*", before.argrepr)
    if step.opname == "IS_OP" and not harmless:
        refuse("`is` is modelled only against None")
    if (step.opname == "BUILD_SET" or type(step.argval) is frozenset) and after.opname != "CONTAINS_OP":
        refuse("a set is modelled only after `in`, since its order may differ from one process to the next")
    if step.opname in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR") and re.match(r"__|keys$", step.argval):  # keys: a set
        refuse(f".{step.argval} is not modelled")


@functools.cache
def _exceptions() -> set[type]:
    return {value for value in vars(builtins).values() if type(value) is type and issubclass(value, Exception)}


_LIBRARIES = {"numpy", "numpy.linalg", "math", "functools", "operator", "scipy", "scipy.special"}


def _model(value: Any) -> Callable[..., Any] | None:
    if arrays.is_modelled(value):
        return functools.partial(arrays.call, value)
    if inspect.isbuiltin(value) and value.__self__ is math and value.__name__ not in _NOT_SCALAR:
        return functools.partial(_scalar, value, _INTEGRAL.get(value.__name__, float))
    if value is float or value is int or value is bool:
        return functools.partial(_scalar, value, value)
    return next((model for known, model in _MODELS if value is known), None)


def _scalar(function: Callable[..., Any], kind: type, *args: Any, **keywords: Any) -> Any:
    """A function from scalars to a scalar. Where it raises, it does so for every owner alike."""
    args = tuple(value.item() if arrays.is_tensor(value) else value for value in args)
    given = [*args, *keywords.values()]
    if not any(isinstance(value, Opaque) for value in given):
        return function(*args, **keywords)
    if any(math.prod(arrays.shape_of(value)) != 1 for value in given):
        refuse(f"{function.__name__} takes one number, and is given an array")
    return bool(args[0]) if function is bool else Traced(kind(1))


def _isinstance(value: Any, kinds: Any) -> bool:
    real = tuple(map(real_of, kinds)) if isinstance(kinds, tuple) else (real_of(kinds),)
    if isinstance(value, Traced) and arrays.is_array(value):
        return any(issubclass(np.ndarray, kind) for kind in real)
    if isinstance(value, Opaque | MappingProxyType):
        refuse("isinstance is modelled only for arrays and constants")
    return isinstance(value, real)


def _errstate(**settings: Any) -> Any:
    if not set(settings.values()) <= {"ignore", "warn"}:
        refuse("with np.errstate raising, one coordinate could stop the others")
    return np.errstate(**settings)


def _finfo(kind: Any) -> SimpleNamespace:
    found = np.finfo(real_of(kind))
    return SimpleNamespace(**{name: getattr(found, name) for name in ("eps", "tiny", "max", "min", "smallest_normal")})


_MODELS: tuple[tuple[object, Callable[..., Any]], ...] = (
    (len, arrays.length_of),
    (isinstance, _isinstance),
    (print, lambda *_, **__: None),
    (np.errstate, _errstate),
    (np.finfo, _finfo),
    (np.shape, lambda array: array.shape),
    (np.ndarray, lambda *_, **__: refuse("np.ndarray(...) leaves memory unwritten")),
)


class _FrozenList(list[Any]):
    def _refuse(self, *_: object, **__: object) -> NoReturn:
        refuse(_CHANGES.format("a list"))

    append = extend = insert = pop = remove = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse


@dataclass
class _Outside:
    """A module, class or object that exists outside the call. It can be read, but not changed."""

    real: Any
    guard: Guard
    name: str
    fresh: dict[str, Any] | None = None  # if the call itself made an instance of the class `real`, its attributes

    def read(self, proxy: _Proxy, name: str) -> Any:
        real, label = self.real, f"{self.name}.{name}"
        if isinstance(real, ModuleType | enum.Enum):
            return self.guard.admit(getattr(real, name), label)
        if inspect.isfunction((type(real) if self.fresh is None else real).__getattribute__):
            refuse(f"{self.name} has a __getattribute__ of its own")
        if self.fresh and name in self.fresh:
            return self.fresh[name]
        found = inspect.getattr_static(real, name)
        inherited = self.fresh is not None or not (isinstance(real, type) or name in getattr(real, "__dict__", ()))
        if isinstance(found, property) and inherited:
            return self.guard.admit(found.fget, label)(proxy)
        if isinstance(found, FunctionType) and inherited:
            return MethodType(self.guard.admit(found, label), proxy)
        if inspect.isfunction(getattr(type(found), "__get__", None)):
            refuse(f"{label} is a descriptor, which is not modelled")
        return self.guard.admit(getattr(real, name), label)

    def write(self, name: str, value: object) -> None:
        if self.fresh is None:
            refuse(_CHANGES.format(f"{self.name}.{name}"))
        found = inspect.getattr_static(self.real, name, None)
        if inspect.isdatadescriptor(found) and not inspect.ismemberdescriptor(found):
            refuse(f"setting the property {name} is not modelled")
        self.fresh[name] = value

    def call(self, proxy: _Proxy, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        real = self.real
        if self.fresh is not None or not inspect.isclass(real):
            return self.read(proxy, "__call__")(*args, **keywords)
        special = (inspect.getattr_static(real, name) is vars(object)[name] for name in ("__new__", "__setattr__"))
        if inspect.isfunction(type(real).__call__) or not all(special):
            refuse(f"making a {real.__name__} is not modelled")
        instance = _Outside(real, self.guard, real.__name__, {})
        made = _Proxy(instance)
        if inspect.isfunction(real.__init__):
            instance.read(made, "__init__")(*args, **keywords)
        return made


class _Proxy(Opaque):
    """Has no attributes of its own that could hide the user's."""

    __slots__ = ("__outside__",)
    _WHAT = "an object"
    __outside__: _Outside

    def __init__(self, outside: _Outside) -> None:
        object.__setattr__(self, "__outside__", outside)

    def __getattribute__(self, name: str) -> Any:
        return object.__getattribute__(self, name) if name.startswith("__") else self.__outside__.read(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        self.__outside__.write(name, value)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self.__outside__.call(self, args, keywords)
