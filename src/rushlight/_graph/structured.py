"""The steps that are not elementwise: reductions, positions, gathers and assemblies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .._core import dtypes
from .._core.device import CPU
from .._core.dtypes import Array, DType, int64
from .._core.settings import settings
from .._core.spec import Spec, spec_of
from .._kernel import reductions
from .._kernel.casts import cast_array
from .._kernel.reductions import Reduction
from .._kernel.terms import SUM_BLOCK
from .._schedule.steps import Assemble, Gather, Positions, Product, Reduce
from .base import Tensor, as_pairs, empty, over, view
from .host import array_of, from_array, is_ready, make_ready, new_array, quiet_context, quietly
from .packed import unpacked
from .record import record

Region = tuple[Spec, int]  # A view of a result, as its spec and its offset.

MOST_PIECES = 16  # That an assembly defers.
_MOST_STEPS = 1 << 12
_UFUNCS: dict[Reduction, Any] = {
    reductions.SUM: np.add,
    reductions.PROD: np.multiply,
    reductions.MAX: np.maximum,
    reductions.MIN: np.minimum,
}


def reduce(reduction: Reduction, tensor: Tensor, dims: tuple[int, ...], keepdim: bool) -> Tensor:
    """Reduce a real tensor in its own type, to a new contiguous one.

    `dims` count from the front. ARGMAX and ARGMIN take exactly one, and give int64. Reducing
    nothing gives the identity.
    """
    return _reducer(reduction, tensor._spec, dims, keepdim)(tensor)


@lru_cache(maxsize=_MOST_STEPS)
def _reducer(
    reduction: Reduction, source: Spec, dims: tuple[int, ...], keepdim: bool
) -> Callable[[Tensor], Tensor]:
    dtype = source.dtype
    if dtype.is_complex:
        raise NotImplementedError(f"{dtype} is not supported, since complex numbers have no order")
    kept = tuple(1 if dim in dims else size for dim, size in enumerate(source.shape))
    dropped = tuple(size for dim, size in enumerate(source.shape) if dim not in dims)
    whole = spec_of(int64 if reduction.beats else dtype, kept)
    spec = whole if keepdim else spec_of(whole.dtype, dropped)
    if not source.numel or (source.numel == spec.numel and reduction.beats):
        wide = dtypes.widened(spec.dtype)
        constant = np.array(0 if reduction.beats else reduction.identity(dtype), wide._numpy)
        filled = np.broadcast_to(cast_array(constant, wide, spec.dtype), spec.shape)
        return lambda tensor: from_array(filled, spec.dtype)
    terms = source.numel // spec.numel
    step = Reduce(reduction.name, whole, (source,), terms * reduction.combine.cost, reduction)

    def later(tensor: Tensor) -> Tensor:
        result = record(step, (tensor,))
        result._spec = spec
        return result

    if source.numel >= settings.small_on_host or not source.shape or dtype._is_half:
        return later
    # NumPy adds rows one after another, so a long float32 sum needs a wider total.
    is_long_sum = reduction is reductions.SUM and dtype.is_floating_point and terms > SUM_BLOCK

    def now(tensor: Tensor) -> Tensor:
        if (value := tensor._storage.value).step is not None or value.device is not CPU:
            return later(tensor)
        array, (result, out) = array_of(tensor), new_array(spec)
        if reduction.beats:
            find = array.argmax if reduction is reductions.ARGMAX else array.argmin
            find(dims[0], out, keepdims=keepdim)
        elif is_long_sum:
            quietly(_sum_widely, array, dims, out)
        else:
            quiet_context().run(_UFUNCS[reduction].reduce, array, dims, array.dtype, out, keepdim)
        return result

    return now


settings.listeners.append(_reducer.cache_clear)


def _sum_widely(array: Array, dims: tuple[int, ...], out: Array) -> None:
    wide = array.astype(np.float64, copy=False)
    out[...] = _UFUNCS[reductions.SUM].reduce(wide, dims, None, None, out.ndim == wide.ndim)


@lru_cache(maxsize=_MOST_STEPS)
def _counter(count: int, dtype: DType) -> Positions:
    return Positions("arange", spec_of(dtype, (count,)), (), 1)


def positions(count: int, dtype: DType = int64) -> Tensor:
    """Return 0 to `count - 1` in an integer type. A kernel computes these without any memory."""
    if count < settings.small or not count:
        return from_array(np.arange(count), dtype)
    return record(_counter(count, dtype), ())


@lru_cache(maxsize=_MOST_STEPS)
def _gatherer(source: Spec, offsets: Spec) -> Gather:
    spec = spec_of(source.dtype, source.shape)
    return Gather("gather", spec, (source, offsets.broadcast_to(source.shape)), 3)


def defer_product(step: Product, a: Tensor, b: Tensor) -> Tensor:
    """Record a product, so that elementwise work on its result can join its kernel."""
    factors = [unpacked(a), unpacked(b)]
    make_ready(*factors)
    return record(step, factors)


def element_numbers(tensor: Tensor, offsets: Tensor) -> Array:
    """Return which of its storage's elements each of `tensor`'s is, after `offsets`."""
    spec = tensor._spec
    total = array_of(offsets) + tensor._offset
    for dim, (size, stride) in enumerate(zip(spec.shape, spec.strides, strict=True)):
        if stride and size > 1:
            steps = np.arange(0, size * stride, stride)
            total = total + steps.reshape((size,) + (1,) * (len(spec.shape) - dim - 1))
    return total


def element_offsets(tensor: Tensor, offsets: Tensor) -> tuple[Array, Array]:
    """Return a ready storage's elements, and `element_numbers`."""
    value, spec = tensor._storage.value, tensor._spec
    elements: Array = np.ndarray(
        value.nbytes // spec.dtype.itemsize, spec.dtype._numpy, value.memory
    )
    return elements, element_numbers(tensor, offsets)


