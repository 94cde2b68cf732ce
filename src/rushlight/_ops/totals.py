"""Sums and means inside other ops, over dimensions that count from the front."""

from __future__ import annotations

import math

from .._core.spec import spec_of
from .._kernel.reductions import SUM
from .._prims import Tensor, join_parts, parts, reduce


def reduced_count(input: Tensor, dims: tuple[int, ...]) -> int:
    """Return how many elements go into each result."""
    shape = input._spec.shape
    return math.prod([shape[dim] for dim in dims])


def total(input: Tensor, dims: tuple[int, ...], keepdim: bool = False) -> Tensor:
    """Sum a real or complex tensor in its own type."""
    dtype = input._spec.dtype
    if not dtype.is_complex:
        return reduce(SUM, input, dims, keepdim)
    real, imaginary = (reduce(SUM, part, dims, keepdim) for part in parts(input))
    return join_parts(real, imaginary, spec_of(dtype, real._spec.shape))


def average(input: Tensor, dims: tuple[int, ...], keepdim: bool) -> Tensor:
    """Take a mean in the tensor's own type. Ops that all use this can share one."""
    dtype = input._spec.dtype
    if not dtype.is_complex:
        return reduce(SUM, input, dims, keepdim) / reduced_count(input, dims)
    real, imaginary = (average(part, dims, keepdim) for part in parts(input))
    return join_parts(real, imaginary, spec_of(dtype, real._spec.shape))
