"""PyTorch as it is installed. One check serves all these tests, since each check imports it afresh."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = [pytest.mark.skipif(not find_spec("torch"), reason="needs torch"), pytest.mark.slow]

EXAMPLE = Path(__file__).parents[4] / "examples" / "pytorch.py"
EXACT = "1..9007199254740991"
MORE = """
import zlib
import torch

TENSORS = [torch.tensor(c) for c in range(4)]

@dv.partition
def repeats(k, owners, rank):
    return sampler_padding(k, owners, rank)

@dv.partition(k="1..4", owners="1..2")
def initial(k, owners, rank):
    return torch.randperm(k, generator=torch.Generator().manual_seed(torch.initial_seed()))[rank::owners]

@dv.partition(k="1..4", owners="1..2")
def forked(k, owners, rank):
    with torch.random.fork_rng(devices=[]):
        return torch.randperm(k)[rank::owners]

@dv.partition(k="1..4", owners="1..2")
def forked_rarely(k, owners, rank):
    mine = [c for c in range(k) if zlib.crc32(bytes([c])) % owners == rank]
    with torch.random.fork_rng(devices=[]):
        return mine if torch.randint(2**40, ()) else []

@dv.partition(k="1..4", owners="1..2")
def initial_rarely(k, owners, rank):
    return [c for c in range(k) if zlib.crc32(bytes([c])) % owners == rank and torch.initial_seed()]

@dv.partition(k="1..4", owners="1..2")
def hashed(k, owners, rank):
    return [int(t) for t in set(TENSORS[:k])][rank::owners]

@dv.partition(k="1..4", owners="1..2")
def shuffled(k, owners, rank):
    return torch.utils.data.DistributedSampler(range(k), owners, rank, shuffle=True)
"""
OURS = re.findall(r"^@dv.partition.*\ndef (\w+)", EXAMPLE.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def checked(tmp_path_factory, check):
    file = tmp_path_factory.mktemp("torch") / "layout.py"
    file.write_text(EXAMPLE.read_text() + MORE)
    found = {}
    for result in check(file, only=[*OURS, "repeats/exclusive", "[ifhs]*/covered"]).results:
        found.setdefault(result.subject, {})[result.property] = result
    return found


def test_it_is_proved_unchanged(checked):
    assert len(OURS) == 4
    for name in OURS:
        sizes = EXACT if name.startswith("sampler") else "1.."
        for result in checked[name].values():
            assert (result.verdict, result.method) == ("proved", "symbolic")
            assert result.scope == {"k": sizes, "owners": sizes}


def test_its_padding_repeats(checked):
    assert checked["repeats"]["exclusive"].counterexample.values == {"k": 1, "owners": 2}


@pytest.mark.parametrize("name", ["initial", "initial_rarely", "forked", "forked_rarely", "hashed"])
def test_its_global_generator_and_the_hashes_of_tensors_are_seen(checked, name):
    assert checked[name]["covered"].verdict == "undecided"


def test_its_seeded_shuffle_is_proved_symbolically(checked):
    assert checked["shuffled"]["covered"].method == "symbolic"
