"""Whole commands: modules that expect torchrun, each format's account of a hang, replay, and the torchrun script."""

import json
import sys

import pytest

pytest.importorskip("torch")
pytestmark = pytest.mark.slow

HEAD = """\
import os, random, torch, torch.distributed as dist
import dpverify as dv

ROWS = {"x": dv.reals("owners", "k")}
def total(x): return x.sum(0)
"""
SIZES = ("--k", "2", "--owners", "2", "--jobs", "1")


def refuted(project, *targets):
    done = project.dpverify("check", *targets, *SIZES, "--format", "json")
    assert done.status != 2, done.err
    results = json.loads(done.out)["results"]
    return {
        f"{each['subject']}/{each['property']}": each["counterexample"] for each in results if "counterexample" in each
    }


AT_IMPORT = {
    "with_a_default": "RANK = int(os.environ.get('RANK', 0))",
    "without_one": "RANK = int(os.environ['RANK'])",
    "from_the_group": "dist.init_process_group('nccl')\ntorch.cuda.set_device(RANK := dist.get_rank())",
    "in_a_sibling": "from settings.launch import RANK",
}
USES_RANK = """
@dv.distributed(total, inputs=ROWS)
def right(x):
    dist.all_reduce(x[RANK])
    return x[RANK]

@dv.distributed(lambda x: x[0], inputs=ROWS)
def wrong(x):
    return x[RANK]
"""


@pytest.mark.parametrize("name", AT_IMPORT)
def test_each_rank_imports_with_its_own_variables(project, name):
    project.write("settings/launch.py", "import os\nRANK = int(os.getenv('RANK', '0'))")
    project.write("job.py", HEAD + AT_IMPORT[name] + USES_RANK)
    assert list(refuted(project, "job.py")) == ["wrong/equals-reference"]


@pytest.mark.parametrize(
    ("seed", "expected"), [("", ["f/equals-reference"]), ("torch.manual_seed(1); random.seed(2)", [])]
)
def test_ranks_draw_alike_at_import_only_after_a_seed(project, seed, expected):
    body = "W = torch.rand(2)\n@dv.distributed()\ndef f(): return W + torch.rand(2) + random.random()\n"
    project.write("job.py", f"{HEAD}{seed}\n{body}")
    assert list(refuted(project, "job.py")) == expected


def test_each_rank_makes_the_tensors_of_its_modules_itself(project):
    project.write(
        "job.py", HEAD + "W = torch.Tensor(2)\n@dv.distributed(lambda: torch.zeros(2))\ndef f(): return W * 0"
    )
    assert refuted(project, "job.py")["f/equals-reference"]["found"] == "nan"


FAULTS = """
@dv.distributed(total, inputs=ROWS)
def hangs(x, rank):
    dist.barrier()
    if rank:
        dist.broadcast(x[rank], 0)
    dist.all_reduce(x[rank])
    return x[rank]

@dv.distributed(total, inputs=ROWS)
def unwritten(x, rank):
    dist.all_reduce(x[rank])
    return x[rank] + 0 * torch.empty(())

@dv.distributed(total, inputs=ROWS)
def reads_early(x, rank):
    work = dist.all_reduce(x[rank], async_op=True)
    result = x[rank].clone()
    work.wait()
    return result

@dv.distributed(total, inputs=ROWS)
def writes_early(x, rank):
    dist.init_process_group("gloo")
    work = dist.all_reduce(row := x[rank], async_op=True)
    row.mul_(1)
    work.wait()
    return row
"""


def test_every_format_shows_a_hang_and_replay_runs_it_again(project, command):
    project.write("job.py", HEAD + FAULTS)
    shown = {name: command("check", "job.py::hangs", *SIZES, "--format", name)[1] for name in FORMATS}
    for name, text in shown.items():
        assert "broadcast of 2 float32 from rank 0" in text and "job.py:11" in text and "job.py:12" in text, name
    assert any(line.count("!") == 2 and "all_reduce" in line for line in shown["text"].splitlines())
    project.write("report.json", shown["json"])
    assert command("replay", "report.json")[0] == 1
    project.write("job.py", HEAD + FAULTS.replace("if rank:", "if False:"))
    assert command("replay", "report.json")[0] == 0


FORMATS = ("text", "json", "html", "markdown", "junit", "sarif", "github")
# Runs the script on forked ranks, which import torch once between them and meet through a file.
FORKED = """
import functools, os, runpy, sys, torch, torch.distributed as dist
for script in sys.argv[1:]:
    for rank in range(2):
        if not os.fork():
            os.dup2(os.open(f"{script}.{rank}", os.O_WRONLY | os.O_CREAT), 2)
            init = functools.partial(dist.init_process_group, init_method=f"file://{os.getcwd()}/{script}.store")
            dist.init_process_group = functools.partial(init, rank=rank, world_size=2)
            runpy.run_path(script)
            sys.exit()
    print(any([os.wait()[1], os.wait()[1]]))
"""


def test_the_script_shows_the_fault_on_gloo_and_passes_once_it_is_mended(project):
    project.write("job.py", HEAD + FAULTS)
    scripts = {name.partition("/")[0]: example["call"] for name, example in refuted(project, "job.py").items()}
    assert ["poisoned" in text for text in scripts.values()] == [False, True, True, True]
    for name, text in scripts.items():
        project.write(f"{name}.py", text)
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    project.run(sys.executable, "-c", FORKED, "hangs.py", "reads_early.py", "writes_early.py", **loopback)
    assert "mismatch between collectives" in (project.root / "hangs.py.0").read_text()
    assert "AssertionError: tensor([nan, nan])" in (project.root / "reads_early.py.0").read_text()
    assert "a buffer in flight was written" in (project.root / "writes_early.py.0").read_text()
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2")
    done = project.run(sys.executable, *torchrun, "unwritten.py", **loopback)
    assert done.status and "AssertionError: tensor([nan, nan])" in done.err
    project.write("job.py", HEAD + FAULTS.replace("torch.empty", "torch.zeros"))
    assert project.run(sys.executable, "-c", FORKED, "unwritten.py", **loopback).out == "False\n"
