"""On torch's own samples, a recorded operation has the values, the strides and the errors of the real one."""

import pytest

pytest.importorskip("expecttest")  # torch's samples need it

from dpverify.base.processes import Process
from tests.parallel.fake.opinfo import serve

pytestmark = pytest.mark.slow

NAMES = """
add addmm cat clamp cumsum div.floor_rounding gather index_add index_select log_softmax masked_fill matmul mean
select_scatter slice_scatter sum where nn.functional.group_norm nn.functional.conv2d nn.functional.cross_entropy
nn.functional.embedding nn.functional.layer_norm nn.functional.pad.reflect nn.functional.softplus
""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def server():
    with Process(serve) as process:
        yield process


@pytest.mark.parametrize("name", NAMES)
def test_against_the_kernel(server, name):
    server.send((name, 2))
    tally, wrong = server.receive(300)
    assert not wrong
    assert tally["same"] and not tally["raises only for real"]
