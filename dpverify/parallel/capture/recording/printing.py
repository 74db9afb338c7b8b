"""Tells a number that is only printed or logged from one whose text the program goes on to use."""

from __future__ import annotations

import ast
import builtins
import linecache
import logging
import os
import sys
import warnings
from functools import cache
from itertools import islice
from types import FrameType
from typing import Any

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LEVELS = ("debug", "info", "warning", "error", "exception", "critical", "log")
_TEXT_FUNCTIONS = ("str", "repr", "format", "round", "float")


def is_shown() -> bool:
    """Whether the text that is being made goes straight to print, to a logger or to a warning."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(_OURS):
        frame = frame.f_back
    if frame is None:
        return False
    if frame.f_code is logging.LogRecord.getMessage.__code__:
        return frame.f_back is not None and frame.f_back.f_code is logging.Formatter.format.__code__
    line, end_line, column, end = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    if None in (line, end_line, column, end):
        return False
    path = _path_to(frame.f_code.co_filename, (line, column), (end_line, end))
    statement = max((at for at, node in enumerate(path) if isinstance(node, ast.stmt)), default=-1)
    match path[statement:]:
        case [ast.Expr(), ast.Call(func=function, keywords=keywords), *inside]:
            stream = next((_value(each.value, frame) for each in keywords if each.arg in ("file", None)), sys.stdout)
            terminal = stream in (sys.stdout, sys.stderr) and stream in (
                sys.__stdout__,
                sys.__stderr__,
                *_descriptors(),
            )
            return terminal and _shows(_value(function, frame)) and all(_makes_text(node, frame) for node in inside)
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
