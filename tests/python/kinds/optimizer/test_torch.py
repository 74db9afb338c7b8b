"""Optimizers written in torch: torch.optim is proved unchanged, and nothing is that mixes coordinates."""

import pytest

import dpverify as dv
from dpverify.base.workers import run_tasks
from dpverify.layouts.kinds.optimizer.proof import attempt
from dpverify.loading.core.attempt import Proof
from dpverify.loading.core.registry import declared_on

pytest.importorskip("torch")
pytestmark = pytest.mark.slow

HEADER = """\
import math, time
import numpy as np
import torch
from torch.optim.adam import adam
import dpverify as dv

KEPT = torch.zeros(2)
TABLE = np.zeros(2)

def stepped(make, p, g, rate, **state):
    p = torch.nn.Parameter(p)
    p.grad = g
    optimizer = make([p], lr=rate)
    optimizer.state[p].update(state)
    optimizer.step()
    return p.detach()

@torch.no_grad()
def descend(p, g, rate):
    return p.add_(g, alpha=-rate)
"""
TEMPLATE = """
@dv.optimizer(state=2, shared=1)
def {name}(params, state, shared, means, rate):
    p, g, rows, step = torch.from_numpy(params), torch.tensor(means), torch.tensor(state), torch.tensor(shared[0])
    m, v = rows
    {body}
    return p.numpy(), torch.stack([m, v]), np.array([float(step)])
"""
FUNCTIONAL = (
    "adam([p], [g], [m], [v], [], [step], foreach={}, amsgrad=False, beta1=0.9, beta2=0.999, lr=float(rate), "
    "weight_decay=0.01, eps=1e-8, maximize=False)"
)
RIGHT = {
    "functional_adam": FUNCTIONAL.format(False),
    "foreach_adam": FUNCTIONAL.format(True),
    "adamw": "p = stepped(torch.optim.AdamW, p, g, rate, step=step, exp_avg=m, exp_avg_sq=v)",
    "first_step_of_radam": "p = stepped(torch.optim.RAdam, p, g, rate)",
    "rmsprop": "p = stepped(torch.optim.RMSprop, p, g, rate, step=step, square_avg=v)",
    "nesterov": "p = stepped(lambda *a, **k: torch.optim.SGD(*a, **k, momentum=0.9, nesterov=True), p, g, rate)",
    "lion": "p -= rate * torch.sign(0.9 * m + 0.1 * g); m.mul_(0.99).add_(g, alpha=0.01)",
    "decorated": "descend(p, g, rate)",
    "skips_overflow": "p = torch.where(g.isfinite(), p - rate * g, p); v = torch.zeros(len(p)) + KEPT[0]",
    "warm_up": "p -= g * (rate if step > 10 else rate * step.item() / 10) / math.sqrt(step + 1)",
    "in_float32": "p = (p.float() - rate * g.clamp(-1, 1).float()).double()",
    "clips_values": "p.grad = g; torch.nn.utils.clip_grad_value_([p], 1.0); p -= p.grad",
}
# Each with words from the reason.
NEVER_PROVED = {
    "norm": ("p -= g / g.norm()", "reads across"),
    "clips_the_norm": ("p.grad = g; torch.nn.utils.clip_grad_norm_([p], 1.0)", "reads across"),
    "adafactor": ("p = stepped(torch.optim.Adafactor, p, g, rate)", "reads across"),
    "largest": ("p -= g.abs().max()", "reads across"),
    "rare_branch": ("p = p.flip(0) if step.item() == 12345 else p", "flip is not known"),
    "rare_branch_on_the_rate": ("p = p.cumsum(0) if torch.tensor(rate) > 99 else p", "cumsum is not known"),
    "branch_on_values": ("p = p if g > 0 else -p", "a branch reads"),
    "equal": ("p = p if torch.equal(p, g) else -p", "reads across"),
    "length": ("p /= p.numel()", "the length of the slice"),
    "length_as_a_fill": ("p = torch.full(p.shape, p.size(0))", "the length of the slice"),
    "position": ("p[0] = 0", "by their position"),
    "positions_from_where": ("p = p + torch.where(g == g)[0]", "by their position"),
    "one_by_one": ("p = torch.stack([*p])", "reads across"),
    "as_a_list": ("p = torch.tensor(p.tolist()[::-1])", "one by one"),
    "outer_product": ("p = (p[:, None] * g).amax(1)", "reads across"),
    "reshaped": ("m, v = rows.reshape(-1, 2).T", "reshape moves"),
    "squeezed": ("p = p.squeeze()", "another shape"),
    "copied_only_when_long": ("torch.stack([p, g], 1)[:, 0].contiguous().zero_()", "copies or not"),
    "output_resized": ("out = torch.zeros(1); first = out[0]; torch.neg(g.float(), out=out); p += first", "resizes"),
    "sum_of_rows": ("p = rows.sum(0)", "order"),
    "computed_axis": ("p = rows.amax(step.long().item() - 1)", "computed axis"),
    "noise": ("p += torch.randn_like(p)", "not known"),
    "uninitialised": ("p = torch.empty_like(p)", "not known"),
    "rank": ("p += torch.distributed.get_rank()", "not known"),
    "address": ("p += p.data_ptr() % 2", "not known"),
    "text": ("p += len(f'{g}')", "not known"),
    "kept_tensor": ("KEPT[:1].add_(1); p += KEPT[0]", "outlives"),
    "kept_tensor_divided": ("kept = KEPT; kept /= 2", "outlives"),
    "kept_array": ("torch.from_numpy(TABLE).add_(1)", "outlives"),
    "integer_division": ("p = (p.long() // g.long()).double()", "int64"),
    "autograd": ("p.requires_grad_(); (p * g).backward(g)", "not known"),
}


def source_of(cases):
    return HEADER + "".join(TEMPLATE.format(name=name, body=body) for name, body in cases.items())


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """The proof attempt alone, so that no run can make up for it."""
    path = tmp_path_factory.mktemp("optimizers") / "in_torch.py"
    cases = {**RIGHT, **{name: body for name, (body, _) in NEVER_PROVED.items()}}
    path.write_text(source_of(cases))

    def trace():
        namespace = {"__name__": "in_torch"}
        exec(compile(path.read_text(), str(path), "exec"), namespace)
        found = {name: attempt(declared_on(namespace[name])[0], {}) for name in cases}
        namespace["torch"].optim.SGD.zero_grad = namespace["torch"].optim.SGD.step = lambda self: None
        return {**found, "patched": attempt(declared_on(namespace["nesterov"])[0], {})}

    return run_tasks([trace], jobs=1, timeout=600)[0]


@pytest.mark.parametrize("name", RIGHT)
def test_element_wise_code_is_proved(traced, name):
    assert isinstance(traced[name], Proof), traced[name].reason


@pytest.mark.parametrize("name", NEVER_PROVED)
def test_nothing_else_is(traced, name):
    assert NEVER_PROVED[name][1] in getattr(traced[name], "reason", "it was proved")


def test_torch_may_not_call_code_that_was_not_read(traced):
    assert "torch calls" in traced["patched"].reason


def test_a_whole_check(write):
    cases = {"adam_step": RIGHT["functional_adam"], "norm": NEVER_PROVED["norm"][0]}
    report = dv.check(write(source_of(cases), header=""), jobs=1, timeout=600)
    assert [result.verdict for result in report.results] == ["proved", "refuted"]
