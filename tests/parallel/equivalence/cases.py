"""Calls that use each row of the table of lowerings: those of the element prover's meanings, and these."""

import math
from functools import partial
from itertools import product

import torch
import torch.nn.functional as F

from dpverify.parallel.equivalence.lowerings.table import LOWERINGS
from tests.parallel.meanings.cases import MEANING_CASES

aten = torch.ops.aten
_FORWARD = aten._scaled_dot_product_flash_attention_for_cpu
_BACKWARD = aten._scaled_dot_product_flash_attention_for_cpu_backward


def _filled(x, *shape):
    """A tensor of that shape, made from the elements of x."""
    count = math.prod(shape)
    return x.reshape(-1).repeat(count)[:count].view(shape) * torch.linspace(-1, 1, count, dtype=x.dtype).view(shape)


def _masks(x, queries, keys):
    seen = torch.arange(keys) <= torch.arange(queries)[:, None]
    window = torch.where(seen & (torch.arange(keys) + 2 > torch.arange(queries)[:, None]), 0, -math.inf).to(x.dtype)
    none_in_a_row = _filled(x, 2, 1, queries, keys).index_fill(2, torch.tensor([0]), -math.inf)
    return {"none": None, "window": window, "bias": _filled(x, queries, keys), "blind": none_in_a_row}


def _attention(backward, heads, key_heads, queries, keys, mask, causal, scale):
    def case(x, y, z):
        q, k, v = _filled(x, 2, heads, queries, 2), _filled(y, 2, key_heads, keys, 2), _filled(z, 2, key_heads, keys, 2)
        options = {"attn_mask": _masks(x, queries, keys)[mask], "scale": scale}
        made = _FORWARD(q, k, v, 0.0, causal, **options)
        return _BACKWARD(_filled(z, *q.shape), q, k, v, *made, 0.0, causal, **options) if backward else made

    return case


_ATTENTIONS = [
    (2, 2, 3, 3, "none", False, None),
    (4, 2, 3, 3, "none", True, 0.5),
    (3, 1, 2, 4, "none", True, None),
    (1, 1, 4, 2, "none", True, -1.0),
    (1, 1, 4, 2, "none", True, 1.0),
    (1, 1, 2, 2, "window", False, -1.0),
    (2, 1, 1, 3, "bias", False, None),
    (2, 2, 4, 4, "window", False, None),
    (1, 1, 5, 2, "window", False, 2.0),
    (4, 2, 3, 2, "blind", False, None),
    (2, 2, 3, 3, "bias", True, None),
    (2, 2, 3, 1, "blind", True, 0.0),
]


def _stepped(kind, **options):
    def case(x, y, w, b):
        params = [x.requires_grad_(), w.requires_grad_()]
        optimizer = kind(params, lr=0.25, fused=True, **options)
        for x.grad, w.grad in ((y, b), (y * y, -b)):
            optimizer.step()
        return params

    return case


def _adams(kind):
    return [
        _stepped(kind, weight_decay=decay, amsgrad=flag, maximize=flag, betas=(0.25 + flag / 2, 0.875))
        for decay, flag in product((0, 0.5), (False, True))
    ]


def _complex(function):
    return lambda x, y, w, b: function(torch.complex(x, y), torch.complex(w, b), x)


def _backward(function, *tensors):
    """Calls it, and then its backward pass."""
    tensors = [tensor.detach().requires_grad_() for tensor in tensors]
    output = function(*tensors)
    return torch.autograd.grad(output, tensors, _filled(tensors[0].detach(), *output.shape))


def _layer(function, *shapes, **options):
    def case(x, y, z):
        tensors = [_filled(each, *shape) for each, shape in zip((x, y, z), shapes, strict=False)]
        return _backward(partial(function, **options), *tensors)

    return case


def _batch_norm(x, weight=None, bias=None, *, training, tracks=True):
    running = [_filled(x.detach(), x.shape[1]).abs() + start if tracks else None for start in (0, 1)]
    return F.batch_norm(x, *running, weight, bias, training, 0.25, 0.5)


def _group_norm(x, weight=None, bias=None, *, groups):
    return F.group_norm(x, groups, weight, bias, 0.5)


