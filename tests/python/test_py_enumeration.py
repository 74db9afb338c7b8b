import importlib.util
import re
from pathlib import Path

import pytest

import dpverify as dv
from dpverify.python.search import Trail

FILE = Path(__file__).parent / "cases" / "enumerated.py"
NAMES = re.findall(r"^def ((?:im)?pure_\w+)", FILE.read_text(), re.MULTILINE)

CHECKSUM = """
    import zlib

    @dv.partition
    def shard(k, owners, rank):
        mine = [c for c in range(k) if zlib.crc32(str(c).encode()) % owners == rank]
        return {}
"""


@pytest.fixture(scope="module")
def checked():
    report = dv.check(FILE, k="1..6", owners="1..3", only=["*/covered", "pure_*"])
    return {name: [result for result in report.results if result.subject == name] for name in NAMES}


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("pure")])
def test_a_pure_function_is_proved_size_by_size(checked, name):
    assert [result.reason for result in checked[name] if result.verdict != "proved"] == []
    (covered,) = (result for result in checked[name] if result.property == "covered")
    assert (covered.method, covered.scope) == ("enumerated", {"k": "1..6", "owners": "1..3"})


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("impure")])
def test_runs_prove_nothing_of_an_impure_function(checked, name):
    (result,) = checked[name]
    assert (result.verdict, result.scope) == ("undecided", {})
    assert "give a finite range" not in result.reason


def test_an_open_range_is_undecided_with_the_line_and_a_range_to_try(write):
    (result,) = dv.check(write(CHECKSUM.format("mine")), only="*/covered", timeout=1).results
    assert result.verdict == "undecided"
    assert result.reason.startswith("layout.py:6: ")
    assert "--k 1..64 --owners 1..16" in result.reason


def test_a_range_too_large_to_run_is_undecided(write):
    (result,) = dv.check(write(CHECKSUM.format("mine")), k="1..1e9", owners=2, only="*/covered", timeout=1).results
    assert result.verdict == "undecided"
    assert "too many sizes" in result.reason


def test_a_fault_at_one_size_is_found_and_is_the_smallest(write):
    file = write(CHECKSUM.format("mine[1:] if (k, owners) in ((47, 11), (2, 12)) else mine"))
    (result,) = dv.check(file, k="1..50", owners="1..12", only="*/covered").results
    assert (result.counterexample.values, result.counterexample.smallest) == ({"k": 47, "owners": 11}, True)
    assert dv.check(file, k="1..46", owners="11").ok


def test_a_counterexample_is_not_called_smallest_while_fewer_owners_are_open(write):
    file = write(CHECKSUM.format("mine if rank == 0 else []"))
    (result,) = dv.check(file, only="*/covered", timeout=1).results
    assert (result.counterexample.values["owners"], result.counterexample.smallest) == (2, False)


def test_a_hunt_finds_a_fault_at_a_number_in_the_code(write):
    file = write(CHECKSUM.format("mine[:3000]"))
    (result,) = dv.check(file, only="*/covered").results
    assert result.counterexample.values == {"k": 3001, "owners": 1}


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_reading_the_global_generator_of_torch_is_seen(write):
    file = write("""
        import torch

        @dv.partition
        def initial(k, owners, rank):
            return torch.randperm(k, generator=torch.Generator().manual_seed(torch.initial_seed()))[rank::owners]

        @dv.partition
        def forked(k, owners, rank):
            with torch.random.fork_rng(devices=[]):
                return torch.randperm(k)[rank::owners]
    """)
    report = dv.check(file, k="1..6", owners="1..3", only="*/covered")
    assert [result.verdict for result in report.results] == ["undecided", "undecided"]


def test_a_worker_that_has_run_nothing_names_no_size():
    assert Trail().read() == ""
