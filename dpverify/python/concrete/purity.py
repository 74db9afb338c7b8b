"""Watches for signs that a function's result depends on more than its arguments.

Running each size once proves nothing about such a function. Two things are watched: calls that bring
something in from outside the process, and changes to whatever the function can reach.
"""

from __future__ import annotations

import builtins
import cProfile
import dis
import functools
import gc
import io
import operator
import pickle
import random
import re
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, Self

from dpverify.python.discover import is_ours, is_own, is_standard
from dpverify.python.runner import closed_over, nested

# Matched against the profiler's label for a function written in C, or the name of a standard one in Python.
_OUTSIDE = {
    "reads the environment": r"^_Environ\.",
    "reads the clock": r"method time\.(?!sleep)|method (datetime\.)?(now|utcnow|today)>",
    "draws fresh random numbers": r"urandom|getrandom|_uuid|'seed' of 'torch",
    "asks the operating system": r"method (posix\.(?!fspath)|_socket\.|resource\.|gc\.)|of '_socket",
    "reads a file": r"method (_?io\.open|builtins\.input|numpy\.fromfile)|'read\w*' of '_io\.(Text|Buffered|File)",
    "starts a thread": r"_thread\.start",
}
# What these do leaves the result alone. The helpers do so only when they work for these.
_HARMLESS = re.compile(r"\b(logging|warnings|_py_warnings|importlib\W_bootstrap\w*)\b")
_HELPERS = re.compile(r"\b(linecache|tokenize|importlib|genericpath)\b")
# Libraries call these for locks and caches, so they count only in the user's own code.
_OUTSIDE_IF_OWN = {
    "reads an object's address": r"builtins\.id>",
    "asks which thread or process it is in": r"_thread\.get_(native_id|ident)|^(current|main)_(thread|process)$",
    "reads a file": r"^getlines?$",
}
# For each module's global generator: where it is, and the methods that read it and seed it.
_GENERATORS = {
    "random": ("random.__self__", "getstate", "seed"),
    "numpy.random": ("random.__self__", "get_state", "seed"),
    "torch": ("default_generator", "get_state", "manual_seed"),
}
_ATOMS = (int, float, complex, str, bytes, range, type(None), io.IOBase)
_CONTAINERS = (dict, list, tuple, set, deque)
_HOLDERS = (MethodType, BuiltinFunctionType, functools.partial, property, staticmethod, classmethod)


