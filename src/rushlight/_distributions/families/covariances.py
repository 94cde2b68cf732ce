"""Distributions over covariance and correlation matrices."""

from __future__ import annotations

import math
import warnings
from typing import Any

from ..._core.layout import Size
from ..._ops.creation import arange
from ..._ops.elementwise import where
from ..._ops.linalg.determinants import slogdet
from ..._ops.linalg.triangular import cholesky_solve
from ..._ops.random.shaped import _standard_gamma
from ..._ops.shaping import broadcast_shapes
from ..._tensor import Tensor
from .. import constraints
from ..base import NO_SHAPE, Distribution, expanding
from ..exponential_family import ExponentialFamily
from ..utils import Shape, broadcast_all, holds, normals
from .matrices import SCALES, Scaled, chosen_scale, factor_of, log_diagonal

_ATTEMPTS = 10


def _counting(count: int, like: Tensor) -> Tensor:
    return arange(count, dtype=like.dtype, device=like.device)


def _descending(start: Tensor, count: int) -> Tensor:
    """Return the arguments of the gamma functions in a multivariate one."""
    return start.unsqueeze(-1) - _counting(count, start) / 2


def _log_multivariate_gamma(x: Tensor, side: int) -> Tensor:
    return _descending(x, side).lgamma().sum(-1) + side * (side - 1) / 4 * math.log(math.pi)


def _bartlett_factor(shapes: Tensor) -> Tensor:
    """Return normal samples below the diagonal, and on it roots of twice some gamma samples."""
    below = normals((*shapes.shape, shapes.shape[-1]), shapes).tril(-1)
    return below + (2 * _standard_gamma(shapes)).sqrt().diag_embed()


class Wishart(ExponentialFamily, Scaled):
    """The sum of the outer products of `df` normal vectors that have a covariance.

    >>> rushlight.distributions.Wishart(3, rushlight.eye(2)).mean
    tensor([[3., 0.],
            [0., 3.]])
    """

    support = constraints.positive_definite
    has_rsample = True
    _mean_carrier_measure = 0
    expand = expanding("df", *SCALES, shared=("_unbroadcasted_scale_tril",))

    def __init__(
        self,
        df: Tensor | float,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = chosen_scale(covariance_matrix, precision_matrix, scale_tril)
        degrees = df if isinstance(df, Tensor) else matrix.new_tensor(df)
        batch_shape, side = broadcast_shapes(matrix.shape[:-2], degrees.shape), matrix.shape[-1]
        if not holds(degrees > side - 1):
            raise ValueError(f"Value of df={df} expected to be greater than ndim - 1 = {side - 1}.")
        if not holds(degrees >= side):
            message = "Low df values detected. Singular samples are highly likely to occur"
            warnings.warn(f"{message} for ndim - 1 < df < ndim.", stacklevel=2)
        self.df = degrees.expand(batch_shape)
        setattr(self, name, matrix.expand(*batch_shape, -1, -1))
        super().__init__(batch_shape, matrix.shape[-2:], validate_args=validate_args)
        self._unbroadcasted_scale_tril = factor_of(name, matrix)

    @property
    def arg_constraints(self) -> Any:
        return {**SCALES, "df": constraints.greater_than(self._side - 1)}

    @property
    def _side(self) -> int:
        return self.event_shape[-1]

    @property
    def mean(self) -> Tensor:
        return self.df[..., None, None] * self.covariance_matrix

    @property
    def mode(self) -> Tensor:
        excess = self.df - self._side - 1
        return excess.masked_fill(excess <= 0, math.nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        diagonal = self.covariance_matrix.diagonal(0, -2, -1)
        products = diagonal.unsqueeze(-1) * diagonal.unsqueeze(-2)
        return self.df[..., None, None] * (self.covariance_matrix.square() + products)

    def _bartlett_sampling(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        halves = (self.df / 2).expand((*sample_shape, *self._batch_shape))
        root = self._unbroadcasted_scale_tril @ _bartlett_factor(_descending(halves, self._side))
        return root.matmul(root.mT)

    def rsample(
        self, sample_shape: Shape = NO_SHAPE, max_try_correction: int | None = None
    ) -> Tensor:
        samples = self._bartlett_sampling(sample_shape)
        for _ in range(_ATTEMPTS if max_try_correction is None else max_try_correction):
            is_definite = self.support.check(samples.detach())
            if holds(is_definite):
                break
            warnings.warn("Singular sample detected.", stacklevel=2)
            fresh = self._bartlett_sampling(sample_shape)
            samples = where(is_definite[..., None, None], samples, fresh)
        return samples

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        trace = cholesky_solve(value, self._unbroadcasted_scale_tril).diagonal(0, -2, -1).sum(-1)
        return ((self.df - self._side - 1) * slogdet(value)[1] - trace) / 2 - self._log_area()

    def entropy(self) -> Tensor:
        mean_log = _descending(self.df / 2, self._side).digamma().sum(-1) + self._log_volume()
        return self._log_area() + (self.df * self._side - (self.df - self._side - 1) * mean_log) / 2

    def _log_volume(self) -> Tensor:
        """Return the log determinant of twice the covariance."""
        return 2 * log_diagonal(self._unbroadcasted_scale_tril) + self._side * math.log(2)

    def _log_area(self) -> Tensor:
        return self.df / 2 * self._log_volume() + _log_multivariate_gamma(self.df / 2, self._side)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return -self.precision_matrix / 2, (self.df - self._side - 1) / 2

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        half = y + (self._side + 1) / 2
        return _log_multivariate_gamma(half, self._side) - half * slogdet(-x)[1]


class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices, weighted by `det ** (concentration - 1)`.

    >>> rushlight.distributions.LKJCholesky(3, 2.0).sample().square().sum(-1).round()
    tensor([1., 1., 1.])
    """

    arg_constraints = {"concentration": constraints.positive}
    support = constraints.corr_cholesky
    expand = expanding("concentration", shared=("dim",))

    def __init__(
        self, dim: int, concentration: Tensor | float = 1.0, validate_args: bool | None = None
    ) -> None:
        if dim < 2:
            raise ValueError(
                f"Expected dim to be an integer greater than or equal to 2. Found dim={dim}."
            )
        self.dim = dim
        (self.concentration,) = broadcast_all(concentration)
        super().__init__(self.concentration.shape, Size((dim, dim)), validate_args=validate_args)

    def _shapes(self) -> Tensor:
        """Return half the degrees of freedom on each row of the matching Wishart factor."""
        return _descending(self.concentration + (self.dim - 1) / 2, self.dim)

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        # These are the correlations of a Wishart sample with 2 * concentration + dim - 1 degrees.
        shapes = self._shapes().detach().expand(self._extended_shape(sample_shape)[:-1])
        factor = _bartlett_factor(shapes)
        return factor / factor.square().sum(-1, keepdim=True).sqrt()

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        shapes, side = self._shapes(), self.dim
        powers = (2 * shapes[..., 1:] - 2) * value.diagonal(0, -2, -1)[..., 1:].log()
        areas = (shapes[..., 1:].lgamma() - shapes[..., :1].lgamma()).sum(-1)
        return powers.sum(-1) - areas - side * (side - 1) / 4 * math.log(math.pi)
