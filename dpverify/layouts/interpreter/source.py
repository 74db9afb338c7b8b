"""The syntax tree of a function, accepted only if compiling it gives the very code that the function runs."""

from __future__ import annotations
import __future__

import ast
import copy
import linecache
import sys
import warnings
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType
from typing import TypeAlias

from dpverify.base.errors import Unmodelled

Definition: TypeAlias = ast.FunctionDef | ast.Lambda
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_RENAMED: dict[type, tuple[str, ...]] = {
    ast.Name: ("id",),
    ast.Attribute: ("attr",),
    ast.arg: ("arg",),
    ast.Global: ("names",),
    ast.Nonlocal: ("names",),
}
_FUTURE_FLAGS = __future__.annotations.compiler_flag


def definition(function: FunctionType) -> Definition:
    code = function.__code__
    is_frozen = code.co_filename.startswith("<frozen ")  # parts of the standard library are built into Python
    file = function.__globals__.get("__file__", "") if is_frozen else code.co_filename
    text = "".join(linecache.getlines(file, function.__globals__))
    found = _definition(code, text, "@pytest_ar" in function.__globals__) if text else None
    if found is None:
        state = "is not the code that runs" if text else "cannot be found"
        raise Unmodelled(f"{function.__qualname__} is not modelled, because its source {state}")
    return found


@cache
def _definition(code: CodeType, text: str, rewritten: bool) -> Definition | None:
    tree, compiled = _module(text, rewritten)
    if code not in compiled and code not in _statement_by_statement(text, code.co_flags & _FUTURE_FLAGS):
        return None
    nodes = [node for node in tree.get(code.co_firstlineno, []) if getattr(node, "name", "<lambda>") == code.co_name]
    if len(nodes) > 1:  # lambdas on one line: the innermost whose body holds all of the code
        spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if (c or d) and a is not None]
        nodes = [node for node in nodes if spans and all(_inside(span, node) for span in spans)][-1:]
    return nodes[0] if nodes else None


def _inside(span: tuple[tuple[int | None, ...], ...], node: Definition) -> bool:
    body = node.body if isinstance(node, ast.Lambda) else node
    return (body.lineno, body.col_offset) <= span[0] and span[1] <= (body.end_lineno, body.end_col_offset)


@cache
def _module(text: str, rewritten: bool) -> tuple[dict[int, list[Definition]], set[CodeType]]:
    """The definitions by first line, outer ones first, and the code that they compile to."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = compiled = ast.parse(text)
            if rewritten:  # pytest compiles a test module's asserts to longer code that means the same
                compiled = copy.deepcopy(tree)
                sys.modules["_pytest.assertion.rewrite"].rewrite_asserts(compiled, text.encode())
            code = compile(compiled, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError):
        return {}, set()
    _rename_private(tree, "")
    by_line: dict[int, list[Definition]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            by_line.setdefault(first, []).append(node)
    return by_line, set(_nested(code))


@cache
def _statement_by_statement(text: str, flags: int) -> set[CodeType]:
    """The code as a notebook compiles a cell. A call on a module compiles differently if the import is out of sight."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings(action="ignore"):
            parts = [compile(ast.Module([s], []), "", "exec", flags, dont_inherit=True) for s in ast.parse(text).body]
    except (SyntaxError, ValueError):
        return set()
    return {code for part in parts for code in _nested(part)}


def _rename_private(node: ast.AST, owner: str) -> None:
    """Inside `class A`, Python reads `__x` as `_A__x`. The names of keywords in calls stay as they are."""

    def renamed(name: str) -> str:
        return f"_{owner}{name}" if owner and is_private(name) else name

    for field in _RENAMED.get(type(node), ()):
        if name := getattr(node, field):
            setattr(node, field, [*map(renamed, name)] if isinstance(name, list) else renamed(name))
    for child in ast.iter_child_nodes(node):
        _rename_private(
            child, node.name.lstrip("_") if isinstance(node, ast.ClassDef) and child in node.body else owner
        )


def is_private(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """What runs in the node's own scope: not the bodies of inner functions, nor comprehensions' targets."""
    for child in ast.iter_child_nodes(node):
        if isinstance(node, ast.comprehension) and child is node.target:
            continue
        yield child
        if not isinstance(child, _SCOPES):
            yield from own_nodes(child)
        elif isinstance(child, Definition):
            heading = [*getattr(child, "decorator_list", ()), *child.args.defaults, *child.args.kw_defaults]
            yield from own_nodes(ast.Tuple([*filter(None, heading), *annotations_of(child)]))


def annotations_of(node: Definition) -> list[ast.expr]:
    parameters = [part for part in ast.iter_child_nodes(node.args) if isinstance(part, ast.arg)]
    return [*filter(None, [*(part.annotation for part in parameters), getattr(node, "returns", None)])]


def evaluates_annotations(code: CodeType) -> bool:
    """Whether a def inside this code works out its annotations as it runs."""
    return sys.version_info < (3, 14) and not code.co_flags & __future__.annotations.compiler_flag


@cache
def local_names(node: Definition) -> tuple[str, ...]:
    names: dict[str, None] = {}
    outer: set[str] = set()
    for part in own_nodes(node):
        match part:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name) | ast.ExceptHandler(name=str(name)):
                names[name] = None
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names[name] = None
            case ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)) | ast.MatchMapping(rest=str(name)):
                names[name] = None
            case ast.alias(name, alias):
                names[alias or name.partition(".")[0]] = None
            case ast.Global(declared) | ast.Nonlocal(declared):
                outer.update(declared)
    for name in filter(is_private, names):  # bound by a def, an import or the like, which are not renamed
        raise Unmodelled(f"the private name {name}, which Python may rename, is not modelled")
    return tuple(name for name in names if name not in outer)


@cache
def global_names(node: Definition) -> frozenset[str]:
    return frozenset(name for part in own_nodes(node) if isinstance(part, ast.Global) for name in part.names)


@cache
def contains(node: ast.AST, *kinds: type[ast.AST]) -> bool:
    return any(isinstance(part, kinds) for part in own_nodes(node))
