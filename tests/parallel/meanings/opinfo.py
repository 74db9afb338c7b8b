"""Holds the meanings against torch's own samples of its operations, in a process that alone imports those."""

import random
import traceback
import warnings
from functools import partial
from itertools import islice

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from tests.parallel.meanings.comparing import STYLES, Tally, draw, results, run, with_gradients
from tests.parallel.meanings.recording import Call, record_fixed

_MOST_ELEMENTS = 420  # of a sample's tensors, and of its results
_FIRST = 200  # samples that are chosen from


def serve(parent):
    """Answers each (name, how many samples for each dtype) with a Tally."""
    from torch.testing._internal.common_methods_invocations import op_db

    warnings.simplefilter("ignore")
    infos = {info.full_name: info for info in op_db}
    while True:
        name, most = parent.receive()
        try:
            parent.send(_tally(infos[name], most))
        except Exception:
            parent.send(Tally(wrong=[traceback.format_exc()]))


def _tally(info, most):
    rng, tally = random.Random(0), Tally()
    dtypes = {torch.float64: most, torch.int8: (most + 2) // 3, torch.bool: (most + 5) // 6}
    chosen = [
        (dtype, call)
        for dtype, count in dtypes.items()
        if dtype in info.supported_dtypes("cpu")
        for call in islice(calls_of(info, dtype, rng), count)
    ]
    for (dtype, call), recorded in zip(chosen, record_fixed([call for _, call in chosen]), strict=True):
        shapes = {name: (tensor.shape, tensor.dtype) for name, tensor in call.inputs.items()}
        if group := tally.replay(call.name, recorded, shapes):
            for style in STYLES:
                inputs = {name: _other(rng, name, tensor, dtype, style) for name, tensor in call.inputs.items()}
                tally.compare(call, recorded, group, inputs, {})
            tally.compare(call, recorded, group, call.inputs, {})
    return tally


def _other(rng, name, tensor, dtype, style):
    """An int64 is an index, so it stays one of the sample's own."""
    if tensor.dtype is torch.int64 or (tensor.dtype is torch.int32 and dtype is not torch.int32):
        values = tensor.reshape(-1).tolist()
        drawn = torch.tensor(rng.sample(values, len(values)), dtype=tensor.dtype).view(tensor.shape)
    else:
        drawn = draw(rng, tensor.shape, tensor.dtype, "ordinary" if name == "seed" else style)
    return tensor.clone().copy_(drawn)


def calls_of(info, dtype, rng):
    samples = list(enumerate(islice(info.sample_inputs("cpu", dtype, set_seed=True), _FIRST)))
    for number, sample in rng.sample(samples, len(samples)):
        leaves, structure = tree_flatten([sample.input, sample.args, sample.kwargs])
        tensors = {f"t{at}": leaf for at, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)}
        if any(each.layout is not torch.strided or each.is_complex() for each in tensors.values()):
            continue
        if sum(each.numel() for each in tensors.values()) > _MOST_ELEMENTS:
            continue
        function = partial(_apply, info.op, leaves, structure)
        inputs = {name: tensor.detach().clone() for name, tensor in tensors.items()}
        real = run(function, inputs, {})
        if isinstance(real, Exception) or not all(isinstance(each, torch.Tensor | int | float) for each in real):
            continue
        if (count := sum(torch.as_tensor(each).numel() for each in real)) > _MOST_ELEMENTS:
            continue
        both = with_gradients(function, [name for name, each in inputs.items() if each.is_floating_point()])
        seeded = {**inputs, "seed": draw(rng, (count,), torch.float64, "ordinary")}
        if dtype.is_floating_point and not isinstance(run(both, seeded, {}), Exception):
            function, inputs = both, seeded
        options = [leaf for leaf in leaves if not isinstance(leaf, torch.Tensor)]
        yield Call(f"sample {number} of {dtype} with {options}", function, inputs)


def _apply(operation, leaves, structure, arguments):
    first, args, options = tree_unflatten([arguments.get(f"t{at}", leaf) for at, leaf in enumerate(leaves)], structure)
    return results(operation(first, *args, **options))
