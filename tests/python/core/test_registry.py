"""How long a declaration lives."""

import gc
import subprocess
import sys
import weakref

import pytest

import dpverify as dv
from dpverify.loading.core.registry import declared_on


def closure(mark):
    data = bytearray(10)

    @mark
    def shard(k, owners, rank):
        return range(rank, k + 0 * len(data), owners)

    return shard


@pytest.mark.parametrize(
    "mark",
    [dv.partition, dv.partition(requires=lambda k: k > 1), lambda f: dv.partition(dv.partition(f))],
    ids=["bare", "with keywords", "twice"],
)
def test_a_declaration_lives_as_long_as_its_function(mark):
    shard = closure(mark)
    gc.collect()
    assert declared_on(shard) == declared_on(shard) != []
    assert vars(shard) == {}
    watched = weakref.ref(shard)
    del shard
    gc.collect()
    assert watched() is None


def test_a_callable_without_weak_references_can_be_declared():
    class Shard:
        __slots__ = ()

        def __call__(self, k, owners, rank):
            return range(rank, k, owners)

    assert len(declared_on(dv.partition(Shard()))) == 1


DISCARDS = """
    def declare(skip):
        dv.partition(lambda k, owners, rank: range(rank + skip, k, owners))

    declare(1)
    dv.partition(lambda k, owners, rank: range(rank, k, owners))
    import gc; gc.collect()
"""


def test_what_an_import_declares_is_kept(write):
    report = dv.check(write(DISCARDS), only="*/covered")
    assert [result.verdict for result in report.results] == ["refuted", "proved"]


def test_a_script_that_checks_itself_hears_of_what_it_let_go(write):
    check = "import sys; report = dv.check(sys.modules[__name__], only='*/covered'); print(*report.warnings)"
    done = subprocess.run([sys.executable, write(f"{DISCARDS}    {check}")], capture_output=True, text=True)
    assert done.stdout == "layout.py:3: a function declared here was not checked: nothing refers to it any more\n"
