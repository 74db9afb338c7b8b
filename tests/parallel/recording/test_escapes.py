"""Data that leaves a tensor is followed, or else nothing is proved. Each fault shows for just one value of `n`."""

import copy
import json
import math
import pickle
import sys

import numpy as np
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import tensor_split
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils.dlpack import from_dlpack, to_dlpack

import dpverify as dv
from tests.parallel.checking import EQUAL, ERROR, attempted, case, cases_in, rare

PINNED = "more than 3 paths"
as_list = torch.Tensor.tolist


def escape(verdict, says="", prop=EQUAL, **keywords):
    return case(verdict, prop, lambda: 0, {"n": dv.integers(2)}, says, k="1", owners="1", **keywords)


def fault(value):
    return 1 if value == rare() else 0


def flags(n):
    return (n == rare()).long()


def infinite_once(n):
    return 1 / (n[0] - rare())


@escape("refuted")
def tolist_and_builtins(n):
    return fault(max(n.tolist()))


@escape("refuted")
def math_functions(n):
    return fault(math.fabs(float(n[0])))


@escape("refuted")
def deep_copy(n):
    return fault(copy.deepcopy(n)[0])


@escape("refuted")
def write_through_data(n):
    made = torch.zeros_like(n)
    made.data.copy_(flags(n))
    return made[0]


@escape("refuted")
def collective_of_objects(n):
    gathered = [None]
    dist.all_gather_object(gathered, {"number": n[0].item(), "tensor": n})
    return fault(gathered[0]["number"]) * fault(gathered[0]["tensor"][1])


@escape("refuted")
def inference_mode(n):
    with torch.inference_mode():
        return fault(n.sum().item())


@escape("refuted")
def hook_of_a_gradient(n):
    weight = torch.ones(2, requires_grad=True)
    weight.register_hook(lambda grad: grad * fault(n[0].item()))
    weight.sum().backward()
    return weight.grad[0]


@escape("refuted")
def shape_from_one_hot(n):
    return F.one_hot(flags(n)).shape[1] - 1


@escape("refuted")
def tensor_split_imported_by_name(n):
    return len(tensor_split(torch.zeros(4), flags(n)[:1])[0])


@escape("refuted")
def batch_sizes_of_a_packed_sequence(n):
    return torch._pad_packed_sequence(torch.zeros(2, 1), 1 + flags(n)[:1], False, 0.0, -1)[0].shape[1] - 1


@escape("refuted")
def asks_for_a_symbolic_integer(n):
    value = n[0].item()
    return 0 if isinstance(value, torch.SymInt) else fault(value)


@escape("refuted")
def method_taken_at_import(n):
    return fault(as_list(n)[0])


@escape("proved")
def whole_float_does_not_wrap(n):
    return torch.ones((), dtype=torch.int8) * (n[0].item() * 1.0) - n[0]


@escape("undecided", PINNED)
def key_of_a_dict(n):
    return {rare(): 1}.get(n[0].item(), 0)


@escape("undecided", PINNED)
def text(n):
    return 1 if f"{n[0]}" == str(rare()) else 0


@escape("undecided", PINNED)
def numpy_array(n):
    return fault(np.asarray(n)[0])


@escape("undecided", PINNED)
def dlpack_imported_by_name(n):
    return fault(from_dlpack(to_dlpack(n))[0])


@escape("undecided", "pickling")
def pickled(n):
    return fault(pickle.loads(pickle.dumps(n))[0])


@escape("undecided", "not JSON serializable")
def caught_type_error(n):
    try:
        return fault(json.loads(json.dumps(n[0].item())))
    except TypeError:
        return 0


@escape("undecided", "dispatch modes off")
def without_dispatch(n):
    with no_dispatch():
        hidden = n + 0
    return fault(hidden[0])


@escape("undecided", "dispatch modes off")
def without_modes(n):
    with _disable_current_modes():
        return fault(n[0].item())


@escape("undecided", "fakes its tensors")
def with_fake_tensors(n):
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        return fault(len(n))


@escape("undecided", "meta tensor")
def shape_of_a_masked_meta_tensor(n):
    return torch.empty(2, device="meta")[n == rare()].numel()


