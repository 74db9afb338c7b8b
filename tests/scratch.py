"""A scratch repository for the tests of commands and settings."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

SHARDS = """\
import dpverify as dv


@dv.partition
def split(k, owners, rank):
    per = {per}
    return range(rank * per, min((rank + 1) * per, k))
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Project:
    """A scratch repository, which is the working directory. With the bug, k=1 and owners=2 lose a coordinate."""

    def __init__(self, root):
        self.root = root
        (root / ".git").mkdir()

    def write(self, name, text):
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")

    def shards(self, *, bug, name="shards.py"):
        self.write(name, SHARDS.format(per="k // owners" if bug else "(k + owners - 1) // owners"))

    def configure(self, *lines):
        self.write("pyproject.toml", "\n".join(["[tool.dpverify]", *lines, ""]))

    def run(self, *command, **environment):
        """A program, with this Python's scripts on the PATH."""
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(
            command, env={**os.environ, "PATH": path, **environment}, capture_output=True, text=True, timeout=120
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    def dpverify(self, *arguments, **environment):
        """The command, as a process of its own."""
        return self.run(sys.executable, "-m", "dpverify", *arguments, **environment)
