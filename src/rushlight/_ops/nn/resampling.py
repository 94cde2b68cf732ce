"""Resizing, one dimension at a time, by small tables of positions and weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from ..._core import dtypes, layout
from ..._core.dtypes import Array, DType
from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._prims import Tensor, cast, clone, composite, copy, from_array, gather, view
from ..checks import check_choice, check_floating
from ..totals import total
from .adaptive_pooling import adaptive_average
from .common import along, check_filled, finish_like, runs_along_channels

Numbers = TypeVar("Numbers", Array, Tensor)

_SPATIAL_DIMS = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}
_MODES = ("nearest", "nearest-exact", "area", *_SPATIAL_DIMS)
_MOST_TABLES = 32


def _cubic_near(distance: Numbers, slope: float) -> Numbers:
    return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1


def _cubic_far(distance: Numbers, slope: float) -> Numbers:
    return ((slope * distance - 5 * slope) * distance + 8 * slope) * distance - 4 * slope


def cubic_weights(fraction: Numbers) -> list[Numbers]:
    """Return the weights of the four samples around a point this far past the second one."""
    rest, slope = 1 - fraction, -0.75
    return [
        _cubic_far(fraction + 1, slope),
        _cubic_near(fraction, slope),
        _cubic_near(rest, slope),
        _cubic_far(rest + 1, slope),
    ]


def _triangle(distance: Array) -> Array:
    return (1 - distance).clip(0, None)


def _cubic(distance: Array) -> Array:
    far = _cubic_far(np.minimum(distance, 2), -0.5)
    return np.where(distance < 1, _cubic_near(distance, -0.5), far)


def _lanczos(distance: Array) -> Array:
    return np.where(distance < 3, np.sinc(distance) * np.sinc(distance / 3), 0)


# The modes that can antialias, each with its filter and how many samples that reaches.
_FILTERS = {"bilinear": (_triangle, 1), "bicubic": (_cubic, 2), "lanczos": (_lanczos, 3)}


def _step(old: int, new: int, factor: float | None, align_corners: bool, real: Any) -> Any:
    """Return the distance between output samples, rounded as PyTorch rounds it."""
    if align_corners:
        return real(old - 1) / real(new - 1) if new > 1 else real(0)
    return real(1 / factor) if factor else real(old) / real(new)


def _point_taps(old: int, centres: Array, is_cubic: bool) -> tuple[Array, Array]:
    centres = centres if is_cubic else np.maximum(centres, 0)
    below = np.minimum(np.floor(centres), old - 1)
    fraction = np.clip(centres - below, 0, 1)
    weights = cubic_weights(fraction) if is_cubic else [1 - fraction, fraction]
    taps = below.astype(np.int64) + np.arange(len(weights))[:, None] - is_cubic
    return np.clip(taps, 0, old - 1), np.stack(weights)


def _antialiased_taps(old: int, new: int, step: Any, mode: str) -> tuple[Array, Array]:
    """Stretch the filter over a whole step, and rescale the part of it that is in the image."""
    stretch = max(step, 1)
    weigh, reach = _FILTERS[mode]
    radius = reach * stretch
    centres = step * (np.arange(new, dtype=step.dtype) + 0.5)
    starts = np.maximum((centres - radius + 0.5).astype(np.int64), 0)
    stops = np.minimum((centres + radius + 0.5).astype(np.int64), old)
    taps = starts + np.arange(max((stops - starts).max(), 1))[:, None]
    distance = np.abs((taps.astype(step.dtype) - centres + 0.5) / stretch)
    weights = weigh(distance) * (taps < stops)
    sums = weights.sum(0)
    return np.clip(taps, 0, np.maximum(stops - 1, 0)), weights / np.where(sums, sums, 1)


@lru_cache(maxsize=_MOST_TABLES)
def _taps(
    old: int,
    new: int,
    factor: float | None,
    mode: str,
    align_corners: bool,
    antialias: bool,
    dtype: DType,
) -> tuple[Array, Array]:
    """Return the (taps, new) positions that each output sample reads, and their weights."""
    real = dtype._numpy.type
    step = _step(old, new, factor, align_corners, real)
    if antialias:
        return _antialiased_taps(old, new, step, mode)
    # Rounding once from float64 matches the fused multiply-add in PyTorch's kernels.
    shift = 0.0 if align_corners else 0.5
    centres = (float(step) * (np.arange(new) + shift) - shift).astype(real)
    return _point_taps(old, centres, mode == "bicubic")


@composite
def _weighted_sum(input: Tensor, *, dim: int, taps: Array, weights: Array) -> Tensor:
    shape, strides = list(input._spec.shape), list(input._spec.strides)
    table = (len(taps), *[1] * dim, -1, *[1] * (input.ndim - dim - 1))
    offsets = from_array((taps * strides[dim]).reshape(table))
    shape[dim], strides[dim] = taps.shape[1], 0
    samples = gather(input, spec_of(input._spec.dtype, (len(taps), *shape), (0, *strides)), offsets)
    return total(samples * from_array(weights.reshape(table)), (0,))


@_weighted_sum.derivative("input")
def _of_weighted_sum(
    grad: Tensor, input_spec: Spec, dim: int, taps: Array, weights: Array
) -> Tensor:
    """The tables are turned round, so that each input sample gathers from those that read it."""
    size, (tap, readers) = input_spec.shape[dim], weights.nonzero()
    order = np.argsort(taps[tap, readers], kind="stable")
    tap, readers = tap[order], readers[order]
    sources = taps[tap, readers]
    slots = np.arange(len(sources)) - np.searchsorted(sources, sources)
    shape = slots.max(initial=0) + 1, size
    turned, shares = np.zeros(shape, np.int64), np.zeros(shape, weights.dtype)
    turned[:, sources] = readers  # So that a spare slot spreads no NaN any further.
    turned[slots, sources], shares[slots, sources] = readers, weights[tap, readers]
    sums = _weighted_sum(grad, dim=dim, taps=turned, weights=shares)
    is_read = shares.any(0)
    return sums if is_read.all() else sums.where(along(from_array(is_read), dim, grad.ndim), 0)


def _weighted_bytes(input: Tensor, *, dim: int, taps: Array, weights: Array) -> Tensor:
    """Do `_weighted_sum` in fixed point, with weights of 16 bits, as imaging libraries do."""
    merged = weights.copy()
    for tap in reversed(range(1, len(taps))):
        repeated = merged[tap] * (taps[tap] == taps[tap - 1])
        merged[tap - 1] += repeated
        merged[tap] -= repeated
    bits = next((n for n in range(22) if merged.max() * 2 ** (n + 1) + 0.5 >= 1 << 15), 22)
    fixed = (merged * 2**bits + np.copysign(0.5, merged)).astype(np.int32)
    sums = _weighted_sum(input, dim=dim, taps=taps, weights=fixed)
    return cast(((sums + (1 << bits >> 1)) >> bits).clamp(0, 255), dtypes.uint8)


def _nearest(
    input: Tensor, sizes: layout.Shape, factors: Sequence[float | None], shift: float
) -> Tensor:
    spec, tables = input._spec, []
    real: Any = np.float64 if spec.dtype is dtypes.float64 else np.float32
    for old, new, factor in zip(spec.shape[2:], sizes, factors, strict=True):
        if not shift and new in (old, 2 * old):
            factor = None  # PyTorch takes these sizes as exact, whatever factor led to them.
        centres = (np.arange(new, dtype=real) + shift) * _step(old, new, factor, False, real)
        tables.append(np.minimum(centres.astype(np.int64), old - 1))
    shape = spec.shape[:2] + sizes
    axes = list(zip(tables, spec.shape[2:], spec.strides[2:], strict=True))
    if all(
        np.array_equal(table, np.arange(old).repeat(len(table) // old)) for table, old, _ in axes
    ):
        # Repeating each element needs no table.
        split = [size for table, old, _ in axes for size in (old, len(table) // old)]
        steps = [step for _, _, stride in axes for step in (stride, 0)]
        repeated = view(input, (*spec.shape[:2], *split), (*spec.strides[:2], *steps))
        return view(copy(repeated, spec_of(spec.dtype, repeated._spec.shape)), shape, None)
    first, *others = [
        along(from_array(table * stride), axis, len(sizes))
        for axis, (table, _, stride) in enumerate(axes)
    ]
    taken = spec_of(spec.dtype, shape, spec.strides[:2] + (0,) * len(sizes))
    return gather(input, taken, sum(others, first))


def _filtered(
    input: Tensor,
    sizes: layout.Shape,
    factors: Sequence[float | None],
    mode: str,
    align_corners: bool,
    antialias: bool,
) -> Tensor:
    is_bytes = input._spec.dtype is dtypes.uint8
    precision = dtypes.float64 if is_bytes else dtypes.widened(input._spec.dtype)
    is_cubic = mode == "bicubic"
    dims = list(reversed(range(2, input.ndim)))
    if sizes[0] < input._spec.shape[2] and not is_bytes:
        dims.reverse()  # The last dimension is the slow one, so it goes when there is least data.
    is_moved = runs_along_channels(input)  # Then each step keeps them last.
    result = source = input.movedim(1, -1) if is_moved else input
    for dim in dims:
        old, new, factor = input._spec.shape[dim], sizes[dim - 2], factors[dim - 2]
        if old != new or (is_cubic and factor not in (None, 1) and not (antialias or is_bytes)):
            taps, weights = _taps(old, new, factor, mode, align_corners, antialias, precision)
            result = (_weighted_bytes if is_bytes else _weighted_sum)(
                result, dim=dim - is_moved, taps=taps, weights=weights
            )
    if result is source:
        return clone(input)
    return result.movedim(-1, 1) if is_moved else result


def _each(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if isinstance(value, tuple | list) else [value] * count
    if len(values) != count:
        raise ValueError(f"{name} is {value}, but the input has {count} spatial dimensions")
    return values


@op(has_second_pass=True)
def interpolate(
    input: Tensor,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the dimensions after the batch and the channels, to `size` or by `scale_factor`.

    The modes are "nearest", "nearest-exact", "area", "linear", "bilinear", "bicubic", "lanczos"
    and "trilinear". `antialias` widens the bilinear, bicubic or Lanczos filter when it shrinks an
    image. "lanczos" needs it, and is Pillow's filter of that name.

    >>> x = rushlight.tensor([[[0.0, 4.0]]])
    >>> rushlight.nn.functional.interpolate(x, scale_factor=2, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    check_choice("mode", mode, _MODES, NotImplementedError)
    old, count = input._spec.shape[2:], max(input.ndim - 2, 0)
    if align_corners is not None and mode not in _SPATIAL_DIMS:
        raise ValueError(f"align_corners applies to {', '.join(_SPATIAL_DIMS)}, but not to {mode}")
    if (size is None) == (scale_factor is None):
        raise ValueError("exactly one of size and scale_factor must be given")
    if size is not None and recompute_scale_factor:
        raise ValueError("recompute_scale_factor needs scale_factor in place of size")
    if antialias and (mode not in _FILTERS or count != 2):
        raise ValueError(
            f"antialias applies to {', '.join(_FILTERS)} on 4-d input, not to {mode} on "
            f"{input.ndim}-d"
        )
    factors: list[float | None] = [None] * count
    if size is not None:
        sizes = layout.integers(_each("size", size, count))
    else:
        given = [float(factor) for factor in _each("scale_factor", scale_factor, count)]
        sizes = tuple([math.floor(own * factor) for own, factor in zip(old, given, strict=True)])
        factors = factors if recompute_scale_factor else list(given)
    if not 1 <= count <= 3 or _SPATIAL_DIMS.get(mode, count) != count:
        wanted = f"{_SPATIAL_DIMS[mode] + 2}-d" if mode in _SPATIAL_DIMS else "3-d, 4-d or 5-d"
        raise NotImplementedError(
            f"the input is {input.ndim}-d, but {mode} needs it to be {wanted}"
        )
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError("lanczos needs antialias=True, and does not take align_corners=True")
    check_filled(input, count + 1)
    if min(sizes) < 1:
        raise RuntimeError(f"the output's size would be {list(sizes)}, but it must be positive")
    if input._spec.dtype is not dtypes.uint8 or mode in ("area", "linear", "trilinear"):
        check_floating(input._spec.dtype)
    if mode == "area":
        return adaptive_average(input, sizes)
    if mode in _SPATIAL_DIMS:
        options = mode, bool(align_corners), antialias
        return finish_like(_filtered(input, sizes, factors, *options), input)
    return finish_like(_nearest(input, sizes, factors, 0.0 if mode == "nearest" else 0.5), input)


@op
def upsample(
    input: Tensor,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """Do `interpolate`, under its older name.

    >>> rushlight.nn.functional.upsample(rushlight.tensor([[[0.0, 4.0]]]), scale_factor=2)
    tensor([[[0., 0., 4., 4.]]])
    """
    return interpolate(input, size, scale_factor, mode, align_corners)
