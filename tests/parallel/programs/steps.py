"""The steps that random programs are made of.

On a rank every variable is a vector of k doubles. The reference holds those of all ranks, as the rows of a matrix.
A step makes `v` from the variables `a` and `b`, and may write to `a`. It may use the inputs too: `w` is a vector that
all ranks share, and `n` (integers below 3), `m` (booleans) and `z` (which may be NaN or infinite) have a row a rank.

"Right" and "wrong" say only what is likely. Real runs decide.
"""

from typing import NamedTuple


class Step(NamedTuple):
    rank: str
    right: list[str]
    wrong: list[str]


def _alike(rank, right=(), wrong=()):
    """An expression that serves a vector and a matrix alike."""
    return Step(f"v = {rank}", [f"v = {each}" for each in (rank, *right)], [f"v = {each}" for each in wrong])


def _collective(rank, right, wrong):
    """Each rank ends with the same vector, or the same number."""
    return Step(rank, *([f"v = ({each}).expand(owners, k).clone()" for each in side] for side in (right, wrong)))


ELEMENTWISE = [
    _alike("a + b", ["b + a", "a - -b", "torch.add(a, b / 2, alpha=2)"], ["a + b * (1 + 2**-10)", "a + b.abs()"]),
    _alike("a * b", ["((a + b) ** 2 - (a - b) ** 2) / 4"], ["a * b.clamp(max=100)"]),
    _alike("a * (b + 1)", ["a * b + a", "a.addcmul(a, b)"], ["a * b + 1"]),
    _alike("a / (b * b + 1)", ["a * (1 + b**2).reciprocal()"], ["a / (b * b + 1).clamp(min=1.0625)"]),
    _alike("a / b", ["a * b / (b * b)"], ["torch.where(b == 0, 0, a / b)", "a / b.abs()"]),
    _alike("a * b / b", [], ["a.clone()"]),
    _alike("a - a + b", [], ["b.clone()", "b + 0 * z"]),
    _alike("a.abs()", ["torch.maximum(a, -a)", "(a * a).sqrt()", "a * a.sign()"], ["a.relu()"]),
    _alike("a.sqrt() ** 2", ["a.sqrt() * a.sqrt()"], ["a.abs()", "a.clone()"]),
    _alike("a.relu()", ["a.clamp(min=0)", "torch.where(a > 0, a, 0)", "(a + a.abs()) / 2"], ["F.relu6(a)"]),
    _alike("torch.minimum(a, b)", ["-torch.maximum(-a, -b)", "torch.where(a > b, b, a)"], ["torch.fmin(a, b)"]),
    _alike("torch.where(a > b, a, w)", ["torch.where(b < a, a, w)"], ["torch.where(a >= b, a, w)"]),
    _alike("torch.where(a <= b, w, b)", [], ["torch.where(a > b, b, w)", "torch.where(a < b, w, b)"]),
    _alike("a * m", ["a * m.double()"], ["a.masked_fill(~m, 0)", "a * (m | (n == 2))"]),
    _alike("torch.where(m, z, a)", ["z.masked_fill(~m, 0) + a.masked_fill(m, 0)"], ["z * m + a * ~m"]),
    _alike("a + 0 * z", [], ["a.clone()"]),
    _alike("a + z.nan_to_num(0, 1, -1)", [], ["a + z.nan_to_num(0, 1, 1)", "a + torch.where(z.isfinite(), z, 0)"]),
    _alike("a + z.clamp(-2, 2)", ["a + z.clamp(max=2).clamp(min=-2)"], ["a + z.nan_to_num(0, 2, -2).clamp(-2, 2)"]),
    _alike("a.sigmoid()", ["1 / (1 + (-a).exp())"], ["1 - (-a).clamp(min=-9).sigmoid()"]),
    _alike("a.tanh().exp().log()", ["a.tanh()"], ["a.tanh().abs()"]),
    _alike("a.lerp(b, 0.25)", ["0.75 * a + 0.25 * b"], ["b.lerp(a, 0.25)"]),
    _alike("a / n.clamp(min=1)", ["torch.where(n == 2, a / 2, a)"], ["a / n", "a / (n + 1)"]),
    _alike("a + (n * 100).to(torch.int8)", ["a + torch.where(n == 2, -56, n * 100)"], ["a + n * 100"]),
    _alike("a * ((n - 1) // 2)", ["-a * (n == 0)"], ["a * torch.div(n - 1, 2, rounding_mode='trunc')"]),
]

