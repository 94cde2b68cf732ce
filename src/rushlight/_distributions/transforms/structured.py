"""Transforms of whole vectors and matrices."""

from __future__ import annotations

import math
from typing import Any

from ..._core.layout import Size
from ..._ops.creation import arange
from ..._ops.linalg.triangular import cholesky
from ..._ops.nn.activations import logsigmoid
from ..._ops.nn.padding import pad
from ..._ops.traits import finfo
from ..._tensor import Tensor
from .. import constraints
from ..families.matrices import identity_like
from ..utils import Shape, triangle_side, tril_matrix_to_vec, vec_to_tril_matrix
from .base import Parameterless, Transform, check_rank
from .elementwise import _clipped_sigmoid

_MATRICES = constraints.independent(constraints.real, 2)


def _ending(shape: Shape, dropped: int, *sizes: int) -> Shape:
    """Replace the last sizes of a shape, and keep its class."""
    return type(shape)((*shape[: len(shape) - dropped], *sizes))  # type: ignore[call-arg]


def _before(totals: Tensor, first: float) -> Tensor:
    """Shift running totals along, so that each leaves out its own element."""
    return pad(totals[..., :-1], (1, 0), value=first)


class ReshapeTransform(Transform):
    """Gives the last dimensions another shape.

    >>> rushlight.distributions.ReshapeTransform((4,), (2, 2))(rushlight.ones(3, 4)).shape
    torch.Size([3, 2, 2])
    """

    bijective = True

    def __init__(self, in_shape: Shape, out_shape: Shape, cache_size: int = 0) -> None:
        if math.prod(in_shape) != math.prod(out_shape):
            raise ValueError("in_shape, out_shape have different numbers of elements")
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)

    def _with_cache(self, cache_size: int) -> Transform:
        return ReshapeTransform(self.in_shape, self.out_shape, cache_size)

    @constraints.dependent_property
    def domain(self) -> Any:
        return constraints.independent(constraints.real, len(self.in_shape))

    @constraints.dependent_property
    def codomain(self) -> Any:
        return constraints.independent(constraints.real, len(self.out_shape))

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(_ending(x.shape, len(self.in_shape), *self.out_shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(_ending(y.shape, len(self.out_shape), *self.in_shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(_ending(x.shape, len(self.in_shape)))

    def forward_shape(self, shape: Shape) -> Shape:
        return _reshaped(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return _reshaped(shape, self.out_shape, self.in_shape)


def _reshaped(shape: Shape, old: Size, new: Size) -> Shape:
    check_rank(shape, len(old))
    if (found := tuple(shape[len(shape) - len(old) :])) != old:
        raise ValueError(f"Shape mismatch: expected {old} but got {found}")
    return _ending(shape, len(old), *new)


class SoftmaxTransform(Parameterless):
    """Probabilities from log weights. Many inputs give the same output.

    >>> rushlight.distributions.SoftmaxTransform()(rushlight.ones(2))
    tensor([0.5000, 0.5000])
    """

    domain, codomain = constraints.real_vector, constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def forward_shape(self, shape: Shape) -> Shape:
        check_rank(shape, 1)
        return shape

    inverse_shape = forward_shape


def _pieces_left(count: int, like: Tensor) -> Tensor:
    """Return the log odds against each break of a stick, if its pieces are to be equal."""
    return arange(count, 0, -1, dtype=like.dtype, device=like.device).log()


class StickBreakingTransform(Parameterless):
    """Probabilities from one fewer logits, each of which takes a share of what is left.

    >>> rushlight.distributions.StickBreakingTransform()(rushlight.zeros(3))
    tensor([0.2500, 0.2500, 0.2500, 0.2500])
    """

    domain, codomain = constraints.real_vector, constraints.simplex
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        shares = _clipped_sigmoid(x - _pieces_left(x.shape[-1], x))
        return pad(shares, (0, 1), value=1) * pad((1 - shares).cumprod(-1), (1, 0), value=1)

    def _inverse(self, y: Tensor) -> Tensor:
        taken = y[..., :-1]
        left = (1 - taken.cumsum(-1)).clamp(min=finfo(y.dtype).tiny)
        return taken.log() - left.log() + _pieces_left(taken.shape[-1], y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        # The Jacobian is triangular, and a piece's slope is its length times the share it leaves.
        return (y[..., :-1].log() + logsigmoid(_pieces_left(x.shape[-1], x) - x)).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        check_rank(shape, 1)
        return _ending(shape, 1, shape[-1] + 1)

    def inverse_shape(self, shape: Shape) -> Shape:
        check_rank(shape, 1)
        return _ending(shape, 1, shape[-1] - 1)


class CorrCholeskyTransform(Transform):
    """A correlation matrix's Cholesky factor, whose partial correlations are `tanh(x)`.

    >>> rushlight.distributions.CorrCholeskyTransform()(rushlight.tensor([0.6]).atanh())
    tensor([[1.0000, 0.0000],
            [0.6000, 0.8000]])
    """

    domain, codomain = constraints.real_vector, constraints.corr_cholesky
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        limit = 1 - finfo(x.dtype).eps
        partial = vec_to_tril_matrix(x.tanh().clamp(-limit, limit), diag=-1)
        lengths = (1 - partial.square()).sqrt().cumprod(-1)
        return (partial + identity_like(partial)) * _before(lengths, 1)

    def _squares_left(self, y: Tensor) -> Tensor:
        """Return how much of its row's squared length is left for each element to take."""
        return tril_matrix_to_vec(_before(1 - y.square().cumsum(-1), 1), diag=-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return (tril_matrix_to_vec(y, diag=-1) / self._squares_left(y).sqrt()).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor, intermediates: None = None) -> Tensor:
        slopes = logsigmoid(2 * x) + logsigmoid(-2 * x) + math.log(4)
        return (slopes + self._squares_left(y).log() / 2).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        check_rank(shape, 1)
        if (side := triangle_side(shape[-1], -1)) is None:
            raise ValueError("Input is not a flattened lower-diagonal number")
        return _ending(shape, 1, side, side)

    def inverse_shape(self, shape: Shape) -> Shape:
        check_rank(shape, 2)
        if shape[-2] != shape[-1]:
            raise ValueError("Input is not square")
        return _ending(shape, 2, shape[-1] * (shape[-1] - 1) // 2)


class LowerCholeskyTransform(Parameterless):
    """A matrix's lower triangle, with the exponential of its diagonal.

    >>> rushlight.distributions.LowerCholeskyTransform()(rushlight.zeros(2, 2))
    tensor([[1., 0.],
            [0., 1.]])
    """

    domain, codomain = _MATRICES, constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(Parameterless):
    """The matrix whose Cholesky factor `LowerCholeskyTransform` gives.

    >>> rushlight.distributions.PositiveDefiniteTransform()(rushlight.ones(2, 2).tril(-1))
    tensor([[1., 1.],
            [1., 2.]])
    """

    domain, codomain = _MATRICES, constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()(x)
        return factor.matmul(factor.mT)

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(cholesky(y))
