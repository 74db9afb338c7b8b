"""The decorator's keywords, and what a check says without torch."""

import sys

import pytest

import dpverify as dv
from dpverify.loading.core.registry import declared_on

X = {"x": dv.reals("k")}


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"input": X}, "the nearest is 'inputs'"),
        ({"inputs": ["x"]}, "inputs must map names"),
        ({"inputs": {"x": 3}}, "must be dv.reals"),
        ({"inputs": {"x": dv.reals("n")}}, "mentions 'n'"),
        ({"inputs": {**X, "k": dv.reals(1)}}, "cannot be called 'k'"),
        ({"inputs": {**X, "a b": dv.reals(1)}}, "cannot be called 'a b'"),
        ({"inputs": {"x": dv.reals("owners")}}, "give a reference"),
        ({"inputs": {"y": dv.reals(1)}}, "the function asks for 'x'"),
        ({"inputs": X, "reference": lambda y: y}, "the reference asks for 'y'"),
        ({"inputs": X, "reference": 3}, "the reference must be a function"),
        ({"inputs": X, "requires": lambda rank: True}, "requires asks for 'rank'"),
        ({"inputs": X, "over": {"rank": "1..2"}}, "over cannot name 'rank'"),
        ({"inputs": X, "per_node": 0}, "per_node must be at least 1"),
        ({"inputs": X, "per_node": "gpus"}, "per_node mentions 'gpus'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_keyword_is_refused_with_its_line(keywords, words):
    with pytest.raises(dv.InputError, match=words) as caught:
        dv.distributed(**keywords)(lambda x: x)
    assert caught.value.file == __file__ and "@dv.distributed" in str(caught.value)


def test_the_function_comes_back_untouched():
    def function(x, tp):
        return x

    assert dv.distributed(inputs=X, over={"tp": "1..2"}, owners="2..")(function) is function
    assert {name: str(sizes) for name, sizes in declared_on(function)[0].sizes.items()} == {
        "owners": "2..",
        "k": "0..",
        "tp": "1..2",
    }


@pytest.mark.parametrize("first", ["", "import torch"], ids=["never_imported", "imported"])
def test_without_torch_the_extra_is_named(project, first):
    project.write("job.py", f"{first}\nimport dpverify as dv\n@dv.distributed()\ndef f(): pass\n")
    code = "import sys; sys.modules['torch'] = None; from dpverify.cli import main; sys.exit(main(['check', 'job.py']))"
    done = project.run(sys.executable, "-c", code)
    assert done.status == 2 and "dpverify[torch]" in done.err and "Traceback" not in done.err
