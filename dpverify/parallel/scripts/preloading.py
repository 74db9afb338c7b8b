"""Imports, once for all ranks, the large libraries that a script names. None of the user's own code runs here."""

from __future__ import annotations

import ast
import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import PathFinder
from itertools import islice, takewhile
from typing import Any

from dpverify.base.errors import InputError
from dpverify.loading.core.discover import is_library, is_own, python_files, source_of
from dpverify.loading.watch.imports import ImportWatch
from dpverify.parallel.loading import torch_problem_here
from dpverify.parallel.scripts.declaration import Script
from dpverify.parallel.scripts.sharing import Sharing

_MOST_FILES = 40  # of a library that each rank imports for itself
# What a library sees at its import may depend on a statement like this, so nothing after one is imported here.
_PREPARES = re.compile(r"sys\.(path|modules)\b|putenv|load_dotenv|environ(\[[^]]*\] =|\.(setdefault|update|pop))")


def checker(script: Script, name: str, shown: Callable[[str], str], imports: ImportWatch) -> Any:
    if problem := torch_problem_here():
        raise InputError(f"checking a script needs {problem}")
    from dpverify.parallel.capture.ranks.cuda.at_import import answering
    from dpverify.parallel.scripts.checker import ScriptChecker

    try:
        statements = list(_statements(script, script.file, set()))
    except SyntaxError as error:
        raise InputError(f"cannot run it: SyntaxError: {error.msg}", error.filename, error.lineno) from None
    assigned = (each.targets[0] for each in statements if isinstance(each, ast.Assign))
    variables = [str(ast.literal_eval(vars(each)["slice"])) for each in assigned]
    before = {variable: os.environ.get(variable) for variable in variables}
    with imports.watching(), answering():
        _run(statements, script)
    for variable, value in before.items():  # the script may read one before it sets it
        os.environ.pop(variable, None)
        if value is not None:
            os.environ[variable] = value
    return ScriptChecker(script, name, shown, imports)


def _run(statements: Sequence[ast.stmt | None], script: Script) -> None:
    """What fails here fails again in the ranks, which report it."""
    sharing = Sharing(script)
    with sharing.watching():
        for statement in takewhile(lambda each: each is not None, statements):
            assert statement
            if (named := _module_of(statement).partition(".")[0]) not in sharing.apart:
                with contextlib.suppress(Exception, SystemExit):
                    exec(compile(ast.Module([statement], []), __file__, "exec"), {"os": os})
                sharing.unload(named)


def _statements(script: Script, file: str, seen: set[str]) -> Iterator[ast.stmt | None]:
    """Those that import a large library or set a variable, in the order in which they run. None ends the known part."""
    if file in seen:
        return
    seen.add(file)
    for statement in ast.parse(source_of(file), file).body:
        match statement:
            case ast.Import(names=names):
                for alias in names:
                    yield from _imported(script, ast.copy_location(ast.Import([alias]), statement), file, seen)
            case ast.ImportFrom():
                yield from _imported(script, statement, file, seen)
            case ast.Assign([ast.Subscript(owner, ast.Constant())], ast.Constant()) if (
                ast.unparse(owner) == "os.environ"
            ):
                yield statement
            case ast.FunctionDef() | ast.ClassDef():
                pass
            case _ if _PREPARES.search(ast.unparse(statement)):
                yield None


def _imported(script: Script, statement: ast.Import | ast.ImportFrom, file: str, seen: set[str]) -> Iterator[Any]:
    level, parts = getattr(statement, "level", 0), _module_of(statement).split(".")
    folders = [os.path.normpath(os.path.join(file, *[os.pardir] * level))] if level else list(script.path)
    for part in filter(None, parts):
        spec = PathFinder.find_spec(part, folders)
        if spec is None or (not level and parts[0] in sys.stdlib_module_names):
            return
        folders = list(spec.submodule_search_locations or ())
        place = spec.origin or folders[0]
        if is_library(place) and not is_own(place, script.file):
            if folders and len(list(islice(python_files(folders[0]), _MOST_FILES + 1))) > _MOST_FILES:
                yield statement
            return
        if place.endswith(".py"):
            with contextlib.suppress(SyntaxError, ValueError):  # the script may catch that
                yield from _statements(script, place, seen)


def _module_of(statement: ast.stmt) -> str:
    return statement.names[0].name if isinstance(statement, ast.Import) else getattr(statement, "module", None) or ""
