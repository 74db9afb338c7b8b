"""Z3, spoken to in SMT-LIB text.

A few functions of its C interface are all that this takes, so the library is loaded directly:
importing the `z3` package costs more than proving two routines.
"""

from __future__ import annotations

import ctypes
import os
import sys
from contextlib import closing
from functools import cache
from importlib.util import find_spec
from typing import Literal

from dpverify.base.errors import InputError


@cache
def _library() -> ctypes.CDLL:
    name = "libz3.dylib" if sys.platform == "darwin" else "libz3.so"
    spec = find_spec("z3")
    beside = [os.path.join(folder, "lib", name) for folder in (spec and spec.submodule_search_locations) or ()]
    for path in (*beside, os.path.join(sys.prefix, "lib", name), name):
        try:
            z3 = ctypes.CDLL(path)
        except OSError:
            continue
        z3.Z3_mk_config.restype = z3.Z3_mk_context.restype = ctypes.c_void_p
        z3.Z3_eval_smtlib2_string.restype = z3.Z3_get_full_version.restype = ctypes.c_char_p
        return z3
    raise InputError("Z3's library was not found; install it with: pip install z3-solver")


class Solver:
    """A solver's state. What it has solved before steers its search, even after a `pop`."""

    def __init__(self) -> None:
        z3 = _library()
        config = ctypes.c_void_p(z3.Z3_mk_config())
        self._handle = ctypes.c_void_p(z3.Z3_mk_context(config))
        z3.Z3_del_config(config)
        z3.Z3_set_error_handler(self._handle, None)  # errors then come back as text

    def run(self, script: str) -> str:
        """What Z3 prints for these commands. They add to the state that earlier calls left."""
        output: bytes = _library().Z3_eval_smtlib2_string(self._handle, script.encode())
        return output.decode()

    def check(self, script: str, budget: int) -> Literal["sat", "unsat", "unknown"]:
        """Adds the script's assertions, and decides them all within the budget."""
        # Z3 reports a bad command and carries on without it, so anything printed here must stop the check.
        if complaint := self.run(script):
            raise RuntimeError(f"Z3 refused a query: {complaint.strip()}")
        output = self.run(f"(set-option :rlimit {max(1, budget)})(check-sat)(set-option :rlimit 0)").strip()
        return "sat" if output == "sat" else "unsat" if output == "unsat" else "unknown"

    def close(self) -> None:
        _library().Z3_del_context(self._handle)


@cache
def shared() -> Solver:
    """For short linear queries, most of which cost less than a new context."""
    context = Solver()
    context.run("(set-logic QF_UFLIA)")
    return context


def run_afresh(script: str) -> str:
    with closing(Solver()) as context:
        return context.run(script)


def version() -> str:
    text: bytes = _library().Z3_get_full_version()
    return text.decode().removeprefix("Z3 ").split()[0]
