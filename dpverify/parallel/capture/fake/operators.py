"""What the recorder needs to know about an operator of torch, read once from its schema and its tags."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import Any

import torch

from dpverify.parallel.capture.ranks.mode import written_arguments
from dpverify.parallel.capture.recording.opening import decomposition_of
from dpverify.parallel.capture.recording.watcher import OVERWRITING, tensors_of
from dpverify.parallel.ops.meanings.table import form_of

Tag = torch.Tag

# These write running statistics at these positions, if the flag at that one is set. Their schemas do not say so.
_UNDECLARED = {"native_batch_norm": ((3, 4), 5), "batch_norm_update_stats": ((1, 2), None)}
_MASKS = (torch.bool, torch.uint8)


class Operator:
    def __init__(self, operation: Any, lowered: Container[str]) -> None:
        form, packet = form_of(operation), operation._opname
        named = form.functional or operation
        in_aten = operation.namespace == "aten"
        self.operation, self.packet, self.outs = operation, packet, form.outs
        self.functional = form.functional
        self.name: str = named.__name__ if in_aten else f"{operation.namespace}::{named.__name__}"
        self.lowered = self.name in lowered or self.name.partition(".")[0] in lowered
        self.random = Tag.nondeterministic_seeded in operation.tags
        self.modelled = self.lowered or self.random or decomposition_of(form.functional) is not None
        # It takes no more than the shape and the dtype of its first argument.
        self.ignores_first = packet in OVERWRITING or packet.endswith("_like") or packet.startswith("new_")
        self.pointwise = Tag.pointwise in named.tags or packet in OVERWRITING
        self._dynamic = Tag.dynamic_output_shape in operation.tags
        self.returns = len(operation._schema.returns)
        self.returns_written = all(each.alias_info for each in operation._schema.returns)  # and nothing new
        self.mutates = bool(written_arguments(operation)) or packet in _UNDECLARED

    def __repr__(self) -> str:
        return str(self.operation)

    def written(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """The tensors among the arguments that it writes, in their order."""
        given = [args[at] if at < len(args) else kwargs.get(name) for at, name in written_arguments(self.operation)]
        if self.packet in _UNDECLARED:
            positions, flag = _UNDECLARED[self.packet]
            if flag is None or args[flag]:
                given = [args[at] for at in positions] + given
        return given if len(given) == 1 and isinstance(given[0], torch.Tensor) else tensors_of(given)

    def argument(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """None if it has none of that name."""
        for at, each in enumerate(self.operation._schema.arguments):
            if each.name == name:
                return args[at] if at < len(args) else kwargs.get(name, each.default_value)
        return None

    def chooses_rows(self, args: Sequence[Any]) -> bool:
        """Whether data decides which rows it gives, or their order, or it counts them."""
        return self.packet in ("sort", "histc") or self.shape_depends_on_data(args)

    def shape_depends_on_data(self, args: Sequence[Any]) -> bool:
        if self.packet == "index":
            return any(index is not None and index.dtype in _MASKS for index in args[1])
        return self._dynamic
