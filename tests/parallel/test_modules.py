"""Modules as inputs and results, meshes, and DTensors as results."""

import runpy

import pytest
import torch
from torch import nn
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.nn.parallel import DistributedDataParallel

import dpverify as dv
from dpverify.base.errors import InputError
from dpverify.base.ranges import Range
from dpverify.base.suite import Options
from dpverify.loading.core.registry import declared_on
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.runs.concrete import ConcreteRuns
from tests.parallel.checking import EQUAL, checked


def checker_of(function, *reference, **keywords):
    dv.distributed(*reference, **keywords)(function)
    return DistributedChecker(declared_on(function)[0], "f")


def tensors_of(build, **sizes):
    checker = checker_of(lambda model: model, inputs={"model": dv.module(build)})
    return {name: each.shape for name, each in ConcreteRuns(checker).tensors({"owners": 1, **sizes}).items()}


def layers():
    return nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2, bias=False))


def tied():
    model = layers()
    model[1].weight = model[0].weight
    return model


def test_each_parameter_is_one_input_however_many_names_it_has():
    assert tensors_of(tied) == {"model.0.weight": (2, 2), "model.0.bias": (2,)}


def test_a_build_takes_sizes_and_no_memory():
    assert tensors_of(lambda k: nn.Linear(k, k, bias=False), k=2**20) == {"model.weight": (2**20, 2**20)}


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: nn.Linear(2), "has the input 'model', whose build raises TypeError"),
        (lambda: None, "whose build returns None, and not a torch.nn.Module"),
        (lambda: [layers()], "whose build returns a value of type list"),
        (lambda: nn.LazyLinear(2), "whose parameter weight has no shape yet"),
    ],
)
def test_a_bad_build_is_an_error_at_its_line(build, words):
    with pytest.raises(InputError, match=words) as caught:
        tensors_of(build)
    assert (caught.value.file, caught.value.line) == (__file__, build.__code__.co_firstlineno)


def test_a_module_is_no_build():
    with pytest.raises(InputError, match=r"such as lambda: Linear\(...\)"):
        dv.module(nn.Linear(1, 1))


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"mesh": {"dp": 2, "tp": 4}, "owners": 6}, "owners=6 contradicts the mesh .* which has 8 ranks"),
        ({"mesh": {"k": 2}}, "cannot be called 'k'"),
        ({"mesh": {"dp": 0}}, "axis dp"),
        ({"mesh": (2, 4)}, "mesh must map the names of axes to sizes"),
    ],
)
def test_a_bad_mesh_is_an_error(keywords, words):
    with pytest.raises(InputError, match=words):
        checker_of(lambda: 0, **keywords)


def test_a_mesh_gives_its_points_and_an_unused_k_is_no_size():
    checker = checker_of(lambda dp: dp, mesh={"dp": "1,2", "tp": 8})
    space = checker.space(Options())
    assert {name: str(sizes) for name, sizes in space.items()} == {"owners": "8,16", "dp": "1..2", "tp": "8"}
    assert [box["dp"].low for box in checker.declaration.regions(space)] == [1, 2]
    with pytest.raises(InputError, match="nothing to check"):
        checker.space(Options(owners=Range.parse("3", "owners")))


def trained(model, x):
    model(x.flatten(0, -2)).square().mean().backward()
    return model


BATCHES = {"model": dv.module(lambda: nn.Linear(2, 1)), "x": dv.reals("dp", 1, 2)}
train = dv.distributed(trained, inputs=BATCHES, mesh={"dp": 2})
copy = dv.distributed(lambda model: model, inputs={"model": dv.module(layers)}, mesh={"pp": 2})
whole = dv.distributed(lambda x: x, inputs={"x": dv.reals(3, 2)}, mesh={"tp": 2})


@train
def under_ddp(model, x, rank):
    return trained(DistributedDataParallel(model), x[rank])


@train
def never_reduced(model, x, rank):
    return trained(model, x[rank])


@copy
def one_stage_each(model, rank):
    return nn.ModuleDict({str(rank): model[rank]})


@copy
def first_stage_only(model):
    return nn.ModuleDict({"0": model[0]})


@whole
def sharded_unevenly(x, mesh):
    return distribute_tensor(x, mesh, [Shard(0)])


@whole
def halves_to_be_summed(x, mesh):
    return DTensor.from_local(x / 2, mesh, [Partial()])


@whole
def wholes_to_be_summed(x, mesh):
    return DTensor.from_local(x, mesh, [Partial()])


@whole
def shards_swapped(x, mesh, rank):
    return DTensor.from_local(x[:, 1 - rank, None], mesh, [Shard(1)])


@whole
def replicas_differ(x, mesh, rank):
    return DTensor.from_local(x + rank, mesh, [Replicate()])


@pytest.mark.slow
@pytest.mark.parametrize("function", [under_ddp, one_stage_each, sharded_unevenly, halves_to_be_summed])
def test_a_right_result_is_proved(function):
    result = checked(function, EQUAL)
    assert result.verdict == "proved" and result.scope.keys() == set(declared_on(function)[0].mesh)


@pytest.mark.slow
@pytest.mark.parametrize("function", [never_reduced, wholes_to_be_summed, shards_swapped, replicas_differ])
def test_a_wrong_result_is_refuted(function):
    assert checked(function, EQUAL).counterexample.values == dict.fromkeys(declared_on(function)[0].mesh, 2)


@pytest.mark.slow
def test_a_parameter_that_no_rank_holds_is_an_error():
    with pytest.raises(InputError, match=r"no rank of first_stage_only returns the parameter 1\.weight"):
        checked(first_stage_only, EQUAL)


def keeps_a_copy():
    model = nn.Linear(2, 2)
    model.register_buffer("initial", model.weight.detach().clone())
    return model


@dv.distributed(inputs={"model": dv.module(keeps_a_copy)}, owners=1)
def reads_the_copy(model):
    return torch.zeros(2, 2) * model.initial


@pytest.mark.slow
def test_what_a_build_computes_from_initial_values_is_not_taken_as_constant():
    result = checked(reads_the_copy, EQUAL)
    assert result.verdict == "undecided" and "initial value of a parameter" in result.reason


IMPORTED_EARLIER = """
from torch import nn
import dpverify as dv
def layer():
    return nn.Linear(1, 1)
INPUTS = {{"a": dv.module(layer), "b": dv.module(lambda: nn.Linear(1, 1)), "c": dv.module(lambda: layer())}}
SHIFT = {shift}
@dv.distributed(inputs=INPUTS, owners=1)
def f(a):
    return a.bias + SHIFT
"""


@pytest.mark.parametrize(
    ("shift", "varies"),
    [("0", False), ("layer().bias.item()", True), ("INPUTS['b'].build().bias.item()", True)],
)
def test_a_build_does_not_count_as_run_by_an_import_that_nothing_watched(tmp_path, shift, varies):
    path = tmp_path / "earlier.py"
    path.write_text(IMPORTED_EARLIER.format(shift=shift))
    function = runpy.run_path(str(path))["f"]
    assert bool(DistributedChecker(declared_on(function)[0], "f").import_reads().varying) == varies
