"""Tells whether a call leaves state behind, which its next call could see.

It follows the names that the code mentions, through the user's modules and installed ones, to every object that they
lead to. It reads those as the garbage collector does, so it runs none of their methods.
"""

from __future__ import annotations

import contextlib
import dis
import gc
import io
import logging
import operator
import pickle
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import _lru_cache_wrapper, partial
from itertools import repeat
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from dpverify.loading.core.discover import is_ours, is_own, is_standard
from dpverify.loading.core.functions import nested

Reading = Callable[[], Sequence[object]]
Parts = Iterator[tuple[str, object]]

_CONSTANTS = (int, float, complex, str, bytes, range, type(None), type(...), CodeType)
_DEFINITIONS = (type, FunctionType, BuiltinFunctionType, ModuleType)
_OUTPUTS = (io.IOBase, logging.Filterer, logging.LoggerAdapter)  # what is written to these does not come back
_CONTAINERS = (dict, list, tuple, set, frozenset, deque)
# Their functions keep no state of a program's, other than the settings that the caller reads for itself.
_STATELESS = ("torch", "numpy")
_TEST_RUNNER = ("_pytest", "pytest")  # each assert that it has rewritten leads to all of its own state
_MOST_OBJECTS = 200_000
_address = object.__hash__  # as distinct as `id`, which runs every audit hook


class Snapshot:
    """Make it just before the call. `leaf` is shown each object first, and gives a reading of those that it knows."""

    def __init__(self, roots: Iterable[object], declaring: str, leaf: Callable[[str, Any], Reading | None]) -> None:
        self._declaring, self._leaf = declaring, leaf
        self._readings: list[tuple[str, Reading, Sequence[object]]] = []
        self._seen: dict[int, object] = {}
        self._bindings: dict[int, tuple[dict[str, Any], dict[str, object]]] = {}  # a namespace, and what it held
        self._unloaded: set[str] = set()  # names in the user's code that an import may turn into modules
        self.files: list[Any] = []  # that it leads to; they are not followed
        waiting = deque(("the function", root) for root in roots)
        while waiting and len(self._seen) < _MOST_OBJECTS:
            name, value = waiting.popleft()
            if issubclass(type(value), _CONSTANTS) or _address(value) in self._seen:
                continue
            self._seen[_address(value)] = value
            if not issubclass(type(value), _OUTPUTS):
                waiting.extend(self._parts(name, value))
            elif issubclass(type(value), io.IOBase):
                self.files.append(value)
        self._unread = waiting[0][0] if waiting else None

    def changed(self) -> str | None:
        """The name of something that may now be different; None if nothing is."""
        for namespace, held in self._bindings.values():
            for name, value in held.items():
                if namespace.get(name) is not value and not _is_same(_bound(namespace, name)[0], value):
                    return name
        for name, read, before in self._readings:
            if len(now := read()) != len(before) or not all(map(_is_same, now, before)):
                return name
        return self._unread or next((n for n in sorted(self._unloaded) if self._is_followed(sys.modules.get(n))), None)

    def _watch(self, name: str, read: Reading) -> Parts:
        """Gives the objects that it reads, for the caller to follow."""
        self._readings.append((name, read, read()))
        return zip(repeat(name), self._readings[-1][2])

    def _parts(self, name: str, value: Any) -> Parts:
        kind = type(value)
        if read := self._leaf(name, value):
            yield from self._watch(name, read)
        elif kind is FunctionType:
            yield name, vars(value).get("__wrapped__")
            if self._is_followed_file(value.__code__.co_filename, value.__module__):
                yield from self._globals(value)
                yield from zip(repeat(name), (value.__closure__, value.__defaults__, value.__kwdefaults__))
                self._watch(f"an attribute of {value.__name__}", partial(_public_values, vars(value)))
        elif issubclass(kind, type):
            if self._is_followed(sys.modules.get(str(vars(value).get("__module__")))):
                yield from self._watch(value.__name__, partial(_public_values, vars(value)))
                yield from ((name, each) for each in (*value.__bases__, *vars(value).values()) if callable(each))
        elif kind is _lru_cache_wrapper:
            yield from self._watch(name, partial(_cached_objects, value))
            yield name, value.__wrapped__
            if type(inner := value.__wrapped__) is FunctionType and is_own(inner.__code__.co_filename, self._declaring):
                self._watch(name, lambda: [value.cache_info().currsize])  # the next call skips what it does
        elif kind is ContextVar:
            yield from self._watch(name, lambda: [value.get(None), *gc.get_referents(value)])
        elif not issubclass(kind, ModuleType) and not str(kind.__module__).startswith("dpverify.loading.core"):
            with contextlib.suppress(AttributeError):
                object.__getattribute__(value, "__dict__")  # asking for it later would change the referents
            yield from self._watch(name, partial(gc.get_referents, value))
            if _has_state_in_c(kind):
                yield from self._watch(name, partial(_pickled, value))

    def _globals(self, function: FunctionType) -> Parts:
        """What it names in its own module, and in each module that those names or its imports lead to."""
        code, own, modules = function.__code__, function.__globals__, sys.modules
        # A rank walks a set slowly, in an order of its own.
        names = {name: None for inner in nested(code) for name in inner.co_names if not name[:2] == "__" == name[-2:]}
        prefix = f"{own.get('__package__')}."
        imported = [*map(modules.get, filter(modules.__contains__, [*names, *map(prefix.__add__, names)]))]
        imported += gc.get_referents(*function.__closure__ or ())
        yield from _named(function, names)
        if is_own(code.co_filename, self._declaring):
            self._unloaded.update(name for name in names if name not in modules)
            self._watch_patches(code, names, [*imported, *map(own.get, names)])
            if "globals" in names:
                names |= dict.fromkeys(_data_names(own))
                self._watch("a global", partial(_data_names, own))
        namespaces = [own, *[vars(module) for module in imported if self._is_followed(module)]]
        for namespace in namespaces:
            address = _address(namespace)
            before = self._bindings.setdefault(address, (namespace, {}))[1]
            # Any name may be bound for the first time, as by `global`.
            for name in names if namespace is own else [*filter(namespace.__contains__, names)]:
                if issubclass(type(value := namespace.get(name)), ModuleType):
                    if self._is_followed(value) and all(vars(value) is not other for other in namespaces):
                        namespaces.append(vars(value))
                    continue
                if type(value) is FunctionType:
                    yield from _named(value, names)
                if name not in before:
                    before[name] = value
                    if value is not None:
                        yield name, value
            if namespace is not own and address not in self._seen:
                self._seen[address] = namespace
                self._watch(namespace["__name__"], partial(_data_names, namespace))

    def _watch_patches(self, code: CodeType, names: Collection[str], holders: list[Any]) -> None:
        """The attributes that it may set on modules and classes that are otherwise not followed, such as torch's."""
        storing = (inner for inner in nested(code) if dis.opmap["STORE_ATTR"] in inner.co_code[::2])
        steps = (step for inner in storing for step in dis.get_instructions(inner))
        stored, seen = {step.argval for step in steps if step.opname == "STORE_ATTR"}, set[int]()
        for holder in holders if stored else ():
            if issubclass(type(holder), ModuleType | type) and id(holder) not in seen:
                seen.add(id(holder))
                holders += map(vars(holder).get, names)
                for name in stored:
                    self._watch(name, partial(_bound, vars(holder), name))

    def _is_followed(self, module: object) -> bool:
        if not issubclass(type(module), ModuleType):
            return False
        namespace = vars(module)
        name = namespace.get("__name__")
        if isinstance(file := namespace.get("__file__"), str):
            return self._is_followed_file(file, name)
        return name == "__main__" or "__path__" in namespace

    @staticmethod
    def _is_followed_file(file: str, module: object) -> bool:
        return (
            not is_ours(file)
            and not is_standard(file)
            and str(module).partition(".")[0] not in (*_STATELESS, *_TEST_RUNNER)
        )


