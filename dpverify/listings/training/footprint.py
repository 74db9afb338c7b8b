"""How much memory a run needs, and how much there is."""

from __future__ import annotations

import os
import re
import resource
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from math import prod
from pathlib import Path

from dpverify import model
from dpverify.ir.program import WORD, Program
from dpverify.ir.unroll import shapes

KEPT = ("parameters", "owned", "shared")  # the regions that carry state from one step to the next


def region_bytes(sizes: Mapping[str, int], regions: Iterable[str] = model.REGIONS) -> int:
    """Of one owner."""
    shape = shapes(Program((), model.REGIONS), sizes)
    return WORD * sum(prod(shape[name]) for name in regions)


def in_units(size: int) -> str:
    for power, unit in enumerate(("B", "kB", "MB", "GB", "TB", "PB", "EB")):
        if size < 1000 ** (power + 1):
            return f"{size / 1000**power:.{min(power, 1)}f} {unit}"
    return "over 1000 EB"


def available_bytes() -> int:
    """The least of the free memory and of the limits on this process and its container."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_container_limits()]
    with suppress(OSError):
        limits += [1024 * int(kib) for kib in re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())]
    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            limits.append(limit)
    return min(limits)


def _container_limits() -> Iterator[int]:
    """Those of this process's control group and its ancestors, in either version of Linux's interface."""
    groups = ""
    with suppress(OSError):
        groups = Path("/proc/self/cgroup").read_text()
    for controller, group in re.findall(r"^\d+:(memory|):/(.*)$", groups, re.MULTILINE):
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for folder in (Path(group), *Path(group).parents):
            with suppress(OSError, ValueError):  # no limit is spelt "max"
                yield int(Path("/sys/fs/cgroup", controller, folder, name).read_text())
