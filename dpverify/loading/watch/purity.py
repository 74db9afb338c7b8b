"""Watches whether a function's result depends on more than its arguments.

Running each size once proves nothing about such a function. Two things are watched: calls that bring
something in from outside the process, and changes to whatever the function can reach. Environment variables are left
to environment.py.
"""

from __future__ import annotations

import contextlib
import cProfile
import dis
import functools
import gc
import inspect
import io
import operator
import pickle
import random
import re
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, Self

from dpverify.loading.core.discover import is_ours, is_own, is_standard
from dpverify.loading.core.functions import closed_over, nested
from dpverify.loading.core.limits import limited
from dpverify.loading.watch import generators, sources
from dpverify.loading.watch.reads import Read, Reads

# Matched against the profiler's label for a function written in C, or the name of a standard one in Python.
_OUTSIDE = {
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
    "asks which thread or process it is in": r"_thread\.get_(native_id|ident)|^(current|main)_(thread|process)$",
    "reads a file": r"^getlines?$",
    "asks the operating system": r"^(node|uname|getnode|gettempdir)$",  # these answer from a cache of their own
    "changes a context variable": r"'set' of '_contextvars",
}
_ATOMS = (int, float, complex, str, bytes, range, type(None), io.IOBase)
_CONTAINERS = (dict, list, tuple, set, deque)
_HOLDERS = (MethodType, BuiltinFunctionType, functools.partial, property, staticmethod, classmethod)


