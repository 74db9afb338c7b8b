"""Says where each operation comes from: its lines, the module that is running, and the pass."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh

from dpverify.loading.core.discover import is_standard
from dpverify.parallel.capture.ranks.patching import OURS, TORCH
from dpverify.parallel.capture.ranks.returned import named_parts
from dpverify.parallel.capture.recording.exits import replace
from dpverify.parallel.graph.collectives import Place
from dpverify.parallel.graph.operations import Graph, Site

_HIDDEN, _LIBRARY, _OWN = range(3)
_next_sequence_number = torch._C._autograd._get_sequence_nr
_running_node = torch._C._current_autograd_node


class Sites:
    def __init__(self, graph: Graph, is_own: Callable[[str], bool], fallback: Place) -> None:
        self._graph, self._is_own, self._fallback = graph, is_own, fallback
        self._base: FrameType | None = None  # this frame and those outside it are not of the run
        self._kinds: dict[Any, int] = {}  # of files
        self._interned: dict[tuple[Any, ...], Site] = {}
        self._paths: dict[int, tuple[str, Any]] = {}  # by the id of a module, which is kept alive
        self._inputs: set[int] = set()
        self._running: list[str] = []
        self._first = self._next = _next_sequence_number()
        self._forward: list[Site] = []  # for each node of autograd, from the first of this run on
        self._backward: Site | None = None  # the latest

    def install(self, base: FrameType | None) -> None:
        self._base = base
        call, running = torch.nn.Module._call_impl, self._running

        def _call_impl(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            running.append(self._path_of(module))
            try:
                return call(module, *args, **kwargs)
            finally:
                running.pop()

        torch.nn.Module._call_impl = _call_impl
        replace(DeviceMesh, "__init__", self._make_mesh)

    def name_inputs(self, modules: Mapping[str, Any]) -> None:
        for root in modules.values():
            for path, module in root.named_modules():
                if id(module) not in self._inputs:
                    self._paths[id(module)] = path, module
                    self._inputs.add(id(module))
                    self._graph.modules.append(path)

    def _path_of(self, module: Any) -> str:
        if id(module) not in self._paths:
            if self._running:  # a wrapper that was put in later, or a module that no other holds
                return self._running[-1]
            with contextlib.suppress(Exception):
                for prefix, part in reversed(list(named_parts(module, ""))):
                    if id(part) not in self._inputs:
                        self._paths[id(part)] = prefix.removesuffix("."), part
        return self._paths.get(id(module), ("",))[0]

    def _make_mesh(self, original: Callable[..., None], mesh: Any, *args: Any, **kwargs: Any) -> None:
        original(mesh, *args, **kwargs)
        for name, group in zip(mesh.mesh_dim_names or (), getattr(mesh, "_dim_group_names", ()), strict=False):
            ranks = dist.get_process_group_ranks(dist.distributed_c10d._resolve_process_group(group))
            self._graph.axes.setdefault(tuple(ranks), name)

    def follow_autograd(self) -> None:
        """Call it for each operation. Autograd has made its node by then, whose backward pass will have this site."""
        if (following := _next_sequence_number()) != self._next:
            self._forward += [self.here()] * (following - self._next)
            self._next = following

    def here(self) -> Site:
        node = _running_node()
        if node is None or (self._running and torch.is_grad_enabled()):  # checkpointing runs a module again
            return self._from_frames("forward" if self._running else "")
        at = node._sequence_nr() - self._first
        if 0 <= at < len(self._forward):
            self._backward = self._site((*self._forward[at][:4], "backward"))
        return self._backward or self._from_frames("backward")  # a leaf's node belongs to no operation

    def _from_frames(self, phase: str) -> Site:
        kinds, base = self._kinds, self._base
        frame: FrameType | None = sys._getframe(2)
        inner, own = None, self._fallback
        while frame is not None and frame is not base:
            file = frame.f_globals.get("__file__")  # asking for the frame's code would call audit hooks
            kind = kinds.get(file)
            if kind is None:
                kind = self._kind_of(frame.f_code.co_filename)
                if file == frame.f_code.co_filename:
                    kinds[file] = kind
            if kind == _OWN:
                own = frame.f_code.co_filename, frame.f_lineno
                break
            if kind == _LIBRARY and inner is None:
                inner = frame.f_code.co_filename, frame.f_lineno
            frame = frame.f_back
        return self._site((*(inner or own), own, self._running[-1] if self._running else "", phase))

    def _kind_of(self, file: str) -> int:
        if file.startswith((TORCH, OURS)):
            return _HIDDEN
        if self._is_own(file):
            return _OWN
        return _HIDDEN if is_standard(file) or file.startswith("<") else _LIBRARY

    def _site(self, fields: tuple[Any, ...]) -> Site:
        return self._interned.get(fields) or self._interned.setdefault(fields, Site(*fields))
