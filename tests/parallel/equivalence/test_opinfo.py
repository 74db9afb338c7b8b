"""The kernels that torch's own samples of its operations call, forward and backward, do what their lowerings say.

DPVERIFY_SAMPLES sets how many samples of each operation are taken.
"""

import os
import random
import traceback
import warnings
from itertools import islice

import pytest
import torch

pytest.importorskip("expecttest")  # torch's samples need it

from dpverify.base.processes import Process
from tests.parallel.equivalence.calls import made_by
from tests.parallel.equivalence.kernels import Tally
from tests.parallel.meanings.opinfo import calls_of
from tests.parallel.meanings.test_opinfo import OPERATIONS

pytestmark = pytest.mark.slow

_MORE = ["nn.functional.scaled_dot_product_attention", "slice_scatter", "masked.softmax", "vdot"]


def _serve(parent):
    """Importing the samples changes torch's settings, so a process of its own does that."""
    try:
        from torch.testing._internal.common_methods_invocations import op_db

        warnings.simplefilter("ignore")
        rng, tally, seen = random.Random(os.environ.get("DPVERIFY_SEED", 0)), Tally(), set()
        most = int(os.environ.get("DPVERIFY_SAMPLES", 2))
        for info in (info for info in op_db if info.full_name in (*OPERATIONS, *_MORE)):
            for dtype, count in {torch.float64: most, torch.int8: most // 2, torch.bool: most // 4}.items():
                samples = islice(calls_of(info, dtype, rng), count * (dtype in info.supported_dtypes("cpu")))
                for call in made_by([(each.function, each.inputs, {}) for each in samples]):
                    if call.signature not in seen:
                        seen.add(call.signature)
                        tally.check(rng, call, min(most // 2, 4))
        parent.send(tally)
    except Exception:
        parent.send(Tally(wrong=[traceback.format_exc()]))


def test_each_kernel_that_the_samples_call():
    with Process(_serve) as server:
        tally = server.receive()
    print(f"{tally.compared.total()} calls of {len(+tally.compared)} rows, and {tally.raised} that raise")
    assert not tally.wrong, "\n".join(tally.wrong[:30])
    assert len(+tally.compared) > 100
