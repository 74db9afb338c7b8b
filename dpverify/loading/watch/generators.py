"""The global generators of random, NumPy and torch. Forks share their states, as real processes do not."""

from __future__ import annotations

import contextlib
import operator
import sys
from collections.abc import Callable, Collection, Iterator
from typing import Any

from dpverify.loading.watch.reads import Place, Read, Reads, patched

# For each module: where its generator is, and the methods that read its state and seed it.
_GENERATORS = {
    "random": ("random.__self__", "getstate", "seed"),
    "numpy.random": ("random.__self__", "get_state", "seed"),
    "torch": ("default_generator", "get_state", "manual_seed"),
}
MODULES = tuple(_GENERATORS)
# Functions that work on a global generator without being its methods.
_FUNCTIONS = {
    ("numpy.random", "seed"): "numpy.random",
    ("numpy.random", "get_state"): "numpy.random",
    ("numpy.random", "set_state"): "numpy.random",
    ("numpy.random.mtrand", "seed"): "numpy.random",
    **dict.fromkeys([("torch.random", name) for name in ("manual_seed", "initial_seed", "get_rng_state")], "torch"),
}
_SAVING = ("getstate", "get_state", "get_rng_state")
_RESTORING = ("setstate", "set_state")


def generator(module: str) -> Any:
    """None if the module is not loaded. Asking a torch that is only half imported for its state is a crash."""
    if getattr(getattr(sys.modules.get(module), "__spec__", None), "_initializing", False):
        return None
    try:
        return operator.attrgetter(_GENERATORS[module][0])(sys.modules.get(module))
    except AttributeError:
        return None


def state(module: str) -> object:
    found = getattr(generator(module), _GENERATORS[module][1])()
    if isinstance(found, tuple):
        return [part.tobytes() if hasattr(part, "tobytes") else part for part in found]
    return found.tolist() if hasattr(found, "tolist") else repr(found)


def states(modules: Collection[str] = MODULES) -> dict[str, object]:
    return {module: state(module) for module in modules if generator(module) is not None}


def seed(module: str, value: int) -> None:
    getattr(generator(module), _GENERATORS[module][2])(value)


def used_by(function: Any) -> str | None:
    """The module whose global generator a function works on."""
    if type(owner := getattr(function, "__self__", None)).__name__ in ("Random", "RandomState", "Generator"):
        return next((module for module in MODULES if generator(module) is owner), None)
    return _FUNCTIONS.get((getattr(function, "__module__", ""), getattr(function, "__name__", "")))


def is_seeding(function: Any, module: str) -> bool:
    return bool(function.__name__ == _GENERATORS[module][2])


class GlobalGenerators:
    """Records in `reads` each use of a global generator that the user's own code has not seeded."""

    def __init__(self, reads: Reads, modules: Collection[str] = MODULES) -> None:
        self._reads, self._modules = reads, modules
        self._states = states(modules)
        self._seeded: set[str] = set()
        self.users: set[tuple[str, Place]] = set()  # each module with the top-level lines that used its generator

    def restart(self) -> None:
        """For when other code has run in between, or the process has forked, which reseeds `random`."""
        self._states, self._seeded = states(self._modules), set()

    def find_new(self) -> None:
        """Call it once a module may have been imported."""
        self._states |= states([module for module in self._modules if module not in self._states])

    def compare(self) -> None:
        """Blames the line that is running for what has changed since the last comparison."""
        before, self._states = self._states, states(self._modules)
        for module in before:
            if self._states.get(module) != before[module]:
                self._use(module)

    def watched(self, function: Any) -> Any:
        """What the user's code gets in place of a function that it names."""
        module = used_by(function)
        if module is None or module not in self._modules:
            return function
        if is_seeding(function, module):
            return self._seeding(function, module)
        self._use(module)
        return function

    def follow_seeds(self, module: Any) -> None:
        """From now on a library may seed this module's generator too, as a training script has it do."""
        self.find_new()
        module.seed = self._seeding(module.seed, module.__name__)

    def _seeding(self, function: Callable[..., Any], module: str) -> Callable[..., Any]:
        def seed(*args: Any, **keywords: Any) -> Any:
            self.compare()
            result = function(*args, **keywords)
            self._seeded.add(module)
            if next(iter((*args, *keywords.values())), None) is None:
                self._seeded.remove(module)
            self._states[module] = state(module)
            self._use(module)
            return result

        return seed

    def _use(self, module: str) -> None:
        caller = self._reads.caller()
        place, statement = (caller.place, caller.statement) if caller else (None, None)
        if statement:
            self.users.add((module, statement))
        if module not in self._seeded:
            self._reads.varying[Read(f"uses the global generator of {module} without a seed", place, statement)] = None


class RestoredGenerators(GlobalGenerators):
    """For calls that are known to leave each generator as they found it: they may save it, seed it and restore it."""

    def watched(self, function: Any) -> Any:
        if (module := used_by(function)) and function.__name__ in _SAVING and module not in self._seeded:
            return lambda *args, **keywords: _Saved(function(*args, **keywords), lambda: self._use(module))
        if module and function.__name__ in _RESTORING:
            return self._restoring(function, module)
        return super().watched(function)

    @contextlib.contextmanager
    def watching_torch(self) -> Iterator[None]:
        """torch restores its generator in code of its own, such as `fork_rng`."""
        with contextlib.ExitStack() as patches:
            for module in (sys.modules[name] for name in ("torch", "torch.random") if "torch" in self._states):
                patches.enter_context(patched(module, "set_rng_state", self._restoring(module.set_rng_state, "torch")))
            yield

    def _restoring(self, function: Callable[..., Any], module: str) -> Callable[..., Any]:
        def restore(saved: Any) -> None:
            self.compare()
            function(saved.state if isinstance(saved, _Saved) else saved)
            self._seeded.discard(module)
            self._states[module] = state(module)

        return restore


class _Saved:
    """The state of an unseeded generator, which may be restored but not looked into."""

    def __init__(self, state: Any, on_use: Callable[[], None]) -> None:
        self.state, self._on_use = state, on_use

    def __getitem__(self, key: object) -> Any:
        self._on_use()
        return self.state[key]

    def __repr__(self) -> str:
        self._on_use()
        return repr(self.state)
