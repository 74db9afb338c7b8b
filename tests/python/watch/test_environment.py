"""In a run of a partition, the process looks like that rank of a real job."""

import pytest

from dpverify.loading.watch.environment import RANK_ASSUMED, set_by_launcher, variable_assumed

OPTIONS = {"k": "1..6", "owners": "1..3", "only": "*/covered", "jobs": 1}
HEADER = """\
import os, zlib
import dpverify as dv

def hashed(k, owners, rank, salt=0):
    return [c for c in range(k) if zlib.crc32(bytes([c, salt])) % owners == rank]
"""


@pytest.mark.parametrize("name", ["RANK", "LOCAL_RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_SIZE", "PMI_RANK", "HOSTNAME"])
def test_a_launchers_variable(name):
    assert set_by_launcher(name)


@pytest.mark.parametrize("name", ["SEED", "BATCH_SIZE", "HOME", "FRANK", "RANKING"])
def test_an_ordinary_variable(name):
    assert not set_by_launcher(name)


def test_variables(write, check, monkeypatch, tmp_path):
    monkeypatch.setenv("SHARD_SALT", "177")
    source = """
        @dv.partition
        def own_rank(k, owners, rank):
            return hashed(k, int(os.environ["WORLD_SIZE"]), int(os.getenv("RANK", 0)))

        @dv.partition
        def salted_by_rank(k, owners, rank):
            return hashed(k, owners, rank, int(os.environ.get("RANK", 0)))

        @dv.partition
        def local_rank(k, owners, rank):
            return hashed(k, owners, int(os.environ["LOCAL_RANK"]))

        @dv.partition
        def slurm(k, owners, rank):
            return hashed(k, owners, int(os.environ.get("SLURM_PROCID", 0)))

        @dv.partition
        def setting(k, owners, rank):
            return hashed(k, owners, rank, int(os.environ["SHARD_SALT"]))

        @dv.partition(must_cover=lambda k: hashed(k, 2, int(os.environ.get("RANK", 0))))
        def rank_outside_the_call(k, owners, rank):
            return hashed(k, owners, rank)

        from launched import kept_rank

        @dv.partition
        def salted_by_a_kept_rank(k, owners, rank):
            return hashed(k, owners, rank, kept_rank())
    """
    kept = "import os\nKEPT = []\ndef kept_rank():\n    KEPT[:] = KEPT or [os.getenv('RANK')]\n    return int(*KEPT)"
    write(kept, "site-packages/launched.py", header="")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    found = {result.subject: result for result in check(write(source, header=HEADER), **OPTIONS).results}
    assert {name: result.verdict for name, result in found.items()} == {
        "own_rank": "proved",
        "salted_by_rank": "refuted",
        "local_rank": "undecided",
        "slurm": "undecided",
        "setting": "proved",
        "rank_outside_the_call": "undecided",
        "salted_by_a_kept_rank": "undecided",
    }
    assert found["own_rank"].assumptions[1:] == (RANK_ASSUMED,)
    assert found["setting"].assumptions[1:] == (variable_assumed("SHARD_SALT"),)
    assert "177" not in str(found["setting"].assumptions)
    assert found["slurm"].reason.startswith("layout.py:20: it reads the environment variable SLURM_PROCID")


@pytest.mark.slow
def test_the_process_group(write, check):
    pytest.importorskip("torch")
    source = """
        import torch
        import torch.distributed as dist
        from torch.distributed import get_rank, get_world_size

        AT_IMPORT = dist.get_rank() if dist.is_initialized() else 0
        DRAWN = int(torch.randint(9, ()))

        @dv.partition
        def own_rank(k, owners, rank):
            return hashed(k, get_world_size(dist.group.WORLD), get_rank())

        @dv.partition
        def salted_by_rank(k, owners, rank):
            return hashed(k, owners, rank, dist.get_rank() if dist.is_initialized() else 0)

        @dv.partition
        def salted_at_import(k, owners, rank):
            return hashed(k, owners, rank, AT_IMPORT)

        @dv.partition
        def drawn_at_import(k, owners, rank):
            return hashed(k, owners, rank, DRAWN)

        @dv.partition
        def collective(k, owners, rank):
            dist.all_reduce(torch.ones(1))
            return hashed(k, owners, rank)
    """
    found = {result.subject: result for result in check(write(source, header=HEADER), **OPTIONS).results}
    assert {name: result.verdict for name, result in found.items()} == {
        "own_rank": "proved",
        "salted_by_rank": "refuted",
        "salted_at_import": "undecided",
        "drawn_at_import": "undecided",
        "collective": "undecided",
    }
    assert RANK_ASSUMED in found["own_rank"].assumptions
    assert "@dv.distributed" in found["collective"].reason


@pytest.mark.slow
def test_the_process_group_is_there_when_the_call_itself_imports_torch(write, results):
    pytest.importorskip("torch")
    source = """
        @dv.partition(k=6, owners=2)
        def shard(k, owners, rank):
            import torch.distributed as dist
            return hashed(k, owners, rank, dist.get_rank())
    """
    found = results(write(source, header=HEADER), "--jobs=1", "--only=*/no-error")
    assert found["shard"]["no-error"]["verdict"] == "proved"
