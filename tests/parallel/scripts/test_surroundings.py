"""A script changes nothing of the user's and reaches no server, and a wrong command gets one message."""

import json
import os
import socket

import pytest

from dpverify.base.errors import InputError
from dpverify.cli import main
from dpverify.parallel.scripts import command
from dpverify.parallel.scripts.inside.overlay import Overlay
from dpverify.project import config
from tests.parallel.scripts.training import check, failures, run, write

slow, lengthy = pytest.mark.slow, pytest.mark.lengthy


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@slow
def test_what_a_script_changes_is_seen_by_its_ranks_alone(tmp_path):
    (tmp_path / "runs" / "old").mkdir(parents=True)
    for name in ("runs/old/last.pt", "runs/notes.txt", "model.pt", "log.txt"):
        (tmp_path / name).write_text("kept")
    ready = """
        if rank == 0:
            os.rename("runs/old", "runs/older")
            assert sorted(os.listdir("runs")) == ["notes.txt", "older"] and open("runs/older/last.pt").read() == "kept"
            shutil.rmtree(os.path.join(os.path.dirname(__file__), "runs"))
            os.makedirs("runs/new")
            torch.save(model.state_dict(), "model.pt")
            with open("log.txt", "a") as log:
                log.write(" and more")
        dist.barrier()
        assert sorted(os.listdir("runs")) == ["new"] and open("log.txt").read() == "kept and more"
        model.load_state_dict(torch.load("model.pt"))
    """
    write(tmp_path, ready=ready)
    before = contents(tmp_path)
    assert not failures(run(tmp_path))
    assert contents(tmp_path) == before


@slow
@lengthy
@pytest.mark.parametrize(
    "line",
    [
        "os.system('rm kept.txt')",
        "import subprocess; subprocess.run(['rm', 'kept.txt'])",
        "import io; io.FileIO('kept.txt', 'w')",
        "import sqlite3; sqlite3.connect('new.db')",
    ],
)
def test_no_way_round_the_scratch_folder_is_taken(tmp_path, line):
    (tmp_path / "kept.txt").write_text("kept")
    write(tmp_path, ready=line)
    before = contents(tmp_path)
    assert run(tmp_path)["no-error"].verdict == "undecided"
    assert contents(tmp_path) == before


@slow
@lengthy
def test_libraries_find_the_scratch_folder_a_file_system(tmp_path):
    for name in ("kept.txt", "other.txt", "data.bin"):
        (tmp_path / name).write_text("kept")
    ready = """
        import contextlib, glob, pathlib, tempfile, numpy as np
        if rank == 0:
            here = os.getcwd()
            os.makedirs("a/b")
            np.save("a/b/x.npy", np.arange(3))
            shutil.copy2("a/b/x.npy", "a/y.npy")
            shutil.move(shutil.copytree("a", "c"), "d")
            assert sorted(glob.glob("d/**/*.npy", recursive=True)) == ["d/b/x.npy", "d/y.npy"]
            assert np.load(*sorted(pathlib.Path("d/b").rglob("*.npy")), mmap_mode="r")[2] == 2
            for failing in (lambda: os.rename("absent", "kept.txt"), lambda: os.mkdir("kept.txt")):
                with contextlib.suppress(OSError):
                    failing()
            assert open("kept.txt").read() == "kept"
            with open("data.bin") as data:
                os.fchmod(data.fileno(), 0o600)
            np.memmap("data.bin", np.uint8)[0] = 1
            with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as new:
                os.replace(new.name, "other.txt")
            json.dump({"closed": "by nobody"}, open("a/settings.json", "w"))
            assert json.load(open("a/settings.json"))
            os.chdir("a")
            assert os.getcwd() == here + "/a" and os.path.exists("../train.py")
    """
    write(tmp_path, ready=ready)
    before, mode = contents(tmp_path), (tmp_path / "data.bin").stat().st_mode
    assert not failures(run(tmp_path))
    assert contents(tmp_path) == before and (tmp_path / "data.bin").stat().st_mode == mode


def test_a_link_in_the_scratch_folder_leads_to_a_copy(tmp_path):
    (kept := tmp_path / "kept.txt").write_text("kept")
    (tmp_path / "latest").symlink_to(kept)
    overlay = Overlay(str(tmp_path / "scratch"))
    overlay.rename(str(tmp_path / "latest"), str(tmp_path / "previous"))
    with open(overlay.writable(overlay.resolved(str(tmp_path / "previous"))), "a") as stream:
        stream.write(" and more")
    assert kept.read_text() == "kept"
    with open(overlay.located(str(kept))) as stream:
        assert stream.read() == "kept and more"


