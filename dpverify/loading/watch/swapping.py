"""Puts rewritten code into live functions, and takes it out again."""

from __future__ import annotations

import ast
import contextlib
import gc
import linecache
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CodeType, FunctionType

from dpverify.loading.core.functions import nested


def compiled(source: ast.Module | str | bytes, file: str) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        return compile(source, file, "exec", dont_inherit=True, optimize=0)


def helper_call(origin: ast.AST, holder: str, name: str, *args: ast.expr) -> ast.Call:
    """`holder.name(*args)`, at the place of `origin`."""
    function = ast.copy_location(ast.Attribute(ast.copy_location(ast.Name(holder, ast.Load()), origin), name), origin)
    function.ctx = ast.Load()
    if hasattr(function, "lineno"):  # a call's line is that of its dot
        function.end_lineno, function.end_col_offset = function.lineno, function.col_offset
    return ast.copy_location(ast.Call(function, list(args), []), origin)


class CodePairs:
    """Pairs the code of each function in a module with that in another compilation of it."""

    def __init__(self, module: CodeType, other: CodeType) -> None:
        self._groups: dict[object, tuple[list[CodeType], list[CodeType]]] = {}
        for side, whole in enumerate((module, other)):
            for code in nested(whole):
                self._groups.setdefault(_key(code), ([], []))[side].append(code)

    @classmethod
    def of_file(cls, file: str, rewriter: ast.NodeTransformer) -> CodePairs:
        """From a file's plain code to the rewritten code. Without the source, it pairs nothing."""
        try:
            tree = ast.parse("".join(linecache.getlines(file)))
            return cls(compiled(tree, file), compiled(ast.fix_missing_locations(rewriter.visit(tree)), file))
        except (SyntaxError, ValueError, RecursionError):
            return cls(*[compiled("", file)] * 2)

    def other(self, code: CodeType) -> CodeType | None:
        ours, others = self._groups.get(_key(code), ([], []))
        if len(ours) == len(others) and (len(ours) == 1 or code in ours):  # several are lambdas on one line
            return others[ours.index(code) if len(ours) > 1 else 0]
        return None


def _key(code: CodeType) -> object:
    return code.co_qualname, code.co_firstlineno, code.co_freevars, code.co_varnames[: code.co_argcount]


def live_functions(wanted: Callable[[CodeType], bool], recent: bool = False) -> list[FunctionType]:
    """All functions in the process whose code is wanted; or, much sooner, those since the last watched import began."""
    if not recent:
        gc.unfreeze()  # a worker freezes what it inherits, which hides it from get_objects
    found = [value for value in gc.get_objects() if type(value) is FunctionType and wanted(value.__code__)]
    gc.freeze()
    return found


def replacements(functions: Iterable[FunctionType], pairs: Mapping[str, CodePairs]) -> dict[FunctionType, CodeType]:
    """The other code of each function that has some, given the pairs of each file."""
    found = ((f, pairs[file].other(f.__code__)) for f in functions if (file := f.__code__.co_filename) in pairs)
    return {function: code for function, code in found if code}


@contextlib.contextmanager
def swapped(codes: Mapping[FunctionType, CodeType]) -> Iterator[None]:
    before = {function: function.__code__ for function in codes}
    try:
        for function, code in codes.items():
            function.__code__ = code
        yield
    finally:
        for function, code in before.items():
            function.__code__ = code