def paired_offsets(offsets: Tensor) -> Tensor:
    """Turn offsets into a complex tensor into offsets into its `as_pairs` view."""
    doubled = offsets + offsets
    return view(doubled, (*doubled._spec.shape, 1), (*doubled._spec.strides, 0))


def gather(source: Tensor, offsets: Tensor) -> Tensor:
    """Return a contiguous copy of `source`, with each element read from `offsets` further on.

    `source` is a view with the result's shape, and stride 0 where the offsets choose. The offsets
    are int64, count elements, and broadcast. The caller has checked that they stay in bounds.
    """
    spec = source._spec
    if spec.dtype.is_complex:
        pairs = gather(as_pairs(source), paired_offsets(offsets))
        return over(pairs._storage, spec_of(spec.dtype, spec.shape))
    step = _gatherer(spec, offsets._spec)
    if not spec.numel:
        return empty(step.spec)
    if spec.numel < settings.small and is_ready(source) and is_ready(offsets):
        elements, chosen = element_offsets(source, offsets)
        result, out = new_array(step.spec)
        out[...] = elements[chosen]
        return result
    return record(step, [source, offsets])


@lru_cache(maxsize=_MOST_STEPS)
def _assembler(spec: Spec, pieces: tuple[Spec, ...], regions: tuple[Region, ...]) -> Assemble:
    shown = (piece.broadcast_to(own.shape) for piece, (own, _) in zip(pieces, regions, strict=True))
    return Assemble("assemble", spec, tuple(shown), 0, regions)


def assemble_few(spec: Spec, pieces: Sequence[Tensor], regions: Sequence[Region]) -> Tensor:
    """Do `assemble` for up to `MOST_PIECES` real pieces, none of them empty."""
    if spec.numel >= settings.small or not all(map(is_ready, pieces)):
        return record(_assembler(spec, tuple([p._spec for p in pieces]), tuple(regions)), pieces)
    result = empty(spec)
    for piece, region in zip(pieces, regions, strict=True):
        converted = quietly(cast_array, array_of(piece), piece._spec.dtype, spec.dtype)
        array_of(over(result._storage, *region))[...] = converted
    return result


def join_parts(real: Tensor, imaginary: Tensor, spec: Spec) -> Tensor:
    """Return a complex tensor with this dense spec. Reading one part back fuses through it."""
    if not spec.numel:
        return empty(spec)
    strides = tuple([2 * stride for stride in spec.strides])
    pairs = spec_of(spec.dtype.to_real(), (*spec.shape, 2), (*strides, 1))
    part = spec_of(pairs.dtype, spec.shape, strides)
    return over(assemble_few(pairs, (real, imaginary), ((part, 0), (part, 1)))._storage, spec)
