"""Fills existing tensors with samples."""

from __future__ import annotations

import math

from ..._core.dtypes import DType, float64, widened
from ..._core.spec import Spec
from ..._dispatch import op
from ..._kernel import distributions
from ..._prims import Tensor, assign, check_distinct, constant_in
from ..checks import check_floating, check_real
from ..creation.options import spec_like
from . import sampling
from .generator import Generator
from .sampling import float_bits, sample_floats


def _samples_for(target: Tensor, dtype: DType | None = None) -> Spec:
    """Check a target before any counters are spent on it, and return the spec of its samples."""
    if target._spec.is_dense and dtype is None:
        return target._spec
    check_distinct(target)
    return spec_like(target, dtype)


def _filled(target: Tensor, samples: Tensor) -> Tensor:
    assign(target, samples, is_fresh=True)
    return target


def _check_positive(name: str, number: float) -> None:
    if not number > 0:
        raise RuntimeError(f"{name} must be positive, but is {number}")


@op(writes=True)
def uniform_(
    input: Tensor,
    low: float = 0.0,
    to: float = 1.0,
    *,
    generator: Generator | None = None,
    **keywords: float,
) -> Tensor:
    """Fill with numbers from `low`, also called `from`, up to but never equal to `to`.

    >>> x = rushlight.empty(1000).uniform_(2, 3)
    >>> bool(x.min() >= 2), bool(x.max() < 3)
    (True, True)
    """
    low = keywords.pop("from", low)  # Python reserves that name.
    if keywords:
        raise TypeError(f"got an unexpected keyword argument {keywords.popitem()[0]!r}")
    return _filled(input, sampling.uniform(_samples_for(input), low, to, generator))


@op(writes=True)
def normal_(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with samples of a normal distribution.

    >>> rushlight.empty(10_000).normal_(5, 2).std().round()
    tensor(2.)
    """
    return _filled(input, sampling.normal(_samples_for(input), mean, std, generator))


@op(writes=True)
def log_normal_(
    input: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers whose logarithms are normal, with this mean and deviation.

    >>> rushlight.empty(10_000).log_normal_(3, 1).log().mean().round()
    tensor(3.)
    """
    _check_positive("std", std)
    check_floating(input._spec.dtype)
    spec = _samples_for(input, widened(input._spec.dtype))
    return _filled(input, sampling.normal(spec, mean, std, generator).exp())


@op(writes=True)
def exponential_(
    input: Tensor, lambd: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with samples of the exponential distribution that has the rate `lambd`.

    >>> rushlight.empty(10_000).exponential_(0.5).mean().round()
    tensor(2.)
    """
    _check_positive("lambd", lambd)
    check_floating(input._spec.dtype)
    spec, parameters = _samples_for(input), float_bits(lambd)
    return _filled(input, sample_floats(distributions.EXPONENTIAL, spec, parameters, generator))


@op(writes=True)
def cauchy_(
    input: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with samples of a Cauchy distribution.

    >>> rushlight.empty(10_000).cauchy_(4).median().round()
    tensor(4.)
    """
    _check_positive("sigma", sigma)
    check_floating(input._spec.dtype)
    spec, parameters = _samples_for(input), float_bits(median, sigma)
    return _filled(input, sample_floats(distributions.CAUCHY, spec, parameters, generator))


@op(writes=True)
def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the number of trials up to the first success, which has probability `p`.

    >>> rushlight.empty(10_000).geometric_(0.25).mean().round()
    tensor(4.)
    """
    if not 0 < p < 1:
        raise RuntimeError(f"p must be strictly between 0 and 1, but is {p}")
    check_real(input._spec.dtype)
    spec, rate = _samples_for(input, float64), float_bits(-math.log1p(-p))
    return _filled(input, sample_floats(distributions.EXPONENTIAL, spec, rate, generator).ceil())


@op(writes=True)
def bernoulli_(
    input: Tensor, p: float | Tensor = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fill with ones, each with probability `p`, and otherwise with zeros.

    >>> rushlight.empty(2).bernoulli_(rushlight.tensor([1.0, 0.0]))
    tensor([1., 0.])
    """
    return _filled(input, constant_in(sampling.successes(_samples_for(input), p, generator), p))


@op(writes=True)
def random_(
    input: Tensor,
    *bounds: int | None,
    generator: Generator | None = None,
    **keywords: int | None,
) -> Tensor:
    """Fill with whole numbers below `to`, given as `random_(to)` or `random_(from, to)`.

    `from` is 0 by default. Without `to`, the range ends with the last number the type counts to.

    >>> rushlight.empty(1000).random_(1, 4).unique()
    tensor([1., 2., 3.])
    """
    names = ("to",) if len(bounds) == 1 and not keywords else ("from", "to")
    if len(bounds) > 2 or keywords.keys() - names[len(bounds) :]:
        raise TypeError(f"expected at most 'from' and 'to', but got {bounds} and {keywords}")
    given = dict(zip(names, bounds, strict=False)) | keywords
    low, high = given.get("from") or 0, given.get("to")
    return _filled(input, sampling.whole_numbers(_samples_for(input), low, high, generator))