def _is_same(now: object, before: object) -> bool:
    return now is before or (type(now) is type(before) and type(now) in (int, bytes) and operator.eq(now, before))


def _named(function: FunctionType, names: Collection[str]) -> list[tuple[str, object]]:
    """Those of its attributes that have these names."""
    return [pair for pair in vars(function).items() if pair[0] in names]


def _bound(namespace: Mapping[str, Any], name: str) -> list[object]:
    return [None if issubclass(type(value := namespace.get(name)), ModuleType) else value]


def _data_names(namespace: dict[str, Any]) -> list[str]:
    """A lazy package binds its modules, classes and functions when they are first asked for, which changes nothing."""
    return [name for name, value in namespace.items() if name[:2] != "__" and not issubclass(type(value), _DEFINITIONS)]


def _public_values(namespace: Any) -> list[object]:
    return [value for name, value in namespace.items() if not str(name).startswith(("__", "_abc_"))]


def _cached_objects(cache: Any) -> list[object]:
    """A cache of constants is state only if its function has some, or if it was filled from what a call was given."""
    held: Collection[object] = [
        each for part in gc.get_referents(cache) for each in (part.values() if type(part) is dict else [part])
    ]
    return [each for each in held if not _is_constant(each)]


def _is_constant(value: object) -> bool:
    if issubclass(type(value), tuple | frozenset):
        return all(map(_is_constant, gc.get_referents(value)))
    return issubclass(type(value), (*_CONSTANTS, *_DEFINITIONS, *_OUTPUTS)) or type(value).__name__ == "_lru_list_elem"


def _has_state_in_c(kind: type) -> bool:
    """As an array, an iterator or a generator of random numbers has."""
    return not issubclass(kind, _CONTAINERS) and (
        any("__next__" in vars(base) for base in kind.__mro__)  # a mock would make a new one for `hasattr`
        or kind.__module__.partition(".")[0] in ("numpy", "random", "array")
        or kind is bytearray
    )


def _pickled(value: object) -> list[object]:
    """What cannot be read counts as changed."""
    try:
        return [pickle.dumps(value)]
    except Exception:
        return [object()]
