"""Which of a model's modules are drawn as one."""

import pytest

from dpverify.base.results import Origin
from dpverify.report.modules import tree


def drawn(modules):
    def one(module):
        inside = f"({drawn(module.children)})" if module.children else ""
        return module.label + ("!" if module.marked else "") + inside

    return " ".join(map(one, modules))


def blocks(numbers, inside="ab", prefix=""):
    return [f"{prefix}{number}.{name}" for number in numbers for name in inside]


@pytest.mark.parametrize(
    ("paths", "marked", "expected"),
    [
        (blocks(range(9)), "4.b", "0..3(a b) 4(a b!) 5..8(a b)"),
        (blocks(range(9)), "0", "0!(a b) 1..8(a b)"),
        (blocks(range(9), prefix="block_"), "", "block_0..block_8(a b)"),
        (blocks(range(2)) + blocks(range(2, 5), "ac"), "", "0..1(a b) 2..4(a c)"),
        (blocks([0, 1, 4, 5]), "", "0..1(a b) 4..5(a b)"),
        (blocks([0], prefix="up") + blocks([1], prefix="down"), "", "up0(a b) down1(a b)"),
        (["w1", "w2", "w3", "w1", ""], "w4.x", "w1 w2 w3 w4(x!)"),
        ([f"{n}.experts.{e}" for n in range(3) for e in range(64)], "", "0..2(experts(0..63))"),
    ],
    ids=["middle", "a whole layer", "a prefix", "two kinds", "a gap", "two prefixes", "a few leaves", "experts"],
)
def test_folding(paths, marked, expected):
    assert drawn(tree(Origin("f.py", 1, 0, "mm", marked, modules=tuple(paths)))) == expected


def test_folding_loses_no_module(model):
    origin = model.results[1].counterexample.origin
    assert len(origin.modules) > 2000
    assert sum(module.size for module in tree(origin)) == len({*origin.modules, "model.layers"} - {""})


def test_a_very_deep_path_is_still_marked():
    path = ".".join(["a"] * 5000)
    assert drawn(tree(Origin("f.py", 1, 0, "mm", path, modules=(path,)))).count("!") == 1
