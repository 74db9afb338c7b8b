"""Whether rounding could explain a mean's result on sample inputs. The property is over the reals, so it is no fault.

Nothing says in which precision a function works. It is taken to be low if the code that runs names a narrow type,
or if the result does not respond to a change in the sums that float32 would keep.
"""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable, Sequence
from types import FrameType

from dpverify.loading.core.discover import is_own

Mean = Callable[[Sequence[float]], float | None]  # from the sums, at fixed counts

_NARROW = re.compile(r"(.*\.)?(b?float16|float8\w*|half|autocast|[<=>]?f2)")
_SINGLE, _BFLOAT = 2.0**-23, 2.0**-8  # the most that one operation loses, as a share of its result
_HALF_RANGE = 2.0**-14, 65504.0  # beyond it, float16 loses more
_NUDGE = 2.0**-20


def may_be_rounding(mean: Mean, sums: Sequence[float], counts: Sequence[int]) -> bool:
    value, names_narrow_type = _watched(mean, sums)
    if value is None:
        return False
    nudged = (mean([total * (1 + nudge) for total in sums]) for nudge in (_NUDGE, -_NUDGE))
    narrow = names_narrow_type or any(repr(other) == repr(value) for other in nudged)
    size, count = math.fsum(map(abs, sums)), sum(counts)
    magnitudes = [size, count, size / count, *(abs(total) / count for total in sums)]
    if narrow and not all(_HALF_RANGE[0] <= magnitude <= _HALF_RANGE[1] for magnitude in magnitudes if magnitude):
        return True
    operations = len(sums) + 4
    return abs(value - math.fsum(sums) / count) <= operations * (_BFLOAT if narrow else _SINGLE) * size / count


def _watched(mean: Mean, sums: Sequence[float]) -> tuple[float | None, bool]:
    """The result, and whether any of the user's code that ran names a narrow type or has one in a variable."""
    found = False

    def on_event(frame: FrameType, event: str, _: object) -> None:
        nonlocal found
        code = frame.f_code
        if event == "return" and not found and is_own(code.co_filename, ""):
            values = [*frame.f_locals.values(), *map(frame.f_globals.get, code.co_names)]
            words = [*code.co_names, *(word for word in code.co_consts if isinstance(word, str)), *map(_type, values)]
            found = any(_NARROW.fullmatch(word) for word in words)

    earlier = sys.getprofile()
    sys.setprofile(on_event)
    try:
        return mean(sums), found
    finally:
        sys.setprofile(earlier)


def _type(value: object) -> str:
    """The name of the number type that a value of NumPy or torch is or has."""
    kind = value if isinstance(value, type) else type(value)
    if kind.__module__.partition(".")[0] not in ("numpy", "torch"):
        return ""
    return (
        kind.__name__
        if kind is value
        else str(getattr(value, "dtype", value if "dtype" in kind.__name__.lower() else ""))
    )
