"""One random test at K and OWNERS, on gloo, under torchrun. It starts torchrun, which runs this module on each rank."""

import logging
import os
import sys
import tempfile


def launch(path, name, k, owners):
    from torch.distributed import run as torchrun
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    os.environ["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"  # that store would listen on every interface
    logging.disable(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        meeting = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={folder}/launcher"]
        options = [*meeting, "--local-addr=127.0.0.1", f"--nproc-per-node={owners}", f"--log-dir={folder}"]
        try:
            torchrun.main([*options, "-m", "bench.peers.torchrun", path, name, k, owners, folder])
        except ChildFailedError:
            return 1
    return 0


def rank(path, name, k, owners, folder):
    from bench.peers.case import Case
    from bench.peers.forked import run_rank

    case = Case(path, name)
    return 0 if run_rank(case, case.example(int(k), int(owners)), int(os.environ["RANK"]), folder) else 1


if __name__ == "__main__":
    os._exit((launch if len(sys.argv) == 5 else rank)(*sys.argv[1:]))