@escape("undecided", "asynchronous collective on memory")
def numpy_reads_a_buffer_in_flight():
    array = np.zeros(1)
    work = dist.all_reduce(torch.from_numpy(array), async_op=True)
    early = array[0]
    work.wait()
    return fault(early)


@escape("proved")
def numpy_reads_a_buffer_afterwards():
    array = np.zeros(1)
    dist.all_reduce(torch.from_numpy(array))
    return fault(array[0])


class Passing(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return super().__torch_dispatch__(operation, types, args, kwargs or {})


@escape("undecided", "through super()")
def subclass_that_calls_super(n):
    return fault((torch.Tensor._make_subclass(Passing, n) + 0)[0])


@escape("undecided", "TorchScript")
def tolist_in_torchscript(n):
    unit = torch.jit.CompilationUnit("def first(t: Tensor):\n    v: List[int] = t.tolist()\n    return v[0]\n")
    return fault(unit.first(n))


@escape("undecided", "torch.func")
def tolist_in_a_transform(n):
    return fault(torch.func.functionalize(lambda t: t.tolist()[0])(n))


@escape("undecided", "was not seeded")
def seed_of_the_process():
    return fault(torch.random.initial_seed())


@escape("undecided")
def state_of_the_generator():
    return fault(torch.get_rng_state()[:8].long().prod())


@escape("undecided", "empty_permuted")
def unwritten_memory_with_no_meaning():
    return fault(torch.empty_permuted((1,), (0,), dtype=torch.long)[0])


@escape("proved", prop=ERROR)
def only_printed(n):
    print(f"{n} {n[0]:d} {n[0].item() / 2:.3f}", round(n[1].item() / 3, 2))
    return 0


@escape("refuted", prop=ERROR)
def prints_a_rounded_infinity(n):
    print(round(infinite_once(n).item()))
    return 0


@escape("refuted", prop=ERROR)
def prints_a_vector_as_a_number(n):
    if n[0] == rare():
        print(f"{n:.3f}")
    return 0


@escape("undecided", "round()", ERROR)
def prints_a_quotient(n):
    print(1 / round(n[0].item() / 2 - rare()))
    return 0


@escape("refuted", prop=ERROR)
def infinity_in_a_list_of_integers(n):
    torch.tensor([infinite_once(n).item()], dtype=torch.long)
    return 0


@escape("refuted", prop=ERROR)
def fills_integers_with_an_infinity(n):
    torch.full((1,), infinite_once(n).item(), dtype=torch.long)
    return 0


@escape("refuted", prop=ERROR)
def probability_above_one(n):
    F.binary_cross_entropy(0.5 + flags(n), torch.ones(2))
    return 0


@escape("undecided", "address")
def compared_by_identity(n):
    seven = 7
    return int(n[0].item() - rare() is seven)


@escape("proved")
def compared_with_a_mark(n):
    mark = object()
    return int(n[0].item() is mark or n[0].item() is None)


@escape("undecided", "generator's state")
def state_of_a_generator(n):
    states = [torch.Generator().manual_seed(seed).get_state() for seed in (1, 2)]
    generator = torch.Generator().set_state(torch.where(n[0] == rare(), states[1], states[0]))
    return torch.randint(99, (), generator=generator) - torch.randint(99, (), generator=generator.manual_seed(1))


@escape("undecided", "without a tensor")
def unwritten_storage(n):
    return (torch.tensor([]).set_(torch.UntypedStorage(4))[0] == rare()).long()


@escape("undecided", "without a tensor")
def unwritten_typed_storage(n):
    return (torch.FloatTensor(torch.FloatStorage(1))[0] == rare()).long()


@escape("proved")
def deep_copy_has_its_own_storage(n):
    return (copy.deepcopy(n) - n).sum()


@cases_in(globals())
def test_verdict(function, prop, verdict, says, monkeypatch):
    monkeypatch.setattr(sys, "stdout", sys.__stdout__)  # what pytest captures, the program could read back
    found, reason = attempted(function, prop)
    assert found == verdict and says in reason, reason
