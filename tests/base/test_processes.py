"""Forking, talking to and killing a process."""

import errno
import importlib.util
import os
import resource
import select
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from dpverify.base.errors import InputError
from dpverify.base.processes import Process, ready


def echo(parent):
    while True:
        parent.send(parent.receive())


@pytest.mark.parametrize("message", [None, {"k": 3}, bytes(3_000_000)], ids=["none", "small", "larger than a pipe"])
def test_a_message_goes_both_ways(message):
    with Process(echo) as child:
        child.send(message)
        assert child.receive() == message


def test_only_those_with_a_message_are_ready():
    with ExitStack() as stack:
        children = [stack.enter_context(Process(echo)) for _ in range(16)]
        assert ready(children, 0) == []
        children[11].send("first")
        children[11].send("second")
        for message in ("first", "second"):
            assert ready(children) == [children[11]]
            assert children[11].receive() == message


def test_silence_is_a_timeout():
    with Process(echo) as child, pytest.raises(TimeoutError):
        child.receive(timeout=0.01)


@pytest.mark.parametrize(
    ("main", "ending"),
    [
        pytest.param(lambda _: None, "exit status 0", id="returns"),
        pytest.param(lambda _: os._exit(3), "exit status 3", id="exits"),
        pytest.param(lambda _: 1 / 0, "exit status 1", id="raises"),
        pytest.param(lambda _: signal.raise_signal(signal.SIGTERM), "Terminated", id="is signalled"),
    ],
)
def test_an_ended_child_says_how_it_ended(main, ending):
    child = Process(main)
    with pytest.raises(EOFError):
        child.receive()
    child.send("to no one")
    assert child.close().startswith(ending)
    assert child.close().startswith(ending)


def test_dropping_a_process_ends_it():
    pid = Process(echo).pid
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


FAMILY = """
import subprocess, sys, time
from dpverify.base.processes import Process

def rank(parent):
    subprocess.Popen(["sleep", "300"])
    parent.send("up")
    time.sleep(300) if sys.platform != "linux" else sum(range(10**11))  # one call that never lets a handler run

def worker(parent):
    ranks = [Process(rank) for _ in range(2)]
    parent.send([one.receive() for one in ranks])
    time.sleep(300)

workers = [Process(worker) for _ in range(2)]
print([one.receive() for one in workers], flush=True)
time.sleep(300)
"""


@pytest.mark.parametrize("name", ["SIGHUP", "SIGKILL"])
def test_all_descendants_die_with_the_first_process(name):
    start = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)"  # also under nohup
    with subprocess.Popen([sys.executable, "-c", start + FAMILY], stdout=subprocess.PIPE, text=True) as first:
        assert first.stdout.readline().count("up") == 4
        first.send_signal(getattr(signal, name))
        assert select.select([first.stdout], [], [], 100)[0]
        assert first.stdout.read() == ""  # every descendant held this pipe open


def test_with_over_1024_open_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < 2048:
        pytest.skip("the system allows too few open files")
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for _ in range(1100):
            stack.enter_context(open(os.devnull))
        child = stack.enter_context(Process(echo))
        child.send(7)
        assert child.fileno() > 1024 and child.receive(timeout=100) == 7


def test_a_refused_fork_is_one_message(monkeypatch):
    def refuse():
        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")

    monkeypatch.setattr(os, "fork", refuse)
    with pytest.raises(InputError, match="^cannot start a process: Resource temporarily unavailable$"):
        Process(echo)


AFTER_THREADS = """
import torch
from dpverify.base.processes import Process

def work(parent):
    parent.send(torch.ones(1000, 1000).sum().item())
    torch.set_num_threads(2)
    parent.send(torch.ones(1000, 1000).sum().item())

torch.set_num_threads(2)
torch.ones(1000, 1000).sum()
child = Process(work)
print(child.receive(60), child.receive(60), torch.get_num_threads())
"""


@pytest.mark.slow
@pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="torch is not installed")
def test_torch_works_in_a_child_after_the_parent_used_its_threads():
    done = subprocess.run([sys.executable, "-c", AFTER_THREADS], capture_output=True, text=True)
    assert done.stdout == "1000000.0 1000000.0 2\n", done.stderr
