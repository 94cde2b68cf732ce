"""The convolution prims as other prims: fused sums for a few filters, and products for many."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from operator import mul
from typing import NamedTuple

from ..._core.dtypes import widened
from ..._core.layout import Shape
from ..._core.spec import spec_of
from ..._prims import Tensor, assemble, assign, contiguous, empty, make_ready, nn
from ..._prims.assembly import MOST_FUSED
from ..._prims.nn import FEW_FILTERS, Window, Windows
from ..._prims.products import product_in, product_like, style_for
from ..blocks import blocks
from ..layouts import finish
from ..precision import widen
from ..totals import total
from .common import runs_along_channels
from .padding import with_margins
from .windows import overlap_add, padded_for, slide

_FEWEST_COLUMNS = 256


def _inside(windows: Windows) -> Windows:
    return tuple([window._replace(before=0, after=0) for window in windows])


def _column_blocks(patches: Tensor, count: int) -> Iterator[tuple[object, ...]]:
    """Cut the samples and places so that a copy of each block's patches is small."""
    spec = patches._spec
    shape = (spec.shape[0], *spec.shape[-count:])
    most = max(style_for(patches).block_bytes * math.prod(shape) // spec.nbytes, _FEWEST_COLUMNS)
    for samples, *region in blocks(shape, spec.numel if spec.is_contiguous else most):
        yield (samples, ..., *region)


def convolution(
    input: Tensor, weight: Tensor, *, windows: Windows, groups: int, is_quantized: bool
) -> Tensor:
    (batch, _, *sizes), (filters, depth, *taps) = input._spec.shape, weight._spec.shape
    count, shape = len(windows), (batch, filters, *map(Window.places, windows, sizes))
    if not (input._spec.numel and weight._spec.numel):
        return widen(input.new_zeros(shape))
    is_depthwise = depth == 1 and filters == groups
    if windows != _inside(windows):
        padded = padded_for(input, windows, per_channel=is_depthwise)
        return nn.convolved(padded, weight, _inside(windows), groups)
    patches = slide(input, windows)
    if is_depthwise and runs_along_channels(input):
        weight = contiguous(weight.movedim(0, -1)).movedim(-1, 0)
        make_ready(weight)  # Or the kernel would gather it from where it was.
    if filters // groups > FEW_FILTERS:
        return _multiply_columns(weight.reshape(groups, filters // groups, -1), patches, shape)
    patches = patches.view(batch, groups, 1, depth, *taps, *shape[2:])
    factors = weight.view(groups, filters // groups, depth, *taps, *[1] * count)
    return total(widen(patches) * widen(factors), tuple(range(3, 4 + count))).view(shape)


def _multiply_columns(matrices: Tensor, patches: Tensor, shape: Shape) -> Tensor:
    """Multiply each group's filters by its patches, copying a bounded block of those at a time."""
    (groups, _, terms), count = matrices._spec.shape, len(shape) - 2
    dtype = widened(patches._spec.dtype)

    def product(block: Tensor) -> Tensor:
        samples, sizes = block._spec.shape[0], block._spec.shape[-count:]
        columns = block.reshape(samples, groups, terms, -1)
        return product_in(dtype, matrices, columns).view(samples, shape[1], *sizes)

    indices = list(_column_blocks(patches, count))
    if len(indices) == 1:
        return product(patches)
    result = empty(spec_of(dtype, shape))
    for index in indices:
        assign(result[index], product(patches[index]))
    return result


def matched_filters(input: Tensor, output: Tensor, *, windows: Windows, groups: int) -> Tensor:
    spec = nn.matched_filters.describe(input._spec, output._spec, windows=windows, groups=groups)
    (filters, depth, *taps), (batch, _, *places) = spec.shape, output._spec.shape
    if not (input._spec.numel and output._spec.numel):
        return widen(input.new_zeros(spec.shape))
    if windows != _inside(windows):
        padded = padded_for(input, windows, per_channel=depth == 1 and filters == groups)
        return nn.matched_filters(padded, output, windows=_inside(windows), groups=groups)  # type: ignore[no-any-return]
    patches, count, own = slide(input, windows), len(windows), filters // groups
    if own <= FEW_FILTERS:
        patches = patches.view(batch, groups, 1, depth, *taps, *places)
        factors = output.view(batch, groups, own, *[1] * (1 + count), *places)
        dims = 0, *range(4 + count, 4 + 2 * count)
        return total(widen(patches) * widen(factors), dims).view(spec.shape)
    like, result = spec_of(spec.dtype, (groups, own, depth * math.prod(taps))), None
    for index in _column_blocks(patches, count):
        factors = output[index].flatten(2).unflatten(1, (groups, own))
        columns = patches[index].reshape(len(factors), groups, like.shape[-1], -1)
        part = product_like(factors, columns.mT, like)
        result = part if result is None else result + part
    return finish(result.reshape(spec.shape), spec.dtype)  # type: ignore[union-attr]


class _Phase(NamedTuple):
    """The results, one stride apart from `start` on, that are a convolution with some taps."""

    start: int
    length: int
    taps: range  # They count down.
    window: Window


def _phases(window: Window, places: int, size: int) -> list[_Phase]:
    """Split one dimension of a transposed convolution. Those that no tap reaches have none."""
    _, stride, dilation, before, _ = window
    common, phases = math.gcd(stride, dilation), []
    for start in range(min(stride, size)):
        hits = [tap for tap in range(window.taps) if not (start + before - tap * dilation) % stride]
        taps = range(hits[-1], -1, -stride // common) if hits else range(0)
        length, margin = (
            len(range(start, size, stride)),
            (taps.start * dilation - start - before) // stride,
        )
        own = Window(len(taps), 1, dilation // common, margin)
        after = own.reach(length) - margin - places
        phases.append(_Phase(start, length, taps, own._replace(after=after)))
    return phases


def _by_phases(
    input: Tensor, weight: Tensor, windows: Windows, groups: int, sizes: Shape
) -> Tensor:
    """Interleave a convolution for each place within a stride. They share one padded input."""
    (batch, _, *places), dtype = input._spec.shape, widened(input._spec.dtype)
    turned = weight.unflatten(0, (groups, -1)).transpose(1, 2)
    spec = spec_of(dtype, (batch, groups * turned.size(1), *sizes))
    choices = list(map(_phases, windows, places, sizes))
    used = [[phase.window for phase in phases if phase.taps] for phases in choices]
    margins = [
        (max([0, *[w.before for w in own]]), max([0, *[w.after for w in own]])) for own in used
    ]
    is_depthwise = turned.shape[1:3] == (1, 1)
    is_cropped = any(w.before < 0 or w.after < 0 for own in used for w in own)
    if all(w.stride == 1 for w in windows) and not is_cropped:  # The one convolution pads itself.
        margins = [(0, 0)] * len(windows)
    padded = with_margins(input, margins, channels_last=is_depthwise and runs_along_channels(input))
    strides = (*spec.strides[:2], *map(mul, spec.strides[2:], [w.stride for w in windows]))
    pieces, regions = [], []
    for phases in itertools.product(*choices):
        starts, lengths, taps, own = zip(*phases, strict=True)
        regions.append(
            (
                spec_of(dtype, spec.shape[:2] + lengths, strides),
                sum(map(mul, starts, spec.strides[2:])),
            )
        )
        if not all(taps):
            pieces.append(input.new_zeros(()))
            continue
        filters = turned[(..., *[slice(each.start, None, each.step) for each in taps])].flatten(
            0, 1
        )
        rest = [(w.before - a, w.after - b) for w, (a, b) in zip(own, margins, strict=True)]
        cropped = with_margins(padded, [(min(before, 0), min(after, 0)) for before, after in rest])
        pairs = zip(own, rest, strict=True)
        own = tuple([w._replace(before=max(a, 0), after=max(b, 0)) for w, (a, b) in pairs])
        pieces.append(nn.convolved(cropped, filters, own, groups))
    return pieces[0] if len(pieces) == 1 and all(taps) else assemble(spec, pieces, regions)


def transposed_convolution(
    input: Tensor, weight: Tensor, *, windows: Windows, groups: int, sizes: Shape
) -> Tensor:
    """Each input element adds in a whole kernel."""
    (batch, channels, *places), filters = input._spec.shape, weight._spec.shape[1]
    if not (input._spec.numel and weight._spec.numel and math.prod(sizes)):
        return widen(input.new_zeros((batch, groups * filters, *sizes)))
    phases = math.prod([window.stride for window in windows])
    overlaps = any(window.span > window.stride for window in windows)
    if phases == 1 or (overlaps and phases <= MOST_FUSED):
        return _by_phases(input, weight, windows, groups, sizes)
    grouped = weight.unflatten(0, (groups, -1))
    columns = input.reshape(batch, groups, channels // groups, math.prod(places))

    def part(block: tuple[slice, ...]) -> Tensor:
        chosen = grouped[(..., *block)]
        product = product_in(widened(input._spec.dtype), chosen.flatten(2).transpose(1, 2), columns)
        return product.view(batch, groups * filters, *chosen.shape[3:], *places)

    return overlap_add(part, windows, sizes)
