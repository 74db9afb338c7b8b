"""Turns the dispatcher's `c10d` operations into collectives.

Each public method from `allreduce_` on is named as its operation is, and takes that operation's arguments.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from dpverify.parallel.capture.ranks.backends import NCCL
from dpverify.parallel.capture.ranks.cuda.devices import ANYWHERE, CPU, DEVICE, Devices
from dpverify.parallel.capture.ranks.groups import Group, Groups
from dpverify.parallel.capture.ranks.handles import BatchHandles, Handles
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.capture.ranks.refusals import Tensors, go_as_nccl, lacking, refuse
from dpverify.parallel.capture.ranks.starting import Starter
from dpverify.parallel.capture.ranks.work import Work

aten = torch.ops.aten


class Collectives:
    def __init__(self, rank: Rank, groups: Groups, devices: Devices, operate: Callable[..., Any]) -> None:
        self.rank, self.groups, self.devices = rank, groups, devices
        self.operate = operate  # takes an operation and its arguments, and shows them to the observer
        self.starter = Starter(rank, groups, devices, operate)
        self.order = self.starter.order
        self.begin: Callable[..., int] = self.starter.start  # an observer may put its own in between
        self.splits: tuple[list[Any], list[Any]] | None = None  # of the next all_to_all_single, if C++ cannot take them
        self._handles = Handles(rank, self.order)
        self.works = self._handles.works
        patches, barrier = rank.patches, dist.ProcessGroup.barrier
        patches.set(dist.ProcessGroup, "_start_coalescing", lambda group, _: self._start_coalescing(group))
        patches.set(dist.ProcessGroup, "_end_coalescing", lambda *_: self._end_batch())
        patches.set(dist.ProcessGroup, "barrier", lambda *args, **kwargs: barrier(*args, **_on_the_cpu(kwargs)))
        patches.redirect(c10d.batch_isend_irecv, self._batch)
        rank.observer.joined(self)

    def start(self, name: str, group: Group, sent: Tensors = (), received: Tensors = (), **options: Any) -> int:
        """See `Starter.start`."""
        if isinstance(reduction := options.get("reduction"), torch.ScriptObject):
            options["reduction"] = _REDUCTIONS[reduction.op()]
        return self.begin(name, group, sent, received, **options)

    def _batch(self, p2p_op_list: Sequence[Any]) -> list[Work]:
        """Stands for `batch_isend_irecv`."""
        c10d._check_p2p_op_list(p2p_op_list)
        group = p2p_op_list[0].group or dist.group.WORLD
        if c10d._rank_not_in_group(group):
            raise ValueError("batch_isend_irecv: this rank is not in the group")
        found = self.groups.find(group)
        backends = self.starter.backends("send", found, self.starter.device_of(found, [p2p_op_list[0].tensor]))
        if not backends[-1].batches:
            return [work for each in p2p_op_list if (work := _point_to_point(each))]
        self.order.begin_batch()
        try:
            for each in p2p_op_list:
                _point_to_point(each)
        finally:
            work = self._end_batch()
        if len(backends) > 1 and len(p2p_op_list) > 1:
            return BatchHandles([work], self.rank, partial(go_as_nccl, self.rank, backends))
        work.of_batch = len(backends) == 1  # else it is also gloo's handle of the only call
        return [work]

    def _start_coalescing(self, group: Any) -> None:
        backends = self.groups.backends(self.groups.find(group), ANYWHERE)
        refuse(self.rank, backends, partial(lacking, "coalescing on a device"))
        self.order.begin_batch()

    def _end_batch(self) -> Work:
        work = self._handles.make(self.order.end_batch(), list)
        work.of_batch = True
        return work

    def _each(self, items: Sequence[Any], group: Group) -> Sequence[Any]:
        self.rank.observer.revealed("a list of tensors, one for each rank")
        if len(items) != (size := len(group.members)):
            raise ValueError(f"a collective needs a tensor for each of {size} ranks, but has {len(items)}")
        return items

    def _work(self, numbers: Sequence[int], outputs: Callable[[], list[Any]]) -> Any:
        """Within a batch, only the batch's handle waits for a call on NCCL."""
        own = [n for n in numbers if not (self.order.in_batch and NCCL in self.order.flights[n].backends)]
        return self._handles.make(own, outputs).boxed()

    def _one(self, name: str, group: Group, sent: Tensors = (), received: Tensors = (), **options: Any) -> Any:
        return self._work([self.start(name, group, sent, received, **options)], partial(list, received or sent))

    def _coalesced(self, name: str, group: Group, pairs: Sequence[tuple[Tensors, Tensors]], **options: Any) -> Any:
        numbers = [
            self.start(name, group, sent, received, detail=coalescing(n, len(pairs)), **options)
            for n, (sent, received) in enumerate(pairs)
        ]
        return self._work(numbers, lambda: [buffer for _, received in pairs for buffer in received])

    def _all_gather(self, name: str, group: Group, sent: Tensors, received: Tensors) -> Any:
        number, single = self.start(name, group, sent, received), name.endswith("_single")

        def outputs() -> list[Any]:
            backends = self.order.flights[number].backends
            go_as_nccl(self.rank, backends)
            if not backends[-1].gathers_whole:
                return list(received[0].chunk(len(group.members)) if single else received)
            even = all(block.shape == received[0].shape for block in received)
            return [torch.stack(list(received))] if even and not single else list(received)

        return self._work([number], outputs)

    def blocks(self, tensor: Any, splits: Sequence[Any], group: Group) -> list[Any]:
        """The sides of all_to_all_single: the tensor itself if its blocks are equal, else a view of each."""
        if not self.rank.observer.alone:
            if not tensor.is_contiguous():
                raise ValueError("all_to_all_single: tensors must be contiguous")
            if not splits and tensor.size(0) % len(group.members):
                raise RuntimeError("Tensor's dim 0 does not divide equally across group size")
            if splits and sum(splits) != tensor.size(0):
                raise RuntimeError("Split sizes doesn't match total dim 0 size")
        if splits:
            self.rank.observer.revealed("a list of splits, one for each rank")
        if splits and len(splits) != len(group.members):
            raise RuntimeError("Number of tensor splits not equal to group size")
        return list(self.operate(aten.split_with_sizes.default, tensor, splits)) if splits else [tensor]

    def allreduce_(self, tensors: Tensors, group: Any, reduction: Any, *_: object) -> Any:
        buffers = _single(tensors)
        return tensors, self._one("all_reduce", self.groups.find(group), buffers, buffers, reduction=reduction)

    def allreduce_coalesced_(self, tensors: Tensors, group: Any, reduction: Any, *_: object) -> Any:
        if len({tensor.dtype for tensor in tensors}) != 1:
            raise ValueError("all_reduce_coalesced: tensors must all have the same type")
        pairs = [([tensor], [tensor]) for tensor in tensors]
        return self._coalesced("all_reduce_coalesced", self.groups.find(group), pairs, reduction=reduction)

    def reduce_(self, tensors: Tensors, group: Any, reduction: Any, root: int, *_: object) -> Any:
        return self._one("reduce", self.groups.find(group), _single(tensors), tensors, reduction=reduction, root=root)

    def broadcast_(self, tensors: Tensors, group: Any, root: int, *_: object) -> Any:
        found = self.groups.find(group)
        sides = (_single(tensors), ()) if found.position == root else ((), _single(tensors))
        return tensors, self._one("broadcast", found, *sides, root=root)

    def allgather_(self, outputs: Sequence[Tensors], inputs: Tensors, group: Any, *_: object) -> Any:
        found = self.groups.find(group)
        return outputs, self._all_gather("all_gather", found, _single(inputs), self._each(_single(outputs)[0], found))

    def _allgather_base_(self, output: Any, tensor: Any, group: Any, *_: object) -> Any:
        return output, self._all_gather("all_gather_single", self.groups.find(group), [tensor], [output])

    def allgather_coalesced_(self, outputs: Sequence[Tensors], inputs: Tensors, group: Any, *_: object) -> Any:
        found = self.groups.find(group)
        columns = zip(*self._each(outputs, found), strict=True)
        pairs = [([tensor], column) for tensor, column in zip(inputs, columns, strict=True)]
        return self._coalesced("all_gather_coalesced", found, pairs)

    def allgather_into_tensor_coalesced_(self, outputs: Tensors, inputs: Tensors, group: Any, *_: object) -> Any:
        pairs = [([tensor], [output]) for tensor, output in zip(inputs, outputs, strict=True)]
        return self._coalesced("all_gather_single", self.groups.find(group), pairs)

    def gather_(self, outputs: Sequence[Tensors], inputs: Tensors, group: Any, root: int, *_: object) -> Any:
        found = self.groups.find(group)
        received = self._each(_single(outputs)[0], found) if found.position == root else ()
        return self._one("gather", found, _single(inputs), received, root=root)

    def gather_into_tensor_(self, output: Any, tensor: Any, group: Any, root: int, *_: object) -> Any:
        found = self.groups.find(group)
        return output, self._one(
            "gather_single", found, [tensor], [output] if found.position == root else (), root=root
        )

    def reduce_scatter_(
        self, outputs: Tensors, inputs: Sequence[Tensors], group: Any, reduction: Any, *_: object
    ) -> Any:
        found = self.groups.find(group)
        sent = self._each(_single(inputs)[0], found)
        return outputs, self._one("reduce_scatter", found, sent, _single(outputs), reduction=reduction)

    def _reduce_scatter_base_(self, output: Any, tensor: Any, group: Any, reduction: Any, *_: object) -> Any:
        found = self.groups.find(group)
        return output, self._one("reduce_scatter_single", found, [tensor], [output], reduction=reduction)

    def reduce_scatter_tensor_coalesced_(
        self, outputs: Tensors, inputs: Tensors, group: Any, reduction: Any, *_: object
    ) -> Any:
        pairs = [([tensor], [output]) for tensor, output in zip(inputs, outputs, strict=True)]
        return self._coalesced("reduce_scatter_single", self.groups.find(group), pairs, reduction=reduction)

    def scatter_(self, outputs: Tensors, inputs: Sequence[Tensors], group: Any, root: int, *_: object) -> Any:
        found = self.groups.find(group)
        sent = self._each(_single(inputs)[0], found) if found.position == root else ()
        return outputs, self._one("scatter", found, sent, _single(outputs), root=root)

    def alltoall_(self, outputs: Tensors, inputs: Tensors, group: Any, *_: object) -> Any:
        found = self.groups.find(group)
        return outputs, self._one("all_to_all", found, self._each(inputs, found), self._each(outputs, found))

    def alltoall_base_(
        self, output: Any, tensor: Any, group: Any, output_splits: list[int], input_splits: list[int], *_: object
    ) -> Any:
        found = self.groups.find(group)
        output_splits, input_splits = self.splits or (output_splits, input_splits)
        sent, received = self.blocks(tensor, input_splits, found), self.blocks(output, output_splits, found)
        return self._work([self.start("all_to_all_single", found, sent, received)], lambda: [output])

    def send(self, tensors: Tensors, group: Any, peer: int, tag: int) -> Any:
        return self._one("send", self.groups.find(group), _single(tensors), root=peer, tag=tag)

    def recv_(self, tensors: Tensors, group: Any, peer: int, tag: int) -> Any:
        return self._one("recv", self.groups.find(group), (), _single(tensors), root=peer, tag=tag)

    def recv_any_source_(self, tensors: Tensors, group: Any, tag: int) -> Any:
        work = self._one("recv_any_source", self.groups.find(group), (), _single(tensors), tag=tag)
        self.rank.obstacle("which send a receive from any source meets depends on timing")
        return work

    def barrier(self, _tensor: Any, group: Any, gpus: Sequence[int], *_: object) -> Any:
        found = self.groups.find(group)
        if gpus and NCCL in self.groups.backends(found, ANYWHERE):
            return self._one("barrier", found, device=self.devices.located(gpus[0]))
        return self._one("barrier", found, device=CPU if "cpu" in found.named and found.bound is None else ANYWHERE)

    def monitored_barrier_(self, _tensor: Any, group: Any, *_: object) -> None:
        found = self.groups.find(group)
        device = CPU if "cpu" in found.named else ANYWHERE
        self.order.wait(self.start("monitored_barrier", found, detail="(monitored)", device=device))


_REDUCTIONS = {int(value): name.lower() for name, value in dist.ReduceOp.RedOpType.__members__.items()}


def coalescing(position: int, count: int) -> str:
    return f"({position + 1} of {count} coalesced)" if count > 1 else ""


def _point_to_point(call: Any) -> Any:
    peer = {"group_dst" if call.op is dist.isend else "group_src": call.group_peer}
    return call.op(call.tensor, group=call.group, tag=call.tag, **peer)


def _on_the_cpu(arguments: dict[str, Any]) -> dict[str, Any]:
    """A barrier makes a tensor on the device in its options, and a build of torch with CUDA names a GPU there."""
    if "opts" in arguments:
        arguments["opts"].device = DEVICE("cpu")
    return arguments


def _single(items: Sequence[Any]) -> Sequence[Any]:
    if len(items) != 1:
        raise ValueError(f"a collective takes one tensor, or one list of them, but was given {len(items)}")
    return items