ALONG = [
    _alike("a - b.mean(-1, keepdim=True)", ["a - (b / k).sum(-1, keepdim=True)"], ["a - b[..., :4].mean(-1, True)"]),
    _alike("a + b.amax(-1, keepdim=True)", ["a - (-b).amin(-1, keepdim=True)"], ["a + b.relu().amax(-1, True)"]),
    _alike("a * b.norm(dim=-1, keepdim=True)", ["a * (b * b).sum(-1, True).sqrt()"], ["a * b.norm(1, -1, True)"]),
    _alike("a.cumsum(-1)", ["a.sum(-1, True) - a.flip(-1).cumsum(-1).flip(-1) + a"], ["a.cumsum(-1).flip(-1)"]),
    _alike("a.tanh().softmax(-1)", ["a.tanh().log_softmax(-1).exp()"], ["a.tanh().exp() / k"]),
    _alike("a.flip(-1)", ["a[..., k - 1 - torch.arange(k)]"], ["a.roll(1, -1)"]),
    _alike("torch.cat([a[..., 1:], b[..., :1]], -1)", [], ["torch.cat([a[..., 1:], b[..., -1:]], -1)"]),
    _alike("F.pad(a, (2, 0))[..., :k]", ["F.pad(a, (2, -1))[..., :-1]"], ["F.pad(a, (2, 0), value=1)[..., :k]"]),
    _alike("a.gather(-1, n % k)", [], ["a.gather(-1, n.clamp(max=k - 1))"]),
    _alike("a.scatter_add(-1, n % k, b)", ["a + (0 * w + a * 0).scatter_add(-1, n % k, b)"], ["a + b"]),
    _alike(
        "a + b.argmax(-1, keepdim=True)", ["a + (-b).argmin(-1, True)"], ["a + k - 1 - b.flip(-1).argmax(-1, True)"]
    ),
    Step("v = torch.outer(a, w) @ b", ["v = a * (b @ w)[:, None]"], ["v = w * (a * b).sum(1, True)"]),
]

WRITES = [
    Step("a.add_(b); v = a", ["a += b; v = a"], ["v = a + b", "a += b; v = a.clone()"]),
    Step("v = a.view(-1); v.mul_(2)", ["v = a.mul_(2)", "v = a[:]; v += v"], ["v = a * 2"]),
    Step("v = a.clone(); v[1::2] = b[1::2]", ["v = torch.where(torch.arange(k) % 2 == 1, b, a)"], ["v = a.clone()"]),
    Step(
        "a[k // 2 :].neg_(); v = a + b", ["a[:, k // 2 :] *= -1; v = a + b"], ["a[:, (k + 1) // 2 :] *= -1; v = a + b"]
    ),
    Step(
        "v = a.clone(); v[-1] = b[0]",
        ["v = torch.cat([a[:, :-1], b[:, :1]], 1)"],
        ["v = a.clone(); v[:, 0] = b[:, -1]"],
    ),
    Step("v = b.clone(); a[m] = 1", ["v = b.clone(); a.masked_fill_(m, 1)"], ["a.masked_fill_(m, 1); v = b.clone()"]),
    Step(
        "t = torch.stack([a, b]); t.t()[0].zero_(); v = t.sum(0)",
        ["v = a + b; v[:, 0] = 0"],
        ["v = b.clone()", "v = a + b; v[:, :1] *= 0"],
    ),
    Step(
        "t = a.new_empty(2 * k); t[::2] = a; t[1::2] = b; v = t.view(k, 2)[:, 1] - t[:k]",
        ["v = b - torch.stack([a, b], 2).view(owners, -1)[:, :k]"],
        ["v = b - a"],
    ),
    Step("v = torch.empty_like(a); v[:3] = a[:3]; v[3:4] = 0", ["v = a * (torch.arange(k) < 3)"], ["v = a.clone()"]),
    Step("torch._foreach_mul_([a, b], 0.5); v = a - b", ["a /= 2; b /= 2; v = a - b"], ["v = (a - b) / 2"]),
]


def _gradient(loss, right, wrong):
    backward = f"p = a.clone().requires_grad_(); ({loss}).sum().backward(); v = p.grad"
    return Step(backward, [backward, *(f"v = {each}" for each in right)], [f"v = {each}" for each in wrong])


GRADIENTS = [
    _gradient("(p * b - w) ** 2", ["2 * (a * b - w) * b"], ["2 * (a * b - w)"]),
    _gradient("p.relu() * b", ["torch.where(a <= 0, 0, b)"], ["torch.where(a < 0, 0, b)"]),
    _gradient("p.abs() + p * b.detach()", ["a.sign() + b"], ["torch.where(a < 0, -1, 1) + b"]),
    _gradient("torch.maximum(p, b)", ["(a > b).double() + (a == b) / 2"], ["(a >= b).double()"]),
    _gradient("p.clamp(-1, 1) * b", ["torch.where(a.abs() <= 1, b, 0)"], ["torch.where(a.abs() < 1, b, 0)"]),
    _gradient("torch.where(m, p / b, 0)", [], ["torch.where(m, 1 / b, 0)"]),
    _gradient("p[..., 1:] * p[..., :-1]", ["F.pad(a, (1, -1)) + F.pad(a, (-1, 1))"], ["2 * F.pad(a, (1, -1))"]),
    _gradient("p.tanh().mean(-1)", ["(1 - a.tanh() ** 2) / k"], ["(1 - a.tanh() ** 2) / (k * owners)"]),
    _gradient("p.amax(-1)", [], ["(a == a.amax(1, True)).double()"]),
]


