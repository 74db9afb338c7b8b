"""One random test at each size up to K and OWNERS, on torch's threaded process group.

The threads and their group are made once for each number of owners, and the reference runs once for each size.
"""

import os
import sys
import threading

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.multi_threaded_pg import _install_threaded_pg

from bench.peers.case import Case


def run_rank(case, examples, rank, owners, store):
    dist.init_process_group("threaded", rank=rank, world_size=owners, store=store)
    if not all(case.passes(example, rank) for example in examples):
        os._exit(1)  # the other ranks may wait for this one forever
    dist.destroy_process_group()


def crash(failure):
    threading.__excepthook__(failure)
    os._exit(2)


def main(path, name, most_k, most_owners):
    case = Case(path, name)
    threading.excepthook = crash
    torch._C._distributed_c10d._set_thread_isolation_mode(True)
    _install_threaded_pg()
    for owners in range(1, int(most_owners) + 1):
        examples, store = [case.example(k, owners) for k in range(1, int(most_k) + 1)], dist.HashStore()
        ranks = [threading.Thread(target=run_rank, args=(case, examples, r, owners, store)) for r in range(owners)]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # as dpverify's workers do, it skips torch's slow teardown