class Impure(BaseException):
    def __init__(self, reason: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.file, self.line = reason, file, line


class Watch:
    """Make it before the first call. Enter it after that call, which may import things."""

    def __init__(self, functions: Collection[object], file: str) -> None:
        self._functions, self._file = functions, file
        self._readings: list[tuple[str, Callable[[], Any], Any]] = []  # (what, how to read it, what it was)
        self._caches: list[Any] = []
        self._generators: dict[str, bytes] = {}  # the states, by module
        self._seeds = random.Random(0)
        self._profile = cProfile.Profile()
        self._calls, self._due = 0, 1
        self._sign: Impure | None = None
        self._survey()

    def __enter__(self) -> Self:
        self._compare()
        self._survey()
        self._clear_caches()  # so that what filled them is seen
        self._hash, self._seed = builtins.hash, random.Random.seed

        def watched_hash(value: object) -> int:
            if not _hashes_alike(value):
                self._flag("hashes a value whose hash differs from one process to the next")
            return self._hash(value)

        def watched_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            if a is None:
                self._flag("draws random numbers without a seed")
            self._seed(generator, a, version)

        builtins.hash, random.Random.seed = watched_hash, watched_seed  # type: ignore[assignment,method-assign]
        gc.callbacks.clear()  # others' hooks, which read the clock
        self._profile.enable()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._profile.disable()
        builtins.hash, random.Random.seed = self._hash, self._seed  # type: ignore[method-assign]
        if kind is None:
            self._compare()
            self._read_profile()

    def after_call(self) -> None:
        """State that goes round in a cycle is back where it was now and then, so it is also compared on the way."""
        self._calls += 1
        if self._calls == self._due:
            self._due += 1 + self._due // 4
            self._compare()

    def repeats(self) -> Iterator[Callable[[], None] | None]:
        """Sets the scene for each further run of one size, and gives what to do between its calls.

        Another process has its global generators in other states, and starts with empty caches.
        """
        self._reseed()
        yield None
        if self._caches:
            self._clear_caches()
            yield self._clear_caches

    def _clear_caches(self) -> None:
        for cache in self._caches:
            cache.cache_clear()

    def _reseed(self) -> None:
        self._compare_generators()
        for name in self._generators:
            getattr(_generator(name), _GENERATORS[name][2])(self._seeds.getrandbits(32))
            self._generators[name] = _generator_state(name)

    def _compare_generators(self) -> None:
        for name, before in self._generators.items():
            if _generator_state(name) != before:
                raise Impure(f"it changes the global generator of {name}, which outlives the call")

    def _flag(self, reason: str) -> None:
        caller = sys._getframe(2)
        own = is_own(caller.f_code.co_filename, self._file)
        if own or "seed" in reason:
            place = (caller.f_code.co_filename, caller.f_lineno) if own else ()
            self._sign = self._sign or Impure(f"it {reason}", *place)

    def _compare(self) -> None:
        if self._sign:
            raise self._sign
        self._compare_generators()
        for what, read, before in self._readings:
            now = read()
            same = now == before if isinstance(now, bytes) else _identical(now, before)
            if not same:
                raise Impure(f"it changes {what}, which outlives the call")

    def _read_profile(self) -> None:
        entries = {id(entry.code): entry for entry in self._profile.getstats()}  # code in two files can be equal
        callers = [entry.code for entry in entries.values() if isinstance(entry.code, CodeType)]
        callers = [code for code in callers if not is_ours(code.co_filename) and not _is_in(_HARMLESS, code)]
        helpers = {code for code in callers if _is_in(_HELPERS, code)}
        waiting = deque(code for code in callers if code not in helpers)
        while waiting:
            entry = entries[id(caller := waiting.popleft())]
            own = is_own(caller.co_filename, self._file)
            for call in entry.calls or ():
                if reason := _outside(call.code, own):
                    raise Impure(f"it {reason}", *(_mention(caller, call.code) if own else ()))
                if isinstance(call.code, CodeType) and call.code in helpers:
                    helpers.remove(call.code)
                    waiting.append(call.code)

    def _survey(self) -> None:
        self._generators = {name: _generator_state(name) for name in _GENERATORS if _generator(name) is not None}
        waiting: deque[tuple[str, Any]] = deque(("its own attributes", function) for function in self._functions)
        seen: dict[int, object] = {id(generator): generator for generator in map(_generator, self._generators)}
        while waiting:
            what, value = waiting.popleft()
            if id(value) not in seen and not isinstance(value, _ATOMS):
                seen[id(value)] = value
                waiting.extend(self._parts(what, value))

    def _watch(self, what: str, read: Callable[[], Any]) -> Any:
        self._readings.append((what, read, read()))
        return self._readings[-1][2]

    def _parts(self, what: str, value: Any) -> Iterator[tuple[str, Any]]:
        """Watches what can change in a value, and gives the values that it leads to."""
        if isinstance(value, FunctionType) and is_own(value.__code__.co_filename, self._file):
            yield from self._function_parts(value)
        elif isinstance(value, ModuleType | type):
            if self._is_own(value):
                yield from self._namespace(vars(value), None)
                yield from ((what, base) for base in (value.__bases__ if isinstance(value, type) else ()))
        elif isinstance(value, FunctionType) or hasattr(type(value), "cache_clear"):
            self._caches += [value] * hasattr(value, "cache_clear")
            yield what, getattr(value, "__wrapped__", None)
        elif isinstance(value, _HOLDERS):
            yield from ((what, part) for part in gc.get_referents(value))
        else:
            foreign = [kind for kind in type(value).__mro__[:-1] if kind not in _CONTAINERS and not self._is_own(kind)]
            pickled = bool(foreign and _pickled(value))  # the one way to see state that is kept in C
            if pickled:
                self._watch(what, lambda: _pickled(value))
            elif foreign and isinstance(value, Iterator | random.Random):
                raise Impure(f"it can draw from {what}, which outlives the call")
            if not pickled or self._is_own(type(value)) or isinstance(value, _CONTAINERS):
                yield from ((what, part) for part in self._watch(what, lambda: _contents(value)))

    def _function_parts(self, function: FunctionType) -> Iterator[tuple[str, Any]]:
        names = {name for code in nested(function.__code__) for name in code.co_names}
        yield from self._namespace(function.__globals__, names)
        modules = [function.__globals__.get(name, sys.modules.get(name)) for name in names]
        for module in (module for module in modules if isinstance(module, ModuleType)):
            yield module.__name__, module
            data = {name for name in names if name in vars(module) and not isinstance(vars(module)[name], ModuleType)}
            yield from self._namespace(vars(module), data)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            yield f"`{name}`", self._watch(f"`{name}`", functools.partial(_in_cell, cell))[0]
        for part in (function.__defaults__, function.__kwdefaults__):
            yield f"a default argument of {function.__name__}", part
        yield f"an attribute of {function.__name__}", vars(function)

    def _namespace(self, namespace: Any, names: Collection[str] | None) -> Iterator[tuple[str, Any]]:
        for name in sorted(names if names is not None else namespace):
            if not name.startswith("__") or callable(namespace.get(name)):
                yield f"`{name}`", self._watch(f"`{name}`", functools.partial(_in_namespace, namespace, name))[0]

    def _is_own(self, holder: ModuleType | type) -> bool:
        module = holder if isinstance(holder, ModuleType) else sys.modules.get(holder.__module__)
        file = vars(module).get("__file__") if module else None
        return (
            file.endswith(".py") and is_own(file, self._file)
            if file
            else module is None or module.__name__ == "__main__"
        )


def _in_cell(cell: object) -> list[object]:
    return [closed_over(cell)]


def _in_namespace(namespace: Any, name: str) -> list[object]:
    return [namespace.get(name)]


def _contents(value: Any) -> list[object]:
    parts = [type(value), *getattr(value, "__dict__", {}).values()]
    parts += [getattr(value, name, None) for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    if isinstance(value, dict):
        return [*parts, *value, *value.values()]
    return [*parts, *value] if isinstance(value, _CONTAINERS) else parts


def _identical(now: list[object], before: list[object]) -> bool:
    return len(now) == len(before) and all(map(operator.is_, now, before))


def _pickled(value: object) -> bytes:
    try:
        return pickle.dumps(value)
    except Exception:
        return b""


def _is_in(modules: re.Pattern[str], code: CodeType) -> bool:
    return is_standard(code.co_filename) and modules.search(code.co_filename) is not None


def _generator(module: str) -> Any:
    """None if the module is not loaded."""
    try:
        return operator.attrgetter(_GENERATORS[module][0])(sys.modules.get(module))
    except AttributeError:
        return None


def _generator_state(module: str) -> bytes:
    state = getattr(_generator(module), _GENERATORS[module][1])()
    return bytes(state.tolist()) if hasattr(state, "tolist") else pickle.dumps(state)


def _hashes_alike(value: object) -> bool:
    return all(map(_hashes_alike, value)) if isinstance(value, tuple | frozenset) else hasattr(value, "__float__")


def _outside(callee: CodeType | str, from_own_code: bool) -> str | None:
    if isinstance(callee, CodeType):
        if not is_standard(callee.co_filename):
            return None
        callee = callee.co_qualname
    signs = [*_OUTSIDE.items(), *(_OUTSIDE_IF_OWN.items() if from_own_code else ())]
    return next((reason for reason, pattern in signs if re.search(pattern, callee)), None)


def _mention(caller: CodeType, callee: CodeType | str) -> tuple[str, int]:
    """The first line of the caller that names the callee."""
    words = re.findall(r"\w+", callee) if isinstance(callee, str) else ["environ", callee.co_name]
    lines = (step.positions.lineno for step in dis.get_instructions(caller) if step.positions and step.argval in words)
    return caller.co_filename, next(lines, None) or caller.co_firstlineno