# The cases of each, and of its backward pass.
_LAYERS = {
    "convolution": [
        _layer(F.conv1d, (2, 4, 7), (2, 2, 3), (2,), stride=2, padding=3, dilation=2, groups=2),
        _layer(F.conv2d, (1, 2, 4, 3), (3, 2, 2, 3), stride=(2, 1), padding=(0, 1)),
        _layer(F.conv3d, (2, 1, 3, 2, 4), (1, 1, 2, 1, 1), stride=(1, 1, 2)),
        _layer(
            F.conv_transpose2d,
            (1, 2, 2, 3),
            (2, 2, 3, 2),
            (4,),
            stride=2,
            padding=(1, 0),
            output_padding=(1, 0),
            groups=2,
        ),
    ],
    "avg_pool2d": [
        _layer(F.avg_pool2d, (2, 4, 5), kernel_size=2, ceil_mode=True),
        _layer(F.avg_pool2d, (1, 1, 4, 3), kernel_size=3, stride=2, padding=1, ceil_mode=True),
        _layer(F.avg_pool1d, (1, 2, 5), kernel_size=3, stride=1, padding=1, count_include_pad=False),
    ],
    "avg_pool3d": [
        _layer(F.avg_pool3d, (1, 2, 3, 4), kernel_size=2, padding=(0, 1, 0), divisor_override=3),
        _layer(F.avg_pool3d, (1, 2, 3, 4), kernel_size=(1, 2, 3), stride=2, padding=(0, 0, 1), ceil_mode=True),
    ],
    "_adaptive_avg_pool2d": [_layer(F.adaptive_avg_pool2d, (1, 5, 2), output_size=3)],
    "_adaptive_avg_pool3d": [_layer(F.adaptive_avg_pool3d, (1, 1, 4, 2, 6), output_size=(2, 1, 4))],
    "max_pool2d_with_indices": [
        _layer(F.max_pool2d, (2, 4, 4), kernel_size=2),
        _layer(F.max_pool2d, (1, 1, 4, 5), kernel_size=3, stride=2, padding=1, ceil_mode=True),
        _layer(F.max_pool1d, (1, 2, 6), kernel_size=3, stride=1, padding=1, dilation=2),
    ],
    "max_pool3d_with_indices": [_layer(F.max_pool3d, (1, 2, 3, 3), kernel_size=2, stride=1, padding=(0, 1, 0))],
    "adaptive_max_pool2d": [_layer(F.adaptive_max_pool2d, (1, 5, 2), output_size=3)],
    "adaptive_max_pool3d": [_layer(F.adaptive_max_pool3d, (1, 1, 4, 2, 3), output_size=(2, 1, 2))],
    "native_batch_norm": [
        _layer(_batch_norm, (2, 2, 3), (2,), (2,), training=True),
        _layer(_batch_norm, (3, 2), training=True, tracks=False),
        _layer(_batch_norm, (1, 2, 2, 2), (2,), (2,), training=False),
    ],
    "native_group_norm": [
        _layer(_group_norm, (2, 4, 2, 2), (4,), (4,), groups=2),
        _layer(_group_norm, (2, 3), groups=1),
    ],
}

for _mode, _names in {
    "nearest": ("upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d"),
    "nearest-exact": ("_upsample_nearest_exact1d", "_upsample_nearest_exact2d", "_upsample_nearest_exact3d"),
    "linear": ("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"),
}.items():
    for _dims, _name in enumerate(_names, 1):
        _kind = _name.removeprefix("upsample_")[:-2] if _mode == "linear" else _mode
        _shape, _corners = (2, 1, *(3, 2, 2)[:_dims]), {"align_corners": True} if _mode == "linear" else {}
        _LAYERS[_name] = [
            _layer(F.interpolate, _shape, scale_factor=(2.5, 2, 1)[:_dims], mode=_kind),
            _layer(F.interpolate, _shape, size=(2, 5, 4)[:_dims], mode=_kind, **_corners),
        ]

OF_FIXED_SHAPES = {row: cases for name, cases in _LAYERS.items() for row in (name, f"{name}_backward")}

