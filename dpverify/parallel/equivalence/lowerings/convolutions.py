"""Convolution in any number of dimensions, plain and transposed, forward and backward.

Tensors get the dimensions (batch, group, filter, channel), and then two for each dimension of the image. A sum over
filters or channels always comes last, so that a shard of either gives a partial sum.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import add, mul

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.equivalence.lowerings import halos
from dpverify.parallel.equivalence.lowerings.halos import Part
from dpverify.parallel.equivalence.lowerings.step import Lowering, Step, same
from dpverify.parallel.equivalence.lowerings.windows import arriving, gathered, require_elements, sliding
from dpverify.parallel.equivalence.rules import formulas
from dpverify.parallel.equivalence.values import blocks, tensors
from dpverify.parallel.equivalence.values.addresses import Sizes
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.tensors import Tensor

_BATCH, _FILTER, _CHANNEL, _IMAGE = 0, 2, 3, 4


class _Convolution:
    """It takes images to maps. A transposed convolution takes the maps to the images, with the same weight."""

    def __init__(
        self, step: Step, images: Sizes, maps: Sizes, weight: Tensor, groups: int, *options: Sequence[int]
    ) -> None:
        fits = len(images) == len(maps) == weight.dims and maps[1] % groups == 0
        if not fits or (images[0], images[1], maps[1]) != (maps[0], weight.shape[1] * groups, weight.shape[0]):
            raise Unmodelled("a convolution is not modelled on these shapes")
        self._step, self._groups = step, groups
        self._images, self._maps, self._shape = images, maps, weight.shape
        self._windows = sliding(images[2:], maps[2:], weight.shape[2:], *options)
        self._dims = range(_IMAGE, _IMAGE + 2 * len(self._windows), 2)
        self._weight = weight.unflatten(0, groups, maps[1] // groups).unsqueeze(_BATCH)
        for dim in self._dims:
            self._weight = self._weight.unsqueeze(dim)
        self._whole: Tensor | None = None
        self._parts: Mapping[int, Part] = {}  # by the dimension of the images

    def place(self, images: Tensor) -> None:
        """For the operand of a plain convolution, which may be a part of an image with its halo."""
        self._whole, self._parts = halos.placed(self._step.table, images, self._windows) or (None, {})

    def to_maps(self, images: Tensor) -> Tensor:
        summed = [_CHANNEL, *(dim + 1 for dim in self._dims)]
        return self._step.sum(summed, mul, self._patches(images), self._weight).reshape(*self._maps)

    def to_weight(self, images: Tensor, maps: Tensor) -> Tensor:
        maps = self._grouped(maps, _CHANNEL)
        for dim in self._dims:
            maps = maps.unsqueeze(dim + 1)
        return self._step.sum([_BATCH, *self._dims], mul, self._patches(images), maps).reshape(*self._shape)

    def to_images(self, maps: Tensor) -> Tensor:
        places = {dim: (part.first, part.whole.number) for dim, part in self._parts.items()}
        whole = halos.widened(maps, places) if places else None
        parts = self._parts if whole else {}
        maps, summed, cut = self._grouped(whole or maps, _CHANNEL), [_FILTER], []
        for at, (dim, own) in enumerate(zip(self._dims, self._windows, strict=True), 2):
            windows = parts[at].whole if at in parts else own
            if windows.are_tiles:  # a window and a tap make a position
                maps = maps.unsqueeze(dim + 1)
            else:
                maps = arriving(self._step, maps, dim, windows)
                summed.append(dim + 1)
            if at in parts:
                cut.append((dim, parts[at]))
        return self._in_runs(summed, maps, self._weight, cut).reshape(*self._images)

    def _in_runs(self, summed: Sequence[int], maps: Tensor, weight: Tensor, cut: Sequence[tuple[int, Part]]) -> Tensor:
        """Near the edge of a part, a position gets only some taps from the rank's own windows."""
        if not cut:
            return self._step.sum(summed, mul, maps, weight)
        (dim, part), *others = cut
        runs = []
        for start, count, taps in part.runs():
            chosen = [(0, len(taps))] if taps and len(taps) == part.whole.taps else [(tap, 1) for tap in taps or ()]
            near = maps.narrow(dim, start, count) if taps else maps
            sums = [
                self._in_runs(summed, near.narrow(dim + 1, *run), weight.narrow(dim + 1, *run), others)
                for run in chosen
            ]
            if sums:
                runs.append(self._step.map(lambda *each: ex.add(each), *sums))
            else:
                runs.append(
                    self._unreached(
                        summed, maps, {dim: count, **{at: each.own.length for at, each in others}}, taps is None
                    )
                )
        return tensors.cat(runs, dim)

    def _unreached(self, summed: Sequence[int], maps: Tensor, lengths: Mapping[int, int], is_outside: bool) -> Tensor:
        """What the zeros around an image get is of no use, so it is left unknown."""
        sizes = enumerate(tensors.broadcast([maps.shape, self._weight.shape]))
        shape = tuple(1 if dim in summed else lengths.get(dim, size) for dim, size in sizes)
        if not is_outside:
            return tensors.zeros(shape)
        return tensors.dense(
            blocks.piece(shape, formulas.unknown(self._step.table, shape, Facts(), "undefined")), shape
        )

    def _grouped(self, x: Tensor, lacking: int) -> Tensor:
        return x.unflatten(1, self._groups, x.shape[1] // self._groups).unsqueeze(lacking)

    def _patches(self, images: Tensor) -> Tensor:
        patches = self._grouped(self._whole or images, _FILTER)
        for at, (dim, windows) in enumerate(zip(self._dims, self._windows, strict=True), 2):
            part = self._parts.get(at)
            patches = gathered(self._step, patches, dim, part.whole if part else windows)
            patches = patches.narrow(dim, part.first, windows.number) if part else patches
        return patches


def _forward(
    step: Step,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Tensor:
    require_elements(step, "a convolution", x, weight)
    images, maps = (step.output.shape, x.shape) if transposed else (x.shape, step.output.shape)
    given = _Convolution(step, images, maps, weight, groups, stride, padding, dilation)
    if not transposed:
        given.place(x)
    result = given.to_images(x) if transposed else given.to_maps(x)
    return result if bias is None else step.map(add, result, bias.unsqueeze(1, x.dims - 2))


def _backward(
    step: Step,
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_shape: Sequence[int] | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    wanted: Sequence[bool],
) -> list[Tensor | None]:
    require_elements(step, "the backward pass of a convolution", grad, x, weight)
    images, maps = (grad, x) if transposed else (x, grad)
    given = _Convolution(step, images.shape, maps.shape, weight, groups, stride, padding, dilation)
    if not transposed:
        given.place(x)
    backwards = given.to_maps if transposed else given.to_images
    return [
        backwards(grad) if step.outputs[0] else None,
        given.to_weight(images, maps) if step.outputs[1] else None,
        step.sum([0, *range(2, grad.dims)], same, grad).reshape(grad.shape[1]) if step.outputs[2] else None,
    ]


LOWERINGS: Mapping[str, Lowering] = {"convolution": _forward, "convolution_backward": _backward}
