"""A proof holds for each job that the code could tell apart: other nodes, and a second call."""

import os
import sys
import types
from collections import OrderedDict
from unittest.mock import Mock

import pytest
import torch

import dpverify as dv
from dpverify.loading.core.registry import declared_on
from dpverify.loading.watch.environment import Environment
from dpverify.loading.watch.leftovers import Snapshot
from dpverify.loading.watch.reads import Reads
from dpverify.parallel.capture.ranks.rank import Settings
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.runs.repeating import watching_state
from tests.parallel.checking import ERROR, ROWS, attempted, case, cases_in, checked, summed, total

dist = torch.distributed
STATE = {}


@case("refuted", says="with 2 ranks on each node", k=1, owners=4)
def pairs_on_a_node_never_meet(x, rank):
    width = 2 if os.environ["LOCAL_WORLD_SIZE"] == "2" else 4
    dist.all_reduce(x[rank], group=dist.new_subgroups(width)[0])
    return x[rank]


@case("proved", says="for each per_node in 1 ", k=1, owners="2")
def rank_from_its_node(x):
    node, width, local = (int(os.environ[name]) for name in ("GROUP_RANK", "LOCAL_WORLD_SIZE", "LOCAL_RANK"))
    return summed(x[node * width + local])


@case("proved", k=1, owners=2, per_node="owners")
def declared_for_one_node(x):
    return summed(x[int(os.environ["LOCAL_RANK"])])


@case("refuted", says="in a second call", k=1, owners=2)
def accumulator_is_never_cleared(x, rank):
    return summed(STATE.setdefault("sum", torch.zeros(1)).add_(x[rank]))


@case(
    "proved", says="a second call", reference=lambda x: x.sum(0) / x[0], requires=lambda x: (x > 0).all(), k=1, owners=2
)
def buffer_is_overwritten(x, rank):
    assert (x > 0).all()
    return summed(STATE.setdefault("buffer", torch.empty(1)).copy_(x[rank])) / x[0]


@case("refuted", ERROR, says="in a second call", k=1, owners=1)
def gradients_stay_off(x, rank):
    w = torch.ones(1, requires_grad=True)
    (w * x[rank]).sum().backward()
    torch.set_grad_enabled(False)
    return summed(w.grad)


@cases_in(globals())
def test_verdict(function, prop, verdict, says):
    result = checked(function, prop)
    assert result.verdict == verdict, result
    assert says in (result.counterexample.message if result.counterexample else " ".join(result.notes))


@pytest.mark.slow
def test_a_counterexample_is_replayed_in_its_job():
    found = checked(accumulator_is_never_cleared, "equals-reference").counterexample
    checker = DistributedChecker(declared_on(accumulator_is_never_cleared)[0], "step")
    assert found.data["job"] == {"calls": 2}
    assert checker.replay("equals-reference", found, 600).message == found.message


@dv.distributed(total, inputs=ROWS)
def wrong_on_nodes_of_seven(x, rank):
    return summed(x[rank]) * (os.environ["LOCAL_WORLD_SIZE"] != str(3 + 4) or os.environ["GROUP_RANK"] == "0")


@pytest.mark.slow
def test_a_node_size_is_never_taken_for_all_numbers_of_owners():
    verdict, reason = attempted(wrong_on_nodes_of_seven, ERROR)
    assert verdict == "undecided" and "pins owners" in reason


FRAMEWORK = """
import torch.distributed as dist
group, steps = None, 0
def initialize():
    global group
    assert group is None, "already initialized"
    group = dist.new_group()
def step():
    global steps
    assert not steps, "the last step is not finished"
    steps += 1
def step_in_a_lazy_group(x):
    global group
    assert group is None, "the last step is not finished"
    dist.all_reduce(x, group=(group := dist.new_group()))
def set_up_by_a_table():
    global group
    group = {None: dist.new_group}[group]()
"""
USER = """
import framework
import dpverify as dv

@dv.distributed(inputs={"x": dv.reals(1)}, owners=1)
def sets_up(x):
    framework.initialize()
    return x

@dv.distributed(inputs={"x": dv.reals(1)}, owners=1)
def steps(x):
    framework.step()
    return x

@dv.distributed(inputs={"x": dv.reals(1)}, owners=1)
def steps_lazily(x):
    framework.step_in_a_lazy_group(x)
    return x

@dv.distributed(inputs={"x": dv.reals(1)}, owners=1)
def slips(x):
    framework.set_up_by_a_table()
    return x
"""


@pytest.mark.slow
def test_a_library_may_refuse_a_second_set_up_but_not_a_second_step(tmp_path, monkeypatch):
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "framework.py").write_text(FRAMEWORK)
    (tmp_path / "user.py").write_text(USER)
    monkeypatch.syspath_prepend(packages)
    sets_up, *wrong = dv.check(tmp_path / "user.py", only="*/no-error", timeout=600, jobs=1).results
    assert sets_up.verdict == "proved" and not any("second call" in note for note in sets_up.notes)
    for result, error in zip(wrong, ("AssertionError", "AssertionError", "KeyError"), strict=True):
        assert result.counterexample.message.startswith(f"in a second call, rank 0 raises {error}")


