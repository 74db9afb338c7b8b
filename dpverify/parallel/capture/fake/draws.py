"""Names random numbers by all that they depend on, and moves a generator on without drawing them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import Any

import torch

from dpverify.parallel.capture.fake.storages import CPU, FACTORIES
from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.recording.exits import is_unseeded

# A state is the seed and a position, then 624 words of 32 bits in 64 each, and then a spare normal number.
_WORDS = slice(24, 24 + 624 * 8)
_MADE_UP = b"dpve\0\0\0\0rify\0\0\0\0"  # begins the words of a state that no real run has


class Draw:
    """The dispatch mode must be off."""

    def __init__(self, generator: Any, call: str) -> None:
        self._generator = generator or torch.default_generator
        self._state = memory.read(self._generator.get_state())
        self.name = hashlib.blake2b(self._state + call.encode(), digest_size=16).hexdigest()
        self.real = not self._state[_WORDS].startswith(_MADE_UP)  # drawing from it gives what a real run gets
        self.seed = self._generator.initial_seed()
        self.seeded = not is_unseeded(self.seed)

    def skip(self) -> None:
        """The new state follows from the name. The seed stays, since code can ask for it."""
        state, digest = bytearray(self._state), bytes.fromhex(self.name)
        words = _MADE_UP + b"".join(digest[at : at + 4] + bytes(4) for at in range(0, len(digest), 4))
        state[_WORDS] = words.ljust(_WORDS.stop - _WORDS.start, b"\0")
        self._generator.set_state(memory.from_bytes(bytes(state), "uint8"))


def range_of(kind: str, argument: Callable[[str], Any], dtype: Any) -> tuple[tuple[float, float] | None, bool]:
    """The least and the greatest number that it can give, if they are sure; and whether each is whole."""
    if dtype.is_complex:
        return None, False
    if kind in ("bernoulli", "rand"):
        return (0, 1), kind == "bernoulli"
    if kind == "uniform":  # the ends are rounded to the dtype first
        ends = [argument("from"), argument("to")]
        ends += torch._C.TensorBase.tolist(FACTORIES.tensor(ends, dtype=dtype, device=CPU))
        return (min(ends), max(ends)), False
    if kind in ("randint", "random", "randperm"):
        low = argument("low") or argument("from") or 0
        end = next((value for value in map(argument, ("high", "to", "n")) if value is not None), None)
        sure = type(end) is int and not dtype.is_floating_point  # a float may round up to the end
        return ((low, end - 1) if sure and end is not None else None), True
    return None, False


def is_free(kind: str, argument: Callable[[str], Any], bounds: tuple[float, float] | None) -> bool:
    """Whether each number can be any within the bounds, whatever the others are."""
    if kind == "bernoulli":
        return argument("p") not in (0, 1)
    if kind in ("normal", "randn"):
        return bool(argument("std") != 0)
    return kind != "randperm" and bounds is not None