def _branch(condition, right, wrong):
    def lifted(conditions):
        return [f"v = torch.where({each}, a * 2, b)" for each in conditions]

    return Step(f"v = a * 2 if {condition} else b.clone()", lifted(right), lifted(wrong))


BRANCHES = [
    _branch("a.sum() > 0", ["a.sum(1, True) > 0", "a.mean(1, True) > 0"], ["a.sum(1, True) >= 0"]),
    _branch("b[0].item() == 7", ["b[:, :1] == 7"], ["b[:, :1] != b[:, :1]"]),
    _branch("m.any()", ["m.sum(1, True) > 0"], ["m[:, :2].any(1, True)"]),
    _branch("z[0].isnan()", ["z[:, :1] != z[:, :1]"], ["~z[:, :1].isfinite()"]),
    Step("v = a * max(b[0].item(), 1)", ["v = a * b[:, :1].clamp(min=1)"], ["v = a * b[:, :1].abs().clamp(min=1)"]),
    Step(
        "v = a.clone() if rank == 0 else a + b",
        ["v = a + b; v[0] = a[0]"],
        ["v = a + b; v[::2] = a[::2]", "v = a + b; v[:1] -= b[:1]"],
    ),
    Step(
        "v = a + b if k % 3 else a - b",
        ["v = a - b if k // 3 * 3 == k else a + b"],
        ["v = a - b if k == 3 else a + b"],
    ),
]

_SHARD = "s = -(-k // owners); t = F.pad(a, (0, s * owners - k)); u = a.new_empty(s)"

COLLECTIVES = [
    _collective("v = a.clone(); dist.all_reduce(v)", ["a.sum(0)", "a.mean(0) * owners"], ["a[:2].sum(0)"]),
    _collective("v = a / owners; dist.all_reduce(v)", ["a.mean(0)"], ["a.sum(0) / 2"]),
    _collective("v = a.clone(); dist.all_reduce(v, dist.ReduceOp.MAX)", ["a.amax(0)"], ["a.amax(0).relu()"]),
    _collective("v = a.clone(); dist.broadcast(v, 0)", ["a[0]"], ["a[-1]"]),
    _collective(
        "t = torch.cat([a * m, m.sum().view(1)]); dist.all_reduce(t); v = t[:k] / t[k]",
        ["(a * m).sum(0) / m.sum()"],
        ["(a * m).sum(0) / m.sum().clamp(min=1)", "(a * m / m.sum(1, True)).mean(0)"],
    ),
    _collective(
        f"{_SHARD}; dist.reduce_scatter_single(u, t); dist.all_gather_single(t, u * 2); v = t[:k]",
        ["2 * a.sum(0)"],
        ["owners * a.sum(0)"],
    ),
    _collective(
        "t = a.new_empty(owners * k); dist.all_gather_single(t, a.contiguous()); v = t.view(owners, k)[-1] * w",
        ["a[-1] * w"],
        ["a[min(1, owners - 1)] * w"],
    ),
    _collective(
        "t = (a[rank::owners] ** 2).sum(); dist.all_reduce(t); v = t * w",
        ["(a * a)[torch.arange(k) % owners, torch.arange(k)].sum() * w"],
        ["(a[0] * a[0]).sum() * w"],
    ),
    Step("dist.all_reduce(a); v = a - b", ["a.copy_(a.sum(0)); v = a - b"], ["v = a.sum(0) - b"]),
    Step(
        "t = a.clone(); h = dist.all_reduce(t, async_op=True); v = b * 2; h.wait(); v += t",
        ["v = b * 2 + a.sum(0)"],
        ["v = b * 2 + a"],
    ),
    Step(
        "t = a.abs().sum(); dist.all_reduce(t); v = b / t if t > 1 else b.clone()",
        ["v = b / a.abs().sum().clamp(min=1)"],
        ["v = b / a.abs().sum()"],
    ),
    Step(
        "v = a.clone(); dist.reduce(v, 0); v = v if rank == 0 else b.clone()",
        ["v = torch.cat([a.sum(0, True), b[1:]])"],
        ["v = torch.cat([a[:1], b[1:]])"],
    ),
]

# Whatever the reference, some data makes a rank raise, or hang.
FAILING = [
    Step("v = a + F.pad(w, (0, 1))[n]", ["v = a + F.pad(w, (0, 2))[n]"], []),
    _collective("v = a.clone(); (b[0] == 5 and rank > 0) or dist.all_reduce(v)", ["a.sum(0)"], []),
]
