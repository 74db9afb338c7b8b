"""The checker's own memory cap is never blamed on the user's code."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit memory")
OPTIONS = {"k": 1, "owners": 1, "jobs": 1}


def verdicts(report):
    return {result.subject: result.verdict for result in report.results}


def test_an_error_that_wraps_it(write, check):
    file = write("""
        import mmap

        def allocate(wrap):
            try:
                bytearray(2**32)
            except MemoryError as error:
                raise wrap(error) from None

        @dv.partition
        def wrapped(k, owners, rank): return allocate(lambda error: RuntimeError("cannot load the index"))

        @dv.partition
        def grouped(k, owners, rank): return allocate(lambda error: ExceptionGroup("workers", [error]))

        @dv.partition
        def from_the_system(k, owners, rank): return mmap.mmap(-1, 2**32, flags=mmap.MAP_PRIVATE)

        @dv.partition
        def own_error(k, owners, rank): raise RuntimeError("cannot allocate the shards to so few ranks")

        @dv.mean
        def mean(sums, counts): return allocate(lambda error: ValueError())

        @dv.optimizer
        def step(params, state, shared, means, rate): return allocate(lambda error: TypeError())
    """)
    found = verdicts(check(file, only=["*/no-error", "step/*"], **OPTIONS))
    assert found.pop("own_error") == "refuted"
    assert found == dict.fromkeys(["wrapped", "grouped", "from_the_system", "mean", "step"], "undecided")


@pytest.mark.slow
def test_torchs_own_error_for_it(write, check):
    pytest.importorskip("torch")
    file = write("""
        import torch

        @dv.partition
        def shard(k, owners, rank): return range(torch.rand(2**32).numel())
    """)
    results = check(file, **OPTIONS).results
    assert {result.verdict for result in results} == {"undecided"}
    assert "more than 2 GiB of memory" in results[0].reason
