"""The BLAS forms, `beta * input + alpha * product`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

from ..._core import dtypes, promotion
from ..._core.dtypes import DType, Scalar
from ..._dispatch import op
from ..._prims import Tensor, broadcast, cast, constant_in, contiguous, result_type
from ..checks import check_same_dtype
from ..precision import widen
from ..scalars import as_number
from .multiply import product
from .products import check_batches, check_matrices, check_matrix_and_vector, outer

Parameters = ParamSpec("Parameters")


def _with_classic_forms(function: Callable[Parameters, Tensor]) -> Callable[Parameters, Tensor]:
    """Also take `beta` and `alpha` by position, anywhere before the two factors."""
    modern: Callable[..., Tensor] = function

    @functools.wraps(function)
    def any_form(*args: Any, **kwargs: Any) -> Tensor:
        if len(args) in (4, 5):
            *leading, first, second = args
            shaped = [n for n, each in enumerate(leading) if isinstance(each, Tensor)]
            # A scale may be a 0-d tensor, so the addend is the first with the most dimensions.
            addend = leading.pop(max(shaped, key=lambda n: leading[n].ndim, default=0))
            scales = dict(zip(("beta", "alpha"), leading, strict=False))
            return modern(addend, first, second, **scales, **kwargs)
        return modern(*args, **kwargs)

    return any_form


def _scale(given: Any, dtype: DType) -> Scalar:
    """Return a scale in the category of `dtype`, truncated if that is an integer type."""
    number = as_number(given, "beta or alpha")
    if isinstance(number, complex) and not dtype.is_complex:
        if number.imag:
            raise RuntimeError(f"the scale {number} is complex, but the tensors are {dtype}")
        number = number.real
    return (
        bool(number) if dtype is dtypes.bool_ else int(number.real) if dtype._is_integer else number
    )


def _combine(input: Tensor, term: Tensor, beta: Any, alpha: Any) -> Tensor:
    """Add the scaled operands in `term`'s type, and round to `input`'s."""
    dtype, addend = input._spec.dtype, broadcast(widen(input), term._spec.shape)
    if type(alpha) is not int or alpha != 1:
        alpha = _scale(alpha, dtype)
        term = term * alpha
    if type(beta) is not int or beta != 1:
        beta = _scale(beta, dtype)
        if not beta:  # The addend is then not read, so that it may be uninitialised.
            return constant_in(cast(term, dtype), input)
        addend = addend * beta
    return cast(addend + term, dtype)


def _add_product(input: Tensor, a: Tensor, b: Tensor, *scales: Any) -> Tensor:
    check_same_dtype(input._spec.dtype, a._spec.dtype)  # `product` compares the factors.
    return contiguous(_combine(input, product(a, b, is_wide=True), *scales))


@op
@_with_classic_forms
def addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Tensor | None = None,
) -> Tensor:
    """Return `beta * input + alpha * mat1 @ mat2`. If `beta` is 0, `input`'s values are ignored.

    The classic forms `addmm(beta, input, alpha, mat1, mat2)` and `input.addmm(beta, alpha, mat1,
    mat2)` work too, with or without `alpha`, as they do for the other scaled products.

    >>> rushlight.tensor([10, 20]).addmm(rushlight.tensor([[2]]), rushlight.tensor([[1, 3]]))
    tensor([[12, 26]])
    """
    check_matrices(mat1, mat2)
    return _add_product(input, mat1, mat2, beta, alpha)


@op
@_with_classic_forms
def addmv(
    input: Tensor,
    mat: Tensor,
    vec: Tensor,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Tensor | None = None,
) -> Tensor:
    """Return `beta * input + alpha * mat @ vec`.

    >>> rushlight.ones(2).addmv(rushlight.eye(2), rushlight.tensor([1.0, 2.0]), alpha=10)
    tensor([11., 21.])
    """
    check_matrix_and_vector(mat, vec)
    return _add_product(input, mat, vec, beta, alpha)


@op
@_with_classic_forms
def baddbmm(
    input: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Tensor | None = None,
) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2)`.

    >>> rushlight.ones(1).baddbmm(rushlight.ones(2, 1, 3), rushlight.ones(2, 3, 1)).flatten()
    tensor([4., 4.])
    """
    check_batches(batch1, batch2)
    return _add_product(input, batch1, batch2, beta, alpha)


@op
@_with_classic_forms
def addbmm(
    input: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Tensor | None = None,
) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2).sum(0)`.

    >>> rushlight.ones(1).addbmm(rushlight.ones(2, 1, 3), rushlight.ones(2, 3, 1))
    tensor([[7.]])
    """
    check_batches(batch1, batch2)
    return _add_product(input, batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), beta, alpha)


@op
@_with_classic_forms
def addr(
    input: Tensor,
    vec1: Tensor,
    vec2: Tensor,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Tensor | None = None,
) -> Tensor:
    """Return `beta * input + alpha * outer(vec1, vec2)`.

    >>> rushlight.ones(2).addr(rushlight.tensor([2.0]), rushlight.tensor([1.0, 3.0]))
    tensor([[3., 7.]])
    """
    dtype = promotion.promote_types(input._spec.dtype, result_type(vec1, vec2))
    is_whole = not (dtype.is_floating_point or dtype.is_complex)
    scales = {"beta": as_number(beta, "beta"), "alpha": as_number(alpha, "alpha")}
    for name, number in scales.items():
        is_stray_bool = isinstance(number, bool) and dtype is not dtypes.bool_
        if is_stray_bool or (is_whole and not isinstance(number, int)):
            raise RuntimeError(f"{name} is {number}, which does not suit a result of type {dtype}")
    term = outer(widen(cast(vec1, dtype)), widen(cast(vec2, dtype)))
    return _combine(cast(input, dtype), term, beta, alpha)
