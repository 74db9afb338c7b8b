"""A record at symbolic sizes serves only the sizes at which a real run does the same."""

import json
import os
import types

import numpy as np
import pytest
import torch
import torch.distributed as dist

import dpverify as dv
from dpverify.base.errors import InputError
from tests.parallel.checking import EQUAL, ERROR, ROWS, attempted, case, cases_in, rare, total


def sized(verdict, says="", prop=EQUAL, reference=lambda: 0, inputs=None, owners="2", **keywords):
    return case(verdict, prop, reference, inputs or {}, says, owners=owners, **keywords)


def fault(size):
    return 1 if size > rare() else 0


@sized("refuted", "760762")
def after_bytes_of_that_length(k):
    torch.zeros(k, dtype=torch.uint8)
    return fault(k)


@sized("refuted", "2147483648", reference=lambda k: k)
def count_wraps(k):
    return torch.ones((), dtype=torch.int32) * k


@sized("refuted", "2147483648", reference=lambda k: torch.ones((), dtype=torch.int32) * k)
def count_wraps_in_the_reference(k):
    return k


@sized("undecided", "does not fit float16", ERROR)
def count_in_half_precision(k):
    torch.full((1,), k, dtype=torch.half)
    return 0


@sized("refuted", "760762", ERROR)
def whole_float_in_a_tensor_of_integers(k):
    torch.ones(1, dtype=torch.long).mul_(k * 1.0 if fault(k) else k)
    return 0


@sized("undecided", "storage larger")
def output_that_grows(k):
    out = torch.zeros(1)
    torch.add(torch.ones(3), 1, out=out)
    out[:1] = 0
    return out[2] - 2


@sized("proved", reference=lambda x, rank: x.split([1, 2], 1)[rank].flatten(), inputs={"x": dv.reals(2, 3)})
def sends_uneven_blocks_and_receives_even_ones(x, rank):
    received = torch.empty(2 * (1 + rank))
    dist.all_to_all_single(received, x[rank], input_split_sizes=[1, 2])
    return received


@sized("undecided", "comes from a float", reference=lambda x: x[0], inputs=ROWS)
def indices_through_floats(x, k):
    return x[0][torch.arange(k, dtype=torch.float32).long()]


@sized("undecided", "pins k")
def bit_length(k):
    return fault(2 ** k.bit_length())


@sized("undecided", "pins k", inputs=ROWS)
def elements_of_a_shape(x):
    return fault(x.shape.numel())


@sized("refuted", "760762")
def type_in_a_module_that_is_loaded_late(k):
    is_whole = types.FunctionType((lambda size: type(size) is int).__code__, vars(types.ModuleType("late")))
    return fault(k) if is_whole(k) else 0


@sized("undecided", "not JSON serializable")
def caught_type_error(k):
    try:
        return fault(json.loads(json.dumps(k)))
    except TypeError:
        return 0


@sized("undecided", "sym_sum")
def caught_attribute_error(k):
    try:
        return fault(torch.sym_sum([k, k]))
    except AttributeError:
        return 0


@sized("undecided", "NumPy")
def writes_what_numpy_reads(k):
    array = np.zeros(1, dtype=np.int64)
    torch.from_numpy(array).add_(k)
    return fault(array[0])


@sized("undecided", "other than torch's operations")
def reads_what_numpy_wrote(k):
    array = np.zeros(1, dtype=np.int64)
    tensor = torch.from_numpy(array)
    array[0] = 1
    return ((tensor * k)[0] > rare()).long()


@sized("refuted", "760762")
def grows_a_tensor(k):
    return torch.zeros(1).resize_(2)[1] if fault(k) else 0


@sized("refuted", "760762", reference=total, inputs=ROWS)
def reads_a_buffer_in_flight(x, k, rank):
    work = dist.all_reduce(x[rank], async_op=True)
    if not fault(k):
        work.wait()
    result = x[rank].clone()
    work.wait()
    return result


@sized("undecided", "pins owners", owners="1..")
def rank_from_the_environment():
    return fault(int(os.path.expandvars("$RANK")))


@sized("undecided", "pins owners", owners="1..")
def ranks_of_the_world():
    return fault(len(dist.get_process_group_ranks(dist.group.WORLD)))


def gathered_in_place(x, k, rank, block):
    whole = torch.zeros(2 * k)
    whole[block * k : (block + 1) * k] = x[rank]
    dist.all_gather_into_tensor(whole, whole[block * k : (block + 1) * k])
    return whole


@sized("proved", reference=lambda x: x.flatten(), inputs=ROWS)
def gathers_from_its_own_block(x, k, rank):
    return gathered_in_place(x, k, rank, rank)


@sized("proved", reference=lambda x: x.flatten(), inputs=ROWS, k="2")
def gathers_from_its_own_block_at_one_size(x, k, rank):
    return gathered_in_place(x, k, rank, rank)


@sized("undecided", "also sends", reference=lambda x: x.flatten(), inputs=ROWS)
def gathers_from_the_first_block(x, k, rank):
    return gathered_in_place(x, k, rank, 0)


@sized("undecided", "also sends", reference=lambda x, rank: x[:, rank], inputs={"x": dv.reals(2, 2)}, k="1")
def exchanges_in_place_at_one_size(x, rank):
    dist.all_to_all_single(x[rank], x[rank])
    return x[rank]


@sized("undecided", "pins tp", k="1", over={"tp": "1.."}, per_node="tp")
def local_rank_with_any_ranks_on_a_node():
    return int(os.environ["LOCAL_RANK"])


@sized("undecided", "address", owners="1..")
def rank_compared_by_identity(rank):
    root = rare() % 256
    return int(rank is root)


@cases_in(globals())
def test_verdict(function, prop, verdict, says):
    found, reason = attempted(function, prop)
    assert found == verdict and says in reason, reason


@dv.distributed(lambda: None, inputs={}, owners="2")
def returns_text(k):
    return "large" if fault(k) else None


def test_text_is_no_result_at_any_size():
    with pytest.raises(InputError, match="at k=760762, owners=2, returns_text returns a value of type str"):
        attempted(returns_text, EQUAL)
