"""What frameworks do besides computing: pools of threads, buffers of bytes, groups that only exist, and FSDP1."""

import concurrent.futures
import importlib.util
import urllib.error
from unittest.mock import MagicMock

import pytest

pytest.importorskip("torch")

import torch
import torch.distributed as dist

import dpverify as dv
from dpverify.loading.core.registry import declared_on
from dpverify.loading.watch.leftovers import Snapshot
from dpverify.parallel import whole
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.observer import Observer
from dpverify.parallel.certificate.evidence import Certificate
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.runs.concrete import ConcreteRuns
from tests.parallel.checking import EQUAL
from tests.parallel.ranks.running import results, run

LIBRARY = """
from concurrent.futures import ThreadPoolExecutor
import torch

def pooled(task, x, meanwhile=lambda futures: None):
    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(task, x, n) for n in (1, 2)]
        meanwhile(futures)
        return [each.result() for each in futures]

def listed(x, n):
    return x.tolist()

def summed(x, also_here):
    total = [x]
    def add(x, n):
        if n == 1 or not also_here:
            total[0] = total[0] + x
    pooled(add, x, lambda futures: also_here and add(x, 1))

STATE = {"scale": 1}

def counted(x):
    def scaled(x, n):
        STATE["scale"] += 1
        return x * STATE["scale"]
    return pooled(scaled, x)

def rescaled(x):
    return pooled(lambda x, n: x * STATE["scale"], x, lambda futures: STATE.update(scale=2))

def rescaled_after(x):
    return pooled(lambda x, n: x * STATE["scale"], x), STATE.update(scale=2)

def chained(x):
    return pooled(torch.mul, pooled(torch.add, x)[0])

class Layer(torch.nn.Linear):
    def cuda(self):
        return super().cuda()

def placed(model):
    return model.to(torch.cuda.current_device())

def indexed(use):
    return use(torch.cuda.current_device())

def room():
    free, total = torch.cuda.mem_get_info()
    left = torch.cuda.get_device_properties().total_memory - torch.cuda.memory_allocated()
    return bool(left > 2**20 and free <= total and total > 2**33)
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("libraries") / "site-packages").mkdir()
    (folder / "library.py").write_text(LIBRARY)
    spec = importlib.util.spec_from_file_location("library", folder / "library.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def is_equal(function, reference, inputs=None):
    """Whether the whole-tensor prover shows it in the first job, on two ranks."""
    dv.distributed(reference, inputs=inputs or {"x": dv.reals(2, 6)}, owners=2)(function)
    runs = ConcreteRuns(DistributedChecker(declared_on(function)[0], function.__name__), 600)
    answer = whole.answers(runs, {"owners": 2}, 600)[EQUAL]
    return isinstance(answer, Certificate) and not any(each.obstacles for each in answer.cases[0].ranks)


def test_a_librarys_pool_is_recorded(library):
    assert is_equal(lambda x: library.pooled(torch.mul, x), lambda x: [x, 2 * x])


def test_a_pool_has_two_schedules_and_a_thread_of_its_own(library):
    def order(rank):
        found = []
        with torch.no_grad():
            library.pooled(lambda _, n: found.append(n * torch.is_grad_enabled()), torch.ones(1))
        return found

    ranks = run(order).ranks
    assert [each.result for each in ranks] == [[1, 2], [2, 1]]
    assert all(each.other_jobs == {Job(mirrored=True)} for each in ranks)


@pytest.mark.parametrize(
    ("task", "meanwhile", "says"),
    [
        (torch.Tensor.mul_, lambda x, futures: None, "does more than"),
        (lambda x, n: torch.rand_like(x), lambda x, futures: None, "does more than"),
        (torch.mul, lambda x, futures: x[1:].neg_().neg_(), "is written while"),
        (torch.mul, lambda x, futures: concurrent.futures.wait(futures), "depends on timing"),
    ],
)
def test_a_task_that_a_schedule_could_change_is_an_obstacle(library, task, meanwhile, says):
    def function(rank):
        x = torch.ones(2)
        return library.pooled(task, x, lambda futures: meanwhile(x, futures))

    for ending in run(function).ranks:
        assert ending.returned and any(says in each.text for each in ending.obstacles)


_SCHEDULES = {
    "a total of two tasks": (lambda library, x: library.summed(x, False), "before that task has been waited for"),
    "a total of a task and the rank": (lambda library, x: library.summed(x, True), "has been waited for"),
    "the user's own task": (lambda library, x: library.pooled(lambda x, n: x * n, x), "your own code"),
    "numbers": (lambda library, x: library.pooled(library.listed, x, lambda _: x.neg_().neg_()), "is written while"),
    "a count that tasks share": (lambda library, x: library.counted(x), "STATE is changed while"),
    "a setting that the rank changes": (lambda library, x: library.rescaled(x), "STATE is changed while"),
    "a setting that is changed later": (lambda library, x: library.rescaled_after(x), None),
    "a result that was waited for": (lambda library, x: library.chained(x), None),
}


@pytest.mark.parametrize("name", _SCHEDULES)
def test_what_only_a_third_schedule_would_change_is_an_obstacle(library, name):
    function, says = _SCHEDULES[name]
    found = " ".join(each.text for each in run(lambda rank: function(library, torch.ones(2)), 1).ranks[0].obstacles)
    assert says in found if says else not found


def test_bytes_carry_whole_elements():
    def broadcast(x, rank):
        own = x[0].clone() if rank == 0 else torch.empty(6)
        dist.broadcast(own.view(torch.uint8), 0)
        return own

    assert is_equal(broadcast, lambda x: x[0])


@pytest.mark.parametrize(("sent", "received"), [(slice(2, 22), slice(0, 20)), (slice(0, 22), slice(0, 22))])
def test_bytes_that_cut_an_element_prove_nothing(sent, received):
    def broadcast(x, rank):
        own = x[rank].clone()
        dist.broadcast(own.view(torch.uint8)[received if rank else sent], 0)
        return own[:5] if sent.start else own

    assert not is_equal(broadcast, lambda x: x[0, :5] if sent.start else x[0])


def test_a_fake_group_may_exist_but_not_be_used():
    assert results(lambda rank: dist.new_group(backend="fake").size()) == [2, 2]
    ending = run(lambda rank: dist.all_reduce(torch.ones(1), group=dist.new_group(backend="fake"))).ranks[0]
    assert "on the backend fake is not modelled" in ending.stopped.text


class Recording(Observer):
    def __init__(self, role):
        pass


def test_a_library_that_tests_for_an_exact_int_gets_one(tmp_path):
    (file := tmp_path / "exact.py").write_text("def is_int(): return type(torch.cuda.current_device()) is int")
    exec(compile(file.read_text(), file, "exec"), exact := {"__file__": str(file), "torch": torch})
    assert results(lambda rank: exact["is_int"](), 1, observer=Recording) == [True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("use", "needs_nodes"),
    [
        (lambda index: torch.ones(1, device=index).to(index).cuda(index), False),
        (lambda index: [0, 1][index], True),
        (lambda index: torch.ones(1, device=torch.device("cuda", index)), True),
        (lambda index: torch.full((1,), index), True),
    ],
)
def test_a_library_needs_jobs_on_other_nodes_only_if_it_looks_at_its_gpus_index(library, use, needs_nodes):
    for ending in run(lambda rank: library.indexed(use), observer=Recording).ranks:
        assert ending.returned
        assert (Job(per_node=1) in ending.other_jobs) == needs_nodes


def test_free_memory_is_plausible_and_needs_no_job_for_each_gpu(library):
    for ending in run(lambda rank: library.room()).ranks:
        assert ending.result and ending.other_jobs == {Job(mirrored=True)}


def test_a_library_that_moves_a_module_leaves_the_other_inputs_on_the_gpu(library):
    inputs = {"model": dv.module(lambda: library.Layer(4, 3)), "x": dv.reals(2, 4)}
    assert is_equal(lambda model, x: library.placed(model)(x), lambda model, x: model(x), inputs)
    assert not is_equal(lambda model, x: model.cuda()(x), lambda model, x: model(x), inputs)


def test_a_failed_request_is_no_fault():
    def fetch(rank):
        raise ValueError("could not verify it") from urllib.error.URLError("unreachable")

    ending = run(fetch, 1).ranks[0]
    assert not ending.error and "a request to another host" in ending.stopped.text


def test_looking_for_state_makes_no_mocks():
    seen = []
    Snapshot([MagicMock()], __file__, lambda name, value: seen.append(value))
    assert len(seen) < 5000


def stepped(model, x):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    model(x).square().mean().backward()
    optimizer.step()
    return model.state_dict()


@pytest.mark.slow
@pytest.mark.parametrize(("device_id", "rows", "proved"), [(None, 1, True), ("cpu", 1, True), (None, 0, False)])
def test_fsdp1(device_id, rows, proved):
    from torch.distributed.fsdp import FullyShardedDataParallel

    def sharded(model, x, rank):
        return stepped(FullyShardedDataParallel(model, device_id=device_id), x.chunk(2)[rank * rows])

    inputs = {"model": dv.module(lambda: torch.nn.Linear(4, 3)), "x": dv.reals(4, 4)}
    assert is_equal(sharded, stepped, inputs) == proved


def dtensor_draws(rank, device="cuda"):
    """Of a replica, of a shard, and of a replica again. Only rank 0 has the seed 0."""
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import Replicate, Shard, ones

    mesh = init_device_mesh(device, (2,))
    torch.manual_seed(rank)
    made = [ones(8, device_mesh=mesh, placements=[each]) for each in (Replicate(), Shard(0), Replicate())]
    return [each.uniform_().to_local().tolist() for each in made]


@pytest.mark.slow
def test_on_gpus_replicas_draw_alike_from_rank_0s_state_and_shards_do_not():
    def plain(rank):
        torch.manual_seed(0)
        return torch.empty(8, device="cuda").uniform_().tolist()

    ranks = run(dtensor_draws).ranks
    assert [Job(calls=2) in each.other_jobs for each in ranks] == [False, True]  # a second call is not brought in step
    first, second = (each.result for each in ranks)
    assert first[0] == second[0] == results(plain, 1)[0]
    assert first[2] == second[2] != first[0]
    assert not {*first[1]} & {*second[1]}
    first, second = results(lambda rank: dtensor_draws(rank, "cpu"))
    assert first[0] != second[0]


@pytest.mark.slow
@pytest.mark.parametrize(("draws", "proved"), [(1, True), (2, False)])
def test_a_replica_draws_as_one_gpu_does_only_the_first_time(draws, proved):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import DTensor

    def dropped(x, seed=0):
        torch.manual_seed(seed)
        return [torch.nn.functional.dropout(x) for _ in range(draws)]

    def replicated(x, rank):
        return dropped(DTensor.from_local(x, init_device_mesh("cuda", (2,))), rank)

    assert is_equal(replicated, lambda x: dropped(x)) == proved


@pytest.mark.slow
def test_a_mesh_that_names_no_device_draws_as_on_gpus_and_as_on_gloo():
    from torch.distributed.fsdp import fully_shard

    def shard(rank):
        model = fully_shard(torch.nn.Linear(2, 2))
        torch.manual_seed(0)
        return model.weight.detach().uniform_().to_local().tolist()

    first, second = run(shard).ranks
    assert first.result != second.result and first.other_jobs == {Job(backend="gloo")}
    first, second = results(shard, job=Job(backend="gloo"))
    assert first == second
