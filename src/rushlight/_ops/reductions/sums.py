"""Sums, means, products and counts."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from ..._core import layout
from ..._core.dtypes import DType, bool_, int64
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.primitives import WHERE
from ..._kernel.reductions import PROD, SUM
from ..._prims import Tensor, apply, cast, constant_in, copy, reduce, view
from ..checks import check_inexact
from ..layouts import finish
from ..naming import method_named
from ..precision import widen
from ..totals import average, total
from .common import Dims, reduced_dims, reduced_shape


def total_dtype(input: Tensor, dtype: DType | None) -> DType:
    """Return the type of a sum or product: integers and bool give int64 unless told otherwise."""
    own = input._spec.dtype
    return dtype or (own if own.is_floating_point or own.is_complex else int64)


@op
def sum(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Add the elements along some dimensions, or all. Integers and bool give int64.

    >>> rushlight.tensor([[1, 2], [3, 4]]).sum(0)
    tensor([4, 6])
    """
    dtype = total_dtype(input, dtype)
    return cast(total(widen(input, dtype), reduced_dims(input, dim), keepdim), dtype)


@op(aliases_any=True)
def sum_to_size(self: Tensor, *size: int | Sequence[int]) -> Tensor:
    """Undo a broadcast from this shape, by adding up the elements that it would repeat.

    >>> rushlight.ones(2, 3).sum_to_size(1, 3)
    tensor([[2., 2., 2.]])
    """
    own, shape = self._spec.shape, layout.integers(size[0] if len(size) == 1 else size)
    padded = (1,) * (len(own) - len(shape)) + shape
    if len(shape) > len(own) or any([new not in (1, own[dim]) for dim, new in enumerate(padded)]):
        raise RuntimeError(f"size {list(shape)} is not expandable to size {list(own)}")
    if shape and shape == own:
        return self
    extra = len(own) - len(shape)
    dims = [dim for dim, new in enumerate(padded) if dim < extra or new != own[dim]]
    return sum(self, dims, True).view(shape)


@op
def nansum(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Do `sum`, counting NaN as zero.

    >>> rushlight.tensor([1.0, rushlight.nan, 2.0]).nansum()
    tensor(3.)
    """
    if input._spec.dtype.is_floating_point or input._spec.dtype.is_complex:
        input = apply(WHERE, input != input, 0, input)
    return sum(input, dim, keepdim, dtype=dtype)


@op
def mean(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Average the elements along some dimensions, or all.

    >>> rushlight.tensor([[1.0, 2.0], [3.0, 5.0]]).mean(1)
    tensor([1.5000, 4.0000])
    """
    dtype = dtype or input._spec.dtype
    check_inexact(dtype)
    return cast(average(widen(input, dtype), reduced_dims(input, dim), keepdim), dtype)


@op
def nanmean(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Do `mean`, leaving out NaN.

    >>> rushlight.tensor([1.0, rushlight.nan, 2.0]).nanmean()
    tensor(1.5000)
    """
    dtype = dtype or input._spec.dtype
    check_inexact(input._spec.dtype)
    check_inexact(dtype)
    wide = widen(input, dtype)
    return finish(nansum(wide, dim, keepdim) / sum(wide == wide, dim, keepdim), dtype)


@op
def sum_square(input: Tensor) -> Tensor:
    """Add the squares of all the elements.

    >>> rushlight.tensor([3.0, 4.0]).sum_square()
    tensor(25.)
    """
    dtype = total_dtype(input, None)
    wide = widen(input, dtype)
    return cast(sum(wide * wide), dtype)


@op
def prod(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Multiply the elements along a dimension, or all. Integers and bool give int64.

    >>> rushlight.tensor([[1, 2], [3, 4]]).prod(1)
    tensor([ 2, 12])
    """
    dtype = total_dtype(input, dtype)
    wide, dims = widen(input, dtype), reduced_dims(input, dim)
    if not dtype.is_complex:
        return cast(reduce(PROD, wide, dims, keepdim), dtype)
    spec = spec_of(dtype, reduced_shape(input, dims, keepdim))
    if not input._spec.numel:
        return constant_in(copy(1, spec), input)
    for each in dims:
        wide = _multiply_by_halves(wide, each)
    return copy(wide.reshape(spec.shape), spec)


def _multiply_by_halves(factors: Tensor, dim: int) -> Tensor:
    """Multiply along a dimension with elementwise ops alone, which complex numbers have."""
    half, is_odd = divmod(factors._spec.shape[dim], 2)
    if not half:
        return factors
    pairs = factors.narrow(dim, 0, half) * factors.narrow(dim, half, half)
    product = _multiply_by_halves(pairs, dim)
    return product * factors.narrow(dim, 2 * half, 1) if is_odd else product


@op
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """Count the elements that are not zero.

    >>> rushlight.tensor([[0, 7], [2, 5]]).count_nonzero(1)
    tensor([1, 2])
    """
    return reduce(SUM, cast(cast(input, bool_), int64), reduced_dims(input, dim), False)


@op
def trace(input: Tensor) -> Tensor:
    """Add the elements on a matrix's diagonal.

    >>> rushlight.tensor([[1, 2], [3, 4]]).trace()
    tensor(5)
    """
    spec = input._spec
    if len(spec.shape) != 2:
        raise RuntimeError(f"expected a matrix, but got shape {list(spec.shape)}")
    return sum(view(input, (min(spec.shape),), (spec.strides[0] + spec.strides[1],)))


@method_named("reduce")
def fold(input: Tensor, dim: int, function: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Fold the slices along `dim`, left to right, with a function of two tensors.

    >>> rushlight.tensor([[1, 2, 3], [4, 5, 6]]).reduce(1, lambda a, b: a * 10 + b)
    tensor([123, 456])
    """
    # This is not an `op`, so each op in `function` stays a public call, as its author expects.
    slices = input.unbind(dim)
    if not slices:
        raise IndexError(f"reduce: dimension {dim} is empty, but it must have a slice to start on")
    return functools.reduce(function, slices[1:], slices[0].clone())
