"""Reductions over pooling windows, and their derivatives.

A gradient is gathered, not scattered: each element of the input looks at the few windows that may
reach it. That takes one pass, with no writes to order.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..._core import dtypes
from ..._core.dtypes import DType
from ..._core.layout import Shape
from ..._core.spec import Spec
from ..._kernel.reductions import MAX, MIN
from ..._prims import Tensor, composite, constant_in, detached, make_ready, positions, reduce, view
from ..._prims.nn import Window, Windows
from ..indexing.offsets import added, scaled
from ..layouts import finish, is_channels_last
from ..precision import widen
from ..totals import total
from .common import along
from .windows import slide


def tap_dims(patches: Tensor, count: int) -> tuple[int, ...]:
    return tuple(range(patches.ndim - 2 * count, patches.ndim - count))


def numbered(sizes: Shape) -> Tensor:
    """Return each element's place in an image, in a type that has room for more."""
    count = math.prod(sizes)
    return view(positions(count, dtypes.int32 if count < 1 << 30 else dtypes.int64), sizes, None)


def winners(patches: Tensor, maxima: Tensor, where: Tensor, count: int) -> Tensor:
    """Say where the maxima of (..., *taps, *places) are, given each tap's place or a larger one."""
    # The first maximum wins, but the last NaN does, so a NaN's position counts down from -1.
    is_best = patches == maxima[(..., *[None] * count, *[slice(None)] * count)]
    others = (~where).where(patches != patches, where._spec.dtype._highest)
    first = reduce(MIN, where.where(is_best, others), tap_dims(patches, count), False)
    return first.where(first >= 0, ~first)


def _lowest_padded(input: Tensor, windows: Windows) -> Tensor:
    if input._spec.dtype in dtypes.FLOAT8:
        raise NotImplementedError(f"{input.dtype} is not supported; convert it with float()")
    return slide(input, windows, input._spec.dtype._lowest, per_channel=True)


def _winners_among(input: Tensor, windows: Windows, where: Tensor) -> Tensor:
    count, patches = len(windows), _lowest_padded(detached(input), windows)
    return winners(patches, reduce(MAX, patches, tap_dims(patches, count), False), where, count)


def window_winners(input: Tensor, windows: Windows) -> Tensor:
    numbers = numbered(input._spec.shape[-len(windows) :])
    return _winners_among(input, windows, slide(numbers, windows, numbers.numel()))


class _Cover:
    """Views what pooling gave as (..., *nearby, strides, 1, strides, 1, ...).

    Each dimension of the input is cut into strides, whose elements have the same windows nearby.
    """

    def __init__(self, input: Spec, windows: Windows) -> None:
        count = len(windows)
        self._input, self._rank, self._pairs = (
            input,
            3 * count,
            list(zip(windows, input.shape[-count:], strict=True)),
        )
        self._nearby = [self._reversed(*pair) for pair in self._pairs]

    @staticmethod
    def _reversed(window: Window, size: int) -> Window:
        _, stride, dilation, before, _ = window
        margin = (window.span - 1 - before) // stride
        taps = window.taps if stride == 1 else margin + 1 + (stride - 1 + before) // stride
        own = Window(taps, 1, dilation if stride == 1 else 1, margin)
        return own._replace(after=own.reach(-(-size // stride)) - margin - window.places(size))

    def around(self, pooled: Tensor) -> Tensor:
        patches = slide(pooled, self._nearby, per_channel=True)
        return patches[(..., *[slice(None), None] * len(self._nearby))]

    def _counted(self, count: int, dim: int, dtype: DType) -> Tensor:
        return along(positions(count, dtype), dim, self._rank)

    def _within(self, axis: int, dtype: DType) -> Tensor:
        window, size = self._pairs[axis]
        return self._counted(min(window.stride, size), len(self._pairs) + 2 * axis + 1, dtype)

    def taps(self, numbers: Spec) -> Tensor:
        """Return where each element is within its stride, as `numbered` does."""
        steps = enumerate(numbers.strides)
        return added([scaled(self._within(axis, numbers.dtype), step) for axis, step in steps])

    def places(self, numbers: Spec) -> Tensor:
        """Return where each element of an image is, as `numbered` does."""
        parts = []
        for axis, (window, size) in enumerate(self._pairs):
            whole = self._counted(
                -(-size // window.stride), len(self._pairs) + 2 * axis, numbers.dtype
            )
            place = scaled(whole, window.stride) + self._within(axis, numbers.dtype)
            parts.append(scaled(place, numbers.strides[axis]))
        return added(parts)

    def reaching(self, terms: Tensor) -> Tensor:
        """Put zeros where a window that is not dilated misses the element."""
        for axis, ((window, _), own) in enumerate(zip(self._pairs, self._nearby, strict=True)):
            if window.taps != own.taps * window.stride:
                steps = (own.before - self._counted(own.taps, axis, dtypes.int32)) * window.stride
                taps = steps + window.before + self._within(axis, dtypes.int32)
                terms = terms.where((taps >= 0) & (taps < window.taps), 0)
        return terms

    def added_up(self, terms: Tensor) -> Tensor:
        """Return the sum over the nearby windows, laid out as the input is."""
        spec, count = self._input, len(self._pairs)
        first = len(spec.shape) - count
        lengths = [(-(-size // w.stride), min(w.stride, size)) for w, size in self._pairs]
        terms = terms.expand(
            *terms._spec.shape[: first + count], *[n for pair in lengths for n in pair]
        )
        sums = total(terms, tuple(range(first, first + count)))
        whole = sums.view(*spec.shape[:first], *map(math.prod, lengths))
        return finish(
            whole[(..., *map(slice, spec.shape[first:]))], spec.dtype, is_channels_last(spec)
        )


@composite
def window_maxima(input: Tensor, *, windows: Windows) -> Tensor:
    patches = _lowest_padded(input, windows)
    return reduce(MAX, patches, tap_dims(patches, len(windows)), False)


@window_maxima.derivative("input")
def _of_maxima(grad: Tensor, input: Tensor, windows: Windows) -> Tensor:
    cover, count = _Cover(input._spec, windows), len(windows)
    if all(w.taps == w.stride and (w.dilation, w.before) == (1, 0) for w in windows):
        # Each element is in one window. A kernel that needs no window's place has longer loops.
        taps = numbered(tuple([window.taps for window in windows]))
        found = _winners_among(input, windows, taps[(..., *[None] * count)])
        own = cover.taps(taps._spec)
    else:
        found = window_winners(input, windows)
        own = cover.places(numbered(input._spec.shape[-count:])._spec)
    is_winner = cover.around(found) == own
    result = cover.added_up(cover.around(widen(grad)).where(is_winner, 0))
    make_ready(result)  # In a kernel with other axes, each element would find the winners again.
    return constant_in(result, input)


@composite
def window_sums(input: Tensor, *, windows: Sequence[Window]) -> Tensor:
    """Add up windows that are not dilated, in a wide type."""
    patches = slide(input, windows, per_channel=True)
    wide = patches.long() if input._spec.dtype._is_integer else widen(patches)
    return total(wide, tap_dims(patches, len(windows)))


@window_sums.derivative("input")
def _of_sums(grad: Tensor, input_spec: Spec, windows: Windows) -> Tensor:
    cover = _Cover(input_spec, windows)
    return cover.added_up(cover.reaching(cover.around(grad)))
