"""Orthogonal polynomials. As in PyTorch, `n` is truncated, and there are no derivatives."""

from __future__ import annotations

from functools import partial

from ..._dispatch import op
from ..._kernel import maths
from ..._kernel.maths.orthogonal import RECURRENCES
from ..._prims import Operand, Tensor
from ..elementwise.common import float_function, on_pair

_FAMILIES = {
    name: float_function(name, partial(maths.orthogonal_polynomial, name), 100)
    for name in RECURRENCES
}
_CHEBYSHEV, _SHIFTED = (
    {
        kind: float_function(f"{name}_{kind}", partial(maths.chebyshev, kind, is_shifted), 100)
        for kind in "tuvw"
    }
    for name, is_shifted in (("chebyshev", False), ("shifted_chebyshev", True))
)


@op(is_differentiable=False)
def chebyshev_polynomial_t(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the Chebyshev polynomial of the first kind and degree `n`.

    >>> rushlight.special.chebyshev_polynomial_t(rushlight.tensor([0.25, 1.0]), 3)
    tensor([-0.6875,  1.0000])
    """
    return on_pair(_CHEBYSHEV["t"], x, n)


@op(is_differentiable=False)
def chebyshev_polynomial_u(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the Chebyshev polynomial of the second kind and degree `n`.

    >>> rushlight.special.chebyshev_polynomial_u(rushlight.tensor([0.25, 1.0]), 3)
    tensor([-0.8750,  4.0000])
    """
    return on_pair(_CHEBYSHEV["u"], x, n)


@op(is_differentiable=False)
def chebyshev_polynomial_v(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the Chebyshev polynomial of the third kind and degree `n`.

    >>> rushlight.special.chebyshev_polynomial_v(rushlight.tensor([0.25, 1.0]), 3)
    tensor([-0.1250,  1.0000])
    """
    return on_pair(_CHEBYSHEV["v"], x, n)


@op(is_differentiable=False)
def chebyshev_polynomial_w(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the Chebyshev polynomial of the fourth kind and degree `n`.

    >>> rushlight.special.chebyshev_polynomial_w(rushlight.tensor([0.25, 1.0]), 3)
    tensor([-1.6250,  7.0000])
    """
    return on_pair(_CHEBYSHEV["w"], x, n)


@op(is_differentiable=False)
def shifted_chebyshev_polynomial_t(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `chebyshev_polynomial_t(2 * x - 1, n)`.

    >>> rushlight.special.shifted_chebyshev_polynomial_t(rushlight.tensor([0.25, 1.0]), 3)
    tensor([1., 1.])
    """
    return on_pair(_SHIFTED["t"], x, n)


@op(is_differentiable=False)
def shifted_chebyshev_polynomial_u(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `chebyshev_polynomial_u(2 * x - 1, n)`.

    >>> rushlight.special.shifted_chebyshev_polynomial_u(rushlight.tensor([0.25, 1.0]), 3)
    tensor([1., 4.])
    """
    return on_pair(_SHIFTED["u"], x, n)


@op(is_differentiable=False)
def shifted_chebyshev_polynomial_v(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `chebyshev_polynomial_v(2 * x - 1, n)`.

    >>> rushlight.special.shifted_chebyshev_polynomial_v(rushlight.tensor([0.25, 1.0]), 3)
    tensor([1., 1.])
    """
    return on_pair(_SHIFTED["v"], x, n)


@op(is_differentiable=False)
def shifted_chebyshev_polynomial_w(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `chebyshev_polynomial_w(2 * x - 1, n)`.

    >>> rushlight.special.shifted_chebyshev_polynomial_w(rushlight.tensor([0.25, 1.0]), 3)
    tensor([1., 7.])
    """
    return on_pair(_SHIFTED["w"], x, n)


@op(is_differentiable=False)
def hermite_polynomial_h(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the physicists' Hermite polynomial of degree `n`.

    >>> rushlight.special.hermite_polynomial_h(rushlight.tensor([0.25, 1.0]), 3)
    tensor([-2.8750, -4.0000])
    """
    return on_pair(_FAMILIES["hermite_h"], x, n)


@op(is_differentiable=False)
def hermite_polynomial_he(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the probabilists' Hermite polynomial of degree `n`.

    >>> rushlight.special.hermite_polynomial_he(rushlight.tensor([0.25, 1.0]), 3)
    tensor([-0.7344, -2.0000])
    """
    return on_pair(_FAMILIES["hermite_he"], x, n)


@op(is_differentiable=False)
def laguerre_polynomial_l(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the Laguerre polynomial of degree `n`.

    >>> rushlight.special.laguerre_polynomial_l(rushlight.tensor([0.25, 1.0]), 3)
    tensor([ 0.3411, -0.6667])
    """
    return on_pair(_FAMILIES["laguerre_l"], x, n)


@op(is_differentiable=False)
def legendre_polynomial_p(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the Legendre polynomial of degree `n`.

    >>> rushlight.special.legendre_polynomial_p(rushlight.tensor([0.25, 1.0]), 3)
    tensor([-0.3359,  1.0000])
    """
    return on_pair(_FAMILIES["legendre_p"], x, n)
