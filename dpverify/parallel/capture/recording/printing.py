"""Tells a number that is only printed or logged from one whose text the program goes on to use."""

from __future__ import annotations

import ast
import builtins
import linecache
import logging
import sys
import warnings
from functools import cache
from itertools import islice
from types import FrameType, FunctionType, SimpleNamespace
from typing import Any

import torch

from dpverify.parallel.capture.ranks.patching import OURS

_LEVELS = ("debug", "info", "warning", "error", "exception", "critical", "log")
_TEXT_FUNCTIONS = ("str", "repr", "format", "round", "float")
_PARAMETER_TEXT = torch.nn.Parameter.__repr__.__code__  # it only puts a heading before its tensor's
_SEE_LOCALS = frozenset(("locals", "vars", "eval", "exec", "f_locals"))
_MOST_CALLS = 2  # of functions that hand a text on


def is_shown() -> bool:
    """Whether the text that is being made goes only to print, to a logger or to a warning."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (frame.f_code.co_filename.startswith(OURS) or frame.f_code is _PARAMETER_TEXT):
        frame = frame.f_back
    if frame is None:
        return False
    if frame.f_code is logging.LogRecord.getMessage.__code__:
        return frame.f_back is not None and frame.f_back.f_code is logging.Formatter.format.__code__
    line, end_line, column, end = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    if None in (line, end_line, column, end):
        return False
    return _is_shown_at(_path_to(frame.f_code.co_filename, (line, column), (end_line, end)), frame, _MOST_CALLS)


def _is_shown_at(path: list[ast.AST], frame: Any, calls: int) -> bool:
    statement = max((at for at, node in enumerate(path) if isinstance(node, ast.stmt)), default=-1)
    match path[statement:]:
        case [ast.Expr(), ast.Call(func=function, keywords=keywords) as call, *inside]:
            if not all(_makes_text(node, frame) for node in inside):
                return False
            if not _shows(callee := _value(function, frame)):
                return bool(calls and inside) and _only_shows(callee, call, inside[0], calls - 1)
            stream = next((_value(each.value, frame) for each in keywords if each.arg in ("file", None)), sys.stdout)
            return stream in (sys.stdout, sys.stderr) and stream in (sys.__stdout__, sys.__stderr__, *_descriptors())
    return False


def _only_shows(function: Any, call: ast.Call, argument: ast.AST, calls: int) -> bool:
    """Whether this argument is a text, and a function of Python does nothing with it but show it."""
    text = argument.value if isinstance(argument, ast.keyword) else argument
    if type(function) is not FunctionType or not isinstance(text, ast.JoinedStr):
        return False
    code = function.__code__
    if any(isinstance(each, ast.Starred) for each in call.args) or not _SEE_LOCALS.isdisjoint(code.co_names):
        return False
    name = argument.arg if isinstance(argument, ast.keyword) else None
    if name in code.co_varnames[: code.co_posonlyargcount]:
        return False
    for parameter, given in zip(code.co_varnames[: code.co_argcount], call.args, strict=False):
        name = parameter if given is argument else name
    if name not in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] or name in code.co_cellvars:
        return False
    own = dict.fromkeys((*code.co_varnames, *code.co_cellvars, *code.co_freevars))
    scope = SimpleNamespace(f_locals=own, f_globals=function.__globals__, f_builtins=vars(builtins))
    paths = _uses(code.co_filename, code.co_firstlineno, code.co_name, name)
    return paths is not None and all(_is_shown_at(path, scope, calls) for path in paths)


@cache
def _uses(file: str, line: int, function: str, name: str) -> list[list[ast.AST]] | None:
    """The path to each use of a parameter. None if its source is not found, or if the function may capture output."""
    for node in ast.walk(tree_of(file)):
        if isinstance(node, ast.FunctionDef) and (node.lineno, node.name) == (line, function):
            parts = list(ast.walk(node))
            if not any(isinstance(each, ast.arg) and each.arg == name for each in parts):  # its name is mangled
                return None
            if any(_may_capture(each, name) for each in parts):
                return None
            uses = [each for each in parts if isinstance(each, ast.Name) and each.id == name]
            return [_path_to(file, (at.lineno, at.col_offset), (at.end_lineno, at.end_col_offset)) for at in uses]
    return None


def _may_capture(node: ast.AST, name: str) -> bool:
    """Where a text goes is judged before the function runs, so the function must not change that."""
    match node:
        case ast.With():
            return any(isinstance(each, ast.Name) and each.id == name for each in ast.walk(node))
        case ast.Attribute(attr="stdout" | "stderr", ctx=ast.Store()):
            return True
    return False


def _descriptors() -> list[Any]:
    """The standard streams, unless the program has pointed them at something that it can read."""
    return [stream for stream in (sys.stdout, sys.stderr) if getattr(stream, "name", None) in (1, 2)]


@cache
def tree_of(file: str) -> ast.AST:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _path_to(file: str, start: tuple[Any, Any], end: tuple[Any, Any]) -> list[ast.AST]:
    """The nodes that enclose a piece of source, the outermost first."""

    def encloses(node: Any) -> bool:
        if not hasattr(node, "end_col_offset"):
            return False
        return bool((node.lineno, node.col_offset) <= start and end <= (node.end_lineno, node.end_col_offset))

    path = [tree_of(file)]
    while inner := next(filter(encloses, ast.iter_child_nodes(path[-1])), None):
        path.append(inner)
    return path[1:]


def _value(node: ast.AST, frame: FrameType) -> Any:
    """What a dotted name stands for, found without running any code."""
    if isinstance(node, ast.Name):
        return next(
            (scope[node.id] for scope in (frame.f_locals, frame.f_globals, frame.f_builtins) if node.id in scope), None
        )
    if isinstance(node, ast.Attribute):
        owner = _value(node.value, frame)
        if isinstance(owner, logging.Logger | logging.LoggerAdapter) and node.attr in _LEVELS:
            return logging.log
        return getattr(owner, "__dict__", {}).get(node.attr)
    return None


def _shows(function: Any) -> bool:
    return any(function is known for known in (builtins.print, warnings.warn, *(getattr(logging, n) for n in _LEVELS)))


def _makes_text(node: ast.AST, frame: FrameType) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return name in _TEXT_FUNCTIONS and name not in frame.f_locals
        case ast.Call(func=ast.Attribute(value=ast.Constant(), attr="format")):
            return True
        case ast.BinOp(op=ast.Mod(), left=ast.Constant(value=str())) | ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()):
            return True
        case ast.BinOp(op=ast.Div(), right=ast.Constant()):  # any other divisor may be 0 for some data
            return True
    return isinstance(node, ast.JoinedStr | ast.FormattedValue | ast.keyword | ast.Tuple | ast.Name | ast.Constant)
