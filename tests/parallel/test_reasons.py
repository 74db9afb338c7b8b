"""What an undecided result names, where the tensors can be run but are too large for the element prover."""

import pytest
import torch

import dpverify as dv
from tests.parallel.checking import EQUAL, checked


@dv.distributed(lambda x: x.abs(), inputs={"x": dv.reals(2**21)}, owners=1)
def branches(x):
    return x.abs() if x[0] > 0 else torch.abs(x)


@pytest.mark.slow
@pytest.mark.lengthy
def test_the_whole_tensor_provers_obstacle_is_not_hidden_by_the_size():
    assert "it branches on data" in checked(branches, EQUAL, timeout=60).reason
