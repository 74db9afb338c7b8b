"""Memory whose contents are not set. It often holds zeros, which hide a missing write, so it is given other values."""

from __future__ import annotations

import sys
from typing import Any

# The functions and classes of NumPy and torch that may give such memory.
ALLOCATORS = {"empty", "empty_like", "empty_strided", "new_empty", "ndarray", "Tensor", "LongTensor", "IntTensor"}
_MOST_FILLED = 2**22  # elements
_GARBAGE = 113  # it fits every dtype


def allocate(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Calls whatever goes by one of the names in ALLOCATORS."""
    result = function(*args, **keywords)
    library = type(result).__module__
    home = getattr(function, "__module__", None) or type(getattr(function, "__self__", None)).__module__
    if home.partition(".")[0] != library:
        return result
    if library == "numpy" and result.flags.owndata and result.dtype.kind in "biuf" and result.size <= _MOST_FILLED:
        result.fill(_GARBAGE)
    elif library == "torch" and _is_plain(result) and result.numel() <= _MOST_FILLED:
        from_data = isinstance(function, type) and not all(type(part) is int for part in args)
        if not from_data:
            result.data.fill_(_GARBAGE)
    return result


def _is_plain(tensor: Any) -> bool:
    return tensor.is_cpu and tensor.layout == sys.modules["torch"].strided and not tensor.is_quantized