class Impure(BaseException):
    def __init__(self, reason: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.file, self.line = reason, file, line


def refuse(varying: Iterable[Read]) -> None:
    for read in varying:
        raise Impure(f"it {read.reason}", *read.place or ())


class Watch:
    """Make it before the first call. Enter it after that call, which may import things."""

    def __init__(self, functions: Collection[object], file: str) -> None:
        self._functions, self._file = functions, file
        self._readings: list[tuple[str, Callable[[], Any], Any]] = []  # (what, how to read it, what it was)
        self._caches: list[Any] = []
        self._seen: dict[int, object] = {}
        self._entered: dict[int, tuple[CodeType, dict[str, Any]]] = {}
        self._generators: dict[str, object] = {}  # the states, by module
        self._seeds = random.Random(0)
        self._profile = cProfile.Profile()
        self._calls, self._due = 0, 1
        self._found: Impure | None = None
        self._entropy = Reads(file)
        self._survey()

    def __enter__(self) -> Self:
        self._compare()
        self._survey()
        self.clear_caches()  # so that what filled them is seen
        gc.callbacks.clear()  # others' hooks, which read the clock
        self._profile.enable()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._profile.disable()
        if kind is None:
            self._compare()
            self._read_profile()

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Code can be reached by no name, as through a library's registry. Its globals are watched once it starts."""

        def on_call(frame: FrameType, *_: object) -> None:
            code = frame.f_code
            if is_own(code.co_filename, self._file) and id(code) not in self._entered and not _is_importing(frame):
                self._entered[id(code)] = code, frame.f_globals
                try:
                    self._explore(self._global_parts(code, frame.f_globals))
                except Impure as found:  # raised here, it would pass for the function's own error
                    self._found = self._found or found

        sys.settrace(on_call)
        try:
            with sources.watching_entropy(self._entropy):
                yield
        finally:
            sys.settrace(None)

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
            self.clear_caches()
            yield self.clear_caches

    def ran(self) -> list[CodeType]:
        """All the Python code that was run under watch."""
        return [entry.code for entry in self._profile.getstats() if isinstance(entry.code, CodeType)]

    def clear_caches(self) -> None:
        for cache in self._caches:
            cache.cache_clear()

    def _reseed(self) -> None:
        self._compare_generators()
        for name in self._generators:
            generators.seed(name, self._seeds.getrandbits(32))
            self._generators[name] = generators.state(name)

    def _compare_generators(self) -> None:
        for name, before in self._generators.items():
            if generators.state(name) != before:
                raise Impure(f"it changes the global generator of {name}, which outlives the call")

    def _compare(self) -> None:
        if self._found:
            raise self._found
        refuse(self._entropy.varying)
        self._compare_generators()
        for what, read, before in self._readings:
            now = read()
            same = now == before if isinstance(now, bytes) else _identical(now, before)
            if not same:
                raise Impure(f"it changes {what}, which outlives the call")

    def _read_profile(self) -> None:
        entries = {id(entry.code): entry for entry in self._profile.getstats()}  # code in two files can be equal
        callers = [code for code in self.ran() if not is_ours(code.co_filename) and not _is_in(_HARMLESS, code)]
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
        self._generators = generators.states()
        self._readings = []
        self._seen = {id(generator): generator for generator in map(generators.generator, self._generators)}
        self._explore(("its own attributes", function) for function in self._functions)
        for code, namespace in self._entered.values():
            self._explore(self._global_parts(code, namespace))

    def _explore(self, roots: Iterable[tuple[str, Any]]) -> None:
        waiting = deque(roots)
        while waiting:
            what, value = waiting.popleft()
            if id(value) not in self._seen and not isinstance(value, _ATOMS):
                self._seen[id(value)] = value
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
            if hasattr(value, "cache_clear"):
                self._caches.append(value)
                self._check_cached(what, value)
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

    def _check_cached(self, what: str, cache: Any) -> None:
        """A cached function of no arguments often holds settings that others change, which emptying it would undo."""
        code = getattr(getattr(cache, "__wrapped__", None), "__code__", None)
        if type(cache) is not functools._lru_cache_wrapper or not code or not is_own(code.co_filename, self._file):
            return
        if not cache.cache_info().currsize or inspect.signature(cache).parameters:
            return
        if not isinstance(held := cache(), _ATOMS) and _pickled(held) != _pickled(cache.__wrapped__()):
            raise Impure(f"it uses {what}, whose cached result is not what it would now give")

    def _global_parts(self, code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """The globals that own code names, and what it names in any module that it may mean."""
        if id(code) in self._seen:
            return
        self._seen.update({id(inner): inner for inner in nested(code)})
        names = {code.co_name, *(name for inner in nested(code) for name in inner.co_names)}
        yield from self._namespace(namespace, names)
        endings = {name.rpartition(".")[2] for name in names}
        inside = [module for name, module in list(sys.modules.items()) if name.rpartition(".")[2] in endings]
        modules = [namespace.get(name, sys.modules.get(name)) for name in names]
        modules += [module for module in inside if isinstance(module, ModuleType) and self._is_own(module)]
        for module in (module for module in modules if isinstance(module, ModuleType)):
            yield module.__name__, module
            data = {name for name in names if name in vars(module) and not isinstance(vars(module)[name], ModuleType)}
            yield from self._namespace(vars(module), data)

    def _function_parts(self, function: FunctionType) -> Iterator[tuple[str, Any]]:
        yield from self._global_parts(function.__code__, function.__globals__)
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


def _is_importing(frame: FrameType | None) -> bool:
    """Whether a module is being imported beneath the checker's call. It may set its own globals."""
    while frame and frame.f_code.co_name != "<module>" and frame.f_code is not limited.__code__:
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "<module>"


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


def _outside(callee: CodeType | str, from_own_code: bool) -> str | None:
    if isinstance(callee, CodeType):
        if not is_standard(callee.co_filename):
            return None
        callee = callee.co_qualname
    patterns = [*_OUTSIDE.items(), *(_OUTSIDE_IF_OWN.items() if from_own_code else ())]
    return next((reason for reason, pattern in patterns if re.search(pattern, callee)), None)


def _mention(caller: CodeType, callee: CodeType | str) -> tuple[str, int]:
    """The first line of the caller that names the callee."""
    words = re.findall(r"\w+", callee) if isinstance(callee, str) else [callee.co_name]
    lines = (step.positions.lineno for step in dis.get_instructions(caller) if step.positions and step.argval in words)
    return caller.co_filename, next(lines, None) or caller.co_firstlineno
