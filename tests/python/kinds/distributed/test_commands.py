"""Whole commands: modules that expect torchrun, each format's account of a hang, replay, and the torchrun script."""

import json
import re
import sys
from pathlib import Path

import pytest

from dpverify.cli import main

pytest.importorskip("torch.distributed")
pytestmark = pytest.mark.slow

HEAD = """\
import os, random, torch, torch.distributed as dist
import dpverify as dv

ROWS = {"x": dv.reals("owners", "k")}
def total(x): return x.sum(0)
"""
SIZES = ("--k", "2", "--owners", "2", "--jobs", "1")


def refuted(project, *targets):
    assert main(["check", *targets, *SIZES, "--report", "json=found.json"]) in (0, 1, 3)
    results = json.loads((project.root / "found.json").read_text())["results"]
    return {
        f"{each['subject']}/{each['property']}": each["counterexample"] for each in results if "counterexample" in each
    }


AT_IMPORT = {
    "with_a_default": "RANK = int(os.environ.get('RANK', 0))",
    "without_one": "RANK = int(os.environ['RANK'])",
    "from_the_group": "dist.init_process_group('gloo')\ntorch.cuda.set_device(RANK := dist.get_rank())",
    "from_a_group_started_once": "if not dist.is_initialized():\n    dist.init_process_group()\nRANK = dist.get_rank()",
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


@pytest.mark.lengthy
@pytest.mark.parametrize("name", AT_IMPORT)
def test_each_rank_imports_with_its_own_variables(project, name):
    project.write("settings/launch.py", "import os\nRANK = int(os.getenv('RANK', '0'))")
    project.write("job.py", HEAD + AT_IMPORT[name] + USES_RANK)
    assert list(refuted(project, "job.py")) == ["wrong/equals-reference"]


ASKS = "RANK = dist.get_rank() if dist.is_initialized() else 0\n"
TRIES = "SIZE = os.environ['WORLD_SIZE']\ntry:\n    RANK = dist.get_rank()\nexcept ValueError:\n    RANK = 0\n"


@pytest.mark.parametrize("top", [ASKS, TRIES], ids=["asks", "tries"])
def test_the_group_may_not_be_up_at_import(project, capsys, top):
    project.write("job.py", HEAD + top + USES_RANK)
    assert main(["check", "job.py::right", *SIZES]) == 3
    assert "before the import or after it" in capsys.readouterr().out


@pytest.mark.lengthy
def test_there_is_no_world_group_at_import(project):
    top = "SIZE = int(os.getenv('WORLD_SIZE', 1))\nRANK = (dist.group.WORLD.rank() if dist.group.WORLD else 0) % SIZE"
    project.write("job.py", HEAD + top + USES_RANK)
    assert list(refuted(project, "job.py")) == ["right/equals-reference"]


def test_a_rank_that_is_read_before_the_module_starts_the_group_is_refuted(project):
    project.write("job.py", HEAD + ASKS + "dist.init_process_group()" + USES_RANK)
    assert list(refuted(project, "job.py")) == ["right/equals-reference"]


LOADED_LATE = {
    "imported": ("", "import names; order = names.order()", 3, "names.py is loaded during the call"),
    "run_by_path": ("import runpy", "order = runpy.run_path('names.py')['order']()", 3, "names.py is loaded"),
    "evaluated": ("", "order = eval('list({str(), chr(97)})')", 3, "eval or exec"),
    "imported_at_the_top_too": ("import names", "import names; order = names.order()", 3, "order of a set"),
    "harmless_and_at_the_top_too": ("import names", "import names; order = sorted(names.NAMES)", 0, "Proved"),
}


@pytest.mark.parametrize("name", LOADED_LATE)
def test_code_that_is_loaded_during_the_call_is_not_trusted(project, capsys, name):
    top, line, status, says = LOADED_LATE[name]
    project.write("names.py", "NAMES = ('q', 'k')\ndef order(): return list(set(NAMES))")
    project.write("job.py", f"{HEAD}{top}\n@dv.distributed()\ndef f():\n    {line}\n    return len(order[0]) * 0")
    assert main(["check", "job.py", *SIZES]) == status
    assert says in capsys.readouterr().out


@pytest.mark.parametrize(
    ("seed", "expected"), [("", ["f/equals-reference"]), ("torch.manual_seed(1); random.seed(2)", [])]
)
def test_ranks_draw_alike_at_import_only_after_a_seed(project, seed, expected):
    body = "W = torch.rand(2)\n@dv.distributed()\ndef f(): return W + torch.rand(2) + random.random()\n"
    project.write("job.py", f"{HEAD}{seed}\n{body}")
    assert list(refuted(project, "job.py")) == expected


@pytest.mark.parametrize("made", ["torch.Tensor(2)", "torch.empty(2)", "unwritten().tolist()"])
def test_memory_that_a_module_leaves_unwritten_holds_anything(project, made):
    body = f"def unwritten():\n    return torch.Tensor(2)\nW = {made}\n"
    declared = "@dv.distributed(lambda: [0, 0])\ndef f(): return [W[0] * 0, W[1] * 0]"
    project.write("job.py", HEAD + body + declared)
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


@pytest.fixture
def in_process(capsys):
    """Runs the command line here, where torch is already imported, and gives its exit code and its output."""
    return lambda *arguments: (main(arguments), capsys.readouterr().out)


def test_every_format_shows_a_hang_and_replay_runs_it_again(project, in_process):
    project.write("job.py", HEAD + FAULTS)
    reports = [f"--report={name}=report.{name}" for name in FORMATS]
    assert in_process("check", "job.py::hangs", *SIZES, *reports)[0] == 1
    shown = {name: (project.root / f"report.{name}").read_text("utf-8") for name in FORMATS}
    for name, text in shown.items():
        assert "broadcast of 2 float32 from rank 0" in text, name
        assert name == "sarif" or ("job.py:11" in text and "job.py:12" in text), name  # an alert has one place
    assert any(line.count("!") == 2 and "all_reduce" in line for line in shown["text"].splitlines())
    assert in_process("replay", "report.json")[0] == 1
    project.write("job.py", HEAD + FAULTS.replace("if rank:", "if False:"))
    assert in_process("replay", "report.json")[0] == 0


FORMATS = ("text", "json", "html", "markdown", "junit", "sarif", "github")
# Runs the script on forked ranks, which import torch once between them and meet through a file.
FORKED = """
import functools, os, runpy, sys, torch, torch.distributed as dist
for script in sys.argv[1:]:
    for rank in range(2):
        if not os.fork():
            os.dup2(os.open(f"{script}.{rank}", os.O_WRONLY | os.O_CREAT), 2)
            os.environ["RANK"] = str(rank)
            init = functools.partial(dist.init_process_group, init_method=f"file://{os.getcwd()}/{script}.store")
            dist.init_process_group = functools.partial(init, rank=rank, world_size=2)
            try:
                runpy.run_path(script)
            except BaseException:
                sys.excepthook(*sys.exc_info())
                os._exit(1)
            os._exit(0)
    print(any([os.wait()[1], os.wait()[1]]))
"""


@pytest.mark.lengthy
def test_the_script_shows_the_fault_on_gloo_and_passes_once_it_is_mended(project):
    project.write("job.py", HEAD + FAULTS)
    scripts = {name.partition("/")[0]: example["call"] for name, example in refuted(project, "job.py").items()}
    assert ["poisoned" in text for text in scripts.values()] == [False, True, True, True]
    for name, text in scripts.items():
        assert str(project.root) not in text
        project.write(f"{name}.py", text)
    loopback = {"GLOO_SOCKET_IFNAME": "lo"}
    project.run(sys.executable, "-c", FORKED, "hangs.py", "reads_early.py", "writes_early.py", **loopback)
    assert "mismatch between collectives" in (project.root / "hangs.py.0").read_text()
    assert "AssertionError: tensor([nan, nan])" in (project.root / "reads_early.py.0").read_text()
    assert "a buffer in flight was written" in (project.root / "writes_early.py.0").read_text()
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2")
    done = project.run(sys.executable, *torchrun, "unwritten.py", **loopback)
    assert done.status and "AssertionError: tensor([nan, nan])" in done.err
    project.write("job.py", HEAD + FAULTS.replace("torch.empty", "torch.zeros"))
    assert project.run(sys.executable, "-c", FORKED, "unwritten.py", **loopback).out == "False\n"


@pytest.mark.lengthy
def test_the_tutorial_shows_what_is_printed(project, in_process):
    page = (Path(__file__).parents[4] / "docs" / "distributed.md").read_text("utf-8")
    steps = re.findall(r"```python\n(# gradients.*?)```.*?```console\n\$ dpverify (.*?)\n(.*?)```", page, re.DOTALL)
    assert len(steps) == 2
    for code, arguments, shown in steps:
        project.write("gradients.py", code)
        status, out = in_process(*arguments.split(), "--jobs", "1")
        assert status == 1 and re.fullmatch(".*".join(map(re.escape, shown.split("...\n"))), out, re.DOTALL), out
    project.write("gradients.py", code.replace("    if tokens > 0:\n    ", ""))
    assert in_process("check", "gradients.py", "--jobs", "1")[0] == 0


def test_the_pytest_plugin_makes_a_test_of_each_property(project):
    project.write("job.py", HEAD + "RANK = int(os.environ['RANK'])" + USES_RANK)
    project.configure('targets = ["job.py"]', 'k = "2"', 'owners = "2"')
    done = project.run(sys.executable, "-m", "pytest", "--dpverify", "-q", "-p", "no:cacheprovider")
    assert "1 failed, 7 passed" in done.out and "torchrun --standalone" in done.out, done.out + done.err


def test_the_action_annotates_a_fault_in_code_with_collectives(project):
    yaml = pytest.importorskip("yaml")
    step = yaml.safe_load((Path(__file__).parents[4] / "action.yml").read_text())["runs"]["steps"][-1]
    project.write("job.py", HEAD + "RANK = int(os.environ['RANK'])" + USES_RANK)
    runner = {"RUNNER_TEMP": str(project.root), "GITHUB_OUTPUT": "outputs", "GITHUB_STEP_SUMMARY": "summary.md"}
    done = project.run("bash", "-ec", step["run"], **runner, INPUT_TARGETS="job.py", INPUT_K="2", INPUT_OWNERS="2")
    assert done.status == 1 and done.out.startswith("::error file=job.py,line="), done.out + done.err
    assert "torchrun --standalone" in (project.root / "summary.md").read_text()
