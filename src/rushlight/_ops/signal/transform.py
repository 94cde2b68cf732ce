"""Checks a Fourier transform's arguments, and gives it PyTorch's sizes and layouts."""

from __future__ import annotations

from typing import NamedTuple

from ..._core import layout, promotion
from ..._core.layout import Shape
from ..._core.spec import Spec, spec_of
from ..._prims import Tensor, cast, copy, view_with
from ..._prims.signal import FROM_REAL, TO_REAL, Kind, fourier
from ..nn.padding import with_margins
from ..shaping.common import Integers

_NORMS = (None, "backward", "forward", "ortho")


class _Plan(NamedTuple):
    order: list[int]  # The result's dimensions, slowest first. The prim sees them in this order.
    axes: tuple[int, ...]  # Where the transformed ones are in that order.
    lengths: list[int]
    read: list[int]  # The shape that the input is trimmed or padded to.
    result: Spec


def along_one(kind: Kind, input: Tensor, n: int | None, dim: int, norm: str | None) -> Tensor:
    if n == -1:
        raise RuntimeError("a transform needs at least 1 point, not -1")
    return along_many(kind, input, None if n is None else (n,), (dim,), norm)


def along_many(
    kind: Kind, input: Tensor, s: Integers | None, dim: Integers | None, norm: str | None
) -> Tensor:
    if norm not in _NORMS:
        raise RuntimeError(f"norm must be 'backward', 'forward' or 'ortho', not {norm!r}")
    if not (input._spec.dtype.is_floating_point or input._spec.dtype.is_complex):
        input = cast(input, promotion.floating(input._spec.dtype))
    order, axes, lengths, read, result = _plan(
        kind,
        input._spec,
        None if s is None else layout.integers(s),
        None if dim is None else layout.integers(dim),
    )
    if not (result.numel and input._spec.numel):
        return copy(0, result)
    if not axes:
        return copy(input, result)
    margins = [(0, new - old) for new, old in zip(read, input._spec.shape, strict=True)]
    input = with_margins(input, margins)
    input = input if order == sorted(order) else input.permute(order)
    spectrum = fourier(input, kind=kind, dims=axes, length=lengths[-1], norm=norm or "backward")
    return spectrum if spectrum._spec is result else view_with(spectrum, result)


def _plan(kind: Kind, spec: Spec, sizes: Shape | None, dims: tuple[int, ...] | None) -> _Plan:
    if spec.dtype._is_half:
        raise RuntimeError(f"{spec.dtype} is not supported; convert the input with float()")
    if spec.dtype.is_complex and kind in FROM_REAL:
        raise RuntimeError(f"the input must be real, not {spec.dtype}")
    dims = _chosen_dims(len(spec.shape), sizes, dims)
    if not dims and kind in FROM_REAL + TO_REAL:
        raise RuntimeError("at least one dimension must be transformed")

    read, made, lengths = list(spec.shape), list(spec.shape), []
    for dim, size in zip(dims, sizes or (-1,) * len(dims), strict=True):
        is_last = dim == dims[-1]
        usual = 2 * (spec.shape[dim] - 1) if is_last and kind in TO_REAL else spec.shape[dim]
        length = usual if size == -1 else size
        if length < 1:
            raise RuntimeError(f"a transform needs at least 1 point, not {length}")
        lengths.append(length)
        read[dim] = length // 2 + 1 if is_last and kind in TO_REAL else length
        made[dim] = length // 2 + 1 if is_last and kind in FROM_REAL else length

    is_padded = any(needed > size for needed, size in zip(read, spec.shape, strict=True))
    order = _order(
        kind, layout.contiguous_strides(tuple(read)) if is_padded else spec.strides, dims
    )
    dtype = spec.dtype.to_real() if kind in TO_REAL else spec.dtype.to_complex()
    result = spec_of(dtype, tuple(made), layout.strides_in_order(made, reversed(order)))
    return _Plan(order, tuple(map(order.index, dims)), lengths, read, result)


def _chosen_dims(rank: int, sizes: Shape | None, dims: tuple[int, ...] | None) -> tuple[int, ...]:
    if dims is None:
        if sizes is not None and len(sizes) > rank:
            raise RuntimeError(f"s has {len(sizes)} sizes, but the input has {rank} dimensions")
        return tuple(range(0 if sizes is None else rank - len(sizes), rank))
    if dims and not rank:
        raise IndexError(f"dimension {dims[0]} is out of range for a tensor with no dimensions")
    if sizes is not None and len(sizes) != len(dims):
        raise RuntimeError(f"s {list(sizes)} and dim {list(dims)} must have the same length")
    return layout.wrap_dims(dims, rank)


def _order(kind: Kind, strides: layout.Strides, dims: tuple[int, ...]) -> list[int]:
    """Put the transformed dimensions fastest, as PyTorch does, and otherwise keep their order."""
    slowest_first = sorted(range(len(strides)), key=lambda dim: -abs(strides[dim]))
    batch = [dim for dim in slowest_first if dim not in dims]
    halved = list(dims[-1:]) if kind in FROM_REAL + TO_REAL else []
    whole = [dim for dim in slowest_first if dim in dims and dim not in halved]
    return batch + halved + whole if kind == "ihfft" else batch + whole + halved