_OWN = {
    **OF_FIXED_SHAPES,
    "topk": [lambda x: _filled(x, 2, 5, 2).topk(3, 1), lambda x: _filled(x, 4, 2).topk(2, 0, largest=False)],
    "hardtanh_backward": [
        lambda x, y: aten.hardtanh_backward(y, x.sign(), -1, 1.5),
        lambda x: aten.hardtanh_backward(x, x.sign(), 0, 1),
    ],
    "hardswish": [lambda x: F.hardswish(3 * x)],
    "hardswish_backward": [
        lambda x, y: aten.hardswish_backward(y, 3 * x),
        lambda x: aten.hardswish_backward(x[:1], 3 * x[:1].sign()),
        lambda x: aten.hardswish_backward(x[:, :1], -3 * x[:, :1].sign()),
    ],
    "lift_fresh_copy": [lambda x: aten.lift_fresh_copy(x)],
    "_scaled_dot_product_flash_attention_for_cpu": [_attention(False, *each) for each in _ATTENTIONS],
    "_scaled_dot_product_flash_attention_for_cpu_backward": [_attention(True, *each) for each in _ATTENTIONS],
    "_fused_adam_": _adams(torch.optim.Adam),
    "_fused_adamw_": _adams(torch.optim.AdamW),
    "_fused_sgd_": [
        _stepped(torch.optim.SGD),
        _stepped(torch.optim.SGD, momentum=0.5, dampening=0.25, weight_decay=0.5),
        _stepped(torch.optim.SGD, momentum=0.5, nesterov=True, maximize=True),
    ],
    "_fused_adagrad_": [
        _stepped(torch.optim.Adagrad),
        _stepped(torch.optim.Adagrad, lr_decay=0.5, weight_decay=0.25, initial_accumulator_value=1, maximize=True),
    ],
    "polar": [lambda x, w: torch.polar(x, w)],
    "complex": [
        _complex(lambda z, c, x: [z * c, z * x, z * 2j, z * 3, z + c, z.sub(c, alpha=2), -z, z.sum(0), z.clone()]),
        _complex(lambda z, c, x: [torch.cat([z, x]), torch.stack([z, z]), z.repeat(2, 1), x.to(z.dtype), z + x]),
        _complex(lambda z, c, x: [z[torch.tensor([0, 0])], z.index_select(1, torch.tensor([0])), z.to(x.dtype)]),
        _complex(lambda z, c, x: [torch.zeros_like(z), z.new_zeros(2), x.sum(dtype=z.dtype), z.copy_(c), c.zero_()]),
    ],
    "conj_physical": [_complex(lambda z, c, x: z.conj_physical_())],
    "_conj_physical": [_complex(lambda z, c, x: aten._conj_physical(z)), lambda x: aten._conj_physical(x)],
    "arange": [
        lambda: torch.arange(0.5, 3, 0.5, dtype=torch.int64),
        lambda: torch.arange(-1.5, 4, 1.5, dtype=torch.int32),
        lambda: torch.arange(120, 135, 3, dtype=torch.int16).to(torch.int8),
    ],
    "constant_pad_nd": [lambda x: F.pad(x, (-2, 3)), lambda x: F.pad(x, (2, -2, 0, 1), value=-math.inf)],
    "sum": [lambda x: x.sum(1, dtype=torch.bool), lambda x: x.sum(dtype=torch.int64)],
    "any": [lambda x: x.any(dim=()), lambda batch: batch.any((0, 2))],
    "all": [lambda x: x.all(dim=()), lambda batch: batch.all((0, 2))],
    "index_put": [
        lambda batch, labels, s: aten.index_put(batch, [labels % 2, None, labels], s),
        lambda batch, rows, w: aten.index_put(batch, [None, rows], w, True),
    ],
    "nll_loss_backward": [
        lambda three, pair, s: aten.nll_loss_backward(three[:2], three.expand(2, 3), pair, None, 0, 1, s),
        lambda s, x, labels: aten.nll_loss_backward(s, x, labels, None, 1, -100, s),
        lambda s, three, pair: aten.nll_loss_backward(s, three, pair[0], three, 0, -100, s),
    ],
    "mse_loss_backward": [
        lambda x, y, z: aten.mse_loss_backward(z, x, y, 0),
        lambda s, x, w: aten.mse_loss_backward(s, w, x, 1),
    ],
}

CASES = {row: [*MEANING_CASES.get(row, ()), *_OWN.get(row, ())] for row in LOWERINGS}
