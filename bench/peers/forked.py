"""One random test at K and OWNERS, on gloo. This is the cheapest run on real ranks: they share one import of torch."""

import os
import signal
import sys
import tempfile
import traceback

import torch.distributed as dist

from bench.peers.case import Case

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def run_rank(case, example, rank, folder):
    """Whether the rank passes. The ranks meet through a file in the folder."""
    os.environ["GLOO_SOCKET_IFNAME"] = LOOPBACK
    dist.init_process_group("gloo", f"file://{folder}/ranks", rank=rank, world_size=example.owners)
    passed = case.passes(example, rank)
    if passed:
        dist.barrier()  # a rank that left early would break its peers' connections
    return passed


def fork_rank(*arguments):
    if pid := os.fork():
        return pid
    try:
        os._exit(0 if run_rank(*arguments) else 1)
    except BaseException:
        traceback.print_exc()
        os._exit(2)


def main(path, name, k, owners):
    case = Case(path, name)
    example = case.example(int(k), int(owners))
    with tempfile.TemporaryDirectory() as folder:
        running, status = {fork_rank(case, example, rank, folder) for rank in range(example.owners)}, 0
        while running and not status:
            pid, status = os.wait()
            running.remove(pid)
        for pid in running:
            os.kill(pid, signal.SIGKILL)
        for pid in running:
            os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # as dpverify's workers do, it skips torch's slow teardown
