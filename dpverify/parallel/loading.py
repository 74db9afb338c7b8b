"""What must happen before torch is known to be there: finding it, and importing modules that expect torchrun."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import re
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from dpverify.base.errors import InputError
from dpverify.base.versions import torch_problem
from dpverify.loading.core.discover import is_library, locate, source_of
from dpverify.loading.watch.imports import ImportWatch
from dpverify.loading.watch.redirecting import once_torch_is_loaded
from dpverify.parallel.declaration import Distributed

T = TypeVar("T")


def checker(declaration: Distributed, *args: Any) -> Any:
    if problem := torch_problem_here():
        raise InputError(f"@dv.distributed needs {problem}", declaration.file, declaration.line)
    from dpverify.parallel.checker import DistributedChecker

    return DistributedChecker(declaration, *args)


def torch_problem_here() -> str | None:
    """What is needed, and how to get it."""
    if not importlib.util.find_spec("torch"):
        return "PyTorch, which is not installed; install the `torch` extra: pip install 'dpverify[torch]'"
    import torch

    if problem := torch_problem(torch.__version__):
        return problem
    return None if torch.distributed.is_available() else "a build of PyTorch that has torch.distributed"


def import_for_ranks(load: Callable[[], list[T]], file: str | None, imports: ImportWatch) -> list[T]:
    """The declarations that `load` imports, as a job with GPUs would. `file` is the target's, unless that is a name.

    If that fails for want of a launcher or a GPU, it is tried as a rank. If a library cannot be imported beside a GPU
    on this machine, it is told that there is none.
    """
    try:
        with once_torch_is_loaded(_answering) if file and _declares_gpus(file) else contextlib.nullcontext():
            return load()
    except InputError as error:
        declares = re.search(rb"\bdistributed\s*\(", source_of(file)) if file else "torch" in sys.modules
        if declares and (problem := torch_problem_here()) and "torch" in error.cause:
            raise InputError(f"@dv.distributed needs {problem}", error.file, error.line) from None
        if not declares or problem:
            raise
        from dpverify.parallel.capture.ranks.cuda.at_import import ANSWERED
        from dpverify.parallel.capture.ranks.cuda.model import needs_cuda

        told = [each for each in ANSWERED if is_library(each)]
        if imports.launcher_reads or needs_cuda(error.cause):
            with contextlib.suppress(InputError) if told else contextlib.nullcontext():
                return _as_a_rank(load, imports)
        if not told:
            raise
    packages = {locate(each)[1][0] for each in told}
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]
    ANSWERED.clear()
    return load()


def _declares_gpus(file: str) -> bool:
    """Whether it calls `distributed` other than with device="cpu"."""
    try:
        tree = ast.parse(source_of(file))
    except (SyntaxError, ValueError):
        return False
    return any(
        isinstance(node, ast.Call)
        and getattr(node.func, "attr", getattr(node.func, "id", None)) == "distributed"
        and "device='cpu'" not in map(ast.unparse, node.keywords)
        for node in ast.walk(tree)
    )


def _answering() -> contextlib.AbstractContextManager[None]:
    if torch_problem_here():
        return contextlib.nullcontext()
    from dpverify.parallel.capture.ranks.cuda.at_import import answering

    return answering()


def _as_a_rank(load: Callable[[], list[T]], imports: ImportWatch) -> list[T]:
    from dpverify.parallel.capture.ranks.importing import as_only_rank

    with as_only_rank():
        found = load()
    imports.needs_launcher = True
    return found
