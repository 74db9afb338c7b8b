"""Runs an optimizer on the whole vector and on each owner's slice, and compares the two."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dpverify.base.results import Counterexample, Row, Slot, SlotTable, window
from dpverify.layouts.kinds.optimizer.declaration import Optimizer
from dpverify.layouts.kinds.optimizer.proof import attempt
from dpverify.loading.core import boxes
from dpverify.loading.core.attempt import Attempt, Undecided
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.core.limits import is_deliberate, raise_if_ours
from dpverify.loading.decide.runner import Failures, Runner

Array: TypeAlias = NDArray[np.float64]

_PROPERTY = "coordinate-wise"
_RESULTS = ("params", "state", "shared")
_FEW_INPUTS_FROM = 64  # coordinates


@dataclass(frozen=True)
class Inputs:
    """Short patterns, each repeated to the length wanted."""

    params: tuple[float, ...] = (1.0, 2.0, -3.0, 0.5, 4.0, -1.5, 2.5)
    state: tuple[float, ...] = (0.5, 0.25, 1.0, 2.0, 0.125, 1.5, 0.75, 3.0, 1.25, 4.0, 0.375)
    shared: tuple[float, ...] = (1.0, 2.0, 3.0)
    means: tuple[float, ...] = (3.0, -4.0, 0.5, 2.0, -0.25)
    rate: float = 0.5


class _Misshapen(Exception):
    pass


class OptimizerRunner(Runner[Optimizer]):
    PROBE = {"owners": (3, 2**10), "k": (4, 2**16), "": (0, None)}
    HUNT = {"owners": (4, 2**10), "k": (9, 2**24 + 1), "": (0, None)}
    ADVICE = (
        "no fault showed on the values that were run, but runs cannot cover all values; "
        "use element-wise operations of NumPy or torch only"
    )

    def settles(self, box: Box, swept: Sequence[Box]) -> bool:
        """A lone owner's slice, like that of a lone coordinate, is the whole."""
        return any(box[name].high in (0, 1) for name in ("owners", "k"))

    def attempt(self, prop: str, box: Box) -> Attempt:
        traced = attempt(self.declaration, boxes.scope(box))  # first: what a run left behind would pass for a constant
        if isinstance(error := self.limited(math.inf, lambda: self._accepted(3)), BaseException):
            file, line, what = self.raised(error)
            return Undecided(f"it raises on every input that was tried, first {what}", file, line)
        return traced

    def _accepted(self, k: int) -> Inputs | BaseException:
        """The first inputs on which the whole does not raise, or else the first error. Code may validate its inputs."""
        errors = []
        for inputs in _starting_points(self.declaration.shared):
            whole = self._apply(inputs, k)
            if isinstance(whole, _Misshapen | list):
                return inputs
            errors.append(whole)
        return errors[0]

    def _inputs(self, plain: Inputs, k: int, thorough: bool) -> Iterator[Inputs]:
        steps = [2.0, 0.0, 100.0, 0.5, -1.0]
        yield plain
        if thorough:
            steps += [float(c + more) for c in self.constants[-8:] if c < 1e300 for more in (0, -1, 1)] + [1e6]
        if self.declaration.shared:
            yield from (replace(plain, shared=(step,)) for step in steps[: 2 if k >= _FEW_INPUTS_FROM else None])
        sizes = [1e3, 1e-3]
        if thorough and k < _FEW_INPUTS_FROM:
            yield from (replace(plain, rate=rate) for rate in steps)
            sizes += [0.0, -1.0, *(c * f for c in self.constants[-16:] if c < 1e300 for f in (2.0, 1.0, 0.5, -2.0))]
            sizes += [1e-12, 1e12, 1e-200, 1e200, math.inf, math.nan]
        for size in sizes[: 1 if k >= _FEW_INPUTS_FROM else None]:
            for name in ("means", "params", "state")[: 3 if self.declaration.state else 2]:
                pattern = getattr(plain, name)
                for changed in ((size, *pattern[1:]), tuple(size * value for value in pattern)):
                    yield Inputs(**{**asdict(plain), name: changed})

    def run(self, point: Point, properties: Collection[str], thorough: bool = False) -> Failures:
        if not point["k"]:
            return {}
        accepted = self._accepted(point["k"])
        if isinstance(accepted, BaseException):
            return {_PROPERTY: self._failed(point, Inputs(), accepted, None)} if _is_slip(accepted) else {}
        for inputs in self._inputs(accepted, point["k"], thorough):
            whole = self._apply(inputs, point["k"])
            if isinstance(whole, _Misshapen):
                return {_PROPERTY: self._failed(point, inputs, whole, None)}
            # Where the whole raises, the function does not take these values, so nothing is claimed.
            if isinstance(whole, list) and (found := self._compare(point, inputs, whole, exact=thorough)):
                return {_PROPERTY: found}
        return {}

    def replay(self, point: Point, prop: str, data: Mapping[str, Any]) -> Counterexample | None:
        stored = {name: tuple(map(float, data[name])) for name in (*_RESULTS, "means") if name in data}
        inputs = Inputs(**stored, rate=float(data.get("rate", Inputs.rate)))
        whole = self._apply(inputs, point["k"])
        if isinstance(whole, BaseException):
            return self.run(point, [prop]).get(prop)
        return self._compare(point, inputs, whole, exact=True)

    def _arrays(self, inputs: Inputs, k: int) -> list[Array]:
        made = self.declaration
        shapes = ((k,), (made.state, k), (made.shared,), (k,))
        patterns = (inputs.params, inputs.state, inputs.shared, inputs.means)
        return [
            np.tile(np.array(pattern), math.prod(shape) // len(pattern) + 1)[: math.prod(shape)].reshape(shape)
            for pattern, shape in zip(patterns, shapes, strict=True)
        ]

    def _apply(self, inputs: Inputs, k: int, mine: slice = slice(None)) -> list[Array] | BaseException:
        params, state, shared, means = self._arrays(inputs, k)
        given = (params[mine].copy(), state[:, mine].copy(), shared, means[mine].copy())
        try:
            with np.errstate(all="ignore"):
                return _shaped(self.declaration.function(*given, inputs.rate), [a.shape for a in given[:3]])
        except BaseException as error:
            raise_if_ours(error)
            return error

    def _compare(self, point: Point, inputs: Inputs, whole: list[Array], exact: bool) -> Counterexample | None:
        k, owners = point["k"], point["owners"]
        pieces = []
        for owner in range(min(owners, k)):
            piece = self._apply(inputs, k, slice(owner, None, owners))
            if isinstance(piece, BaseException):
                return self._failed(point, inputs, piece, owner)
            pieces.append(piece)
        for which, name in enumerate(_RESULTS):
            pairs = [
                (whole[which] if name == "shared" else whole[which][..., owner::owners], piece[which])
                for owner, piece in enumerate(pieces)
            ]
            for owner, (expected, found) in enumerate(pairs):
                if (wrong := _differs(expected, found, exact)).any():
                    at = tuple(int(index) for index in np.argwhere(wrong)[0])
                    place = at if name == "shared" else (*at[:-1], owner + at[-1] * owners)
                    cell = f"{name}[{', '.join(map(str, place))}]"
                    right, got = repr(float(expected[at])), repr(float(found[at]))
                    mine = "" if name == "shared" else "[..., mine]"
                    test = f"np.testing.assert_array_equal(part[{which}], np.asarray(whole[{which}]){mine})"
                    return Counterexample(
                        boxes.k_first(point),
                        self.file,
                        self.returns[-1],
                        f"run on its own slice, owner {owner} gets {cell} = {got}; run on the whole, it is {right}",
                        cell=cell,
                        expected=right,
                        found=got,
                        layout=_layout(name, [(a[at[:-1]], b[at[:-1]]) for a, b in pairs], owner, at[-1], exact),
                        call=f"{self._calls(point, inputs, owner)}\n{test}",
                        data=_stored(inputs),
                    )
        return None

    def _failed(self, point: Point, inputs: Inputs, error: BaseException, owner: int | None) -> Counterexample:
        file, line, what = self.raised(error)
        what = f"raises {what}"
        if isinstance(error, _Misshapen):
            line, what = self.returns[-1], f"returns {error}"
        where = "run on the whole vector" if owner is None else f"run on the slice of owner {owner}"
        call = self._calls(point, inputs, owner)
        return Counterexample(boxes.k_first(point), file, line, f"{where}, it {what}", call=call, data=_stored(inputs))

    def _calls(self, point: Point, inputs: Inputs, owner: int | None) -> str:
        lines = []
        for name, array in zip((*_RESULTS, "means"), self._arrays(inputs, point["k"]), strict=True):
            pattern = getattr(inputs, name)
            if array.size > len(pattern):
                code = f"np.resize({list(pattern)}, {array.shape})"
            else:
                code = f"np.array({array.tolist()})" if array.size else f"np.zeros({array.shape})"
            lines.append(f"{name} = {code.replace('inf', 'np.inf').replace('nan', 'np.nan')}")
        lines.append(f"whole = {self.name}(params.copy(), state.copy(), shared.copy(), means.copy(), {inputs.rate})")
        if owner is not None:
            lines.append(f"mine = slice({owner}, None, {point['owners']})")
            lines.append(f"part = {self.name}(params[mine], state[:, mine], shared, means[mine], {inputs.rate})")
        return "\n".join(lines)


def _starting_points(words: int) -> Iterator[Inputs]:
    """The usual inputs, and then ones that are small and positive, with each shared word a step or a decay."""
    usual = Inputs()
    small = {name: tuple(abs(value) / 8 for value in getattr(usual, name)) for name in ("params", "state", "means")}
    for shared in (usual.shared, *itertools.product((1.0, 0.5), repeat=min(words, 4)), (0.0,)):
        for rate in (usual.rate, 2.0**-10):
            for arrays in ({}, small):
                yield Inputs(**{**asdict(usual), **arrays, "shared": shared or usual.shared, "rate": rate})


def _is_slip(error: BaseException) -> bool:
    """Whether it is a mistake in the code that no other values would avoid, and not a rejection of these."""
    return isinstance(error, NameError | AttributeError | TypeError) and not is_deliberate(error, "")


def _shaped(returned: Any, shapes: list[tuple[int, ...]]) -> list[Array]:
    if not isinstance(returned, tuple | list) or len(returned) != 3:
        raise _Misshapen(f"{' '.join(repr(returned).split()):.60}, not (params, state, shared)")
    arrays = []
    for name, value, shape in zip(_RESULTS, returned, shapes, strict=True):
        try:
            array = np.array(value, dtype=np.float64)
        except (TypeError, ValueError):
            raise _Misshapen(f"{name} that is no array of numbers") from None
        if array.shape != shape and (array.size or math.prod(shape)):
            raise _Misshapen(f"{name} of shape {array.shape}, not {shape}")
        arrays.append(array.reshape(shape))
    return arrays


def _differs(expected: Array, found: Array, exact: bool) -> NDArray[np.bool_]:
    """All NaNs are equal. Unless `exact`, so are last bits, in which NumPy's own loops may differ by position."""
    with np.errstate(all="ignore"):
        if exact:
            same = (expected == found) & (np.signbit(expected) == np.signbit(found))
        else:
            same = (expected == found) | (abs(expected - found) < 1e-9 * np.maximum(abs(expected), abs(found)))
    wrong: NDArray[np.bool_] = ~(same | (np.isnan(expected) & np.isnan(found)))
    return wrong


def _stored(inputs: Inputs) -> dict[str, Any]:
    """As text, since JSON has no infinity."""
    return {name: [*map(repr, v)] if isinstance(v, tuple) else repr(v) for name, v in asdict(inputs).items()}


def _layout(name: str, pairs: list[tuple[Array, Array]], owner: int, slot: int, exact: bool) -> SlotTable:
    rows = []
    for at in window(owner, len(pairs), SlotTable.ROWS):
        expected, found = pairs[at]
        wrong = _differs(expected, found, exact)
        shown = window(slot, len(found), SlotTable.SLOTS // 2)
        slots = tuple(Slot(f"{found[i]:.6g}", f"{expected[i]:.6g}", "wrong" if wrong[i] else "ok") for i in shown)
        rows.append(Row(f"owner {at}", slots, shown.start, shown.stop < len(found)))
    return SlotTable(f"the new {name}, as each owner computes it", tuple(rows), len(pairs) - len(rows))
