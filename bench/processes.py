"""Times whole processes, and measures their memory, in a scratch copy of the code."""

import compileall
import contextlib
import os
import resource
import shutil
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).resolve().parents[1]
PASSED, FOUND, UNDECIDED = 0, 1, 3


class Skipped(Exception):
    """A part that cannot be run here."""


class Run(NamedTuple):
    status: int | None  # None if it was stopped at the cap
    seconds: float
    cpu: float
    output: str

    def expect(self, status):
        if self.status != status:
            raise RuntimeError(f"exit status {self.status} where {status} was expected:\n{self.output}")
        return self


class Stage:
    """A folder that holds a copy of the code with its bytecode, and no configuration."""

    def __init__(self, folder, verbose=False):
        self.folder, self.verbose = Path(folder), verbose
        for package in ("dpverify", "bench"):
            shutil.copytree(ROOT / package, self.folder / package, ignore=shutil.ignore_patterns("__pycache__"))
        path = filter(None, (str(self.folder), os.environ.get("PYTHONPATH")))
        self.environment = {**os.environ, "PYTHONPATH": os.pathsep.join(path)}
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self.compile()

    def compile(self):
        compileall.compile_dir(self.folder, quiet=1)

    def start(self, command, output):
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=output, stderr=output, text=True)

    def run(self, command, cap=300):
        before, started = _cpu_of_children(), time.perf_counter()
        with self.start(command, subprocess.PIPE) as process:
            timer = threading.Timer(cap, _kill, [process.pid])  # a wait with a timeout polls, and would blur the time
            timer.start()
            try:
                output, errors = process.communicate()
            finally:
                timer.cancel()
        seconds, cpu = time.perf_counter() - started, _cpu_of_children() - before
        if self.verbose:
            print(f"{seconds:7.2f} s, CPU {cpu:6.2f} s, exit {process.returncode}:", *command[1:], file=sys.stderr)
        if process.returncode < 0 and seconds >= cap:
            return Run(None, cap, cpu, output)
        if process.returncode not in (PASSED, FOUND, UNDECIDED) or "Traceback" in errors:
            raise RuntimeError(f"{' '.join(command)} failed with exit status {process.returncode}:\n{errors}")
        return Run(process.returncode, seconds, cpu, output)

    def race(self, commands, repeats, cap=300, once_over=300):
        """Each command's median run. They take turns, so that a busy spell falls on all.

        One that is capped, or takes more than `once_over` seconds, is not run again.
        """
        runs = {name: [] for name in commands}
        for _ in range(repeats):
            for name, command in commands.items():
                if all(run.status is not None and run.seconds <= once_over for run in runs[name]):
                    runs[name].append(self.run(command, cap))
        return {name: median(some) for name, some in runs.items()}

    def peak_memory(self, command, proportional=False):
        """The exit status, and the most resident bytes that a process and its descendants held at once.

        A shared page counts in each of them, or once in all if `proportional` (PSS), which is slower to read.
        """
        size, pause = (_pss, 0.05) if proportional else (_rss, 0.002)
        peak, started = 0, time.perf_counter()
        with self.start(command, subprocess.DEVNULL) as process:
            while process.poll() is None:
                with contextlib.suppress(psutil.NoSuchProcess):
                    peak = max(peak, sum(map(size, _tree(process.pid))))
                time.sleep(pause)
        if self.verbose:
            seconds = time.perf_counter() - started
            print(f"{seconds:7.2f} s, {peak / 1e9:.2f} GB, exit {process.returncode}:", *command[1:], file=sys.stderr)
        return process.returncode, peak


def median(runs):
    """One run with the median times of all, or the last if it was capped."""
    if runs[-1].status is None:
        return runs[-1]
    seconds, cpu = statistics.median(run.seconds for run in runs), statistics.median(run.cpu for run in runs)
    return runs[0].expect(runs[-1].status)._replace(seconds=seconds, cpu=cpu)


@contextlib.contextmanager
def every_core_busy():
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(10**6))"
    spinners = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(os.cpu_count())]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _rss(process):
    return process.memory_info().rss


def _pss(process):
    try:
        return process.memory_full_info().pss
    except (psutil.NoSuchProcess, psutil.AccessDenied):  # it has just ended, and the others still count
        return 0


def _tree(pid):
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def _kill(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in _tree(pid):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
