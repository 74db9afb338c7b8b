"""Z3, spoken to in SMT-LIB text.

Six functions of its C interface are all that this takes, so the library is loaded directly:
importing the `z3` package costs more than proving two routines.
"""

from __future__ import annotations

import ctypes
import os
import sys
from functools import cache
from importlib.util import find_spec

from dpverify.errors import InputError


def _library() -> ctypes.CDLL:
    name = "libz3.dylib" if sys.platform == "darwin" else "libz3.so"
    spec = find_spec("z3")
    beside = [os.path.join(folder, "lib", name) for folder in (spec and spec.submodule_search_locations) or ()]
    for path in (*beside, os.path.join(sys.prefix, "lib", name), name):
        try:
            return ctypes.CDLL(path)
        except OSError:
            continue
    raise InputError("Z3's library was not found; install it with: pip install z3-solver")


class _Session:
    def __init__(self) -> None:
        self.z3 = z3 = _library()
        z3.Z3_mk_config.restype = z3.Z3_mk_context.restype = ctypes.c_void_p
        z3.Z3_eval_smtlib2_string.restype = z3.Z3_get_full_version.restype = ctypes.c_char_p
        self.context = ctypes.c_void_p(z3.Z3_mk_context(ctypes.c_void_p(z3.Z3_mk_config())))
        z3.Z3_set_error_handler(self.context, None)  # errors then come back as text


_session = cache(_Session)


def run(script: str) -> str:
    """What Z3 prints for these commands. They add to the state that earlier calls left."""
    session = _session()
    output: bytes = session.z3.Z3_eval_smtlib2_string(session.context, script.encode())
    return output.decode()


def version() -> str:
    text: bytes = _session().z3.Z3_get_full_version()
    return text.decode().removeprefix("Z3 ").split()[0]
