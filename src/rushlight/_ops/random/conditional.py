"""Samples whose distribution varies from element to element, as tensors say."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import index
from typing import Unpack

import numpy as np

from ..._core import layout
from ..._core.dtypes import Array, DType, float64, int64, widened
from ..._core.settings import settings
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel import distributions, rejection
from ..._prims import (
    Tensor,
    cast,
    check_none,
    constant_in,
    copy,
    detached,
    empty,
)
from ..checks import check_floating
from ..creation.options import Options, check_options
from ..indexing import searchsorted
from . import sampling
from .generator import Generator
from .sampling import check_all, float_bits, sample_floats

__all__ = ["bernoulli", "binomial", "multinomial", "normal", "poisson"]


@op
def normal(
    mean: float | Tensor = 0.0,
    std: float | Tensor = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return normal samples: for each mean and deviation in tensors, or of a size for two numbers.

    >>> rushlight.normal(rushlight.tensor([10.0, 20.0]), 0.01).round()
    tensor([10., 20.])
    """
    tensors = [each for each in (mean, std) if isinstance(each, Tensor)]
    if (size is None) != bool(tensors):
        raise TypeError("expected a size if mean and std are both numbers, and otherwise none")
    check_options(options)
    if not (isinstance(mean, Tensor) or isinstance(std, Tensor)):
        spec = spec_of(dtype or settings.default_dtype, layout.integers(size))
        return sampling.normal(spec, mean, std, generator)
    shape = layout.broadcast_shapes(*[tensor._spec.shape for tensor in tensors])
    spec = spec_of(tensors[0]._spec.dtype, shape)
    working = spec_of(widened(spec.dtype), shape)
    if not isinstance(std, Tensor):
        samples = sampling.normal(working, 0.0, std, generator) + mean
        return constant_in(copy(detached(samples), spec), mean)
    if std._spec.dtype.is_complex:
        raise RuntimeError(f"std must be real, not {std._spec.dtype}")
    check_all("std must not be negative", std, std >= 0)
    samples = sampling.normal(working, 0.0, 1.0, generator) * std + mean
    return constant_in(copy(detached(samples), spec), mean, std)


@op
def bernoulli(
    input: Tensor,
    p: float | None = None,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return 1 with each probability in the input, or with `p` if that is given, and otherwise 0.

    >>> rushlight.bernoulli(rushlight.tensor([0.0, 1.0]))
    tensor([0., 1.])
    """
    spec = spec_of(input._spec.dtype, input._spec.shape)
    return constant_in(sampling.successes(spec, input if p is None else p, generator), input)


@op
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Return a sample of the Poisson distribution for each rate.

    >>> rushlight.poisson(rushlight.full((10_000,), 3.0)).mean().round()
    tensor(3.)
    """
    spec = input._spec
    check_floating(spec.dtype)
    check_all("a rate must not be negative", input, input >= 0)
    counts = sampling.by_element(rejection.POISSON, generator, input)
    return constant_in(copy(counts, spec_of(spec.dtype, spec.shape)), input)


@op(is_differentiable=False)
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """Return the number of successes in each count of trials, which succeed with `prob`.

    >>> rushlight.binomial(rushlight.tensor([5.0, 5.0]), rushlight.tensor([0.0, 1.0]))
    tensor([0., 5.])
    """
    dtype, other = count._spec.dtype, prob._spec.dtype
    if not (dtype.is_floating_point and other.is_floating_point):
        raise ValueError(f"count and prob must be floating-point, but are {dtype} and {other}")
    if dtype is not other:
        raise RuntimeError(f"count and prob must have one type, but are {dtype} and {other}")
    return cast(sampling.by_element(rejection.BINOMIAL, generator, count, prob), dtype)


def _refuse_weights(weights: Array) -> None:
    if (bad := weights[~np.isfinite(weights) | (weights < 0)]).size:
        raise RuntimeError(f"a weight must be finite and not negative, but one is {bad[0].item()}")
    raise RuntimeError("the weights of a distribution are all 0, but one must be positive")


@op(is_differentiable=False)
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Draw indices from each row, in proportion to its weights, which need not add up to 1.

    >>> rushlight.tensor([0.0, 5.0, 0.0]).multinomial(3, replacement=True)
    tensor([1, 1, 1])
    """
    spec, count = input._spec, index(num_samples)
    has_empty_row = 0 in spec.shape[-1:] and 0 not in spec.shape[:-1]
    if len(spec.shape) not in (1, 2) or not spec.dtype.is_floating_point or has_empty_row:
        raise RuntimeError(f"expected a vector or matrix of floating-point weights, not {spec}")
    *rows, categories = spec.shape
    if count <= 0 or (count > categories and not replacement):
        allowed = "positive" if replacement else f"from 1 to {categories}, without replacement"
        raise RuntimeError(f"num_samples must be {allowed}, but is {count}")
    if not spec.numel:
        return empty(spec_of(int64, (*rows, count)))
    largest = input.amax(-1, keepdim=True)
    is_valid = (input.amin(-1, keepdim=True) >= 0) & (largest > 0) & (largest < math.inf)
    check_none(~is_valid, _refuse_weights, cast(input, widened(spec.dtype)))
    # With a largest weight of 1, nothing below can overflow.
    weights = cast(input, widened(spec.dtype)) / largest
    if replacement and count > 1:
        totals = weights.cumsum(-1, dtype=float64)
        units = sampling.uniform(spec_of(float64, (*rows, count)), 0, 1, generator)
        return searchsorted(totals, units * totals[..., -1:], right=True).clamp_max(categories - 1)
    # Each category waits an exponential time, at the rate of its weight. The first to end win.
    times = spec_of(weights._spec.dtype, spec.shape)
    speeds = weights / sample_floats(distributions.EXPONENTIAL, times, float_bits(1), generator)
    return speeds.argmax(-1, keepdim=True) if count == 1 else speeds.topk(count).indices
