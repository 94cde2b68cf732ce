"""Runs a Fourier transform on SciPy, in the input's precision and with PyTorch's layouts."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Literal, NamedTuple

import numpy as np

from ..._backends.cpu.background import library_call
from ..._core import layout, promotion
from ..._core.dtypes import Array
from ..._core.layout import Shape
from ..._core.settings import settings
from ..._core.spec import Spec, spec_of
from ..._devices.cpu.arrays import adopted
from ..._prims import Tensor, array_of, cast, copy, empty, view_with
from ..._prims.legacy import is_on_gpu
from ..cuda.fourier import transform_on_gpu
from ..shaping.common import Integers

Kind = Literal["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]

_FEWEST_LONG = 1 << 20  # Elements. From here on, Ctrl-C should not have to wait.
_FROM_REAL = ("rfft", "ihfft")
_TO_REAL = ("irfft", "hfft")
_NORMS = (None, "backward", "forward", "ortho")


class _Plan(NamedTuple):
    order: list[int]  # The result's dimensions, slowest first. SciPy sees them in this order.
    axes: list[int]  # Where the transformed ones are in that order.
    lengths: list[int]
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
    order, axes, lengths, result = _plan(
        kind,
        input._spec,
        None if s is None else layout.integers(s),
        None if dim is None else layout.integers(dim),
    )
    if not result.numel:
        return empty(result)
    if not axes:
        return copy(input, result)
    if is_on_gpu(input):
        return view_with(transform_on_gpu(kind, input.permute(order), lengths, axes, norm), result)
    import scipy.fft

    source = array_of(input).transpose(order)
    arguments: tuple[object, ...]
    if len(axes) == 1:  # The one-dimensional entry points cost less to call.
        function, arguments = getattr(scipy.fft, kind), (*lengths, *axes)
    else:
        function, arguments = getattr(scipy.fft, f"{kind}n"), (lengths, axes)
    transform = partial(function, source, *arguments, norm, workers=settings.threads)
    array = library_call(transform, is_long=result.numel >= _FEWEST_LONG)
    if not input._spec.dtype.is_complex:
        _sign_real_terms(array, kind, axes, lengths)
    # Nothing else holds SciPy's result, so the tensor takes it over without a copy.
    return adopted(np.ascontiguousarray(array), result)


def _sign_real_terms(spectrum: Array, kind: Kind, axes: list[int], lengths: list[int]) -> None:
    """Give PyTorch's zero to the terms that are their own mirror images. It decides `angle`."""
    is_conjugated = len(axes) == 1 and kind in ("ifft", "ihfft")
    if is_conjugated or kind in ("fft", "ifft"):
        key = [slice(None)] * spectrum.ndim
        for axis, length in zip(axes, lengths, strict=True):
            key[axis] = slice(0, None, length if length % 2 else length // 2)
        terms = spectrum.imag[tuple(key)]
        terms[terms == 0] = -0.0 if is_conjugated else 0.0


@lru_cache(maxsize=1 << 10)
def _plan(kind: Kind, spec: Spec, sizes: Shape | None, dims: tuple[int, ...] | None) -> _Plan:
    if spec.dtype._is_half:
        raise RuntimeError(f"{spec.dtype} is not supported; convert the input with float()")
    if spec.dtype.is_complex and kind in _FROM_REAL:
        raise RuntimeError(f"the input must be real, not {spec.dtype}")
    dims = _chosen_dims(len(spec.shape), sizes, dims)
    if not dims and kind in _FROM_REAL + _TO_REAL:
        raise RuntimeError("at least one dimension must be transformed")

    read, made, lengths = list(spec.shape), list(spec.shape), []
    for dim, size in zip(dims, sizes or (-1,) * len(dims), strict=True):
        is_last = dim == dims[-1]
        usual = 2 * (spec.shape[dim] - 1) if is_last and kind in _TO_REAL else spec.shape[dim]
        length = usual if size == -1 else size
        if length < 1:
            raise RuntimeError(f"a transform needs at least 1 point, not {length}")
        lengths.append(length)
        read[dim] = length // 2 + 1 if is_last and kind in _TO_REAL else length
        made[dim] = length // 2 + 1 if is_last and kind in _FROM_REAL else length

    is_padded = any(needed > size for needed, size in zip(read, spec.shape, strict=True))
    order = _order(
        kind, layout.contiguous_strides(tuple(read)) if is_padded else spec.strides, dims
    )
    dtype = spec.dtype.to_real() if kind in _TO_REAL else spec.dtype.to_complex()
    result = spec_of(dtype, tuple(made), layout.strides_in_order(made, reversed(order)))
    return _Plan(order, [order.index(dim) for dim in dims], lengths, result)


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
    halved = list(dims[-1:]) if kind in _FROM_REAL + _TO_REAL else []
    whole = [dim for dim in slowest_first if dim in dims and dim not in halved]
    return batch + halved + whole if kind == "ihfft" else batch + whole + halved
