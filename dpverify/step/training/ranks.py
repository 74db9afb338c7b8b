"""Starts one process an owner, or joins those that torchrun started. They talk over the loopback interface only."""

from __future__ import annotations

import multiprocessing
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from dpverify.base.errors import InputError, Unmodelled
from dpverify.step.training.collectives import Group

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
    return size


def on_ranks(owners: int, work: Callable[[Group], T], show: Callable[[T], None], timeout: float) -> T:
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
def _joined(timeout: float, **rendezvous: Any) -> Iterator[Group]:
    import torch
    import torch.distributed as dist

    from dpverify.step.training.gloo import Gloo

    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if "lo0" in dict(socket.if_nameindex()).values() else "lo"
    torch.set_num_threads(1)
    try:
        dist.init_process_group("gloo", timeout=timedelta(seconds=min(timeout, 10**6)), **rendezvous)
        yield Gloo()
        dist.destroy_process_group()
    except RuntimeError as error:  # which is all that gloo raises
        rank = rendezvous.get("rank", os.environ.get("RANK"))
        raise RankLost(f"rank {rank} lost contact with another: {str(error).partition(chr(10))[0]}") from None


def _forked(owners: int, work: Callable[[Group], T], timeout: float) -> T:
    context = multiprocessing.get_context("fork")
    ranks: dict[Connection, BaseProcess] = {}
    with tempfile.TemporaryDirectory(prefix="dpverify-") as folder:
        try:
            for rank in range(owners):
                answers, replies = context.Pipe(duplex=False)
                arguments = (rank, owners, os.path.join(folder, "rendezvous"), work, timeout, replies)
                process = context.Process(target=_serve, args=arguments, name=f"rank {rank}")
                process.start()
                ranks[answers] = process
                replies.close()
            result: T = _collect(ranks)
            return result
        except OSError as error:
            raise InputError(f"cannot start {owners} processes: {error.strerror or error}") from None
        finally:
            for started in ranks.values():
                started.kill()
            for answers, started in ranks.items():
                started.join()
                answers.close()


def _collect(ranks: dict[Connection, BaseProcess]) -> Any:
    """The result, which all ranks share. Raises what first went wrong."""
    waiting, result = list(ranks), None
    errors: list[Exception] = []
    while waiting and (ready := wait(waiting, _GRACE if errors else None)):
        for answers in [answers for answers in waiting if answers in ready]:
            waiting.remove(answers)
            try:
                result = answers.recv()
            except (EOFError, OSError):
                process = ranks[answers]
                process.join(_GRACE)
                code = process.exitcode or 0
                how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
                raise RankLost(f"{process.name} of {len(ranks)} died ({how})") from None
            if isinstance(result, Exception):
                errors.append(result)
    if errors:
        raise min(errors, key=lambda error: isinstance(error, RankLost))
    return result


def _serve(rank: int, owners: int, file: str, work: Callable[[Group], object], timeout: float, out: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its ranks
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        import torch.distributed as dist

        with _joined(timeout, store=dist.FileStore(file, owners), rank=rank, world_size=owners) as group:
            result = work(group)
            group.gather(None)
    except (InputError, Unmodelled, RankLost, MemoryError) as error:
        result = error
    out.send(result)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
