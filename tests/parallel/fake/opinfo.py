"""Holds recorded operations against torch's own samples of them, in a process that alone imports those."""

import contextlib
import warnings
from collections import Counter
from functools import partial
from itertools import islice

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.fake import shrinking
from dpverify.parallel.capture.fake.caches import SharedCache
from dpverify.parallel.capture.fake.observer import GraphObserver, Task
from dpverify.parallel.capture.fake.storages import Layout
from dpverify.parallel.capture.ranks import launch
from dpverify.parallel.capture.ranks.process import Program
from dpverify.parallel.capture.ranks.rank import Settings
from dpverify.parallel.equivalence.lowerings.table import LOWERINGS
from dpverify.parallel.graph.operations import Branch, Drawn, Read
from tests.parallel.fake.executing import assert_same, execute

RAISES, REFUSED = 1, 2  # in the place of a call's result


def serve(parent):
    """Answers each (name, how many samples) with a count of the verdicts, and the text of each disagreement."""
    from torch.testing._internal.common_methods_invocations import op_db

    warnings.simplefilter("ignore")
    shrinking._FEW = 0  # so that the samples stand for large tensors
    infos = {info.full_name: info for info in op_db}
    while True:
        name, most = parent.receive()
        parent.send(_compare(infos[name], most))


def _samples(info, most):
    """Also of dtypes that the operation does not take, and those that torch lists as errors."""
    for dtype in (torch.float32, torch.int64, torch.bool):
        with contextlib.suppress(Exception):
            samples = list(islice(info.sample_inputs("cpu", dtype), 200))
            yield from samples[:: max(len(samples) // (most if dtype.is_floating_point else 2), 1)]
    with contextlib.suppress(Exception):
        yield from (each.sample_input for each in islice(info.error_inputs("cpu"), most))


def _call(operation, leaves, structure):
    """Its outputs and the gradients of its arguments. Each matrix is transposed in memory first."""
    leaves = [_transposed(leaf) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
    first, args, kwargs = tree_unflatten(leaves, structure)
    outputs = [leaf for leaf in tree_leaves(operation(first, *args, **kwargs)) if isinstance(leaf, torch.Tensor)]
    if losses := [leaf.sin().sum() for leaf in outputs if leaf.requires_grad and leaf.is_floating_point()]:
        sum(losses).backward()
    return [leaf.detach() for leaf in outputs] + [leaf.grad for leaf in leaves if isinstance(leaf, torch.Tensor)]


def _transposed(tensor):
    copy = tensor.mT.clone(memory_format=torch.contiguous_format).mT if tensor.dim() > 1 else tensor.clone()
    return copy.requires_grad_(copy.is_floating_point())


def _outcome(operation, leaves, structure):
    try:
        return _call(operation, leaves, structure)
    except Unmodelled:
        return REFUSED
    except Exception:
        return RAISES


def _compare(info, most):
    calls = [tree_flatten((each.input, each.args, each.kwargs)) for each in _samples(info, most)]
    calls = [call for call in calls if all(map(_is_ordinary, call[0]))]
    tally, wrong = Counter(), []
    for leaves, structure in calls:
        inputs = {str(at): leaf.detach() for at, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)}
        expected, recorded = _outcome(info.op, leaves, structure), _record(info.op, leaves, structure, inputs)
        try:
            tally[_verdict(recorded, inputs, expected)] += 1
        except Exception as error:
            shown = [(tuple(x.shape), x.dtype) if isinstance(x, torch.Tensor) else x for x in leaves]
            wrong.append(f"{info.full_name} {shown}: {str(error)[:300]}")
    return tally, wrong


def _is_ordinary(leaf):
    return not isinstance(leaf, torch.Tensor) or (leaf.layout is torch.strided and leaf.is_cpu)


def _record(operation, leaves, structure, inputs):
    def function(arguments, _):
        return _outcome(operation, [arguments.get(str(at), leaf) for at, leaf in enumerate(leaves)], structure)

    settings = Settings(lambda _: False, ("", 0))
    with contextlib.closing(SharedCache()) as cache:
        layouts = {name: Layout.dense(tensor.dtype, tensor.shape) for name, tensor in inputs.items()}
        observer = partial(GraphObserver, Task(layouts, LOWERINGS, settings, cache, (), ()))
        return launch.run_one(Program(function, {}, {}, observer), 0, None, settings)


def _verdict(recorded, inputs, expected):
    if not recorded.returned or recorded.record.obstacle:
        return "refused"
    recorded.record = recorded.record.graph
    if any(isinstance(event, Branch | Drawn | Read) for event in recorded.record.events):
        return "skipped"
    if not isinstance(recorded.result, list):
        assert expected == RAISES, "only the recorded run raises"
        return "raises"
    if expected == RAISES:
        with contextlib.suppress(Exception):
            execute([recorded], inputs)
            return "raises only for real"
        return "raises on this data"
    (found,) = execute([recorded], inputs)
    assert_same(found, expected, rtol=1e-3, atol=1e-3)
    assert list(map(_order, found)) == list(map(_order, expected)), "the strides differ"
    return "same"


def _order(tensor):
    if tensor is None or not tensor.numel():
        return None
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
