"""Distributions whose entropy follows from their log normaliser."""

from __future__ import annotations

from typing import Any

from .._autograd.backward import grad
from .._autograd.modes import enable_grad, is_grad_enabled
from .._tensor import Tensor
from .base import Distribution
from .utils import _sum_rightmost


class ExponentialFamily(Distribution):
    """A density `exp(<t(x), θ> - F(θ) + k(x))`.

    A subclass gives θ as `_natural_params`, F as `_log_normalizer`, and the mean of k as
    `_mean_carrier_measure`. Its entropy and its divergences then need no formula.

    >>> from rushlight.distributions import ExponentialFamily, Normal
    >>> ExponentialFamily.entropy(Normal(0, 1))
    tensor(1.4189)
    """

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        raise self._lacks("_natural_params")

    def _log_normalizer(self, *natural_params: Any, **unused: Any) -> Tensor:
        raise self._lacks("_log_normalizer")

    @property
    def _mean_carrier_measure(self) -> Any:
        raise self._lacks("_mean_carrier_measure")

    def entropy(self) -> Tensor:
        carried: Tensor = self._mean_carrier_measure
        return tangent_at(self, [0] * len(self._natural_params)) - carried


def tangent_at(family: ExponentialFamily, point: Any) -> Tensor:
    """Follow the log normaliser's tangent from a distribution's natural parameters to others."""
    own = family._natural_params
    is_followed = is_grad_enabled() and any(each.requires_grad for each in own)
    with enable_grad():
        inputs = [x.clone() if x.requires_grad else x.clone().requires_grad_() for x in own]
        height = family._log_normalizer(*inputs)
        slopes = grad(height.sum(), inputs, create_graph=is_followed)
    rank, result = height.dim(), height if is_followed else height.detach()
    for start, end, slope in zip(own, point, slopes, strict=True):
        result = result + _sum_rightmost((end - start) * slope, max(start.dim() - rank, 0))
    return result
