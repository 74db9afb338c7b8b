"""Carries out graphs on real data with torch's own kernels, to see that they say what the program does."""

from functools import reduce

import torch

from dpverify.parallel.capture.ranks import values
from dpverify.parallel.capture.recording.events import each, items_of
from dpverify.parallel.graph import operations as graph
from dpverify.parallel.graph.collectives import RECEIVES_BLOCKS, SENDS_BLOCKS

_COMBINE = {"sum": torch.add, "avg": torch.add, "max": torch.maximum, "min": torch.minimum}
_UNWRITTEN = 0xFF  # a NaN in every float


class Process:
    def __init__(self, rank_result, inputs):
        self.events, self.inputs = list(reversed(rank_result.record.events)), inputs
        self.returned, self.memory, self.calls, self.sent = rank_result.result, {}, {}, {}

    def tensor(self, view):
        if not isinstance(view, graph.View):
            return view
        last = view.offset + sum((size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True))
        storage = self.memory.setdefault(view.storage, torch.UntypedStorage(0))
        if (held := storage.nbytes()) < (needed := (last + 1) * view.dtype.itemsize * all(view.shape)):
            storage.resize_(needed)[held:].fill_(_UNWRITTEN)
        return torch.empty(0, dtype=view.dtype).set_(storage, view.offset, view.shape, view.strides)

    def result(self):
        """A leaf that is a number must be a constant."""

        def leaf(item):
            if isinstance(item, dict):
                return {key: leaf(value) for key, value in item.items()}
            if isinstance(item, list):
                return [leaf(value) for value in item]
            return item and (self.tensor(item.value) if isinstance(item.value, graph.View) else float(item.value.data))

        return leaf(self.returned)

    def advance(self, peers):
        """Goes on until it must wait for a peer. False if it could do nothing."""
        left = len(self.events)
        while self.events and self._carry_out(self.events[-1], peers):
            self.events.pop()
        return len(self.events) < left

    def _carry_out(self, event, peers):
        match event:
            case graph.Given(view, name):
                self._write(view, self.inputs[name])
            case graph.Constant(view, data):
                self._write(view, torch.frombuffer(bytearray(data), dtype=view.dtype).view(view.shape))
            case graph.Drawn(view, name, _, bounds):
                generator = torch.Generator().manual_seed(int(name[:12], 16))
                self._write(view, torch.rand(view.shape, generator=generator).round() * (bounds or (0, 1))[1])
            case graph.Resized(storage, size):
                if storage in self.memory and size < self.memory[storage].nbytes():
                    self.memory[storage].resize_(size)
            case graph.Operation():
                self._operate(event)
            case graph.Issued(call):
                self.calls[call.number] = call
                self.sent[call.number] = [self.tensor(view).flatten().clone() for view in call.sent]
            case graph.Completed(number, members):
                if not all(at in peers[rank].sent for rank, at in members):
                    return False
                self._receive(self.calls[number], members, peers)
        return True

    def _write(self, view, value):
        self.tensor(view).copy_(value)

    def _operate(self, event):
        packet, _, overload = event.name.partition(".")
        operation = getattr(getattr(torch.ops.aten, packet), overload)
        result = operation(*each(self.tensor, event.args), **each(self.tensor, dict(event.kwargs)))
        made = [] if result is None else items_of(result)
        # Those before the new tensors are arguments that the kernel has just written.
        for view, value in zip(reversed(event.outputs), reversed(made), strict=False):
            if view is not None:
                value = torch.as_tensor(value)
                assert view.shape == value.shape, event
                self._write(view, value.clone())

    def _receive(self, call, members, peers):
        position = next(
            at for at, (rank, number) in enumerate(members) if peers[rank] is self and number == call.number
        )
        if not call.received or (call.kind == "reduce" and position != call.root):
            return
        blocks = []
        for sent in filter(None, (peers[rank].sent[number] for rank, number in members)):
            parts = sent if len(sent) > 1 or call.kind not in SENDS_BLOCKS else sent[0].chunk(len(members))
            blocks.append(parts[position if call.kind in SENDS_BLOCKS else 0])
        data = torch.cat(blocks) if call.kind in RECEIVES_BLOCKS else reduce(_COMBINE.get(call.reduction), blocks)
        data = data / len(blocks) if call.reduction == "avg" else data
        counts = [self.tensor(view).numel() for view in call.received]
        for view, part in zip(call.received, data.split(counts), strict=True):
            self._write(view, part.view(view.shape))


def execute(rank_results, inputs):
    """What each process returns."""
    processes = [Process(each, inputs) for each in rank_results]
    while any([process.advance(processes) for process in processes]):  # noqa: C419
        pass
    assert not any(process.events for process in processes)
    return [process.result() for process in processes]


def assert_same(found, expected, **tolerance):
    ours, theirs = dict(values.leaves(found)), dict(values.leaves(expected))
    assert ours.keys() == theirs.keys()
    for path, leaf in theirs.items():
        leaf = float(leaf) if isinstance(leaf, int) else leaf
        torch.testing.assert_close(ours[path], leaf, equal_nan=True, msg=lambda text: f"{path}: {text}", **tolerance)  # noqa: B023
