"""Vector norms, and the ops that measure with them."""

from __future__ import annotations

import math

from ..._core import promotion
from ..._core.dtypes import DType
from ..._core.layout import wrap_dim
from ..._dispatch import op
from ..._kernel.primitives import WHERE
from ..._kernel.reductions import MAX, MIN, SUM
from ..._prims import Tensor, apply, cast, composite, constant_in, reduce, result_type
from ..checks import check_inexact
from ..layouts import finish
from ..precision import widen
from ..totals import reduced_count
from .common import Dims, reduced_dims, reduced_shape, squared_magnitude

_RENORM_MARGIN = 1e-7  # PyTorch's, which keeps a scaled slice just inside the limit.


def working_dtype(own: DType, dtype: DType | None) -> DType:
    """Return the type in which to measure an input, given a norm's `dtype` argument."""
    check_inexact(own)
    if dtype is None:
        return own
    check_inexact(dtype)
    if own.is_complex:  # `out` is real, and its type arrives as `dtype`.
        dtype = dtype.to_complex()
    if dtype.is_complex != own.is_complex or promotion.promote_types(own, dtype) is not dtype:
        raise RuntimeError(
            f"dtype is {dtype}, but it must be of the same kind as the input's {own}, and no "
            "narrower"
        )
    return dtype


@composite
def _by_powers(input: Tensor, *, order: float, dims: tuple[int, ...]) -> Tensor:
    wide = widen(input)
    if order == 2:
        return reduce(SUM, squared_magnitude(wide), dims, True).sqrt()
    if order == -2:  # `pow` would square first, which overflows sooner.
        return reduce(SUM, wide.abs().reciprocal().square(), dims, True).rsqrt()
    return reduce(SUM, wide.abs().pow(order), dims, True).pow(1 / order)


@_by_powers.derivative("input")
def _of_norm(grad: Tensor, input: Tensor, result: Tensor, order: float) -> Tensor:
    """The gradient is zero wherever the norm is, or the element."""
    wide, is_zero = widen(input), result == 0
    grad, result = grad.masked_fill(is_zero, 0), result.masked_fill(is_zero, 1)
    if order == 2:
        return wide * (grad / result)
    sizes = wide.abs()
    ratios = (sizes / result).masked_fill((sizes == 0) | is_zero, 1)
    return grad * wide.sgn() * ratios.pow(order - 1)


def _measure(input: Tensor, order: float, dims: tuple[int, ...]) -> Tensor:
    """Return the norm in the type that `widen` gives, keeping the dimensions."""
    if order not in (0, 1, math.inf, -math.inf) and reduced_count(input, dims) != 1:
        return _by_powers(input, order=order, dims=dims)
    wide = widen(input)
    if order == 0:
        counts = reduce(SUM, cast(wide != 0, wide._spec.dtype.to_real()), dims, True)
        return constant_in(counts, input)
    return reduce({math.inf: MAX, -math.inf: MIN}.get(order, SUM), wide.abs(), dims, True)


@op
def vector_norm(
    input: Tensor,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return `sum(abs(x) ** ord) ** (1 / ord)` along some dimensions, or all.

    Order 0 counts the elements that are not zero, and an infinite order takes an extreme.

    >>> rushlight.linalg.vector_norm(rushlight.tensor([3.0, -4.0]), 1)
    tensor(7.)
    """
    if isinstance(ord, complex):
        raise RuntimeError(f"the order must be a real number, but it is {ord}")
    dtype = working_dtype(input._spec.dtype, dtype)
    order, dims = float(ord), reduced_dims(input, dim)
    if (order < 0 or order == math.inf) and not reduced_count(input, dims):
        raise RuntimeError(
            f"the norm of order {ord} needs an element, but shape {list(input._spec.shape)} has "
            f"none along dimensions {list(dims)}"
        )
    norms = _measure(cast(input, dtype), order, dims)
    return finish(norms.view(reduced_shape(input, dims, keepdim)), dtype.to_real())


@op
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DType | None = None,
) -> Tensor:
    """Return a vector norm of order `p`, or a matrix's Frobenius ("fro") or nuclear ("nuc") norm.

    >>> rushlight.tensor([[3.0, 4.0], [0.0, 2.0]]).norm(dim=1)
    tensor([5., 2.])
    """
    if out is not None:
        raise TypeError("give `out` and `dtype` by keyword, not by position")
    if not isinstance(p, str) or p == "fro":
        order = 2 if p is None or isinstance(p, str) else p
        return vector_norm(input, order, dim, keepdim, dtype=dtype)
    if p != "nuc":
        raise RuntimeError(f"p is {p!r}, but it must be a number, 'fro' or 'nuc'")
    dims = reduced_dims(input, dim)
    if len(dims) != 2:
        raise RuntimeError(f"the nuclear norm needs 2 dimensions, but got {list(dims)}")
    matrices = cast(input, working_dtype(input._spec.dtype, dtype)).movedim(dims, (-2, -1))
    singular_values = matrices.svd(compute_uv=False)[1]
    return singular_values.sum(-1).view(reduced_shape(input, dims, keepdim))


@op
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """Return the norm of order `p` of `input - other`.

    >>> rushlight.tensor([1.0, 1.0]).dist(rushlight.tensor([4.0, 5.0]))
    tensor(5.)
    """
    dtype = result_type(input, other)
    return cast(vector_norm(widen(input, dtype) - widen(other, dtype), p), dtype.to_real())


@op
def renorm(
    input: Tensor, p: float, dim: int, maxnorm: float, *, out: Tensor | None = None
) -> Tensor:
    """Scale down each slice along `dim` whose norm of order `p` is above `maxnorm`.

    >>> rushlight.tensor([[6.0, 8.0], [0.0, 1.0]]).renorm(2, 0, 5)
    tensor([[3., 4.],
            [0., 1.]])
    """
    spec = input._spec
    check_inexact(spec.dtype)
    if isinstance(p, complex) or not p > 0:
        raise RuntimeError(f"p is {p}, but it must be a positive real number")
    if isinstance(maxnorm, complex) or not maxnorm >= 0:
        raise RuntimeError(f"maxnorm is {maxnorm}, but it must be a real number of 0 or more")
    if len(spec.shape) < 2:
        raise RuntimeError(f"expected at least 2 dimensions, but got shape {list(spec.shape)}")
    kept, wide = wrap_dim(dim, len(spec.shape)), widen(input)
    norms = _measure(wide, p, tuple(each for each in range(len(spec.shape)) if each != kept))
    factors = apply(WHERE, norms > maxnorm, maxnorm / (norms + _RENORM_MARGIN), 1.0)
    return finish(wide * factors, spec.dtype)
