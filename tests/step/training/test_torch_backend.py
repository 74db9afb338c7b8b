"""One process per owner on gloo. Each test forks from a fresh interpreter, as the command does."""

import importlib.util
import os
import socket
import subprocess
import sys
from textwrap import dedent

import pytest

from dpverify.cli import main

needs_torch = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="torch is not installed")

RUN = "from dpverify.cli import main\ndef run(more): return main(['run', '--backend', 'torch', *more.split()])\n"
EVERYONE_OWNS = (
    "def dpoOwns = (lambda unrestricted n : Nat . (lambda unrestricted r : Nat . (lambda unrestricted c : Nat . 1)))"
)


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=200)


def script(folder, code):
    done = python(folder, "-W", "error::FutureWarning", "-c", RUN + dedent(code))
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@needs_torch
@pytest.mark.slow
def test_ranks_agree_and_differences_are_found(tmp_path):
    (tmp_path / "owns.txt").write_text(EVERYONE_OWNS)
    done = script(
        tmp_path,
        """
        import torch.distributed as dist
        from dpverify.listings.training import gloo

        gloo._GATHERED = 100
        assert run("--k 101 --owners 3") == 0
        assert run("--k 1 --owners 2 --optimizer sgd") == 0
        assert run("owns.txt --k 4 --owners 2 --set g=0") == 1

        # The spelling of releases before 2.13, and then a sum that is slightly off.
        for old, new in {"reduce_scatter_tensor": "reduce_scatter_single", "all_gather_into_tensor": "all_gather_single"
        }.items():
            if hasattr(dist, new):
                setattr(dist, old, getattr(dist, new))
                delattr(dist, new)
        assert run("--k 7 --owners 2 --set g=1") == 0
        exact = dist.reduce_scatter_tensor
        dist.reduce_scatter_tensor = lambda out, leaves: (exact(out, leaves), out[0].add_(1e-5))
        assert run("--k 7 --owners 2 --set g=1 --optimizer sgd") == 1
        """,
    )
    assert done.stdout.count("within 1e-09") == 3
    assert "g=1 p=0, after step 1: owner 0's parameters[0]" in done.stdout
    assert done.stderr == ""


@needs_torch
@pytest.mark.slow
def test_a_rank_that_dies_or_hangs_ends_the_run(tmp_path):
    done = script(
        tmp_path,
        """
        import os, psutil, signal, time
        from dpverify.listings.training.gloo import Gloo

        reduce = Gloo.reduce
        for mishap, timeout in [(lambda: os.kill(os.getpid(), signal.SIGKILL), 300), (lambda: time.sleep(300), 2)]:
            Gloo.reduce = lambda self, owners: mishap() if self.roles == [1] else reduce(self, owners)
            assert run(f"--k 9 --owners 3 --timeout {timeout}") == 3
            assert not psutil.Process().children()
        """,
    )
    assert "rank 1 of 3 died (Killed" in done.stderr
    assert "lost contact" in done.stderr
    assert "Traceback" not in done.stderr


@needs_torch
@pytest.mark.slow
def test_under_torchrun(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"-m torch.distributed.run --master-addr 127.0.0.1 --master-port {port} --nproc-per-node 2"
    command = "-m dpverify run --backend torch --k 11 --set g=1 --steps 2"
    done = python(tmp_path, *launch.split(), *command.split())
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("k=11 owners=2") == done.stdout.count("equals the replicated step") == 1


@needs_torch
@pytest.mark.slow
def test_partitioned_adam_is_torchs_adam(tmp_path):
    script(
        tmp_path,
        """
        import numpy as np, torch
        from dpverify.listings.language.source import load
        from dpverify.listings.training.optimizers import OPTIMIZERS
        from dpverify.listings.training.ranks import on_ranks
        from dpverify.listings.training.regression import Regression
        from dpverify.listings.training.step import Partitioned
        from dpverify.listings.training.workload import deal

        random, workload = np.random.default_rng(0), Regression(23, OPTIMIZERS["adam"])
        state, samples = workload.start(2, 1, random), workload.data(6, 3, random)

        def work(group):
            sizes = {"k": 23, "owners": 3, "q": 2, "shared": 1, "s": 3, "g": 1, "p": 1}
            partitioned = Partitioned(load([]).program_at, sizes, state, group)
            partitioned.take(deal(samples, [4, 0, 2]))
            for _ in range(25):
                partitioned.step(workload)
            group.realign(partitioned.owners, state)
            return state

        ours = on_ranks(3, work, lambda result: None, 100)

        theta, data = torch.tensor(state.parameters, requires_grad=True), torch.tensor(samples)
        adam = torch.optim.Adam([theta], lr=workload.rate)
        basis = (data[:, :-1].mean(1, keepdim=True) - torch.tensor(workload.knots)).abs() / 23**0.5
        for _ in range(25):
            adam.zero_grad()
            (torch.nn.functional.mse_loss(basis @ theta, data[:, -1]) / 2).backward()
            adam.step()
        theirs = [theta.detach(), adam.state[theta]["exp_avg"], adam.state[theta]["exp_avg_sq"]]
        np.testing.assert_allclose([ours.parameters, *ours.optimizer], torch.stack(theirs).numpy(), rtol=1e-11)
        assert np.abs(ours.parameters - state.parameters).min() > 0.01
        """,
    )


def test_without_torch_the_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setitem(sys.modules, "torch.distributed", None)
    assert main(["run", "--backend", "torch"]) == 2
    assert "`torch` extra" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        pytest.param({}, "2 ranks were started", id="another number of ranks"),
        pytest.param({"LOCAL_WORLD_SIZE": "1"}, "one machine", id="several machines"),
        pytest.param({"MASTER_ADDR": ""}, "MASTER_ADDR is not", id="no address"),
        pytest.param({"RANK": "2"}, "RANK must be below WORLD_SIZE", id="no such rank"),
        pytest.param({"MASTER_PORT": "70000"}, "MASTER_PORT below 65536", id="no such port"),
    ],
)
def test_a_launch_that_does_not_fit_is_refused(monkeypatch, capsys, variables, cause):
    launch = {"RANK": "0", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0", **variables}
    monkeypatch.setattr(os, "environ", {**os.environ, **launch})
    assert main(["run", "--backend", "torch", "--owners", "3"]) == 2
    assert cause in capsys.readouterr().err
