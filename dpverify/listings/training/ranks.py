"""Starts one process an owner, or joins those that torchrun started. They talk over the loopback interface only."""

from __future__ import annotations

import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from dpverify.base.errors import InputError, Unmodelled
from dpverify.base.processes import Channel, Process, ready
from dpverify.listings.training.collectives import ProcessGroup

T = TypeVar("T")

PROCESS_BYTES = 100_000_000  # torch's own memory in one rank
_GRACE = 0.5  # seconds in which a rank that died can be told from the peers that then lost it


class RankLost(Exception):
    """A rank died, failed or stopped answering, so the run has no result."""


def launched() -> int | None:
    """The number of ranks, if torchrun or its like started this process as one of them."""
    if not all(os.environ.get(name, "").isdecimal() for name in ("RANK", "WORLD_SIZE", "MASTER_PORT")):
        return None
    size = int(os.environ["WORLD_SIZE"])
    if os.environ.get("LOCAL_WORLD_SIZE", str(size)) != str(size):
        raise InputError("--backend torch uses the loopback interface only, so all ranks must be on one machine")
    if not os.environ.get("MASTER_ADDR"):
        raise InputError(
            "RANK, WORLD_SIZE and MASTER_PORT are set, but MASTER_ADDR is not; "
            "set it to 127.0.0.1, or unset RANK to have dpverify start the ranks"
        )
    if not (int(os.environ["RANK"]) < size and int(os.environ["MASTER_PORT"]) < 2**16):
        raise InputError("RANK must be below WORLD_SIZE, and MASTER_PORT below 65536")
    return size


def on_ranks(owners: int, work: Callable[[ProcessGroup], T], show: Callable[[T], None], timeout: float) -> T:
    """Does the work on every rank, and shows the result once. No rank waits longer than `timeout` for another."""
    try:
        import torch.distributed as dist
    except ImportError as error:
        raise InputError(f"--backend torch needs PyTorch ({error}); install the `torch` extra") from None
    if not (dist.is_available() and dist.is_gloo_available()):
        raise InputError("--backend torch needs gloo, and this build of PyTorch lacks it")
    if launched() is None:
        result = _forked(owners, work, timeout)
        show(result)
        return result
    with _joined(timeout, init_method="env://") as group:
        result = work(group)
        if 0 in group.roles:
            show(result)
        group.gather(None)  # torchrun ends all ranks as soon as one exits with a failure
    return result


@contextmanager
def _joined(timeout: float, **rendezvous: Any) -> Iterator[ProcessGroup]:
    import torch
    import torch.distributed as dist

    from dpverify.listings.training.gloo import Gloo

    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if "lo0" in dict(socket.if_nameindex()).values() else "lo"
    torch.set_num_threads(1)
    try:
        dist.init_process_group("gloo", timeout=timedelta(seconds=min(timeout, 10**6)), **rendezvous)
        yield Gloo()
        dist.destroy_process_group()
    except RuntimeError as error:  # which is all that gloo raises
        rank = rendezvous.get("rank", os.environ.get("RANK"))
        raise RankLost(f"rank {rank} lost contact with another: {str(error).partition(chr(10))[0]}") from None


def _forked(owners: int, work: Callable[[ProcessGroup], T], timeout: float) -> T:
    with tempfile.TemporaryDirectory(prefix="dpverify-") as folder, ExitStack() as stack:
        serve = partial(_serve, owners, os.path.join(folder, "rendezvous"), work, timeout)
        result: T = _collect([stack.enter_context(Process(partial(serve, rank))) for rank in range(owners)])
        return result


def _collect(ranks: list[Process]) -> Any:
    """The result, which all ranks share. Raises what first went wrong."""
    waiting, result = list(ranks), None
    errors: list[Exception] = []
    while waiting and (answered := ready(waiting, _GRACE if errors else None)):
        for rank in answered:
            waiting.remove(rank)
            try:
                result = rank.receive()
            except EOFError:
                raise RankLost(f"rank {ranks.index(rank)} of {len(ranks)} died ({rank.close()})") from None
            if isinstance(result, Exception):
                errors.append(result)
    if errors:
        raise min(errors, key=lambda error: isinstance(error, RankLost))
    return result


def _serve(
    owners: int, file: str, work: Callable[[ProcessGroup], object], timeout: float, rank: int, parent: Channel
) -> None:
    try:
        import torch.distributed as dist

        with _joined(timeout, store=dist.FileStore(file, owners), rank=rank, world_size=owners) as group:
            result = work(group)
            group.gather(None)
    except (InputError, Unmodelled, RankLost, MemoryError) as error:
        result = error
    parent.send(result)
