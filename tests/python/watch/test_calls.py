"""The watch on the user's own code, as a kind that runs real ranks uses it."""

import datetime
import logging
import multiprocessing
import os
import random
import socket
import time
from time import perf_counter

import numpy as np
import pytest

from dpverify.loading.watch.calls import OwnCodeWatch

NAMES = {"weight", "bias"}


def seeded_globally():
    random.seed(1)
    np.random.seed(1)
    return random.random() + np.random.rand()


CASES = {
    "clock": (lambda: time.time(), "reads the clock"),
    "clock by another name": (lambda: perf_counter(), "reads the clock"),
    "date": (lambda: datetime.datetime.now(), "reads the clock"),
    "process": (lambda: os.getpid(), "reads a process id"),
    "host": (lambda: socket.gethostname(), "reads the host's name"),
    "launcher": (lambda: os.getenv("SLURM_PROCID"), "reads the environment variable SLURM_PROCID"),
    "global generator": (lambda: random.random(), "uses the global generator of random without a seed"),
    "global NumPy generator": (lambda: np.random.rand(), "uses the global generator of numpy.random without a seed"),
    "unseeded": (lambda: np.random.default_rng(), "draws random numbers without a seed"),
    "hash": (lambda: hash("salt"), "reads the hash of a string or an object"),
    "address": (lambda: id(NAMES), "reads an object's address"),
    "order": (lambda: list(NAMES), "reads the order of a set of strings or objects"),
    "sorted": (lambda: sorted(NAMES), None),
    "seeded": (lambda: np.random.RandomState(0).rand() + random.Random(0).random(), None),
    "seeded globally": (seeded_globally, None),
    "logging": (lambda: logging.getLogger().makeRecord("", 0, "", 0, "", (), None), None),
    "setting": (lambda: os.getenv("BATCH"), None),
}


def record():
    watch, found = OwnCodeWatch(__file__), {}
    for name, (function, _) in CASES.items():
        with watch.recording() as found[name]:
            function()
    return found, type(NAMES)


@pytest.fixture(scope="module")
def recorded():
    """In a fresh interpreter, where the other test files do not count as the user's code."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        found, kind = pool.apply(record)
    assert kind is set
    return found


@pytest.mark.parametrize("name", CASES)
def test_each_read_is_recorded_with_its_line(recorded, name):
    function, what = CASES[name]
    first = [(read.what, read.place) for read in recorded[name].varying][:1]
    assert first == ([(what, (__file__, function.__code__.co_firstlineno))] if what else [])


def test_variables_are_recorded_by_name(recorded):
    assert recorded["setting"].variables == ["BATCH"]