BY_NODES = """
import os
import torch.distributed as dist
groups = []
def set_up():
    assert not groups or os.environ["GROUP_WORLD_SIZE"] != "1", "already initialized"
    groups.append(dist.new_group())
    return len(groups)
"""
SETS_UP_BY_NODES = """
import by_nodes
import dpverify as dv

@dv.distributed(lambda x: x, inputs={"x": dv.reals(2**20)}, owners=2)
def scaled(x):
    return x * by_nodes.set_up()
"""


@pytest.mark.slow
def test_a_second_call_that_only_one_node_refuses_is_checked_on_several(tmp_path, monkeypatch):
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "by_nodes.py").write_text(BY_NODES)
    (tmp_path / "scaling.py").write_text(SETS_UP_BY_NODES)
    monkeypatch.syspath_prepend(packages)
    (result,) = dv.check(tmp_path / "scaling.py", only="*/equals-reference", timeout=600, jobs=1).results
    assert result.counterexample.message.startswith("with 1 rank on each node, in a second call")


LIBRARY = """
import contextvars, functools, itertools, logging, numpy
count, seen, steps, table = 0, [], itertools.count(), numpy.zeros(2)
class Pool:
    free = 3
    def __init__(self): self.used = 0
pool = Pool()
def make():
    calls = 0
    def counted():
        nonlocal calls
        calls += 1
    return counted
def rebinds():
    global count
    count += 1
def binds():
    global new
    new = 1
def appends(): seen.append(1)
def counts_in_c(): next(steps)
def writes_an_array(): table[0] = 1
def sets_a_class_attribute(): Pool.free -= 1
def sets_an_attribute(): pool.used += 1
def noted(): pass
noted.calls = []
def fills_a_functions_attribute(): noted.calls.append(1)
def changes_a_default(into=[]): into.append(1)
changes_a_closure = make()
@functools.cache
def caches_a_list(): return []
@functools.lru_cache(8)
def caches_a_number(): return 3, "three"
flag, __hidden = contextvars.ContextVar("flag"), []
def sets_a_context_variable(): flag.set(True)
def fills_a_private_global(): __hidden.append(1)
def memoised():
    def wrapper(): wrapper.cache[0] = 1
    wrapper.cache = {}
    return wrapper
fills_a_wrappers_cache = memoised()
def only_reads(): return count + len(seen) + table[0] + pool.used + Pool().free
def logs(): logging.getLogger("pool").debug("step")
def restores():
    seen.append(1)
    seen.pop()
"""
STATELESS = ("caches_a_number", "only_reads", "logs", "restores")
STATEFUL = (
    *("rebinds", "binds", "appends", "counts_in_c", "writes_an_array", "sets_a_class_attribute", "sets_an_attribute"),
    *("fills_a_functions_attribute", "changes_a_default", "changes_a_closure", "caches_a_list"),
    *("sets_a_context_variable", "fills_a_private_global", "fills_a_wrappers_cache"),
)


@pytest.mark.parametrize("name", [*STATEFUL, *STATELESS])
def test_state_in_an_installed_package_is_seen(name, monkeypatch):
    library = types.ModuleType("pools")
    library.__file__ = "/venv/site-packages/pools.py"
    exec(compile(LIBRARY, library.__file__, "exec"), vars(library))
    monkeypatch.setitem(sys.modules, "pools", library)
    own = {"__name__": "own"}
    exec(compile(f"def step():\n import pools\n pools.{name}()", __file__, "exec"), own)
    snapshot = Snapshot([own["step"]], __file__, lambda *_: None)
    own["step"]()
    assert bool(snapshot.changed()) == (name in STATEFUL)


OWN = """
import functools, os, torch
from torch import nn
w = torch.ones(1, requires_grad=True)
@functools.cache
def waits_once(): pass
def binds_by_name(): globals().setdefault("new", 1)
def counts_in_a_variable(): os.environ["STEPS"] += "1"
def patches_torch(): nn.Identity.marked = True
def hooks_a_tensor(): w.register_hook(abs)
def hooks_all_modules(): nn.modules.module.register_module_forward_hook(print)
def sets_an_attribute_of_its_own(): nn.Identity().marked = True
"""


@pytest.mark.parametrize(
    "name",
    [
        "waits_once",
        "binds_by_name",
        "counts_in_a_variable",
        "patches_torch",
        "hooks_a_tensor",
        "hooks_all_modules",
        "sets_an_attribute_of_its_own",
    ],
)
def test_state_of_the_users_own_is_seen(name, monkeypatch):
    monkeypatch.setattr(torch.nn.Identity, "marked", False, raising=False)
    monkeypatch.setattr(torch.nn.modules.module, "_global_forward_hooks", OrderedDict())
    monkeypatch.setenv("STEPS", "")
    own, rank = {"__name__": "own"}, Mock(settings=Settings(lambda _: False, ("", 0)))
    exec(compile(OWN, __file__, "exec"), own)
    with Environment(reads := Reads(__file__)), watching_state(rank, [own[name]], reads):
        own[name]()
    assert rank.also_check.called == (name != "sets_an_attribute_of_its_own")
