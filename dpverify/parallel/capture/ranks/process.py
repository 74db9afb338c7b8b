"""What happens in the forked process of one rank, or of the reference."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import platform
import random
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NoReturn

import torch

from dpverify.base.errors import InputError, Unmodelled
from dpverify.base.processes import Channel
from dpverify.parallel.capture.ranks import dynamo, memory, network, values, work
from dpverify.parallel.capture.ranks.cuda.model import Cuda
from dpverify.parallel.capture.ranks.mode import RankMode
from dpverify.parallel.capture.ranks.observer import Observer, Role
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.capture.ranks.patching import OURS
from dpverify.parallel.capture.ranks.rank import Rank, Settings
from dpverify.parallel.capture.ranks.returned import unwrapped

_ROUNDING = {  # the constants of fenv.h
    (machine, name): value
    for machine, up, down in (("x86_64", 0x800, 0x400), ("aarch64", 0x400000, 0x800000), ("arm64", 0x400000, 0x800000))
    for name, value in (("up", up), ("down", down))
}


@dataclass(frozen=True)
class Program:
    """What each process of a run does."""

    function: Callable[[Mapping[str, Any], Rank], Any]  # given what `Observer.arguments` returns
    inputs: Mapping[str, Any]  # the fork gives each process its own copy
    sizes: Mapping[str, int]  # `rank` is added
    observer: Callable[[Role], Observer] | None = None  # called in the new process
    part: str = "rank"


def torchrun_variables(rank: int, owners: int, per_node: int | None) -> dict[str, str]:
    width = per_node or owners
    node = rank // width
    return {
        "RANK": str(rank),
        "WORLD_SIZE": str(owners),
        "LOCAL_RANK": str(rank % width),
        "LOCAL_WORLD_SIZE": str(min(width, owners - node * width)),
        "GROUP_RANK": str(node),
        "GROUP_WORLD_SIZE": str(-(-owners // width)),
        "ROLE_RANK": str(rank),
        "ROLE_WORLD_SIZE": str(owners),
        "ROLE_NAME": "default",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "29500",
        "TORCHELASTIC_RESTART_COUNT": "0",
        "TORCHELASTIC_MAX_RESTARTS": "0",
        "TORCHELASTIC_RUN_ID": "none",
    }


def main(program: Program, role: Role, settings: Settings, allowance: int, hub: Channel) -> None:
    gc.freeze()  # a collection would touch, and so copy, every page of the parent's objects
    gc.callbacks.clear()  # those of a test runner, which read the clock
    _limit_memory(allowance)
    _set_environment(role, settings)
    _seed(role.seed)
    if settings.wide:
        torch.set_default_dtype(torch.float64)
    if direction := _ROUNDING.get((platform.machine(), settings.rounding)):
        ctypes.CDLL(None).fesetround(direction)
    observer = program.observer(role) if program.observer else Observer()
    rank = Rank(role, settings, observer, hub)
    mode = RankMode(rank)
    work.install(rank)
    network.refuse(rank)
    sys.meta_path.insert(0, dynamo.Finder(rank.restart_with))
    signal.signal(signal.SIGALRM, lambda *_: rank.talking or rank.stop(overran(settings)))
    signal.setitimer(signal.ITIMER_REAL, max(settings.seconds, 0.01), 0.1)
    try:
        arguments = observer.arguments(program.inputs, {**program.sizes, "rank": role.rank})
        mode.devices.give(list(arguments.values()))
        with mode, observer.watching(rank.place):
            mode.cuda.follow_resizes()
            returned = _observed(program.function(arguments, rank), mode)
        _keep(returned, rank)
    except BaseException as error:
        rank.talking = True
        _report(rank, error, mode.cuda)
    rank.finish()


def end_with(result: Any, rank: Rank) -> NoReturn:
    """Ends the process as if the program had returned this. No `finally` of the user's runs."""
    _keep(_observed(result, RankMode.of_process()), rank)
    rank.finish()


def _observed(returned: Any, mode: RankMode) -> Any:
    rank = mode.rank
    with _misuse(rank):
        returned = unwrapped(returned, rank.ending)
    mode.cuda.returns(returned)
    if rank.on_use:
        rank.on_use(returned)
    return rank.observer.result(returned)


def _keep(returned: Any, rank: Rank) -> None:
    for call in rank.in_flight.values():
        if call.kind in ("send", "recv") and call.route.backends != ("nccl",):
            rank.obstacle(f"nothing waits for this {call.kind}, so it may never take place", place=call.place)
    if not rank.observer.alone or any(isinstance(leaf, values.Recorded) for _, leaf in values.leaves(returned)):
        with _misuse(rank), memory.unseen():
            rank.ending.result = values.map_leaves(values.packed, returned)


def overran(settings: Settings) -> str:
    return f"it was still running after {settings.seconds:.2g} s"


@contextlib.contextmanager
def _misuse(rank: Rank) -> Any:
    try:
        yield
    except InputError as error:
        rank.ending.misuse = Diagnostic(error.cause, rank.settings.place)
        rank.finish()


def _set_environment(role: Role, settings: Settings) -> None:
    variables = torchrun_variables(role.rank, role.owners or 1, settings.per_node)
    for name in (*variables, "TORCH_DIST_INIT_BARRIER"):
        os.environ.pop(name, None)
    if role.owners is not None:
        os.environ.update(variables)


def _seed(seed: int) -> None:
    """Forks share their generators' state, as real ranks do not."""
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(seed % 2**32)


def _limit_memory(more: int) -> None:
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as stream:
        wanted = int(stream.read().split()[5]) * resource.getpagesize() + more
        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (wanted if ceiling < 0 else min(wanted, ceiling), ceiling))


def _report(rank: Rank, error: BaseException, cuda: Cuda) -> None:
    places = [(frame.f_code.co_filename, line or 1) for frame, line in traceback.walk_tb(error.__traceback__)]
    own = [each for each in places if rank.settings.is_own(each[0]) and each[0] != "<string>"]
    place = own[-1] if own else rank.settings.place
    try:
        text = " ".join(str(error).split())
    except Exception:
        text = ""
    if isinstance(error, MemoryError) or "can't allocate memory" in text or "bad_alloc" in text:
        rank.ending.stopped = Diagnostic("it needed more memory than there is", place)
    elif network.is_behind(error):
        cause = f"a request to another host fails here, as it may not in the job ({type(error).__name__}: {text[:120]})"
        rank.ending.stopped = Diagnostic(f"{cause}; {network.ADVICE}", place)
    elif cuda.is_to_blame(error, text, places):
        rank.ending.stopped = Diagnostic(f"it needs a real GPU ({type(error).__name__}: {text[:120]})", place)
    elif isinstance(error, InputError) and rank.role.part == "requires":
        rank.ending.misuse = Diagnostic(error.cause, (error.file, error.line) if error.file and error.line else place)
    elif isinstance(error, Unmodelled):
        rank.ending.stopped = Diagnostic(error.cause, (error.file, error.line) if error.file and error.line else place)
    else:
        text = type(error).__name__ + (f": {text[:300]}{'...' * (len(text) > 300)}" if text else "")
        beyond = places[places.index(place) :] if place in places else places[-1:]
        file, line = [place, *takewhile(lambda each: not each[0].startswith(OURS), beyond)][-1]
        if "-packages/" in file and (file, line) != place:
            text += f" (from {file.rpartition('-packages/')[2]}:{line})"
        rank.ending.error = Diagnostic(f"raises {text}", place)
