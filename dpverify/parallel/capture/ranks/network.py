"""Keeps a rank off the network. A check must not start a run in a tracker, upload a model or wait for a server."""

from __future__ import annotations

import errno
import ipaddress
import socket
from typing import Any

from dpverify.loading.watch import auditing
from dpverify.parallel.capture.ranks.rank import Rank

ADVICE = "turn that off, as with WANDB_MODE=disabled, HF_HUB_OFFLINE=1 or the program's own flag"
_SENDING = ("socket.connect", "socket.sendto", "socket.sendmsg")
_RESOLVING = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_OF_THE_NETWORK = ("ConnectionError", "gaierror", "URLError", "HTTPError")
_PATIENCE = 3  # refusals, after which a client that tries again and again is stopped


def refuse(rank: Rank, *, loopback: bool = False) -> None:
    """For the rest of this process. With `loopback`, servers on this machine are refused too."""
    own_names, refusals = ("localhost", socket.gethostname(), "", None), 0

    def hook(event: str, args: tuple[Any, ...]) -> None:
        nonlocal refusals
        if event in _RESOLVING:
            host = args[0]
            if host in own_names or (event != "socket.gethostbyaddr" and _address(host)) or _is_loopback(host):
                return
        elif isinstance(args[1], tuple):
            host = args[1][0]
            if not loopback and (host in own_names or _is_loopback(host)):
                return
        else:
            return
        refusals += 1
        if refusals > _PATIENCE:
            rank.stop(f"it keeps trying to reach {host}, which a check refuses; {ADVICE}")
        rank.assume(f"It goes on in the same way if it can reach {host}, which the check refused; if not, {ADVICE}")
        raise ConnectionRefusedError(errno.ECONNREFUSED, f"dpverify refuses connections to {host}")

    auditing.listen((*_SENDING, *_RESOLVING), hook)


def is_behind(error: BaseException | None) -> bool:
    """Each client of HTTP has its own class for its errors, and all give it one name."""
    seen = []
    while error is not None and error not in seen:
        seen.append(error)
        error = error.__cause__ or error.__context__
    return any(kind.__name__ in _OF_THE_NETWORK for each in seen for kind in type(each).__mro__)


def _address(host: Any) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.decode() if isinstance(host, bytes) else host)
    except ValueError:
        return None


def _is_loopback(host: Any) -> bool:
    return bool((address := _address(host)) and address.is_loopback)