@slow
@lengthy
def test_text_that_is_evaluated_is_watched(tmp_path):
    parts = {"setup": "exec(open('settings.py').read())", "optimizer": "torch.optim.SGD(model.parameters(), rate)"}
    (tmp_path / "settings.py").write_text("rate = eval('2 * 0.05')")
    assert not failures(check(tmp_path, **parts))
    (tmp_path / "settings.py").write_text("rate = 0.1 + (hash('a') % 1000 == 0)")
    assert "hash" in failures(check(tmp_path, **parts))["replicas-agree"]


@slow
@lengthy
def test_a_variable_is_read_before_the_script_sets_it(tmp_path):
    assert not failures(check(tmp_path, setup="assert 'STARTED' not in os.environ\nos.environ['STARTED'] = '1'"))


@slow
@lengthy
def test_a_tracker_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        ready = f"import socket\nsocket.create_connection({server.getsockname()})"
        assert "WANDB_MODE=disabled" in failures(check(tmp_path, ready=ready))["no-error"]
        with pytest.raises(BlockingIOError):
            server.accept()


@slow
@lengthy
@pytest.mark.parametrize(
    ("flags", "ready", "said"),
    [
        ("", "argparse.ArgumentParser().parse_args(['--lr'])", "the script refuses its arguments: .*--lr"),
        ("", "sys.exit(print('No data.'))", "ends before any step .* 'No data.'"),
        ("", "import absent", "not installed here .*absent"),
        ("", "def", "SyntaxError"),
        ("--against ''", "assert world == 2", "the reference, .* raises AssertionError"),
    ],
)
def test_a_script_that_cannot_be_checked_is_bad_input(tmp_path, flags, ready, said):
    with pytest.raises(InputError, match=said):
        check(tmp_path, flags, ready=ready)


@slow
@lengthy
def test_a_script_that_reaches_no_step_is_located(tmp_path):
    write(tmp_path, ready="while rank == 1:\n    pass")
    reason = run(tmp_path, timeout=3)["no-error"].reason
    assert "train.py:1" in reason and "on rank 1, before its first step, it was still running" in reason


@slow
@lengthy
def test_a_module_and_its_late_imports_are_watched(tmp_path):
    (package := tmp_path / "job").mkdir()
    (package / "__init__.py").write_text("")
    (package / "late.py").write_text("SCALE = 2")
    write(package, after="from .late import SCALE\nmodel[0].bias.data *= SCALE")
    assert not failures(run(tmp_path, "-m job.train"))
    (package / "late.py").write_text("SCALE = 2 + (hash('a') % 1000 == 0)")
    assert "late.py:1" in failures(run(tmp_path, "-m job.train"))["replicas-agree"]


@slow
@lengthy
def test_a_report_is_replayed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, reduce="")
    assert (
        main(["torchrun", "--nproc_per_node=2", "--report", "json=a.json", "--report", "html=a.html", "train.py"]) == 1
    )
    assert json.loads((tmp_path / "a.json").read_text())["targets"] == ["torchrun --nproc-per-node 2 train.py"]
    assert main(["replay", "a.json"]) == 1
    write(tmp_path)
    assert main(["replay", "a.json"]) == 0 and "mended" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "name a script"),
        ("trian.py", "trian.py: no such script; did you mean train.py?"),
        ("--nproc-per-nod 2 train.py", "did you mean --nproc-per-node?"),
        ("--nproc-per-node gpu train.py", "--nproc-per-node must be one whole number"),
        ("--nnodes 1000 --nproc-per-node 8 train.py", "at most 1,024 ranks"),
        ("--against", "--against needs a value"),
        ("-m no.such", "no module named 'no.such'"),
    ],
)
def test_a_wrong_command_gets_one_message(tmp_path, monkeypatch, capsys, words, said):
    monkeypatch.chdir(tmp_path)
    write(tmp_path)
    assert main(["torchrun", *words.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line


def test_the_script_keeps_its_own_flags():
    words = "--standalone --rdzv_id=1 --nproc_per_node 4 --against --fast train.py --steps 9 -m -- 'a b'"
    parsed = command.parse(f"torchrun {words}")
    assert (parsed.owners, parsed.against, parsed.steps) == (4, ("--fast",), 2)
    assert parsed.arguments == ("--steps", "9", "-m", "--", "a b") and command.parse(str(parsed)) == parsed


def test_a_script_of_a_project_runs_in_its_folder(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[tool.dpverify]\ntargets = ["torchrun --nproc-per-node 2 train.py"]')
    (tmp_path / "docs").mkdir()
    monkeypatch.chdir(tmp_path / "docs")
    (target,) = config.load().targets
    assert command.parse(target).directory == os.pardir
